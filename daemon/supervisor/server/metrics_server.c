#include "daemon/supervisor/server/metrics_server.h"

#include "common/log.h"
#include "daemon/supervisor/base/machine.h"
#include "daemon/supervisor/monitor/prometheus.h"
#include "daemon/supervisor/server/acceptor.h"
#include "daemon/supervisor/server/exchange.h"
#include "daemon/supervisor/server/tcp_socket.h"
#include "daemon/supervisor/state/state.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define OK "200 OK"
#define UNAVAILABLE "503 Service Unavailable"

static int listening = -1;
static struct hgd_acceptor *acceptor;

static bool has_method(const struct hgd_exchange *exchange, const char *method)
{
    size_t n = strlen(method);
    return strncmp(exchange->request, method, n) == 0 && exchange->request[n] == ' ';
}

static bool is_for(const struct hgd_exchange *exchange, const char *page)
{
    const char *target = strchr(exchange->request, ' ') + 1;
    size_t n = strcspn(target, "? \r\n");
    n -= n > 1 && target[n - 1] == '/';
    return n == strlen(page) && strncmp(target, page, n) == 0;
}

static void respond(struct hgd_exchange *exchange, const char *status, const char *body)
{
    char *text;
    if (asprintf(&text,
                 "HTTP/1.1 %s\r\nContent-Type: text/plain; version=0.0.4; charset=utf-8\r\n"
                 "Content-Length: %zu\r\nAllow: GET, HEAD\r\nConnection: close\r\n\r\n%s",
                 status, strlen(body), has_method(exchange, "HEAD") ? "" : body) < 0)
        text = NULL;
    hgd_exchange_reply(exchange, text);
}

static void answer_metrics(struct hgd_exchange *exchange)
{
    char *text = NULL;
    size_t n_bytes;
    FILE *file = open_memstream(&text, &n_bytes);
    if (file)
        hgd_prometheus_write(file);
    if (file && fclose(file) == 0)
        respond(exchange, OK, text);
    else
        respond(exchange, UNAVAILABLE, "out of memory\n");
    free(text);
}

static void serve(struct hgd_exchange *exchange)
{
    if (!has_method(exchange, "GET") && !has_method(exchange, "HEAD"))
        respond(exchange, "405 Method Not Allowed", "only GET and HEAD are served\n");
    else if (!is_for(exchange, "/metrics") && !is_for(exchange, "/health"))
        respond(exchange, "404 Not Found", "there are /metrics and /health\n");
    else if (!hgd_machine)
        respond(exchange, UNAVAILABLE, "starting\n");
    else if (is_for(exchange, "/health"))
        respond(exchange, OK, "ok\n");
    else
        hgd_exchange_after_refresh(exchange, answer_metrics);
}

static bool is_whole(const char *request)
{
    return strstr(request, "\n\r\n") || strstr(request, "\n\n");
}

static struct hgd_exchange_server server = { is_whole, serve,
                                             .set = HGD_CONNECTION_SET_INIT(server.set) };

static void on_connection(int socket, void *unused)
{
    (void)unused;
    struct sockaddr_storage address = { 0 };
    (void)getpeername(socket, (struct sockaddr *)&address, &(socklen_t){ sizeof address });
    hgd_exchange_start(&server, socket, hgd_tcp_socket_peer(&address), (struct hgd_caller){ 0 });
}

const char *hgd_metrics_server_resolve(const char *endpoint, struct sockaddr_storage *out)
{
    char text[HGD_MAX_URL_BYTES];
    snprintf(text, sizeof text, "tcp://%s", endpoint);
    struct hgd_url url;
    return hgd_url_parse(text, &url) ?: hgd_tcp_socket_resolve(&url, out);
}

static void save(void)
{
    Hgd__PathState state = HGD__PATH_STATE__INIT;
    state.path = hgd_config.metrics;
    hgd_state_put(HGD_STATE_KEY(METRICS, 0, 0), &state.base, &(struct hgd_fds){ { listening }, 1 });
}

void hgd_metrics_server_restore(const char *endpoint, struct hgd_fds *fds)
{
    if (fds->n == 0 || !hgd_config.metrics || strcmp(endpoint, hgd_config.metrics) != 0)
        return;
    listening = fds->fd[0];
    fds->n = 0;
    save();
}

static const char *open_socket(void)
{
    struct sockaddr_storage address;
    const char *mistake = listening >= 0 ? NULL : hgd_metrics_server_resolve(hgd_config.metrics, &address)
                              ?: hgd_tcp_socket_bind(&address, &listening);
    if (mistake || listen(listening, SOMAXCONN) < 0)
        return mistake ?: strerror(errno);
    acceptor = hgd_acceptor_new(listening, on_connection, NULL);
    if (!acceptor)
        return strerror(ENOMEM);
    hgd_acceptor_enable(acceptor, true);
    save();
    return NULL;
}

bool hgd_metrics_server_start(void)
{
    const char *mistake = hgd_config.metrics ? open_socket() : NULL;
    if (mistake)
        hgd_log("cannot serve metrics on %s: %s", hgd_config.metrics, mistake);
    return !mistake;
}

void hgd_metrics_server_stop(void)
{
    hgd_acceptor_free(acceptor);
    acceptor = NULL;
    if (listening >= 0)
        close(listening);
    hgd_connection_set_clear(&server.set);
}

json_t *hgd_metrics_server_describe(void)
{
    struct sockaddr_storage address = { 0 };
    if (!acceptor ||
        getsockname(listening, (struct sockaddr *)&address, &(socklen_t){ sizeof address }) < 0)
        return json_null();
    int n_host_bytes = (int)(strrchr(hgd_config.metrics, ':') - hgd_config.metrics);
    return json_sprintf("http://%.*s:%u", n_host_bytes, hgd_config.metrics,
                        hgd_tcp_socket_port(&address));
}
