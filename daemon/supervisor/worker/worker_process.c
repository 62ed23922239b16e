#include "daemon/supervisor/worker/worker_process.h"

#include "common/job_signals.h"
#include "common/log.h"
#include "common/util.h"
#include "daemon/config/worker_settings.h"
#include "daemon/supervisor/base/machine.h"
#include "daemon/supervisor/state/state.h"
#include "daemon/supervisor/tenant/event_log.h"
#include "daemon/supervisor/tenant/ledger.h"
#include "daemon/supervisor/tenant/tenant_state.h"
#include "daemon/supervisor/worker/worker_log.h"
#include "daemon/worker/worker.h"
#include "proto/death_watch.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/pidfd.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#define WORKER_FLAG "--worker"
#define WORKER_SOCKET 3
#define WORKER_LIFELINE 4
/* How long workers have to exit by themselves when the daemon stops. */
#define GRACE_MS 1000
/* How long a device is taken to stay full, unless a worker leaves it. Trying again is slow. */
#define FULL_MS 3000

struct hgd_worker_process_list hgd_worker_processes;
uint64_t hgd_n_workers_lost;

static const struct hgd_worker_hooks *hooks;
static bool is_stopping;
static uint64_t full_until_ms;

void hgd_worker_process_run_if_child(int argc, char **argv)
{
    if (argc != 2 || strcmp(argv[1], WORKER_FLAG) != 0)
        return;
    prctl(PR_SET_NAME, "hipgraph-worker");
    /* It may outlive its supervisor, but not the last holder of the pipe's other end. */
    fcntl(WORKER_LIFELINE, F_SETOWN, getpid());
    fcntl(WORKER_LIFELINE, F_SETSIG, SIGKILL);
    fcntl(WORKER_LIFELINE, F_SETFL, O_ASYNC);
    fcntl(WORKER_SOCKET, F_SETFD, FD_CLOEXEC);
    hgd_job_signals_ignore();
    signal(SIGPIPE, SIG_IGN);
    _exit(hgd_worker_main(WORKER_SOCKET));
}

void hgd_worker_process_save(const struct hgd_worker_process *worker)
{
    if (!worker->pool || !(worker->is_ready || worker->is_former))
        return;
    Hgd__PoolState pool;
    Hgd__WorkerState state = HGD__WORKER_STATE__INIT;
    state.pool = hgd_pool_describe(worker->pool, &pool);
    state.devices_opened = worker->devices_opened;
    state.is_lost = worker->is_lost || worker->was_lost;
    state.has_stopped = worker->has_stopped;
    state.has_evicted = worker->has_evicted;
    hgd_state_put(HGD_STATE_KEY(WORKER, (uint64_t)worker->pid, 0), &state.base,
                  &(struct hgd_fds){ { worker->socket, worker->log_pipe, worker->lifeline }, 3 });
}

struct hgd_worker_process *hgd_worker_process_find(uint64_t pid)
{
    struct hgd_worker_process *worker = LIST_FIRST(&hgd_worker_processes);
    while (worker && (uint64_t)worker->pid != pid)
        worker = LIST_NEXT(worker, link);
    return worker;
}

static void on_closed(uv_handle_t *handle)
{
    struct hgd_worker_process *worker = handle->data;
    if (--worker->n_handles == 0)
        free(worker);
}

static void finish(struct hgd_worker_request *request, const Hgd__WorkerResponse *response,
                   struct hgd_fds *fds)
{
    request->is_pending = false;
    request->done(request, response, fds);
}

