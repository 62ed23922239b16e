/* What the runtime exports for libs/hipblas, which is always built with it. These behave as HIP's
 * calls do. */
#pragma once

#include "graph/blas_op.h"

#include <hip/hip_runtime_api.h>

/* As hgd_blas_library_load, for the current device. hipErrorNotSupported is not left as the
 * thread's last error. */
hipError_t hipgraph_blas_load(void);
/* Says why, if it refuses the operation's memory. */
hipError_t hipgraph_blas_submit(const struct hgd_blas_op *blas, hipStream_t handle);
