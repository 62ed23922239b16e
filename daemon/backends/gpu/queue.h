/* The queue calls of the back end's table. A queue is one of the driver's streams, with a fence
 * that shows its progress.
 *
 * A signal waits in the hardware queue for the kernel ahead of it, and so does whatever other
 * streams put there afterwards, perhaps a kernel that the first one needs. So where streams share
 * hardware queues, the signal after a kernel is held back until more work follows, and until then
 * progress is found by asking the driver.
 *
 * Writing to a fence also leaves the device idle for two microseconds. So a signal between two
 * pieces of work is one of the driver's events instead, which is slower to read. A timestamp is
 * such an event already. */
#pragma once

#include "daemon/backends/gpu/device.h"

#define HGD_GPU_MAX_MARKS 128

/* An event that stands for the signal of `value`. */
struct hgd_gpu_mark {
    hipEvent_t event; /* `own`, or a timestamp's. */
    hipEvent_t own;
    uint32_t value;
};

struct hgd_backend_queue {
    struct hgd_backend_device *device;
    hipStream_t stream;
    struct hgd_gpu_fence *fence;
    uint64_t fence_address;
    struct hgd_launch_batch *batch;
    bool is_masked;

    uint32_t signalled, progress;
    uint32_t seen_fence;
    uint32_t n_unsignalled; /* As last queued for the fence. */
    bool has_unsignalled, ends_with_kernel, holds_signal;
    hipEvent_t closing_event; /* Of a timestamp that no work follows yet. */
    /* The fences of completion kernels: one that could stand for the next signal, and one that
     * stands for the signal of `completion_value`. */
    struct hgd_gpu_fence *offered_completion, *completion;
    uint32_t completion_value;
    struct hgd_gpu_mark marks[HGD_GPU_MAX_MARKS]; /* A ring. */
    uint32_t n_marked, n_passed;
};

hipError_t hgd_gpu_queue_new(struct hgd_backend_device *dev, enum hgd_priority priority,
                             struct hgd_backend_queue **out);
hipError_t hgd_gpu_masked_queue_new(struct hgd_backend_device *dev, enum hgd_priority priority,
                                    const struct hgd_cu_mask *mask, struct hgd_backend_queue **out);
/* Gives the driver's code. Enters the device, and readies the queue for more work; `completion` is
 * the fence of the graph that comes next, or NULL. */
hipError_t hgd_gpu_queue_begin(struct hgd_backend_queue *queue, struct hgd_gpu_fence *completion);
hipError_t hgd_gpu_submit(struct hgd_backend_queue *queue, const struct hgd_op *op);
hipError_t hgd_gpu_signal(struct hgd_backend_queue *queue, uint32_t value);
hipError_t hgd_gpu_signal_midway(struct hgd_backend_queue *queue, uint32_t value);
uint32_t hgd_gpu_progress(struct hgd_backend_queue *queue);
uint64_t hgd_gpu_kernels_ended(struct hgd_backend_queue *queue);
hipError_t hgd_gpu_health(struct hgd_backend_queue *queue);
hipError_t hgd_gpu_timestamp(struct hgd_backend_queue *queue, struct hgd_timestamp **out);
uint64_t hgd_gpu_timestamp_take(struct hgd_backend_queue *queue, struct hgd_timestamp *timestamp);
