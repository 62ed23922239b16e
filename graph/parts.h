/* Cuts a graph at the worker's steps and between devices. Each part is one step, or device work
 * that can be one vendor graph. The cut makes no node wait for a step that it did not wait for
 * before, and no step for a node. A graph with no steps on one device is one part. */
#pragma once

#include "graph/flat.h"

struct hgd_place {
    uint32_t part, node;
};

struct hgd_parts {
    /* A node for each part: the step itself, or HGD_OP_EMPTY with the work's device. Steps keep
     * their order. */
    struct hgd_flat outline;
    struct hgd_flat *work;    /* By part; empty for a step. */
    struct hgd_place *places; /* By node of the whole graph. */
    size_t n_places;
};

hipError_t hgd_parts_cut(const struct hgd_flat *graph, struct hgd_parts *out);
void hgd_parts_fini(struct hgd_parts *parts);
