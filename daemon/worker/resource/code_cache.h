/* The code that this worker has, by device and hash. Code is checked, compiled and, unless it has
 * state, loaded once for all clients; some stays after its last user, for the next one. */
#pragma once

#include "common/charge.h"
#include "daemon/worker/scheduler/async_job.h"
#include "proto/protocol.h"

/* A member of whatever waits for code to be ready. */
struct hgd_code_waiter {
    void (*done)(struct hgd_code_waiter *waiter, hipError_t err, const struct hgd_reason *why);
    uint64_t lane;
    STAILQ_ENTRY(hgd_code_waiter) link;
};

struct hgd_code {
    struct hgd_async_job job;
    struct hgd_device *device;
    uint8_t hash[HGD_HASH_BYTES];
    struct hgd_image *image;
    void *binary;
    size_t n_binary_bytes;
    int fd;                    /* Of proto/code_file.h, or -1. */
    struct hgd_module *module; /* NULL if each client loads its own, and so cannot move. */
    uint64_t n_variable_bytes; /* What each such load takes of the device's memory. */
    bool is_ready;

    size_t n_refs;
    void *received;
    size_t n_received;
    struct hgd_charge charge; /* For those, until it is ready, even if their sender has gone. */
    hipError_t err;
    struct hgd_reason why;
    STAILQ_HEAD(, hgd_code_waiter) waiters;
    TAILQ_ENTRY(hgd_code) link;
};

/* What a client says is the code of a hash. */
struct hgd_sent_code {
    void *bytes; /* From malloc; or NULL, and it is in */
    int fd;      /* this file of proto/code_file.h. */
    size_t n_bytes;
};

/* Each gives a new reference, or NULL. The work is done in `lane` of core/thread_pool.h. */
struct hgd_code *hgd_code_cache_find(struct hgd_device *device, const uint8_t *hash);
/* On success it takes `charge`, and the bytes, which it sets to NULL. It borrows the file. */
struct hgd_code *hgd_code_cache_add(struct hgd_device *device, const uint8_t *hash,
                                    struct hgd_sent_code *sent, struct hgd_charge charge,
                                    uint64_t lane);
/* For what an earlier worker has compiled. Borrows `fd`. */
struct hgd_code *hgd_code_cache_find_or_add_file(struct hgd_device *device, const uint8_t *hash,
                                                 int fd, uint64_t lane);
void hgd_code_unref(struct hgd_code *code);

/* For code that is not ready. If the first sender's bytes were not those of the hash, later waiters
 * get hipErrorNotFound, and so send their own. */
void hgd_code_await(struct hgd_code *code, struct hgd_code_waiter *waiter, uint64_t lane);
void hgd_code_stop_waiting(struct hgd_code *code, struct hgd_code_waiter *waiter);
