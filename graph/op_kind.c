#include "graph/op_kind.h"

#include "common/util.h"
#include "proto/protocol.h"

#include <string.h>

static hipError_t valid_if(bool condition)
{
    return condition ? hipSuccess : hipErrorInvalidValue;
}

static hipError_t check_kernel(const struct hgd_op *op)
{
    const struct hgd_kernel_op *kernel = &op->kernel;
    for (int axis = 0; axis < 3; axis++)
        if (kernel->grid[axis] == 0 || kernel->trim[axis] >= kernel->block[axis])
            return hipErrorInvalidConfiguration;
    return valid_if(kernel->function < HGD_MAX_FUNCTIONS &&
                    kernel->n_arg_bytes <= HGD_MAX_ARG_BYTES);
}

static hipError_t check_copy(const struct hgd_op *op)
{
    const struct hgd_copy_op *copy = &op->copy;
    return valid_if(hgd_span_extent(&copy->dst, copy->width, copy->height, copy->depth) &&
                    hgd_span_extent(&copy->src, copy->width, copy->height, copy->depth));
}

static hipError_t check_fill(const struct hgd_op *op)
{
    const struct hgd_fill_op *fill = &op->fill;
    uint32_t size = fill->element_size;
    if ((size != 1 && size != 2 && size != 4) || fill->width > UINT64_MAX / size)
        return hipErrorInvalidValue;
    uint64_t offsets = fill->dst.address | (fill->height > 1 ? fill->dst.pitch : 0) |
                       (fill->depth > 1 ? fill->dst.slice_pitch : 0);
    return valid_if(offsets % size == 0 &&
                    hgd_span_extent(&fill->dst, fill->width * size, fill->height, fill->depth));
}

static hipError_t check_blas(const struct hgd_op *op)
{
    return valid_if(hgd_blas_op_is_valid(&op->blas));
}

static hipError_t check_host(const struct hgd_op *op)
{
    return valid_if((unsigned)op->host.channel < HGD_HOST_CHANNEL_COUNT);
}

static hipError_t check_event(const struct hgd_op *op)
{
    return valid_if(op->event.slot < HGD_MAX_EVENTS);
}

static hipError_t check_stream_wait(const struct hgd_op *op)
{
    return valid_if(op->awaited_stream < HGD_MAX_STREAMS);
}

static hipError_t check_value_wait(const struct hgd_op *op)
{
    const struct hgd_value_wait_op *wait = &op->value_wait;
    return valid_if((wait->n_bytes == 4 || wait->n_bytes == 8) &&
                    wait->word.address % wait->n_bytes == 0 &&
                    wait->condition <= hipStreamWaitValueNor);
}

static struct hgd_accesses copy_accesses(struct hgd_op *op)
{
    struct hgd_copy_op *copy = &op->copy;
    uint64_t n_dst = hgd_span_extent(&copy->dst, copy->width, copy->height, copy->depth);
    uint64_t n_src = hgd_span_extent(&copy->src, copy->width, copy->height, copy->depth);
    return (struct hgd_accesses){ 2,
                                  { { &copy->dst, n_dst, true }, { &copy->src, n_src, false } } };
}

static struct hgd_accesses fill_accesses(struct hgd_op *op)
{
    struct hgd_fill_op *fill = &op->fill;
    uint64_t n_bytes =
        hgd_span_extent(&fill->dst, fill->width * fill->element_size, fill->height, fill->depth);
    return (struct hgd_accesses){ 1, { { &fill->dst, n_bytes, true } } };
}

static struct hgd_accesses value_wait_accesses(struct hgd_op *op)
{
    return (struct hgd_accesses){ 1, { { &op->value_wait.word, op->value_wait.n_bytes, false } } };
}

static bool always(const struct hgd_op *op)
{
    (void)op;
    return true;
}

static bool is_timed(const struct hgd_op *op)
{
    return op->event.timed;
}

#define AXES_BYTES (3 * sizeof(uint32_t))

static void kernel_to_wire(const struct hgd_op *op, union hgd_wire_body *body)
{
    const struct hgd_kernel_op *kernel = &op->kernel;
    Hgd__Kernel *message = &body->kernel.message;
    message->shape = memcpy(body->kernel.shape, kernel->grid, AXES_BYTES);
    memcpy(message->shape + 3, kernel->block, AXES_BYTES);
    memcpy(message->shape + 6, kernel->trim, AXES_BYTES);
    message->n_shape = kernel->trim[0] || kernel->trim[1] || kernel->trim[2] ? 9 : 6;
    message->cooperative = kernel->cooperative;
    message->args = (ProtobufCBinaryData){ kernel->n_arg_bytes, kernel->args };
}

