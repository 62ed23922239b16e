#include "graph/wire.h"

#include <stdlib.h>
#include <string.h>

#define AXES_BYTES (3 * sizeof(uint32_t))

static void kernel_to_wire(const struct hgd_kernel_op *kernel, struct hgd_wire_op *out)
{
    memcpy(out->shape, kernel->grid, AXES_BYTES);
    memcpy(out->shape + 3, kernel->block, AXES_BYTES);
    memcpy(out->shape + 6, kernel->trim, AXES_BYTES);
    hgd__kernel__init(&out->kernel);
    out->kernel.function = kernel->function;
    out->kernel.shape = out->shape;
    out->kernel.n_shape = kernel->trim[0] || kernel->trim[1] || kernel->trim[2] ? 9 : 6;
    out->kernel.n_shared_bytes = kernel->n_shared_bytes;
    out->kernel.cooperative = kernel->cooperative;
    out->kernel.args = (ProtobufCBinaryData){ kernel->n_arg_bytes, kernel->args };
}

static bool kernel_from_wire(const Hgd__Kernel *message, struct hgd_kernel_op *kernel)
{
    if (message->n_shape != 6 && message->n_shape != 9)
        return false;
    *kernel = (struct hgd_kernel_op){
        .function = message->function,
        .n_shared_bytes = message->n_shared_bytes,
        .cooperative = message->cooperative,
        .n_arg_bytes = (uint32_t)message->args.len,
        .args = message->args.data,
    };
    memcpy(kernel->grid, message->shape, AXES_BYTES);
    memcpy(kernel->block, message->shape + 3, AXES_BYTES);
    if (message->n_shape == 9)
        memcpy(kernel->trim, message->shape + 6, AXES_BYTES);
    return true;
}

/* For each plain kind: a message's field, and the operation's field that it carries. */
#define COPY_FIELDS(X)                                                                             \
    X(dst, copy.dst.address), X(dst_pitch, copy.dst.pitch),                                        \
        X(dst_slice_pitch, copy.dst.slice_pitch), X(src, copy.src.address),                        \
        X(src_pitch, copy.src.pitch), X(src_slice_pitch, copy.src.slice_pitch),                    \
        X(width, copy.width), X(height, copy.height), X(depth, copy.depth)
#define FILL_FIELDS(X)                                                                             \
    X(dst, fill.dst.address), X(pitch, fill.dst.pitch), X(slice_pitch, fill.dst.slice_pitch),      \
        X(width, fill.width), X(height, fill.height), X(depth, fill.depth), X(value, fill.value),  \
        X(element_size, fill.element_size)
#define HOST_FIELDS(X) X(token, host.token), X(channel, host.channel)
#define RECORD_FIELDS(X) X(slot, event.slot), X(timed, event.timed)
#define VALUE_WAIT_FIELDS(X)                                                                       \
    X(address, value_wait.address), X(value, value_wait.value), X(mask, value_wait.mask),          \
        X(n_bytes, value_wait.n_bytes), X(condition, value_wait.condition)

