# Programs that hipgraph-cc links have no sanitizer's runtime.
add_compile_options(-fno-sanitize=all)
add_library(hgd_transformer STATIC transformer/model.c)
target_compile_options(hgd_transformer PRIVATE -O3)
target_link_libraries(hgd_transformer PUBLIC m)

if(HGD_SANITIZE)
  return()
endif()

function(hgd_example name)
  set(program "${CMAKE_CURRENT_BINARY_DIR}/${name}")
  list(TRANSFORM ARGN REPLACE ".+" "$<TARGET_FILE:\\0>" OUTPUT_VARIABLE libraries)
  add_custom_command(OUTPUT "${program}" VERBATIM
    COMMAND hipgraph-cc -O2 "${CMAKE_CURRENT_SOURCE_DIR}/${name}.hip" ${libraries} -o "${program}"
    DEPENDS hipgraph-cc amdhip64 ${name}.hip example.h transformer/kernels.h ${ARGN})
  add_custom_target(example_${name} ALL DEPENDS "${program}")
endfunction()

hgd_example(heat)
hgd_example(decode hgd_transformer)

add_test(NAME demo COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/demo" "${PROJECT_BINARY_DIR}" --backend cpu)
