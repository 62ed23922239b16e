#include "daemon/backends/gpu/graph_cache.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

/* No tenant is charged for the memory that they hold. */
#define MAX_GRAPHS 4
#define MAX_WORDS 4096

/* It is held while a graph is refilled, so that the kernels which it had are still loaded. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static TAILQ_HEAD(, hgd_cached_graph) graphs = TAILQ_HEAD_INITIALIZER(graphs); /* Oldest first. */
static size_t n_graphs;
static _Atomic uint64_t generation;

static size_t count_words(const struct hgd_flat *flat)
{
    return flat->n_nodes + flat->n_deps;
}

/* NULL if there are too many, or memory ran out. */
static uint32_t *list_edges(const struct hgd_flat *flat)
{
    uint32_t *edges =
        count_words(flat) <= MAX_WORDS ? calloc(count_words(flat), sizeof *edges) : NULL;
    for (size_t i = 0, n = 0; edges && i < flat->n_nodes; i++) {
        edges[n++] = flat->nodes[i].n_deps;
        for (uint32_t d = 0; d < flat->nodes[i].n_deps; d++)
            edges[n++] = hgd_flat_deps(flat, i)[d];
    }
    return edges;
}

void hgd_cached_graph_init(struct hgd_cached_graph *graph, const struct hgd_cached_graph_type *type,
                           struct hgd_backend_device *dev, const struct hgd_flat *flat)
{
    *graph = (struct hgd_cached_graph){ .type = type,
                                        .device = dev,
                                        .generation = generation,
                                        .edges = list_edges(flat),
                                        .n_words = count_words(flat) };
}

void hgd_cached_graph_fini(struct hgd_cached_graph *graph)
{
    free(graph->edges);
}

static void take_out(struct hgd_cached_graph *graph)
{
    TAILQ_REMOVE(&graphs, graph, link);
    n_graphs--;
}

bool hgd_graph_cache_give(struct hgd_cached_graph *graph)
{
    pthread_mutex_lock(&lock);
    bool keeps = graph->edges && graph->generation == generation;
    struct hgd_cached_graph *oldest = keeps && n_graphs == MAX_GRAPHS ? TAILQ_FIRST(&graphs) : NULL;
    if (oldest)
        take_out(oldest);
    if (keeps) {
        TAILQ_INSERT_TAIL(&graphs, graph, link);
        n_graphs++;
    }
    pthread_mutex_unlock(&lock);
    if (oldest)
        oldest->type->destroy(oldest);
    return keeps;
}

struct hgd_cached_graph *hgd_graph_cache_take(const struct hgd_backend_device *dev,
                                              const struct hgd_flat *flat)
{
    uint32_t *edges = list_edges(flat);
    if (!edges)
        return NULL;
    struct hgd_cached_graph *graph;
    pthread_mutex_lock(&lock);
    TAILQ_FOREACH(graph, &graphs, link)
        if (graph->device == dev && graph->n_words == count_words(flat) &&
            memcmp(graph->edges, edges, graph->n_words * sizeof *edges) == 0)
            break;
    if (graph)
        take_out(graph);
    bool has_failed = graph && !graph->type->refill(graph, flat);
    pthread_mutex_unlock(&lock);
    free(edges);
    if (has_failed)
        graph->type->destroy(graph);
    return has_failed ? NULL : graph;
}

void hgd_graph_cache_invalidate(void)
{
    pthread_mutex_lock(&lock);
    generation++;
    for (struct hgd_cached_graph *graph; (graph = TAILQ_FIRST(&graphs));) {
        take_out(graph);
        graph->type->destroy(graph);
    }
    pthread_mutex_unlock(&lock);
}

uint64_t hgd_graph_cache_generation(void)
{
    return generation;
}
