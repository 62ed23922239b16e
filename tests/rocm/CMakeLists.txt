add_executable(rocm-doctor doctor.c traps_share.c)
target_link_libraries(rocm-doctor PRIVATE hgd_rig)
add_dependencies(rocm-doctor flawed hipgraphd hipgraph hipgraph-self-test hipgraph-bench)
hgd_add_test(rocm-doctor rocm rocm-doctor)

# The API tests that exercise a back end, through the ROCm one on each memory path. Two daemons
# under the sanitizers would take minutes.
if(HGD_SANITIZE)
  return()
endif()
# Only the test's own search path leads to it.
add_library(kpack MODULE kpack.c)
set_target_properties(kpack PROPERTIES PREFIX "" SUFFIX "" OUTPUT_NAME librocm_kpack.so.0
  LIBRARY_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}/lib")
add_executable(rocm-amd amd.c)
set_property(TARGET rocm-amd APPEND PROPERTY BUILD_RPATH "${CMAKE_CURRENT_BINARY_DIR}/lib")
target_include_directories(rocm-amd PRIVATE "${PROJECT_SOURCE_DIR}/include")
target_link_libraries(rocm-amd PRIVATE hgd_rig amdhip64)
add_dependencies(rocm-amd flawed kpack code-samples hipgraphd hipgraph)
hgd_add_test(rocm-amd rocm env FLAW=amd "${CMAKE_CURRENT_SOURCE_DIR}/stacked"
  "${PROJECT_BINARY_DIR}" placed --rig $<TARGET_FILE:rocm-amd>)

add_executable(rocm-print print.c)
target_link_libraries(rocm-print PRIVATE hgd_rig amdhip64)
add_dependencies(rocm-print flawed code-samples hipgraphd hipgraph)
hgd_add_test(rocm-print rocm env FLAW=amd "${CMAKE_CURRENT_SOURCE_DIR}/stacked"
  "${PROJECT_BINARY_DIR}" placed --rig $<TARGET_FILE:rocm-print>)

foreach(name traps room)
  add_executable(rocm-${name} ${name}.c traps_share.c)
  target_link_libraries(rocm-${name} PRIVATE hgd_rig amdhip64 fault_kernels)
  add_dependencies(rocm-${name} flawed fault-module hipgraphd hipgraph)
  hgd_add_test(rocm-${name} rocm "${CMAKE_CURRENT_SOURCE_DIR}/stacked" "${PROJECT_BINARY_DIR}"
    placed --rig $<TARGET_FILE:rocm-${name}>)
endforeach()
hgd_test_kernels(rocm-room "${CMAKE_CURRENT_SOURCE_DIR}/room.hip")

foreach(memory placed plain)
  foreach(name device stream launch execution memory copy capture graph graph_memory graph_update
      graph_random pool)
    hgd_add_test(rocm-${memory}-${name} rocm "${CMAKE_CURRENT_SOURCE_DIR}/stacked"
      "${PROJECT_BINARY_DIR}" ${memory} --rig $<TARGET_FILE:api-${name}>)
  endforeach()
  set_tests_properties(rocm-${memory}-graph_random PROPERTIES COST 15)
endforeach()
