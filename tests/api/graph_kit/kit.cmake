# The graph tests share one set of kernels, which is compiled once.
if(NOT TARGET graph_kit)
  add_library(graph_kit STATIC "${CMAKE_CURRENT_LIST_DIR}/kit.c")
  target_link_libraries(graph_kit PRIVATE hgd_rig amdhip64)
  hgd_test_kernels(graph_kit "${CMAKE_CURRENT_LIST_DIR}/kernels.hip")
endif()
target_link_libraries(${target} PRIVATE graph_kit)
