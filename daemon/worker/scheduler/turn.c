#include "daemon/worker/scheduler/turn.h"

#include "daemon/worker/core/dispatcher.h"
#include "daemon/worker/core/worker_response.h"
#include "daemon/worker/scheduler/hw_queue.h"
#include "daemon/worker/scheduler/late_fault.h"
#include "proto/program_limits.h"

/* While others wait, the holder may add work for this fraction of a time slice, and only so far
 * ahead of the device. */
#define QUANTUM_DIVISOR 4
#define MAX_CONTESTED_KERNELS 32
/* Its running kernel may be waiting for one that is kept back. If no one could be moved away, that
 * one goes after so many slices without progress. */
#define STALL_SLICES 50
/* A turn seems longer while other workers' slices interrupt it. */
#define SHARED_DEVICE_SLICES 5
/* With no one waiting, a kernel this long is still worth keeping newcomers away from. */
#define UNCONTESTED_SLICES 10
/* Side by side, only loading code and finding a queue wait for a kernel, and are patient. */
#define SIDE_BY_SIDE_SLICES 20
#define URGENT_NOTICE_INTERVAL_NS (5 * HGD_NS_PER_MS)
#define NOTICE_INTERVAL_NS (100 * HGD_NS_PER_MS)
#define MAX_WAITERS_NAMED 1024

static bool runs_side_by_side;
static struct hgd_worker_client *holder;
static uint64_t started_ns, progressed_ns;
static uint64_t contested_ns; /* Since when someone has waited for this turn to end, or 0. */
static uint64_t floor_ns;     /* What the last client to get a turn had used. */
/* The clients that have waiting tasks and are not held, the holder included. */
static TAILQ_HEAD(, hgd_worker_client) queued = TAILQ_HEAD_INITIALIZER(queued);
static size_t n_queued;
/* The clients that await a mapping, the earliest first. */
static TAILQ_HEAD(, hgd_worker_client) delayed = TAILQ_HEAD_INITIALIZER(delayed);
static uint64_t noticed_ns, next_look_ns;

void hgd_turns_init(bool side_by_side)
{
    runs_side_by_side = side_by_side;
}

static bool others_wait(void)
{
    return n_queued > (holder && holder->turn.is_queued);
}

static void update_queue(struct hgd_worker_client *client)
{
    struct hgd_turn_state *turn = &client->turn;
    bool belongs = !TAILQ_EMPTY(&turn->waiting) && !turn->is_held && !turn->delayed_until_ns;
    if (belongs == turn->is_queued)
        return;
    turn->is_queued = belongs;
    if (belongs) {
        TAILQ_INSERT_TAIL(&queued, client, turn.link);
        n_queued++;
    } else {
        TAILQ_REMOVE(&queued, client, turn.link);
        n_queued--;
    }
    contested_ns = others_wait() ? contested_ns ?: hgd_pass_ns : 0;
}

static void end_turn(void)
{
    float weight = hgd_weight_with_priority(holder->shares->weight, holder->shares->priority);
    holder->turn.used_ns +=
        (uint64_t)((float)(hgd_pass_ns - HGD_MIN(started_ns, hgd_pass_ns)) / weight);
    holder = NULL;
}

/* Returns false if the last client may still turn out to have faulted. */
static bool start_turn(struct hgd_worker_client *client)
{
    if (hgd_late_fault_is_possible() && client != hgd_late_fault_suspect())
        return false;
    /* Being idle saves nothing up, and time that no one else wanted is not held against it. */
    client->turn.used_ns = floor_ns =
        others_wait() ? HGD_MAX(client->turn.used_ns, floor_ns) : floor_ns;
    holder = client;
    started_ns = progressed_ns = hgd_pass_ns;
    contested_ns = others_wait() ? hgd_pass_ns : 0;
    return true;
}

static uint64_t count_running_kernels(void)
{
    uint64_t n_kernels = 0;
    const struct hgd_hw_queue *queue;
    TAILQ_FOREACH(queue, &hgd_busy_hw_queues, link)
        n_kernels += queue->n_kernels;
    return n_kernels;
}

static bool holder_may_add(void)
{
    uint64_t slice_ns = hgd_backend->time_slice_ns;
    return !others_wait() ||
           (hgd_pass_ns < started_ns + slice_ns / QUANTUM_DIVISOR &&
            count_running_kernels() < MAX_CONTESTED_KERNELS) ||
           hgd_pass_ns >= progressed_ns + STALL_SLICES * slice_ns;
}

