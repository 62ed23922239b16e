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
        .fence = &dev->fences[dev->n_queues],
        .fence_address = dev->fences_address + dev->n_queues * sizeof *dev->fences,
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

static struct hgd_gpu_mark *mark_at(struct hgd_backend_queue *queue, uint32_t number)
{
    return &queue->marks[number % HGD_GPU_MAX_MARKS];
}

static bool can_mark(const struct hgd_backend_queue *queue)
{
    return queue->n_marked - queue->n_passed < HGD_GPU_MAX_MARKS;
}

static void add_mark(struct hgd_backend_queue *queue, hipEvent_t event)
{
    struct hgd_gpu_mark *mark = mark_at(queue, queue->n_marked++);
    mark->event = event;
    mark->value = queue->signalled;
    queue->holds_signal = false;
}

static hipError_t mark_signal(struct hgd_backend_queue *queue)
{
    hipEvent_t *event = &mark_at(queue, queue->n_marked)->own;
    if (!can_mark(queue) ||
        (!*event && hgd_driver.hipEventCreateWithFlags(event, hipEventDisableTiming)) ||
        hgd_driver.hipEventRecord(*event, queue->stream))
        return write_signal(queue);
    add_mark(queue, *event);
    return hipSuccess;
}

/* Enters the device, and queues what shows the end of the work so far.
 *
 * A completion kernel's fence may be cleared only while no launch of its graph is under way, which
 * is so if the queue is idle. */
static hipError_t begin_work(struct hgd_backend_queue *queue, struct hgd_gpu_fence *completion)
{
    hipError_t code = hgd_gpu_enter(queue->device);
    if (!code && queue->holds_signal)
        code = mark_signal(queue);
    else if (!code && queue->has_unsignalled && hgd_driver_settings.counts_kernels)
        code = write_word(queue, offsetof(struct hgd_gpu_fence, n_unsignalled),
                          ++queue->n_unsignalled);

    bool is_usable = completion && !queue->has_unsignalled && queue->progress == queue->signalled;
    if (is_usable)
        atomic_store_explicit(&completion->value, 0, memory_order_relaxed);
    queue->offered_completion = is_usable ? completion : NULL;
    queue->has_unsignalled = true;
    queue->ends_with_kernel = false;
    queue->closing_event = NULL;
    return code;
}

hipError_t hgd_gpu_queue_begin(struct hgd_backend_queue *queue, struct hgd_gpu_fence *completion)
{
    return begin_work(queue, completion) ?: hgd_launch_batch_flush(queue->batch);
}

static bool has_batch(struct hgd_backend_queue *queue)
{
    if (!queue->batch && !queue->is_masked) /* A graph may not keep to the mask. */
        queue->batch = hgd_launch_batch_new(queue->device, queue->stream);
    return queue->batch;
}

hipError_t hgd_gpu_submit(struct hgd_backend_queue *queue, const struct hgd_op *op)
{
    hipError_t code = begin_work(queue, NULL);
    queue->ends_with_kernel = hgd_op_computes(op);
    if (!code && hgd_launch_batch_suits(op) && has_batch(queue))
        code = hgd_launch_batch_add(queue->batch, op);
    else if (!code)
        code = hgd_launch_batch_flush(queue->batch)
                   ?: hgd_gpu_op_submit(queue->device, queue->stream, op);
    if (!code && op->kind == HGD_OP_KERNEL && op->kernel.code->kernel->uses_heap)
        queue->device->has_heap = true;
    return op->kind == HGD_OP_KERNEL
               ? hgd_driver_check(code, "launch a kernel")
               : hgd_driver_check(hgd_driver_final(code), "queue an operation");
}

static hipError_t signal_or_hold(struct hgd_backend_queue *queue, uint32_t value, bool holds)
{
    queue->signalled = value;
    queue->has_unsignalled = false;
    struct hgd_gpu_fence *completion = queue->offered_completion;
    hipEvent_t event = queue->closing_event;
    queue->offered_completion = NULL;
    queue->closing_event = NULL;
    hipError_t code = hgd_gpu_enter(queue->device) ?: hgd_launch_batch_flush(queue->batch);
    if (!code && completion) {
        queue->completion = completion;
        queue->completion_value = value;
    } else if (!code && event && can_mark(queue)) {
        add_mark(queue, event);
    } else if (!code && holds) {
        queue->holds_signal = true;
    } else if (!code) {
        code = write_signal(queue);
    }
    return hgd_driver_check(code, "signal the end of some work");
}

hipError_t hgd_gpu_signal(struct hgd_backend_queue *queue, uint32_t value)
{
    return signal_or_hold(queue, value,
                          hgd_driver_settings.shares_hw_queues && queue->ends_with_kernel);
}

hipError_t hgd_gpu_signal_midway(struct hgd_backend_queue *queue, uint32_t value)
{
    return signal_or_hold(queue, value, true);
}

static hipError_t query(struct hgd_backend_queue *queue)
{
    return hgd_gpu_enter(queue->device) ?: hgd_driver.hipStreamQuery(queue->stream);
}

static bool has_reached(const struct hgd_backend_queue *queue, uint32_t value)
{
    return (int32_t)(queue->progress - value) >= 0;
}

/* Signals take effect in order, but those of different kinds may be seen out of it. */
static void note_signal(struct hgd_backend_queue *queue, uint32_t value)
{
    if (!has_reached(queue, value))
        queue->progress = value;
    if (has_reached(queue, queue->completion_value))
        queue->completion = NULL;
    while (queue->n_passed != queue->n_marked &&
           has_reached(queue, mark_at(queue, queue->n_passed)->value))
        queue->n_passed++;
}

static bool try_mark(struct hgd_backend_queue *queue, uint32_t number)
{
    const struct hgd_gpu_mark *mark = mark_at(queue, number);
    if (hgd_gpu_enter(queue->device) || hgd_driver.hipEventQuery(mark->event))
        return false;
    note_signal(queue, mark->value);
    return true;
}

/* A device that has passed the oldest is likely to be close behind the newest. */
static void ask_about_marks(struct hgd_backend_queue *queue)
{
    if (queue->n_passed == queue->n_marked || !try_mark(queue, queue->n_passed))
        return;
    for (uint32_t back = 2; back <= queue->n_marked - queue->n_passed; back *= 2)
        if (try_mark(queue, queue->n_marked - back))
            return;
}

uint32_t hgd_gpu_progress(struct hgd_backend_queue *queue)
{
    /* Their partners are the barriers that the driver, and a completion kernel, put before their
     * writes. */
    uint32_t fence = atomic_load_explicit(&queue->fence->value, memory_order_acquire);
    if (fence != queue->seen_fence)
        note_signal(queue, queue->seen_fence = fence);
    if (queue->completion && atomic_load_explicit(&queue->completion->value, memory_order_acquire))
        note_signal(queue, queue->completion_value);
    ask_about_marks(queue);
    if (queue->holds_signal && queue->n_passed == queue->n_marked && query(queue) == hipSuccess) {
        note_signal(queue, queue->signalled);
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
    if (!code && hgd_vendor->queries_cheaply)
        queue->closing_event = (*out)->event;
    return hgd_driver_check(code, "record the time");
}

uint64_t hgd_gpu_timestamp_take(struct hgd_backend_queue *queue, struct hgd_timestamp *timestamp)
{
    (void)hgd_gpu_enter(queue->device); /* If it fails, so does the reading, which logs that. */
    return hgd_gpu_clock_take(&queue->device->clock, timestamp);
}
