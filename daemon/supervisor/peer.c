#include "daemon/supervisor/peer.h"

#include "base/log.h"
#include "daemon/supervisor/memory.h"
#include "daemon/supervisor/offence.h"
#include "daemon/supervisor/spare.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <unistd.h>

#define RESERVED_AHEAD_BYTES (16 * HGD_GIB)

struct hgd_peer_list hgd_peers = TAILQ_HEAD_INITIALIZER(hgd_peers);
static struct hgd_ranges by_id;
static uint64_t n_accepted;

struct hgd_peer *hgd_peer_find(uint64_t id)
{
    return (struct hgd_peer *)hgd_ranges_find(&by_id, id, 1);
}

static void on_closed(uv_handle_t *handle)
{
    free(handle);
}

static void unref(struct hgd_peer *client)
{
    if (--client->n_refs > 0)
        return;
    hgd_holdings_free(client);
    hgd_fds_close(&client->session_fds);
    if (client->session)
        munmap(client->session, sizeof *client->session);
    hgd_ranges_remove(&by_id, &client->id);
    TAILQ_REMOVE(&hgd_peers, client, link);
    free(client);
}

static void on_detached(struct hgd_order *order, const Hgd__Report *report, struct hgd_fds *fds)
{
    (void)report, (void)fds;
    unref(HGD_CONTAINER(order, struct hgd_peer, detach));
}

void hgd_peer_end(struct hgd_peer *client, hipError_t err)
{
    if (client->socket < 0)
        return;
    if (client->session)
        hgd_session_fail(client->session, err);
    /* First, since it stops whichever descriptor has the number. */
    uv_close((uv_handle_t *)client->poll, on_closed);
    close(client->socket);
    client->socket = -1;
    if (client->worker) {
        hgd_order_init(&client->detach, HGD__ORDER__KIND_DETACH, client->id.address)->detach = true;
        hgd_process_order(client->worker, &client->detach, on_detached);
    } else {
        unref(client);
    }
}

static void expel(struct hgd_peer *client, const char *cause)
{
    hgd_log("client %" PRIu64 " (pid %d) is disconnected: %s", client->id.address, client->pid,
            cause);
    hgd_peer_end(client, hipErrorUnknown);
}

void hgd_peer_respond(struct hgd_peer *client, const Hgd__Response *response,
                      const struct hgd_fds *fds)
{
    int err = client->socket < 0 ? 0 : hgd_packet_send(client->socket, &response->base, fds);
    if (err == -EAGAIN)
        expel(client, "it does not read its responses");
    else if (err && err != -EPIPE && err != -ECONNRESET)
        expel(client, strerror(-err));
}

void hgd_peer_finish(struct hgd_peer *client, hipError_t err, const char *reason)
{
    Hgd__Response response = HGD__RESPONSE__INIT;
    response.error = err;
    response.reason = reason ? (char *)reason : response.reason;
    hgd_peer_respond(client, &response, NULL);
}

static void on_order_done(struct hgd_order *order, const Hgd__Report *report, struct hgd_fds *fds)
{
    struct hgd_peer *client = HGD_CONTAINER(order, struct hgd_peer, order);
    client->done(client, report, fds);
    unref(client);
}

void hgd_peer_order(struct hgd_peer *client,
                    void (*done)(struct hgd_peer *, const Hgd__Report *, struct hgd_fds *))
{
    client->n_refs++;
    client->done = done;
    hgd_process_order(client->worker, &client->order, on_order_done);
}

static void turn_away(struct hgd_peer *client, hipError_t err, const char *reason)
{
    hgd_peer_finish(client, err, reason);
    hgd_peer_end(client, err);
}

