#include "daemon/gateway/session_sync.h"

#include "common/printf_ring.h"

#include <hip/hip_runtime_api.h>
#include <stdlib.h>

/* A running kernel changes no counter when it prints. */
#define PRINTING_POLL_NS (25 * HGD_NS_PER_MS)

struct counts {
    uint64_t *at;
    size_t capacity;
};

struct sync {
    struct hgd_connection *connection;
    struct hgd_session *session;
    struct hgd_staging *staging;
    uint32_t timeout_ms;
    const atomic_bool *is_over;

    struct counts seen[HGD_CHANGE_KIND_COUNT];
    struct hgd_change *changes; /* Seen, and not yet sent. */
    size_t n_changes, changes_capacity;
    bool is_out_of_memory;

    uint64_t n_replies;
    struct hgd_printed printed[HGD_MAX_WATCHES];
    uint64_t n_sent_words[HGD_MAX_WATCHES];
    uint64_t last_sent_ns;
};

static bool send_frame(struct sync *sync, enum hgd_remote_type type, const void *head,
                       size_t n_head_bytes, const void *rest, size_t n_rest_bytes)
{
    sync->last_sent_ns = hgd_now_ns();
    return hgd_connection_send(sync->connection, type, head, n_head_bytes, rest, n_rest_bytes);
}

/* The loads' partners are the worker's stores, which release the detail. */
static uint64_t count_of(const struct hgd_session *session, enum hgd_change_kind kind, size_t slot)
{
    if (kind == HGD_CHANGE_STREAM)
        return atomic_load(&session->streams[slot]);
    if (kind == HGD_CHANGE_LOADS)
        return atomic_load(&session->n_load_changes);
    return atomic_load(kind == HGD_CHANGE_EVENT ? &session->events[slot].n_records
                                                : &session->mailboxes[slot].n_posted);
}

static uint64_t detail_of(const struct hgd_session *session, enum hgd_change_kind kind, size_t slot)
{
    if (kind == HGD_CHANGE_STREAM || kind == HGD_CHANGE_LOADS)
        return 0;
    return kind == HGD_CHANGE_EVENT ? atomic_load(&session->events[slot].time_ns)
                                    : session->mailboxes[slot].token;
}

static void note_changes(struct sync *sync, enum hgd_change_kind kind, size_t n_slots)
{
    const struct hgd_session *session = sync->session;
    struct counts *seen = &sync->seen[kind];
    sync->is_out_of_memory |= !HGD_RESERVE(seen->at, seen->capacity, n_slots);
    for (size_t slot = 0; slot < n_slots && !sync->is_out_of_memory; slot++) {
        uint64_t count = count_of(session, kind, slot);
        if (count == seen->at[slot])
            continue;
        seen->at[slot] = count;
        if (sync->n_changes < HGD_MAX_CHANGES &&
            HGD_RESERVE(sync->changes, sync->changes_capacity, sync->n_changes + 1))
            sync->changes[sync->n_changes++] =
                (struct hgd_change){ kind, (uint32_t)slot, count, detail_of(session, kind, slot) };
        else
            sync->is_out_of_memory = true;
    }
}

/* Counters only grow, so once a pass finds nothing new, they all had these values at one moment. */
static void scan(struct sync *sync)
{
    const struct hgd_session *session = sync->session;
    size_t n_before;
    do {
        n_before = sync->n_changes;
        uint32_t n_streams = atomic_load(&session->n_streams);
        uint32_t n_events = atomic_load(&session->n_events);
        note_changes(sync, HGD_CHANGE_EVENT, HGD_MIN(n_events, HGD_MAX_EVENTS));
        note_changes(sync, HGD_CHANGE_STREAM, HGD_MIN(n_streams, HGD_MAX_STREAMS));
        note_changes(sync, HGD_CHANGE_MAILBOX, HGD_COUNT(session->mailboxes));
        note_changes(sync, HGD_CHANGE_LOADS, 1);
    } while (sync->n_changes != n_before);
}

static bool has_reply(const struct sync *sync)
{
    return atomic_load(&sync->session->n_replies) != sync->n_replies;
}

/* Only a local client can clear the error of lost work. */
static uint32_t error_of(const struct hgd_session *session)
{
    return atomic_load(&session->error) ?: atomic_load(&session->fault);
}

static bool has_update(const void *arg)
{
    struct sync *sync = (struct sync *)arg;
    scan(sync);
    return sync->n_changes > 0 || sync->is_out_of_memory || has_reply(sync) ||
           error_of(sync->session) || *sync->is_over;
}

static bool send_data(struct sync *sync)
{
    const struct counts *streams = &sync->seen[HGD_CHANGE_STREAM];
    struct hgd_fetch_list due = TAILQ_HEAD_INITIALIZER(due);
    hgd_staging_take_due(sync->staging, streams->at, streams->capacity, &due);
    bool is_sent = true;
    for (const struct hgd_pending_fetch *each = TAILQ_FIRST(&due); each && is_sent;
         each = TAILQ_NEXT(each, link))
        is_sent = send_frame(sync, HGD_REMOTE_DATA, &each->fetch.address, sizeof(uint64_t),
                             each->slice.bytes, each->slice.n_bytes);
    hgd_fetch_list_fini(&due);
    return is_sent;
}

