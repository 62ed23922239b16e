#include "client/stream/stream.h"

#include "client/connection/session.h"
#include "client/core/handle.h"
#include "client/core/lock.h"
#include "client/device/gpu.h"
#include "client/stream/capture_cursor.h"
#include "common/util.h"
#include "proto/protocol.h"

#include <pthread.h>
#include <stdlib.h>

/* Oldest first. One is used again once its work has ended. */
static TAILQ_HEAD(, hgd_stream) destroyed = TAILQ_HEAD_INITIALIZER(destroyed);
static TAILQ_HEAD(, hgd_stream) busy = TAILQ_HEAD_INITIALIZER(busy);
static LIST_HEAD(, hgd_stream) ahead_of_null[HGD_MAX_DEVICES];
/* It never moves, so that a signal handler can read it. */
static struct hgd_stream *slots[HGD_MAX_STREAMS];
static size_t n_slots;
static struct hgd_stream *leader;

uint32_t hgd_stream_n_slots(void)
{
    return (uint32_t)n_slots;
}

struct hgd_stream *hgd_stream_from_slot(uint32_t slot)
{
    return slots[slot];
}

static struct hgd_stream *take_slot(void)
{
    struct hgd_stream *stream = TAILQ_FIRST(&destroyed);
    if (stream) {
        TAILQ_REMOVE(&destroyed, stream, link);
        if (hgd_point_reached(hgd_stream_point(stream)))
            return stream;
        TAILQ_INSERT_TAIL(&destroyed, stream, link);
    }
    if (n_slots == HGD_MAX_STREAMS)
        return NULL;
    stream = calloc(1, sizeof *stream);
    if (stream) {
        stream->slot = (uint32_t)n_slots;
        slots[n_slots] = stream;
        atomic_signal_fence(memory_order_release); /* Partner: hgd_streams_are_idle. */
        n_slots++;
    }
    return stream;
}

static hipError_t stream_new(struct hgd_gpu *gpu, unsigned flags, struct hgd_stream **out)
{
    struct hgd_stream *stream = take_slot();
    if (!stream)
        return hipErrorOutOfMemory;
    hgd_stream_mark_followed(stream);
    stream->gpu = gpu;
    static uint64_t last_id;
    stream->id = ++last_id;
    stream->sync_policy = 0;
    stream->flags = flags;
    stream->priority = 0;
    stream->null_sequence_awaited = 0;
    *out = stream;
    return hipSuccess;
}

hipError_t hgd_stream_new_private(struct hgd_gpu *gpu, struct hgd_stream **out)
{
    hipError_t err = stream_new(gpu, hipStreamNonBlocking, out);
    if (!err)
        (*out)->is_private = true;
    return err;
}

struct hgd_stream *hgd_stream_leader(void)
{
    return leader;
}

hipError_t hgd_stream_open_leader(struct hgd_gpu *gpu)
{
    return leader ? hipSuccess : hgd_stream_new_private(gpu, &leader);
}

struct hgd_point hgd_stream_leader_point(void)
{
    return leader ? hgd_stream_point(leader) : (struct hgd_point){ 0 };
}

void hgd_stream_destroy(struct hgd_stream *stream)
{
    hgd_capture_cursor_leave(&stream->cursor);
    hgd_handle_drop(stream->handle);
    stream->handle = NULL;
    free(stream->cu_mask);
    stream->cu_mask = NULL;
    TAILQ_INSERT_TAIL(&destroyed, stream, link);
}

hipError_t hgd_stream_create(hipStream_t *out, unsigned flags, int priority)
{
    if (!out || flags & ~(unsigned)hipStreamNonBlocking)
        return hipErrorInvalidValue;
    struct hgd_stream *stream;
    hipError_t err = stream_new(hgd_gpu_current(), flags, &stream);
    if (err)
        return err;
    stream->priority = HGD_MIN(HGD_MAX(priority, HGD_HIGHEST_PRIORITY), HGD_LOWEST_PRIORITY);
    stream->handle = hgd_handle_new(HGD_HANDLE_STREAM, stream);
    if (!stream->handle) {
        hgd_stream_destroy(stream);
        return hipErrorOutOfMemory;
    }
    *out = stream->handle;
    return hipSuccess;
}

static struct hgd_stream *find(hipStream_t handle)
{
    return hgd_handle_get(HGD_HANDLE_STREAM, handle);
}

/* Holds a thread's own streams: an array of handles, by device. */
static pthread_key_t own_key;

