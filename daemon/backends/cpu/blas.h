/* BLAS operations, cut into tiles for the device's threads. The tiles depend on the operation
 * alone, so a result does not depend on how many threads there are. */
#pragma once

#include "daemon/backends/backend.h"

hipError_t hgd_cpu_blas_check(const struct hgd_op *op);
void hgd_cpu_blas_run(struct hgd_backend_device *device, const struct hgd_op *op);
