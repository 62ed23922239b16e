/* OpenBLAS, loaded at run time. Each call works on the calling thread alone, so that the device's
 * own threads, with their limits and their handling of faults, do all the work. */
#pragma once

#include "daemon/backends/backend.h"

/* For the back end's start, since the sandbox lets no library be opened later. */
void hgd_openblas_open(void);
/* How that went. The rest need success. */
hipError_t hgd_openblas_status(struct hgd_reason *why);

/* Does one product or solve of f32 or f64, with these scalars. Thread safe. */
void hgd_openblas_run(const struct hgd_blas_op *op, double alpha, double beta);
