/* hipgraphd. The supervisor is one libuv thread that loads no GPU driver and never blocks on a
 * client or a worker. Its workers are this same program, executed again. */
#include "common/job_signals.h"
#include "common/log.h"
#include "daemon/config/command_line.h"
#include "daemon/supervisor/base/machine.h"
#include "daemon/supervisor/client/client.h"
#include "daemon/supervisor/graceful_stop.h"
#include "daemon/supervisor/reload.h"
#include "daemon/supervisor/server/address_check.h"
#include "daemon/supervisor/server/control_server.h"
#include "daemon/supervisor/server/gateway_process.h"
#include "daemon/supervisor/server/listener.h"
#include "daemon/supervisor/server/metrics_server.h"
#include "daemon/supervisor/tenant/ledger.h"
#include "daemon/supervisor/worker/pool_worker.h"
#include "proto/net/url.h"

#include "daemon/supervisor/handover/succession.h"
#include "daemon/supervisor/handover/takeover.h"
#include "daemon/supervisor/state/keeper.h"
#include "daemon/supervisor/worker_events.h"
#include <sodium.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

#define EXIT_BAD_SETTINGS 2

static enum {
    STARTING,
    READY,
    DRAINING,
    STOPPED
} state;
static int exit_status;
static bool owes_reload, is_taking_over;

static void stop(void)
{
    if (state == STOPPED)
        return;
    state = STOPPED;
    hgd_keeper_stop();
    hgd_listeners_stop();
    hgd_metrics_server_stop();
    hgd_control_server_stop();
    hgd_clients_stop();
    hgd_gateway_process_stop();
    hgd_worker_processes_stop();
}

static void fail(int status)
{
    exit_status = status;
    stop();
}

static bool reload_if_ready(char cause[static HGD_CAUSE_BYTES])
{
    snprintf(cause, HGD_CAUSE_BYTES, "the daemon is stopping");
    return state == READY && hgd_reload(cause);
}

static void stop_gracefully(void)
{
    if (state != READY) {
        stop();
        return;
    }
    if (!hgd_config.quiet)
        hgd_log("stopping");
    state = DRAINING;
    hgd_keeper_stop();
    sd_notify(false, "STOPPING=1");
    hgd_listeners_accept(false);
    hgd_graceful_stop(stop);
}

static void on_signal(uv_signal_t *handle, int signal)
{
    (void)handle;
    if (signal == SIGHUP) {
        owes_reload = state == STARTING;
        (void)reload_if_ready((char[HGD_CAUSE_BYTES]){ 0 });
    } else if (signal == SIGUSR2 && state == READY) {
        hgd_succession_leave();
    } else if (hgd_lifeline_fd < 0) {
        stop_gracefully();
    }
}

static void on_lifeline(uv_poll_t *poll, int status, int events)
{
    (void)status, (void)events;
    uv_poll_stop(poll);
    stop_gracefully();
}

static bool watch_lifeline(void)
{
    static uv_poll_t poll;
    int err = uv_poll_init(uv_default_loop(), &poll, hgd_lifeline_fd)
                  ?: uv_poll_start(&poll, UV_READABLE, on_lifeline);
    if (err)
        hgd_log("--lifeline-fd %d: it must be a pipe or a socket", hgd_lifeline_fd);
    else
        uv_unref((uv_handle_t *)&poll);
    return !err;
}

static void on_watchdog(uv_timer_t *timer)
{
    (void)timer;
    sd_notify(false, "WATCHDOG=1");
}

static void feed_watchdog(void)
{
    static uv_timer_t timer;
    uint64_t limit_us;
    if (sd_watchdog_enabled(true, &limit_us) <= 0)
        return;
    uv_timer_init(uv_default_loop(), &timer);
    uv_timer_start(&timer, on_watchdog, 0, limit_us / 1000 / 3 + 1);
    uv_unref((uv_handle_t *)&timer);
}

static void watch_signals(void)
{
    static const int signals[] = { SIGTERM, SIGINT, SIGHUP, SIGUSR2 };
    static uv_signal_t handles[HGD_COUNT(signals)];
    signal(SIGPIPE, SIG_IGN);
    if (hgd_lifeline_fd >= 0)
        hgd_job_signals_ignore();
    /* Jobs are warned with the last. */
    for (size_t i = 0; i < HGD_COUNT(signals) - (hgd_lifeline_fd >= 0); i++) {
        uv_signal_init(uv_default_loop(), &handles[i]);
        uv_signal_start(&handles[i], on_signal, signals[i]);
        uv_unref((uv_handle_t *)&handles[i]);
    }
}

