/* What we use of cuBLAS 12 and 13, declared as in api.h. Its handle is a pointer, its statuses and
 * enumerations are ints, and its data types have HIP's numbers. */
#pragma once

#include <hip/hip_runtime_api.h>
#include <hip/library_types.h>

#define HGD_CUBLAS_CONSTANTS(X)                                                                    \
    X(CUBLAS_STATUS_ALLOC_FAILED, 3)                                                               \
    X(CUBLAS_OP_N, 0)                                                                              \
    X(CUBLAS_OP_T, 1)                                                                              \
    X(CUBLAS_FILL_MODE_LOWER, 0)                                                                   \
    X(CUBLAS_FILL_MODE_UPPER, 1)                                                                   \
    X(CUBLAS_DIAG_NON_UNIT, 0)                                                                     \
    X(CUBLAS_DIAG_UNIT, 1)                                                                         \
    X(CUBLAS_SIDE_LEFT, 0)                                                                         \
    X(CUBLAS_SIDE_RIGHT, 1)                                                                        \
    X(CUBLAS_POINTER_MODE_HOST, 0)                                                                 \
    X(CUBLAS_POINTER_MODE_DEVICE, 1)                                                               \
    X(CUBLAS_GEMM_DEFAULT, -1)                                                                     \
    X(CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION, 16)                                        \
    X(CUBLAS_COMPUTE_16F, 64)                                                                      \
    X(CUBLAS_COMPUTE_32F, 68)                                                                      \
    X(CUBLAS_COMPUTE_64F, 70)

#define HGD_CUBLAS_CONSTANT(name, value) HGD_##name = (value),
enum {
    HGD_CUBLAS_CONSTANTS(HGD_CUBLAS_CONSTANT)
};

/* The handle, two transposes, and m, n and k. */
#define HGD_CUBLAS_PRODUCT void *, int, int, int, int, int
/* Its address, type and leading dimension. */
#define HGD_CUBLAS_MATRIX const void *, hipDataType, int
/* The handle, side, fill mode, transpose, diagonal, m, n and alpha; then A and B with theirs. */
#define HGD_CUBLAS_SOLVE                                                                           \
    void *, int, int, int, int, int, int, const void *, const void *, int, const void *, int

/* X(symbol, parameters) */
#define HGD_CUBLAS_CALLS(X)                                                                        \
    X(cublasCreate_v2, void **)                                                                    \
    X(cublasSetMathMode, void *, int)                                                              \
    X(cublasSetStream_v2, void *, hipStream_t)                                                     \
    X(cublasSetWorkspace_v2, void *, void *, size_t)                                               \
    X(cublasSetPointerMode_v2, void *, int)                                                        \
    X(cublasGemmEx, HGD_CUBLAS_PRODUCT, const void *, HGD_CUBLAS_MATRIX, HGD_CUBLAS_MATRIX,        \
      const void *, HGD_CUBLAS_MATRIX, int, int)                                                   \
    X(cublasGemmBatchedEx, HGD_CUBLAS_PRODUCT, const void *, HGD_CUBLAS_MATRIX, HGD_CUBLAS_MATRIX, \
      const void *, HGD_CUBLAS_MATRIX, int, int, int)                                              \
    X(cublasGemmStridedBatchedEx, HGD_CUBLAS_PRODUCT, const void *, HGD_CUBLAS_MATRIX, long long,  \
      HGD_CUBLAS_MATRIX, long long, const void *, HGD_CUBLAS_MATRIX, long long, int, int, int)     \
    X(cublasStrsm_v2, HGD_CUBLAS_SOLVE)                                                            \
    X(cublasDtrsm_v2, HGD_CUBLAS_SOLVE)                                                            \
    X(cublasStrsmBatched, HGD_CUBLAS_SOLVE, int)                                                   \
    X(cublasDtrsmBatched, HGD_CUBLAS_SOLVE, int)
