#include "client/copy/pageable.h"

#include "client/copy/parallel_copy.h"
#include "client/copy/remote_download.h"
#include "client/core/lock.h"
#include "client/device/gpu.h"
#include "client/memory/suballocator.h"
#include "client/remote/relay_loader.h"
#include "client/stream/deferred.h"
#include "client/stream/host_step.h"
#include "client/stream/stream.h"
#include "client/stream/submit.h"
#include "client/stream/wait.h"
#include "common/util.h"
#include "graph/strided.h"

#include <stdlib.h>

/* While the device moves one piece, the host moves another. Pieces are small enough for that to
 * start early, and large enough to outweigh a command. */
#define N_PIECES_AT_ONCE 3
#define N_PIECES_WANTED 8
#define MIN_PIECE_BYTES (256 * HGD_KIB)
#define MAX_PIECE_BYTES HGD_MAX_PIECE_BYTES
/* With this much staged and not yet uploaded, a further upload first waits for its stream. */
#define MAX_BACKLOG_BYTES (32 * HGD_MIB)
/* The lock is not worth letting go for less. */
#define MIN_UNLOCKED_BYTES (16 * HGD_KIB)

/* Walks through a copy in pieces: parts of a row, whole rows of a slice, or whole slices. */
struct splitter {
    struct hgd_copy_op whole;
    uint64_t max_bytes;
    uint64_t x, y, z;
};

/* A piece of a download, on its way to pinned memory. */
struct pending_piece {
    struct hgd_block block;
    struct hgd_copy_op rest;
    struct hgd_point point;
    struct hgd_delivery delivery; /* For a network client. */
};

static uint64_t n_backlog_bytes;

static struct splitter splitter_of(struct hgd_copy_op copy)
{
    hgd_copy_flatten(&copy);
    uint64_t n_bytes = MIN_PIECE_BYTES;
    while (n_bytes < MAX_PIECE_BYTES && n_bytes * N_PIECES_WANTED < hgd_copy_volume(&copy))
        n_bytes *= 2;
    return (struct splitter){ .whole = copy, .max_bytes = n_bytes };
}

static bool next_piece(struct splitter *splitter, struct hgd_copy_op *piece)
{
    const struct hgd_copy_op *whole = &splitter->whole;
    if (splitter->z == whole->depth)
        return false;

    uint64_t n_rows = HGD_MAX(splitter->max_bytes / whole->width, 1);
    uint64_t n_slices = HGD_MAX(n_rows / whole->height, 1);
    *piece = *whole;
    piece->width = HGD_MIN(whole->width - splitter->x, splitter->max_bytes);
    piece->height = HGD_MIN(whole->height - splitter->y, n_rows);
    piece->depth = HGD_MIN(whole->depth - splitter->z, n_slices);
    piece->dst.address = hgd_span_at(&whole->dst, splitter->x, splitter->y, splitter->z);
    piece->src.address = hgd_span_at(&whole->src, splitter->x, splitter->y, splitter->z);

    splitter->x = (splitter->x + piece->width) % whole->width;
    if (splitter->x == 0)
        splitter->y = (splitter->y + piece->height) % whole->height;
    if (splitter->x == 0 && splitter->y == 0)
        splitter->z += piece->depth;
    return true;
}

hipError_t hgd_pageable_stage(const struct hgd_copy_op *piece, struct hgd_block *block,
                              struct hgd_copy_op *first, struct hgd_copy_op *second)
{
    hipError_t err = hgd_suballocator_take_staging(hgd_copy_volume(piece), block);
    if (err)
        return err;
    *first = *second = *piece;
    first->dst = second->src = (struct hgd_span){ .address = block->address,
                                                  .pitch = piece->width,
                                                  .slice_pitch = piece->width * piece->height,
                                                  .space = HGD_SPACE_PINNED };
    return hipSuccess;
}

static void copy_here(const struct hgd_copy_op *copy)
{
    bool unlocks = hgd_copy_volume(copy) >= MIN_UNLOCKED_BYTES;
    if (unlocks)
        hgd_unlock();
    if (hgd_remote && copy->dst.space == HGD_SPACE_PINNED)
        hgd_remote->write(copy->dst.address, copy);
    else
        hgd_parallel_copy(copy);
    if (unlocks)
        hgd_lock();
}

static void end_upload(void *arg)
{
    struct hgd_block *block = arg;
    n_backlog_bytes -= block->n_bytes;
    hgd_suballocator_give(block);
    free(block);
}

static hipError_t upload_piece(struct hgd_stream *stream, uint32_t device,
                               const struct hgd_copy_op *piece)
{
    struct hgd_block *block = malloc(sizeof *block);
    struct hgd_op op = { .kind = HGD_OP_COPY, .device = device };
    struct hgd_copy_op first;
    hipError_t err =
        block ? hgd_pageable_stage(piece, block, &first, &op.copy) : hipErrorOutOfMemory;
    if (err) {
        free(block);
        return err;
    }
    n_backlog_bytes += block->n_bytes;
    copy_here(&first);
    err = hgd_stream_send(stream, &op);
    hgd_deferred_add(hgd_stream_point(stream), end_upload, block);
    return err;
}

