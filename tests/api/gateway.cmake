include("${CMAKE_CURRENT_LIST_DIR}/remote/site.cmake")
