/* Keeps a network client's copy of its session up to date. Each update shows the session as it was
 * at one moment, and comes after the data and the output of all the work that it counts. */
#pragma once

#include "daemon/gateway/staging.h"
#include "proto/net/connection.h"
#include "proto/session.h"

struct hgd_sync_options {
    uint32_t timeout_ms;
    uint64_t n_replies;         /* That the client has had. */
    const atomic_bool *is_over; /* Whoever sets it wakes the session's futex. */
};

/* Returns once that is set, the connection has failed, or the client has been told of its session's
 * end. */
void hgd_session_sync_run(struct hgd_connection *connection, struct hgd_session *session,
                          struct hgd_staging *staging, struct hgd_sync_options options);
