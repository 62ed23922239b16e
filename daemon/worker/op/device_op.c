#include "daemon/worker/op/device_op.h"

#include "daemon/worker/client/mapping.h"
#include "daemon/worker/core/dispatcher.h"
#include "daemon/worker/resource/module.h"
#include "daemon/worker/scheduler/async_job.h"
#include "daemon/worker/scheduler/hw_queue.h"
#include "graph/strided.h"

#include <stdlib.h>
#include <string.h>

/* A smaller copy is over sooner than a turn, and may be a flag that someone acts on at once. */
#define MIN_REPEATABLE_BYTES HGD_MIB
/* About how many elements of its result a BLAS library gives to one block. */
#define BLAS_BLOCK_ELEMENTS 4096

struct device_op {
    struct hgd_task task;
    struct hgd_op op;
    bool was_warmed;
    _Alignas(16) char args[];
};

struct warming {
    struct hgd_async_job job;
    struct device_op *work;
    hipError_t err;
};

static hipError_t bind_span(const struct hgd_worker_client *client, struct hgd_span *span,
                            uint64_t n_bytes, uint64_t *newest)
{
    /* Mappings that lie side by side count as one. */
    uint64_t end = span->address + n_bytes;
    span->may_fault = false;
    for (uint64_t address = span->address; address < end;) {
        const struct hgd_mapping *mapping = hgd_mapping_find(client, address);
        if (!mapping)
            return hipErrorInvalidValue;
        enum hgd_space space = mapping->host ? HGD_SPACE_PINNED : HGD_SPACE_DEVICE;
        if (address > span->address && space != span->space)
            return hipErrorInvalidValue;
        span->space = space;
        span->may_fault |= mapping->file >= 0;
        *newest = HGD_MAX(*newest, mapping->epoch);
        address = mapping->range.address + mapping->range.n_bytes;
    }
    return hipSuccess;
}

static hipError_t bind_kernel(const struct hgd_worker_client *client,
                              const struct hgd_device *device, struct hgd_kernel_op *kernel,
                              uint64_t *newest)
{
    const struct hgd_module_function *function =
        hgd_module_function_find(client, kernel->function, device);
    if (!function)
        return hipErrorInvalidDeviceFunction;
    if (kernel->n_arg_bytes != function->n_arg_bytes)
        return hipErrorInvalidValue;
    kernel->code = function->code;
    kernel->hostcall_server = client->per_device[device->ordinal].hostcall_server;
    *newest = HGD_MAX(*newest, function->epoch);
    return hgd_kernel_op_fits(kernel, &device->info.props);
}

hipError_t hgd_device_op_bind(const struct hgd_worker_client *client, struct hgd_op *op,
                              uint64_t *newest)
{
    const struct hgd_device *device = hgd_worker_client_device(client, op->device);
    if (!device)
        return hipErrorInvalidDevice;

    if (op->kind == HGD_OP_KERNEL)
        return bind_kernel(client, device, &op->kernel, newest);
    struct hgd_accesses accesses = hgd_op_accesses(op);
    hipError_t err = hipSuccess;
    for (size_t i = 0; i < accesses.n && !err; i++)
        err = bind_span(client, accesses.at[i].span, accesses.at[i].n_bytes, newest);
    return err;
}

uint32_t hgd_device_op_width(const struct hgd_op *op, const struct hgd_device *device)
{
    if (!hgd_op_computes(op))
        return 0;
    uint64_t n_units = (uint64_t)device->info.props.multiProcessorCount;
    uint64_t n_blocks = 1;
    if (op->kind == HGD_OP_BLAS) {
        uint64_t n_each = (uint64_t)op->blas.m * (uint64_t)op->blas.n / BLAS_BLOCK_ELEMENTS + 1;
        n_blocks = HGD_MIN(HGD_MIN(n_each, n_units) * (uint64_t)op->blas.count, n_units);
    }
    for (int axis = 0; axis < 3 && op->kind == HGD_OP_KERNEL; axis++)
        n_blocks = HGD_MIN(n_blocks * op->kernel.grid[axis], n_units);
    return (uint32_t)(n_blocks * HGD_WHOLE_WIDTH / n_units);
}

bool hgd_device_op_is_cold(const struct hgd_op *op, const struct hgd_device *device)
{
    return op->kind == HGD_OP_BLAS && hgd_backend->blas_is_cold &&
           hgd_backend->blas_is_cold(device->ordinal, op);
}

static void warm_run(struct hgd_async_job *job)
{
    struct warming *warming = (struct warming *)job;
    warming->err = hgd_backend->blas_warm(warming->work->task.device->handle, &warming->work->op);
}