static bool kernel_from_wire(const ProtobufCMessage *body, struct hgd_op *op)
{
    const Hgd__Kernel *message = (const Hgd__Kernel *)body;
    struct hgd_kernel_op *kernel = &op->kernel;
    if (message->n_shape != 6 && message->n_shape != 9)
        return false;
    memcpy(kernel->grid, message->shape, AXES_BYTES);
    memcpy(kernel->block, message->shape + 3, AXES_BYTES);
    if (message->n_shape == 9)
        memcpy(kernel->trim, message->shape + 6, AXES_BYTES);
    kernel->cooperative = message->cooperative;
    kernel->n_arg_bytes = (uint32_t)message->args.len;
    kernel->args = message->args.data;
    return true;
}

static void blas_to_wire(const struct hgd_op *op, union hgd_wire_body *body)
{
    body->blas.routine = op->blas.routine;
    body->blas.precision = op->blas.precision;
    body->blas.flags = op->blas.flags;
}

static bool blas_from_wire(const ProtobufCMessage *body, struct hgd_op *op)
{
    const Hgd__Blas *message = (const Hgd__Blas *)body;
    op->blas.routine = (uint8_t)message->routine;
    op->blas.precision = (uint8_t)message->precision;
    op->blas.flags = (uint16_t)message->flags;
    return (message->routine | message->precision) <= UINT8_MAX && message->flags <= UINT16_MAX;
}

#define SAME(field) (a->field == b->field)
#define SAME_BYTES(field) (memcmp(&a->field, &b->field, sizeof a->field) == 0)

static bool same_kernel(const struct hgd_op *a, const struct hgd_op *b)
{
    return SAME_BYTES(kernel.grid) && SAME_BYTES(kernel.block) && SAME_BYTES(kernel.trim) &&
           SAME(kernel.cooperative) && SAME(kernel.n_arg_bytes) &&
           (a->kernel.n_arg_bytes == 0 ||
            memcmp(a->kernel.args, b->kernel.args, a->kernel.n_arg_bytes) == 0);
}

static bool same_blas(const struct hgd_op *a, const struct hgd_op *b)
{
    return SAME(blas.routine) && SAME(blas.precision) && SAME(blas.flags);
}

