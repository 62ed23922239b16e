/* Hands one operation to the driver, on a stream or as a graph's node. The calls give the driver's
 * codes, and need the device entered. */
#pragma once

#include "daemon/backends/gpu/driver.h"

#define HGD_GPU_MAX_ARGS 4096

/* hipErrorNotSupported for a kind that the vendor's table lacks. */
hipError_t hgd_gpu_op_check(const struct hgd_op *op);
hipError_t hgd_gpu_op_submit(const struct hgd_backend_device *dev, hipStream_t stream,
                             const struct hgd_op *op);

/* These two do as those of struct hgd_vendor_op. */
hipError_t hgd_gpu_node_add(const struct hgd_backend_device *dev, const struct hgd_node_site *site,
                            const struct hgd_op *piece, hipGraphNode_t *out);
hipError_t hgd_gpu_node_set(const struct hgd_backend_device *dev, hipGraphExec_t exec,
                            hipGraphNode_t handle, const struct hgd_op *piece);
/* What an update of a node has to leave as it is. 0 for one that is never updated in place. */
uint16_t hgd_gpu_node_signature(const struct hgd_op *piece);

/* For the vendors' tables. The first refuses a trimmed kernel. */
hipError_t hgd_gpu_kernel_launch(hipStream_t stream, const struct hgd_op *op);
hipError_t hgd_gpu_fill_row(hipStream_t stream, const struct hgd_fill_op *fill);
/* If `op` is a kernel, points `args` at its arguments. */
void hgd_gpu_spread_args(const struct hgd_op *op, void *args[HGD_GPU_MAX_ARGS]);
/* What the driver is asked for. */
struct hgd_gpu_launch_shape {
    uint32_t grid[3], n_shared_bytes;
};
struct hgd_gpu_launch_shape hgd_gpu_launch_shape(const struct hgd_kernel_op *kernel);
