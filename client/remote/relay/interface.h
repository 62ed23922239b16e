/* Stands in for the daemon inside a network client. It offers the rest of the library what a local
 * daemon does (a socket, a session and a doorbell), and two threads carry what passes through these
 * to the gateway and back. It is a library of its own, so that a local client loads neither nng nor
 * OpenSSL. It never takes the library's lock. */
#pragma once

#include "common/printf_ring.h"
#include "graph/op.h"
#include "proto/packet.h"
#include "proto/remote.h"
#include "proto/request.pb-c.h"

#include <sys/queue.h>

#define HGD_RELAY_LIBRARY "libhipgraph-relay.so"
#define HGD_RELAY_SYMBOL "hgd_relay"

/* Staging memory on its way to this process. The relay has it from `fetch` until `n_arrived` is 1,
 * or until `hang_up` returns. */
struct hgd_delivery {
    struct hgd_fetch fetch;
    struct hgd_span dst;
    uint64_t width, height, depth;
    _Atomic uint64_t n_arrived; /* The session's futex is woken for it. */
    TAILQ_ENTRY(hgd_delivery) link;
};

/* After a failure these do nothing, and the session has an error. */
struct hgd_relay {
    /* Does the handshake, and says why on stderr if that fails. The socket then holds the response,
     * as a local daemon would have sent it. The others are for after it has succeeded. */
    hipError_t (*connect)(const char *url, const Hgd__Hello *hello, uint64_t timeout_ns,
                          int *socket);
    /* Sends the source of `copy` to the staging memory at `address`, with no gaps between rows. */
    void (*write)(uint64_t address, const struct hgd_copy_op *copy);
    void (*fetch)(struct hgd_delivery *delivery);
    /* From now on, what kernels print at `address` is put into `output`. */
    void (*watch)(uint64_t address, struct hgd_printf_ring *output);
    /* Kernels may use the words before that position again. */
    void (*release_output)(uint64_t address, uint64_t n_words);
    /* Returns once whatever came with the counters that this thread has read is in the session. */
    void (*await_changes)(void);
    /* Both end the session at once, where a mere end of the connection would look like a cut. */
    void (*say_goodbye)(void);
    void (*hang_up)(void);
};
