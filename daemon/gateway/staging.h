/* A network client's host memory, which is on this machine: copies pass through it, and kernels
 * print to it. Any of the client's threads may call these. */
#pragma once

#include "common/ranges.h"
#include "proto/remote.h"

#include <pthread.h>
#include <sys/queue.h>

/* Bytes that stay mapped until hgd_staging_slice_fini. */
struct hgd_staging_slice {
    struct hgd_staging_mapping *mapping;
    uint64_t address;
    void *bytes;
    size_t n_bytes;
};

struct hgd_pending_fetch {
    struct hgd_fetch fetch;
    struct hgd_staging_slice slice;
    TAILQ_ENTRY(hgd_pending_fetch) link;
};
TAILQ_HEAD(hgd_fetch_list, hgd_pending_fetch);

struct hgd_staging {
    pthread_mutex_t lock;
    LIST_HEAD(, hgd_staging_mapping) mappings;
    struct hgd_fetch_list fetches;
    size_t n_fetches;
    /* Each holds a struct hgd_printf_ring. Those below `n_watches` never change. */
    struct hgd_staging_slice watches[HGD_MAX_WATCHES];
    uint64_t first_words[HGD_MAX_WATCHES]; /* What the client had of each when it came. */
    _Atomic size_t n_watches;
};

void hgd_staging_init(struct hgd_staging *staging);
void hgd_staging_fini(struct hgd_staging *staging);

/* Borrows `fd`. `memory` is the supervisor's handle, which it may have already. */
bool hgd_staging_add(struct hgd_staging *staging, uint64_t memory, struct hgd_range range, int fd);
/* False if a fetch or a watch still needs it. */
bool hgd_staging_remove(struct hgd_staging *staging, uint64_t memory);
bool hgd_staging_find(struct hgd_staging *staging, uint64_t address, uint64_t n_bytes,
                      struct hgd_staging_slice *out);
void hgd_staging_slice_fini(struct hgd_staging_slice *slice);

/* These three return NULL, or what the client has done wrong. One thread calls them. */
const char *hgd_staging_add_fetch(struct hgd_staging *staging, const struct hgd_fetch *fetch);
const char *hgd_staging_add_watch(struct hgd_staging *staging, struct hgd_print_position position);
/* Clears what the client has printed, and lets kernels use it again. */
const char *hgd_staging_release_words(struct hgd_staging *staging,
                                      struct hgd_print_position position);

/* Moves to `due` the fetches that these counters have reached, in the order in which they came. */
void hgd_staging_take_due(struct hgd_staging *staging, const uint64_t *streams, size_t n_streams,
                          struct hgd_fetch_list *due);
void hgd_fetch_list_fini(struct hgd_fetch_list *list);
