# libFuzzer targets. They need clang whatever builds the rest, and bring their own sanitizers, so
# the sanitized build leaves them out. As tests they make a short run from a fixed seed.
if(HGD_SANITIZE)
  return()
endif()

file(GLOB sources CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/code/*.c")
file(GLOB headers CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/code/*.h")
list(APPEND sources "${PROJECT_SOURCE_DIR}/base/util.c" "${CMAKE_CURRENT_SOURCE_DIR}/image.c")
add_custom_command(OUTPUT image DEPENDS ${sources} ${headers} VERBATIM COMMAND_EXPAND_LISTS
  COMMAND "${HGD_TEST_CLANG}" -O1 -g -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all
          -D_GNU_SOURCE -D__HIP_PLATFORM_AMD__ "-I${PROJECT_SOURCE_DIR}"
          -isystem "${HGD_HIP_ROOT}/include" ${code_libraries_CFLAGS} ${msgpack_CFLAGS} ${sources}
          ${code_libraries_LDFLAGS} ${msgpack_LDFLAGS} -o image)
add_custom_target(fuzz-image ALL DEPENDS image)
add_dependencies(fuzz-image code-samples)
add_test(NAME fuzz-image COMMAND sh -c
  "rm -rf found && mkdir found && ./image -seed=1 -runs=30000 -verbosity=0 found \"$@\"" sh
  "${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/code" "${CMAKE_CURRENT_SOURCE_DIR}/image")

# Never built: it tells editors and clang-tidy how the source is compiled.
add_library(fuzz-sources OBJECT EXCLUDE_FROM_ALL image.c)
