#include "client/api/copy/copy_submit.h"

#include "client/api/copy/owner_order.h"
#include "client/api/enqueue.h"
#include "client/api/serialize.h"
#include "client/copy/pageable.h"
#include "client/copy/posted_write.h"
#include "client/copy/staged_pinned.h"
#include "client/graph/capture.h"
#include "client/graph/graph_memory.h"
#include "client/memory/allocation.h"
#include "client/remote/relay_loader.h"
#include "client/stream/stream.h"
#include "client/stream/wait.h"
#include "common/util.h"

hipError_t hgd_copy_submit_begin(struct hgd_copy_submit *submit)
{
    return hgd_stream_get(submit->handle, &submit->stream)
               ?: hgd_capture_check_stream(submit->stream) ?: hgd_serialize_copy(submit->stream, HGD_SERIALIZE_BEFORE);
}

/* As on ROCm, a copy within a device and a fill from the start of device memory do not. */
static bool sync_call_waits(const struct hgd_op *op)
{
    const struct hgd_span *span = op->kind == HGD_OP_FILL ? &op->fill.dst : &op->copy.dst;
    if (span->space != HGD_SPACE_DEVICE)
        return true;
    const struct hgd_allocation *dst = hgd_allocation_of(span);
    if (dst->syncs_operations)
        return true;
    if (op->kind == HGD_OP_FILL)
        return span->address != dst->range.address;
    return op->copy.src.space != HGD_SPACE_DEVICE ||
           hgd_allocation_of(&op->copy.src)->gpu != dst->gpu;
}

/* An allocation node's addresses have memory only once its graph has been launched. */
static bool is_unbacked(uint64_t address)
{
    const struct hgd_allocation *allocation = hgd_allocation_find(hgd_pointer(address));
    return allocation && allocation->kind == HGD_ALLOCATION_GRAPH &&
           !hgd_graph_memory_is_backed((const struct hgd_graph_memory *)allocation);
}

static bool names_unbacked_memory(const struct hgd_op *op)
{
    struct hgd_accesses accesses = hgd_op_accesses(op);
    for (size_t i = 0; i < accesses.n; i++)
        if (is_unbacked(accesses.at[i].span->address))
            return true;
    return false;
}

hipError_t hgd_copy_submit_check(const struct hgd_copy_submit *submit)
{
    return names_unbacked_memory(&submit->op) ? hipErrorInvalidValue : hipSuccess;
}

/* A call that waits anyway does its own staging, which saves a hand-over to another thread. */
static hipError_t enqueue(const struct hgd_copy_submit *submit)
{
    const struct hgd_op *op = &submit->op;
    if (submit->is_sync && hgd_op_is_pageable(op) && hgd_staged_pinned_applies(op) && !hgd_remote)
        return hgd_pageable_run_in_turn(submit->stream, op);
    return hgd_enqueue_op(submit->stream, op);
}

hipError_t hgd_copy_submit_end(struct hgd_copy_submit *submit)
{
    const struct hgd_op *op = &submit->op;
    if (op->kind == HGD_OP_EMPTY)
        return hipSuccess;
    if (submit->stream->cursor.capture)
        return hgd_enqueue_op(submit->stream, op);

    bool waits = submit->is_sync && sync_call_waits(op);
    if (hgd_posted_write_try(op))
        return waits ? hgd_wait_finish() : hipSuccess;
    struct hgd_stream *stream = submit->stream;
    struct hgd_owners owners = hgd_owners_of(op, stream, submit->is_sync || submit->is_peer);
    hipError_t err =
        hgd_copy_submit_check(submit) ?: hgd_owners_precede(&owners, stream) ?: enqueue(submit);
    if (err)
        return err;
    if (waits)
        return hgd_point_wait(hgd_stream_point(stream));
    return hgd_owners_follow(&owners, stream) ?: hgd_serialize_copy(stream, HGD_SERIALIZE_AFTER);
}
