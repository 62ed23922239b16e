#include "graph/op.h"

#include "common/util.h"
#include "graph/op_kind.h"

#include <stdlib.h>
#include <string.h>

uint64_t hgd_span_extent(const struct hgd_span *span, uint64_t n_row_bytes, uint64_t height,
                         uint64_t depth)
{
    if (n_row_bytes == 0 || height == 0 || depth == 0)
        return 0;
    const uint64_t counts[] = { height, depth };
    const uint64_t pitches[] = { span->pitch, span->slice_pitch };
    uint64_t extent = n_row_bytes;
    for (size_t axis = 0; axis < 2; axis++) {
        uint64_t last;
        if (counts[axis] > 1 && pitches[axis] < extent)
            return 0;
        if (__builtin_mul_overflow(counts[axis] - 1, pitches[axis], &last) ||
            __builtin_add_overflow(last, extent, &extent))
            return 0;
    }
    return extent <= UINT64_MAX - span->address ? extent : 0;
}

const char *hgd_op_name(const struct hgd_op *op)
{
    return hgd_op_kinds[op->kind].name;
}

const char *hgd_op_noun(const struct hgd_op *op)
{
    return hgd_op_kinds[op->kind].noun;
}

enum hgd_op_class hgd_op_class(const struct hgd_op *op)
{
    return hgd_op_kinds[op->kind].op_class;
}

struct hgd_accesses hgd_op_accesses(const struct hgd_op *op)
{
    const struct hgd_op_kind_row *row = &hgd_op_kinds[op->kind];
    return row->accesses ? row->accesses((struct hgd_op *)op) : (struct hgd_accesses){ 0 };
}

bool hgd_op_names_space(const struct hgd_op *op, enum hgd_space space, bool for_writing)
{
    struct hgd_accesses accesses = hgd_op_accesses(op);
    for (size_t i = 0; i < accesses.n; i++)
        if (accesses.at[i].span->space == space && (accesses.at[i].writes || !for_writing))
            return true;
    return false;
}

bool hgd_op_uses_device(const struct hgd_op *op)
{
    const struct hgd_op_kind_row *row = &hgd_op_kinds[op->kind];
    return row->uses_device ? row->uses_device(op) : row->accesses != NULL;
}

hipError_t hgd_op_check(const struct hgd_op *op)
{
    const struct hgd_op_kind_row *row = &hgd_op_kinds[op->kind];
    return row->check ? row->check(op) : hipSuccess;
}

bool hgd_op_may_fault(const struct hgd_op *op)
{
    if (op->kind == HGD_OP_COPY)
        return op->copy.dst.may_fault || op->copy.src.may_fault;
    return op->kind == HGD_OP_FILL && op->fill.dst.may_fault;
}

bool hgd_op_equal(const struct hgd_op *a, const struct hgd_op *b)
{
    if (a->kind != b->kind || a->device != b->device)
        return false;
    const struct hgd_op_kind_row *row = &hgd_op_kinds[a->kind];
    for (const struct hgd_op_field *field = row->fields; field && field->n_bytes; field++)
        if (memcmp((const char *)a + field->in_op, (const char *)b + field->in_op,
                   field->n_bytes) != 0)
            return false;
    struct hgd_accesses of_a = hgd_op_accesses(a);
    struct hgd_accesses of_b = hgd_op_accesses(b);
    for (size_t i = 0; i < HGD_MIN(of_a.n, of_b.n); i++)
        if (of_a.at[i].span->space != of_b.at[i].span->space)
            return false;
    return !row->same || row->same(a, b);
}

/* AMD's hardware counts an axis in threads, in 32 bits, and ROCm does not hold a launch to
 * maxGridSize. Only from gfx12 on do the y and z of a block's index have 16 bits each. */
static bool axis_fits_amd(const struct hgd_kernel_op *kernel, int axis,
                          const hipDeviceProp_t *props)
{
    uint64_t n_threads = (uint64_t)kernel->grid[axis] * kernel->block[axis] - kernel->trim[axis];
    return n_threads <= UINT32_MAX &&
           (axis == 0 || props->major < 12 || kernel->grid[axis] <= UINT16_MAX + 1U);
}

static bool is_amd_device(const hipDeviceProp_t *props)
{
    return strncmp(props->gcnArchName, "gfx", 3) == 0;
}

int hgd_kernel_op_long_axis(const struct hgd_kernel_op *kernel, const hipDeviceProp_t *props)
{
    for (int axis = 1; axis < 3; axis++)
        if (kernel->grid[axis] > (uint32_t)props->maxGridSize[axis] && !is_amd_device(props))
            return axis;
    return 0;
}

hipError_t hgd_kernel_op_fits(const struct hgd_kernel_op *kernel, const hipDeviceProp_t *props)
{
    bool is_amd = is_amd_device(props);
    int long_axis = hgd_kernel_op_long_axis(kernel, props);
    int max_blocks[] = { props->maxGridSize[long_axis], props->maxGridSize[1],
                         props->maxGridSize[2] };
    max_blocks[long_axis] = props->maxGridSize[0];
    for (int axis = 0; axis < 3; axis++)
        if (kernel->block[axis] > (uint32_t)props->maxThreadsDim[axis] ||
            (is_amd ? !axis_fits_amd(kernel, axis, props)
                    : kernel->grid[axis] > (uint32_t)max_blocks[axis]))
            return hipErrorInvalidConfiguration;
    if ((uint64_t)kernel->block[0] * kernel->block[1] * kernel->block[2] >
        (uint64_t)props->maxThreadsPerBlock)
        return hipErrorInvalidConfiguration;

    bool trimmed = kernel->trim[0] || kernel->trim[1] || kernel->trim[2];
    if ((trimmed && !is_amd) || (kernel->cooperative && !props->cooperativeLaunch))
        return hipErrorNotSupported;
    size_t max_shared_bytes = HGD_MAX(props->sharedMemPerBlock, props->sharedMemPerBlockOptin);
    return kernel->n_shared_bytes <= max_shared_bytes ? hipSuccess : hipErrorInvalidValue;
}

hipError_t hgd_op_clone(struct hgd_op *to, const struct hgd_op *from)
{
    void *args = NULL;
    if (from->kind == HGD_OP_KERNEL && from->kernel.n_arg_bytes > 0) {
        args = malloc(from->kernel.n_arg_bytes);
        if (!args)
            return hipErrorOutOfMemory;
        memcpy(args, from->kernel.args, from->kernel.n_arg_bytes);
    }
    *to = *from;
    if (args || to->kind == HGD_OP_KERNEL)
        to->kernel.args = args;
    return hipSuccess;
}

void hgd_op_fini(struct hgd_op *op)
{
    if (op->kind == HGD_OP_KERNEL)
        free(op->kernel.args);
    op->kind = HGD_OP_EMPTY;
}
