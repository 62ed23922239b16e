/* Plain launches go as graphs whose nodes are set anew each time, which costs the driver and the
 * device less than launching them: one that comes alone, and many that come faster than the driver
 * takes them. The dispatcher's. */
#pragma once

#include "daemon/backends/gpu/driver.h"
#include "daemon/backends/gpu/fence.h"

bool hgd_launch_batch_suits(const struct hgd_op *op);
/* It lasts as long as the stream, and has `fence` to itself. NULL if memory ran out. */
struct hgd_launch_batch *hgd_launch_batch_new(const struct hgd_backend_device *dev,
                                              hipStream_t stream, struct hgd_gpu_fence *fence,
                                              uint64_t fence_address);

/* These two give the driver's codes, and need the device entered. */

/* Keeps a copy of a launch that suits. */
hipError_t hgd_launch_batch_add(struct hgd_launch_batch *batch, const struct hgd_op *op);
/* Queues what is kept. It comes before anything else is put on the stream, and accepts NULL. If
 * the stream is idle, the caller may give `completion`, which is then set to the fence of a
 * completion kernel, if the work ends with one. */
hipError_t hgd_launch_batch_flush(struct hgd_launch_batch *batch,
                                  struct hgd_gpu_fence **completion);
