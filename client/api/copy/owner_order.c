#include "client/api/copy/owner_order.h"

#include "client/memory/allocation.h"
#include "client/stream/submit.h"
#include "common/util.h"

/* Another process's memory has its work on that process's streams. */
static struct hgd_gpu *owner_of(const struct hgd_span *span)
{
    if (span->space != HGD_SPACE_DEVICE)
        return NULL;
    const struct hgd_allocation *allocation = hgd_allocation_of(span);
    return allocation && allocation->kind != HGD_ALLOCATION_SHARED ? allocation->gpu : NULL;
}

struct hgd_owners hgd_owners_of(const struct hgd_op *op, const struct hgd_stream *stream,
                                bool wants_all)
{
    struct hgd_owners owners = { 0 };
    if (op->kind != HGD_OP_COPY || hgd_gpu_count() == 1)
        return owners;
    struct hgd_gpu *to = owner_of(&op->copy.dst);
    struct hgd_gpu *from = owner_of(&op->copy.src);
    bool is_between_devices = to && from && to != from;
    if (!wants_all && (is_between_devices || op->copy.height > 1 || op->copy.depth > 1))
        return owners;
    if (to && to != stream->gpu)
        owners.at[owners.n++] = to;
    if (from && from != stream->gpu && from != to)
        owners.at[owners.n++] = from;
    return owners;
}

static hipError_t follow(struct hgd_stream *stream, const struct hgd_stream *other)
{
    struct hgd_op wait = { .kind = HGD_OP_STREAM_WAIT,
                           .device = stream->gpu->ordinal,
                           .awaited_stream = other->slot };
    return hgd_stream_send(stream, &wait);
}

static bool is_busy(const struct hgd_gpu *gpu)
{
    const struct hgd_stream *stream = NULL;
    while ((stream = hgd_stream_next_busy(stream)) && stream->gpu != gpu) {
    }
    return stream;
}

/* The mark makes the null stream follow its device's blocking streams. */
static hipError_t follow_device(struct hgd_stream *stream, struct hgd_gpu *gpu)
{
    struct hgd_op mark = { .kind = HGD_OP_EMPTY, .device = gpu->ordinal };
    struct hgd_stream *null;
    return hgd_stream_get_null(gpu, &null) ?: hgd_stream_send(null, &mark) ?: follow(stream, null);
}

hipError_t hgd_owners_precede(const struct hgd_owners *owners, struct hgd_stream *stream)
{
    hipError_t err = hipSuccess;
    for (size_t i = 0; i < owners->n && !err; i++)
        err = is_busy(owners->at[i]) ? follow_device(stream, owners->at[i]) : hipSuccess;
    return err;
}

hipError_t hgd_owners_follow(const struct hgd_owners *owners, const struct hgd_stream *stream)
{
    hipError_t err = hipSuccess;
    for (size_t i = 0; i < owners->n && !err && !hgd_point_reached(hgd_stream_point(stream)); i++) {
        struct hgd_stream *null;
        err = hgd_stream_get_null(owners->at[i], &null) ?: follow(null, stream);
    }
    return err;
}
