pkg_check_modules(seccomp REQUIRED IMPORTED_TARGET libseccomp)

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(hgd_gateway STATIC ${sources})
target_link_libraries(hgd_gateway PUBLIC hgd_net PkgConfig::openssl PRIVATE PkgConfig::seccomp)
