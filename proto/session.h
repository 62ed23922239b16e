/* The memory that one client shares with its worker: a zeroed memfd of this size, which the
 * supervisor makes and seals. With it comes a doorbell, an eventfd that the client writes when the
 * worker is not watching the ring. The daemon trusts nothing that it reads here, and keeps its own
 * copy of all that it writes. Pages cost nothing until they are touched. */
#pragma once

#include "proto/futex.h"
#include "proto/protocol.h"
#include "proto/ring.h"

/* The ring carries frames: this header, then `n_bytes` of body. A frame may be longer than the
 * ring. */
struct hgd_frame {
    uint32_t type;
    uint32_t n_bytes;
};

enum hgd_frame_type {
    HGD_FRAME_COMMAND = 1, /* A Command of proto/command.proto. */
    HGD_FRAME_LAUNCH = 2,  /* A struct hgd_launch, then its stream's hgd_cu_mask if any. */
};

struct hgd_launch {
    uint32_t exec;
    uint16_t stream;
    int16_t priority;
};

/* One for each host channel: the step that the client is to run next. */
struct hgd_mailbox {
    HGD_OWN_LINE _Atomic uint64_t n_posted; /* Released after `token`. */
    uint64_t token;
    struct hgd_futex futex;
};

struct hgd_event_state {
    _Atomic uint64_t n_records; /* The number of the latest record that has completed. */
    _Atomic uint64_t time_ns;   /* Its time, stored first. */
};

struct hgd_session {
    /* A hipError_t that ends the session. The worker or the supervisor sets it, if it is 0. */
    HGD_OWN_LINE _Atomic uint32_t error;
    /* The hipError_t of lost work, from the worker, until the client has cleared it. */
    _Atomic uint32_t fault;
    /* How long a waiting client should spin, given the cores and the other clients. */
    _Atomic uint32_t spin_ns;
    /* Why the supervisor ends the session, written before `error`; or empty. */
    char error_reason[180];
    /* Woken for an error, a reply, room in the ring, and every counter. */
    HGD_OWN_LINE struct hgd_futex futex;
    struct hgd_mailbox mailboxes[2];

    HGD_OWN_LINE _Atomic uint64_t n_replies; /* Released after the reply. */
    uint32_t n_reply_bytes;
    uint8_t reply[1024];
    /* Rises when a LoadModule that was not ready may get another answer. */
    _Atomic uint64_t n_load_changes;

    /* A network client's counted frames (proto/remote.h), for its next connection. */
    HGD_OWN_LINE _Atomic uint64_t n_remote_frames;

    struct hgd_ring ring;

    /* No slot from these on has been used. */
    HGD_OWN_LINE _Atomic uint32_t n_streams, n_events;
    /* How many of the commands sent to each stream have completed. */
    HGD_OWN_LINE _Atomic uint64_t streams[HGD_MAX_STREAMS];
    struct hgd_event_state events[HGD_MAX_EVENTS];
};

static inline void hgd_session_wake(struct hgd_session *session)
{
    hgd_futex_wake(&session->futex);
    for (size_t i = 0; i < HGD_COUNT(session->mailboxes); i++)
        hgd_futex_wake(&session->mailboxes[i].futex);
}

/* Ends the session with `error` unless it has ended, and wakes whoever waits on it. */
static inline void hgd_session_fail(struct hgd_session *session, uint32_t error)
{
    uint32_t none = 0;
    atomic_compare_exchange_strong(&session->error, &none, error);
    hgd_session_wake(session);
}
