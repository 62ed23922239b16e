#include "client/stream/submit.h"

#include "client/connection/command.h"
#include "client/device/gpu.h"
#include "client/stream/stream.h"
#include "client/stream/wait.h"
#include "graph/wire.h"

/* A stream runs at most twice this many steps ahead of the device, which bounds what the worker
 * has to hold for it. */
#define CHECKPOINT_STEPS 32768

static struct hgd_point overdue;
static hipError_t (*send_deferred)(void);

static void count_command(struct hgd_stream *stream, size_t n_steps)
{
    stream->n_sent++;
    hgd_stream_mark_busy(stream);
    stream->backlog += n_steps;
    if (stream->backlog >= CHECKPOINT_STEPS) {
        overdue = (struct hgd_point){ stream->slot, stream->checkpoint };
        stream->checkpoint = stream->n_sent;
        stream->backlog = 0;
    }
}

hipError_t hgd_stream_throttle(void)
{
    struct hgd_point point = overdue;
    overdue.sequence = 0;
    return point.sequence > 0 ? hgd_point_wait(point) : hipSuccess;
}

static hipError_t submit(struct hgd_stream *stream, const struct hgd_op *op)
{
    struct hgd_wire_op wire;
    hgd_op_to_wire(op, &wire);
    Hgd__Submit message = HGD__SUBMIT__INIT;
    message.stream = stream->slot;
    message.priority = stream->priority;
    if (stream->cu_mask)
        message.cu_mask =
            (ProtobufCBinaryData){ sizeof *stream->cu_mask, (uint8_t *)stream->cu_mask };
    message.op = &wire.message;
    Hgd__Command command = HGD__COMMAND__INIT;
    command.kind_case = HGD__COMMAND__KIND_SUBMIT;
    command.submit = &message;
    hipError_t err = hgd_command_send_submit(&command);
    if (!err)
        count_command(stream, 1);
    return err;
}

static hipError_t follow(struct hgd_stream *stream, const struct hgd_stream *other)
{
    struct hgd_op wait = { .kind = HGD_OP_STREAM_WAIT,
                           .device = stream->gpu->ordinal,
                           .awaited_stream = other->slot };
    return submit(stream, &wait);
}

/* `*awaited` is how much of the other it has followed already. */
static hipError_t follow_if_behind(struct hgd_stream *stream, const struct hgd_stream *other,
                                   uint64_t *awaited)
{
    if (*awaited == other->n_sent || hgd_point_reached(hgd_stream_point(other)))
        return hipSuccess;
    hipError_t err = follow(stream, other);
    if (!err)
        *awaited = other->n_sent;
    return err;
}

static hipError_t follow_blocking_streams(struct hgd_stream *null)
{
    for (struct hgd_stream *other; (other = hgd_stream_next_ahead_of_null(null->gpu, NULL));) {
        hipError_t err = follow(null, other);
        if (err)
            return err;
        hgd_stream_mark_followed(other);
    }
    return hipSuccess;
}

void hgd_leader_defer(hipError_t (*send)(void))
{
    send_deferred = send;
}

hipError_t hgd_leader_catch_up(void)
{
    hipError_t err = send_deferred ? send_deferred() : hipSuccess;
    if (!err)
        send_deferred = NULL;
    return err;
}

hipError_t hgd_stream_follow_leader(struct hgd_stream *stream)
{
    const struct hgd_stream *leader = hgd_stream_leader();
    if (!leader || stream == leader)
        return hipSuccess;
    return hgd_leader_catch_up()
               ?: follow_if_behind(stream, leader, &stream->leader_sequence_awaited);
}

static hipError_t order_with_null_stream(struct hgd_stream *stream)
{
    const struct hgd_stream *null = stream->gpu->null_stream;
    if (stream == null)
        return follow_blocking_streams(stream);
    return null && hgd_stream_blocks(stream)
               ? follow_if_behind(stream, null, &stream->null_sequence_awaited)
               : hipSuccess;
}

hipError_t hgd_op_open_device(const struct hgd_op *op)
{
    return hgd_op_uses_device(op) ? hgd_gpu_open(hgd_gpu_from_ordinal(op->device)) : hipSuccess;
}

hipError_t hgd_stream_send_prepared(struct hgd_stream *stream, const struct hgd_op *op)
{
    return hgd_stream_follow_leader(stream) ?: order_with_null_stream(stream) ?: submit(stream, op);
}

hipError_t hgd_stream_send(struct hgd_stream *stream, const struct hgd_op *op)
{
    return hgd_op_open_device(op) ?: hgd_stream_send_prepared(stream, op);
}

hipError_t hgd_stream_send_launch(struct hgd_stream *stream, uint32_t exec, size_t n_steps)
{
    struct hgd_launch launch = { exec, (uint16_t)stream->slot, (int16_t)stream->priority };
    hipError_t err =
        hgd_stream_follow_leader(stream) ?: order_with_null_stream(stream) ?: hgd_command_send_launch(&launch, stream->cu_mask);
    if (!err)
        count_command(stream, n_steps + 1);
    return err;
}
