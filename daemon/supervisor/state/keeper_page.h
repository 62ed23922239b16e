/* The memory that the supervisor shares with its keeper. They share their descriptors too. */
#pragma once

#include "proto/packet.h"

#include <stdatomic.h>
#include <stdbool.h>

/* It rises when a daemon could no longer take over from an earlier one. Besides proto/state.proto,
 * that covers all that workers share with their supervisor and their successors. */
#define HGD_STATE_VERSION 1
/* How long sessions wait for another daemon if one ends in the middle of a handover. */
#define HGD_HANDOVER_GRACE_MS 60000
#define HGD_STATE_LENGTH_BITS 40

enum hgd_keeper_phase {
    HGD_KEEPER_SERVING,
    HGD_KEEPER_ASKING, /* The keeper wants the supervisor to stop changing the state. */
    HGD_KEEPER_FROZEN,
    HGD_KEEPER_GIVEN, /* The supervisor is to exit, and leave everything as it is. */
};

struct hgd_keeper_page {
    /* The state's descriptor, above the length that counts; or 0 if it could not be written. */
    _Atomic uint64_t state;
    _Atomic unsigned phase;
    _Atomic bool has_state;     /* Until then, the keeper meets no successor. */
    _Atomic uint32_t linger_ms; /* How long the keeper outlives the supervisor. */
    /* Connections, or -1. The first is set from just before the supervisor commits. */
    _Atomic int predecessor, successor;
    _Atomic int ready_fd; /* Or -1. Whoever waits on it is to learn of the supervisor's end. */
    int entrances;        /* An epoll set of the sockets that successors come to. */
    int bell;             /* An eventfd, which the keeper writes when it is asking. */
    struct hgd_fds ledger;
};

extern struct hgd_keeper_page *hgd_keeper_page;