static bool let_in(struct hgd_task *task, bool holds_turn)
{
    task->holds_turn = holds_turn;
    task->client->turn.n_turn_tasks += holds_turn;
    return true;
}

static bool try_let_in(struct hgd_task *task)
{
    struct hgd_worker_client *client = task->client;
    if (client->turn.is_held || (client->turn.delayed_until_ns && task->type->submit))
        return false;
    if (runs_side_by_side || (task->is_repeatable && task->is_transfer))
        return let_in(task, false);
    if (holder && holder->turn.n_turn_tasks == 0)
        end_turn();
    if (!holder && (n_queued > 0 || !start_turn(client)))
        return false;
    return client == holder && holder_may_add() && let_in(task, true);
}

bool hgd_turn_request(struct hgd_task *task)
{
    if (try_let_in(task))
        return true;
    TAILQ_INSERT_TAIL(&task->client->turn.waiting, task, link);
    update_queue(task->client);
    return false;
}

bool hgd_turn_try_extend(struct hgd_task *task)
{
    bool is_repeatable = task->is_repeatable;
    /* It may overwrite what the work ahead of it would read again. */
    task->is_repeatable = task->type->only_reads;
    if (try_let_in(task))
        return true;
    task->is_repeatable = is_repeatable;
    return false;
}

static struct hgd_worker_client *next_holder(void)
{
    struct hgd_worker_client *best = TAILQ_FIRST(&queued);
    struct hgd_worker_client *client;
    TAILQ_FOREACH(client, &queued, turn.link) {
        if (client->turn.used_ns <= floor_ns)
            return client;
        if (client->turn.used_ns < best->turn.used_ns)
            best = client;
    }
    return best;
}

static void end_delay(struct hgd_worker_client *client)
{
    if (client->turn.delayed_until_ns)
        TAILQ_REMOVE(&delayed, client, turn.delay_link);
    client->turn.delayed_until_ns = 0;
}

struct hgd_task *hgd_turn_next_task(void)
{
    for (struct hgd_worker_client *due;
         (due = TAILQ_FIRST(&delayed)) && due->turn.delayed_until_ns <= hgd_pass_ns;) {
        end_delay(due);
        update_queue(due);
    }
    if (holder && holder->turn.n_turn_tasks == 0)
        end_turn();
    if (n_queued == 0)
        return NULL;
    if (holder && (!holder->turn.is_queued || !holder_may_add()))
        return NULL;
    if (!holder && !runs_side_by_side && !start_turn(next_holder()))
        return NULL;
    struct hgd_worker_client *client = holder ?: TAILQ_FIRST(&queued);
    struct hgd_task *task = TAILQ_FIRST(&client->turn.waiting);
    TAILQ_REMOVE(&client->turn.waiting, task, link);
    update_queue(client);
    let_in(task, client == holder);
    return task;
}

void hgd_turn_note_progress(void)
{
    progressed_ns = hgd_pass_ns;
}

void hgd_turn_hold(struct hgd_worker_client *client, bool hold)
{
    client->turn.is_held = hold;
    update_queue(client);
}

void hgd_turn_await_mapping(struct hgd_worker_client *client)
{
    if (hgd_backend->mapping_delay_ns == 0)
        return;
    end_delay(client);
    client->turn.delayed_until_ns = hgd_now_ns() + hgd_backend->mapping_delay_ns;
    TAILQ_INSERT_TAIL(&delayed, client, turn.delay_link);
    update_queue(client);
}

static void refuse_stalled(struct hgd_worker_client *client)
{
    if (client->turn.stalled)
        client->turn.stalled->refuse(client->turn.stalled);
}

void hgd_turn_cancel(struct hgd_worker_client *client)
{
    refuse_stalled(client);
    for (struct hgd_task *task; (task = TAILQ_FIRST(&client->turn.waiting));) {
        TAILQ_REMOVE(&client->turn.waiting, task, link);
        hgd_task_end(task);
    }
    update_queue(client);
}

void hgd_turn_forget(struct hgd_worker_client *client)
{
    end_delay(client);
    if (client == holder)
        end_turn();
}

/* The queue that has gone longest without ending anything, of those that count. */
static const struct hgd_hw_queue *slowest_queue(void)
{
    const struct hgd_hw_queue *slowest = NULL;
    const struct hgd_hw_queue *queue;
    TAILQ_FOREACH(queue, &hgd_busy_hw_queues, link)
        if ((!holder || queue->client == holder) &&
            (!slowest || queue->progressed_ns < slowest->progressed_ns))
            slowest = queue;
    return slowest;
}

