#include "client/module/setup_stream.h"

#include "client/connection/counter.h"
#include "client/connection/session.h"
#include "client/memory/suballocator.h"
#include "client/remote/relay_loader.h"
#include "client/stream/stream.h"
#include "client/stream/submit.h"
#include "common/util.h"

#include <string.h>

static struct hgd_stream *stream;

static hipError_t enqueue(struct hgd_gpu *gpu, struct hgd_op *op)
{
    op->device = gpu->ordinal;
    return (stream ? hipSuccess : hgd_stream_new_private(gpu, &stream))
               ?: hgd_stream_send(stream, op);
}

static hipError_t finish(void)
{
    return stream
               ? hgd_counter_wait_for_own_work(&hgd_session->streams[stream->slot], stream->n_sent)
               : hipSuccess;
}

hipError_t hgd_setup_run(struct hgd_gpu *gpu, struct hgd_op *op)
{
    return enqueue(gpu, op) ?: finish();
}

static hipError_t upload(struct hgd_gpu *gpu, uint64_t address, const void *bytes, uint64_t n_bytes)
{
    struct hgd_block block;
    hipError_t err = hgd_suballocator_take_staging(n_bytes, &block);
    if (err)
        return err;
    struct hgd_span staged = { block.address, .space = HGD_SPACE_PINNED };
    struct hgd_op op = { .kind = HGD_OP_COPY,
                         .copy = { staged, { hgd_address(bytes) }, n_bytes, 1, 1 } };
    if (hgd_remote)
        hgd_remote->write(block.address, &op.copy);
    else
        memcpy(hgd_pointer(block.address), bytes, n_bytes);
    op.copy.src = staged;
    op.copy.dst = (struct hgd_span){ address, .space = HGD_SPACE_DEVICE };
    err = hgd_setup_run(gpu, &op);
    hgd_suballocator_give(&block);
    return err;
}

hipError_t hgd_setup_write(struct hgd_gpu *gpu, uint64_t address, const void *bytes,
                           uint64_t n_bytes, uint64_t n_zeros)
{
    struct hgd_op zeros = { .kind = HGD_OP_FILL,
                            .fill = { { address + n_bytes }, n_zeros, 1, 1, .element_size = 1 } };
    hipError_t err = n_zeros > 0 ? enqueue(gpu, &zeros) : hipSuccess;
    for (uint64_t at = 0; at < n_bytes && !err; at += HGD_MAX_PIECE_BYTES)
        err = upload(gpu, address + at, (const char *)bytes + at,
                     HGD_MIN(n_bytes - at, HGD_MAX_PIECE_BYTES));
    return err ?: finish();
}
