include("${CMAKE_CURRENT_LIST_DIR}/saved/kit.cmake")
target_link_libraries(${target} PRIVATE hgd_saved)
