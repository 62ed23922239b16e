#include "daemon/supervisor/client/client.h"

#include "common/log.h"
#include "daemon/supervisor/base/machine.h"
#include "daemon/supervisor/client/answer.h"
#include "daemon/supervisor/client/client_state.h"
#include "daemon/supervisor/client/doorbell.h"
#include "daemon/supervisor/client/map_request.h"
#include "daemon/supervisor/state/state.h"
#include "daemon/supervisor/tenant/descriptors.h"
#include "daemon/supervisor/tenant/event_log.h"
#include "daemon/supervisor/worker/pool_worker.h"
#include "daemon/supervisor/worker/spare_worker.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* So many connections beyond a tenant's limit are kept until they can be told why not. */
#define MAX_SURPLUS 64
/* Then it may be the request that ends each worker. */
#define MAX_RETRIES 3
#define MAX_PAUSE_MS 1000
/* How long the worker's other clients have to finish, before an evicted one's kernels are stopped.
 */
#define EVICTION_MS 10000

struct hgd_client_list hgd_clients = TAILQ_HEAD_INITIALIZER(hgd_clients);
static struct hgd_ranges by_id;
static bool is_holding;
uint64_t hgd_n_clients_accepted;

struct hgd_client *hgd_client_find(uint64_t id)
{
    return (struct hgd_client *)hgd_ranges_find(&by_id, id, 1);
}

static void on_closed(uv_handle_t *handle)
{
    free(handle);
}

static void unref(struct hgd_client *client)
{
    if (--client->n_refs > 0)
        return;
    if (client->is_admitted)
        hgd_event_log_add(HGD_EVENT_DISCONNECT, &client->info, "it has left");
    hgd_client_memory_clear(&client->memory);
    hgd_program_memory_unref(client->info.own_memory);
    hgd_kept_codes_fini(&client->codes);
    hgd_client_set_worker(client, NULL);
    hgd_client_set_destination(client, NULL);
    if (client->pool)
        LIST_REMOVE(client, pool_link);
    hgd_pool_unref(client->pool);
    hgd_charge_refund(&client->charge);
    if (client->info.tenant) {
        client->info.tenant->n_connections--;
        for (uint32_t device = 0; device < hgd_machine->n_devices; device++)
            client->info.tenant->devices[device].n_clients -= client->devices_in_use >> device & 1;
    }
    for (size_t i = 0; i < client->session_fds.n; i++)
        hgd_state_close(client->session_fds.fd[i]);
    free(client->answer.bytes);
    if (client->session)
        munmap(client->session, sizeof *client->session);
    hgd_ranges_remove(&by_id, &client->key);
    TAILQ_REMOVE(&hgd_clients, client, link);
    free(client);
}

static void on_detached(struct hgd_worker_request *request, const Hgd__WorkerResponse *response,
                        struct hgd_fds *fds)
{
    (void)response, (void)fds;
    unref(HGD_CONTAINER(request, struct hgd_client, detach));
}

void hgd_client_end(struct hgd_client *client, hipError_t err)
{
    if (client->socket < 0)
        return;
    if (client->session)
        hgd_session_fail(client->session, err);
    /* Not once its worker has let go of it: its running kernel may never end. */
    hgd_client_memory_fail_records(&client->memory);
    hgd_client_forget(client);
    /* First, since it stops whichever descriptor has the number. */
    uv_close((uv_handle_t *)client->poll, on_closed);
    if (client->is_admitted)
        hgd_descriptors_close_connection(client->info.tenant, client->socket);
    else
        close(client->socket);
    client->socket = -1;
    client->ended_ms = uv_now(uv_default_loop());
    if (client->migration.phase == HGD_MIGRATION_PARKED)
        hgd_doorbell_unwatch(client);
    if (client->worker) {
        hgd_worker_request_init(&client->detach, HGD__WORKER_REQUEST__KIND_DETACH, client->info.id)
            ->detach = true;
        hgd_worker_process_send(client->worker, &client->detach, on_detached);
    } else {
        unref(client);
    }
}

