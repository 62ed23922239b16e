# These go with the compiler, and so are not on the library path of a program that has ROCm's.
set(home "${PROJECT_BINARY_DIR}/lib/hipgraph-cc")

# hgd_rocm_library(NAME SOVERSION LATER_SOVERSION SOURCE...)
function(hgd_rocm_library name version later)
  set(exports "${CMAKE_CURRENT_BINARY_DIR}/exports.map")
  file(CONFIGURE OUTPUT "${exports}" CONTENT "{ global: ${name}*; local: *; };\n")
  add_library(${name} SHARED ${ARGN})
  set_target_properties(${name} PROPERTIES
    SOVERSION ${version} LIBRARY_OUTPUT_DIRECTORY "${home}/lib"
    BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH "$ORIGIN/../../hipgraph")
  target_link_libraries(${name} PRIVATE amdhip64 hgd_common)
  target_link_options(${name} PRIVATE
    "LINKER:--version-script=${exports},--enable-new-dtags,-z,defs,-Bsymbolic,--as-needed")
  file(CREATE_LINK lib${name}.so.${version} "${home}/lib/lib${name}.so.${later}" SYMBOLIC)
  configure_file(${name}-config.cmake "${home}/lib/cmake/${name}/${name}-config.cmake" COPYONLY)
endfunction()

add_subdirectory(hiprtc)
if(EXISTS "${HGD_HIPBLAS_ROOT}/include/hipblas/hipblas.h")
  add_subdirectory(hipblas)
endif()
