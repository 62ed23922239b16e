/* Device work: its checks against what the client has, and its task when it is sent to a stream. */
#pragma once

#include "daemon/worker/scheduler/task.h"

/* Checks that the client has the device, the memory and the kernel, and fills in what the back end
 * needs to know of them. Raises `*newest` to the epoch at which the latest of them came. */
hipError_t hgd_device_op_bind(const struct hgd_worker_client *client, struct hgd_op *op,
                              uint64_t *newest);

/* How much of the device it fills. A kernel counts a compute unit for each block, a BLAS call as
 * such a kernel would, and the rest of the work nothing. */
uint32_t hgd_device_op_width(const struct hgd_op *op, const struct hgd_device *device);

/* Whether it has to be warmed, in an exclusive job, before the back end gets it. Any thread. */
bool hgd_device_op_is_cold(const struct hgd_op *op, const struct hgd_device *device);

/* The task has room for one edge. `op` is borrowed. */
hipError_t hgd_device_op_new(struct hgd_worker_client *client, const struct hgd_op *op,
                             struct hgd_task **out);