#define PUT(field, path) .field = op->path
#define PUT_KIND(member, Type, FIELDS)                                                             \
    out->member = (Type){ PROTOBUF_C_MESSAGE_INIT(&hgd__##member##__descriptor), FIELDS(PUT) };    \
    message->member = &out->member

void hgd_op_to_wire(const struct hgd_op *op, struct hgd_wire_op *out)
{
    Hgd__Op *message = &out->message;
    hgd__op__init(message);
    message->device = op->device;
    switch (op->kind) {
    case HGD_OP_KERNEL:
        message->kind_case = HGD__OP__KIND_KERNEL;
        kernel_to_wire(&op->kernel, out);
        message->kernel = &out->kernel;
        break;
    case HGD_OP_COPY:
        message->kind_case = HGD__OP__KIND_COPY;
        PUT_KIND(copy, Hgd__Copy, COPY_FIELDS);
        break;
    case HGD_OP_FILL:
        message->kind_case = HGD__OP__KIND_FILL;
        PUT_KIND(fill, Hgd__Fill, FILL_FIELDS);
        break;
    case HGD_OP_HOST:
        message->kind_case = HGD__OP__KIND_HOST_STEP;
        PUT_KIND(host_step, Hgd__HostStep, HOST_FIELDS);
        break;
    case HGD_OP_EVENT_RECORD:
        message->kind_case = HGD__OP__KIND_EVENT_RECORD;
        PUT_KIND(event_record, Hgd__EventRecord, RECORD_FIELDS);
        break;
    case HGD_OP_VALUE_WAIT:
        message->kind_case = HGD__OP__KIND_VALUE_WAIT;
        PUT_KIND(value_wait, Hgd__ValueWait, VALUE_WAIT_FIELDS);
        break;
    case HGD_OP_EVENT_WAIT:
        message->kind_case = HGD__OP__KIND_EVENT_WAIT;
        message->event_wait = op->event.slot;
        break;
    case HGD_OP_STREAM_WAIT:
        message->kind_case = HGD__OP__KIND_STREAM_WAIT;
        message->stream_wait = op->awaited_stream;
        break;
    case HGD_OP_EMPTY:
        message->kind_case = HGD__OP__KIND_EMPTY;
        message->empty = true;
        break;
    default: /* With no kind, the worker refuses it. */
        break;
    }
}

#define GET(field, path) out->path = from->field
#define GET_KIND(member, op_kind, FIELDS)                                                          \
    do {                                                                                           \
        __auto_type from = message->member;                                                        \
        out->kind = (op_kind);                                                                     \
        FIELDS(GET);                                                                               \
    } while (0)

hipError_t hgd_op_from_wire(const Hgd__Op *message, struct hgd_op *out)
{
    if (!message)
        return hipErrorInvalidValue;
    memset(out, 0, sizeof *out);
    out->device = message->device;
    switch (message->kind_case) {
    case HGD__OP__KIND_EMPTY:
        break;
    case HGD__OP__KIND_KERNEL:
        out->kind = HGD_OP_KERNEL;
        if (!kernel_from_wire(message->kernel, &out->kernel))
            return hipErrorInvalidValue;
        break;
    case HGD__OP__KIND_COPY:
        GET_KIND(copy, HGD_OP_COPY, COPY_FIELDS);
        break;
    case HGD__OP__KIND_FILL:
        GET_KIND(fill, HGD_OP_FILL, FILL_FIELDS);
        break;
    case HGD__OP__KIND_HOST_STEP:
        GET_KIND(host_step, HGD_OP_HOST, HOST_FIELDS);
        break;
    case HGD__OP__KIND_EVENT_RECORD:
        GET_KIND(event_record, HGD_OP_EVENT_RECORD, RECORD_FIELDS);
        break;
    case HGD__OP__KIND_VALUE_WAIT:
        GET_KIND(value_wait, HGD_OP_VALUE_WAIT, VALUE_WAIT_FIELDS);
        break;
    case HGD__OP__KIND_EVENT_WAIT:
        out->kind = HGD_OP_EVENT_WAIT;
        out->event.slot = message->event_wait;
        break;
    case HGD__OP__KIND_STREAM_WAIT:
        out->kind = HGD_OP_STREAM_WAIT;
        out->awaited_stream = message->stream_wait;
        break;
    default:
        return hipErrorInvalidValue;
    }
    return hgd_op_check(out);
}

Hgd__Op **hgd_flat_to_wire(const struct hgd_flat *flat, const uint32_t *indices, size_t n)
{
    Hgd__Op **messages =
        (Hgd__Op **)reallocarray(NULL, n + 1, sizeof(Hgd__Op *) + sizeof(struct hgd_wire_op));
    if (!messages)
        return NULL;
    struct hgd_wire_op *bodies = (struct hgd_wire_op *)(messages + n);
    for (size_t i = 0; i < n; i++) {
        const struct hgd_flat_node *node = &flat->nodes[indices ? indices[i] : i];
        hgd_op_to_wire(&node->op, &bodies[i]);
        messages[i] = &bodies[i].message;
        if (!indices && node->n_deps > 0) {
            messages[i]->deps = flat->deps + node->first_dep;
            messages[i]->n_deps = node->n_deps;
        }
    }
    return messages;
}

hipError_t hgd_flat_from_wire(Hgd__Op *const *nodes, size_t n_nodes, struct hgd_flat *out)
{
    *out = (struct hgd_flat){ 0 };
    hipError_t err = hipSuccess;
    for (size_t i = 0; i < n_nodes && !err; i++) {
        struct hgd_op op;
        err = hgd_op_from_wire(nodes[i], &op);
        if (!err)
            err = hgd_flat_append(out, &op, nodes[i]->deps, nodes[i]->n_deps);
    }
    if (err)
        hgd_flat_fini(out);
    return err;
}
