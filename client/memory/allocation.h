/* Every piece of memory that the runtime knows, by any address inside it. Whoever makes one enters
 * it here; anything else is pageable. */
#pragma once

#include "client/stream/stream.h"
#include "common/ranges.h"
#include "common/util.h"
#include "graph/op.h"

enum hgd_allocation_kind {
    HGD_ALLOCATION_DEVICE,
    HGD_ALLOCATION_PINNED,
    HGD_ALLOCATION_MANAGED,
    HGD_ALLOCATION_REGISTERED,
    HGD_ALLOCATION_VARIABLE, /* Of a module. */
    HGD_ALLOCATION_POOLED,
    HGD_ALLOCATION_GRAPH,   /* An allocation node's addresses, whether or not they are live. */
    HGD_ALLOCATION_VIRTUAL, /* Mapped by hipMemMap. */
    HGD_ALLOCATION_SHARED,  /* Another process's. */
};

/* A member of its owner's object. */
struct hgd_allocation {
    struct hgd_range range;
    enum hgd_allocation_kind kind;
    struct hgd_gpu *gpu;
    unsigned flags;
    uint64_t n_hidden_bytes; /* Past `range`, which ends where another registration starts. */
    /* hipFree's and hipFreeAsync's work: the memory may be used again once `stream` has done what
     * it has been sent, or at once if that is NULL. Unset if those calls do not apply. */
    hipError_t (*free)(struct hgd_allocation *allocation, struct hgd_stream *stream);

    /* The rest starts as zero, and is not the owner's. */
    uint32_t id;
    bool syncs_operations, is_exported;
    struct hgd_advice *advice; /* One for each page, once any is given. */
};

hipError_t hgd_allocation_add(struct hgd_allocation *allocation);
void hgd_allocation_remove(struct hgd_allocation *allocation);
/* How many have been removed so far: what was found before is still there while this stays. */
uint64_t hgd_allocation_n_removals(void);
/* NULL for pageable memory. */
struct hgd_allocation *hgd_allocation_find(const void *pointer);
/* NULL unless one starts exactly there. */
struct hgd_allocation *hgd_allocation_at(const void *pointer);
/* They ascend. NULL starts the list, and ends it. */
struct hgd_allocation *hgd_allocation_next(const struct hgd_allocation *allocation);
/* Whether it holds these bytes, alone or with the mappings that follow it without a gap. */
bool hgd_allocation_holds(const struct hgd_allocation *allocation, uint64_t address,
                          uint64_t n_bytes);

static inline const struct hgd_allocation *hgd_allocation_of(const struct hgd_span *span)
{
    return hgd_allocation_find(hgd_pointer(span->address));
}

static inline uint64_t hgd_allocation_n_bytes(const struct hgd_allocation *allocation)
{
    return allocation->range.n_bytes + allocation->n_hidden_bytes;
}

static inline bool hgd_allocation_is_host(const struct hgd_allocation *allocation)
{
    return allocation->kind == HGD_ALLOCATION_PINNED ||
           allocation->kind == HGD_ALLOCATION_MANAGED ||
           allocation->kind == HGD_ALLOCATION_REGISTERED;
}

static inline bool hgd_allocation_is_fine_grained(const struct hgd_allocation *allocation)
{
    return allocation->kind == HGD_ALLOCATION_DEVICE &&
           (allocation->flags == hipDeviceMallocFinegrained ||
            allocation->flags == hipDeviceMallocUncached);
}

/* hipDeviceReset's share: frees all that the program allocated on an idle device. */
void hgd_allocations_reset(struct hgd_gpu *gpu);