void hgd_client_evict(struct hgd_client *client)
{
    hgd_event_log_add(HGD_EVENT_EVICTION, &client->info, "it is evicted");
    client->kill_by_ms = client->kill_by_ms ?: uv_now(uv_default_loop()) + EVICTION_MS;
    if (client->worker) {
        client->worker->has_evicted = true;
        hgd_worker_process_save(client->worker);
    }
    hgd_client_end(client, hipErrorContextIsDestroyed);
}

void hgd_client_disconnect(struct hgd_client *client, const char *cause)
{
    hgd_event_log_add(HGD_EVENT_REFUSAL, &client->info, "it is disconnected: %s", cause);
    hgd_client_end(client, hipErrorUnknown);
}

static void send_response(struct hgd_client *client, const Hgd__Response *response,
                          const struct hgd_fds *fds)
{
    const char *cause = client->socket >= 0 ? hgd_answer_send(client, response, fds) : NULL;
    if (cause)
        hgd_client_disconnect(client, cause);
}

void hgd_client_retry(struct hgd_client *client)
{
    Hgd__Response response = HGD__RESPONSE__INIT;
    response.retry = true;
    send_response(client, &response, NULL);
}

bool hgd_memory_is_coming_back(void)
{
    return hgd_worker_processes_are_exiting() || hgd_pieces_are_being_freed() ||
           hgd_pieces_await_unmapping() || hgd_spare_worker_is_coming();
}

static void end_pauses(uv_timer_t *timer)
{
    bool is_coming = hgd_memory_is_coming_back();
    struct hgd_client *client;
    uv_timer_stop(timer);
    TAILQ_FOREACH(client, &hgd_clients, link) {
        if (is_coming && client->paused_until_ms > uv_now(timer->loop)) {
            uv_timer_start(timer, end_pauses, 1, 0);
        } else if (client->paused_until_ms) {
            client->paused_until_ms = 0;
            hgd_client_listen(client);
        }
    }
}

bool hgd_client_retry_when_freed(struct hgd_client *client)
{
    static uv_timer_t timer;
    if (client->n_retries >= MAX_RETRIES)
        return false;
    if (!timer.loop) {
        uv_timer_init(uv_default_loop(), &timer);
        uv_unref((uv_handle_t *)&timer);
    }
    uv_timer_start(&timer, end_pauses, 1, 0);
    client->n_retries++;
    client->paused_until_ms = uv_now(timer.loop) + MAX_PAUSE_MS;
    hgd_client_listen(client);
    hgd_client_retry(client);
    return true;
}

/* The handlers undo a request that fails. A kernel's fault is never the request's doing. */
void hgd_client_respond(struct hgd_client *client, const Hgd__Response *response,
                        const struct hgd_fds *fds)
{
    const struct hgd_worker_process *worker = client->is_admitted ? client->worker : NULL;
    Hgd__Response failure = HGD__RESPONSE__INIT;
    if (worker && worker->is_lost && response->error) {
        if (worker->has_faulted || client->n_retries++ < MAX_RETRIES) {
            hgd_client_retry(client);
            return;
        }
        failure.error = hipErrorOutOfMemory;
        failure.reason = (char *)"each worker that was given this request has ended";
        response = &failure;
    } else if (worker && response->error == hipErrorNotReady) {
        hgd_client_retry(client);
        return;
    } else if (worker && response->error == hipErrorOutOfMemory && !client->info.refusal &&
               hgd_memory_is_coming_back() && hgd_client_retry_when_freed(client)) {
        return;
    }
    client->n_retries = 0;
    send_response(client, response, fds);
}

void hgd_client_finish(struct hgd_client *client, hipError_t err, const char *reason)
{
    Hgd__Response response = HGD__RESPONSE__INIT;
    response.error = err;
    response.reason = reason ? (char *)reason : response.reason;
    hgd_client_respond(client, &response, NULL);
}

static void on_worker_response(struct hgd_worker_request *request,
                               const Hgd__WorkerResponse *response, struct hgd_fds *fds)
{
    struct hgd_client *client = HGD_CONTAINER(request, struct hgd_client, worker_request);
    Hgd__WorkerResponse outcome = *response;
    if (hgd_map_request_continue(client, &outcome, fds)) {
        hgd_worker_process_send(client->worker, request, on_worker_response);
        return;
    }
    client->done(client, &outcome, fds);
    void (*after_request)(struct hgd_client *client) = client->after_request;
    if (after_request && !request->is_pending) {
        client->after_request = NULL;
        after_request(client);
    }
    unref(client);
}

