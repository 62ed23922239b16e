/* Instantiated graphs, and the handles by which a client names them. */
#pragma once

#include "daemon/worker/graph/part.h"
#include "daemon/worker/scheduler/async_job.h"
#include "graph/parts.h"

/* The order of launches belongs to the handle, so that it outlasts a graph's replacement. */
struct hgd_exec_slot {
    struct hgd_exec *exec;
    struct hgd_task *last; /* The end of the latest launch. */
    /* In place of a graph that was refused without an answer. */
    struct hgd_record *refusal;
    hipError_t err;
};

struct hgd_outline_node {
    struct hgd_part part;      /* Unused for a step. */
    bool is_awaited;           /* By another node. */
    struct hgd_record *update; /* The one that gave a step its operation, if any. */
    struct hgd_task *task;     /* While a launch is being laid out. */
};

struct hgd_exec {
    struct hgd_async_job job;
    struct hgd_incremental checking;
    struct hgd_worker_client *client;
    uint32_t handle;
    size_t n_refs;
    struct hgd_record *instantiation, *destruction;
    bool wants_answer;
    hipError_t err;                    /* Of laying it out or building it. */
    const struct hgd_device *building; /* Where that has failed. */
    struct hgd_charge charge;
    struct hgd_parts cut;
    struct hgd_outline_node *nodes;
    size_t n_nodes, n_unawaited;
    size_t n_checked, n_released;
    struct hgd_exec *next; /* Among those to dispose of. */
};

/* Any thread. Lays a graph out, and notes a failure in `err`. NULL if memory ran out. */
struct hgd_exec *hgd_exec_new(const Hgd__Instantiate *message, const uint8_t *ordinals);
/* Any thread, for one that has no client yet. Accepts NULL. */
void hgd_exec_free(struct hgd_exec *exec);
/* For one that has. Accepts NULL. */
void hgd_exec_unref(struct hgd_exec *exec);

/* NULL if the handle has never been used. */
static inline struct hgd_exec_slot *hgd_exec_slot(const struct hgd_worker_client *client,
                                                  uint32_t handle)
{
    return handle < client->exec_capacity ? &client->execs[handle] : NULL;
}

/* Lets go of its graph or its refusal. */
void hgd_exec_slot_clear(struct hgd_exec_slot *slot);

/* What the command in hand, which has so many nodes, counts as in its tenant's limit. */
uint64_t hgd_exec_command_weight(const struct hgd_worker_client *client, size_t n_nodes);

/* Launches that were sent still run. */
hipError_t hgd_exec_destroy(struct hgd_worker_client *client, uint32_t handle);
/* For a client that has ended. It is referenced until its graphs are gone. */
void hgd_execs_destroy(struct hgd_worker_client *client);