/* Clients on different devices have no reason to take turns. */
static bool waits_for_another_device(const struct hgd_device *device)
{
    const struct hgd_worker_client *client;
    TAILQ_FOREACH(client, &queued, turn.link)
        if (client != holder && TAILQ_FIRST(&client->turn.waiting)->device != device)
            return true;
    return false;
}

static bool is_long(const struct hgd_hw_queue *queue)
{
    const struct hgd_device *device = queue->device;
    uint64_t slice_ns =
        hgd_backend->time_slice_ns * (device->has_other_workers ? SHARED_DEVICE_SLICES : 1);
    bool is_contested = contested_ns && holder;
    if (is_contested && hgd_n_devices > 1 && waits_for_another_device(device))
        return true;
    /* A dispatcher that was descheduled or blocked as it submitted says nothing about the work. */
    if (hgd_pass_ns < queue->delayed_ns + slice_ns)
        return false;
    /* The time for which its tenant was throttled, or the device held, is no part of it. */
    if (is_contested)
        return hgd_pass_ns >= HGD_MAX(contested_ns, device->busy_since_ns) + slice_ns ||
               hgd_pass_ns >= queue->progressed_ns + slice_ns;
    if (runs_side_by_side)
        return hgd_pass_ns >=
               queue->progressed_ns + hgd_backend->time_slice_ns * SIDE_BY_SIDE_SLICES;
    bool keeps_code_out = device->exclusive.n_awaited > 0;
    return hgd_pass_ns >=
           queue->progressed_ns + slice_ns * (keeps_code_out ? 1 : UNCONTESTED_SLICES);
}

static bool is_blocked(const struct hgd_device *device)
{
    return device->exclusive.n_awaited > 0 || device->n_busy_hw_queues >= device->info.n_queues;
}

static bool waits_for(const struct hgd_worker_client *client, const struct hgd_hw_queue *queue)
{
    return client != queue->client && !client->has_ended && client->n_busy_hw_queues == 0 &&
           (client->turn.is_queued || client->turn.stalled ||
            (is_blocked(queue->device) && hgd_worker_client_has_work(client)));
}

/* A client cannot move while the supervisor waits for such a step. */
static void skip_waiting_steps(struct hgd_worker_client *client)
{
    refuse_stalled(client);
    struct hgd_task *task = TAILQ_FIRST(&client->turn.waiting);
    while (task && !task->type->starts_in_turn)
        task = TAILQ_NEXT(task, link);
    if (task) {
        TAILQ_REMOVE(&client->turn.waiting, task, link);
        update_queue(client);
        hgd_task_end(task);
    }
}

void hgd_turns_poll(void)
{
    if (hgd_pass_ns < next_look_ns || !hgd_hw_queues_are_busy())
        return;
    next_look_ns = hgd_pass_ns + hgd_backend->time_slice_ns / 16;
    const struct hgd_hw_queue *queue = slowest_queue();
    bool has_long_turn = queue && is_long(queue);
    if (!has_long_turn && !(queue && contested_ns && hgd_backend->n_concurrent_processes > 1))
        return;
    bool is_urgent = has_long_turn && (n_queued > 0 || is_blocked(queue->device));
    if (hgd_pass_ns < noticed_ns + (is_urgent ? URGENT_NOTICE_INTERVAL_NS : NOTICE_INTERVAL_NS))
        return;
    noticed_ns = hgd_pass_ns;

    uint64_t waiters[MAX_WAITERS_NAMED];
    Hgd__Notice notice = HGD__NOTICE__INIT;
    notice.kind = has_long_turn ? HGD__NOTICE__KIND__LONG_TURN : HGD__NOTICE__KIND__CONTESTED;
    notice.client = queue->client->id.address;
    notice.waiters = waiters;
    struct hgd_worker_client *client;
    LIST_FOREACH(client, &hgd_worker_clients, link)
        if (waits_for(client, queue) && notice.n_waiters < MAX_WAITERS_NAMED)
            waiters[notice.n_waiters++] = client->id.address;
    hgd_worker_notify(&notice, -1);
    LIST_FOREACH(client, &hgd_worker_clients, link)
        if (has_long_turn && waits_for(client, queue))
            skip_waiting_steps(client);
}

bool hgd_turns_are_needed(void)
{
    return !runs_side_by_side && LIST_NEXT(LIST_FIRST(&hgd_worker_clients), link);
}

bool hgd_turns_are_contested(void)
{
    return n_queued > 0 || !TAILQ_EMPTY(&delayed);
}