static void announce(void)
{
    if (strcmp(hgd_backend_names[hgd_config.backend], "auto") == 0 &&
        strcmp(hgd_machine->backend, "cpu") == 0)
        hgd_log("this machine has no GPU, so kernels run on the CPU");
    for (size_t i = 0; i < hgd_machine->n_devices && !hgd_config.quiet; i++) {
        hipDeviceProp_t props;
        hgd_machine_device_props(i, &props);
        hgd_log("%s device %zu: %s (%s)%s", hgd_machine->backend, i, props.name, props.gcnArchName,
                hgd_machine->devices[i]->places_memory ? "" : ", with plain memory");
    }
    for (size_t i = 0; i < hgd_config.listen.n && !hgd_config.quiet; i++)
        if (!hgd_address_is_url(hgd_config.listen.at[i]))
            hgd_log("listening on %s", hgd_config.listen.at[i]);
    for (size_t i = 0; i < hgd_config.network.n_urls && !hgd_config.quiet; i++)
        hgd_log("listening on %s", hgd_gateway_process_url(i));
    sd_notify(false, "READY=1");
    if (hgd_ready_fd >= 0) {
        dprintf(hgd_ready_fd, "\n");
        hgd_keeper_page->ready_fd = -1;
        close(hgd_ready_fd);
    }
}

static bool open_sockets(void)
{
    char cause[HGD_CAUSE_BYTES];
    bool is_open = hgd_listeners_update(&hgd_config, cause);
    if (!is_open)
        hgd_log("%s", cause);
    /* A daemon that has taken over goes on with what it can have. */
    is_open = (is_open || is_taking_over) && hgd_gateway_process_bind();
    return (is_open || is_taking_over) && hgd_metrics_server_start();
}

static void on_probed(bool has_devices)
{
    char cause[HGD_CAUSE_BYTES] = "there is no device to serve";
    if (!has_devices || !hgd_tenants_check(&hgd_config, cause)) {
        hgd_log("%s", cause);
        fail(has_devices ? EXIT_BAD_SETTINGS : EXIT_FAILURE);
        return;
    }
    if (hgd_only_checks) {
        stop();
        return;
    }
    if (is_taking_over) {
        hgd_takeover_finish();
        (void)open_sockets();
    }
    state = READY;
    hgd_tenants_update();
    hgd_pool_workers_sweep_soon();
    hgd_listeners_accept(true);
    hgd_gateway_process_start();
    hgd_succession_arm();
    announce();
    if (owes_reload)
        (void)hgd_reload(cause);
}

static bool check_sockets(void)
{
    char cause[HGD_CAUSE_BYTES];
    bool works = hgd_addresses_check(&hgd_config, cause);
    if (!works)
        hgd_log("%s", cause);
    return works;
}

static bool start(void)
{
    if (!hgd_succession_init() || (hgd_lifeline_fd >= 0 && !watch_lifeline()))
        return false;
    hgd_keeper_page->ready_fd = hgd_ready_fd;
    enum hgd_greeting greeting =
        hgd_only_checks ? HGD_GREETING_NO_ONE : hgd_takeover_greet(hgd_replaces);
    is_taking_over = greeting == HGD_GREETING_ACCEPTED;
    int err = greeting == HGD_GREETING_NO_ONE ? hgd_ledger_create() : 0;
    if (err)
        hgd_log("cannot start: %s", strerror(-err));
    if (err || greeting == HGD_GREETING_FAILED ||
        !(hgd_only_checks || is_taking_over ? check_sockets() : open_sockets()))
        return false;
    err = hgd_worker_events_start(on_probed);
    if (err)
        hgd_log("cannot start a worker: %s", strerror(-err));
    return !err;
}

/* Every client and every slab costs a descriptor. */
static void raise_descriptor_limit(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

int main(int argc, char **argv)
{
    hgd_log_name = "hipgraphd";
    signal(SIGXFSZ, SIG_IGN); /* Shared memory counts as a file. Children come this way too. */
    hgd_worker_process_run_if_child(argc, argv);
    hgd_gateway_process_run_if_child(argc, argv);
    if (sodium_init() < 0)
        return EXIT_FAILURE;
    hgd_command_line_parse(argc, argv);
    raise_descriptor_limit();
    hgd_fd_table_presize();
    watch_signals();
    feed_watchdog();
    hgd_control_server_init(reload_if_ready);
    if (!start())
        fail(EXIT_FAILURE);
    uv_run(uv_default_loop(), UV_RUN_DEFAULT);
    return exit_status;
}
