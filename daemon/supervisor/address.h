/* The daemon's addresses: a range that is given out is given to no one else, in any pool. */
#pragma once

#include "base/ranges.h"

/* All that can be given out. */
extern const struct hgd_range hgd_address_space;

int hgd_addresses_init(struct hgd_range arena);

/* The arena has a part for each. A driver may reserve the whole TiB around device memory. */
enum hgd_address_use {
    HGD_FOR_DEVICE,
    HGD_FOR_HOST,
    HGD_ADDRESS_USE_COUNT
};

/* Takes the range at `hint` if it is free, even outside the arena, and else one in the arena.
 * `alignment` is a power of two. Returns false if there is no room. */
bool hgd_address_take(enum hgd_address_use use, uint64_t n_bytes, uint64_t alignment, uint64_t hint,
                      struct hgd_range *out);
/* Empties `range`, which may be empty already. */
void hgd_address_give(struct hgd_range *range);
uint64_t hgd_address_bytes_taken(void);
