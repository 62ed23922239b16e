#include "daemon/worker/graph/launch.h"

#include "daemon/worker/client/ring_reader.h"
#include "daemon/worker/client/timeline.h"
#include "daemon/worker/graph/exec.h"
#include "daemon/worker/op/step.h"
#include "daemon/worker/resource/module.h"
#include "daemon/worker/scheduler/hw_queue.h"

#include <assert.h>
#include <stdlib.h>

/* One launch of a part, or the end of a launch of several. */
struct part_launch {
    struct hgd_task task;
    struct hgd_exec *exec;
    struct hgd_part *part;
    struct hgd_patches patches;
    struct hgd_vendor_graph *vendor_graph;
    hipError_t build_error;
    unsigned n_bindings;
    struct hgd_incremental preparing;
};

/* A launch whose tasks are being made. */
struct layout {
    struct hgd_exec *exec;
    uint32_t stream;
    int priority;
    struct hgd_task *end;
    size_t n_nodes; /* That have their tasks. */
};

/* A launch of many parts. None of its tasks may start before the journal has the whole command, so
 * they are made piece by piece, and then let go piece by piece. */
struct large_launch {
    struct hgd_incremental work;
    struct layout layout;
    struct hgd_task_list tasks;
};

struct rebuild {
    struct hgd_async_job job;
    struct part_launch *launch;
    struct hgd_vendor_graph *vendor_graph;
    hipError_t err;
};

static void rebuild_run(struct hgd_async_job *job)
{
    struct rebuild *rebuild = (struct rebuild *)job;
    rebuild->err = hgd_part_build(rebuild->launch->part, &rebuild->vendor_graph);
}

static void rebuild_done(struct hgd_async_job *job)
{
    struct rebuild *rebuild = (struct rebuild *)job;
    struct part_launch *launch = rebuild->launch;
    launch->part->vendor_graph = rebuild->vendor_graph;
    launch->part->is_cold &= rebuild->err == hipErrorOutOfMemory;
    launch->build_error = rebuild->err;
    hgd_modules_unpin(launch->task.client);
    hgd_task_resume(&launch->task);
    free(rebuild);
}

static bool start_rebuilding(struct part_launch *launch)
{
    struct hgd_worker_client *client = launch->task.client;
    struct rebuild *rebuild = malloc(sizeof *rebuild);
    if (!rebuild) {
        launch->build_error = hipErrorOutOfMemory;
        return false;
    }
    *rebuild =
        (struct rebuild){ .job = { .run = rebuild_run,
                                   .done = rebuild_done,
                                   .lane = hgd_worker_client_lane(client, HGD_LANE_COMMAND) },
                          .launch = launch };
    hgd_modules_pin(client);
    hgd_task_suspend(&launch->task);
    if (launch->part->is_cold)
        hgd_async_job_start_exclusive(&rebuild->job, launch->part->device, true);
    else
        hgd_async_job_start(&rebuild->job);
    return true;
}

/* Later launches have the changes that a skipped one carried. */
static bool bring_up_to_date(struct part_launch *launch)
{
    const struct hgd_worker_client *client = launch->task.client;
    /* Memory that goes meanwhile starts the binding again, so its pieces grow until one is enough.
     */
    size_t budget = (size_t)HGD_PIECE_NODES << HGD_MIN(launch->n_bindings, 32);
    if (!hgd_part_apply(launch->part, client, &launch->patches, &budget))
        return false;
    if (client->skips_work || hgd_part_is_checked(launch->part, client))
        return true;
    if (!hgd_part_bind(launch->part, client, &budget))
        return false;
    launch->n_bindings++;
    return hgd_part_is_checked(launch->part, client);
}

static void go_on_preparing(struct hgd_incremental *work)
{
    hgd_task_resume(&HGD_CONTAINER(work, struct part_launch, preparing)->task);
}

static bool prepare_launch(struct hgd_task *task)
{
    struct part_launch *launch = (struct part_launch *)task;
    const struct hgd_part *part = launch->part;
    if ((launch->patches.n > 0 || !hgd_part_is_checked(part, task->client)) &&
        !bring_up_to_date(launch)) {
        hgd_task_suspend(task);
        launch->preparing = (struct hgd_incremental){ .run = go_on_preparing };
        hgd_incremental_schedule(&launch->preparing);
        return false;
    }
    return part->vendor_graph || part->err || launch->build_error || task->client->skips_work ||
           !start_rebuilding(launch);
}

