/* A handle holds only settings. The daemon's worker has the library that does the work. */
#pragma once

#include "graph/blas_op.h"

#include <hipblas/hipblas.h>

struct hgd_blas_handle {
    hipStream_t stream;
    hipblasPointerMode_t pointer_mode;
    /* These two only permit less exact results, and nothing here takes that up. */
    hipblasMath_t math_mode;
    hipblasAtomicsMode_t atomics_mode;
};

hipblasStatus_t hgd_blas_status(hipError_t err);
hipblasStatus_t hgd_blas_submit(const struct hgd_blas_handle *handle, const struct hgd_blas_op *op);
