pkg_check_modules(inih REQUIRED IMPORTED_TARGET inih)
pkg_check_modules(jansson REQUIRED IMPORTED_TARGET GLOBAL jansson)
pkg_check_modules(sodium REQUIRED IMPORTED_TARGET libsodium)
find_library(NNG_LIBRARY nng REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(hipgraphd ${sources})
target_link_libraries(hipgraphd PRIVATE hgd_worker hgd_gateway hgd_proto PkgConfig::libuv PkgConfig::inih
                                        PkgConfig::jansson PkgConfig::sodium "${NNG_LIBRARY}")
