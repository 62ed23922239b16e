#include "daemon/gateway/remote_client.h"

#include "common/log.h"
#include "daemon/gateway/client_frames.h"
#include "daemon/gateway/session_sync.h"
#include "proto/gateway.pb-c.h"
#include "proto/packet.h"

#include <arpa/inet.h>
#include <errno.h>
#include <hip/hip_runtime_api.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <unistd.h>

/* What a client gets for its TLS handshake and its hello together. */
#define HANDSHAKE_BYTES 8192
#define HANDSHAKE_MS 5000

/* Guards these two, and each client's first two members. */
static pthread_mutex_t strangers_lock = PTHREAD_MUTEX_INITIALIZER;
/* Those that have yet to send a hello. */
static struct hgd_peer_list strangers = HGD_PEER_LIST_INIT(strangers);
static struct hgd_log_budget strangers_log;

/* Those that have a session. */
static pthread_mutex_t members_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t member_left = PTHREAD_COND_INITIALIZER;
static LIST_HEAD(, hgd_remote_client) members;

/* Makes each of its threads end. */
static void stop_threads(struct hgd_remote_client *client)
{
    client->is_over = true;
    if (client->session)
        hgd_futex_wake(&client->session->futex);
    if (client->socket >= 0)
        shutdown(client->socket, SHUT_RDWR);
}

/* Waits until no earlier connection of the session can write to it. */
static void add_member(struct hgd_remote_client *client, uint64_t id)
{
    pthread_mutex_lock(&members_lock);
    for (struct hgd_remote_client *other = LIST_FIRST(&members); other;) {
        if (other->id != id) {
            other = LIST_NEXT(other, link);
            continue;
        }
        hgd_connection_hang_up(other->connection);
        stop_threads(other);
        pthread_cond_wait(&member_left, &members_lock);
        other = LIST_FIRST(&members);
    }
    client->id = id;
    LIST_INSERT_HEAD(&members, client, link);
    pthread_mutex_unlock(&members_lock);
}

static void remove_member(struct hgd_remote_client *client)
{
    pthread_mutex_lock(&members_lock);
    if (client->id)
        LIST_REMOVE(client, link);
    pthread_cond_broadcast(&member_left);
    pthread_mutex_unlock(&members_lock);
}

void hgd_remote_clients_await_end(void)
{
    pthread_mutex_lock(&members_lock);
    while (!LIST_EMPTY(&members))
        pthread_cond_wait(&member_left, &members_lock);
    pthread_mutex_unlock(&members_lock);
}

static void add_stranger(struct hgd_remote_client *client)
{
    pthread_mutex_lock(&strangers_lock);
    if (strangers.n >= client->options.max_strangers) {
        struct hgd_remote_client *other =
            (struct hgd_remote_client *)hgd_peer_list_choose(&strangers);
        hgd_peer_list_remove(&strangers, &other->entry);
        other->is_stranger = false;
        hgd_connection_close(other->connection,
                             "its host has too many connections that have not said hello");
    }
    hgd_peer_list_add(&strangers, &client->entry);
    client->is_stranger = true;
    pthread_mutex_unlock(&strangers_lock);
}

static void remove_stranger(struct hgd_remote_client *client)
{
    pthread_mutex_lock(&strangers_lock);
    if (client->is_stranger)
        hgd_peer_list_remove(&strangers, &client->entry);
    client->is_stranger = false;
    pthread_mutex_unlock(&strangers_lock);
}

static bool may_log(const struct hgd_remote_client *client)
{
    pthread_mutex_lock(&strangers_lock);
    bool may = client->session || hgd_log_budget_take(&strangers_log, "unknown network clients");
    pthread_mutex_unlock(&strangers_lock);
    return may;
}

static void find_origin(struct hgd_remote_client *client, nng_stream *stream, bool is_tls)
{
    struct hgd_url url = { .is_tls = is_tls, .host = "unknown" };
    nng_sockaddr address = { .s_family = NNG_AF_UNSPEC };
    (void)nng_stream_get_addr(stream, NNG_OPT_REMADDR, &address);
    if (address.s_family == NNG_AF_INET) {
        inet_ntop(AF_INET, &address.s_in.sa_addr, url.host, sizeof url.host);
        url.port = ntohs(address.s_in.sa_port);
        client->entry.peer = hgd_peer_of_address(&address.s_in.sa_addr, sizeof(struct in_addr));
    } else if (address.s_family == NNG_AF_INET6) {
        inet_ntop(AF_INET6, address.s_in6.sa_addr, url.host, sizeof url.host);
        url.port = ntohs(address.s_in6.sa_port);
        client->entry.peer = hgd_peer_of_address(address.s_in6.sa_addr, sizeof(struct in6_addr));
    }
    hgd_url_format(&url, client->origin);
}

