#include "client/copy/staged_pinned.h"

#include "client/copy/pageable.h"
#include "client/copy/remote_download.h"
#include "client/core/lock.h"
#include "client/memory/allocation.h"
#include "client/memory/suballocator.h"
#include "client/remote/relay_loader.h"
#include "client/stream/deferred.h"
#include "client/stream/host_step.h"
#include "client/stream/stream.h"
#include "client/stream/submit.h"
#include "common/util.h"

#include <stdlib.h>

/* Beyond these, a download takes no staging memory until it is due. */
#define MAX_PENDING_BYTES (32 * HGD_MIB)
#define MAX_PENDING (HGD_MAX_FETCHES / 4)

/* A download into pinned memory that no call waits for. */
struct download {
    struct hgd_delivery delivery;
    struct hgd_block block;
    LIST_ENTRY(download) link;
};

struct step {
    struct hgd_host_job job;
    struct hgd_op op;
};

static LIST_HEAD(, download) pending;
static size_t n_pending, n_pending_bytes;
static bool has_value_waits;

static bool is_pageable(const struct hgd_span *span)
{
    return !hgd_allocation_of(span);
}

bool hgd_staged_pinned_applies(const struct hgd_op *op)
{
    return op->kind == HGD_OP_FILL ? !is_pageable(&op->fill.dst)
                                   : !is_pageable(&op->copy.dst) && !is_pageable(&op->copy.src);
}

void hgd_staged_pinned_note_value_wait(void)
{
    has_value_waits = true;
}

static hipError_t run_step(struct hgd_host_job *job)
{
    hgd_lock();
    hipError_t err = hgd_pageable_run_now(&((struct step *)job)->op);
    hgd_unlock();
    free(job);
    return err;
}

/* Right in every case, but over a network the stream stands still for two round trips. */
static hipError_t send_as_step(struct hgd_stream *stream, const struct hgd_op *op)
{
    struct step *step = malloc(sizeof *step);
    if (!step)
        return hipErrorOutOfMemory;
    *step = (struct step){ { .run = run_step, .discard = hgd_host_job_free }, *op };
    struct hgd_op host;
    hipError_t err =
        hgd_host_step_op(&step->job, HGD_HOST_TRANSFERS, &host) ?: hgd_stream_send(stream, &host);
    if (err)
        hgd_host_job_free(&step->job);
    else
        hgd_host_step_expect(hgd_stream_point(stream));
    return err;
}

static void end_download(void *arg)
{
    struct download *download = arg;
    LIST_REMOVE(download, link);
    n_pending--;
    n_pending_bytes -= download->delivery.fetch.n_bytes;
    hgd_suballocator_give(&download->block);
    free(download);
}

static hipError_t start_download(struct hgd_stream *stream, const struct hgd_op *op)
{
    struct download *download = calloc(1, sizeof *download);
    if (!download)
        return hipErrorOutOfMemory;
    struct hgd_op first = *op;
    struct hgd_copy_op rest;
    hipError_t err = hgd_pageable_stage(&op->copy, &download->block, &first.copy, &rest)
                         ?: hgd_remote_download_start(stream, &first, &rest, &download->delivery);
    if (err) {
        hgd_suballocator_give(&download->block);
        free(download);
        return err;
    }
    LIST_INSERT_HEAD(&pending, download, link);
    n_pending++;
    n_pending_bytes += download->delivery.fetch.n_bytes;
    hgd_deferred_add(hgd_stream_point(stream), end_download, download);
    return hipSuccess;
}

static bool source_may_change(const struct hgd_copy_op *copy)
{
    uint64_t start = copy->src.address;
    uint64_t end = start + hgd_span_extent(&copy->src, copy->width, copy->height, copy->depth);
    for (const struct download *each = LIST_FIRST(&pending); each; each = LIST_NEXT(each, link)) {
        const struct hgd_delivery *due = &each->delivery;
        uint64_t n_due = hgd_span_extent(&due->dst, due->width, due->height, due->depth);
        if (due->dst.address < end && start < due->dst.address + n_due)
            return true;
    }
    return has_value_waits || hgd_host_step_is_pending();
}

hipError_t hgd_staged_pinned_run(struct hgd_stream *stream, const struct hgd_op *op)
{
    const struct hgd_copy_op *copy = &op->copy;
    hgd_deferred_run();
    if (op->kind != HGD_OP_COPY || !hgd_remote)
        return send_as_step(stream, op);
    if (copy->dst.space == HGD_SPACE_DEVICE && !source_may_change(copy))
        return hgd_pageable_upload(stream, op);
    uint64_t n_bytes = copy->width * copy->height * copy->depth;
    if (copy->src.space == HGD_SPACE_DEVICE && n_bytes <= HGD_MAX_PIECE_BYTES &&
        n_pending < MAX_PENDING && n_pending_bytes + n_bytes <= MAX_PENDING_BYTES)
        return start_download(stream, op);
    return send_as_step(stream, op);
}
