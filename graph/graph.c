#include "graph/graph.h"

#include <stdlib.h>

void hgd_graph_init(struct hgd_graph *graph)
{
    TAILQ_INIT(&graph->nodes);
    graph->n_nodes = 0;
}

void hgd_graph_add(struct hgd_graph *graph, struct hgd_node *node)
{
    node->graph = graph;
    TAILQ_INIT(&node->in);
    TAILQ_INIT(&node->out);
    node->n_in = node->n_out = 0;
    TAILQ_INSERT_TAIL(&graph->nodes, node, link);
    graph->n_nodes++;
}

void hgd_graph_remove(struct hgd_node *node)
{
    struct hgd_edge *next;
    for (struct hgd_edge *edge = TAILQ_FIRST(&node->in); edge; edge = next) {
        next = TAILQ_NEXT(edge, in_link);
        hgd_edge_remove(edge);
    }
    for (struct hgd_edge *edge = TAILQ_FIRST(&node->out); edge; edge = next) {
        next = TAILQ_NEXT(edge, out_link);
        hgd_edge_remove(edge);
    }
    TAILQ_REMOVE(&node->graph->nodes, node, link);
    node->graph->n_nodes--;
}

static hipError_t connect_nodes(struct hgd_node *from, struct hgd_node *to)
{
    struct hgd_edge *edge = malloc(sizeof *edge);
    if (!edge)
        return hipErrorOutOfMemory;
    *edge = (struct hgd_edge){ .from = from, .to = to };
    TAILQ_INSERT_TAIL(&from->out, edge, out_link);
    TAILQ_INSERT_TAIL(&to->in, edge, in_link);
    from->n_out++;
    to->n_in++;
    return hipSuccess;
}

hipError_t hgd_edge_add(struct hgd_node *from, struct hgd_node *to)
{
    if (from == to || from->graph != to->graph || hgd_edge_find(from, to))
        return hipErrorInvalidValue;
    return connect_nodes(from, to);
}

struct hgd_edge *hgd_edge_find(const struct hgd_node *from, const struct hgd_node *to)
{
    /* It is in both lists or in neither, so the shorter one ends the search, and a wide fork or
     * join costs no more than a chain. */
    struct hgd_edge *out = TAILQ_FIRST(&from->out);
    struct hgd_edge *in = TAILQ_FIRST(&to->in);
    for (; out && in; out = TAILQ_NEXT(out, out_link), in = TAILQ_NEXT(in, in_link)) {
        if (out->to == to)
            return out;
        if (in->from == from)
            return in;
    }
    return NULL;
}

void hgd_edge_remove(struct hgd_edge *edge)
{
    TAILQ_REMOVE(&edge->from->out, edge, out_link);
    TAILQ_REMOVE(&edge->to->in, edge, in_link);
    edge->from->n_out--;
    edge->to->n_in--;
    free(edge);
}

/* NOLINTNEXTLINE(misc-no-recursion): nesting is bounded. */
hipError_t hgd_graph_each(struct hgd_graph *graph,
                          hipError_t (*visit)(struct hgd_node *node, void *arg), void *arg)
{
    struct hgd_node *node;
    TAILQ_FOREACH(node, &graph->nodes, link) {
        hipError_t err = visit(node, arg);
        if (!err && node->op->kind == HGD_OP_CHILD)
            err = hgd_graph_each(node->op->child, visit, arg);
        if (err)
            return err;
    }
    return hipSuccess;
}

/* Each node of `from` holds in `scratch` the index of its copy. */
static hipError_t copy_edges(const struct hgd_graph *from, struct hgd_node *const *copies)
{
    const struct hgd_node *node;
    const struct hgd_edge *edge;
    TAILQ_FOREACH(node, &from->nodes, link) {
        TAILQ_FOREACH(edge, &node->out, out_link) {
            hipError_t err = connect_nodes(copies[node->scratch], copies[edge->to->scratch]);
            if (err)
                return err;
        }
    }
    return hipSuccess;
}

hipError_t hgd_graph_copy(struct hgd_graph *to, struct hgd_graph *from,
                          hipError_t (*copy)(struct hgd_graph *to, struct hgd_node *node))
{
    struct hgd_node **copies = (struct hgd_node **)calloc(from->n_nodes + 1, sizeof *copies);
    if (!copies)
        return hipErrorOutOfMemory;

    hipError_t err = hipSuccess;
    struct hgd_node *last = NULL;
    struct hgd_node *node;
    TAILQ_FOREACH(node, &from->nodes, link) {
        err = copy(to, node);
        if (err)
            break;
        last = last ? TAILQ_NEXT(last, link) : TAILQ_FIRST(&to->nodes);
        node->scratch = (uint32_t)to->n_nodes - 1;
        copies[node->scratch] = last;
    }
    err = err ?: copy_edges(from, copies);
    free((void *)copies);
    return err;
}
