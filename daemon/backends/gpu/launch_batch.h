/* Plain launches that come faster than the driver takes them go as one graph whose nodes are set
 * anew each time, which costs the driver and the device less than launching them.
 *
 * A launch that comes alone would be faster as a graph too. But the driver then seems to block
 * beside a running kernel that shares its hardware queue, and a completion kernel could wait behind
 * another stream's blocks. The dispatcher's. */
#pragma once

#include "daemon/backends/gpu/driver.h"

bool hgd_launch_batch_suits(const struct hgd_op *op);
/* It lasts as long as the stream. NULL if memory ran out. */
struct hgd_launch_batch *hgd_launch_batch_new(const struct hgd_backend_device *dev,
                                              hipStream_t stream);

/* These two give the driver's codes, and need the device entered. */

/* Keeps a copy of a launch that suits. */
hipError_t hgd_launch_batch_add(struct hgd_launch_batch *batch, const struct hgd_op *op);
/* Queues what is kept. It comes before anything else is put on the stream, and accepts NULL. */
hipError_t hgd_launch_batch_flush(struct hgd_launch_batch *batch);