static void lose(struct hgd_worker_process *worker, const char *reason)
{
    if (worker->is_lost)
        return;
    worker->is_lost = true;
    hgd_worker_process_save(worker);
    hgd_worker_log_flush(worker->log);
    uv_close((uv_handle_t *)&worker->poll, on_closed);
    shutdown(worker->socket, SHUT_RDWR);
    /* One that has stopped chooses its moment, and the watchdog sees to the rest. */
    if (!is_stopping && !worker->has_stopped)
        hgd_worker_process_kill(worker);

    Hgd__WorkerResponse response = HGD__WORKER_RESPONSE__INIT;
    response.error = worker->is_ready ? hipErrorLaunchFailure : hipErrorNotInitialized;
    response.reason = (char *)reason;
    hooks->losing(worker);
    /* A callback may send further requests. */
    for (;;) {
        TAILQ_CONCAT(&worker->unanswered, &worker->unsent, link);
        struct hgd_worker_request *request = TAILQ_FIRST(&worker->unanswered);
        if (!request)
            break;
        TAILQ_REMOVE(&worker->unanswered, request, link);
        finish(request, &response, &(struct hgd_fds){ 0 });
    }
    hooks->lost(worker);
    if (!hgd_machine && !is_stopping)
        hooks->probed(false);
}

/* Takes a worker's first response. */
static void on_started(struct hgd_worker_process *worker, Hgd__WorkerResponse *response)
{
    worker->is_ready = !response->error;
    hgd_worker_process_save(worker);
    if (!worker->is_ready) {
        hgd_worker_log_flush(worker->log);
        hgd_log("the %s back end cannot start: %s", response->backend, response->reason);
        lose(worker, response->reason);
    } else if (!hgd_machine) {
        hgd_machine = response;
        hooks->probed(true);
    }
    if (response != hgd_machine)
        hgd__worker_response__free_unpacked(response, NULL);
}

static void note_opening(struct hgd_worker_process *worker, uint32_t device, hipError_t err)
{
    worker->lacks_room = err == hipErrorOutOfMemory;
    if (worker->lacks_room)
        full_until_ms = uv_now(uv_default_loop()) + FULL_MS;
    else if (!err)
        worker->devices_opened |= UINT64_C(1) << device;
    hgd_worker_process_save(worker);
}

bool hgd_worker_processes_lack_room(void)
{
    return uv_now(uv_default_loop()) < full_until_ms;
}

static int on_response(struct hgd_worker_process *worker, const Hgd__WorkerResponse *response,
                       struct hgd_fds *fds)
{
    struct hgd_worker_request *request = TAILQ_FIRST(&worker->unanswered);
    while (request && request->message.id != response->id)
        request = TAILQ_NEXT(request, link);
    if (!request)
        return response->id < HGD_GENERATION_BASE ? 0 : -EPROTO;
    if (request->message.kind_case == HGD__WORKER_REQUEST__KIND_OPEN_DEVICE)
        note_opening(worker, request->message.open_device, response->error);
    TAILQ_REMOVE(&worker->unanswered, request, link);
    finish(request, response, fds);
    return 0;
}

static int receive_response(struct hgd_worker_process *worker)
{
    Hgd__WorkerResponse *response;
    struct hgd_fds fds;
    /* Memory whose descriptor did not fit works, but will not outlive this worker. */
    int err = hgd_packet_peek(worker->socket, &hgd__worker_response__descriptor,
                              (ProtobufCMessage **)&response, &fds);
    /* Nothing would bring a notice again if this process were killed before it had acted on it. */
    bool is_read = !err || err == -EMFILE;
    if (is_read ? !worker->is_ready || response->id != 0 || !response->notice : err == -EBADMSG)
        hgd_packet_skip(worker->socket);
    if (!is_read)
        return err;
    if (!worker->is_ready) {
        worker->death_watch = fds.n > 0 ? hgd_death_watch_new(fds.fd[0], worker->socket) : NULL;
        hgd_fds_close(&fds);
        on_started(worker, response);
        return 0;
    }

    hooks->responded(worker, response);
    worker->silent_ms = 0;
    if (response->id != 0) {
        err = on_response(worker, response, &fds);
    } else if (response->notice) {
        hooks->noticed(worker, response->notice, &fds);
        hgd_state_commit();
        hgd_packet_skip(worker->socket);
        err = 0;
    } else {
        hgd_worker_log_flush(worker->log);
        worker->has_faulted = true;
        worker->has_stopped = response->has_stopped;
        hooks->faulted(worker, response);
        err = -ECONNRESET;
    }
    hgd_fds_close(&fds);
    hgd__worker_response__free_unpacked(response, NULL);
    return err;
}

