#include "daemon/backends/gpu/queue.h"

#include "common/util.h"
#include "daemon/backends/gpu/launch_batch.h"
#include "daemon/backends/gpu/op.h"

#include <stdlib.h>

static hipError_t queue_new(struct hgd_backend_device *dev, enum hgd_priority priority,
                            const struct hgd_cu_mask *mask, struct hgd_backend_queue **out)
{
    struct hgd_backend_queue *queue =
        dev->n_queues < HGD_GPU_MAX_QUEUES ? malloc(sizeof *queue) : NULL;
    if (!queue)
        return hipErrorOutOfMemory;
    *queue = (struct hgd_backend_queue){
        .device = dev,
        .fence = &dev->fences[2 * dev->n_queues],
        .fence_address = dev->fences_address + 2 * dev->n_queues * sizeof *dev->fences,
    };
    hipError_t code = hgd_gpu_enter(dev);
    if (!code && mask)
        code = hgd_vendor->masked_stream_new(dev, priority, mask, &queue->stream);
    else if (!code)
        code = hgd_driver.hipStreamCreateWithPriority(&queue->stream, hipStreamNonBlocking,
                                                      dev->priorities[priority]);
    if (code) {
        free(queue);
        return hgd_driver_failed(code, "make a stream");
    }
    dev->n_queues++;
    *out = queue;
    return hipSuccess;
}

hipError_t hgd_gpu_queue_new(struct hgd_backend_device *dev, enum hgd_priority priority,
                             struct hgd_backend_queue **out)
{
    return queue_new(dev, priority, NULL, out);
}

hipError_t hgd_gpu_masked_queue_new(struct hgd_backend_device *dev, enum hgd_priority priority,
                                    const struct hgd_cu_mask *mask, struct hgd_backend_queue **out)
{
    hipError_t err = queue_new(dev, priority, mask, out);
    if (!err)
        (*out)->is_masked = true;
    return err;
}

/* The word is at `offset` in the queue's fence. */
static hipError_t write_word(struct hgd_backend_queue *queue, size_t offset, uint32_t value)
{
    return hgd_driver.hipStreamWriteValue32(queue->stream,
                                            hgd_pointer(queue->fence_address + offset), value, 0);
}

static hipError_t write_signal(struct hgd_backend_queue *queue)
{
    hipError_t code = write_word(queue, offsetof(struct hgd_gpu_fence, value), queue->signalled);
    if (!code)
        queue->holds_signal = false;
    return code;
}

/* Enters the device, and queues what shows the end of the work so far.
 *
 * A completion kernel's fence may be cleared only while no launch of its graph is under way, which
 * is so if the queue is idle. */
static hipError_t begin_work(struct hgd_backend_queue *queue, struct hgd_gpu_fence *completion)
{
    hipError_t code = hgd_gpu_enter(queue->device);
    if (!code && queue->holds_signal)
        code = write_signal(queue);
    else if (!code && queue->has_unsignalled && hgd_driver_settings.counts_kernels)
        code = write_word(queue, offsetof(struct hgd_gpu_fence, n_unsignalled),
                          ++queue->n_unsignalled);

    queue->follows_nothing = !queue->has_unsignalled && hgd_gpu_progress(queue) == queue->signalled;
    bool is_usable = completion && queue->follows_nothing;
    if (is_usable)
        atomic_store_explicit(&completion->value, 0, memory_order_relaxed);
    queue->offered_completion = is_usable ? completion : NULL;
    queue->has_unsignalled = true;
    queue->ends_with_kernel = false;
    return code;
}

hipError_t hgd_gpu_queue_begin(struct hgd_backend_queue *queue, struct hgd_gpu_fence *completion)
{
    return begin_work(queue, completion) ?: hgd_launch_batch_flush(queue->batch, NULL);
}

static bool has_batch(struct hgd_backend_queue *queue)
{
    if (!queue->batch && !queue->is_masked) /* A graph may not keep to the mask. */
        queue->batch = hgd_launch_batch_new(queue->device, queue->stream, queue->fence + 1,
                                            queue->fence_address + sizeof *queue->fence);
    return queue->batch;
}

