/* hipgraphd. The supervisor is one libuv thread that loads no GPU driver and never blocks on a
 * client or a worker. Its workers are this same program, executed again. */
#include "base/log.h"
#include "daemon/supervisor/address.h"
#include "daemon/supervisor/config.h"
#include "daemon/supervisor/control.h"
#include "daemon/supervisor/gateway.h"
#include "daemon/supervisor/listener.h"
#include "daemon/supervisor/peer.h"

#include <sodium.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

static int exit_status;

static void stop(int status)
{
    static bool has_stopped;
    if (has_stopped)
        return;
    has_stopped = true;
    exit_status = status;
    hgd_listeners_stop();
    hgd_gateway_stop();
    hgd_control_stop();
    hgd_peers_stop();
    hgd_processes_stop();
}

static void on_signal(uv_signal_t *handle, int signal)
{
    (void)handle;
    if (signal == SIGHUP) {
        hgd_log("settings are read only at the start; restart the daemon to change them");
        return;
    }
    if (!hgd_config.quiet)
        hgd_log("stopping");
    stop(EXIT_SUCCESS);
}

static void watch_signals(void)
{
    static const int signals[] = { SIGTERM, SIGINT, SIGHUP };
    static uv_signal_t handles[HGD_COUNT(signals)];
    signal(SIGPIPE, SIG_IGN);
    for (size_t i = 0; i < HGD_COUNT(signals); i++) {
        uv_signal_init(uv_default_loop(), &handles[i]);
        uv_signal_start(&handles[i], on_signal, signals[i]);
        uv_unref((uv_handle_t *)&handles[i]);
    }
}

static void announce(void)
{
    if (strcmp(hgd_config.backend, "auto") == 0 && strcmp(hgd_machine->backend, "cpu") == 0)
        hgd_log("this machine has no GPU, so kernels run on the CPU");
    for (size_t i = 0; i < hgd_machine->n_devices && !hgd_config.quiet; i++) {
        hipDeviceProp_t props;
        hgd_device_props(hgd_machine->devices[i], &props);
        hgd_log("%s device %zu: %s (%s)%s", hgd_machine->backend, i, props.name, props.gcnArchName,
                hgd_machine->devices[i]->places_memory ? "" : ", with plain memory");
    }
    for (size_t i = 0; i < hgd_config.n_listen && !hgd_config.quiet; i++)
        hgd_log("listening on %s", hgd_config.listen[i]);
    for (size_t i = 0; i < hgd_config.network.n_urls && !hgd_config.quiet; i++)
        hgd_log("listening on %s", hgd_gateway_url(i));
    if (hgd_config.ready_fd >= 0) {
        dprintf(hgd_config.ready_fd, "\n");
        close(hgd_config.ready_fd);
    }
}

static void on_found(bool found)
{
    if (!found) {
        hgd_log("there is no device to serve");
        stop(EXIT_FAILURE);
        return;
    }
    hgd_listeners_start();
    hgd_gateway_start();
    hgd_control_start();
    announce();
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
    hgd_process_become_worker(argc, argv);
    hgd_gateway_become(argc, argv);
    hgd_config_read(argc, argv);
    raise_descriptor_limit();
    watch_signals();

    const char *mistake = sodium_init() < 0 || hgd_addresses_init(hgd_config.arena) < 0
                              ? "out of memory"
                              : hgd_control_init();
    if (mistake) {
        hgd_log("cannot start: %s", mistake);
        return EXIT_FAILURE;
    }
    if (hgd_listeners_bind() && hgd_gateway_bind()) {
        int err = hgd_processes_start(on_found);
        if (err) {
            hgd_log("cannot start a worker: %s", strerror(-err));
            stop(EXIT_FAILURE);
        }
    } else {
        stop(EXIT_FAILURE);
    }
    uv_run(uv_default_loop(), UV_RUN_DEFAULT);
    return exit_status;
}