/* A socket reports its peer's death before what that peer sent last. */
static void lose_dead(struct hgd_worker_process *worker)
{
    for (int n_errors = 0; n_errors < 2 && !worker->is_lost;)
        n_errors += receive_response(worker) < 0;
    lose(worker, "the daemon's worker has ended");
}

static int send_requests(struct hgd_worker_process *worker)
{
    for (struct hgd_worker_request *request; (request = TAILQ_FIRST(&worker->unsent));) {
        int err = hgd_packet_send(worker->socket, &request->message.base, &request->fds);
        if (err)
            return err;
        TAILQ_REMOVE(&worker->unsent, request, link);
        TAILQ_INSERT_TAIL(&worker->unanswered, request, link);
    }
    return 0;
}

static void on_socket(uv_poll_t *poll, int status, int events);

static void watch(struct hgd_worker_process *worker)
{
    bool has_unsent = worker->is_ready && !TAILQ_EMPTY(&worker->unsent);
    uv_poll_start(&worker->poll, UV_READABLE | (has_unsent ? UV_WRITABLE : 0), on_socket);
}

static void on_socket(uv_poll_t *poll, int status, int events)
{
    struct hgd_worker_process *worker = poll->data;
    int err = status < 0 || events & UV_READABLE ? receive_response(worker) : 0;
    if (!err && !worker->is_lost && worker->is_ready)
        err = send_requests(worker);
    if (err == -ECONNRESET || err == -EPIPE) {
        lose_dead(worker);
    } else if (err && err != -EAGAIN && !worker->is_killed) {
        hgd_log("worker %d is dropped: %s", worker->pid, strerror(-err));
        hgd_worker_process_kill(worker);
    }
    if (!worker->is_lost && (status < 0 || events & UV_WRITABLE || !TAILQ_EMPTY(&worker->unsent)))
        watch(worker);
}

static void note_exit(struct hgd_worker_process *worker, const char *how)
{
    worker->has_exited = true;
    lose_dead(worker);
    hgd_worker_log_flush(worker->log);
    if (!is_stopping && !worker->is_retired) {
        hgd_n_workers_lost++;
        hgd_event_log_add(HGD_EVENT_WORKER, NULL, "worker %d of pool %s has ended%s", worker->pid,
                          worker->pool ? worker->pool->name : "(none)", how);
    }
    if (worker->devices_opened)
        full_until_ms = 0;
    hooks->exited(worker);
    hgd_worker_log_free(worker->log);
    hgd_death_watch_free(worker->death_watch);
    hgd_state_remove(HGD_STATE_KEY(WORKER, (uint64_t)worker->pid, 0));
    LIST_REMOVE(worker, link);
    uv_close((uv_handle_t *)&worker->child, on_closed);
    const int fds[] = { worker->socket, worker->log_pipe, worker->lifeline, worker->pidfd };
    for (size_t i = 0; i < HGD_COUNT(fds); i++)
        hgd_state_close(fds[i]);
}

static void on_exited(uv_process_t *child, int64_t status, int signal)
{
    char how[64];
    if (signal)
        snprintf(how, sizeof how, ": %s", strsignal(signal));
    else
        snprintf(how, sizeof how, " with status %d", (int)status);
    note_exit(child->data, how);
}

static void on_former_exited(uv_poll_t *poll, int status, int events)
{
    (void)status, (void)events;
    note_exit(poll->data, "");
}

void hgd_worker_process_send(struct hgd_worker_process *worker, struct hgd_worker_request *request,
                             hgd_worker_request_done_fn *done)
{
    request->message.id = HGD_GENERATION_BASE + ++worker->n_requests;
    request->done = done;
    request->is_pending = true;
    TAILQ_INSERT_TAIL(&worker->unsent, request, link);
    /* A failure comes again in on_socket, where it is safe to deal with. */
    if (!worker->is_lost && worker->is_ready && send_requests(worker) < 0)
        watch(worker);
}

