/* The last few graphs of kernels that were freed. Setting the nodes of one with the same edges
 * takes a tenth as long as building a graph and launching it for the first time. Any thread. */
#pragma once

#include "daemon/backends/backend.h"

#include <sys/queue.h>

struct hgd_cached_graph;

struct hgd_cached_graph_type {
    /* Sets every node. Returns false if that fails. */
    bool (*refill)(struct hgd_cached_graph *graph, const struct hgd_flat *flat);
    void (*destroy)(struct hgd_cached_graph *graph);
};

/* A member of the graph. One that is zeroed is never kept. */
struct hgd_cached_graph {
    const struct hgd_cached_graph_type *type;
    struct hgd_backend_device *device;
    uint64_t generation;
    uint32_t *edges; /* For each node, its number of dependencies and then those. */
    size_t n_words;
    TAILQ_ENTRY(hgd_cached_graph) link;
};

void hgd_cached_graph_init(struct hgd_cached_graph *graph, const struct hgd_cached_graph_type *type,
                           struct hgd_backend_device *dev, const struct hgd_flat *flat);
void hgd_cached_graph_fini(struct hgd_cached_graph *graph);

/* Returns false if it is not worth keeping, and so is still the caller's. */
bool hgd_graph_cache_give(struct hgd_cached_graph *graph);
/* A graph that now has the nodes of `flat`, or NULL. */
struct hgd_cached_graph *hgd_graph_cache_take(const struct hgd_backend_device *dev,
                                              const struct hgd_flat *flat);

/* Comes before code is unloaded or the stack is resized, and may enter any device. No graph that
 * exists by then is refilled, here or in a launch batch, since the generation has changed. */
void hgd_graph_cache_invalidate(void);
uint64_t hgd_graph_cache_generation(void);
