#include "daemon/worker/scheduler/hw_queue.h"

#include "daemon/worker/core/dispatcher.h"
#include "daemon/worker/core/trace.h"
#include "daemon/worker/scheduler/late_fault.h"

#include "common/log.h"
#include <stdlib.h>

/* One signal does for no more than so much work. */
#define MAX_UNSIGNALLED 64
/* Each takes one of a GPU's few hardware queues, or a context, for good. */
#define MAX_MASKED_QUEUES 64
/* Work is late if it reaches the device this fraction of a time slice after its pass began. */
#define DELAY_DIVISOR 4

struct hgd_hw_queue_list hgd_busy_hw_queues = TAILQ_HEAD_INITIALIZER(hgd_busy_hw_queues);

static hgd_device_fault_handler *on_fault;
static bool owes_signals;

void hgd_hw_queues_set_fault_handler(hgd_device_fault_handler *handler)
{
    on_fault = handler;
}

static void fail(const struct hgd_hw_queue *queue, hipError_t fault)
{
    on_fault(hgd_backend->process_fault ? NULL : queue->device, fault);
}

void hgd_hw_queue_check_health(struct hgd_hw_queue *queue)
{
    queue->checked_ns = hgd_pass_ns;
    hipError_t fault = hgd_backend->health(queue->handle);
    if (fault)
        fail(queue, fault);
}

void hgd_hw_queues_check_process(void)
{
    hipError_t fault = hgd_backend->process_fault ? hgd_backend->process_fault() : hipSuccess;
    if (fault)
        on_fault(NULL, fault);
}

static void signal_end(struct hgd_hw_queue *queue, bool is_midway)
{
    if (queue->n_signalled == queue->n_submitted)
        return;
    queue->n_signalled = queue->n_submitted;
    __auto_type signal =
        is_midway && hgd_backend->signal_midway ? hgd_backend->signal_midway : hgd_backend->signal;
    hipError_t err = signal(queue->handle, queue->n_submitted);
    if (err) /* We could never tell when its memory is safe to reuse. */
        fail(queue, err);
    uint64_t now_ns = hgd_now_ns();
    if (now_ns >= queue->submitted_ns + hgd_backend->time_slice_ns / DELAY_DIVISOR)
        queue->delayed_ns = now_ns;
}

static struct hgd_work_stats *stats_of(const struct hgd_hw_queue *queue)
{
    return &queue->client->per_device[queue->device->ordinal].stats;
}

static void retry(struct hgd_room_need *need)
{
    hgd_task_resume(HGD_CONTAINER(need, struct hgd_task, need));
}

/* Returns true if the task is to start afresh, once the device has more room. */
static bool await_room(struct hgd_task *task, hipError_t err)
{
    if (err != hipErrorOutOfMemory ||
        !hgd_room_await(&task->need, task->client->id.address, task->device, retry))
        return false;
    task->queue = NULL;
    hgd_task_set_state(task, HGD_TASK_WAITING);
    hgd_task_suspend(task);
    return true;
}

static void refuse(struct hgd_worker_client *client, hipError_t err, const char *cause)
{
    /* Neighbours may have filled the device, which must not cost it its memory. */
    if (err == hipErrorOutOfMemory || err == hipErrorLaunchOutOfResources)
        hgd_worker_client_lose_work(client, err);
    else
        hgd_worker_client_fail(client, err, cause);
}

/* These two return false if the task has to wait for room instead. */
static bool submit(struct hgd_hw_queue *queue, struct hgd_task *task)
{
    /* Before the driver hears of it. */
    hgd_task_set_state(task, task->is_repeatable ? HGD_TASK_REPEATABLE : HGD_TASK_BEGUN);
    /* Refused work keeps its place too: part of it may have been queued. */
    hipError_t err = task->type->submit(task);
    if (task->type->awaits_room && await_room(task, err))
        return false;
    if (err) {
        hgd_hw_queue_check_health(queue);
        refuse(task->client, err, "its work could not be launched");
    }
    queue->n_submitted++;
    queue->submitted_ns = hgd_pass_ns;
    queue->n_queued++;
    queue->n_kernels += task->n_kernels;
    stats_of(queue)->n_kernels += task->n_kernels;
    owes_signals = true;

    struct hgd_fair_share *share = hgd_worker_client_share(task->client, queue->device);
    uint32_t width = hgd_fair_share_width(share, task->width);
    if (width > queue->width) {
        hgd_fair_share_change(share, width - queue->width, 0);
        queue->width = width;
    }
    return true;
}

static bool append(struct hgd_hw_queue *queue, struct hgd_task *task)
{
    task->queue = queue;
    if (task->type->submit && !submit(queue, task))
        return false;
    task->sequence = queue->n_submitted;
    task->is_listed = true;
    TAILQ_INSERT_TAIL(&queue->tasks, task, link);
    hgd_task_note_queued(task);
    return true;
}

