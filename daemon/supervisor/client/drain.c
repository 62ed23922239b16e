#include "daemon/supervisor/client/drain.h"

#include "daemon/supervisor/client/migration.h"
#include "daemon/supervisor/tenant/event_log.h"
#include "daemon/supervisor/tenant/tenant.h"

#define INTERVAL_MS 10
#define TIMEOUT_GRACE_MS 10000

static uv_timer_t timer;

/* What a worker's clients say about killing it. */
struct verdict {
    bool is_wanted, has_bystanders, has_unmovable;
    uint64_t kill_by_ms;
};

static bool is_bystander(const struct hgd_client *client, const struct hgd_worker_process *worker)
{
    return client->worker == worker && !client->is_stuck && client->socket >= 0;
}

static struct verdict judge(const struct hgd_worker_process *worker)
{
    struct verdict verdict = { .is_wanted = worker->has_stuck_leftover,
                               .kill_by_ms =
                                   worker->has_stuck_leftover && worker->leftover_kill_by_ms
                                       ? worker->leftover_kill_by_ms
                                       : UINT64_MAX };
    const struct hgd_client *client;
    LIST_FOREACH(client, &worker->pool->clients, pool_link) {
        if (is_bystander(client, worker)) {
            verdict.has_bystanders = true;
            verdict.has_unmovable = verdict.has_unmovable || !hgd_client_can_move(client);
        } else if (client->worker == worker && client->is_stuck) {
            verdict.is_wanted = true;
            verdict.kill_by_ms = HGD_MIN(verdict.kill_by_ms, client->kill_by_ms ?: UINT64_MAX);
        }
    }
    return verdict;
}

static void kill_worker(struct hgd_worker_process *worker)
{
    hgd_event_log_add(HGD_EVENT_WORKER, NULL, "worker %d is killed, to stop a client's work",
                      worker->pid);
    worker->is_retired = true;
    hgd_worker_process_kill(worker);
}

/* The last bystander may have left just because the stuck work has ended, so only a fresh answer
 * counts. */
static void on_rechecked(struct hgd_worker_request *request, const Hgd__WorkerResponse *response,
                         struct hgd_fds *fds)
{
    (void)response, (void)fds;
    struct hgd_worker_process *worker = HGD_CONTAINER(request, struct hgd_worker_process, recheck);
    if (worker->is_lost || worker->is_killed)
        return;
    struct verdict verdict = judge(worker);
    if (verdict.is_wanted && !verdict.has_bystanders)
        kill_worker(worker);
}

static void recheck(struct hgd_worker_process *worker)
{
    hgd_worker_request_init(&worker->recheck, HGD__WORKER_REQUEST__KIND_RECHECK, 0)->recheck = true;
    hgd_worker_process_send(worker, &worker->recheck, on_rechecked);
}

void hgd_drain_recover(void)
{
    struct hgd_worker_process *worker;
    LIST_FOREACH(worker, &hgd_worker_processes, link)
        if (worker->is_former && !worker->is_lost)
            recheck(worker);
}

/* Returns whether it has to be looked at again. */
static bool drain(struct hgd_worker_process *worker)
{
    struct verdict verdict = judge(worker);
    bool has_deadline = verdict.kill_by_ms < UINT64_MAX;
    worker->is_draining = verdict.is_wanted && (has_deadline || !verdict.has_unmovable);
    if (verdict.is_wanted && !worker->recheck.is_pending)
        recheck(worker);
    if (!worker->is_draining)
        return verdict.is_wanted;
    if (uv_now(uv_default_loop()) >= verdict.kill_by_ms) {
        kill_worker(worker);
        return false;
    }
    struct hgd_client *client;
    LIST_FOREACH(client, &worker->pool->clients, pool_link)
        if (is_bystander(client, worker) && hgd_migration_is_possible(client))
            hgd_migration_insist(client, NULL);
    return true;
}

static void drain_all(uv_timer_t *unused)
{
    (void)unused;
    bool is_pending = false;
    struct hgd_worker_process *worker;
    LIST_FOREACH(worker, &hgd_worker_processes, link)
        if (worker->pool && !worker->is_killed && !worker->is_lost)
            is_pending |= drain(worker);
    if (is_pending)
        uv_timer_start(&timer, drain_all, INTERVAL_MS, 0);
}

static void drain_soon(void)
{
    if (!timer.loop) {
        uv_timer_init(uv_default_loop(), &timer);
        uv_unref((uv_handle_t *)&timer);
    }
    uv_timer_start(&timer, drain_all, 0, 0);
}

void hgd_drain_start(struct hgd_client *stuck, bool has_timed_out)
{
    if (has_timed_out && stuck->migration.fault != hipErrorLaunchTimeOut) {
        hgd_event_log_add(HGD_EVENT_FAULT, &stuck->info, "its kernel has passed kernel-timeout");
        stuck->info.tenant->n_faults++;
        stuck->migration.fault = hipErrorLaunchTimeOut;
        stuck->kill_by_ms = stuck->kill_by_ms ?: uv_now(uv_default_loop()) + TIMEOUT_GRACE_MS;
    }
    if (stuck->is_stuck)
        return;
    stuck->is_stuck = true;
    drain_soon();
}

void hgd_drain_note_leftover(struct hgd_worker_process *worker, Hgd__Notice__Kind kind)
{
    bool has_timed_out = kind == HGD__NOTICE__KIND__TIMED_OUT;
    if (kind == HGD__NOTICE__KIND__UNSTUCK)
        worker->has_stuck_leftover = false;
    if (!has_timed_out && kind != HGD__NOTICE__KIND__UNWANTED_WORK)
        return;
    if ((has_timed_out || worker->has_evicted) && !worker->leftover_kill_by_ms)
        worker->leftover_kill_by_ms = uv_now(uv_default_loop()) + TIMEOUT_GRACE_MS;
    if (!worker->has_stuck_leftover)
        drain_soon();
    worker->has_stuck_leftover = true;
}

void hgd_drain_cancel(struct hgd_client *client)
{
    client->is_stuck = false;
    if (client->migration.fault == hipErrorLaunchTimeOut)
        client->migration.fault = hipSuccess;
    /* An eviction's deadline stays. */
    if (client->socket >= 0)
        client->kill_by_ms = 0;
}