static void destroy_own(void *handles)
{
    hgd_lock();
    for (int id = 0; id < hgd_gpu_count(); id++) {
        struct hgd_stream *stream = find(((hipStream_t *)handles)[id]);
        if (stream)
            hgd_stream_destroy(stream);
    }
    hgd_unlock();
    free(handles);
}

static hipError_t get_own(struct hgd_stream **out)
{
    static bool has_key;
    has_key = has_key || pthread_key_create(&own_key, destroy_own) == 0;
    if (!has_key)
        return hipErrorOutOfMemory;
    hipStream_t *handles = (hipStream_t *)pthread_getspecific(own_key);
    if (!handles) {
        handles = (hipStream_t *)calloc((size_t)hgd_gpu_count(), sizeof(hipStream_t));
        if (!handles || pthread_setspecific(own_key, (void *)handles) != 0) {
            free((void *)handles);
            return hipErrorOutOfMemory;
        }
    }
    hipStream_t *handle = &handles[hgd_gpu_current()->id];
    hipError_t err = find(*handle) ? hipSuccess : hgd_stream_create(handle, hipStreamDefault, 0);
    *out = find(*handle);
    return err;
}

hipError_t hgd_stream_get(hipStream_t handle, struct hgd_stream **out)
{
    if (handle == hipStreamPerThread)
        return get_own(out);
    if (handle && handle != hipStreamLegacy) {
        *out = find(handle);
        return *out ? hipSuccess : hipErrorContextIsDestroyed;
    }
    return hgd_stream_get_null(hgd_gpu_current(), out);
}

hipError_t hgd_stream_get_null(struct hgd_gpu *gpu, struct hgd_stream **out)
{
    hipError_t err =
        gpu->null_stream ? hipSuccess : stream_new(gpu, hipStreamDefault, &gpu->null_stream);
    *out = gpu->null_stream;
    return err;
}

static void destroy_if_on(void *object, void *gpu)
{
    struct hgd_stream *stream = object;
    if (stream->gpu == gpu)
        hgd_stream_destroy(stream);
}

void hgd_streams_reset(const struct hgd_gpu *gpu)
{
    hgd_handle_each(HGD_HANDLE_STREAM, destroy_if_on, (void *)gpu);
}

uint64_t hgd_stream_n_done(uint32_t slot)
{
    /* Partner: the worker's publish_end. */
    return atomic_load_explicit(&hgd_session->streams[slot], memory_order_acquire);
}

void hgd_streams_skip_pending(void)
{
    for (size_t slot = 0; slot < n_slots; slot++)
        hgd_session->streams[slot] = slots[slot]->n_sent;
}

bool hgd_point_reached(struct hgd_point point)
{
    return point.sequence == 0 || hgd_stream_n_done(point.slot) >= point.sequence;
}

bool hgd_streams_are_idle(void)
{
    for (size_t slot = 0; slot < n_slots; slot++)
        if (!hgd_point_reached(hgd_stream_point(slots[slot])))
            return false;
    return true;
}

void hgd_stream_mark_followed(struct hgd_stream *stream)
{
    if (stream->is_ahead_of_null)
        LIST_REMOVE(stream, ahead_link);
    stream->is_ahead_of_null = false;
}

struct hgd_stream *hgd_stream_next_ahead_of_null(const struct hgd_gpu *gpu,
                                                 const struct hgd_stream *previous)
{
    struct hgd_stream *stream =
        previous ? LIST_NEXT(previous, ahead_link) : LIST_FIRST(&ahead_of_null[gpu->id]);
    while (stream && hgd_point_reached(hgd_stream_point(stream))) {
        struct hgd_stream *next = LIST_NEXT(stream, ahead_link);
        hgd_stream_mark_followed(stream);
        stream = next;
    }
    return stream;
}

void hgd_stream_mark_busy(struct hgd_stream *stream)
{
    if (!stream->is_ahead_of_null && hgd_stream_blocks(stream)) {
        stream->is_ahead_of_null = true;
        LIST_INSERT_HEAD(&ahead_of_null[stream->gpu->id], stream, ahead_link);
    }
    if (stream->is_busy || stream->is_private)
        return;
    stream->is_busy = true;
    TAILQ_INSERT_TAIL(&busy, stream, busy_link);
}

struct hgd_stream *hgd_stream_next_busy(const struct hgd_stream *previous)
{
    struct hgd_stream *stream = previous ? TAILQ_NEXT(previous, busy_link) : TAILQ_FIRST(&busy);
    while (stream && hgd_point_reached(hgd_stream_point(stream))) {
        struct hgd_stream *next = TAILQ_NEXT(stream, busy_link);
        stream->is_busy = false;
        TAILQ_REMOVE(&busy, stream, busy_link);
        stream = next;
    }
    return stream;
}
