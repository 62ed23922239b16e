include("${CMAKE_CURRENT_LIST_DIR}/support/workload.cmake")
