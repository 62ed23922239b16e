#include "daemon/worker/graph/exec.h"

#include "graph/wire.h"

#include <stdlib.h>

/* Handing a graph or a part to another thread takes as long as looking at this many nodes. */
#define DISPOSAL_COST 16

static hipError_t lay_out(struct hgd_exec *exec, const Hgd__Instantiate *message,
                          const uint8_t *ordinals)
{
    struct hgd_flat graph;
    hipError_t err = hgd_flat_from_wire(message->nodes, message->n_nodes, &graph)
                         ?: hgd_parts_cut(&graph, &exec->cut);
    hgd_flat_fini(&graph);
    if (err)
        return err;

    const struct hgd_flat *outline = &exec->cut.outline;
    exec->nodes = calloc(outline->n_nodes + 1, sizeof *exec->nodes);
    if (!exec->nodes)
        return hipErrorOutOfMemory;
    exec->n_nodes = outline->n_nodes;
    for (size_t i = 0; i < outline->n_deps; i++)
        exec->nodes[outline->deps[i]].is_awaited = true;
    for (size_t i = 0; i < exec->n_nodes; i++) {
        uint32_t ordinal = outline->nodes[i].op.device;
        exec->n_unawaited += !exec->nodes[i].is_awaited;
        hgd_part_init(&exec->nodes[i].part, &exec->cut.work[i],
                      ordinal < hgd_n_devices ? &hgd_devices[ordinals[ordinal]] : NULL);
    }
    return hipSuccess;
}

struct hgd_exec *hgd_exec_new(const Hgd__Instantiate *message, const uint8_t *ordinals)
{
    struct hgd_exec *exec = malloc(sizeof *exec);
    if (!exec)
        return NULL;
    *exec = (struct hgd_exec){ .handle = message->exec,
                               .wants_answer = message->wants_answer,
                               .n_refs = 1 };
    exec->err = message->error ?: lay_out(exec, message, ordinals);
    return exec;
}

static void free_layout(struct hgd_async_job *job)
{
    struct hgd_exec *exec = (struct hgd_exec *)job;
    free(exec->nodes);
    hgd_parts_fini(&exec->cut);
}

static void free_rest(struct hgd_async_job *job)
{
    free(job);
}

void hgd_exec_free(struct hgd_exec *exec)
{
    if (exec)
        free_layout(&exec->job);
    free(exec);
}

static bool release_nodes(struct hgd_exec *exec, size_t *budget)
{
    for (; exec->n_released < exec->n_nodes; exec->n_released++) {
        struct hgd_outline_node *node = &exec->nodes[exec->n_released];
        if (*budget == 0 || !hgd_part_release(&node->part, budget))
            return false;
        hgd_record_unref(node->update);
        *budget -= HGD_MIN(*budget, DISPOSAL_COST);
    }
    return true;
}

static void dispose(struct hgd_incremental *work)
{
    struct hgd_worker_client *client = HGD_CONTAINER(work, struct hgd_worker_client, disposal.work);
    struct hgd_exec_disposal *disposal = &client->disposal;
    size_t budget = HGD_PIECE_NODES;
    for (; client->has_ended && disposal->n_slots_emptied < client->exec_capacity && budget > 0;
         budget--)
        hgd_exec_slot_clear(&client->execs[disposal->n_slots_emptied++]);
    for (struct hgd_exec *exec;
         budget > 0 && (exec = disposal->first) && release_nodes(exec, &budget);) {
        disposal->first = exec->next;
        /* After its updates and in this order, whatever is left of them makes sense. */
        hgd_record_unref(exec->instantiation);
        hgd_record_unref(exec->destruction);
        exec->job =
            (struct hgd_async_job){ .run = free_layout,
                                    .done = free_rest,
                                    .lane = hgd_worker_client_lane(client, HGD_LANE_CLEANUP) };
        hgd_async_job_start(&exec->job);
        budget -= HGD_MIN(budget, DISPOSAL_COST);
    }
    if (budget == 0 && !work->is_scheduled)
        hgd_incremental_schedule(work);
    else
        hgd_worker_client_unref(client);
}

/* While it is scheduled, it holds a reference. */
static void dispose_soon(struct hgd_worker_client *client)
{
    struct hgd_incremental *work = &client->disposal.work;
    if (!work->is_scheduled)
        hgd_worker_client_ref(client);
    work->run = dispose;
    hgd_incremental_schedule(work);
}

void hgd_exec_unref(struct hgd_exec *exec)
{
    if (!exec || --exec->n_refs > 0)
        return;
    hgd_charge_refund(&exec->charge);
    struct hgd_exec_disposal *disposal = &exec->client->disposal;
    *(disposal->first ? &disposal->last->next : &disposal->first) = exec;
    disposal->last = exec;
    dispose_soon(exec->client);
}

void hgd_exec_slot_clear(struct hgd_exec_slot *slot)
{
    hgd_exec_unref(slot->exec);
    hgd_record_unref(slot->refusal);
    *slot = (struct hgd_exec_slot){ .last = slot->last };
}

uint64_t hgd_exec_command_weight(const struct hgd_worker_client *client, size_t n_nodes)
{
    uint64_t n_by_length =
        hgd_worker_client_record(client)->entry->frame.n_bytes / HGD_BYTES_PER_NODE;
    return HGD_MAX(n_nodes, n_by_length) ?: 1;
}

hipError_t hgd_exec_destroy(struct hgd_worker_client *client, uint32_t handle)
{
    struct hgd_exec_slot *slot = hgd_exec_slot(client, handle);
    if (!slot) /* It may have been refused. */
        return hipSuccess;
    if (slot->exec)
        slot->exec->destruction = hgd_record_ref(hgd_worker_client_record(client));
    hgd_exec_slot_clear(slot);
    slot->last = NULL;
    return hipSuccess;
}

void hgd_execs_destroy(struct hgd_worker_client *client)
{
    if (client->exec_capacity > 0)
        dispose_soon(client);
}