/* It only ever waits for its own stream: another may be held up by this very transfer. */
hipError_t hgd_pageable_upload(struct hgd_stream *stream, const struct hgd_op *op)
{
    hgd_deferred_run();
    hipError_t err = hipSuccess;
    if (n_backlog_bytes > MAX_BACKLOG_BYTES)
        err = hgd_point_wait(hgd_stream_point(stream));

    struct splitter splitter = splitter_of(op->copy);
    bool is_large = hgd_copy_volume(&op->copy) > N_PIECES_AT_ONCE * MAX_PIECE_BYTES;
    struct hgd_point sent[N_PIECES_AT_ONCE] = { 0 };
    struct hgd_copy_op piece;
    for (size_t i = 0; !err && next_piece(&splitter, &piece); i++) {
        struct hgd_point *point = &sent[i % N_PIECES_AT_ONCE];
        if (is_large)
            err = hgd_point_wait(*point);
        if (i > 0)
            hgd_deferred_run();
        err = err ?: upload_piece(stream, op->device, &piece);
        *point = hgd_stream_point(stream);
    }
    return err;
}

static hipError_t request_piece(struct hgd_stream *stream, uint32_t device,
                                const struct hgd_copy_op *piece, struct pending_piece *out)
{
    struct hgd_op op = { .kind = HGD_OP_COPY, .device = device };
    hipError_t err = hgd_pageable_stage(piece, &out->block, &op.copy, &out->rest);
    if (!err)
        err = hgd_remote ? hgd_remote_download_start(stream, &op, &out->rest, &out->delivery)
                         : hgd_stream_send(stream, &op);
    out->point = hgd_stream_point(stream);
    if (err)
        hgd_suballocator_give(&out->block);
    return err;
}

static hipError_t receive_piece(struct pending_piece *pending)
{
    if (!pending->block.slab)
        return hipSuccess;
    hipError_t err =
        hgd_remote ? hgd_remote_download_wait(&pending->delivery) : hgd_point_wait(pending->point);
    if (!err && !hgd_remote)
        copy_here(&pending->rest);
    hgd_suballocator_give(&pending->block);
    return err;
}

static hipError_t download(struct hgd_stream *stream, const struct hgd_op *op)
{
    struct splitter splitter = splitter_of(op->copy);
    struct pending_piece pieces[N_PIECES_AT_ONCE] = { 0 };
    struct hgd_copy_op piece;
    hipError_t err = hipSuccess;
    size_t n_pieces = 0;
    for (; !err && next_piece(&splitter, &piece); n_pieces++) {
        struct pending_piece *pending = &pieces[n_pieces % N_PIECES_AT_ONCE];
        err = receive_piece(pending) ?: request_piece(stream, op->device, &piece, pending);
    }
    for (size_t i = 0; i < N_PIECES_AT_ONCE; i++) {
        hipError_t last = receive_piece(&pieces[(n_pieces + i) % N_PIECES_AT_ONCE]);
        err = err ?: last;
    }
    /* Deliveries come ahead of their stream's counter. */
    return err || !hgd_remote ? err
                              : hgd_point_wait(pieces[(n_pieces - 1) % N_PIECES_AT_ONCE].point);
}

static bool needs_device(const struct hgd_op *op)
{
    return hgd_op_names_space(op, HGD_SPACE_DEVICE, false);
}

static hipError_t run_here(const struct hgd_op *op)
{
    struct hgd_copy_op shape = hgd_op_shape(op);
    if (op->kind == HGD_OP_COPY) {
        hgd_copy_flatten(&shape);
        copy_here(&shape);
    } else {
        hgd_unlock();
        hgd_fill_run(&op->fill, 0, hgd_copy_volume(&shape));
        hgd_lock();
    }
    return hipSuccess;
}

/* Waits for all that the stream's next command would follow. */
static hipError_t wait_for_predecessors(struct hgd_stream *stream)
{
    const struct hgd_stream *null = stream->gpu->null_stream;
    bool follows_null = null && !(stream->flags & hipStreamNonBlocking);
    hipError_t err = follows_null ? hgd_point_wait(hgd_stream_point(null)) : hipSuccess;
    return err ?: hgd_stream_wait(stream);
}

hipError_t hgd_pageable_run(struct hgd_stream *stream, const struct hgd_op *op)
{
    if (!needs_device(op))
        return wait_for_predecessors(stream) ?: run_here(op);
    if (hgd_op_writes_pageable(op))
        return download(stream, op);
    /* A host function or a graph ahead of it in the stream may yet write the source. */
    hipError_t err = hgd_host_step_is_pending() ? wait_for_predecessors(stream) : hipSuccess;
    return err ?: hgd_pageable_upload(stream, op);
}

hipError_t hgd_pageable_run_in_turn(struct hgd_stream *stream, const struct hgd_op *op)
{
    hipError_t err = hgd_op_writes_pageable(op) ? hipSuccess : wait_for_predecessors(stream);
    return err ?: hgd_pageable_run(stream, op);
}

hipError_t hgd_pageable_run_now(const struct hgd_op *op)
{
    /* One thread runs these steps, and a copy names its own device, so one stream does for all. */
    static struct hgd_stream *stream;
    if (!needs_device(op))
        return run_here(op);
    hipError_t err =
        stream ? hipSuccess : hgd_stream_new_private(hgd_gpu_from_ordinal(op->device), &stream);
    if (err)
        return err;
    if (hgd_op_writes_pageable(op))
        return download(stream, op);
    return hgd_pageable_upload(stream, op) ?: hgd_point_wait(hgd_stream_point(stream));
}
