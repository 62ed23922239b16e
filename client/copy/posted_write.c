#include "client/copy/posted_write.h"

#include "client/memory/allocation.h"
#include "client/memory/suballocator.h"
#include "client/stream/deferred.h"
#include "client/stream/stream.h"
#include "client/stream/submit.h"
#include "common/util.h"
#include "graph/strided.h"
#include "proto/protocol.h"

#include <stdlib.h>

/* A further copy goes the usual way, behind these. */
#define MAX_PENDING 64

struct write {
    struct hgd_op op; /* From `block`. */
    struct hgd_block block;
    uint32_t allocation; /* Its id. */
    struct hgd_point point;
    unsigned n_refs; /* One for each time that it is sent, and one while it is lost. */
    bool is_lost;
    TAILQ_ENTRY(write) link;
};

static TAILQ_HEAD(, write) pending = TAILQ_HEAD_INITIALIZER(pending);
static size_t n_pending;

static void write_unref(void *arg)
{
    struct write *write = arg;
    if (--write->n_refs > 0)
        return;
    TAILQ_REMOVE(&pending, write, link);
    n_pending--;
    hgd_suballocator_give(&write->block);
    free(write);
}

static hipError_t send_write(struct write *write)
{
    hipError_t err = hgd_stream_send(hgd_stream_leader(), &write->op);
    if (err)
        return err;
    write->point = hgd_stream_leader_point();
    write->n_refs++;
    hgd_deferred_add(write->point, write_unref, write);
    return hipSuccess;
}

/* Memory from hipMalloc that nothing but this program's streams can read. */
static bool is_private(const struct hgd_allocation *allocation)
{
    return allocation && allocation->kind == HGD_ALLOCATION_DEVICE && allocation->free &&
           !hgd_allocation_is_fine_grained(allocation) && !allocation->is_exported &&
           !allocation->syncs_operations;
}

/* A pinned source could do without, so no more is pinned for it. */
static bool take_staging(const struct hgd_copy_op *copy, struct hgd_block *out)
{
    if (copy->src.space == HGD_SPACE_PAGEABLE)
        return hgd_suballocator_take_staging(copy->width, out) == hipSuccess;
    const struct hgd_allocation *source = hgd_allocation_of(&copy->src);
    return source && source->kind == HGD_ALLOCATION_PINNED &&
           hgd_suballocator_take_spare_pinned(copy->width, out);
}

/* The lock is kept throughout, so that the streams stay idle. */
bool hgd_posted_write_try(const struct hgd_op *op)
{
    const struct hgd_copy_op *copy = &op->copy;
    if (op->kind != HGD_OP_COPY || copy->width > HGD_MAX_SMALL_WRITE_BYTES ||
        hgd_copy_volume(copy) != copy->width || hgd_stream_next_busy(NULL) ||
        !is_private(hgd_allocation_of(&copy->dst)))
        return false;
    hgd_deferred_run();
    if (n_pending == MAX_PENDING || hgd_leader_catch_up() ||
        hgd_stream_open_leader(hgd_gpu_from_ordinal(op->device)))
        return false;
    struct write *write = malloc(sizeof *write);
    if (!write)
        return false;
    *write = (struct write){ *op, .allocation = hgd_allocation_of(&copy->dst)->id, .n_refs = 1 };
    TAILQ_INSERT_TAIL(&pending, write, link);
    n_pending++;
    bool is_sent = take_staging(copy, &write->block);
    if (is_sent) {
        write->op.copy.src =
            hgd_block_stage(&write->block, hgd_pointer(copy->src.address), copy->width);
        is_sent = send_write(write) == hipSuccess;
    }
    write_unref(write);
    return is_sent;
}

static hipError_t redo(void)
{
    for (struct write *write = TAILQ_FIRST(&pending), *next; write; write = next) {
        next = TAILQ_NEXT(write, link);
        if (!write->is_lost)
            continue;
        const struct hgd_allocation *allocation = hgd_allocation_of(&write->op.copy.dst);
        bool is_wanted = allocation && allocation->id == write->allocation;
        hipError_t err = is_wanted ? send_write(write) : hipSuccess;
        if (err)
            return err;
        write->is_lost = false;
        write_unref(write);
    }
    return hipSuccess;
}

void hgd_posted_writes_note_loss(void)
{
    struct write *write;
    TAILQ_FOREACH(write, &pending, link) {
        if (write->is_lost || hgd_point_reached(write->point))
            continue;
        write->is_lost = true;
        write->n_refs++;
        hgd_leader_defer(redo);
    }
}