static int send_start(int socket, bool side_by_side)
{
    /* Every worker has the back end that the first one found. */
    struct hgd_config config = hgd_config;
    for (unsigned i = 0; hgd_machine && hgd_backend_names[i]; i++)
        if (strcmp(hgd_backend_names[i], hgd_machine->backend) == 0)
            config.backend = i;
    Hgd__Start start = HGD__START__INIT;
    start.side_by_side = side_by_side;
    start.knows_placing_devices = hgd_machine != NULL;
    for (size_t i = 0; hgd_machine && i < hgd_machine->n_devices; i++)
        start.placing_devices |= (uint64_t)(hgd_machine->devices[i]->places_memory != 0) << i;
    start.settings = hgd_worker_settings_write(&config);
    if (!start.settings)
        return -ENOMEM;
    Hgd__WorkerRequest request = HGD__WORKER_REQUEST__INIT;
    request.kind_case = HGD__WORKER_REQUEST__KIND_START;
    request.start = &start;
    int err = hgd_packet_send(socket, &request.base, &hgd_ledger_fds);
    free(start.settings);
    return err;
}

/* /proc/self/exe is this very build, even if the file has been replaced since. */
static int execute(struct hgd_worker_process *worker, int socket)
{
    const char *args[] = { "hipgraphd", WORKER_FLAG, NULL };
    /* Without these uv_spawn fails, and leaves a handle to close as usual. */
    int log[2] = { -1, -1 }, lifeline[2] = { -1, -1 };
    if (pipe2(log, O_CLOEXEC) == 0)
        (void)!pipe2(lifeline, O_CLOEXEC);
    uv_stdio_container_t stdio[] = {
        [STDIN_FILENO] = { .flags = UV_IGNORE },
        [STDOUT_FILENO] = { UV_INHERIT_FD, .data.fd = STDOUT_FILENO },
        [STDERR_FILENO] = { UV_INHERIT_FD, .data.fd = log[1] },
        [WORKER_SOCKET] = { UV_INHERIT_FD, .data.fd = socket },
        [WORKER_LIFELINE] = { UV_INHERIT_FD, .data.fd = lifeline[0] },
    };
    uv_process_options_t options = { .exit_cb = on_exited,
                                     .file = "/proc/self/exe",
                                     .args = (char **)args,
                                     .stdio = stdio,
                                     .stdio_count = HGD_COUNT(stdio) };
    int err = uv_spawn(uv_default_loop(), &worker->child, &options);
    worker->pid = worker->child.pid;
    worker->log_pipe = log[0];
    worker->lifeline = lifeline[1];
    worker->pidfd = -1;
    hgd_fds_close(&(struct hgd_fds){ { log[1], lifeline[0] }, 2 });
    if (err)
        hgd_fds_close(&(struct hgd_fds){ { log[0], lifeline[1] }, 2 });
    return err;
}

static void enlist(struct hgd_worker_process *worker, int socket)
{
    worker->socket = socket;
    worker->log = hgd_worker_log_new(worker->log_pipe, worker->pid);
    worker->idle_since_ms = uv_now(uv_default_loop());
    TAILQ_INIT(&worker->unsent);
    TAILQ_INIT(&worker->unanswered);
    LIST_INSERT_HEAD(&hgd_worker_processes, worker, link);
    watch(worker);
}

int hgd_worker_process_spawn(bool side_by_side, struct hgd_worker_process **out)
{
    int ends[2];
    if (is_stopping)
        return -ESHUTDOWN;
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return -errno;
    struct hgd_worker_process *worker = calloc(1, sizeof *worker);
    int err = worker ? send_start(ends[0], side_by_side) : -ENOMEM;
    err = err ?: uv_poll_init(uv_default_loop(), &worker->poll, ends[0]);
    if (err) {
        free(worker);
    } else {
        worker->child.data = worker->poll.data = worker;
        worker->n_handles = 2;
        err = execute(worker, ends[1]);
        if (err) {
            uv_close((uv_handle_t *)&worker->poll, on_closed);
            uv_close((uv_handle_t *)&worker->child, on_closed);
        }
    }
    close(ends[1]);
    if (err) {
        close(ends[0]);
        return err;
    }
    worker->side_by_side = side_by_side;
    enlist(worker, ends[0]);
    *out = worker;
    return 0;
}

