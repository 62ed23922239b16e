#include "daemon/backends/gpu/op.h"

#include "common/util.h"
#include "daemon/backends/gpu/split_copy.h"
#include "daemon/backends/gpu/transfer_kernel.h"

/* Both drivers also take one packed buffer, but not for cooperative launches, and ROCm not for
 * kernels that call malloc. */
void hgd_gpu_spread_args(const struct hgd_op *op, void *args[HGD_GPU_MAX_ARGS])
{
    if (op->kind != HGD_OP_KERNEL)
        return;
    const struct hgd_kernel_info *kernel = op->kernel.code->kernel;
    for (uint32_t i = 0; i < kernel->n_args + kernel->takes_segment; i++)
        args[i] = hgd_pointer(hgd_address(op->kernel.args) + kernel->args[i].offset);
    for (uint32_t i = 0; i < kernel->n_host_buffers; i++)
        args[kernel->n_args + i] = &op->kernel.hostcall_server->buffers[kernel->host_buffers[i]];
}

struct hgd_gpu_launch_shape hgd_gpu_launch_shape(const struct hgd_kernel_op *kernel)
{
    const uint32_t *grid = kernel->grid;
    struct hgd_gpu_launch_shape shape = { { grid[0], grid[1], grid[2] }, kernel->n_shared_bytes };
    const struct hgd_kernel_info *info = kernel->code->kernel; /* A completion kernel has none. */
    shape.n_shared_bytes += info ? info->n_moved_shared_bytes : 0;
    if (!info || !info->exchanges_axes)
        return shape;
    uint32_t axis = grid[1] > UINT16_MAX ? 1 : grid[2] > UINT16_MAX ? 2 : 0;
    shape.grid[0] = grid[axis];
    shape.grid[axis] = grid[0];
    shape.n_shared_bytes = (uint32_t)hgd_align_up(shape.n_shared_bytes, 4) + axis;
    return shape;
}

hipError_t hgd_gpu_kernel_launch(hipStream_t stream, const struct hgd_op *op)
{
    void *args[HGD_GPU_MAX_ARGS];
    hgd_gpu_spread_args(op, args);
    const struct hgd_kernel_op *kernel = &op->kernel;
    struct hgd_gpu_launch_shape shape = hgd_gpu_launch_shape(kernel);
    const uint32_t *grid = shape.grid, *block = kernel->block;
    if (kernel->trim[0] || kernel->trim[1] || kernel->trim[2])
        return hipErrorNotSupported;
    if (kernel->cooperative)
        return hgd_driver.hipModuleLaunchCooperativeKernel(kernel->code->handle, grid[0], grid[1],
                                                           grid[2], block[0], block[1], block[2],
                                                           shape.n_shared_bytes, stream, args);
    return hgd_driver.hipModuleLaunchKernel(kernel->code->handle, grid[0], grid[1], grid[2],
                                            block[0], block[1], block[2], shape.n_shared_bytes,
                                            stream, args, NULL);
}

hipError_t hgd_gpu_fill_row(hipStream_t stream, const struct hgd_fill_op *fill)
{
    void *dst = hgd_pointer(fill->dst.address);
    if (fill->element_size == 1)
        return hgd_driver.hipMemsetD8Async(dst, (uint8_t)fill->value, fill->width, stream);
    if (fill->element_size == 2)
        return hgd_driver.hipMemsetD16Async(dst, (uint16_t)fill->value, fill->width, stream);
    return hgd_driver.hipMemsetD32Async(dst, (int)fill->value, fill->width, stream);
}

static hipError_t submit_empty(hipStream_t stream, const struct hgd_op *op)
{
    (void)stream, (void)op;
    return hipSuccess;
}

static hipError_t add_empty(const struct hgd_node_site *site, const struct hgd_vendor_node *node,
                            hipGraphNode_t *out)
{
    (void)node;
    return hgd_driver.hipGraphAddEmptyNode(out, site->graph, site->deps, site->n_deps);
}

static const struct hgd_vendor_op *row_of(const struct hgd_op *op)
{
    static const struct hgd_vendor_op empty = { .submit = submit_empty, .node_add = add_empty };
    return op->kind == HGD_OP_EMPTY ? &empty : &hgd_vendor->ops[op->kind];
}

hipError_t hgd_gpu_op_check(const struct hgd_op *op)
{
    return row_of(op)->submit ? hipSuccess : hipErrorNotSupported;
}

static hipError_t submit_piece(const struct hgd_op *piece, void *stream)
{
    return row_of(piece)->submit(stream, piece);
}

hipError_t hgd_gpu_op_submit(const struct hgd_backend_device *dev, hipStream_t stream,
                             const struct hgd_op *op)
{
    struct hgd_transfer_launch launch;
    return hgd_gpu_op_check(op)
               ?: hgd_gpu_split_copy(hgd_transfer_kernel_choose(dev, op, &launch), submit_piece,
                                     stream);
}

hipError_t hgd_gpu_node_add(const struct hgd_backend_device *dev, const struct hgd_node_site *site,
                            const struct hgd_op *piece, hipGraphNode_t *out)
{
    const struct hgd_vendor_op *row = row_of(piece);
    if (!row->node_add)
        return hipErrorNotSupported;
    void *args[HGD_GPU_MAX_ARGS];
    hgd_gpu_spread_args(piece, args);
    hipError_t code = row->node_add(site, &(struct hgd_vendor_node){ dev, piece, args }, out);
    /* Memory that an operation names is valid, and drivers are stricter with nodes than with
     * streams. */
    return code == hipErrorInvalidValue && hgd_op_accesses(piece).n > 0 ? hipErrorNotSupported
                                                                        : code;
}

hipError_t hgd_gpu_node_set(const struct hgd_backend_device *dev, hipGraphExec_t exec,
                            hipGraphNode_t handle, const struct hgd_op *piece)
{
    const struct hgd_vendor_op *row = row_of(piece);
    if (!row->node_set)
        return hipErrorGraphExecUpdateFailure;
    void *args[HGD_GPU_MAX_ARGS];
    hgd_gpu_spread_args(piece, args);
    return row->node_set(exec, handle, &(struct hgd_vendor_node){ dev, piece, args });
}

uint16_t hgd_gpu_node_signature(const struct hgd_op *piece)
{
    if (hgd_piece_is_pitched(piece))
        return 0;
    unsigned traits = 0;
    if (piece->kind == HGD_OP_KERNEL)
        traits = piece->kernel.cooperative;
    else if (piece->kind == HGD_OP_COPY)
        traits = piece->copy.dst.space | piece->copy.src.space << 1;
    else if (piece->kind == HGD_OP_FILL)
        traits = piece->fill.dst.space | piece->fill.element_size << 1;
    return (uint16_t)((piece->kind + 1) << 4 | traits);
}
