include("${CMAKE_CURRENT_LIST_DIR}/graph_kit/kit.cmake")