void hgd_hw_queue_extend(struct hgd_hw_queue *queue, struct hgd_task *task)
{
    if (task->type->submit) {
        const struct hgd_task *last = TAILQ_LAST(&queue->tasks, hgd_task_list);
        const struct hgd_edge *edge = last->followers;
        if (!last->type->shares_signal ||
            (last->type->shares_only_with_alike && task->type != last->type) || !edge ||
            edge->after != task || edge->next ||
            queue->n_submitted - queue->n_signalled >= MAX_UNSIGNALLED ||
            hgd_worker_client_share(task->client, task->device)->is_enforced)
            signal_end(queue, true);
    }
    (void)append(queue, task);
}

/* A new queue is idle. */
static hipError_t queue_new(struct hgd_device *device, struct hgd_partition *partition,
                            enum hgd_priority priority)
{
    struct hgd_hw_queue *queue =
        device->n_hw_queues < HGD_MAX_HW_QUEUES ? calloc(1, sizeof *queue) : NULL;
    if (!queue)
        return hipErrorOutOfMemory;
    hipError_t err = partition->mask
                         ? hgd_backend->masked_queue_new(partition->handle, priority,
                                                         partition->mask, &queue->handle)
                         : hgd_backend->queue_new(partition->handle, priority, &queue->handle);
    if (err) {
        free(queue);
        return err;
    }
    queue->device = device;
    queue->partition = partition;
    queue->priority = priority;
    queue->index = device->n_hw_queues++;
    TAILQ_INIT(&queue->tasks);
    TAILQ_INSERT_HEAD(&partition->idle_queues[priority], queue, link);
    return hipSuccess;
}

/* A driver does extra work to order a graph that moves from one stream to another. So a client
 * keeps to its last queue, and takes another's only when there are nearly as many as are of use. */
static hipError_t choose_queue(struct hgd_worker_client *client, struct hgd_fair_share *share,
                               enum hgd_priority priority, struct hgd_hw_queue **out)
{
    *out = client->last_queue;
    if (*out && !(*out)->client && (*out)->partition == share->partition &&
        (*out)->priority == priority)
        return hipSuccess;

    __auto_type idle = &share->partition->idle_queues[priority];
    const struct hgd_device *device = share->device;
    bool wants_new = TAILQ_EMPTY(idle) || (TAILQ_FIRST(idle)->last_client &&
                                           device->n_hw_queues < device->info.n_queues * 3 / 4);
    hipError_t err = wants_new ? queue_new(share->device, share->partition, priority) : hipSuccess;
    *out = TAILQ_FIRST(idle);
    return *out ? hipSuccess : err;
}

/* NULL if there is none to be had, and then the mask has no effect from now on. */
static struct hgd_hw_queue *choose_masked(struct hgd_device *device,
                                          struct hgd_partition *partition,
                                          enum hgd_priority priority)
{
    __auto_type idle = &partition->idle_queues[priority];
    if (!TAILQ_EMPTY(idle))
        return TAILQ_FIRST(idle);
    if (device->n_masked_hw_queues < MAX_MASKED_QUEUES && !queue_new(device, partition, priority)) {
        device->n_masked_hw_queues++;
    } else {
        hgd_log(
            "device %u has no stream for a mask of compute units, so that work may use them all",
            device->ordinal);
        partition->mask = NULL;
    }
    return TAILQ_FIRST(idle);
}

static void list_as_idle(struct hgd_hw_queue *queue)
{
    __auto_type idle = &queue->partition->idle_queues[queue->priority];
    if (queue->last_client)
        TAILQ_INSERT_TAIL(idle, queue, link);
    else
        TAILQ_INSERT_HEAD(idle, queue, link);
}

void hgd_hw_queues_forget(const struct hgd_worker_client *client)
{
    struct hgd_hw_queue *queue = client->last_queue;
    if (!queue || queue->last_client != client)
        return;
    queue->last_client = NULL;
    if (!queue->client) {
        TAILQ_REMOVE(&queue->partition->idle_queues[queue->priority], queue, link);
        list_as_idle(queue);
    }
}

static uint64_t read_shared_clock(struct hgd_device *device)
{
    if (device->n_busy_hw_queues > 0)
        device->shared_clock_ns +=
            (hgd_pass_ns - device->shared_clock_at_ns) / device->n_busy_hw_queues;
    device->shared_clock_at_ns = hgd_pass_ns;
    return device->shared_clock_ns;
}

static void charge_time(struct hgd_hw_queue *queue)
{
    uint64_t shared_clock_ns = read_shared_clock(queue->device);
    stats_of(queue)->device_ns += shared_clock_ns - queue->shared_clock_ns;
    queue->shared_clock_ns = shared_clock_ns;
}

static void release(struct hgd_hw_queue *queue)
{
    struct hgd_fair_share *share = hgd_worker_client_share(queue->client, queue->device);
    charge_time(queue);
    hgd_fair_share_change(share, -(int64_t)queue->width, 0);
    share->n_hw_queues--;
    queue->client->n_busy_hw_queues--;
    queue->width = 0;
    queue->client = NULL;
    queue->device->n_busy_hw_queues--;
    TAILQ_REMOVE(&hgd_busy_hw_queues, queue, link);
    list_as_idle(queue);
}