int hgd_worker_process_restore(pid_t pid, const Hgd__WorkerState *state, struct hgd_fds *fds,
                               struct hgd_worker_process **out)
{
    *out = NULL;
    int pidfd = pidfd_open(pid, 0);
    if (pidfd < 0)
        return errno == ESRCH ? 0 : -errno;
    /* While its lifeline has a reader, the number is still its own. */
    if (poll(&(struct pollfd){ .fd = fds->fd[2] }, 1, 0) != 0) {
        close(pidfd);
        return 0;
    }
    struct hgd_worker_process *worker = malloc(sizeof *worker);
    if (!worker)
        return -ENOMEM;
    *worker = (struct hgd_worker_process){ .pid = pid,
                                           .log_pipe = fds->fd[1],
                                           .lifeline = fds->fd[2],
                                           .pidfd = pidfd,
                                           .n_handles = 2,
                                           .is_former = true,
                                           .was_lost = state->is_lost,
                                           .has_stopped = state->has_stopped,
                                           .has_evicted = state->has_evicted,
                                           .devices_opened = state->devices_opened };
    *out = worker->exit_poll.data = worker->poll.data = worker;
    int err = uv_poll_init(uv_default_loop(), &worker->poll, fds->fd[0])
                  ?: uv_poll_init(uv_default_loop(), &worker->exit_poll, pidfd)
                  ?: uv_poll_start(&worker->exit_poll, UV_READABLE, on_former_exited);
    if (!err)
        enlist(worker, fds->fd[0]);
    fds->n = 0;
    return err;
}

void hgd_worker_processes_go_on(void)
{
    struct hgd_worker_process *worker;
    LIST_FOREACH(worker, &hgd_worker_processes, link) {
        worker->is_ready |= worker->is_former;
        if (worker->is_former)
            watch(worker);
        if (worker->was_lost)
            hgd_worker_process_retire(worker);
    }
}

static void send_sigkill(struct hgd_worker_process *worker)
{
    if (worker->is_former)
        pidfd_send_signal(worker->pidfd, SIGKILL, NULL, 0);
    else
        uv_process_kill(&worker->child, SIGKILL);
}

int hgd_worker_processes_start(const struct hgd_worker_hooks *upper_layers)
{
    struct hgd_worker_process *first;
    hooks = upper_layers;
    return hgd_worker_process_spawn(false, &first);
}

void hgd_worker_process_kill(struct hgd_worker_process *worker)
{
    if (!worker->has_exited)
        send_sigkill(worker);
    worker->is_killed = true;
    worker->silent_ms = 0;
}

void hgd_worker_process_abandon(struct hgd_worker_process *worker)
{
    lose_dead(worker);
}

bool hgd_worker_processes_are_exiting(void)
{
    const struct hgd_worker_process *worker;
    LIST_FOREACH(worker, &hgd_worker_processes, link)
        if ((worker->is_killed || worker->is_lost) && !worker->has_exited && worker->devices_opened)
            return true;
    return false;
}

void hgd_worker_process_retire(struct hgd_worker_process *worker)
{
    worker->is_retired = true;
    lose(worker, "the worker has no more clients");
}

static void on_grace_over(uv_timer_t *timer)
{
    (void)timer;
    struct hgd_worker_process *worker;
    LIST_FOREACH(worker, &hgd_worker_processes, link)
        send_sigkill(worker);
}

void hgd_worker_processes_stop(void)
{
    static uv_timer_t grace;
    is_stopping = true;
    struct hgd_worker_process *worker;
    LIST_FOREACH(worker, &hgd_worker_processes, link)
        lose(worker, "the daemon is stopping");
    uv_timer_init(uv_default_loop(), &grace);
    uv_timer_start(&grace, on_grace_over, GRACE_MS, 0);
    uv_unref((uv_handle_t *)&grace);
}
