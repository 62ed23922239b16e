include("${CMAKE_CURRENT_LIST_DIR}/support/workload.cmake")
target_link_libraries(${target} PRIVATE fault_kernels)
