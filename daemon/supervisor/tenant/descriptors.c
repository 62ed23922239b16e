#include "daemon/supervisor/tenant/descriptors.h"

#include "daemon/supervisor/state/state.h"
#include "daemon/supervisor/tenant/quota.h"

#include <linux/sockios.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/queue.h>
#include <unistd.h>
#include <uv.h>

/* Its socket, its session's memory, its doorbell and its journal. */
#define PER_CONNECTION 4
#define PER_WORKER 4
/* Sockets for clients, for `hipgraph` and for the next daemon. */
#define PER_LISTENER 3
#define OWN_DESCRIPTORS 32
#define MIN_PER_SET 4
#define MAX_PER_SET 256
/* A queue that is just becoming empty shows a byte or so; a packet takes hundreds. */
#define MIN_PACKET_BYTES 128
#define SWEEP_MS 100

struct ended_connection {
    struct hgd_tenant *tenant;
    int socket;
    TAILQ_ENTRY(ended_connection) link;
};

static TAILQ_HEAD(, ended_connection) ended = TAILQ_HEAD_INITIALIZER(ended);
static uv_timer_t sweep;

static uint64_t limit_of_process(void)
{
    return (uint64_t)sysconf(_SC_OPEN_MAX);
}

size_t hgd_descriptors_per_connection_set(void)
{
    return HGD_MIN(HGD_MAX(limit_of_process() / 32, MIN_PER_SET), MAX_PER_SET);
}

static uint64_t n_for_tenants(void)
{
    uint64_t n_listeners = hgd_config.listen.n;
    for (size_t i = 0; i < hgd_config.n_tenants; i++)
        n_listeners += hgd_config.tenants[i].listen.n;
    /* The sets are those of clients before their hello, of `hipgraph`, and of metrics. */
    uint64_t n_kept =
        OWN_DESCRIPTORS + PER_LISTENER * n_listeners + 3 * hgd_descriptors_per_connection_set();
    return limit_of_process() - HGD_MIN(n_kept, limit_of_process());
}

static uint64_t n_held_by(const struct hgd_tenant *tenant)
{
    uint64_t n_workers = tenant->used[HGD_LIMIT_WORKERS] + (tenant->n_connections > 0);
    return tenant->n_descriptors + PER_CONNECTION * tenant->n_connections + PER_WORKER * n_workers;
}

/* A tenant may have two thirds of what the others leave. */
bool hgd_descriptors_afford(struct hgd_client_info *client, enum hgd_limit limit, uint64_t n_more)
{
    if (hgd_is_restoring)
        return true;
    uint64_t n_left = n_for_tenants();
    for (size_t i = 0; i < hgd_n_tenants; i++)
        if (hgd_tenants[i] != client->tenant)
            n_left -= HGD_MIN(n_held_by(hgd_tenants[i]), n_left);
    if (n_held_by(client->tenant) + n_more <= n_left * 2 / 3)
        return true;
    hgd_quota_refuse(
        client, limit,
        "this tenant has its share of the daemon's descriptors, which RLIMIT_NOFILE limits");
    return false;
}

bool hgd_socket_has_unread(int socket)
{
    int n_bytes = 0;
    return ioctl(socket, SIOCOUTQ, &n_bytes) == 0 && n_bytes >= MIN_PACKET_BYTES;
}

/* A few at a time, since there may be many. */
static void on_sweep(uv_timer_t *timer)
{
    const struct ended_connection *last = NULL;
    struct ended_connection *connection;
    for (size_t i = 0; i < MAX_PER_SET && (connection = TAILQ_FIRST(&ended)) != last; i++) {
        TAILQ_REMOVE(&ended, connection, link);
        if (hgd_socket_has_unread(connection->socket)) {
            TAILQ_INSERT_TAIL(&ended, connection, link);
            last = last ?: connection;
        } else {
            connection->tenant->n_connections--;
            hgd_state_close(connection->socket);
            free(connection);
        }
    }
    if (TAILQ_EMPTY(&ended))
        uv_timer_stop(timer);
}

void hgd_descriptors_close_connection(struct hgd_tenant *tenant, int socket)
{
    struct ended_connection *connection =
        hgd_socket_has_unread(socket) ? malloc(sizeof *connection) : NULL;
    if (!connection) {
        hgd_state_close(socket);
        return;
    }
    shutdown(socket, SHUT_RDWR);
    *connection = (struct ended_connection){ .tenant = tenant, .socket = socket };
    tenant->n_connections++;
    if (!sweep.loop) {
        uv_timer_init(uv_default_loop(), &sweep);
        uv_unref((uv_handle_t *)&sweep);
    }
    if (TAILQ_EMPTY(&ended))
        uv_timer_start(&sweep, on_sweep, SWEEP_MS, SWEEP_MS);
    TAILQ_INSERT_TAIL(&ended, connection, link);
}
