foreach(folder hipblas hipblas-common)
  file(REAL_PATH "${HGD_HIPBLAS_ROOT}/include/${folder}" headers)
  file(CREATE_LINK "${headers}" "${home}/include/${folder}" SYMBOLIC)
endforeach()

# Every call that the header declares, for stubs.c.
file(READ "${home}/include/hipblas/hipblas.h" header)
string(REGEX MATCHALL "hipblasStatus_t[ \n]+hipblas[A-Za-z0-9_]+\\(" calls "${header}")
list(TRANSFORM calls REPLACE ".*[ \n](.+)\\($" "CALL(\\1)\n")
list(REMOVE_DUPLICATES calls)
list(JOIN calls "" calls)
file(CONFIGURE OUTPUT "${PROJECT_BINARY_DIR}/generated/hipblas_calls.def" CONTENT "${calls}")

hgd_rocm_library(hipblas 2 3 gemm.c handle.c request.c stubs.c transfer.c trsm.c)
target_include_directories(hipblas SYSTEM PUBLIC "${home}/include")
target_link_libraries(hipblas PRIVATE hgd_graph)
configure_file(rocblas-config.cmake "${home}/lib/cmake/rocblas/rocblas-config.cmake" COPYONLY)