void hgd_hw_queue_start_chain(struct hgd_task *task, struct hgd_fair_share *share,
                              enum hgd_priority priority)
{
    struct hgd_worker_client *client = task->client;
    if (!hgd_task_prepare(task))
        return;
    struct hgd_partition *partition = hgd_task_partition(task, share);
    struct hgd_hw_queue *queue = partition->mask && !client->skips_work
                                     ? choose_masked(share->device, partition, priority)
                                     : NULL;
    hipError_t err =
        client->skips_work || queue ? hipSuccess : choose_queue(client, share, priority, &queue);
    if (share->device->n_hw_queues < HGD_MAX_HW_QUEUES && await_room(task, err))
        return;
    if (err)
        refuse(client, err, "the device has no stream for it");
    if (err || !queue) {
        hgd_task_end(task);
        return;
    }

    TAILQ_REMOVE(&queue->partition->idle_queues[priority], queue, link);
    TAILQ_INSERT_TAIL(&hgd_busy_hw_queues, queue, link);
    queue->shared_clock_ns = read_shared_clock(queue->device);
    if (queue->device->n_busy_hw_queues++ == 0)
        queue->device->busy_since_ns = hgd_pass_ns;
    share->n_hw_queues++;
    client->n_busy_hw_queues++;
    queue->checked_ns = queue->progressed_ns = hgd_pass_ns;
    queue->client = client;
    hgd_hw_queues_forget(client);
    queue->last_client = client;
    client->last_queue = queue;
    if (!append(queue, task))
        release(queue);
}

static struct hgd_task *first_ended(const struct hgd_hw_queue *queue, uint32_t progress)
{
    struct hgd_task *task = TAILQ_FIRST(&queue->tasks);
    return task && (int32_t)(progress - task->sequence) >= 0 ? task : NULL;
}

bool hgd_hw_queue_reap(struct hgd_hw_queue *queue)
{
    uint32_t progress = hgd_backend->progress(queue->handle);
    const struct hgd_task *first = first_ended(queue, progress);
    if (!first)
        return false;
    hgd_hw_queues_check_process();
    if (first->forecast)
        hgd_forecast_learn(first->forecast, hgd_pass_ns - queue->progressed_ns,
                           hgd_pass_follows_sleep);
    Hgd__Span *span = hgd_trace_add_span(queue->client->id.address, queue->device->ordinal,
                                         queue->index, queue->progressed_ns);
    for (struct hgd_task *task; (task = first_ended(queue, progress));) {
        TAILQ_REMOVE(&queue->tasks, task, link);
        queue->n_queued -= task->type->submit != NULL;
        queue->n_kernels -= task->n_kernels;
        if (task->type->is_launch)
            hgd_work_stats_add_latency(stats_of(queue), hgd_pass_ns - task->created_ns);
        if (task->type->is_launch && !task->is_repeatable)
            hgd_late_fault_note_end(task->client);
        if (span) {
            span->n_launches += task->type->is_launch;
            span->n_kernels += task->n_kernels;
        }
        if (TAILQ_EMPTY(&queue->tasks)) /* First, as the last task may take its client with it. */
            release(queue);
        hgd_task_end(task);
    }
    if (queue->client)
        hgd_task_retry_followers(TAILQ_LAST(&queue->tasks, hgd_task_list));
    queue->checked_ns = queue->progressed_ns = hgd_pass_ns;
    return true;
}

uint64_t hgd_hw_queues_quiet_until_ns(void)
{
    uint64_t until_ns = hgd_hw_queues_are_busy() ? UINT64_MAX : 0;
    const struct hgd_hw_queue *queue;
    TAILQ_FOREACH(queue, &hgd_busy_hw_queues, link) {
        const struct hgd_forecast *forecast = TAILQ_FIRST(&queue->tasks)->forecast;
        if (!forecast)
            return 0;
        until_ns = HGD_MIN(until_ns, queue->progressed_ns + hgd_forecast_ns(forecast));
    }
    return until_ns;
}

void hgd_hw_queues_charge_time(void)
{
    struct hgd_hw_queue *queue;
    TAILQ_FOREACH(queue, &hgd_busy_hw_queues, link)
        charge_time(queue);
}

/* A signal costs a GPU's driver half as much as a launch. While a client's launches keep coming,
 * the next pass can do it. */
static bool expects_more(const struct hgd_hw_queue *queue)
{
    return queue->submitted_ns == hgd_pass_ns && !hgd_backend->wakes &&
           queue->client->reader.backlog_ns == hgd_pass_ns &&
           TAILQ_LAST(&queue->tasks, hgd_task_list)->type->shares_signal;
}

void hgd_hw_queues_signal(void)
{
    if (!owes_signals)
        return;
    owes_signals = false;
    struct hgd_hw_queue *queue;
    TAILQ_FOREACH(queue, &hgd_busy_hw_queues, link) {
        if (expects_more(queue))
            owes_signals = true;
        else
            signal_end(queue, false);
    }
}
