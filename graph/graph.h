/* A graph that can be edited: nodes in the order they were added, and the edges between them. It
 * may hold a cycle until it is sorted. Graphs and nodes are members of their owner's objects; only
 * the edges belong to this module. A node whose operation is HGD_OP_CHILD holds another graph. Time
 * is linear in nodes and edges, and the stack grows only with nesting, which the owner keeps within
 * HGD_MAX_NESTING. Not thread safe, even for reading. */
#pragma once

#include "graph/flat.h"

#include <sys/queue.h>

#define HGD_MAX_NESTING 128

struct hgd_edge {
    struct hgd_node *from, *to;
    TAILQ_ENTRY(hgd_edge) out_link, in_link;
    bool is_marked; /* For the owner; clear in a new edge. */
};

struct hgd_node {
    const struct hgd_op *op; /* Borrowed. The owner may replace it. */
    struct hgd_graph *graph;
    TAILQ_ENTRY(hgd_node) link;
    TAILQ_HEAD(, hgd_edge) in, out;
    uint32_t n_in, n_out;
    uint32_t place; /* The flat node that ends it, as of the latest hgd_graph_flatten. */
    uint32_t scratch;
};

/* It must not move. */
struct hgd_graph {
    TAILQ_HEAD(, hgd_node) nodes;
    size_t n_nodes;
};

void hgd_graph_init(struct hgd_graph *graph);
/* Adds a node that has no edges yet. */
void hgd_graph_add(struct hgd_graph *graph, struct hgd_node *node);
/* Takes a node out of its graph, and its edges with it. */
void hgd_graph_remove(struct hgd_node *node);

/* hipErrorInvalidValue unless these are two nodes of one graph and the edge is new. */
hipError_t hgd_edge_add(struct hgd_node *from, struct hgd_node *to);
/* NULL if there is none. */
struct hgd_edge *hgd_edge_find(const struct hgd_node *from, const struct hgd_node *to);
void hgd_edge_remove(struct hgd_edge *edge);

/* Visits every node, those of child graphs included, until one gives an error. */
hipError_t hgd_graph_each(struct hgd_graph *graph,
                          hipError_t (*visit)(struct hgd_node *node, void *arg), void *arg);

/* Fills the empty `to` with the same shape. `copy` adds to it one node like `node`. After an error
 * `to` holds a part. */
hipError_t hgd_graph_copy(struct hgd_graph *to, struct hgd_graph *from,
                          hipError_t (*copy)(struct hgd_graph *to, struct hgd_node *node));

/* Appends the graph to `flat`, with its children inlined. `lower` gives the operation that stands
 * for a node; it is asked about a child graph only if that needs a node to fork or join at.
 * A cycle gives hipErrorInvalidValue. */
hipError_t hgd_graph_flatten(struct hgd_graph *graph,
                             hipError_t (*lower)(struct hgd_node *node, void *arg,
                                                 struct hgd_op *out),
                             void *arg, struct hgd_flat *flat);

/* Pairs the nodes of two graphs, and of their children, for an update. Two graphs pair up if they
 * have one shape and their roots and edges were added in the same order. `pair` judges each pair.
 * On failure `*culprit` is a node of `new`, or NULL if none is to blame. */
hipGraphExecUpdateResult hgd_graph_match(struct hgd_graph *old, struct hgd_graph *new,
                                         hipGraphExecUpdateResult (*pair)(struct hgd_node *old,
                                                                          struct hgd_node *new,
                                                                          void *arg),
                                         void *arg, struct hgd_node **culprit);