hipError_t hgd_gpu_submit(struct hgd_backend_queue *queue, const struct hgd_op *op)
{
    hipError_t code = begin_work(queue, NULL);
    queue->ends_with_kernel = hgd_op_computes(op);
    if (!code && hgd_launch_batch_suits(op) && has_batch(queue))
        code = hgd_launch_batch_add(queue->batch, op);
    else if (!code)
        code = hgd_launch_batch_flush(queue->batch, NULL)
                   ?: hgd_gpu_op_submit(queue->device, queue->stream, op);
    if (!code && op->kind == HGD_OP_KERNEL && op->kernel.code->kernel->uses_heap)
        queue->device->has_heap = true;
    return hgd_driver_check(code,
                            op->kind == HGD_OP_KERNEL ? "launch a kernel" : "queue an operation");
}

hipError_t hgd_gpu_signal(struct hgd_backend_queue *queue, uint32_t value)
{
    queue->signalled = value;
    queue->has_unsignalled = false;
    struct hgd_gpu_fence *completion = queue->offered_completion;
    queue->offered_completion = NULL;
    hipError_t code =
        hgd_gpu_enter(queue->device)
            ?: hgd_launch_batch_flush(queue->batch, queue->follows_nothing ? &completion : NULL);
    if (!code && completion) {
        queue->completion = completion;
        queue->completion_value = value;
    } else if (!code && hgd_driver_settings.shares_hw_queues && queue->ends_with_kernel) {
        queue->holds_signal = true;
    } else if (!code) {
        code = write_signal(queue);
    }
    return hgd_driver_check(code, "signal the end of some work");
}

static hipError_t query(struct hgd_backend_queue *queue)
{
    return hgd_gpu_enter(queue->device) ?: hgd_driver.hipStreamQuery(queue->stream);
}

uint32_t hgd_gpu_progress(struct hgd_backend_queue *queue)
{
    /* Asked first, so that no earlier signal can show up afterwards. */
    bool has_drained = queue->holds_signal && query(queue) == hipSuccess;
    /* Their partners are the barriers that the driver, and a completion kernel, put before their
     * writes. */
    uint32_t fence = atomic_load_explicit(&queue->fence->value, memory_order_acquire);
    if (fence != queue->seen_fence) {
        queue->progress = queue->seen_fence = fence; /* It is later than any completion. */
        queue->completion = NULL;
    } else if (queue->completion &&
               atomic_load_explicit(&queue->completion->value, memory_order_acquire)) {
        queue->progress = queue->completion_value;
        queue->completion = NULL;
    }
    if (has_drained) {
        queue->progress = queue->signalled;
        queue->completion = NULL;
        queue->holds_signal = false;
    }
    return queue->progress;
}

uint64_t hgd_gpu_kernels_ended(struct hgd_backend_queue *queue)
{
    uint32_t n_ended = hgd_gpu_progress(queue) + queue->fence->n_unsignalled;
    return (uint64_t)n_ended << 32 | queue->fence->last_node;
}

hipError_t hgd_gpu_health(struct hgd_backend_queue *queue)
{
    hipError_t code = query(queue);
    return code == hipErrorNotReady ? hipSuccess : hgd_driver_check(code, "finish its work");
}

hipError_t hgd_gpu_timestamp(struct hgd_backend_queue *queue, struct hgd_timestamp **out)
{
    hipError_t code = hgd_gpu_queue_begin(queue, NULL)
                          ?: hgd_gpu_clock_record(&queue->device->clock, queue->stream, out);
    return hgd_driver_check(code, "record the time");
}

uint64_t hgd_gpu_timestamp_take(struct hgd_backend_queue *queue, struct hgd_timestamp *timestamp)
{
    (void)hgd_gpu_enter(queue->device); /* If it fails, so does the reading, which logs that. */
    return hgd_gpu_clock_take(&queue->device->clock, timestamp);
}
