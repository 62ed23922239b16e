/* Keeps clients' addresses apart. A window is a range of one part of the arena that one owner
 * divides up for itself. The space between windows is given to no one while there is other room. */
#pragma once

#include "common/ranges.h"

#include <sys/queue.h>

struct hgd_address_window {
    struct hgd_range range;
    const void *owner;
    bool is_for_host;
    TAILQ_ENTRY(hgd_address_window) link;
};

struct hgd_arena_part {
    struct hgd_range range;
    uint64_t distance; /* Between windows, where there is room. */
    /* The end of the part is kept for large slabs, which would find no room between windows. */
    uint64_t n_kept_bytes;
    TAILQ_HEAD(, hgd_address_window) windows; /* By address. */
};

struct hgd_window_request {
    uint64_t n_bytes, alignment;
    bool is_large_slab;
    bool may_be_near; /* Then it goes in the middle of the widest space. */
};

/* The device's part and the host's, which must not share a TiB that a driver reserves whole. */
void hgd_arena_divide(struct hgd_range arena, struct hgd_arena_part *device,
                      struct hgd_arena_part *host);

/* These two give the window a range and add it to the part, or return false. */
bool hgd_address_window_place(struct hgd_arena_part *part, struct hgd_address_window *window,
                              struct hgd_window_request request);
bool hgd_address_window_place_at(struct hgd_arena_part *part, struct hgd_address_window *window,
                                 struct hgd_range range);
/* For one that has a range. */
void hgd_address_window_insert(struct hgd_arena_part *part, struct hgd_address_window *window);
/* Whether `owner` may have all of `range`, which may include its window `own`, or NULL. */
bool hgd_address_window_fits(const struct hgd_arena_part *part, const void *owner,
                             const struct hgd_address_window *own, struct hgd_range range);
void hgd_address_window_remove(struct hgd_arena_part *part, struct hgd_address_window *window);