/* The length of the finished records from `first` on. A kernel may have written anything. */
static uint64_t count_finished_words(const struct hgd_printf_ring *output, uint64_t first)
{
    /* Beyond that lie words that have been sent, and are kept until the client has printed them. */
    uint64_t n_kept = first - __atomic_load_n(&output->n_read, __ATOMIC_ACQUIRE);
    uint64_t n_most = HGD_PRINTF_WORDS - HGD_MIN(n_kept, HGD_PRINTF_WORDS), n_words = 0;
    while (n_words < n_most) {
        /* Partner: the fence before a kernel writes a record's first word. */
        uint64_t head =
            __atomic_load_n(&output->words[(first + n_words) % HGD_PRINTF_WORDS], __ATOMIC_ACQUIRE);
        if (!head)
            break;
        n_words += HGD_MAX(1, (uint32_t)head);
    }
    return HGD_MIN(n_words, n_most);
}

static bool send_output(struct sync *sync, size_t index)
{
    const struct hgd_staging_slice *watch = &sync->staging->watches[index];
    struct hgd_printed *last = &sync->printed[index];
    struct hgd_printf_ring *output = watch->bytes;
    struct hgd_printed now = { watch->address,
                               __atomic_load_n(&output->n_dropped, __ATOMIC_RELAXED),
                               __atomic_load_n(&output->n_failures, __ATOMIC_RELAXED) };
    uint64_t first = sync->staging->first_words[index] + sync->n_sent_words[index];
    uint64_t n_words = count_finished_words(output, first);
    if (n_words == 0 && now.n_dropped == last->n_dropped && now.n_failures == last->n_failures)
        return true;
    *last = now;

    uint64_t *words = calloc(n_words + 1, sizeof *words);
    if (!words)
        return hgd_connection_close(sync->connection, "its output does not fit");
    for (uint64_t i = 0; i < n_words; i++)
        words[i] = output->words[(first + i) % HGD_PRINTF_WORDS];
    sync->n_sent_words[index] += n_words;
    bool is_sent =
        send_frame(sync, HGD_REMOTE_PRINTED, &now, sizeof now, words, n_words * sizeof *words);
    free(words);
    return is_sent;
}

static bool send_printed(struct sync *sync)
{
    const struct hgd_staging *staging = sync->staging;
    bool is_sent = true;
    for (size_t i = 0; i < staging->n_watches && is_sent; i++)
        is_sent = send_output(sync, i);
    return is_sent;
}

static bool send_changes(struct sync *sync)
{
    size_t n_changes = sync->n_changes;
    sync->n_changes = 0;
    return n_changes == 0 || send_frame(sync, HGD_REMOTE_CHANGES, NULL, 0, sync->changes,
                                        n_changes * sizeof *sync->changes);
}

static bool send_reply(struct sync *sync)
{
    const struct hgd_session *session = sync->session;
    if (!has_reply(sync))
        return true;
    sync->n_replies = atomic_load(&session->n_replies);
    uint32_t n_bytes = *(const volatile uint32_t *)&session->n_reply_bytes;
    return send_frame(sync, HGD_REMOTE_REPLY, NULL, 0, session->reply,
                      HGD_MIN(n_bytes, sizeof session->reply));
}

/* Returns false once there is no more to say. */
static bool send_update(struct sync *sync)
{
    uint64_t beat_ns = sync->timeout_ms * HGD_NS_PER_MS / HGD_BEATS_PER_TIMEOUT;
    uint64_t quiet_ns = hgd_now_ns() - sync->last_sent_ns;
    if (quiet_ns >= beat_ns)
        return send_frame(sync, HGD_REMOTE_BEAT, NULL, 0, NULL, 0);
    uint64_t wait_ns = beat_ns - quiet_ns;
    if (sync->staging->n_watches > 0)
        wait_ns = HGD_MIN(wait_ns, PRINTING_POLL_NS);
    hgd_futex_wait(&sync->session->futex, has_update, sync, wait_ns);

    scan(sync);
    if (sync->is_out_of_memory)
        return hgd_connection_close(sync->connection, "the gateway has no memory for its counters");
    /* Read after the counters: the work that they count may be what failed. */
    uint32_t error = error_of(sync->session);
    if (!error)
        return send_data(sync) && send_printed(sync) && send_changes(sync) && send_reply(sync);
    hgd_session_fail(sync->session, error);
    if (send_printed(sync))
        send_frame(sync, HGD_REMOTE_END, &error, sizeof error, NULL, 0);
    return false;
}

void hgd_session_sync_run(struct hgd_connection *connection, struct hgd_session *session,
                          struct hgd_staging *staging, struct hgd_sync_options options)
{
    struct sync sync = { .connection = connection,
                         .session = session,
                         .staging = staging,
                         .timeout_ms = options.timeout_ms,
                         .is_over = options.is_over,
                         .n_replies = options.n_replies,
                         .last_sent_ns = hgd_now_ns() };
    /* The session's end may be what has ended the other threads. */
    while (send_update(&sync) && (!*sync.is_over || error_of(session)))
        continue;
    for (size_t i = 0; i < HGD_COUNT(sync.seen); i++)
        free(sync.seen[i].at);
    free(sync.changes);
}
