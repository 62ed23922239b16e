#include "daemon/supervisor/monitor/stats.h"

#include "daemon/supervisor/base/machine.h"
#include "daemon/supervisor/client/client.h"
#include "daemon/supervisor/client/client_state.h"
#include "daemon/supervisor/memory/kept_allocation.h"
#include "daemon/supervisor/monitor/trace.h"
#include "daemon/supervisor/tenant/tenant_state.h"

#define TIMEOUT_MS 2000

STAILQ_HEAD(waiters, hgd_stats_waiter);
/* One that comes during a round might miss what has happened since, so it waits for the next. */
static struct waiters current = STAILQ_HEAD_INITIALIZER(current);
static struct waiters next = STAILQ_HEAD_INITIALIZER(next);
static uv_timer_t timer;

static void add_work_stats(struct hgd_client *client, const Hgd__WorkStats *message)
{
    if (message->device >= hgd_machine->n_devices || message->n_numbers != HGD_WORK_STATS_NUMBERS)
        return;
    const struct hgd_work_stats *stats = (const struct hgd_work_stats *)message->numbers;
    uint64_t *sums = (uint64_t *)&client->info.tenant->devices[message->device].stats;
    for (size_t i = 0; i < HGD_WORK_STATS_NUMBERS; i++)
        sums[i] += message->numbers[i];
    client->usage.n_kernels += stats->n_kernels;
    client->usage.device_ns += stats->device_ns;
}

void hgd_stats_add(const struct hgd_worker_process *worker, const Hgd__WorkerResponse *response)
{
    for (size_t i = 0; i < response->n_usage; i++) {
        const Hgd__Usage *usage = response->usage[i];
        struct hgd_client *client = hgd_client_find(usage->client);
        if (!client || client->worker != worker)
            continue;
        client->usage.n_commands += usage->n_commands;
        client->usage.n_command_bytes += usage->n_command_bytes;
        client->usage.n_graph_launches += usage->n_graph_launches;
        client->info.tenant->n_graph_launches += usage->n_graph_launches;
        uint64_t now_ms = uv_now(uv_default_loop());
        uint64_t active_ms =
            usage->has_work ? now_ms : HGD_MIN(usage->active_ns / HGD_NS_PER_MS, now_ms);
        /* Commands alone may be those of its journal, after a move. */
        if (usage->has_work || usage->n_stats > 0)
            client->usage.active_ms = HGD_MAX(client->usage.active_ms, active_ms);
        for (size_t k = 0; k < usage->n_stats; k++)
            add_work_stats(client, usage->stats[k]);
        hgd_client_save(client);
        hgd_tenant_save(client->info.tenant);
    }
    hgd_trace_add(worker, response);
}

static bool awaits_workers(void)
{
    const struct hgd_worker_process *worker;
    LIST_FOREACH(worker, &hgd_worker_processes, link)
        if (worker->usage_request.is_pending)
            return true;
    return false;
}

static void start_round(void);

static void end_round(uv_timer_t *unused)
{
    (void)unused;
    for (struct hgd_stats_waiter *waiter; (waiter = STAILQ_FIRST(&current));) {
        STAILQ_REMOVE_HEAD(&current, link);
        waiter->done(waiter);
    }
    start_round();
}

static void on_usage(struct hgd_worker_request *request, const Hgd__WorkerResponse *response,
                     struct hgd_fds *fds)
{
    (void)request, (void)response, (void)fds;
    /* By the timer, since a worker that is being lost is in no state to be shown. */
    if (!STAILQ_EMPTY(&current) && !awaits_workers())
        uv_timer_start(&timer, end_round, 0, 0);
}

static void start_round(void)
{
    if (!STAILQ_EMPTY(&current) || STAILQ_EMPTY(&next))
        return;
    STAILQ_CONCAT(&current, &next);
    uint32_t trace_ms = hgd_trace_take_lease_ms();
    struct hgd_worker_process *worker;
    LIST_FOREACH(worker, &hgd_worker_processes, link) {
        if (worker->is_ready && !worker->is_lost && !worker->usage_request.is_pending) {
            Hgd__WorkerRequest *request =
                hgd_worker_request_init(&worker->usage_request, HGD__WORKER_REQUEST__KIND_USAGE, 0);
            request->usage = true;
            request->trace_ms = trace_ms;
            hgd_worker_process_send(worker, &worker->usage_request, on_usage);
        }
    }
    uv_timer_start(&timer, end_round, awaits_workers() ? TIMEOUT_MS : 0, 0);
}

void hgd_stats_refresh(struct hgd_stats_waiter *waiter)
{
    if (!timer.loop)
        uv_timer_init(uv_default_loop(), &timer);
    hgd_kept_allocation_drop();
    STAILQ_INSERT_TAIL(&next, waiter, link);
    start_round();
}
