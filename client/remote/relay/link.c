#include "client/remote/relay/link.h"

#include "common/log.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

#define FAREWELL_MS 200
/* Frames this large are used again, which spares a long copy its page faults. */
#define LARGE_BYTES HGD_MIB

struct kept_frame {
    STAILQ_ENTRY(kept_frame) link;
    enum hgd_remote_type type;
    size_t n_bytes, capacity;
    uint8_t bytes[];
};

/* Held while sending. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static STAILQ_HEAD(, kept_frame) kept = STAILQ_HEAD_INITIALIZER(kept),
                                 spare = STAILQ_HEAD_INITIALIZER(spare);
static uint64_t n_dropped; /* Counted frames before the first that is kept. */
static bool is_behind;     /* Nothing has been sent on this connection. */
static void (*before_kept)(void), (*after_kept)(void);

/* Never held for long. `connection` changes only with both. */
static pthread_mutex_t state_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t has_changed = PTHREAD_COND_INITIALIZER;
static struct hgd_connection *connection;
static atomic_bool has_ended;
static _Atomic uint64_t n_acknowledged;

void hgd_link_init(struct hgd_connection *first, void (*before)(void), void (*after)(void))
{
    connection = first;
    before_kept = before;
    after_kept = after;
}

static void drop_acknowledged(void)
{
    for (struct kept_frame *frame; n_dropped < n_acknowledged && (frame = STAILQ_FIRST(&kept));
         n_dropped++) {
        STAILQ_REMOVE_HEAD(&kept, link);
        if (frame->capacity >= LARGE_BYTES)
            STAILQ_INSERT_HEAD(&spare, frame, link);
        else
            free(frame);
    }
}

/* NULL if memory ran out. */
static struct kept_frame *frame_new(size_t n_bytes)
{
    struct kept_frame *frame;
    while (n_bytes >= LARGE_BYTES && (frame = STAILQ_FIRST(&spare))) {
        STAILQ_REMOVE_HEAD(&spare, link);
        if (frame->capacity >= n_bytes)
            return frame;
        free(frame);
    }
    if ((frame = malloc(sizeof *frame + n_bytes)))
        frame->capacity = n_bytes;
    return frame;
}

void hgd_link_lock(void)
{
    for (;;) {
        pthread_mutex_lock(&lock);
        if (connection || has_ended)
            break;
        pthread_mutex_lock(&state_lock);
        pthread_mutex_unlock(&lock);
        if (!has_ended)
            pthread_cond_wait(&has_changed, &state_lock);
        pthread_mutex_unlock(&state_lock);
    }
    drop_acknowledged();
    if (!is_behind || has_ended)
        return;
    is_behind = false;
    before_kept();
    const struct kept_frame *frame;
    STAILQ_FOREACH(frame, &kept, link)
        hgd_connection_send(connection, frame->type, NULL, 0, frame->bytes, frame->n_bytes);
    after_kept();
}

void hgd_link_unlock(void)
{
    pthread_mutex_unlock(&lock);
}

static void close_for_good(void)
{
    pthread_mutex_lock(&state_lock);
    has_ended = true;
    if (connection)
        hgd_connection_hang_up(connection);
    pthread_cond_broadcast(&has_changed);
    pthread_mutex_unlock(&state_lock);
}

void hgd_link_send(enum hgd_remote_type type, const void *head, size_t n_head_bytes,
                   const void *rest, size_t n_rest_bytes)
{
    if (has_ended)
        return;
    hgd_connection_send(connection, type, head, n_head_bytes, rest, n_rest_bytes);
    if (!hgd_remote_is_counted(type))
        return;
    struct kept_frame *frame = frame_new(n_head_bytes + n_rest_bytes);
    if (!frame) {
        hgd_log("this process has no memory for what it sends to the daemon");
        close_for_good();
        return;
    }
    frame->type = type;
    frame->n_bytes = n_head_bytes + n_rest_bytes;
    memcpy(frame->bytes, head, n_head_bytes);
    if (n_rest_bytes > 0)
        memcpy(frame->bytes + n_head_bytes, rest, n_rest_bytes);
    STAILQ_INSERT_TAIL(&kept, frame, link);
}

void hgd_link_acknowledge(uint64_t n_frames)
{
    n_acknowledged = n_frames;
}

static void change(struct hgd_connection *next)
{
    pthread_mutex_lock(&lock);
    pthread_mutex_lock(&state_lock);
    struct hgd_connection *last = connection;
    connection = next;
    is_behind = true;
    if (next && has_ended)
        hgd_connection_hang_up(next);
    pthread_cond_broadcast(&has_changed);
    pthread_mutex_unlock(&state_lock);
    pthread_mutex_unlock(&lock);
    hgd_connection_free(last);
}

void hgd_link_go_down(void)
{
    hgd_connection_hang_up(connection);
    change(NULL);
}

void hgd_link_go_up(struct hgd_connection *next, uint64_t n_frames)
{
    n_acknowledged = n_frames;
    change(next);
}

void hgd_link_end(const char *cause)
{
    if (cause && !has_ended)
        hgd_log("%s", cause);
    struct timespec until = hgd_timespec(hgd_now_ns() + FAREWELL_MS * HGD_NS_PER_MS);
    if (pthread_mutex_clocklock(&lock, CLOCK_MONOTONIC, &until) == 0) {
        if (connection && !atomic_exchange(&has_ended, true)) {
            hgd_connection_limit_blockage(connection, FAREWELL_MS);
            hgd_connection_send(connection, HGD_REMOTE_BYE, NULL, 0, NULL, 0);
        }
        pthread_mutex_unlock(&lock);
    }
    close_for_good();
}

bool hgd_link_has_ended(void)
{
    return has_ended;
}
