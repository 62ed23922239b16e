#include "client/module/kernel_op.h"

#include "client/core/unsupported.h"
#include "client/device/gpu.h"
#include "client/memory/allocation.h"
#include "client/module/blas_library.h"
#include "client/module/device_heap.h"
#include "client/module/kernel.h"
#include "client/module/segment.h"
#include "client/remote/relay_loader.h"
#include "client/stream/submit.h"
#include "common/util.h"

#include <string.h>

static _Alignas(16) char packed[HGD_MAX_ARG_BYTES];

static hipError_t pack_list(const struct hgd_kernel_info *info, void *const *args)
{
    for (uint32_t i = 0; i < info->n_args; i++) {
        if (!args || (!args[i] && info->args[i].n_bytes > 0))
            return hipErrorInvalidValue;
        if (args[i])
            memcpy(packed + info->args[i].offset, args[i], info->args[i].n_bytes);
    }
    return hipSuccess;
}

/* A longer buffer is common, as a struct is padded. So is a size in an `int`, with junk above. ROCm
 * takes a shorter one too, as from a caller that leaves out the last argument's padding. */
static hipError_t pack_buffer(const struct hgd_kernel_info *info, void *const *extra)
{
    const void *buffer = NULL;
    uint32_t n_bytes = 0;
    for (; *extra != HIP_LAUNCH_PARAM_END; extra += 2) {
        if (*extra == HIP_LAUNCH_PARAM_BUFFER_POINTER)
            buffer = extra[1];
        else if (*extra == HIP_LAUNCH_PARAM_BUFFER_SIZE && extra[1])
            memcpy(&n_bytes, extra[1], sizeof n_bytes);
        else
            return hipErrorInvalidValue;
    }
    for (uint32_t i = 0; i < info->n_args; i++) {
        const struct hgd_arg *arg = &info->args[i];
        if (!buffer || n_bytes == 0)
            return hipErrorInvalidValue;
        if (arg->offset < n_bytes)
            memcpy(packed + arg->offset, (const char *)buffer + arg->offset,
                   HGD_MIN(arg->n_bytes, n_bytes - arg->offset));
    }
    return hipSuccess;
}

/* The metadata does not say which words of a struct are pointers, so all are looked up. */
static hipError_t check_reach(const struct hgd_kernel_info *info)
{
    for (uint32_t i = 0; hgd_remote && i < info->n_args; i++) {
        const struct hgd_arg *arg = &info->args[i];
        for (uint64_t at = hgd_align_up(arg->offset, sizeof(void *));
             at + sizeof(void *) <= arg->offset + arg->n_bytes; at += sizeof(void *)) {
            void *word;
            memcpy((void *)&word, packed + at, sizeof word);
            const struct hgd_allocation *allocation = hgd_allocation_find(word);
            if (allocation && hgd_allocation_is_host(allocation))
                return HGD_LOCAL_ONLY("a pointer to pinned memory in a kernel's arguments");
        }
    }
    return hipSuccess;
}

static hipError_t pack_segment(struct hgd_kernel *kernel, const struct hgd_kernel_info *info,
                               struct hgd_gpu *gpu)
{
    uint64_t address;
    hipError_t err = hgd_segment_get(((struct hgd_symbol *)kernel)->code, gpu, &address);
    if (!err)
        memcpy(packed + info->args[info->n_args].offset, &address, sizeof address);
    return err;
}

static uint32_t n_threads_of(const struct hgd_kernel_op *op)
{
    return op->block[0] * op->block[1] * op->block[2];
}

hipError_t hgd_kernel_op_from_params(const hipKernelNodeParams *params, const struct hgd_gpu *gpu,
                                     struct hgd_op *out)
{
    struct hgd_kernel *kernel = hgd_kernel_find(params->func);
    const struct hgd_kernel_info *info;
    hipError_t err =
        kernel ? hgd_kernel_describe(kernel, gpu, &info) : hipErrorInvalidDeviceFunction;
    if (err)
        return err;
    if (params->kernelParams && params->extra)
        return hipErrorInvalidValue;

    dim3 grid = params->gridDim;
    dim3 block = params->blockDim;
    *out = (struct hgd_op){ .kind = HGD_OP_KERNEL,
                            .device = gpu->ordinal,
                            .kernel = { .function = hgd_kernel_id(kernel),
                                        .grid = { grid.x, grid.y, grid.z },
                                        .block = { block.x, block.y, block.z },
                                        .n_shared_bytes = params->sharedMemBytes,
                                        .n_arg_bytes = info->n_arg_bytes,
                                        .args = packed } };
    err = hgd_op_check(out) ?: hgd_kernel_op_fits(&out->kernel, &gpu->props);
    if (err)
        return err;
    if (!info->exchanges_axes && hgd_kernel_op_long_axis(&out->kernel, &gpu->props))
        return hipErrorInvalidConfiguration;
    if (info->max_threads && n_threads_of(&out->kernel) > info->max_threads)
        return hipErrorLaunchFailure;
    if (info->needs_one_row && block.y * block.z > 1 && block.x % (uint32_t)gpu->props.warpSize)
        return HGD_UNSUPPORTED("updating shared memory by threadIdx.x alone, with no barrier, in a "
                               "warp of several rows");

    memset(packed, 0, info->n_arg_bytes); /* Updates compare the padding too. */
    err = params->extra ? pack_buffer(info, params->extra) : pack_list(info, params->kernelParams);
    err = err ?: check_reach(info);
    return err || !info->takes_segment ? err : pack_segment(kernel, info, hgd_gpu_get(gpu->id));
}

hipError_t hgd_kernel_op_prepare(const struct hgd_kernel_op *op, struct hgd_gpu *gpu)
{
    struct hgd_kernel *kernel = hgd_kernel_from_id(op->function);
    const struct hipFuncAttributes *limits;
    hipError_t err = kernel ? hgd_kernel_load(kernel, gpu, &limits) : hipErrorInvalidDeviceFunction;
    if (!err && hgd_kernel_calls_malloc(kernel, gpu))
        err = hgd_device_heap_reserve(gpu);
    if (err)
        return err;
    if (n_threads_of(op) > (uint32_t)limits->maxThreadsPerBlock)
        return hipErrorLaunchOutOfResources;
    if (op->n_shared_bytes > (uint32_t)limits->maxDynamicSharedSizeBytes)
        return hipErrorInvalidValue;
    if (!op->cooperative)
        return hipSuccess;

    int n_resident;
    err =
        hgd_kernel_op_fits(op, &gpu->props)
            ?: hgd_kernel_occupancy(kernel, gpu, n_threads_of(op), op->n_shared_bytes, &n_resident);
    if (err)
        return err;
    double n_blocks = (double)op->grid[0] * op->grid[1] * op->grid[2];
    return n_blocks > (double)n_resident * gpu->props.multiProcessorCount
               ? hipErrorCooperativeLaunchTooLarge
               : hipSuccess;
}

hipError_t hgd_op_prepare(const struct hgd_op *op)
{
    if (op->kind == HGD_OP_KERNEL)
        return hgd_kernel_op_prepare(&op->kernel, hgd_gpu_from_ordinal(op->device));
    if (op->kind == HGD_OP_BLAS)
        return hgd_blas_library_load(hgd_gpu_from_ordinal(op->device));
    return hgd_op_open_device(op);
}
