/* Triangular solves: single, batched and strided. */
#include "libs/hipblas/request.h"

static hipblasStatus_t solve(hipblasHandle_t handle, hipblasSideMode_t side, hipblasFillMode_t half,
                             hipblasOperation_t of_a, hipblasDiagType_t diagonal,
                             struct hgd_blas_request request)
{
    if (!handle)
        return HIPBLAS_STATUS_NOT_INITIALIZED;
    if (!hgd_blas_read_transpose(of_a, HGD_BLAS_TRANSPOSE_A, &request.flags) ||
        side < HIPBLAS_SIDE_LEFT || side > HIPBLAS_SIDE_BOTH || half < HIPBLAS_FILL_MODE_UPPER ||
        half > HIPBLAS_FILL_MODE_FULL ||
        (diagonal != HIPBLAS_DIAG_UNIT && diagonal != HIPBLAS_DIAG_NON_UNIT))
        return HIPBLAS_STATUS_INVALID_ENUM;
    if (side == HIPBLAS_SIDE_BOTH || half == HIPBLAS_FILL_MODE_FULL)
        return HIPBLAS_STATUS_INVALID_VALUE;
    request.k = side == HIPBLAS_SIDE_RIGHT ? request.n : request.m;
    request.flags |= (side == HIPBLAS_SIDE_RIGHT ? HGD_BLAS_RIGHT : 0) |
                     (half == HIPBLAS_FILL_MODE_UPPER ? HGD_BLAS_UPPER : 0) |
                     (diagonal == HIPBLAS_DIAG_UNIT ? HGD_BLAS_UNIT_DIAGONAL : 0);
    return hgd_blas_request_run(handle, &request);
}

/* NOLINTBEGIN(bugprone-macro-parentheses): most arguments are types. */
#define SHAPE(size, real)                                                                          \
    hipblasHandle_t handle, hipblasSideMode_t side, hipblasFillMode_t half,                        \
        hipblasOperation_t of_a, hipblasDiagType_t diagonal, size m, size n, const real *alpha
#define SOLVE(precision, flags, count, stride_a, stride_b)                                         \
    {                                                                                              \
        return solve(                                                                              \
            handle, side, half, of_a, diagonal,                                                    \
            (struct hgd_blas_request){ HGD_BLAS_TRSM,                                              \
                                       precision,                                                  \
                                       flags,                                                      \
                                       m,                                                          \
                                       n,                                                          \
                                       0,                                                          \
                                       count,                                                      \
                                       alpha,                                                      \
                                       NULL,                                                       \
                                       { { a, lda, stride_a }, { 0 }, { b, ldb, stride_b } } });   \
    }
#define FAMILY(name, suffix, size, real, precision)                                                \
    hipblasStatus_t name##suffix(SHAPE(size, real), const real *a, size lda, real *b, size ldb)    \
        SOLVE(precision, 0, 1, 0, 0)                                                               \
            hipblasStatus_t name##Batched##suffix(SHAPE(size, real), const real *const a[],        \
                                                  size lda, real *const b[], size ldb, size count) \
                SOLVE(precision, HGD_BLAS_ARRAYS, count, 0, 0)                                     \
                    hipblasStatus_t name##StridedBatched##suffix(                                  \
                        SHAPE(size, real), const real *a, size lda, hipblasStride stride_a,        \
                        real *b, size ldb, hipblasStride stride_b, size count)                     \
                        SOLVE(precision, 0, count, stride_a, stride_b)
/* NOLINTEND(bugprone-macro-parentheses) */

FAMILY(hipblasStrsm, , int, float, HGD_BLAS_F32)
FAMILY(hipblasDtrsm, , int, double, HGD_BLAS_F64)
FAMILY(hipblasStrsm, _64, int64_t, float, HGD_BLAS_F32)
FAMILY(hipblasDtrsm, _64, int64_t, double, HGD_BLAS_F64)
