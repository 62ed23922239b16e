include("${CMAKE_CURRENT_LIST_DIR}/remote/site.cmake")
add_dependencies(${target} saved-sample)
