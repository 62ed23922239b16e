file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(hgd_backend_gpu STATIC ${sources})
target_link_libraries(hgd_backend_gpu PUBLIC hgd_graph hgd_code ${CMAKE_DL_LIBS})
