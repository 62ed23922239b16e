/* The heap of malloc and new in hipgraph-cc's kernels. It is in the client's device memory, and all
 * of that client's modules on a device share it. The client adds arenas, and kernels do the rest.
 *
 * An arena is this header, a bitmap, and a run of units. A unit's bit is set while it is in use. A
 * block is a run of units that starts with a struct hgd_heap_block. */
#pragma once

#include <stdint.h>

/* A device variable that points to the heap. Only modules that call malloc have it. */
#define HGD_HEAP_VARIABLE "__hipgraph_heap"

#define HGD_HEAP_UNIT_BYTES 32

struct hgd_heap {
    struct hgd_heap_arena *newest; /* NULL until there is one. */
};

struct hgd_heap_arena {
    struct hgd_heap_arena *older;
    uint64_t n_units;
    uint64_t units_offset; /* From the arena's start. */
    /* Kernels write the rest, which starts as zeros. The counters only guide the search. */
    _Alignas(128) uint64_t n_wanted; /* Units in use, and those that threads are looking for. */
    uint64_t n_taken;                /* Units in use. */
    uint64_t cursor;                 /* Units asked for since the arena was last empty. */
    _Alignas(128) uint64_t bitmap[];
};

struct hgd_heap_block {
    struct hgd_heap_arena *arena;
    uint64_t n_units : 63;
    uint64_t is_beyond : 1; /* The small blocks, and so not counted in `n_wanted`. */
};
