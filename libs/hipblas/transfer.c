/* Copies of vectors and matrices. A vector is a matrix of one row. */
#include "libs/hipblas/handle.h"

/* With no `stream` it waits. */
static hipblasStatus_t copy(int n_rows, int n_columns, int element_size, const void *from,
                            int from_ld, void *to, int to_ld, const hipStream_t *stream)
{
    if (n_rows == 0 || n_columns == 0)
        return HIPBLAS_STATUS_SUCCESS;
    if (n_rows < 0 || n_columns < 0 || element_size <= 0 || from_ld < n_rows || to_ld < n_rows ||
        !from || !to)
        return HIPBLAS_STATUS_INVALID_VALUE;
    size_t size = (size_t)element_size, width = size * (size_t)n_rows, height = (size_t)n_columns;
    size_t to_pitch = size * (size_t)to_ld, from_pitch = size * (size_t)from_ld;
    if (to_pitch == width && from_pitch == width) {
        to_pitch = from_pitch = width *= height;
        height = 1;
    }
    return hgd_blas_status(
        stream ? hipMemcpy2DAsync(to, to_pitch, from, from_pitch, width, height, hipMemcpyDefault,
                                  *stream)
               : hipMemcpy2D(to, to_pitch, from, from_pitch, width, height, hipMemcpyDefault));
}

#define SIDES int element_size, const void *from, int from_ld, void *to, int to_ld
#define COPY(n_rows, n_columns, stream)                                                            \
    {                                                                                              \
        return copy(n_rows, n_columns, element_size, from, from_ld, to, to_ld, stream);            \
    }
#define FAMILY(name)                                                                               \
    hipblasStatus_t name##Vector(int n, SIDES) COPY(1, n, NULL)                                    \
        hipblasStatus_t name##Matrix(int m, int n, SIDES) COPY(m, n, NULL)                         \
            hipblasStatus_t name##VectorAsync(int n, SIDES, hipStream_t stream)                    \
                COPY(1, n, &stream)                                                                \
                    hipblasStatus_t name##MatrixAsync(int m, int n, SIDES, hipStream_t stream)     \
                        COPY(m, n, &stream)

FAMILY(hipblasSet)
FAMILY(hipblasGet)
