#include "daemon/backends/gpu/launch_batch.h"

#include "daemon/backends/gpu/device.h"
#include "daemon/backends/gpu/graph_cache.h"
#include "daemon/backends/gpu/op.h"

#include <stdlib.h>
#include <string.h>

#define N_NODES 16
#define MAX_ARG_BYTES 512

/* A graph of kernels in a row. */
struct chain {
    hipGraph_t graph;
    hipGraphExec_t exec;
    hipGraphNode_t nodes[N_NODES];
    uint64_t generation; /* When it was made. */
};

struct hgd_launch_batch {
    const struct hgd_backend_device *device;
    hipStream_t stream;
    struct hgd_op ops[N_NODES];
    _Alignas(16) char args[N_NODES][MAX_ARG_BYTES];
    size_t n_kept;
    struct chain chain;
};

static void drop_graph(struct chain *chain)
{
    if (chain->exec)
        (void)hgd_driver.hipGraphExecDestroy(chain->exec);
    if (chain->graph)
        (void)hgd_driver.hipGraphDestroy(chain->graph);
    *chain = (struct chain){ 0 };
}

static hipError_t build_graph(struct hgd_launch_batch *batch)
{
    struct chain *chain = &batch->chain;
    hipError_t code = hgd_driver.hipGraphCreate(&chain->graph, 0);
    struct hgd_node_site site = { .graph = chain->graph };
    for (size_t i = 0; i < batch->n_kept && !code; i++) {
        code = hgd_gpu_node_add(batch->device, &site, &batch->ops[i], &chain->nodes[i]);
        site = (struct hgd_node_site){ chain->graph, &chain->nodes[i], 1 };
    }
    return code ?: hgd_driver.hipGraphInstantiateWithFlags(&chain->exec, chain->graph, 0);
}

/* Launches what is kept through the chain, and returns whether that worked. If not, none of it is
 * queued. */
static bool launch_chain(struct hgd_launch_batch *batch)
{
    struct chain *chain = &batch->chain;
    uint64_t generation = hgd_graph_cache_generation();
    if (chain->generation != generation)
        drop_graph(chain);
    chain->generation = generation;
    bool is_new = !chain->exec;
    hipError_t code = is_new ? build_graph(batch) : hipSuccess;
    for (size_t i = 0; i < batch->n_kept && !is_new && !code; i++)
        code = hgd_gpu_node_set(batch->device, chain->exec, chain->nodes[i], &batch->ops[i]);
    code = code ?: hgd_driver.hipGraphLaunch(chain->exec, batch->stream);
    if (code)
        drop_graph(chain);
    else
        batch->n_kept = 0;
    return !code;
}

hipError_t hgd_launch_batch_flush(struct hgd_launch_batch *batch)
{
    size_t n = batch ? batch->n_kept : 0;
    if (n == 0 || (n == N_NODES && launch_chain(batch)))
        return hipSuccess;
    batch->n_kept = 0;
    hipError_t code = hipSuccess;
    for (size_t i = 0; i < n && !code; i++)
        code = hgd_gpu_kernel_launch(batch->stream, &batch->ops[i]);
    return hgd_driver_final(code);
}

/* A launch that is kept can no longer be refused, so only one that is sure to work is. A kernel
 * with local memory, or a heap, may find no room for it. */
static bool is_sure(const struct hgd_kernel_op *kernel)
{
    const struct hgd_function_info *info = &kernel->code->info;
    return !kernel->cooperative && !kernel->code->kernel->uses_heap && !kernel->trim[0] &&
           !kernel->trim[1] && !kernel->trim[2] && kernel->n_arg_bytes <= MAX_ARG_BYTES &&
           info->n_local_bytes == 0 && kernel->n_shared_bytes <= info->max_dynamic_shared_bytes &&
           (uint64_t)kernel->block[0] * kernel->block[1] * kernel->block[2] <= info->max_threads;
}

bool hgd_launch_batch_suits(const struct hgd_op *op)
{
    return hgd_vendor->updates_cheaply && !hgd_driver_settings.counts_kernels &&
           op->kind == HGD_OP_KERNEL && is_sure(&op->kernel);
}

struct hgd_launch_batch *hgd_launch_batch_new(const struct hgd_backend_device *dev,
                                              hipStream_t stream)
{
    struct hgd_launch_batch *batch = calloc(1, sizeof *batch);
    if (batch) {
        batch->device = dev;
        batch->stream = stream;
    }
    return batch;
}

hipError_t hgd_launch_batch_add(struct hgd_launch_batch *batch, const struct hgd_op *op)
{
    struct hgd_op *kept = &batch->ops[batch->n_kept];
    *kept = *op;
    if (op->kernel.n_arg_bytes > 0)
        kept->kernel.args =
            memcpy(batch->args[batch->n_kept], op->kernel.args, op->kernel.n_arg_bytes);
    return ++batch->n_kept == N_NODES ? hgd_launch_batch_flush(batch) : hipSuccess;
}
