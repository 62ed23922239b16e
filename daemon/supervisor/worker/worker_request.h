/* A request to a worker (proto/worker.proto), from when it is filled in until it is answered. It is
 * a member of the object that it concerns, so that sending it cannot fail. */
#pragma once

#include "proto/packet.h"
#include "proto/protocol.h"
#include "proto/worker.pb-c.h"

#include <stdbool.h>
#include <sys/queue.h>

struct hgd_worker_request;

/* Called once, and never from within hgd_worker_process_send. If the worker is lost, the response
 * has an error. It may take descriptors by setting them to -1. */
typedef void hgd_worker_request_done_fn(struct hgd_worker_request *request,
                                        const Hgd__WorkerResponse *response, struct hgd_fds *fds);

struct hgd_worker_request {
    Hgd__WorkerRequest message;
    union {
        Hgd__Map map;
        Hgd__Code code;
        Hgd__Resume resume;
        Hgd__Swap swap;
        Hgd__DeviceBytes device_bytes;
        Hgd__SendCode send_code;
    };
    uint8_t hash[HGD_HASH_BYTES];
    struct hgd_fds fds; /* Borrowed until `done`. */
    hgd_worker_request_done_fn *done;
    bool is_pending;
    TAILQ_ENTRY(hgd_worker_request) link;
};

/* Clears `request`, which is not pending, and returns its message for the caller to complete. */
Hgd__WorkerRequest *hgd_worker_request_init(struct hgd_worker_request *request,
                                            Hgd__WorkerRequest__KindCase kind, uint64_t client);