Hgd__WorkerRequest *hgd_client_prepare_request(struct hgd_client *client,
                                               Hgd__WorkerRequest__KindCase kind)
{
    return hgd_worker_request_init(&client->worker_request, kind, client->info.id);
}

void hgd_client_ask_worker(struct hgd_client *client, hgd_client_done_fn *done)
{
    client->n_refs++;
    client->done = done;
    hgd_state_commit();
    hgd_worker_process_send(client->worker, &client->worker_request, on_worker_response);
}

static void replace(struct hgd_worker_process **held, struct hgd_worker_process *worker)
{
    if (worker)
        hgd_pool_worker_enter(worker);
    hgd_pool_worker_leave(*held);
    *held = worker;
}

void hgd_client_set_worker(struct hgd_client *client, struct hgd_worker_process *worker)
{
    replace(&client->worker, worker);
    client->worker_pid = worker ? worker->pid : client->worker_pid;
    client->is_stuck = false;
    client->kill_by_ms = 0;
}

void hgd_client_set_destination(struct hgd_client *client, struct hgd_worker_process *worker)
{
    replace(&client->migration.destination, worker);
}

bool hgd_client_can_move(const struct hgd_client *client)
{
    return !client->codes.is_incomplete && hgd_client_memory_can_move(&client->memory);
}

bool hgd_client_has_device(const struct hgd_client *client, uint32_t device)
{
    for (size_t i = 0; i < client->devices.n; i++)
        if (client->devices.at[i] == device)
            return true;
    return false;
}

uint32_t hgd_client_ordinal(const struct hgd_client *client, uint32_t device)
{
    return (uint32_t)((uint8_t *)memchr(client->ordinals, (int)device, HGD_MAX_DEVICES) -
                      client->ordinals);
}

void hgd_client_use_device(struct hgd_client *client, uint32_t device)
{
    client->info.tenant->devices[device].n_clients += !(client->devices_in_use >> device & 1);
    client->devices_in_use |= UINT64_C(1) << device;
}

static void lose_connection(struct hgd_client *client)
{
    if (!*client->info.origin || !client->is_admitted || client->session->error ||
        hgd_config.reconnect_timeout_ms == 0) {
        hgd_client_end(client, hipErrorDeinitialized);
        return;
    }
    client->cut_until_ms = uv_now(uv_default_loop()) + hgd_config.reconnect_timeout_ms;
    uv_poll_stop(client->poll);
}

void hgd_clients_expire(void)
{
    for (struct hgd_client *client = TAILQ_FIRST(&hgd_clients), *next; client; client = next) {
        next = TAILQ_NEXT(client, link);
        if (client->cut_until_ms && client->cut_until_ms <= uv_now(uv_default_loop()))
            hgd_client_end(client, hipErrorDeinitialized);
    }
}

static void on_readable(uv_poll_t *poll, int status, int events)
{
    struct hgd_client *client = poll->data;
    Hgd__Request *request;
    struct hgd_fds fds;
    int err = status < 0 || !(events & UV_READABLE)
                  ? -ECONNRESET
                  : hgd_packet_receive(client->socket, &hgd__request__descriptor,
                                       (ProtobufCMessage **)&request, &fds);
    client->n_refs++;
    if (!err) {
        if (hgd_answer_is_due(client, request->number)) {
            client->n_requests++;
            client->serve(client, request, &fds);
        }
        hgd_fds_close(&fds);
        hgd__request__free_unpacked(request, NULL);
    } else if (err == -ECONNRESET) {
        lose_connection(client);
    } else if (err != -EAGAIN) {
        hgd_client_disconnect(client, strerror(-err));
    }
    unref(client);
}

void hgd_client_listen(struct hgd_client *client)
{
    enum hgd_migration_phase phase = client->migration.phase;
    bool listens = (phase == HGD_MIGRATION_NONE || phase == HGD_MIGRATION_PARKED) &&
                   !client->paused_until_ms && !client->swap.ticket && !is_holding;
    if (client->socket >= 0 && !client->cut_until_ms)
        uv_poll_start(client->poll, listens ? UV_READABLE : UV_DISCONNECT, on_readable);
}

