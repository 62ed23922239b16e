/* A small graph ends with a kernel of ours that sets a fence. On an idle queue that stands for the
 * signal after it, which saves one of the two driver calls of a launch. Any thread. */
#pragma once

#include "daemon/backends/gpu/driver.h"
#include "daemon/backends/gpu/fence.h"

/* For a device that is entered. `module` is the vendor's own_code. NULL on failure. */
struct hgd_completion_kernels *hgd_completion_kernels_new(hipModule_t module);

/* Adds the kernel, and gives its fence. NULL if the device has no such kernel, or no free fence. */
struct hgd_gpu_fence *hgd_completion_kernel_add(const struct hgd_backend_device *dev,
                                                const struct hgd_node_site *site);
/* `fence` may be NULL. */
void hgd_completion_kernel_free(const struct hgd_backend_device *dev, struct hgd_gpu_fence *fence);
