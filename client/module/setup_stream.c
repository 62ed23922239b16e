#include "client/module/setup_stream.h"

#include "client/memory/suballocator.h"
#include "client/stream/stream.h"
#include "client/stream/submit.h"
#include "client/stream/wait.h"
#include "common/util.h"
#include "proto/remote.h"

static struct hgd_stream *stream;

static hipError_t enqueue(struct hgd_gpu *gpu, struct hgd_op *op)
{
    op->device = gpu->ordinal;
    return (stream ? hipSuccess : hgd_stream_new_private(gpu, &stream))
               ?: hgd_stream_send(stream, op);
}

static hipError_t finish(void)
{
    return stream ? hgd_point_wait_locked(hgd_stream_point(stream)) : hipSuccess;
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
    struct hgd_op op = { .kind = HGD_OP_COPY,
                         .copy = { { address, .space = HGD_SPACE_DEVICE },
                                   hgd_block_stage(&block, bytes, n_bytes),
                                   n_bytes,
                                   1,
                                   1 } };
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
