#include "daemon/supervisor/client/upgrade.h"

#include "daemon/supervisor/base/machine.h"
#include "daemon/supervisor/client/migration.h"
#include "daemon/supervisor/client/placement.h"
#include "daemon/supervisor/worker/spare_worker.h"

#include <fcntl.h>

/* They would only wait for each other in their next worker. */
#define MAX_MOVING 2
#define FIRST_PATIENCE_MS 10U
#define MAX_DOUBLINGS 4
/* So a client that never gets idle in time has its work held back for a tenth of it. */
#define REST_FACTOR 10
#define MAX_DEFERRAL_MS 2000
#define SOON_MS 1
#define LATER_MS 50

static uv_timer_t timer;
static struct hgd_worker_request preloading;

static void on_preloaded(struct hgd_worker_request *request, const Hgd__WorkerResponse *response,
                         struct hgd_fds *fds)
{
    (void)response, (void)fds;
    hgd_fds_close(&request->fds);
}

/* Loading a large program's code takes seconds, so its next worker does that while it still runs.
 * One piece goes at a time, which lets the clients that are there already run in between. */
static bool is_preloaded(struct hgd_client *client, uint64_t now_ms)
{
    static uint64_t asked_ms;
    if (preloading.is_pending)
        return now_ms >= asked_ms + MAX_DEFERRAL_MS;
    asked_ms = now_ms;
    if (!hgd_kept_codes_next_request(&client->codes, &client->migration.preload_cursor, &preloading,
                                     0))
        return true;
    if (preloading.fds.n == 0 ||
        (preloading.fds.fd[0] = fcntl(preloading.fds.fd[0], F_DUPFD_CLOEXEC, 0)) >= 0)
        hgd_worker_process_send(client->migration.destination, &preloading, on_preloaded);
    return false;
}

/* While a driver makes or ends a context it maps no memory, which would lengthen a client's pause.
 */
static bool is_good_moment(uint64_t now_ms)
{
    static uint64_t since_ms;
    bool is_calm = hgd_machine->is_native ||
                   (!hgd_spare_worker_is_coming() && !hgd_worker_processes_are_exiting());
    since_ms = is_calm ? 0 : since_ms ?: now_ms;
    return is_calm || now_ms >= since_ms + MAX_DEFERRAL_MS;
}

/* Being a destination keeps a worker that has no client yet. */
static void choose_destination(struct hgd_client *client)
{
    struct hgd_worker_process *destination = hgd_placement_find_ready(client);
    if (destination && hgd_placement_separation(client) >= HGD_SEPARATION_STACK)
        destination->owner = client->info.id;
    hgd_client_set_destination(client, destination);
    client->migration.preload_cursor = 0;
}

/* Returns whether the move, or its preparation, is under way. */
static bool try_to_move(struct hgd_client *client, uint64_t now_ms)
{
    struct hgd_migration *migration = &client->migration;
    if (now_ms < migration->upgrade_ms || !hgd_migration_is_possible(client)) {
        if (migration->phase == HGD_MIGRATION_NONE)
            hgd_client_set_destination(client, NULL);
        return false;
    }
    if (!migration->destination)
        choose_destination(client);
    if (!migration->destination || !is_preloaded(client, now_ms) || !is_good_moment(now_ms))
        return migration->destination;
    uint32_t patience_ms = FIRST_PATIENCE_MS << HGD_MIN(migration->n_refusals, MAX_DOUBLINGS);
    migration->upgrade_ms = now_ms + (uint64_t)REST_FACTOR * patience_ms;
    hgd_migration_start(client, migration->destination, patience_ms);
    return true;
}

static void on_timer(uv_timer_t *unused)
{
    (void)unused;
    size_t n_moving = 0, n_left = 0;
    struct hgd_client *client;
    TAILQ_FOREACH(client, &hgd_clients, link)
        n_moving += client->worker && client->socket >= 0 && client->migration.upgrade_ms &&
                    client->migration.phase != HGD_MIGRATION_NONE;
    TAILQ_FOREACH(client, &hgd_clients, link) {
        if (!client->worker || !client->worker->is_former || client->socket < 0)
            continue;
        n_left++;
        n_moving += n_moving < MAX_MOVING && try_to_move(client, uv_now(timer.loop));
    }
    if (n_left > 0)
        uv_timer_start(&timer, on_timer, n_moving > 0 ? SOON_MS : LATER_MS, 0);
}

void hgd_upgrade_start(void)
{
    uv_timer_init(uv_default_loop(), &timer);
    uv_timer_start(&timer, on_timer, 0, 0);
    uv_unref((uv_handle_t *)&timer);
}
