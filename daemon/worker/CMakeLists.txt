pkg_check_modules(sodium REQUIRED IMPORTED_TARGET libsodium)

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(hgd_worker STATIC ${sources})
target_link_libraries(hgd_worker PUBLIC hgd_backend_cpu hgd_backend_gpu hgd_graph hgd_code hgd_sandbox
                                        PkgConfig::libuv PkgConfig::sodium m)
