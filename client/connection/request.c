#include "client/connection/request.h"

#include "client/connection/session.h"
#include "common/log.h"
#include "proto/packet.h"

#include <errno.h>

static int receive(uint64_t number, Hgd__Response **response, struct hgd_fds *fds)
{
    for (;;) {
        int err = hgd_packet_salvage(hgd_endpoint.socket, &hgd__response__descriptor,
                                     (ProtobufCMessage **)response, fds);
        if (err && err != -EMFILE)
            return err;
        bool is_awaited = (*response)->number == number;
        if (is_awaited && !err)
            return 0;
        hgd_fds_close(fds);
        hgd__response__free_unpacked(*response, NULL);
        if (is_awaited)
            return err;
    }
}

static int exchange(const Hgd__Request *request, int fd, Hgd__Response **response,
                    struct hgd_fds *fds)
{
    static uint64_t n_sent;
    for (Hgd__Request numbered = *request;;) {
        numbered.number = ++n_sent;
        int err = hgd_packet_send(hgd_endpoint.socket, &numbered.base,
                                  &(struct hgd_fds){ { fd }, fd >= 0 })
                      ?: receive(numbered.number, response, fds);
        if (err || !(*response)->retry)
            return err;
        hgd_fds_close(fds);
        hgd__response__free_unpacked(*response, NULL);
    }
}

hipError_t hgd_request_send(const Hgd__Request *request, int fd, Hgd__Response **out, int *out_fd)
{
    struct hgd_fds fds;
    Hgd__Response *response = NULL;
    int failure = exchange(request, fd, &response, &fds);
    if (failure == -EMFILE) {
        hgd_log("this process has no descriptor left for memory from the daemon");
        return hipErrorOutOfMemory;
    }
    if (failure)
        return hgd_session_lose_daemon();

    hipError_t err = response->error;
    if (err)
        hgd_session_log_reason(response->reason);
    if (!err && out_fd) {
        *out_fd = fds.n > 0 ? fds.fd[0] : -1;
        fds.fd[0] = -1;
    }
    hgd_fds_close(&fds);
    if (!err && out)
        *out = response;
    else
        hgd__response__free_unpacked(response, NULL);
    return err;
}

hipError_t hgd_request_ask(const Hgd__Request *request, int fd, Hgd__Response *out, int *out_fd)
{
    Hgd__Response *response = NULL;
    hipError_t err = hgd_request_send(request, fd, &response, out_fd);
    if (!response)
        return err;
    *out = (Hgd__Response){ .memory = response->memory,
                            .address = response->address,
                            .n_bytes = response->n_bytes,
                            .device = response->device,
                            .host = response->host };
    hgd__response__free_unpacked(response, NULL);
    return hipSuccess;
}

hipError_t hgd_request_tell(const Hgd__Request *request)
{
    return hgd_request_send(request, -1, NULL, NULL);
}
