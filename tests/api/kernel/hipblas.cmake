include("${CMAKE_CURRENT_LIST_DIR}/../remote/support/server.cmake")
target_link_libraries(${target} PRIVATE hipblas)
