#include "daemon/supervisor/server/gateway_process.h"

#include "common/job_signals.h"
#include "common/log.h"
#include "daemon/config/config.h"
#include "daemon/gateway/gateway.h"
#include "daemon/supervisor/client/client.h"
#include "daemon/supervisor/request/dispatch.h"
#include "daemon/supervisor/state/state.h"
#include "proto/gateway.pb-c.h"
#include "proto/net/url.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define GATEWAY_FLAG "--gateway"
#define GATEWAY_SOCKET 3
#define RESTART_MS 1000
/* For telling its clients that the daemon stops. */
#define FAREWELL_MS 500

struct gateway {
    uv_process_t child;
    uv_poll_t poll;
    int socket;
    int n_handles;
    bool listens;
};

static struct gateway *current;
static char urls[HGD_MAX_LISTENERS][HGD_MAX_URL_BYTES];
static size_t n_urls;
static uint16_t former_ports[HGD_MAX_LISTENERS];
static uv_timer_t restart;
static bool is_stopping;

void hgd_gateway_process_run_if_child(int argc, char **argv)
{
    if (argc != 2 || strcmp(argv[1], GATEWAY_FLAG) != 0)
        return;
    prctl(PR_SET_NAME, "hipgraph-gate");
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    hgd_job_signals_ignore();
    signal(SIGPIPE, SIG_IGN);
    hgd_fd_table_presize();
    _exit(hgd_gateway_main(GATEWAY_SOCKET));
}

static Hgd__PemFile *pack_pem(const struct hgd_pem *pem, Hgd__PemFile *out)
{
    hgd__pem_file__init(out);
    out->path = (char *)pem->path;
    out->text = pem->text;
    return pem->path ? out : NULL;
}

/* The gateway can open no file, so it is given their texts. */
static bool send_settings(int socket)
{
    char cause[HGD_CAUSE_BYTES];
    struct hgd_tls_files files;
    bool works = hgd_network_config_read_tls(&hgd_config.network, &files, cause);

    char *list[HGD_MAX_LISTENERS];
    Hgd__PemFile pems[3];
    Hgd__GatewaySettings settings = HGD__GATEWAY_SETTINGS__INIT;
    for (settings.urls = list; settings.n_urls < n_urls; settings.n_urls++)
        list[settings.n_urls] = urls[settings.n_urls];
    settings.certificate = pack_pem(&files.certificate, &pems[0]);
    settings.key = pack_pem(&files.key, &pems[1]);
    settings.client_authority = pack_pem(&files.authority, &pems[2]);
    settings.timeout_ms = (uint32_t)hgd_config.network.timeout_ms;
    int err = works ? hgd_packet_send(socket, &settings.base, NULL) : 0;
    hgd_tls_files_fini(&files);
    if (!works)
        hgd_log("%s", cause);
    else if (err)
        hgd_log("cannot give the gateway its certificates: %s", strerror(-err));
    return works && !err;
}

static void save_port(size_t index, uint16_t port)
{
    Hgd__PathState state = HGD__PATH_STATE__INIT;
    state.path = (char *)hgd_config.network.urls[index];
    hgd_state_put(HGD_STATE_KEY(GATEWAY, index, port), &state.base, NULL);
}

void hgd_gateway_process_restore(size_t index, uint16_t port, const char *url)
{
    if (index < hgd_config.network.n_urls && strcmp(url, hgd_config.network.urls[index]) == 0)
        save_port(index, former_ports[index] = port);
}

static void set_port(size_t index, uint16_t port)
{
    struct hgd_url url;
    (void)hgd_url_parse(urls[index], &url);
    url.port = url.port ?: port;
    hgd_url_format(&url, urls[index]);
}

static void note_ports(const Hgd__GatewayNews *news)
{
    for (size_t i = 0; i < n_urls; i++) {
        set_port(i, (uint16_t)news->ports[i]);
        save_port(i, (uint16_t)news->ports[i]);
    }
}

static int take_news(struct gateway *gateway)
{
    Hgd__GatewayNews *news;
    struct hgd_fds fds;
    int err = hgd_packet_receive(gateway->socket, &hgd__gateway_news__descriptor,
                                 (ProtobufCMessage **)&news, &fds);
    if (err)
        return err;
    if (!gateway->listens && news->n_ports == n_urls) {
        gateway->listens = true;
        note_ports(news);
    } else if (fds.n == 1 && *news->origin && fcntl(fds.fd[0], F_SETFL, O_NONBLOCK) == 0) {
        hgd_client_accept_remote(fds.fd[0], news->origin, hgd_request_dispatch);
        fds.n = 0;
    } else {
        err = -EPROTO;
    }
    hgd_fds_close(&fds);
    hgd__gateway_news__free_unpacked(news, NULL);
    return err;
}

