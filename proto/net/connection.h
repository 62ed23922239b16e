/* A TCP stream of nng, with or without TLS, that carries frames. Calls block. One thread receives,
 * and any may send or close. A call that returns false has closed the connection for good. */
#pragma once

#include "proto/net/tls.h"
#include "proto/net/url.h"
#include "proto/remote.h"

#include <nng/nng.h>
#include <protobuf-c/protobuf-c.h>

struct hgd_connection;

/* A zero means no limit. */
struct hgd_connection_limits {
    uint32_t silence_ms;  /* How long one receive may get nothing. */
    uint32_t blockage_ms; /* How long one send may make no progress. */
    /* For a peer that is not yet trusted: all that it may send from now on, and by when. */
    uint32_t n_budget_bytes;
    uint64_t deadline_ns;
};

/* These two return an error of nng's. A listener for port 0 stores the port that it got. */
int hgd_tcp_listen(struct hgd_url *url, nng_stream_listener **out);
int hgd_tcp_dial(const struct hgd_url *url, uint32_t timeout_ms, nng_stream **out);

/* Takes `stream`. `context` is NULL for plain TCP, and `server` is as for hgd_tls_new. NULL if
 * memory ran out. */
struct hgd_connection *hgd_connection_new(nng_stream *stream, SSL_CTX *context, const char *server);
void hgd_connection_free(struct hgd_connection *connection);

/* These two come before other threads use the connection. */
void hgd_connection_limit(struct hgd_connection *connection, struct hgd_connection_limits limits);
bool hgd_connection_handshake(struct hgd_connection *connection);

/* For the sends that follow, while none is under way. */
void hgd_connection_limit_blockage(struct hgd_connection *connection, uint32_t blockage_ms);
/* One frame, whose body is `head`, of a few bytes, followed by `rest`. */
bool hgd_connection_send(struct hgd_connection *connection, enum hgd_remote_type type,
                         const void *head, size_t n_head_bytes, const void *rest,
                         size_t n_rest_bytes);
bool hgd_connection_send_message(struct hgd_connection *connection, enum hgd_remote_type type,
                                 const ProtobufCMessage *message);
bool hgd_connection_receive(struct hgd_connection *connection, void *bytes, size_t n_bytes);
/* Gives the peer a moment to read what was sent and to hang up. What it sends is dropped. */
void hgd_connection_linger(struct hgd_connection *connection);

/* Ends every call, in any thread. The first cause is kept. Returns false. */
bool hgd_connection_close(struct hgd_connection *connection, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
/* The same, for a peer that has said that it leaves. */
bool hgd_connection_hang_up(struct hgd_connection *connection);
/* Why a closed connection was closed; the peer is "it". */
const char *hgd_connection_cause(struct hgd_connection *connection);
/* Whether the cause is only that the peer has hung up. */
bool hgd_connection_was_hung_up(struct hgd_connection *connection);
