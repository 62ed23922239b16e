#include "client/copy/posted_write.h"

#include "client/copy/pageable.h"
#include "client/memory/allocation.h"
#include "client/stream/stream.h"
#include "client/stream/submit.h"
#include "common/util.h"
#include "graph/strided.h"

#include <stdlib.h>
#include <string.h>

/* A further copy goes the usual way, behind these. */
#define MAX_PENDING 64
#define LOST UINT64_MAX

struct write {
    struct hgd_op op; /* From `bytes`. */
    uint64_t sequence;
    STAILQ_ENTRY(write) link;
    char bytes[];
};

static struct hgd_stream *stream;
static STAILQ_HEAD(, write) pending = STAILQ_HEAD_INITIALIZER(pending);
static size_t n_pending;

static void forget_done(void)
{
    uint64_t n_done = stream ? hgd_stream_n_done(stream->slot) : 0;
    for (struct write *write; (write = STAILQ_FIRST(&pending)) && write->sequence <= n_done;) {
        STAILQ_REMOVE_HEAD(&pending, link);
        n_pending--;
        free(write);
    }
}

/* Memory from hipMalloc that nothing but this program's streams can read. */
static bool is_private(const struct hgd_span *span)
{
    const struct hgd_allocation *allocation = hgd_allocation_find(hgd_pointer(span->address));
    return allocation && allocation->kind == HGD_ALLOCATION_DEVICE && allocation->free &&
           !hgd_allocation_is_fine_grained(allocation) && !allocation->is_exported &&
           !allocation->syncs_operations;
}

static bool is_readable_here(const struct hgd_span *span)
{
    const struct hgd_allocation *allocation = hgd_allocation_find(hgd_pointer(span->address));
    return span->space == HGD_SPACE_PAGEABLE ||
           (allocation && allocation->kind == HGD_ALLOCATION_PINNED);
}

static bool suits(const struct hgd_op *op)
{
    const struct hgd_copy_op *copy = &op->copy;
    return op->kind == HGD_OP_COPY && copy->width <= HGD_MAX_LOCKED_COPY_BYTES &&
           hgd_copy_volume(copy) == copy->width && !hgd_stream_next_busy(NULL) &&
           is_private(&copy->dst) && is_readable_here(&copy->src);
}

static hipError_t send_write(struct write *write)
{
    hipError_t err = hgd_pageable_upload(stream, &write->op);
    if (!err)
        write->sequence = stream->n_sent;
    return err;
}

bool hgd_posted_write_try(const struct hgd_op *op)
{
    if (!suits(op) || (!stream && hgd_stream_new_leader(hgd_gpu_from_ordinal(op->device), &stream)))
        return false;
    forget_done();
    struct write *write = n_pending < MAX_PENDING ? malloc(sizeof *write + op->copy.width) : NULL;
    if (!write)
        return false;
    write->op = *op;
    write->op.copy.src.address =
        hgd_address(memcpy(write->bytes, hgd_pointer(op->copy.src.address), op->copy.width));
    write->op.copy.src.space = HGD_SPACE_PAGEABLE;
    if (send_write(write)) {
        free(write);
        return false;
    }
    STAILQ_INSERT_TAIL(&pending, write, link);
    n_pending++;
    return true;
}

void hgd_posted_writes_note_loss(void)
{
    forget_done();
    struct write *write;
    STAILQ_FOREACH(write, &pending, link)
        write->sequence = LOST;
}

hipError_t hgd_posted_writes_redo(void)
{
    hipError_t err = hipSuccess;
    for (struct write *write = STAILQ_FIRST(&pending); write && !err;
         write = STAILQ_NEXT(write, link)) {
        if (hgd_allocation_find(hgd_pointer(write->op.copy.dst.address)))
            err = send_write(write);
        else
            write->sequence = 0;
    }
    return err;
}