/* For each of its threads, as its last act. The first to get here makes the others follow. */
static void *finish_thread(struct hgd_remote_client *client)
{
    /* A client whose session has ended is told so first. */
    if (client->connection && !(client->session && client->session->error))
        hgd_connection_hang_up(client->connection);
    stop_threads(client);
    if (atomic_fetch_sub(&client->n_threads, 1) > 1)
        return NULL;

    remove_member(client);
    remove_stranger(client);
    if (client->connection && !hgd_connection_was_hung_up(client->connection) && may_log(client))
        hgd_log("the network client at %s is disconnected: %s", client->origin,
                hgd_connection_cause(client->connection));
    hgd_connection_free(client->connection);
    hgd_staging_fini(&client->staging);
    if (client->session)
        munmap(client->session, sizeof *client->session);
    hgd_fds_close(&(struct hgd_fds){ { client->socket, client->doorbell }, 2 });
    free(client);
    return NULL;
}

static bool disconnect(struct hgd_remote_client *client, const char *cause)
{
    return hgd_connection_close(client->connection, "%s", cause);
}

static bool connect_to_supervisor(struct hgd_remote_client *client)
{
    remove_stranger(client);
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return disconnect(client, strerror(errno));
    client->socket = ends[0];
    Hgd__GatewayNews news = HGD__GATEWAY_NEWS__INIT;
    news.origin = client->origin;
    int err = hgd_packet_send(client->options.supervisor, &news.base,
                              &(struct hgd_fds){ { ends[1] }, 1 });
    close(ends[1]);
    return !err || disconnect(client, strerror(-err));
}

static bool receive_response(struct hgd_remote_client *client, Hgd__Response **response,
                             struct hgd_fds *fds)
{
    return hgd_packet_receive(client->socket, &hgd__response__descriptor,
                              (ProtobufCMessage **)response, fds) == 0;
}

static bool add_staging(struct hgd_remote_client *client, const Hgd__Response *response, int fd)
{
    return hgd_staging_add(&client->staging, response->memory,
                           (struct hgd_range){ response->address, response->n_bytes }, fd) ||
           hgd_remote_client_expel(client, "the gateway has no room for its memory");
}

static void *pass_responses(void *arg)
{
    struct hgd_remote_client *client = arg;
    Hgd__Response *response;
    struct hgd_fds fds;
    for (bool works = true; works && receive_response(client, &response, &fds);) {
        works =
            (fds.n == 0 || add_staging(client, response, fds.fd[0])) &&
            (!response->released_memory ||
             hgd_remote_client_release(client, response->released_memory)) &&
            hgd_connection_send_message(client->connection, HGD_REMOTE_RESPONSE, &response->base);
        hgd_fds_close(&fds);
        hgd__response__free_unpacked(response, NULL);
    }
    return finish_thread(client);
}

static void *sync_session(void *arg)
{
    struct hgd_remote_client *client = arg;
    hgd_session_sync_run(client->connection, client->session, &client->staging,
                         (struct hgd_sync_options){ client->options.timeout_ms, client->n_replies,
                                                    &client->is_over });
    return finish_thread(client);
}

static bool join_session(struct hgd_remote_client *client, Hgd__Welcome *welcome,
                         struct hgd_fds *fds)
{
    void *session =
        mmap(NULL, sizeof *client->session, PROT_READ | PROT_WRITE, MAP_SHARED, fds->fd[0], 0);
    if (session == MAP_FAILED)
        return disconnect(client, strerror(errno));
    client->session = session;
    client->doorbell = fds->fd[1];
    fds->fd[1] = -1;
    add_member(client, welcome->client);
    struct hgd_ring *ring = &client->session->ring;
    uint64_t position = atomic_load(&ring->n_written);
    client->writer = (struct hgd_ring_end){ ring, position, position };
    /* The last gateway may have ended before it could. */
    if (position > 0)
        eventfd_write(client->doorbell, 1);
    welcome->n_frames = client->session->n_remote_frames;
    welcome->timeout_ms = client->options.timeout_ms;
    return true;
}

