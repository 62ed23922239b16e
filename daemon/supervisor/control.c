#include "daemon/supervisor/control.h"

#include "daemon/supervisor/peer.h"
#include "daemon/supervisor/status.h"
#include "proto/control.h"

#include <nng/nng.h>
#include <nng/protocol/reqrep0/rep.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define MAX_REQUEST_BYTES 1024
/* A worker that takes longer is shown with the counters that it last gave. */
#define USAGE_TIMEOUT_MS 2000

static nng_socket control;
static uv_poll_t requests;
static uv_timer_t patience; /* Active while a status waits for the workers. */
static uid_t asker;

const char *hgd_control_init(void)
{
    int fd = -1;
    int err = nng_rep0_open(&control) ?:
              nng_socket_set_size(control, NNG_OPT_RECVMAXSZ, MAX_REQUEST_BYTES) ?:
              nng_socket_get_int(control, NNG_OPT_RECVFD, &fd);
    if (err)
        return nng_strerror(err);
    err = uv_poll_init(uv_default_loop(), &requests, fd)
              ?: uv_timer_init(uv_default_loop(), &patience);
    return err ? uv_strerror(err) : NULL;
}

const char *hgd_control_listen(const char *address, mode_t mode)
{
    char url[NNG_MAXADDRLEN];
    snprintf(url, sizeof url, HGD_CONTROL_URL, address);
    /* nng would remove whatever has the name. */
    struct stat file;
    if (lstat(url + strlen("ipc://"), &file) == 0 && !S_ISSOCK(file.st_mode))
        return "something that is not a socket has the name of its " HGD_CONTROL_SUFFIX " socket";

    nng_listener listener;
    int err = nng_listener_create(&listener, control, url) ?:
              nng_listener_set_int(listener, NNG_OPT_IPC_PERMISSIONS, (int)mode) ?:
              nng_listener_start(listener, 0);
    return err ? nng_strerror(err) : NULL;
}

/* Takes `reply`. An asker that gets no answer gives up by itself. */
static void answer(json_t *reply)
{
    char *text = json_dumps(reply, JSON_COMPACT);
    if (text)
        (void)nng_send(control, text, strlen(text), NNG_FLAG_NONBLOCK);
    free(text);
    json_decref(reply);
}

static void answer_status(uv_timer_t *timer)
{
    uv_timer_stop(timer);
    answer(hgd_status_for(asker));
    hgd_control_start();
}

static bool awaits_workers(void)
{
    const struct hgd_process *worker;
    LIST_FOREACH(worker, &hgd_processes, link)
        if (worker->usage.is_pending)
            return true;
    return false;
}

static void on_usage(struct hgd_order *order, const Hgd__Report *report, struct hgd_fds *fds)
{
    (void)fds;
    for (size_t i = 0; i < report->n_usage; i++) {
        struct hgd_peer *client = hgd_peer_find(report->usage[i]->client);
        if (client && client->worker == HGD_CONTAINER(order, struct hgd_process, usage))
            client->usage = *report->usage[i];
    }
    /* By the timer, since a worker that is being lost is in no state to be shown. */
    if (uv_is_active((uv_handle_t *)&patience) && !awaits_workers())
        uv_timer_start(&patience, answer_status, 0, 0);
}

static void ask_workers(void)
{
    struct hgd_process *worker;
    LIST_FOREACH(worker, &hgd_processes, link) {
        if (worker->findings && !worker->is_lost && !worker->usage.is_pending) {
            hgd_order_init(&worker->usage, HGD__ORDER__KIND_USAGE, 0)->usage = true;
            hgd_process_order(worker, &worker->usage, on_usage);
        }
    }
    uv_poll_stop(&requests);
    uv_timer_start(&patience, answer_status, awaits_workers() ? USAGE_TIMEOUT_MS : 0, 0);
}

static void on_request(uv_poll_t *poll, int status, int events)
{
    (void)poll, (void)status, (void)events;
    nng_msg *request;
    if (nng_recvmsg(control, &request, NNG_FLAG_NONBLOCK) != 0)
        return;
    uint64_t uid;
    if (nng_pipe_get_uint64(nng_msg_get_pipe(request), NNG_OPT_IPC_PEER_UID, &uid) != 0) {
        answer(json_pack("{ss}", "error", "the daemon cannot tell who is asking"));
    } else if (nng_msg_len(request) != strlen(HGD_CONTROL_STATUS) ||
               memcmp(nng_msg_body(request), HGD_CONTROL_STATUS, nng_msg_len(request)) != 0) {
        answer(json_pack("{ss}", "error", "hipgraphd " HGD_VERSION " knows no such request"));
    } else {
        asker = (uid_t)uid;
        ask_workers();
    }
    nng_msg_free(request);
}

void hgd_control_start(void)
{
    uv_poll_start(&requests, UV_READABLE, on_request);
}

void hgd_control_stop(void)
{
    uv_timer_stop(&patience);
    uv_close((uv_handle_t *)&requests, NULL);
    nng_close(control);
}