static void welcome(struct hgd_peer *client)
{
    Hgd__Welcome welcome = HGD__WELCOME__INIT;
    welcome.version = HGD_PROTOCOL_VERSION;
    welcome.devices = client->worker->findings->devices;
    welcome.n_devices = client->worker->findings->n_devices;
    welcome.reserved_bytes = RESERVED_AHEAD_BYTES;
    if (hgd_reservation_new(client, RESERVED_AHEAD_BYTES, HGD_GRAIN, 0,
                            &welcome.reserved_address)) {
        turn_away(client, hipErrorOutOfMemory, "the daemon has no addresses left for a client");
        return;
    }
    Hgd__Response response = HGD__RESPONSE__INIT;
    response.welcome = &welcome;
    client->is_welcome = true;
    hgd_peer_respond(client, &response, &client->session_fds);
}

const char *hgd_peer_attach(struct hgd_peer *client,
                            void (*done)(struct hgd_peer *, const Hgd__Report *, struct hgd_fds *))
{
    const char *why;
    client->worker = hgd_process_for(hgd_pool_after_faults(client), &why);
    if (!client->worker)
        return why;
    Hgd__Order *order = hgd_order_init(&client->order, HGD__ORDER__KIND_ATTACH, client->id.address);
    order->attach = true;
    order->is_inherited = client->is_welcome;
    client->order.fds = client->session_fds;
    hgd_peer_order(client, done);
    return NULL;
}

static void attach(struct hgd_peer *client);

static void on_attached(struct hgd_peer *client, const Hgd__Report *report, struct hgd_fds *fds)
{
    (void)fds;
    bool is_waiting = client->socket >= 0;
    if (is_waiting && !report->error) {
        welcome(client);
    } else if (is_waiting && client->worker->is_lost && client->worker->findings &&
               !client->has_retried) {
        /* It came as the worker was dying, which is no concern of its. */
        client->has_retried = true;
        attach(client);
    } else {
        turn_away(client, report->error, report->reason);
    }
}

static void attach(struct hgd_peer *client)
{
    const char *why = hgd_peer_attach(client, on_attached);
    if (why)
        turn_away(client, hipErrorNotInitialized, why);
}

static bool make_session(struct hgd_peer *client)
{
    size_t n_bytes = sizeof *client->session;
    int memory = hgd_sealed_memfd("hipgraph-session", n_bytes);
    int doorbell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    client->session_fds = (struct hgd_fds){ { memory, doorbell }, 2 };
    void *session = MAP_FAILED;
    if (memory >= 0 && doorbell >= 0)
        session = mmap(NULL, n_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, memory, 0);
    client->session = session == MAP_FAILED ? NULL : session;
    return client->session;
}

static void greet(struct hgd_peer *client, const Hgd__Hello *hello)
{
    if (hello->version != HGD_PROTOCOL_VERSION) {
        char reason[160];
        snprintf(reason, sizeof reason,
                 "the client library speaks protocol version %u, but hipgraphd " HGD_VERSION
                 " speaks version %u",
                 hello->version, HGD_PROTOCOL_VERSION);
        turn_away(client, hipErrorInsufficientDriver, reason);
        return;
    }
    if (*client->origin &&
        !(client->tenant = hgd_tenant_by_token(hello->token.data, hello->token.len))) {
        hgd_log("the network client at %s is refused: no tenant has its token", client->origin);
        turn_away(client, hipErrorNoDevice, "no tenant has the token in HIPGRAPH_TOKEN_FILE");
        return;
    }
    snprintf(client->program, sizeof client->program, "%s", hello->program);
    if (make_session(client))
        attach(client);
    else
        turn_away(client, hipErrorOutOfMemory, "the daemon has no memory or descriptors left");
}

static void relay(struct hgd_peer *client, const Hgd__Report *report, struct hgd_fds *fds)
{
    (void)fds;
    Hgd__Response response = HGD__RESPONSE__INIT;
    response.error = report->error;
    response.reason = report->reason;
    response.n_bytes = report->n_bytes;
    hgd_peer_respond(client, &response, NULL);
}

