#include "daemon/supervisor/worker_events.h"

#include "daemon/supervisor/base/machine.h"
#include "daemon/supervisor/client/client_state.h"
#include "daemon/supervisor/client/drain.h"
#include "daemon/supervisor/client/migration.h"
#include "daemon/supervisor/client/rebalance.h"
#include "daemon/supervisor/monitor/stats.h"
#include "daemon/supervisor/swap/scheduler.h"
#include "daemon/supervisor/worker/pool_worker.h"
#include "daemon/supervisor/worker/watchdog.h"

#define TICK_MS 1000

static void on_notice(struct hgd_worker_process *worker, const Hgd__Notice *notice,
                      struct hgd_fds *fds)
{
    struct hgd_client *client = hgd_client_find(notice->client);
    if (!client && worker->is_former)
        hgd_drain_note_leftover(worker, notice->kind);
    if (!client || client->worker != worker)
        return;
    switch (notice->kind) {
    case HGD__NOTICE__KIND__LONG_TURN:
    case HGD__NOTICE__KIND__CONTESTED:
        hgd_rebalance_part(client, notice);
        break;
    case HGD__NOTICE__KIND__UNWANTED_WORK:
    case HGD__NOTICE__KIND__TIMED_OUT:
        hgd_drain_start(client, notice->kind == HGD__NOTICE__KIND__TIMED_OUT);
        break;
    case HGD__NOTICE__KIND__USES_BLAS:
        client->codes.uses_blas = true;
        hgd_client_save(client);
        break;
    case HGD__NOTICE__KIND__LACKS_ROOM:
        if (notice->room && notice->room->device < hgd_machine->n_devices)
            hgd_swap_make_room_for_driver(client, notice->room->device, notice->room->n_bytes);
        break;
    case HGD__NOTICE__KIND__UNSTUCK:
        hgd_drain_cancel(client);
        break;
    default:
        hgd_kept_codes_update(&client->codes, &client->info, client->pool, notice, fds);
        if (client->codes.is_incomplete)
            hgd_client_save(client);
    }
}

static void on_losing(struct hgd_worker_process *worker)
{
    hgd_pool_worker_note_loss(worker);
    hgd_allocations_lose_worker(worker);
}

static void on_exited(struct hgd_worker_process *worker)
{
    hgd_pool_worker_note_exit(worker);
    hgd_migration_retry();
}

static void on_tick(uv_timer_t *timer)
{
    (void)timer;
    hgd_watchdog_tick(TICK_MS);
    hgd_clients_expire();
    hgd_migration_retry();
    hgd_rebalance_merge();
}

int hgd_worker_events_start(void (*probed)(bool has_devices))
{
    static uv_timer_t timer;
    uv_timer_init(uv_default_loop(), &timer);
    uv_timer_start(&timer, on_tick, TICK_MS, TICK_MS);
    uv_unref((uv_handle_t *)&timer);

    hgd_swap_init();
    static struct hgd_worker_hooks hooks = {
        .responded = hgd_stats_add,
        .noticed = on_notice,
        .faulted = hgd_migration_note_fault,
        .losing = on_losing,
        .lost = hgd_migration_note_loss,
        .exited = on_exited,
    };
    hooks.probed = probed;
    return hgd_worker_processes_start(&hooks);
}
