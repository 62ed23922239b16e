#include "daemon/backends/gpu/graph_exec.h"

#include "common/log.h"
#include "common/util.h"
#include "daemon/backends/gpu/completion_kernel.h"
#include "daemon/backends/gpu/graph_cache.h"
#include "daemon/backends/gpu/node_markers.h"
#include "daemon/backends/gpu/op.h"
#include "daemon/backends/gpu/queue.h"
#include "daemon/backends/gpu/split_copy.h"
#include "daemon/backends/gpu/transfer_kernel.h"

#include <stdlib.h>

/* Where updates leak, a graph takes this many and two for each node; then it is built anew. That
 * bounds the leak by the graph's own size, and the rebuilding by the cost of the updates. */
#define SPARE_UPDATES 512
/* Beside a larger graph's launch, a signal is nothing. */
#define MAX_COMPLETED_NODES 64

struct hgd_graph_exec {
    hipGraph_t graph; /* Updates name its nodes. */
    hipGraphExec_t handle;
    hipGraphNode_t *nodes; /* The last piece of each operation. */
    uint16_t *signatures;
    struct hgd_gpu_fence *completion; /* Or NULL. */
    struct hgd_node_markers markers;
    size_t n_updates_left;
    struct hgd_flat list;   /* Only if there is no `handle`. */
    bool is_listed_for_now; /* After one launch, the vendor's nodes can hold it. */
    struct hgd_cached_graph cached;
    bool is_refilled; /* `graph` still names its first kernels, which no one keeps loaded. */
};

struct builder {
    const struct hgd_backend_device *device;
    struct hgd_node_site site;
    hipGraphNode_t last;
    uint16_t signature;
};

struct sole_piece {
    struct hgd_op op;
    bool is_found;
};

static bool has_only_kernels(const struct hgd_flat *flat)
{
    for (size_t i = 0; i < flat->n_nodes; i++)
        if (flat->nodes[i].op.kind != HGD_OP_KERNEL)
            return false;
    return true;
}

/* The pieces of one operation form a chain. */
static hipError_t add_piece(const struct hgd_op *piece, void *context)
{
    struct builder *builder = context;
    struct hgd_node_site *site = &builder->site;
    hipGraphNode_t node;
    hipError_t code = hgd_gpu_node_add(builder->device, site, piece, &node);
    if (code)
        return code;
    builder->signature = builder->last ? 0 : hgd_gpu_node_signature(piece);
    builder->last = node;
    site->deps = &builder->last;
    site->n_deps = 1;
    return hipSuccess;
}

static struct hgd_gpu_fence *add_completion(const struct hgd_backend_device *dev,
                                            const struct hgd_graph_exec *exec,
                                            const struct hgd_flat *flat)
{
    if (flat->n_nodes > MAX_COMPLETED_NODES || !has_only_kernels(flat))
        return NULL;
    uint64_t followed = 0;
    for (size_t i = 0; i < flat->n_deps; i++)
        followed |= UINT64_C(1) << flat->deps[i];
    hipGraphNode_t ends[MAX_COMPLETED_NODES];
    struct hgd_node_site site = { exec->graph, ends, 0 };
    for (size_t i = 0; i < flat->n_nodes; i++)
        if (!(followed >> i & 1))
            ends[site.n_deps++] = exec->nodes[i];
    return hgd_completion_kernel_add(dev, &site);
}