static hipError_t submit_launch(struct hgd_task *task)
{
    struct part_launch *launch = (struct part_launch *)task;
    struct hgd_part *part = launch->part;
    task->n_kernels = (uint32_t)part->n_kernels;
    hipError_t err = part->err ?: launch->build_error;
    launch->build_error = hipSuccess; /* If it is tried again, so is the building. */
    return err ?: hgd_part_submit(part, task->queue->handle, &launch->vendor_graph);
}

static void end_launch(struct hgd_task *task)
{
    struct part_launch *launch = (struct part_launch *)task;
    assert(launch->patches.n == 0);
    hgd_vendor_graph_unref(launch->vendor_graph);
    struct hgd_exec_slot *slot = &task->client->execs[launch->exec->handle];
    if (slot->last == task)
        slot->last = NULL;
    hgd_exec_unref(launch->exec);
}

/* With no part, or one without work, it is a marker. */
static hipError_t launch_new(struct hgd_exec *exec, struct hgd_part *part, size_t n_edges,
                             struct hgd_task **out)
{
    static const struct hgd_task_type working = { .submit = submit_launch,
                                                  .prepare = prepare_launch,
                                                  .end = end_launch,
                                                  .shares_signal = true,
                                                  .awaits_room = true,
                                                  .is_launch = true };
    static const struct hgd_task_type idle = { .end = end_launch };
    bool works = part && part->has_work;
    struct part_launch *launch =
        hgd_task_new(exec->client, works ? &working : &idle, sizeof *launch, n_edges);
    if (!launch)
        return hipErrorOutOfMemory;
    exec->n_refs++;
    launch->exec = exec;
    launch->part = part;
    launch->vendor_graph = NULL;
    launch->build_error = hipSuccess;
    launch->n_bindings = 0;
    launch->patches = works ? hgd_part_take_patches(part) : (struct hgd_patches){ 0 };
    launch->task.device = works ? part->device : NULL;
    launch->task.n_kernels = works ? (uint32_t)part->n_kernels : 0;
    launch->task.forecast = works ? &part->forecast : NULL;
    launch->task.width = works ? part->width : 0;
    *out = &launch->task;
    return hipSuccess;
}

static void follow_past(struct hgd_task *task, const struct hgd_exec *exec, uint32_t stream)
{
    hgd_task_follow(task, hgd_timeline_last(&exec->client->streams, stream));
    hgd_task_follow(task, exec->client->execs[exec->handle].last);
}

static hipError_t launch_node(struct hgd_exec *exec, size_t index, uint32_t stream, int priority,
                              struct hgd_progress *progress)
{
    const struct hgd_flat *outline = &exec->cut.outline;
    const struct hgd_flat_node *outlined = &outline->nodes[index];
    struct hgd_outline_node *node = &exec->nodes[index];
    assert(node);
    size_t n_edges = outlined->n_deps ?: 2;
    hipError_t err;
    if (progress->state == HGD_TASK_ENDED)
        err = launch_new(exec, NULL, n_edges, &node->task);
    else if (hgd_op_is_step(&outlined->op))
        err = hgd_step_new(exec->client, &outlined->op, n_edges, progress, &node->task);
    else
        err = launch_new(exec, &node->part, n_edges, &node->task);
    if (err)
        return err;
    hgd_task_adopt(node->task, progress);
    node->task->update = hgd_record_ref(node->update);
    node->task->priority = priority;
    if (outlined->n_deps == 0)
        follow_past(node->task, exec, stream);
    for (uint32_t i = 0; i < outlined->n_deps; i++)
        hgd_task_follow(node->task, exec->nodes[hgd_flat_deps(outline, index)[i]].task);
    return hipSuccess;
}

/* The last worker was cut short as it ended this launch, which was the last to hold its graph. */
static hipError_t end_without_graph(struct hgd_worker_client *client, uint32_t stream)
{
    struct hgd_task *task = hgd_task_new(client, &hgd_marker, sizeof *task, 0);
    if (!task)
        return hipErrorOutOfMemory;
    task->record = hgd_record_ref(hgd_worker_client_record(client));
    hgd_task_append_to_stream(task, stream);
    return hipSuccess;
}

/* Makes the end of a launch, unless its one part is that. */
static hipError_t begin(struct layout *layout)
{
    struct hgd_exec *exec = layout->exec;
    if (exec->n_nodes == 1 && !hgd_op_is_step(&exec->cut.outline.nodes[0].op))
        return hipSuccess;
    hipError_t err = launch_new(exec, NULL, exec->n_unawaited ?: 2, &layout->end);
    if (err)
        return err;
    layout->end->record = hgd_record_ref(hgd_worker_client_record(exec->client));
    if (exec->n_nodes == 0)
        follow_past(layout->end, exec, layout->stream);
    return hipSuccess;
}

