#include "daemon/backends/cuda/op.h"

#include "daemon/backends/cuda/cublas.h"
#include "daemon/backends/cuda/library.h"
#include "daemon/backends/gpu/device.h"
#include "daemon/backends/gpu/op.h"
#include "daemon/backends/gpu/split_copy.h"

#include <string.h>

static struct hgd_cuda_kernel kernel_of(const struct hgd_kernel_op *kernel, void **args)
{
    struct hgd_gpu_launch_shape shape = hgd_gpu_launch_shape(kernel);
    struct hgd_cuda_kernel params = { .function = kernel->code->handle,
                                      .n_shared_bytes = shape.n_shared_bytes,
                                      .args = args };
    memcpy(params.grid, shape.grid, sizeof params.grid);
    memcpy(params.block, kernel->block, sizeof params.block);
    return params;
}

static hipError_t add_kernel(const struct hgd_node_site *site, const struct hgd_vendor_node *node,
                             hipGraphNode_t *out)
{
    struct hgd_cuda_kernel kernel = kernel_of(&node->op->kernel, node->args);
    hipError_t code =
        hgd_cuda.cuGraphAddKernelNode_v2(out, site->graph, site->deps, site->n_deps, &kernel);
    if (code || !node->op->kernel.cooperative)
        return code;
    union hgd_cuda_node_attribute value = { 0 };
    value.cooperative = 1;
    return hgd_cuda.cuGraphKernelNodeSetAttribute(*out, HGD_CU_LAUNCH_ATTRIBUTE_COOPERATIVE,
                                                  &value);
}

static hipError_t set_kernel(hipGraphExec_t exec, hipGraphNode_t handle,
                             const struct hgd_vendor_node *node)
{
    struct hgd_cuda_kernel kernel = kernel_of(&node->op->kernel, node->args);
    return hgd_cuda.cuGraphExecKernelNodeSetParams_v2(exec, handle, &kernel);
}

static struct hgd_cuda_side side_of(const struct hgd_span *span)
{
    return (struct hgd_cuda_side){
        .memory_type = HGD_CU_MEMORYTYPE_UNIFIED,
        .address = span->address,
        .pitch = span->pitch,
        .n_slice_rows = span->pitch ? span->slice_pitch / span->pitch : 0,
    };
}

static struct hgd_cuda_copy copy_of(const struct hgd_copy_op *copy)
{
    return (struct hgd_cuda_copy){ side_of(&copy->src), side_of(&copy->dst), copy->width,
                                   copy->height, copy->depth };
}

/* The driver makes a copy from host to host on the calling thread, after it has waited for the
 * stream. Pinned memory has device addresses too, so such a copy is asked for by those. */
static hipError_t submit_copy(hipStream_t stream, const struct hgd_op *op)
{
    struct hgd_cuda_copy copy = copy_of(&op->copy);
    bool on_host = op->copy.dst.space == HGD_SPACE_PINNED && op->copy.src.space == HGD_SPACE_PINNED;
    if (!hgd_piece_is_pitched(op))
        return (on_host ? hgd_cuda.cuMemcpyDtoDAsync_v2 : hgd_cuda.cuMemcpyAsync)(
            copy.dst.address, copy.src.address, copy.width, stream);
    if (on_host)
        copy.dst.memory_type = copy.src.memory_type = HGD_CU_MEMORYTYPE_DEVICE;
    return hgd_cuda.cuMemcpy3DAsync_v2(&copy, stream);
}

static hipError_t add_copy(const struct hgd_node_site *site, const struct hgd_vendor_node *node,
                           hipGraphNode_t *out)
{
    struct hgd_cuda_copy copy = copy_of(&node->op->copy);
    return hgd_cuda.cuGraphAddMemcpyNode(out, site->graph, site->deps, site->n_deps, &copy,
                                         node->device->context);
}

static hipError_t set_copy(hipGraphExec_t exec, hipGraphNode_t handle,
                           const struct hgd_vendor_node *node)
{
    struct hgd_cuda_copy copy = copy_of(&node->op->copy);
    return hgd_cuda.cuGraphExecMemcpyNodeSetParams(exec, handle, &copy, node->device->context);
}

static struct hgd_cuda_fill fill_of(const struct hgd_fill_op *fill)
{
    return (struct hgd_cuda_fill){ fill->dst.address,  fill->dst.pitch, fill->value,
                                   fill->element_size, fill->width,     fill->height };
}

static hipError_t fill_rows(hipStream_t stream, const struct hgd_fill_op *fill)
{
    const struct hgd_span *dst = &fill->dst;
    if (fill->element_size == 1)
        return hgd_cuda.cuMemsetD2D8Async(dst->address, dst->pitch, (uint8_t)fill->value,
                                          fill->width, fill->height, stream);
    if (fill->element_size == 2)
        return hgd_cuda.cuMemsetD2D16Async(dst->address, dst->pitch, (uint16_t)fill->value,
                                           fill->width, fill->height, stream);
    return hgd_cuda.cuMemsetD2D32Async(dst->address, dst->pitch, fill->value, fill->width,
                                       fill->height, stream);
}

static hipError_t submit_fill(hipStream_t stream, const struct hgd_op *op)
{
    return hgd_piece_is_pitched(op) ? fill_rows(stream, &op->fill)
                                    : hgd_gpu_fill_row(stream, &op->fill);
}

static hipError_t add_fill(const struct hgd_node_site *site, const struct hgd_vendor_node *node,
                           hipGraphNode_t *out)
{
    struct hgd_cuda_fill fill = fill_of(&node->op->fill);
    return hgd_cuda.cuGraphAddMemsetNode(out, site->graph, site->deps, site->n_deps, &fill,
                                         node->device->context);
}

static hipError_t set_fill(hipGraphExec_t exec, hipGraphNode_t handle,
                           const struct hgd_vendor_node *node)
{
    struct hgd_cuda_fill fill = fill_of(&node->op->fill);
    return hgd_cuda.cuGraphExecMemsetNodeSetParams(exec, handle, &fill, node->device->context);
}

const struct hgd_vendor_op hgd_cuda_ops[HGD_OP_KIND_COUNT] = {
    [HGD_OP_KERNEL] = { hgd_gpu_kernel_launch, add_kernel, set_kernel },
    [HGD_OP_COPY] = { submit_copy, add_copy, set_copy },
    [HGD_OP_FILL] = { submit_fill, add_fill, set_fill },
    [HGD_OP_BLAS] = { hgd_cublas_submit, hgd_cublas_node_add, NULL },
};
