#include "daemon/supervisor/graceful_stop.h"

#include "common/log.h"
#include "daemon/supervisor/client/client.h"
#include "daemon/supervisor/monitor/stats.h"

#define REFRESH_MS 50
/* Long enough for a program to come back for its results. */
#define QUIET_MS 250

static void (*on_finished)(void);
static uv_timer_t timer;
static uint64_t deadline_ms;

static void refresh(uv_timer_t *unused);

static void on_refreshed(struct hgd_stats_waiter *waiter)
{
    (void)waiter;
    uint64_t now_ms = uv_now(uv_default_loop());
    size_t n_busy = 0;
    const struct hgd_client *client;
    TAILQ_FOREACH(client, &hgd_clients, link)
        n_busy += client->socket >= 0 && (client->usage.active_ms + QUIET_MS > now_ms ||
                                          (client->swap.ticket && !client->swap.is_suspended));
    if (n_busy > 0 && now_ms < deadline_ms) {
        uv_timer_start(&timer, refresh, REFRESH_MS, 0);
        return;
    }
    if (n_busy > 0)
        hgd_log("the stop-timeout is up, and %zu clients are still at work", n_busy);
    on_finished();
}

static void refresh(uv_timer_t *unused)
{
    (void)unused;
    static struct hgd_stats_waiter waiter = { .done = on_refreshed };
    hgd_stats_refresh(&waiter);
}

void hgd_graceful_stop(void (*done)(void))
{
    if (hgd_config.stop_timeout_ms == 0 || TAILQ_EMPTY(&hgd_clients)) {
        done();
        return;
    }
    on_finished = done;
    deadline_ms = uv_now(uv_default_loop()) + hgd_config.stop_timeout_ms;
    uv_timer_init(uv_default_loop(), &timer);
    refresh(&timer);
}
