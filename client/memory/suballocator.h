/* Divides regions, called slabs here, into blocks, so that most allocations need no round trip.
 * There is a heap for each device and one for pinned memory. A few empty slabs are kept for reuse.
 */
#pragma once

#include "client/memory/daemon_region.h"
#include "graph/op.h"

#define HGD_BLOCK_ALIGNMENT 256

struct hgd_block {
    struct hgd_slab *slab;
    uint64_t address, n_bytes;
};

/* `gpu` is NULL for pinned memory. `alignment` is 0, or a power of two up to HGD_GRAIN. */
hipError_t hgd_suballocator_take(struct hgd_gpu *gpu, uint64_t n_bytes, uint64_t alignment,
                                 struct hgd_block *out);
/* Host memory that the device reaches, even if this process does not
 * (client/remote/relay_loader.h). */
hipError_t hgd_suballocator_take_staging(uint64_t n_bytes, struct hgd_block *out);
/* Only from the slabs that there are. */
bool hgd_suballocator_take_spare_pinned(uint64_t n_bytes, struct hgd_block *out);
/* Fills the start of a staging block, without letting go of the lock. Gives what a copy reads. */
struct hgd_span hgd_block_stage(const struct hgd_block *block, const void *bytes, uint64_t n_bytes);
/* No work that uses it may be pending. Accepts a zeroed block. */
void hgd_suballocator_give(struct hgd_block *block);
const struct hgd_region *hgd_block_region(const struct hgd_block *block);

/* What a device's slabs hold beyond their blocks. */
uint64_t hgd_suballocator_n_spare_bytes(const struct hgd_gpu *gpu);
/* Gives every empty slab back to the daemon. */
void hgd_suballocator_trim(void);
