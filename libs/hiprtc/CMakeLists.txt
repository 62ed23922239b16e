hgd_rocm_library(hiprtc 6 7 device.c handle.c job.c link.c program.c version.c)
target_link_libraries(hiprtc PRIVATE hgd_code)
add_dependencies(hiprtc hipgraph-cc)
configure_file(hiprtc_builtins.hh "${home}/include/hiprtc_builtins.hh" COPYONLY)
configure_file(../../tools/compiler/rocm/hip-config-version.cmake
  "${home}/lib/cmake/hiprtc/hiprtc-config-version.cmake" COPYONLY)