static hipError_t instantiate(const struct hgd_backend_device *dev, struct hgd_graph_exec *exec,
                              const struct hgd_flat *flat)
{
    bool has_markers = hgd_driver_settings.counts_kernels;
    size_t n_nodes = flat->n_nodes * (has_markers ? 2 : 1);
    if (n_nodes == 0 || (hgd_vendor->max_nodes && n_nodes > hgd_vendor->max_nodes))
        return hipErrorNotSupported;
    exec->nodes = (hipGraphNode_t *)calloc(flat->n_nodes, sizeof(hipGraphNode_t));
    exec->signatures = calloc(flat->n_nodes, sizeof *exec->signatures);
    hipGraphNode_t *deps = (hipGraphNode_t *)calloc(flat->n_nodes, sizeof(hipGraphNode_t));
    hipError_t code = exec->nodes && exec->signatures && deps
                          ? hgd_driver.hipGraphCreate(&exec->graph, 0)
                          : hipErrorOutOfMemory;
    for (size_t i = 0; i < flat->n_nodes && !code; i++) {
        const struct hgd_flat_node *node = &flat->nodes[i];
        for (size_t d = 0; d < node->n_deps; d++)
            deps[d] = (has_markers ? exec->markers.nodes : exec->nodes)[hgd_flat_deps(flat, i)[d]];
        struct builder builder = {
            .device = dev,
            .site = { exec->graph, node->n_deps > 0 ? deps : NULL, node->n_deps },
        };
        struct hgd_transfer_launch launch;
        code = hgd_gpu_split_copy(hgd_transfer_kernel_choose(dev, &node->op, &launch), add_piece,
                                  &builder);
        exec->nodes[i] = builder.last;
        exec->signatures[i] = builder.signature;
        if (!code && has_markers)
            code = hgd_node_markers_add(&exec->markers, dev, exec->graph, builder.last);
    }
    free((void *)deps);
    exec->n_updates_left = SPARE_UPDATES + 2 * flat->n_nodes;

    if (!code && !has_markers)
        exec->completion = add_completion(dev, exec, flat);
    hipGraphExec_t handle;
    code = code ?: hgd_driver.hipGraphInstantiateWithFlags(&handle, exec->graph, 0);
    if (!code)
        exec->handle = handle;
    return code;
}

/* Undoes `instantiate`, however far that came. The device is entered. */
static void destroy_vendor_graph(const struct hgd_backend_device *dev, struct hgd_graph_exec *exec)
{
    hipError_t code = hipSuccess;
    if (exec->handle) {
        code = hgd_driver.hipGraphExecDestroy(exec->handle);
        if (hgd_vendor->collect)
            hgd_vendor->collect();
    }
    if (exec->graph)
        code = hgd_driver.hipGraphDestroy(exec->graph) ?: code;
    (void)hgd_driver_check(code, "destroy a graph");
    free((void *)exec->nodes);
    free(exec->signatures);
    hgd_node_markers_fini(&exec->markers);
    hgd_completion_kernel_free(dev, exec->completion);
    *exec = (struct hgd_graph_exec){ .list = exec->list };
}

static hipError_t keep_as_list(const struct hgd_backend_device *dev, struct hgd_graph_exec *exec,
                               const struct hgd_flat *flat, bool for_now)
{
    static atomic_flag has_told = ATOMIC_FLAG_INIT;
    if (!for_now && !atomic_flag_test_and_set(&has_told))
        hgd_log("%s has no graph node for some work, so graphs with it run node by node",
                hgd_vendor->name);
    destroy_vendor_graph(dev, exec);
    exec->is_listed_for_now = for_now;
    hipError_t err = hipSuccess;
    for (size_t i = 0; i < flat->n_nodes && !err; i++)
        err = hgd_gpu_op_check(&flat->nodes[i].op)
                  ?: hgd_flat_append(&exec->list, &flat->nodes[i].op, hgd_flat_deps(flat, i),
                                     flat->nodes[i].n_deps);
    return err;
}

static void destroy(struct hgd_backend_device *dev, struct hgd_graph_exec *exec)
{
    (void)hgd_gpu_enter(dev);
    hgd_cached_graph_fini(&exec->cached);
    destroy_vendor_graph(dev, exec);
    hgd_flat_fini(&exec->list);
    free(exec);
}

static void destroy_cached(struct hgd_cached_graph *cached)
{
    destroy(cached->device, HGD_CONTAINER(cached, struct hgd_graph_exec, cached));
}

static bool refill(struct hgd_cached_graph *cached, const struct hgd_flat *flat)
{
    struct hgd_graph_exec *exec = HGD_CONTAINER(cached, struct hgd_graph_exec, cached);
    for (uint32_t i = 0; i < flat->n_nodes; i++)
        if (hgd_gpu_graph_exec_update(cached->device, exec, i, &flat->nodes[i].op))
            return false;
    exec->is_refilled = true;
    return true;
}