#define SIZE_OF(type, member) sizeof(((type *)0)->member)
#define MUST(condition) (0 * sizeof(char[(condition) ? 1 : -1]))
/* The member `path` of the operation travels as `member` of the message Hgd__`type`. */
#define FIELD(type, member, path)                                                                  \
    { offsetof(struct hgd_op, path), offsetof(Hgd__##type, member),                                \
      SIZE_OF(struct hgd_op, path) +                                                               \
          MUST(SIZE_OF(struct hgd_op, path) == SIZE_OF(Hgd__##type, member)) +                     \
          MUST(SIZE_OF(struct hgd_op, path) == 4 || SIZE_OF(struct hgd_op, path) == 8) +           \
          MUST(sizeof(Hgd__##type) <= sizeof(union hgd_wire_body) ||                               \
               __builtin_types_compatible_p(Hgd__##type, Hgd__Op)) }
#define LOCAL_FIELD(path) { offsetof(struct hgd_op, path), 0, SIZE_OF(struct hgd_op, path) }
#define FIELDS(...)                                                                                \
    (const struct hgd_op_field[])                                                                  \
    {                                                                                              \
        __VA_ARGS__, { 0 }                                                                         \
    }

// clang-format off
const struct hgd_op_kind_row hgd_op_kinds[HGD_OP_KIND_COUNT] = {
    [HGD_OP_EMPTY] = {
        "empty", "an empty node", HGD_CLASS_DEVICE,
        .wire_kind = HGD__OP__KIND_EMPTY,
    },
    [HGD_OP_KERNEL] = {
        "kernel", "a kernel node", HGD_CLASS_DEVICE, check_kernel, .uses_device = always,
        .wire_kind = HGD__OP__KIND_KERNEL, &hgd__kernel__descriptor,
        FIELDS(FIELD(Kernel, function, kernel.function),
               FIELD(Kernel, n_shared_bytes, kernel.n_shared_bytes)),
        kernel_to_wire, kernel_from_wire, same_kernel,
    },
    [HGD_OP_COPY] = {
        "copy", "a copy node", HGD_CLASS_DEVICE, check_copy, copy_accesses,
        .wire_kind = HGD__OP__KIND_COPY, &hgd__copy__descriptor,
        FIELDS(FIELD(Copy, dst, copy.dst.address),
               FIELD(Copy, dst_pitch, copy.dst.pitch),
               FIELD(Copy, dst_slice_pitch, copy.dst.slice_pitch),
               FIELD(Copy, src, copy.src.address),
               FIELD(Copy, src_pitch, copy.src.pitch),
               FIELD(Copy, src_slice_pitch, copy.src.slice_pitch),
               FIELD(Copy, width, copy.width),
               FIELD(Copy, height, copy.height),
               FIELD(Copy, depth, copy.depth)),
    },
    [HGD_OP_FILL] = {
        "memset", "a memset node", HGD_CLASS_DEVICE, check_fill, fill_accesses,
        .wire_kind = HGD__OP__KIND_FILL, &hgd__fill__descriptor,
        FIELDS(FIELD(Fill, dst, fill.dst.address),
               FIELD(Fill, pitch, fill.dst.pitch),
               FIELD(Fill, slice_pitch, fill.dst.slice_pitch),
               FIELD(Fill, width, fill.width),
               FIELD(Fill, height, fill.height),
               FIELD(Fill, depth, fill.depth),
               FIELD(Fill, value, fill.value),
               FIELD(Fill, element_size, fill.element_size)),
    },
    [HGD_OP_BLAS] = {
        "BLAS", "a BLAS call", HGD_CLASS_DEVICE, check_blas, .uses_device = always,
        .wire_kind = HGD__OP__KIND_BLAS, &hgd__blas__descriptor,
        FIELDS(FIELD(Blas, m, blas.m),
               FIELD(Blas, n, blas.n),
               FIELD(Blas, k, blas.k),
               FIELD(Blas, count, blas.count),
               FIELD(Blas, alpha, blas.alpha),
               FIELD(Blas, beta, blas.beta),
               FIELD(Blas, a, blas.address[HGD_BLAS_A]),
               FIELD(Blas, b, blas.address[HGD_BLAS_B]),
               FIELD(Blas, c, blas.address[HGD_BLAS_C]),
               FIELD(Blas, lda, blas.ld[HGD_BLAS_A]),
               FIELD(Blas, ldb, blas.ld[HGD_BLAS_B]),
               FIELD(Blas, ldc, blas.ld[HGD_BLAS_C]),
               FIELD(Blas, stride_a, blas.stride[HGD_BLAS_A]),
               FIELD(Blas, stride_b, blas.stride[HGD_BLAS_B]),
               FIELD(Blas, stride_c, blas.stride[HGD_BLAS_C])),
        blas_to_wire, blas_from_wire, same_blas,
    },
    [HGD_OP_HOST] = {
        "host", "a host node", HGD_CLASS_STEP, check_host,
        .wire_kind = HGD__OP__KIND_HOST_STEP, &hgd__host_step__descriptor,
        FIELDS(FIELD(HostStep, token, host.token),
               FIELD(HostStep, channel, host.channel)),
    },
    [HGD_OP_EVENT_RECORD] = {
        "event record", "an event record node", HGD_CLASS_STEP, check_event,
        .uses_device = is_timed,
        .wire_kind = HGD__OP__KIND_EVENT_RECORD, &hgd__event_record__descriptor,
        FIELDS(FIELD(EventRecord, slot, event.slot),
               FIELD(EventRecord, timed, event.timed)),
    },
    [HGD_OP_EVENT_WAIT] = {
        "event wait", "an event wait node", HGD_CLASS_STEP, check_event,
        .wire_kind = HGD__OP__KIND_EVENT_WAIT,
        .fields = FIELDS(FIELD(Op, event_wait, event.slot)),
    },
    [HGD_OP_STREAM_WAIT] = {
        "stream wait", "a wait for a stream", HGD_CLASS_STEP, check_stream_wait,
        .wire_kind = HGD__OP__KIND_STREAM_WAIT,
        .fields = FIELDS(FIELD(Op, stream_wait, awaited_stream)),
    },
    [HGD_OP_VALUE_WAIT] = {
        "value wait", "a wait for a value", HGD_CLASS_STEP, check_value_wait, value_wait_accesses,
        .wire_kind = HGD__OP__KIND_VALUE_WAIT, &hgd__value_wait__descriptor,
        FIELDS(FIELD(ValueWait, address, value_wait.word.address),
               FIELD(ValueWait, value, value_wait.value),
               FIELD(ValueWait, mask, value_wait.mask),
               FIELD(ValueWait, n_bytes, value_wait.n_bytes),
               FIELD(ValueWait, condition, value_wait.condition),
               FIELD(ValueWait, lost_mask, value_wait.lost_mask)),
    },
    [HGD_OP_CHILD] = {
        "child graph", "a child graph node", HGD_CLASS_CLIENT,
        .fields = FIELDS(LOCAL_FIELD(child)),
    },
    [HGD_OP_ALLOC] = {
        "allocation", "an allocation node", HGD_CLASS_CLIENT,
        .fields = FIELDS(LOCAL_FIELD(allocation)),
    },
    [HGD_OP_FREE] = {
        "free", "a free node", HGD_CLASS_CLIENT,
        .fields = FIELDS(LOCAL_FIELD(allocation)),
    },
};
// clang-format on