static hipError_t add_nodes(struct layout *layout, size_t n_wanted)
{
    struct hgd_exec *exec = layout->exec;
    struct hgd_progress *progress =
        hgd_record_tasks(hgd_worker_client_record(exec->client), exec->n_nodes, n_wanted);
    if (!progress)
        return hipErrorOutOfMemory;
    for (; layout->n_nodes < n_wanted; layout->n_nodes++) {
        size_t i = layout->n_nodes;
        hipError_t err = launch_node(exec, i, layout->stream, layout->priority, &progress[i]);
        if (err)
            return err;
        if (layout->end && !exec->nodes[i].is_awaited)
            hgd_task_follow(layout->end, exec->nodes[i].task);
    }
    return hipSuccess;
}

static void finish(const struct layout *layout)
{
    struct hgd_worker_client *client = layout->exec->client;
    struct hgd_task *end = layout->end ?: layout->exec->nodes[0].task;
    client->execs[layout->exec->handle].last = end;
    hgd_task_append_to_stream(end, layout->stream);
    client->usage.n_graph_launches += !hgd_worker_client_record(client)->is_replayed;
}

static void withhold(struct large_launch *large, struct hgd_task *task)
{
    hgd_task_suspend_new(task);
    TAILQ_INSERT_TAIL(&large->tasks, task, link);
}

static void release_piece(struct hgd_incremental *work)
{
    struct large_launch *large = (struct large_launch *)work;
    for (size_t i = 0; i < HGD_PIECE_TASKS && !TAILQ_EMPTY(&large->tasks); i++) {
        struct hgd_task *task = TAILQ_FIRST(&large->tasks);
        TAILQ_REMOVE(&large->tasks, task, link);
        hgd_task_resume(task);
    }
    if (TAILQ_EMPTY(&large->tasks))
        free(large);
    else
        hgd_incremental_schedule(work);
}

static void lay_out_piece(struct hgd_incremental *work)
{
    struct large_launch *large = (struct large_launch *)work;
    struct layout *layout = &large->layout;
    const struct hgd_exec *exec = layout->exec;
    struct hgd_worker_client *client = exec->client;
    size_t first = layout->n_nodes;
    hipError_t err = client->has_ended
                         ? hipErrorDeinitialized
                         : add_nodes(layout, HGD_MIN(exec->n_nodes, first + HGD_PIECE_TASKS));
    for (size_t i = first; i < layout->n_nodes; i++)
        withhold(large, exec->nodes[i].task);
    if (err)
        hgd_worker_client_fail(client, err, "its graph launch was refused");
    else if (layout->n_nodes == exec->n_nodes)
        finish(layout);
    if (err || layout->n_nodes == exec->n_nodes) {
        work->run = release_piece;
        hgd_ring_reader_resume(client);
    }
    hgd_incremental_schedule(work);
}

static hipError_t start_large(const struct layout *layout)
{
    struct large_launch *large = malloc(sizeof *large);
    if (!large)
        return hipErrorOutOfMemory;
    *large = (struct large_launch){ .work.run = lay_out_piece, .layout = *layout };
    TAILQ_INIT(&large->tasks);
    withhold(large, layout->end);
    hgd_ring_reader_pause(layout->exec->client);
    hgd_incremental_schedule(&large->work);
    return hipSuccess;
}

hipError_t hgd_exec_launch(struct hgd_worker_client *client, uint32_t handle, uint32_t stream,
                           int priority)
{
    const struct hgd_exec_slot *slot = hgd_exec_slot(client, handle);
    struct hgd_exec *exec = slot ? slot->exec : NULL;
    bool is_replayed = hgd_worker_client_record(client)->is_replayed;
    if (!exec && slot && slot->refusal)
        return slot->err;
    if (!exec)
        return is_replayed ? end_without_graph(client, stream) : hipErrorInvalidHandle;

    struct layout layout = { .exec = exec, .stream = stream, .priority = priority };
    hipError_t err = begin(&layout);
    /* A replayed one may have the host step that the client is about to say is done. */
    if (!err && exec->n_nodes > HGD_PIECE_TASKS && !is_replayed)
        return start_large(&layout);
    err = err ?: add_nodes(&layout, exec->n_nodes);
    if (!err)
        finish(&layout);
    return err;
}