hipError_t hgd_gpu_graph_exec_new(struct hgd_backend_device *dev, const struct hgd_flat *graph,
                                  struct hgd_graph_exec **out)
{
    static const struct hgd_cached_graph_type type = { refill, destroy_cached };
    bool is_reusable = hgd_vendor->updates_cheaply && has_only_kernels(graph);
    struct hgd_cached_graph *cached = is_reusable ? hgd_graph_cache_take(dev, graph) : NULL;
    if (cached) {
        *out = HGD_CONTAINER(cached, struct hgd_graph_exec, cached);
        return hipSuccess;
    }

    struct hgd_graph_exec *exec = calloc(1, sizeof *exec);
    if (!exec)
        return hipErrorOutOfMemory;
    hipError_t code = hgd_gpu_enter(dev) ?: instantiate(dev, exec, graph);
    if (!code && is_reusable)
        hgd_cached_graph_init(&exec->cached, &type, dev, graph);
    if (code == hipErrorNotSupported || code == hipErrorNotReady)
        code = keep_as_list(dev, exec, graph, code == hipErrorNotReady);
    if (code) {
        destroy(dev, exec);
        return hgd_driver_failed(code, "build a graph");
    }
    *out = exec;
    return hipSuccess;
}

void hgd_gpu_graph_exec_free(struct hgd_backend_device *dev, struct hgd_graph_exec *exec)
{
    if (!hgd_graph_cache_give(&exec->cached))
        destroy(dev, exec);
}

static hipError_t take_sole(const struct hgd_op *piece, void *context)
{
    struct sole_piece *sole = context;
    if (sole->is_found)
        return hipErrorGraphExecUpdateFailure;
    *sole = (struct sole_piece){ *piece, true };
    return hipSuccess;
}

static hipError_t update_list(struct hgd_op *listed, const struct hgd_op *op)
{
    hgd_op_fini(listed);
    return hgd_op_clone(listed, op);
}

/* A refusal is no news: the worker answers it with a new graph. */
hipError_t hgd_gpu_graph_exec_update(struct hgd_backend_device *dev, struct hgd_graph_exec *exec,
                                     uint32_t node, const struct hgd_op *op)
{
    if (!exec->handle)
        return hgd_gpu_op_check(op) ?: update_list(&exec->list.nodes[node].op, op);

    struct hgd_transfer_launch launch;
    op = hgd_transfer_kernel_choose(dev, op, &launch);
    struct sole_piece sole = { 0 };
    uint16_t signature = exec->signatures[node];
    if (signature == 0 || hgd_gpu_split_copy(op, take_sole, &sole) ||
        hgd_gpu_node_signature(&sole.op) != signature ||
        (exec->is_refilled && exec->cached.generation != hgd_graph_cache_generation()) ||
        (hgd_vendor->leaks_on_update && exec->n_updates_left == 0))
        return hipErrorGraphExecUpdateFailure;
    if (op->kind == HGD_OP_EMPTY)
        return hipSuccess;

    exec->n_updates_left--;
    return hgd_gpu_enter(dev) ?: hgd_gpu_node_set(dev, exec->handle, exec->nodes[node], &sole.op);
}

hipError_t hgd_gpu_graph_exec_launch(struct hgd_backend_queue *queue, struct hgd_graph_exec *exec)
{
    const struct hgd_backend_device *dev = queue->device;
    if (exec->handle) {
        hipError_t code = hgd_gpu_queue_begin(queue, exec->completion);
        code = code ?: hgd_node_markers_prepare(&exec->markers, exec->handle, queue);
        code = code ?: hgd_driver.hipGraphLaunch(exec->handle, queue->stream);
        if (code)
            queue->offered_completion = NULL;
        return hgd_driver_check(hgd_vendor->launches_whole_graphs ? code : hgd_driver_final(code),
                                "launch a graph");
    }
    hipError_t err = hipSuccess;
    for (size_t i = 0; i < exec->list.n_nodes && !err; i++)
        err = hgd_driver_final(hgd_gpu_submit(queue, &exec->list.nodes[i].op));
    if (!err && exec->is_listed_for_now) {
        if (instantiate(dev, exec, &exec->list))
            destroy_vendor_graph(dev, exec);
        else
            hgd_flat_fini(&exec->list);
        exec->is_listed_for_now = false;
    }
    return err;
}