void hgd_clients_hold(bool holds)
{
    is_holding = holds;
    struct hgd_client *client;
    TAILQ_FOREACH(client, &hgd_clients, link)
        hgd_client_listen(client);
}

void hgd_client_reconnect(struct hgd_client *client, struct hgd_client *newcomer)
{
    uv_close((uv_handle_t *)client->poll, on_closed);
    shutdown(client->socket, SHUT_RDWR);
    hgd_state_close(client->socket);
    client->socket = newcomer->socket;
    client->poll = newcomer->poll;
    client->poll->data = client;
    client->cut_until_ms = 0;
    memcpy(client->info.origin, newcomer->info.origin, sizeof client->info.origin);
    hgd_client_save(client);
    hgd_client_listen(client);
    newcomer->socket = -1;
    unref(newcomer);
}

bool hgd_client_set_session(struct hgd_client *client, struct hgd_fds fds)
{
    client->session_fds = fds;
    void *session =
        mmap(NULL, sizeof *client->session, PROT_READ | PROT_WRITE, MAP_SHARED, fds.fd[0], 0);
    if (session == MAP_FAILED)
        return false;
    madvise(session, sizeof *client->session, MADV_DONTFORK); /* A keeper would hold it. */
    client->session = session;
    hgd_state_put(HGD_STATE_KEY(SESSION, client->info.id, 0), NULL, &fds);
    return true;
}

struct hgd_client *hgd_client_new(int socket, const struct hgd_client_info *info,
                                  hgd_client_serve_fn *serve)
{
    struct hgd_client *client = malloc(sizeof *client);
    if (client) {
        *client = (struct hgd_client){ .key = { info->id, 1 },
                                       .info = *info,
                                       .memory.client = &client->info,
                                       .codes.client = info->id,
                                       .socket = socket,
                                       .serve = serve,
                                       .poll = malloc(sizeof *client->poll),
                                       .n_refs = 1 };
        for (uint8_t i = 0; i < HGD_MAX_DEVICES; i++)
            client->ordinals[i] = i;
    }
    bool is_known = client && client->poll && hgd_ranges_add(&by_id, &client->key) == 0;
    if (!is_known || uv_poll_init(uv_default_loop(), client->poll, socket) < 0) {
        if (is_known)
            hgd_ranges_remove(&by_id, &client->key);
        free(client ? client->poll : NULL);
        free(client);
        return NULL;
    }
    TAILQ_INSERT_TAIL(&hgd_clients, client, link);
    if (info->tenant)
        info->tenant->n_connections++;
    client->poll->data = client;
    hgd_client_listen(client);
    return client;
}

static void accept_as(int socket, pid_t pid, struct hgd_tenant *tenant, const char *origin,
                      hgd_client_serve_fn *serve)
{
    struct hgd_client_info info = { .id = ++hgd_n_clients_accepted, .pid = pid, .tenant = tenant };
    snprintf(info.origin, sizeof info.origin, "%s", origin);
    hgd_state_put_number(HGD_STATE_KEY(LAST_CLIENT, 0, 0), info.id, -1);
    if (!(tenant || *origin) || !hgd_client_new(socket, &info, serve)) {
        hgd_log("a client is refused for lack of memory");
        close(socket);
    }
}

void hgd_client_accept(int socket, const char *path, hgd_client_serve_fn *serve)
{
    struct ucred peer = { 0 };
    bool is_known =
        getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof peer }) == 0;
    struct hgd_tenant *tenant = is_known ? hgd_tenant_of(path, peer.uid, true) : NULL;
    if (tenant && tenant->n_connections >= MAX_SURPLUS &&
        tenant->n_connections - MAX_SURPLUS >= tenant->policy.limits[HGD_LIMIT_CLIENTS])
        close(socket);
    else
        accept_as(socket, peer.pid, tenant, "", serve);
}

void hgd_client_accept_remote(int socket, const char *origin, hgd_client_serve_fn *serve)
{
    accept_as(socket, 0, NULL, origin, serve);
}

void hgd_clients_stop(void)
{
    for (struct hgd_client *client = TAILQ_FIRST(&hgd_clients), *next; client; client = next) {
        next = TAILQ_NEXT(client, link);
        hgd_client_end(client, hipErrorDeinitialized);
    }
}
