#include "daemon/worker/graph/instantiate.h"

#include "common/log.h"
#include "daemon/worker/client/ring_reader.h"
#include "daemon/worker/op/step.h"
#include "daemon/worker/tenant/quota.h"

#include <inttypes.h>

#define CANNOT_RUN "the graph has a node that the worker cannot run"

/* The journal keeps only the error, since the tenant is not charged for the graph. */
static void refuse_at_launch(const struct hgd_exec *exec, hipError_t err)
{
    struct hgd_worker_client *client = exec->client;
    if (!hgd_worker_client_record(client)->is_replayed) {
        Hgd__Instantiate message = HGD__INSTANTIATE__INIT;
        message.exec = exec->handle;
        message.error = err;
        Hgd__Command command = HGD__COMMAND__INIT;
        command.kind_case = HGD__COMMAND__KIND_INSTANTIATE;
        command.instantiate = &message;
        hgd_ring_reader_rewrite(client, &command);
    }
    struct hgd_exec_slot *slot = &client->execs[exec->handle];
    hgd_exec_slot_clear(slot);
    slot->refusal = hgd_record_ref(hgd_worker_client_record(client));
    slot->err = err;
}

/* A graph that is refused in an answer leaves the one that had its handle. */
static void finish(struct hgd_exec *exec, hipError_t err, const char *reason)
{
    struct hgd_worker_client *client = exec->client;
    Hgd__Reply reply = HGD__REPLY__INIT;
    reply.error = err;
    reply.reason = err ? (char *)reason : reply.reason;
    if (exec->wants_answer) {
        hgd_worker_client_reply(client, &reply);
    } else if (err && !client->has_ended) {
        hgd_log("client %" PRIu64 " has a graph that it cannot launch: %s", client->id.address,
                reason);
        refuse_at_launch(exec, err);
    }
    if (err || client->has_ended) {
        hgd_exec_unref(exec);
    } else {
        exec->instantiation = hgd_record_ref(hgd_worker_client_record(client));
        hgd_exec_slot_clear(&client->execs[exec->handle]);
        client->execs[exec->handle].exec = exec;
    }
    hgd_ring_reader_resume(client);
}

/* A cold part is left to its first launch. */
static void build_run(struct hgd_async_job *job)
{
    struct hgd_exec *exec = (struct hgd_exec *)job;
    exec->err = hipSuccess;
    for (size_t i = 0; i < exec->n_nodes && !exec->err; i++) {
        struct hgd_part *part = &exec->nodes[i].part;
        exec->building = part->device;
        if (part->has_work && !part->err && !part->is_cold && !part->vendor_graph)
            exec->err = hgd_part_build(part, &part->vendor_graph);
    }
}

/* If no one is waiting for the answer, the graph's first launch tries again. */
static void build_done(struct hgd_async_job *job)
{
    struct hgd_exec *exec = (struct hgd_exec *)job;
    hipError_t err = exec->wants_answer ? exec->err : hipSuccess;
    if (!hgd_async_job_retry_with_room(job, exec->building, err))
        finish(exec, err, "the device cannot build the graph");
}

/* Gives hipErrorNotReady if the budget ran out. A part that names memory or code which the client
 * lacks fails only if it is launched like that: in a replay, those may have gone since. */
static hipError_t check_node(struct hgd_exec *exec, size_t index, size_t *budget)
{
    const struct hgd_op *summary = &exec->cut.outline.nodes[index].op;
    struct hgd_part *part = &exec->nodes[index].part;
    if (*budget == 0)
        return hipErrorNotReady;
    if (hgd_op_is_step(summary) || !part->has_work) {
        --*budget;
        return hgd_op_is_step(summary) ? hgd_step_check(exec->client, summary) : hipSuccess;
    }
    if (!hgd_worker_client_device(exec->client, summary->device))
        return hipErrorInvalidDevice;
    if (!hgd_part_bind(part, exec->client, budget))
        return hipErrorNotReady;
    return exec->wants_answer && !hgd_worker_client_is_answered(exec->client) ? part->err
                                                                              : hipSuccess;
}

static void check(struct hgd_incremental *work)
{
    struct hgd_exec *exec = HGD_CONTAINER(work, struct hgd_exec, checking);
    size_t budget = HGD_PIECE_NODES;
    hipError_t err = exec->client->has_ended ? hipErrorDeinitialized : hipSuccess;
    while (!err && exec->n_checked < exec->n_nodes) {
        err = check_node(exec, exec->n_checked, &budget);
        exec->n_checked += !err;
    }
    if (err == hipErrorNotReady)
        hgd_incremental_schedule(work);
    else if (err)
        finish(exec, err, CANNOT_RUN);
    else
        hgd_async_job_start(&exec->job);
}

hipError_t hgd_exec_instantiate(struct hgd_worker_client *client, const Hgd__Instantiate *message,
                                struct hgd_exec *exec)
{
    if (!exec)
        return hipErrorOutOfMemory;
    exec->client = client;
    if (exec->handle >= HGD_MAX_EXECS ||
        !HGD_RESERVE(client->execs, client->exec_capacity, (size_t)exec->handle + 1)) {
        hgd_exec_unref(exec);
        return message->exec >= HGD_MAX_EXECS ? hipErrorInvalidHandle : hipErrorOutOfMemory;
    }
    exec->job = (struct hgd_async_job){ .run = build_run,
                                        .done = build_done,
                                        .lane = hgd_worker_client_lane(client, HGD_LANE_COMMAND) };
    exec->checking.run = check;
    hgd_ring_reader_pause(client);

    uint64_t weight = hgd_exec_command_weight(client, message->n_nodes);
    const char *refusal = NULL;
    if (hgd_worker_client_is_answered(client))
        hgd_worker_quota_overdraw(&exec->charge, client->tenant, HGD_QUOTA_GRAPH_NODES, weight);
    else if (!exec->err)
        refusal =
            hgd_worker_quota_take(&exec->charge, client->tenant, HGD_QUOTA_GRAPH_NODES, weight);
    if (refusal || exec->err)
        finish(exec, exec->err ?: hipErrorOutOfMemory, refusal ?: CANNOT_RUN);
    else
        check(&exec->checking);
    return hipSuccess;
}
