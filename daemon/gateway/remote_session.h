/* One connection of a network client, as its threads share it. */
#pragma once

#include "common/peer_list.h"
#include "daemon/gateway/remote_client.h"
#include "daemon/gateway/staging.h"

struct hgd_remote_client {
    struct hgd_peer_entry entry; /* Among the strangers, while it is one. */
    bool is_stranger;
    struct hgd_remote_client_options options;
    struct hgd_connection *connection;
    char origin[HGD_MAX_URL_BYTES];
    _Atomic unsigned n_threads;
    atomic_bool is_over; /* One of its threads has ended. The session may go on. */

    uint64_t id; /* While it is among those that have a session. */
    LIST_ENTRY(hgd_remote_client) link;
    int socket, doorbell;
    struct hgd_session *session;
    struct hgd_ring_end writer;
    struct hgd_staging staging;
    uint64_t n_replies;
    bool is_ready; /* For counters. */
    uint64_t n_unacknowledged_bytes;
};
