pkg_check_modules(systemd REQUIRED IMPORTED_TARGET GLOBAL libsystemd)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
add_executable(hipgraphd ${sources})
add_library(hgd_supervisor_needs INTERFACE)
target_link_libraries(hipgraphd PRIVATE hgd_supervisor_needs)
target_link_libraries(hgd_supervisor_needs INTERFACE
  hgd_worker hgd_gateway hgd_config PkgConfig::libuv PkgConfig::jansson PkgConfig::sodium
  PkgConfig::systemd m)