static void warm_done(struct hgd_async_job *job)
{
    const struct warming *warming = (struct warming *)job;
    if (hgd_async_job_retry_with_room(job, warming->work->task.device, warming->err))
        return;
    hgd_task_resume(&warming->work->task);
    free(job);
}

static bool prepare_blas(struct hgd_task *task)
{
    struct device_op *work = (struct device_op *)task;
    if (work->was_warmed || task->client->skips_work ||
        !hgd_device_op_is_cold(&work->op, task->device))
        return true;
    struct warming *warming = malloc(sizeof *warming);
    if (!warming)
        return true;
    *warming = (struct warming){ { .run = warm_run,
                                   .done = warm_done,
                                   .lane = hgd_worker_client_lane(task->client, HGD_LANE_CODE) },
                                 .work = work };
    work->was_warmed = true;
    hgd_task_suspend(task);
    hgd_async_job_start_exclusive(&warming->job, task->device, true);
    return false;
}

/* Bound only now, because memory and code can go while it waits. */
static hipError_t submit(struct hgd_task *task)
{
    struct hgd_op *op = &((struct device_op *)task)->op;
    uint64_t newest = 0;
    hipError_t err = hgd_device_op_bind(task->client, op, &newest);
    if (!err && task->is_repeatable && hgd_op_may_fault(op))
        err = hipErrorInvalidValue; /* Its memory went, and a file came in its place. */
    return err ?: hgd_backend->submit(task->queue->handle, op);
}

/* Such work may need no turn, so it must not be able to fault. */
static bool is_repeatable(const struct hgd_worker_client *client, struct hgd_op *op)
{
    uint64_t newest = 0;
    return op->kind == HGD_OP_COPY && hgd_copy_volume(&op->copy) >= MIN_REPEATABLE_BYTES &&
           !hgd_copy_overlaps(&op->copy) && !hgd_device_op_bind(client, op, &newest) &&
           !hgd_op_may_fault(op);
}

static bool is_small_write(const struct hgd_worker_client *client, const struct hgd_copy_op *copy)
{
    const struct hgd_mapping *mapping = hgd_mapping_find(client, copy->dst.address);
    return mapping && !mapping->host && hgd_copy_volume(copy) <= HGD_MAX_SMALL_WRITE_BYTES;
}

hipError_t hgd_device_op_new(struct hgd_worker_client *client, const struct hgd_op *op,
                             struct hgd_task **out)
{
    /* The client reuses a copy's buffer as soon as it sees the copy end, so that is shown at
     * once. */
    static const struct hgd_task_type copy_type = { .submit = submit, .is_launch = true };
    static const struct hgd_task_type other_type = {
        .submit = submit, .shares_signal = true, .awaits_room = true, .is_launch = true
    };
    static const struct hgd_task_type blas_type = {
        .submit = submit, .prepare = prepare_blas, .shares_signal = true, .is_launch = true
    };
    static const struct hgd_task_type write_type = {
        .submit = submit, .shares_signal = true, .shares_only_with_alike = true, .is_launch = true
    };
    const struct hgd_task_type *type = &other_type;
    if (op->kind == HGD_OP_COPY)
        type = is_small_write(client, &op->copy) ? &write_type : &copy_type;
    if (op->kind == HGD_OP_BLAS)
        type = &blas_type;

    struct hgd_device *device = hgd_worker_client_device(client, op->device);
    if (op->kind == HGD_OP_EMPTY)
        type = &hgd_marker;
    else if (!device)
        return hipErrorInvalidDevice;

    size_t n_arg_bytes = op->kind == HGD_OP_KERNEL ? op->kernel.n_arg_bytes : 0;
    struct device_op *work = hgd_task_new(client, type, sizeof *work + n_arg_bytes, 1);
    if (!work)
        return hipErrorOutOfMemory;
    work->task.device = device;
    work->op = *op;
    work->was_warmed = false;
    if (n_arg_bytes > 0)
        work->op.kernel.args = memcpy(work->args, op->kernel.args, n_arg_bytes);
    work->task.n_kernels = hgd_op_computes(op);
    work->task.is_repeatable = is_repeatable(client, &work->op);
    const struct hgd_copy_op *copy = &work->op.copy;
    work->task.is_transfer = work->task.is_repeatable && copy->dst.space != copy->src.space &&
                             hgd_copy_volume(copy) == copy->width;
    work->task.width = hgd_device_op_width(op, device);
    *out = &work->task;
    return hipSuccess;
}
