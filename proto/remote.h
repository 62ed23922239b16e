/* What a network connection carries: frames, each a struct hgd_frame and its body. docs/remote.md
 * explains them. */
#pragma once

#include "proto/session.h"

/* The first two numbers never change, so that any two versions can tell each other that they
 * differ. */
enum hgd_remote_type {
    HGD_REMOTE_REQUEST = 1,  /* A Request of proto/request.proto. The first is the hello. */
    HGD_REMOTE_RESPONSE = 2, /* Its Response. */
    HGD_REMOTE_BEAT = 3,     /* Empty, from either end. */
    /* From the client. */
    HGD_REMOTE_RING = 4,  /* A position in its ring, as 64 bits; then the bytes from there on. */
    HGD_REMOTE_WRITE = 5, /* An address in its staging memory, as 64 bits; then the bytes for it. */
    HGD_REMOTE_FETCH = 6, /* A struct hgd_fetch. */
    HGD_REMOTE_WATCH =
        7, /* A struct hgd_print_position: kernels print there, and it has so much. */
    HGD_REMOTE_RELEASE = 13, /* A struct hgd_print_position: it has printed so much. */
    /* After it has resumed, and has sent its fetches and watches again: how many replies it has
     * had, as 64 bits. The gateway sends no counter before this. */
    HGD_REMOTE_READY = 14,
    HGD_REMOTE_BYE = 15, /* Empty. It will not come back. */
    /* From the gateway. */
    HGD_REMOTE_DATA = 8,     /* A fetch's address, as 64 bits; then its bytes. */
    HGD_REMOTE_PRINTED = 9,  /* A struct hgd_printed; then whole records. */
    HGD_REMOTE_REPLY = 10,   /* The session's next reply. */
    HGD_REMOTE_CHANGES = 11, /* An array of struct hgd_change, which take effect together. */
    HGD_REMOTE_END = 12,     /* The hipError_t that has ended the session, as 32 bits. */
    HGD_REMOTE_ACK = 16,     /* How many counted frames have taken effect, as 64 bits. */
};

/* The client keeps these until they are acknowledged, and after a cut sends again those that have
 * not taken effect. One that was cut short may do so twice. */
static inline bool hgd_remote_is_counted(uint32_t type)
{
    return type == HGD_REMOTE_RING || type == HGD_REMOTE_WRITE || type == HGD_REMOTE_RELEASE;
}

/* In the words of the struct hgd_printf_ring at an address of staging memory. */
struct hgd_print_position {
    uint64_t address, n_words;
};

/* Asks for staging memory as it is once a stream's counter has reached `sequence`. It is sent
 * before the command of that number, and its bytes come back before any news of that command. */
struct hgd_fetch {
    uint64_t address, sequence;
    uint32_t n_bytes, stream;
};

/* The counters are those of common/printf_ring.h. */
struct hgd_printed {
    uint64_t address, n_dropped, n_failures;
};

enum hgd_change_kind {
    HGD_CHANGE_STREAM,
    HGD_CHANGE_EVENT,   /* `detail` is its time. */
    HGD_CHANGE_MAILBOX, /* `detail` is its token. */
    HGD_CHANGE_LOADS,
    HGD_CHANGE_KIND_COUNT
};

/* A counter of the session has a new value. */
struct hgd_change {
    uint32_t kind, slot;
    uint64_t count, detail;
};

#define HGD_MAX_REMOTE_REQUEST_BYTES 2048
/* Of a write or a fetch. */
#define HGD_MAX_PIECE_BYTES (8 * HGD_MIB)
/* That wait at once. */
#define HGD_MAX_FETCHES 4096
#define HGD_MAX_WATCHES 64
/* In one frame. */
#define HGD_MAX_CHANGES (4 * HGD_MAX_EVENTS)
#define HGD_MAX_TOKEN_BYTES 512

/* Each end speaks this many times within the time after which the other gives up. */
#define HGD_BEATS_PER_TIMEOUT 4
