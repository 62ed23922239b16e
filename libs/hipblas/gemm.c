/* Matrix products: single, batched and strided, each with a type of its own or as Ex. */
#include "common/log.h"
#include "common/util.h"
#include "libs/hipblas/request.h"

#include <stdatomic.h>

/* hipBLAS 2 has numbers of its own for these. */
static hipDataType data_type(int number)
{
    static const struct {
        int number;
        hipDataType type;
    } own[] = { { 150, HIP_R_16F }, { 151, HIP_R_32F }, { 152, HIP_R_64F }, { 168, HIP_R_16BF } };
    for (size_t i = 0; i < HGD_COUNT(own); i++)
        if (own[i].number == number)
            return own[i].type;
    return (hipDataType)number;
}

static hipDataType compute_type(int number)
{
    if (number > HIPBLAS_COMPUTE_64F_PEDANTIC)
        return number < 150 ? HIP_R_32I : data_type(number);
    return number >= HIPBLAS_COMPUTE_64F   ? HIP_R_64F
           : number >= HIPBLAS_COMPUTE_32F ? HIP_R_32F
                                           : HIP_R_16F;
}

static enum hgd_blas_precision find_precision(int a, int b, int c, int compute)
{
    enum hgd_blas_precision found = 0;
    for (; found < HGD_BLAS_PRECISION_COUNT; found++) {
        const struct hgd_blas_types *types = &hgd_blas_types[found];
        if (a == b && data_type(a) == types->input && data_type(c) == types->output &&
            compute_type(compute) == types->compute)
            break;
    }
    return found;
}

static hipblasStatus_t multiply(hipblasHandle_t handle, hipblasOperation_t of_a,
                                hipblasOperation_t of_b, struct hgd_blas_request request)
{
    if (!handle)
        return HIPBLAS_STATUS_NOT_INITIALIZED;
    if (!hgd_blas_read_transpose(of_a, HGD_BLAS_TRANSPOSE_A, &request.flags) ||
        !hgd_blas_read_transpose(of_b, HGD_BLAS_TRANSPOSE_B, &request.flags))
        return HIPBLAS_STATUS_INVALID_ENUM;
    if (request.precision < HGD_BLAS_PRECISION_COUNT)
        return hgd_blas_request_run(handle, &request);
    static atomic_flag said = ATOMIC_FLAG_INIT;
    if (!atomic_flag_test_and_set(&said))
        hgd_log("a product of those types is not supported, only one in f16, bf16, f32 or f64");
    return HIPBLAS_STATUS_NOT_SUPPORTED;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): most arguments are types. */
#define SHAPE(size)                                                                                \
    hipblasHandle_t handle, hipblasOperation_t of_a, hipblasOperation_t of_b, size m, size n, size k
#define MULTIPLY(precision, flags, count, stride_a, stride_b, stride_c)                            \
    {                                                                                              \
        return multiply(                                                                           \
            handle, of_a, of_b,                                                                    \
            (struct hgd_blas_request){                                                             \
                HGD_BLAS_GEMM,                                                                     \
                precision,                                                                         \
                flags,                                                                             \
                m,                                                                                 \
                n,                                                                                 \
                k,                                                                                 \
                count,                                                                             \
                alpha,                                                                             \
                beta,                                                                              \
                { { a, lda, stride_a }, { b, ldb, stride_b }, { c, ldc, stride_c } } });           \
    }

#define TYPED(name, suffix, size, real, precision)                                                 \
    hipblasStatus_t name##suffix(SHAPE(size), const real *alpha, const real *a, size lda,          \
                                 const real *b, size ldb, const real *beta, real *c, size ldc)     \
        MULTIPLY(precision, 0, 1, 0, 0, 0) hipblasStatus_t name##Batched##suffix(                  \
            SHAPE(size), const real *alpha, const real *const a[], size lda,                       \
            const real *const b[], size ldb, const real *beta, real *const c[], size ldc,          \
            size count) MULTIPLY(precision, HGD_BLAS_ARRAYS, count, 0, 0, 0)                       \
            hipblasStatus_t name##StridedBatched##suffix(                                          \
                SHAPE(size), const real *alpha, const real *a, size lda, long long stride_a,       \
                const real *b, size ldb, long long stride_b, const real *beta, real *c, size ldc,  \
                long long stride_c, size count)                                                    \
                MULTIPLY(precision, 0, count, stride_a, stride_b, stride_c)

/* The assembler's names leave out the types' enumerations, which differ between versions of the
 * header. The last arguments, an algorithm and flags, change nothing and are left out too. */
#define EXPORT(name, ...)                                                                          \
    hipblasStatus_t own_##name(__VA_ARGS__) __asm__(#name);                                        \
    hipblasStatus_t own_##name(__VA_ARGS__)
#define MATRIX(name, size) const void *name, int type_##name, size ld##name
#define PRECISION find_precision(type_a, type_b, type_c, compute)
#define EX(suffix, size)                                                                           \
    EXPORT(hipblasGemm##suffix, SHAPE(size), const void *alpha, MATRIX(a, size), MATRIX(b, size),  \
           const void *beta, MATRIX(c, size), int compute)                                         \
    MULTIPLY(PRECISION, 0, 1, 0, 0, 0)                                                             \
    EXPORT(hipblasGemmBatched##suffix, SHAPE(size), const void *alpha, MATRIX(a, size),            \
           MATRIX(b, size), const void *beta, MATRIX(c, size), size count, int compute)            \
    MULTIPLY(PRECISION, HGD_BLAS_ARRAYS, count, 0, 0, 0)                                           \
    EXPORT(hipblasGemmStridedBatched##suffix, SHAPE(size), const void *alpha, MATRIX(a, size),     \
           int64_t stride_a, MATRIX(b, size), int64_t stride_b, const void *beta, MATRIX(c, size), \
           int64_t stride_c, size count, int compute)                                              \
    MULTIPLY(PRECISION, 0, count, stride_a, stride_b, stride_c)

#define FAMILY(suffix, size)                                                                       \
    TYPED(hipblasHgemm, suffix, size, hipblasHalf, HGD_BLAS_F16)                                   \
    TYPED(hipblasSgemm, suffix, size, float, HGD_BLAS_F32)                                         \
    TYPED(hipblasDgemm, suffix, size, double, HGD_BLAS_F64)                                        \
    EX(Ex##suffix, size)                                                                           \
    EX(Ex_v2##suffix, size)                                                                        \
    EX(ExWithFlags##suffix, size)                                                                  \
    EX(ExWithFlags_v2##suffix, size)
/* NOLINTEND(bugprone-macro-parentheses) */

FAMILY(, int)
FAMILY(_64, int64_t)
