file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(hgd_gateway STATIC ${sources})
target_link_libraries(hgd_gateway PUBLIC hgd_net PkgConfig::openssl PRIVATE hgd_sandbox)
