#include "daemon/worker/core/worker_response.h"

#include "common/log.h"
#include "daemon/worker/core/dispatcher.h"
#include "proto/packet.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int supervisor;

void hgd_worker_responses_init(int socket)
{
    supervisor = socket;
}

void hgd_worker_respond(const Hgd__WorkerResponse *response, int fd)
{
    struct hgd_fds fds = { .fd = { fd }, .n = fd >= 0 };
    int err;
    if (response->error && response->id != 0)
        hgd_dispatcher_check_devices();
    /* The supervisor never blocks, so waiting for it is brief. */
    while ((err = hgd_packet_send(supervisor, &response->base, &fds)) == -EAGAIN)
        poll(&(struct pollfd){ .fd = supervisor, .events = POLLOUT }, 1, -1);
    if (err == -EPIPE || err == -ECONNRESET)
        _exit(EXIT_SUCCESS);
    if (err) {
        hgd_log("a worker cannot reach the supervisor: %s", strerror(-err));
        _exit(EXIT_FAILURE);
    }
}

void hgd_worker_respond_status(uint64_t id, hipError_t err)
{
    Hgd__WorkerResponse response = HGD__WORKER_RESPONSE__INIT;
    response.id = id;
    response.error = err;
    hgd_worker_respond(&response, -1);
}

void hgd_worker_notify(const Hgd__Notice *notice, int fd)
{
    /* These two come again and again, and between two daemons no one reads them. */
    if ((notice->kind == HGD__NOTICE__KIND__LONG_TURN ||
         notice->kind == HGD__NOTICE__KIND__CONTESTED) &&
        poll(&(struct pollfd){ .fd = supervisor, .events = POLLOUT }, 1, 0) == 0)
        return;
    Hgd__WorkerResponse response = HGD__WORKER_RESPONSE__INIT;
    response.notice = (Hgd__Notice *)notice;
    hgd_worker_respond(&response, fd);
}
