#include "daemon/worker/graph/part.h"

#include "daemon/worker/core/dispatcher.h"
#include "daemon/worker/op/device_op.h"
#include "daemon/worker/scheduler/async_job.h"

#include <stdlib.h>

/* Changing a node is a call of the driver, which takes as long as looking at this many. */
#define PATCH_COST 16

struct hgd_patch {
    uint32_t node;
    struct hgd_op op;
    struct hgd_record *update;
};

struct hgd_vendor_graph {
    struct hgd_async_job job;
    struct hgd_backend_device *backend_device;
    struct hgd_graph_exec *exec;
    size_t n_refs;
};

static void free_run(struct hgd_async_job *job)
{
    struct hgd_vendor_graph *vendor_graph = (struct hgd_vendor_graph *)job;
    hgd_backend->graph_exec_free(vendor_graph->backend_device, vendor_graph->exec);
}

static void free_done(struct hgd_async_job *job)
{
    free(job);
}

void hgd_vendor_graph_unref(struct hgd_vendor_graph *vendor_graph)
{
    if (vendor_graph && --vendor_graph->n_refs == 0)
        hgd_async_job_start(&vendor_graph->job);
}

hipError_t hgd_part_build(const struct hgd_part *part, struct hgd_vendor_graph **out)
{
    for (size_t i = 0; i < part->work->n_nodes && part->is_cold; i++) {
        const struct hgd_op *op = &part->work->nodes[i].op;
        if (hgd_device_op_is_cold(op, part->device) &&
            hgd_backend->blas_warm(part->device->handle, op) == hipErrorOutOfMemory)
            return hipErrorOutOfMemory;
    }
    struct hgd_vendor_graph *vendor_graph = malloc(sizeof *vendor_graph);
    if (!vendor_graph)
        return hipErrorOutOfMemory;
    *vendor_graph = (struct hgd_vendor_graph){
        .job = { .run = free_run,
                 .done = free_done,
                 .lane = hgd_lane(part->client_id, HGD_LANE_CLEANUP) },
        .backend_device = part->backend_device,
        .n_refs = 1,
    };
    hipError_t err =
        hgd_backend->graph_exec_new(vendor_graph->backend_device, part->work, &vendor_graph->exec);
    if (err)
        free(vendor_graph);
    else
        *out = vendor_graph;
    return err;
}

static void discard_vendor_graph(struct hgd_part *part)
{
    hgd_vendor_graph_unref(part->vendor_graph);
    part->vendor_graph = NULL;
}

static bool spend(size_t *budget, size_t cost)
{
    if (*budget == 0)
        return false;
    *budget -= HGD_MIN(*budget, cost);
    return true;
}

bool hgd_part_bind(struct hgd_part *part, const struct hgd_worker_client *client, size_t *budget)
{
    __auto_type binding = &part->binding;
    if (binding->n_nodes == 0) {
        binding->epoch = client->epoch;
        binding->newest = 0;
    }
    hipError_t err = hipSuccess;
    for (; binding->n_nodes < part->work->n_nodes && !err; binding->n_nodes++) {
        if (!spend(budget, 1))
            return false;
        struct hgd_op *op = &part->work->nodes[binding->n_nodes].op;
        err = hgd_device_op_bind(client, op, &binding->newest);
        part->is_cold |= !err && hgd_device_op_is_cold(op, part->device);
    }
    /* Something went and another came in its place; the vendor's graph knows the old one. */
    if (err || binding->newest > part->epoch)
        discard_vendor_graph(part);
    if (!err)
        part->backend_device = hgd_worker_client_share(client, part->device)->partition->handle;
    part->client_id = client->id.address;
    part->is_checked = true;
    part->err = err;
    part->epoch = binding->epoch;
    binding->n_nodes = 0;
    return true;
}

/* That of its widest kernel, or of all that can run side by side on average if that is more. */
static uint32_t width_of(const struct hgd_flat *work, const struct hgd_device *device)
{
    uint32_t *depths = calloc(work->n_nodes, sizeof *depths);
    if (!depths)
        return HGD_WHOLE_WIDTH;
    uint64_t widest = 0;
    uint64_t sum = 0;
    uint32_t deepest = 1;
    for (size_t i = 0; i < work->n_nodes; i++) {
        uint32_t width = hgd_device_op_width(&work->nodes[i].op, device);
        for (uint32_t d = 0; d < work->nodes[i].n_deps; d++)
            depths[i] = HGD_MAX(depths[i], depths[hgd_flat_deps(work, i)[d]]);
        depths[i] += width > 0;
        deepest = HGD_MAX(deepest, depths[i]);
        widest = HGD_MAX(widest, width);
        sum += width;
    }
    free(depths);
    return (uint32_t)HGD_MIN(HGD_MAX(widest, sum / deepest), HGD_WHOLE_WIDTH);
}

