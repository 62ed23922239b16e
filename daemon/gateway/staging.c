#include "daemon/gateway/staging.h"

#include "common/printf_ring.h"

#include <stdlib.h>
#include <sys/mman.h>

struct hgd_staging_mapping {
    uint64_t memory;
    struct hgd_range range;
    uint8_t *bytes;
    _Atomic size_t n_refs; /* The list's, and each slice's. */
    LIST_ENTRY(hgd_staging_mapping) link;
};

static void unref(struct hgd_staging_mapping *mapping)
{
    if (atomic_fetch_sub(&mapping->n_refs, 1) > 1)
        return;
    munmap(mapping->bytes, mapping->range.n_bytes);
    free(mapping);
}

void hgd_staging_slice_fini(struct hgd_staging_slice *slice)
{
    unref(slice->mapping);
}

void hgd_fetch_list_fini(struct hgd_fetch_list *list)
{
    for (struct hgd_pending_fetch *each = TAILQ_FIRST(list), *next; each; each = next) {
        next = TAILQ_NEXT(each, link);
        hgd_staging_slice_fini(&each->slice);
        free(each);
    }
}

void hgd_staging_init(struct hgd_staging *staging)
{
    *staging = (struct hgd_staging){ .lock = PTHREAD_MUTEX_INITIALIZER };
    TAILQ_INIT(&staging->fetches);
}

void hgd_staging_fini(struct hgd_staging *staging)
{
    hgd_fetch_list_fini(&staging->fetches);
    for (size_t i = 0; i < staging->n_watches; i++)
        hgd_staging_slice_fini(&staging->watches[i]);
    for (struct hgd_staging_mapping *each = LIST_FIRST(&staging->mappings), *next; each;
         each = next) {
        next = LIST_NEXT(each, link);
        unref(each);
    }
}

static struct hgd_staging_mapping *find(const struct hgd_staging *staging, uint64_t memory)
{
    struct hgd_staging_mapping *mapping = LIST_FIRST(&staging->mappings);
    while (mapping && mapping->memory != memory)
        mapping = LIST_NEXT(mapping, link);
    return mapping;
}

bool hgd_staging_add(struct hgd_staging *staging, uint64_t memory, struct hgd_range range, int fd)
{
    pthread_mutex_lock(&staging->lock);
    bool has_it = find(staging, memory);
    pthread_mutex_unlock(&staging->lock);
    if (has_it)
        return true;
    struct hgd_staging_mapping *mapping = malloc(sizeof *mapping);
    void *bytes =
        mapping ? mmap(NULL, range.n_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0) : MAP_FAILED;
    if (bytes == MAP_FAILED) {
        free(mapping);
        return false;
    }
    *mapping = (struct hgd_staging_mapping){
        .memory = memory, .range = range, .bytes = bytes, .n_refs = 1
    };
    pthread_mutex_lock(&staging->lock);
    LIST_INSERT_HEAD(&staging->mappings, mapping, link);
    pthread_mutex_unlock(&staging->lock);
    return true;
}

bool hgd_staging_remove(struct hgd_staging *staging, uint64_t memory)
{
    pthread_mutex_lock(&staging->lock);
    struct hgd_staging_mapping *mapping = find(staging, memory);
    /* Otherwise a client could keep memory that no longer counts against its quota. */
    bool is_held = false;
    const struct hgd_pending_fetch *pending;
    TAILQ_FOREACH(pending, &staging->fetches, link)
        is_held |= pending->slice.mapping == mapping;
    for (size_t i = 0; i < staging->n_watches; i++)
        is_held |= staging->watches[i].mapping == mapping;
    if (mapping && !is_held) {
        LIST_REMOVE(mapping, link);
        unref(mapping);
    }
    pthread_mutex_unlock(&staging->lock);
    return !is_held;
}

bool hgd_staging_find(struct hgd_staging *staging, uint64_t address, uint64_t n_bytes,
                      struct hgd_staging_slice *out)
{
    pthread_mutex_lock(&staging->lock);
    struct hgd_staging_mapping *mapping = LIST_FIRST(&staging->mappings);
    while (mapping && !hgd_range_holds(&mapping->range, address, n_bytes))
        mapping = LIST_NEXT(mapping, link);
    if (mapping) {
        atomic_fetch_add(&mapping->n_refs, 1);
        *out = (struct hgd_staging_slice){ mapping, address,
                                           mapping->bytes + (address - mapping->range.address),
                                           n_bytes };
    }
    pthread_mutex_unlock(&staging->lock);
    return mapping;
}

const char *hgd_staging_add_fetch(struct hgd_staging *staging, const struct hgd_fetch *fetch)
{
    struct hgd_staging_slice slice;
    if (fetch->n_bytes > HGD_MAX_PIECE_BYTES ||
        !hgd_staging_find(staging, fetch->address, fetch->n_bytes, &slice))
        return "it reads outside its memory, or too much at once";
    pthread_mutex_lock(&staging->lock);
    struct hgd_pending_fetch *pending =
        staging->n_fetches < HGD_MAX_FETCHES ? malloc(sizeof *pending) : NULL;
    if (pending) {
        *pending = (struct hgd_pending_fetch){ .fetch = *fetch, .slice = slice };
        TAILQ_INSERT_TAIL(&staging->fetches, pending, link);
        staging->n_fetches++;
    }
    pthread_mutex_unlock(&staging->lock);
    if (pending)
        return NULL;
    hgd_staging_slice_fini(&slice);
    return "it has too many reads waiting";
}

const char *hgd_staging_add_watch(struct hgd_staging *staging, struct hgd_print_position position)
{
    size_t n = staging->n_watches;
    uint64_t address = position.address;
    if (n == HGD_MAX_WATCHES || address % _Alignof(struct hgd_printf_ring) != 0 ||
        !hgd_staging_find(staging, address, sizeof(struct hgd_printf_ring), &staging->watches[n]))
        return "it names a buffer for printing that it cannot have";
    staging->first_words[n] = position.n_words;
    staging->n_watches = n + 1; /* Partner: send_printed in session_sync.c. */
    return NULL;
}

const char *hgd_staging_release_words(struct hgd_staging *staging,
                                      struct hgd_print_position position)
{
    for (size_t i = 0; i < staging->n_watches; i++) {
        if (staging->watches[i].address != position.address)
            continue;
        struct hgd_printf_ring *output = staging->watches[i].bytes;
        uint64_t first = __atomic_load_n(&output->n_read, __ATOMIC_RELAXED);
        for (uint64_t k = 0; k < HGD_MIN(position.n_words - first, HGD_PRINTF_WORDS); k++)
            output->words[(first + k) % HGD_PRINTF_WORDS] = 0;
        /* Partners: a kernel that waits for room, and count_finished_words in session_sync.c. */
        __atomic_store_n(&output->n_read, position.n_words, __ATOMIC_RELEASE);
        return NULL;
    }
    return "it names a buffer for printing that it does not have";
}

void hgd_staging_take_due(struct hgd_staging *staging, const uint64_t *streams, size_t n_streams,
                          struct hgd_fetch_list *due)
{
    pthread_mutex_lock(&staging->lock);
    for (struct hgd_pending_fetch *each = TAILQ_FIRST(&staging->fetches), *next; each;
         each = next) {
        next = TAILQ_NEXT(each, link);
        if (each->fetch.stream >= n_streams || streams[each->fetch.stream] < each->fetch.sequence)
            continue;
        TAILQ_REMOVE(&staging->fetches, each, link);
        TAILQ_INSERT_TAIL(due, each, link);
        staging->n_fetches--;
    }
    pthread_mutex_unlock(&staging->lock);
}