static void serve(struct hgd_peer *client, const Hgd__Request *request, struct hgd_fds *fds)
{
    Hgd__Request__KindCase kind = request->kind_case;
    uint64_t id = client->id.address;
    client->n_requests++;
    if (client->order.is_pending || client->handover.awaits_ghost) {
        expel(client, "it sent a request before its last was answered");
    } else if ((kind == HGD__REQUEST__KIND_HELLO) == client->is_welcome) {
        expel(client, "its first request, and no other, must be a hello");
    } else if (kind == HGD__REQUEST__KIND_HELLO) {
        greet(client, request->hello);
    } else if (kind == HGD__REQUEST__KIND_OPEN_DEVICE) {
        hgd_order_init(&client->order, HGD__ORDER__KIND_OPEN_DEVICE, id)->open_device =
            request->open_device;
        hgd_peer_order(client, relay);
        hgd_spare_note_use(request->open_device);
    } else if (kind == HGD__REQUEST__KIND_RESUME) {
        hgd_handover_resume(client, request->resume);
    } else if (kind == HGD__REQUEST__KIND_FREE_BYTES) {
        hgd_order_init(&client->order, HGD__ORDER__KIND_FREE_BYTES, id)->free_bytes =
            request->free_bytes;
        hgd_peer_order(client, relay);
    } else if (!hgd_memory_serve(client, request, fds)) {
        expel(client, "it sent a request of no known kind");
    }
}

static void on_readable(uv_poll_t *poll, int status, int events)
{
    (void)events;
    struct hgd_peer *client = poll->data;
    Hgd__Request *request;
    struct hgd_fds fds;
    int err = status < 0 ? -ECONNRESET
                         : hgd_packet_receive(client->socket, &hgd__request__descriptor,
                                              (ProtobufCMessage **)&request, &fds);
    client->n_refs++;
    if (!err) {
        serve(client, request, &fds);
        hgd_fds_close(&fds);
        hgd__request__free_unpacked(request, NULL);
    } else if (err == -ECONNRESET) {
        hgd_peer_end(client, hipErrorDeinitialized);
    } else if (err != -EAGAIN) {
        expel(client, strerror(-err));
    }
    unref(client);
}

void hgd_peer_listen(struct hgd_peer *client, bool listens)
{
    if (client->socket >= 0)
        uv_poll_start(client->poll, listens ? UV_READABLE : 0, on_readable);
}

static void accept_as(int socket, pid_t pid, struct hgd_tenant *tenant, const char *origin)
{
    struct hgd_peer *client = tenant || *origin ? malloc(sizeof *client) : NULL;
    if (client) {
        *client = (struct hgd_peer){ .id = { ++n_accepted, 1 },
                                     .pid = pid,
                                     .tenant = tenant,
                                     .socket = socket,
                                     .poll = malloc(sizeof *client->poll),
                                     .n_refs = 1 };
        snprintf(client->origin, sizeof client->origin, "%s", origin);
    }
    bool is_known = client && client->poll && hgd_ranges_add(&by_id, &client->id) == 0;
    if (!is_known || uv_poll_init(uv_default_loop(), client->poll, socket) < 0) {
        hgd_log("a client is turned away for lack of memory");
        if (is_known)
            hgd_ranges_remove(&by_id, &client->id);
        free(client ? client->poll : NULL);
        free(client);
        close(socket);
        return;
    }
    TAILQ_INSERT_TAIL(&hgd_peers, client, link);
    client->poll->data = client;
    hgd_peer_listen(client, true);
}

void hgd_peer_accept(int socket)
{
    struct ucred peer = { 0 };
    bool is_known =
        getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof peer }) == 0;
    accept_as(socket, peer.pid, is_known ? hgd_tenant_of(&peer) : NULL, "");
}

void hgd_peer_accept_remote(int socket, const char *origin)
{
    accept_as(socket, 0, NULL, origin);
}

void hgd_peers_stop(void)
{
    for (struct hgd_peer *client = TAILQ_FIRST(&hgd_peers), *next; client; client = next) {
        next = TAILQ_NEXT(client, link);
        hgd_peer_end(client, hipErrorDeinitialized);
    }
}