void hgd_part_init(struct hgd_part *part, struct hgd_flat *work, struct hgd_device *device)
{
    *part = (struct hgd_part){ .work = work, .device = device };
    for (size_t i = 0; i < work->n_nodes; i++) {
        part->has_work |= work->nodes[i].op.kind != HGD_OP_EMPTY;
        part->n_kernels += hgd_op_computes(&work->nodes[i].op);
    }
    if (part->has_work && device)
        part->width = width_of(work, device);
}

static void drop_last(struct hgd_patches *patches)
{
    struct hgd_patch *patch = &patches->all[--patches->n];
    hgd_op_fini(&patch->op);
    hgd_record_unref(patch->update);
    if (patches->n == 0) {
        free(patches->all);
        *patches = (struct hgd_patches){ 0 };
    }
}

bool hgd_part_release(struct hgd_part *part, size_t *budget)
{
    discard_vendor_graph(part);
    while (part->pending.n > 0) {
        if (!spend(budget, 1))
            return false;
        drop_last(&part->pending);
    }
    for (; part->update_of && part->n_released < part->work->n_nodes; part->n_released++) {
        if (!spend(budget, 1))
            return false;
        hgd_record_unref(part->update_of[part->n_released]);
    }
    free((void *)part->update_of);
    free(part->patch_of);
    return true;
}

hipError_t hgd_part_patch(struct hgd_part *part, uint32_t node, const struct hgd_op *op,
                          struct hgd_record *update)
{
    struct hgd_patches *pending = &part->pending;
    if (!part->patch_of)
        part->patch_of = calloc(part->work->n_nodes, sizeof *part->patch_of);
    if (!part->update_of)
        part->update_of =
            (struct hgd_record **)calloc(part->work->n_nodes, sizeof *part->update_of);
    if (!part->patch_of || !part->update_of ||
        !HGD_RESERVE(pending->all, pending->capacity, pending->n + 1))
        return hipErrorOutOfMemory;

    uint32_t *place = &part->patch_of[node];
    if (*place >= pending->n || pending->all[*place].node != node)
        *place = (uint32_t)pending->n++;
    struct hgd_patch *patch = &pending->all[*place];
    patch->node = node;
    hgd_record_ref(update);
    hgd_record_unref(patch->update);
    patch->update = update;
    part->has_work |= op->kind != HGD_OP_EMPTY;
    part->width = HGD_MAX(part->width, hgd_device_op_width(op, part->device));
    hgd_op_fini(&patch->op);
    return hgd_op_clone(&patch->op, op);
}

struct hgd_patches hgd_part_take_patches(struct hgd_part *part)
{
    struct hgd_patches taken = part->pending;
    part->pending = (struct hgd_patches){ 0 };
    return taken;
}

/* Leaves the old operation in the patch. The launches that had it have begun or ended, so no
 * worker will need it again. */
static void apply(struct hgd_part *part, const struct hgd_worker_client *client,
                  struct hgd_patch *patch)
{
    struct hgd_op *op = &part->work->nodes[patch->node].op;
    struct hgd_op old = *op;
    *op = patch->op;
    patch->op = old;
    struct hgd_record *old_update = part->update_of[patch->node];
    part->update_of[patch->node] = patch->update;
    patch->update = old_update;
    part->n_kernels += hgd_op_computes(op);
    part->n_kernels -= hgd_op_computes(&old);

    uint64_t newest = 0;
    part->binding.n_nodes = 0;
    if (hgd_device_op_bind(client, op, &newest) || part->err)
        part->is_checked = false;
    part->is_cold |= part->device && hgd_device_op_is_cold(op, part->device);
    if (part->vendor_graph &&
        (!part->is_checked || part->is_cold || client->has_ended ||
         hgd_backend->graph_exec_update(part->backend_device, part->vendor_graph->exec, patch->node,
                                        op)))
        discard_vendor_graph(part);
}

bool hgd_part_apply(struct hgd_part *part, const struct hgd_worker_client *client,
                    struct hgd_patches *patches, size_t *budget)
{
    if (hgd_part_is_checked(part, client))
        part->epoch = client->epoch; /* Nothing went, so what the patches name is no replacement. */
    while (patches->n > 0 && spend(budget, PATCH_COST)) {
        apply(part, client, &patches->all[patches->n - 1]);
        drop_last(patches);
    }
    return patches->n == 0;
}

hipError_t hgd_part_submit(struct hgd_part *part, struct hgd_backend_queue *queue,
                           struct hgd_vendor_graph **running)
{
    hgd_vendor_graph_unref(*running);
    *running = part->vendor_graph;
    part->vendor_graph->n_refs++;
    return hgd_backend->graph_exec_launch(queue, part->vendor_graph->exec);
}
