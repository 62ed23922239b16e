# tests/api/SUBJECT/NAME.c becomes the program and test api-NAME, and tests/unit/NAME.c unit-NAME.
# Kernels in NAME.hip are linked in. NAME.cmake, if there is one, adds to ${target}. What several
# programs of a subject share is in its folder `support`.
pkg_check_modules(check REQUIRED IMPORTED_TARGET check)

# All that the tests need at run time goes here, so that a bundle can take the folder.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}/bin")
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${CMAKE_RUNTIME_OUTPUT_DIRECTORY}")
configure_file(run bin/run COPYONLY)
configure_file(report.bash bin/report.bash COPYONLY)
configure_file(over-tls bin/over-tls COPYONLY)

set(HGD_TEST_HIP_FLAGS "" CACHE STRING "More arguments to hipgraph-cc for the tests' kernels")

file(GLOB sources CONFIGURE_DEPENDS rig/*.c)
add_library(hgd_rig STATIC ${sources})
target_link_libraries(hgd_rig PUBLIC hgd_daemon_process PkgConfig::check PkgConfig::jansson m)

# hgd_test_kernels(TARGET SOURCE [ARGUMENT...])
function(hgd_test_kernels target source)
  hgd_add_kernels(${target} "${source}" ${HGD_TEST_HIP_FLAGS} ${ARGN})
endfunction()

# hgd_add_test(NAME LABEL COMMAND...): the command reports as report.bash says. It is not for
# libFuzzer, to which the exit status 77 means a crash.
function(hgd_add_test name label)
  add_test(NAME ${name} COMMAND ${ARGN})
  set_tests_properties(${name} PROPERTIES LABELS ${label} TIMEOUT 600 SKIP_RETURN_CODE 77)
endfunction()

# Stands in for tests that this build leaves out, so that the summary says so.
function(hgd_skip_test name reason)
  hgd_add_test(${name} ${name} sh -c [[echo "$0" && exit 77]] "${reason}")
endfunction()

# Runs a test program once more, on devices that do not place memory.
function(hgd_test_plain_memory_too target)
  hgd_add_test(${target}-plain api ${target})
  set_tests_properties(${target}-plain PROPERTIES
    ENVIRONMENT_MODIFICATION "HIPGRAPH_TEST_DAEMON_ARGS=string_append: --plain-memory")
endfunction()

add_library(fault_kernels STATIC)
set_target_properties(fault_kernels PROPERTIES LINKER_LANGUAGE C)
hgd_test_kernels(fault_kernels "${CMAKE_CURRENT_SOURCE_DIR}/api/fault.hip")
set(module "${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/fault.hipfb")
add_custom_command(OUTPUT "${module}" VERBATIM
  DEPENDS ${HGD_COMPILER_DEPENDS} "${CMAKE_CURRENT_SOURCE_DIR}/api/fault.hip"
  COMMAND hipgraph-cc ${HGD_TEST_HIP_FLAGS} --genco "${CMAKE_CURRENT_SOURCE_DIR}/api/fault.hip" -o "${module}")
add_custom_target(fault-module DEPENDS "${module}")

file(GLOB api_sources CONFIGURE_DEPENDS api/*/*.c)
if(NOT TARGET hipblas)
  list(FILTER api_sources EXCLUDE REGEX hipblas)
  hgd_skip_test(api-hipblas "hipBLAS's headers were not found")
endif()
file(GLOB unit_sources CONFIGURE_DEPENDS unit/*.c)
# So that a new one of these is noticed.
file(GLOB companions CONFIGURE_DEPENDS api/*/*.cmake api/*/*.hip unit/*.cmake unit/*.hip)
foreach(kind api unit)
  foreach(source ${${kind}_sources})
    get_filename_component(name "${source}" NAME_WE)
    string(REGEX REPLACE "\\.c$" "" stem "${source}")
    set(target ${kind}-${name})
    add_executable(${target} "${source}")
    target_link_libraries(${target} PRIVATE hgd_rig)
    if(kind STREQUAL "api")
      target_link_libraries(${target} PRIVATE amdhip64)
      add_dependencies(${target} hipgraphd hipgraph)
    else()
      target_link_libraries(${target} PRIVATE hgd_graph hgd_code hgd_proto)
    endif()
    if(EXISTS "${stem}.hip")
      hgd_test_kernels(${target} "${stem}.hip")
    endif()
    include("${stem}.cmake" OPTIONAL)
    hgd_add_test(${target} ${kind} ${target})
  endforeach()
endforeach()

# A new build has no times to go by, and the longest tests should not start last.
set_tests_properties(api-gateway api-remote PROPERTIES COST 15)

# ThreadSanitizer leaves a program only some ranges of addresses, and is slow.
if(HGD_SANITIZE STREQUAL "thread")
  get_directory_property(tests TESTS)
  set(variables "HIPGRAPH_TEST_DAEMON_ARGS=--arena 0x1000000000,448G"
    "TSAN_OPTIONS=suppressions='${CMAKE_CURRENT_SOURCE_DIR}/thread.supp'"
    GLIBC_TUNABLES=glibc.rtld.optional_static_tls=800000 CK_TIMEOUT_MULTIPLIER=5)
  set_tests_properties(${tests} PROPERTIES TIMEOUT 3000 ENVIRONMENT "${variables}")
endif()

if(HGD_SANITIZE)
  foreach(name demo fuzz rocm)
    hgd_skip_test(${name} "these run only in the build without sanitizers")
  endforeach()
endif()

file(GLOB suites CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(suite ${suites})
  get_filename_component(folder "${suite}" DIRECTORY)
  add_subdirectory("${folder}")
endforeach()