/* Gives the supervisor's last word on it, or NULL. A client that resumes gets its memory first. */
static Hgd__Response *pass_hello(struct hgd_remote_client *client, Hgd__Request *request,
                                 struct hgd_fds *fds)
{
    Hgd__Hello *hello = request->kind_case == HGD__REQUEST__KIND_HELLO ? request->hello : NULL;
    client->is_ready = !hello || !hello->resumed_client;
    request->number = 0;
    for (uint64_t known = 0;;) {
        if (hello)
            hello->known_memory = known;
        Hgd__Response *response;
        if (hgd_packet_send(client->socket, &request->base, NULL) < 0 ||
            !receive_response(client, &response, fds))
            return NULL;
        if (response->welcome || fds->n == 0)
            return response;
        known = response->memory;
        bool works = add_staging(client, response, fds->fd[0]);
        hgd_fds_close(fds);
        hgd__response__free_unpacked(response, NULL);
        if (!works)
            return NULL;
    }
}

/* The supervisor judges the hello, and logs a refusal. It spends no descriptor on a client before
 * the whole hello is here. */
static bool shake_hands(struct hgd_remote_client *client)
{
    uint32_t timeout_ms = client->options.timeout_ms;
    struct hgd_connection_limits limits = { .silence_ms = timeout_ms, .blockage_ms = timeout_ms };
    struct hgd_connection_limits strict = limits;
    strict.n_budget_bytes = HANDSHAKE_BYTES;
    strict.deadline_ns = hgd_now_ns() + HGD_MIN(timeout_ms, HANDSHAKE_MS) * HGD_NS_PER_MS;
    hgd_connection_limit(client->connection, strict);

    struct hgd_unpack_arena arena = { 0 };
    struct hgd_fds fds;
    Hgd__Request *request = hgd_connection_handshake(client->connection)
                                ? hgd_client_frames_receive_first(client, &arena)
                                : NULL;
    Hgd__Response *response =
        request && connect_to_supervisor(client) ? pass_hello(client, request, &fds) : NULL;
    hgd_unpack_arena_clear(&arena);
    if (!response)
        return false;

    bool is_admitted =
        response->welcome && fds.n == 2 && join_session(client, response->welcome, &fds);
    if (is_admitted)
        hgd_connection_limit(client->connection, limits);
    bool is_told =
        hgd_connection_send_message(client->connection, HGD_REMOTE_RESPONSE, &response->base);
    hgd_fds_close(&fds);
    hgd__response__free_unpacked(response, NULL);
    return is_admitted && is_told;
}

static bool add_thread(struct hgd_remote_client *client, const char *name, void *(*run)(void *))
{
    atomic_fetch_add(&client->n_threads, 1);
    int err = hgd_thread_start(name, run, client);
    if (err)
        atomic_fetch_sub(&client->n_threads, 1);
    return !err || disconnect(client, "the gateway cannot start a thread for it");
}

static void *take_frames(void *arg)
{
    struct hgd_remote_client *client = arg;
    bool works = shake_hands(client);
    for (uint64_t end_ns = hgd_now_ns() + client->options.timeout_ms * HGD_NS_PER_MS;
         works && !client->is_ready;)
        works = hgd_now_ns() < end_ns ? hgd_client_frames_take(client)
                                      : disconnect(client, "it does not say that it is ready");
    works = works && add_thread(client, "respond", pass_responses) &&
            add_thread(client, "sync", sync_session);
    /* Once the session has ended, the client is told so, and hangs up. One that does not is cut
     * off. */
    for (uint64_t ended_ns = 0; works;) {
        works = hgd_client_frames_take(client);
        if (!atomic_load(&client->session->error))
            continue;
        ended_ns = ended_ns ?: hgd_now_ns();
        if (hgd_now_ns() - ended_ns > client->options.timeout_ms * HGD_NS_PER_MS)
            works = disconnect(client, "it stays after the end of its session");
    }
    return finish_thread(client);
}

void hgd_remote_client_start(nng_stream *stream, SSL_CTX *context,
                             struct hgd_remote_client_options options)
{
    struct hgd_remote_client *client = malloc(sizeof *client);
    if (!client) {
        nng_stream_free(stream);
        return;
    }
    *client = (struct hgd_remote_client){
        .options = options, .n_threads = 1, .socket = -1, .doorbell = -1
    };
    hgd_staging_init(&client->staging);
    find_origin(client, stream, context);
    client->connection = hgd_connection_new(stream, context, NULL);
    if (client->connection)
        add_stranger(client);
    if (client->connection && hgd_thread_start("receive", take_frames, client) == 0)
        return;
    hgd_log("the network client at %s is refused for lack of memory", client->origin);
    finish_thread(client);
}
