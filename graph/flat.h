/* A graph as it travels and as a back end instantiates it: an array in which every node comes after
 * its dependencies, so it cannot hold a cycle. It owns clones of its operations. A zeroed struct is
 * an empty graph. */
#pragma once

#include "graph/op.h"

#include <stddef.h>

struct hgd_flat_node {
    struct hgd_op op;
    uint32_t first_dep, n_deps; /* A run of `deps`: ascending, with none twice. */
};

struct hgd_flat {
    struct hgd_flat_node *nodes;
    size_t n_nodes, node_capacity;
    uint32_t *deps; /* Node indices. */
    size_t n_deps, dep_capacity;
};

/* Appends a clone of `op`. `deps` name earlier nodes, in any order; repeats are dropped. */
hipError_t hgd_flat_append(struct hgd_flat *flat, const struct hgd_op *op, const uint32_t *deps,
                           size_t n_deps);
void hgd_flat_fini(struct hgd_flat *flat);

static inline const uint32_t *hgd_flat_deps(const struct hgd_flat *flat, size_t node)
{
    return flat->deps ? flat->deps + flat->nodes[node].first_dep : NULL;
}