static void on_news(uv_poll_t *poll, int status, int events)
{
    (void)events;
    struct gateway *gateway = poll->data;
    int err = status < 0 ? status : take_news(gateway);
    if (err == -EMFILE) {
        hgd_log("a network client is refused for lack of descriptors");
    } else if (err && err != -EAGAIN) {
        uv_poll_stop(poll);
        uv_process_kill(&gateway->child, SIGKILL);
    }
}

static void on_closed(uv_handle_t *handle)
{
    struct gateway *gateway = handle->data;
    if (--gateway->n_handles == 0)
        free(gateway);
}

static void close_gateway(struct gateway *gateway)
{
    uv_close((uv_handle_t *)&gateway->poll, on_closed);
    uv_close((uv_handle_t *)&gateway->child, on_closed);
    close(gateway->socket);
}

static void on_restart(uv_timer_t *timer);

static void on_exited(uv_process_t *child, int64_t status, int signal)
{
    (void)status;
    current = NULL;
    close_gateway(child->data);
    if (is_stopping)
        return;
    hgd_log("the gateway has ended%s%s, and is started again", signal ? ": " : "",
            signal ? strsignal(signal) : "");
    uv_timer_start(&restart, on_restart, RESTART_MS, 0);
}

static int execute(struct gateway *gateway, int socket)
{
    const char *args[] = { "hipgraphd", GATEWAY_FLAG, NULL };
    uv_stdio_container_t stdio[] = {
        [STDERR_FILENO] = { UV_INHERIT_FD, .data.fd = STDERR_FILENO },
        [GATEWAY_SOCKET] = { UV_INHERIT_FD, .data.fd = socket },
    };
    uv_process_options_t options = { .exit_cb = on_exited,
                                     .file = "/proc/self/exe",
                                     .args = (char **)args,
                                     .stdio = stdio,
                                     .stdio_count = HGD_COUNT(stdio) };
    return uv_spawn(uv_default_loop(), &gateway->child, &options);
}

static bool spawn(void)
{
    int ends[2] = { -1, -1 };
    struct gateway *gateway = calloc(1, sizeof *gateway);
    int err = gateway && socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) == 0
                  ? uv_poll_init(uv_default_loop(), &gateway->poll, ends[0])
                  : -ENOMEM;
    if (err) {
        free(gateway);
    } else {
        gateway->child.data = gateway->poll.data = gateway;
        gateway->socket = ends[0];
        gateway->n_handles = 2;
        ends[0] = -1;
        err = execute(gateway, ends[1]);
        if (err)
            close_gateway(gateway);
        else
            current = gateway;
    }
    hgd_fds_close(&(struct hgd_fds){ { ends[0], ends[1] }, 2 });
    if (err)
        hgd_log("cannot start the gateway: %s", strerror(-err));
    else if (!send_settings(current->socket))
        shutdown(current->socket, SHUT_RDWR);
    return !err;
}

static void on_restart(uv_timer_t *timer)
{
    if (spawn())
        hgd_gateway_process_start();
    else
        uv_timer_start(timer, on_restart, RESTART_MS, 0);
}

bool hgd_gateway_process_bind(void)
{
    for (; n_urls < hgd_config.network.n_urls; n_urls++) {
        snprintf(urls[n_urls], sizeof *urls, "%s", hgd_config.network.urls[n_urls]);
        if (former_ports[n_urls])
            set_port(n_urls, former_ports[n_urls]);
    }
    if (n_urls == 0)
        return true;
    uv_timer_init(uv_default_loop(), &restart);
    if (!spawn())
        return false;
    /* It has yet to hear from anyone but us, so it can be waited for. */
    TEMP_FAILURE_RETRY(poll(&(struct pollfd){ current->socket, POLLIN, 0 }, 1, -1));
    return take_news(current) == 0;
}

void hgd_gateway_process_start(void)
{
    if (current)
        uv_poll_start(&current->poll, UV_READABLE, on_news);
}

void hgd_gateway_process_reload(void)
{
    if (current)
        (void)send_settings(current->socket);
}

static void on_farewell_over(uv_timer_t *timer)
{
    (void)timer;
    if (current)
        uv_process_kill(&current->child, SIGKILL);
}

void hgd_gateway_process_stop(void)
{
    is_stopping = true;
    if (n_urls == 0)
        return;
    uv_timer_start(&restart, on_farewell_over, FAREWELL_MS, 0);
    uv_unref((uv_handle_t *)&restart);
    if (current) {
        uv_poll_stop(&current->poll);
        shutdown(current->socket, SHUT_RDWR);
    }
}

void hgd_gateway_process_kill(void)
{
    if (current && uv_process_kill(&current->child, SIGKILL) == 0)
        waitpid(current->child.pid, NULL, 0);
}

const char *hgd_gateway_process_url(size_t index)
{
    return urls[index];
}

json_t *hgd_gateway_process_describe(void)
{
    if (!current || !current->listens)
        return json_null();
    json_t *listen = json_array();
    for (size_t i = 0; i < n_urls; i++)
        json_array_append_new(listen, json_string(urls[i]));
    return json_pack("{si so}", "pid", current->child.pid, "listen", listen);
}
