/* The BLAS library of a device, which the worker loads. */
#pragma once

#include "client/device/gpu.h"

/* Opens the device, and asks once. hipErrorNotSupported means that the daemon has none for this
 * kind of device; any other cause is logged. */
hipError_t hgd_blas_library_load(struct hgd_gpu *gpu);
