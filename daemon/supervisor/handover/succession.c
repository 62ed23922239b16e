#include "daemon/supervisor/handover/succession.h"

#include "common/log.h"
#include "daemon/supervisor/client/client_state.h"
#include "daemon/supervisor/handover/daemon_state.h"
#include "daemon/supervisor/server/gateway_process.h"
#include "daemon/supervisor/state/giver.h"
#include "daemon/supervisor/state/keeper.h"
#include "daemon/supervisor/state/state.h"
#include "daemon/supervisor/tenant/tenant_state.h"

#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#define SETTLE_MS 2000
#define LOOK_US 100

static uv_timer_t timer;
static uint64_t deadline_ms;
static bool is_leaving;

static _Noreturn void leave(const char *farewell)
{
    hgd_gateway_process_kill();
    if (!hgd_config.quiet)
        hgd_log("%s", farewell);
    _exit(EXIT_SUCCESS);
}

static void replace_keeper(void)
{
    struct hgd_keeper_page *page = hgd_keeper_page;
    if (page->phase == HGD_KEEPER_FROZEN)
        hgd_giver_settle();
    if (page->phase == HGD_KEEPER_GIVEN)
        return;
    page->phase = HGD_KEEPER_SERVING;
    hgd_fds_close(&(struct hgd_fds){ { page->successor }, 1 });
    page->successor = -1;
    int err = hgd_keeper_start();
    hgd_log("the keeper has ended, and %s%s", err ? "cannot be started: " : "is started again",
            err ? strerror(-err) : "");
}

static void save_counters(void)
{
    hgd_daemon_state_save();
    for (size_t i = 0; i < hgd_n_tenants; i++)
        hgd_tenant_save(hgd_tenants[i]);
    const struct hgd_client *client;
    TAILQ_FOREACH(client, &hgd_clients, link)
        hgd_client_save(client);
    hgd_state_commit();
}

/* The next daemon could cope with any moment, but would have to abandon memory that is being made.
 */
static bool is_making_memory(void)
{
    const struct hgd_client *client;
    TAILQ_FOREACH(client, &hgd_clients, link)
        if (client->worker_request.is_pending &&
            client->worker_request.message.kind_case == HGD__WORKER_REQUEST__KIND_MAP &&
            !client->map.allocation->exists)
            return true;
    return false;
}

static void freeze(uv_timer_t *unused)
{
    (void)unused;
    if (is_making_memory() && uv_now(timer.loop) < deadline_ms)
        return;
    uv_timer_stop(&timer);
    save_counters();
    struct hgd_keeper_page *page = hgd_keeper_page;
    if (is_leaving) {
        hgd_keeper_arm((uint32_t)HGD_MAX(hgd_config.restart_timeout_ms, HGD_HANDOVER_GRACE_MS));
        leave("leaving the sessions to the next daemon");
    }
    (void)atomic_compare_exchange_strong(&page->phase, &(unsigned){ HGD_KEEPER_ASKING },
                                         HGD_KEEPER_FROZEN);
    while (page->phase == HGD_KEEPER_FROZEN && hgd_keeper_is_alive())
        usleep(LOOK_US);
    if (!hgd_keeper_is_alive())
        replace_keeper();
    if (page->phase == HGD_KEEPER_GIVEN)
        leave("another daemon has taken over");
    uv_update_time(timer.loop);
    hgd_clients_hold(false);
}

static void freeze_soon(void)
{
    hgd_clients_hold(true);
    deadline_ms = uv_now(timer.loop) + SETTLE_MS;
    uv_timer_start(&timer, freeze, 0, 1);
}

static void on_bell(uv_poll_t *poll, int status, int events)
{
    (void)poll, (void)status, (void)events;
    eventfd_read(hgd_keeper_page->bell, &(eventfd_t){ 0 });
    freeze_soon();
}

static void on_child(uv_signal_t *handle, int signal)
{
    (void)handle, (void)signal;
    if (hgd_keeper_page->has_state && !hgd_keeper_is_alive())
        replace_keeper();
}

bool hgd_succession_init(void)
{
    static uv_poll_t bell;
    static uv_signal_t child;
    uv_loop_t *loop = uv_default_loop();
    int err = hgd_keeper_start() ?: hgd_state_init() ?: uv_poll_init(loop, &bell, hgd_keeper_page->bell);
    if (err) {
        hgd_log("cannot start the keeper: %s", strerror(-err));
        return false;
    }
    uv_poll_start(&bell, UV_READABLE, on_bell);
    uv_signal_init(loop, &child);
    uv_signal_start(&child, on_child, SIGCHLD);
    uv_timer_init(loop, &timer);
    uv_unref((uv_handle_t *)&bell);
    uv_unref((uv_handle_t *)&child);
    return true;
}

void hgd_succession_arm(void)
{
    hgd_daemon_state_save();
    hgd_state_commit();
    hgd_keeper_arm((uint32_t)hgd_config.restart_timeout_ms);
}

void hgd_succession_leave(void)
{
    is_leaving = true;
    freeze_soon();
}
