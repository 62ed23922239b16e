# find_package(hipblas) gives roc::hipblas.
include("${CMAKE_CURRENT_LIST_DIR}/../hip/hip-config.cmake")
set(hipblas_INCLUDE_DIRS "${_hipgraph_home}/include")
set(hipblas_LIBRARIES roc::hipblas)
if(NOT TARGET roc::hipblas)
  add_library(roc::hipblas SHARED IMPORTED)
  set_target_properties(roc::hipblas PROPERTIES
    IMPORTED_LOCATION "${_hipgraph_home}/lib/libhipblas.so.2" IMPORTED_SONAME libhipblas.so.2
    INTERFACE_LINK_LIBRARIES hip::host)
endif()
