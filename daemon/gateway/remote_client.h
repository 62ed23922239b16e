/* One network client. Three threads serve it, and wait only for its connection and its session:
 * one takes its frames, one passes on the supervisor's responses, and one syncs its session.
 */
#pragma once

#include "proto/net/connection.h"

struct hgd_remote_client_options {
    int supervisor; /* The gateway's own socket. */
    uint32_t timeout_ms;
    /* How many clients may be short of their hello. Then the host with the most loses one. */
    size_t max_strangers;
};

/* Takes `stream`. `context` is NULL for plain TCP. */
void hgd_remote_client_start(nng_stream *stream, SSL_CTX *context,
                             struct hgd_remote_client_options options);
/* Returns once no client has a session. */
void hgd_remote_clients_await_end(void);
