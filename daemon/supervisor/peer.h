/* A client as the supervisor sees it: its handshake, its requests (proto/request.proto) and its
 * end. It is kept, with all that it holds, until its worker has finished with it. */
#pragma once

#include "daemon/supervisor/handover.h"
#include "daemon/supervisor/process.h"
#include "proto/session.h"

struct hgd_peer {
    struct hgd_range id; /* As a range of one. */
    pid_t pid;           /* 0 for a network client, */
    char origin[80];     /* which has an address instead, and no tenant before its hello. */
    char program[256];
    struct hgd_tenant *tenant;
    struct hgd_process *worker; /* From its hello on, except just after one is lost. */

    int socket;      /* -1 once the connection has ended. */
    uv_poll_t *poll; /* It outlives the client until libuv has closed it. */
    struct hgd_session *session;
    struct hgd_fds session_fds;
    struct hgd_handover handover;
    bool is_welcome, has_retried;
    size_t n_refs; /* The connection, and each pending order. */

    struct hgd_order order; /* For the request that is being answered. */
    void (*done)(struct hgd_peer *, const Hgd__Report *, struct hgd_fds *);
    struct hgd_order detach;

    /* memory.c keeps these. */
    struct hgd_ranges reservations, holdings, views;
    uint64_t releasing; /* The memory that `order` unmaps. */
    uint64_t n_device_bytes, n_host_bytes;

    uint64_t n_requests;
    Hgd__Usage usage;
    TAILQ_ENTRY(hgd_peer) link;
};

TAILQ_HEAD(hgd_peer_list, hgd_peer);
extern struct hgd_peer_list hgd_peers;

/* Takes `socket`. */
void hgd_peer_accept(int socket);
void hgd_peer_accept_remote(int socket, const char *origin);
struct hgd_peer *hgd_peer_find(uint64_t id);

/* A request is answered by exactly one of these three. The last gives the client's `order` to its
 * worker, and `done` is to call one of the three in turn. */
void hgd_peer_respond(struct hgd_peer *client, const Hgd__Response *response,
                      const struct hgd_fds *fds);
void hgd_peer_finish(struct hgd_peer *client, hipError_t err, const char *reason);
void hgd_peer_order(struct hgd_peer *client,
                    void (*done)(struct hgd_peer *, const Hgd__Report *, struct hgd_fds *));

/* Has its pool's worker attach the session, or else returns why not. */
const char *hgd_peer_attach(struct hgd_peer *client,
                            void (*done)(struct hgd_peer *, const Hgd__Report *, struct hgd_fds *));
/* While it is deaf, its requests wait in its socket. */
void hgd_peer_listen(struct hgd_peer *client, bool listens);

/* These end sessions with an error. The first may free the client. */
void hgd_peer_end(struct hgd_peer *client, hipError_t err);
void hgd_peers_stop(void);
