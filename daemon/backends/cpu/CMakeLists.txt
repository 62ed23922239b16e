file(GLOB sources CONFIGURE_DEPENDS *.c *.S)
add_library(hgd_backend_cpu STATIC ${sources})
target_link_libraries(hgd_backend_cpu PUBLIC hgd_graph hgd_code PkgConfig::libuv ${CMAKE_DL_LIBS})
