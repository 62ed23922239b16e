/* Copies and fills that touch pageable memory, which only this process can reach. The bytes pass
 * through pinned buffers, a piece at a time, so the worker sees ordinary copies. */
#pragma once

#include "client/memory/suballocator.h"
#include "client/stream/stream.h"
#include "graph/op.h"

static inline bool hgd_op_writes_pageable(const struct hgd_op *op)
{
    return hgd_op_names_space(op, HGD_SPACE_PAGEABLE, true);
}

static inline bool hgd_op_is_pageable(const struct hgd_op *op)
{
    return hgd_op_names_space(op, HGD_SPACE_PAGEABLE, false);
}

/* Does `op` in the stream's order. On return pageable memory has been read or written; the device's
 * side of an upload may still be pending. Waits. */
hipError_t hgd_pageable_run(struct hgd_stream *stream, const struct hgd_op *op);
/* The same, but an upload reads its source only once the stream has come to it. */
hipError_t hgd_pageable_run_in_turn(struct hgd_stream *stream, const struct hgd_op *op);
/* Does all of `op` now, on a stream of the library's own: the body of a graph's host step on
 * HGD_HOST_TRANSFERS. Waits. */
hipError_t hgd_pageable_run_now(const struct hgd_op *op);
/* Reads a copy's pageable source now, and leaves the rest to the stream, whatever the destination.
 * Waits only if the stream is far behind. */
hipError_t hgd_pageable_upload(struct hgd_stream *stream, const struct hgd_op *op);
/* Splits a piece into the copy to a new block of staging memory, and the copy from it. */
hipError_t hgd_pageable_stage(const struct hgd_copy_op *piece, struct hgd_block *block,
                              struct hgd_copy_op *first, struct hgd_copy_op *second);
