find_program(HGD_TEST_CLANG NAMES clang-19 REQUIRED)
file(REAL_PATH "${HGD_TEST_CLANG}" clang)
get_filename_component(llvm_bin "${clang}" DIRECTORY)

set(samples "${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/code")
add_custom_command(OUTPUT "${samples}/features.bundle" VERBATIM
  DEPENDS "${stem}/build" "${stem}/layouts.hip" "${stem}/tables.ptx"
  COMMAND "${stem}/build" "${llvm_bin}" "${samples}")
add_custom_target(code-samples DEPENDS "${samples}/features.bundle")
add_dependencies(${target} code-samples)
target_link_libraries(${target} PRIVATE PkgConfig::code_libraries)
