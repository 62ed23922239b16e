/* Streams. Each is a slot with a queue in the worker and a counter in the session. A stream's
 * struct is reused but never freed, so a pointer to it stays safe across a wait. */
#pragma once

#include "client/device/gpu.h"
#include "client/stream/capture_cursor.h"
#include "common/cu_mask.h"

#include <sys/queue.h>

#define HGD_HIGHEST_PRIORITY (-1)
#define HGD_LOWEST_PRIORITY 1

/* A place in a stream's sequence of commands. It stays meaningful after the stream is destroyed,
 * and a zeroed one has been reached. */
struct hgd_point {
    uint32_t slot;
    uint64_t sequence;
};

struct hgd_stream {
    hipStream_t handle; /* NULL for a null stream and the library's own. */
    struct hgd_gpu *gpu;
    unsigned flags;
    int priority;
    int sync_policy;             /* As the program has set it, or 0. It has no effect. */
    uint64_t id;                 /* No other stream of the process has had it. */
    struct hgd_cu_mask *cu_mask; /* From malloc; NULL if its kernels may use all of the device. */
    struct hgd_capture_cursor cursor;

    /* Only this folder changes the rest. */
    uint32_t slot;
    uint64_t n_sent;
    uint64_t null_sequence_awaited;   /* How much of the null stream this one has waited for. */
    uint64_t leader_sequence_awaited; /* The same of the leader. */
    uint64_t host_steps_end;          /* The sequence by which its host steps have run, or 0. */
    SLIST_ENTRY(hgd_stream) host_steps_link;
    struct hgd_deferred_queue *deferred;
    uint64_t backlog, checkpoint;
    bool is_private;
    TAILQ_ENTRY(hgd_stream) link;
    bool is_busy, is_ahead_of_null;
    TAILQ_ENTRY(hgd_stream) busy_link;
    LIST_ENTRY(hgd_stream) ahead_link;
};

/* On the current device. The priority is clamped. */
hipError_t hgd_stream_create(hipStream_t *out, unsigned flags, int priority);
/* Its work goes on. */
void hgd_stream_destroy(struct hgd_stream *stream);
/* Also takes NULL, hipStreamLegacy and hipStreamPerThread, for the current device. A handle that is
 * no live stream gives hipErrorContextIsDestroyed. */
hipError_t hgd_stream_get(hipStream_t handle, struct hgd_stream **out);
hipError_t hgd_stream_get_null(struct hgd_gpu *gpu, struct hgd_stream **out);

/* A non-blocking stream for the library's own work, which device-wide waits leave out. */
hipError_t hgd_stream_new_private(struct hgd_gpu *gpu, struct hgd_stream **out);

/* The leader: one private stream, whose work all that is sent later follows. Device-wide waits
 * cover it. It is NULL until it is first opened. */
struct hgd_stream *hgd_stream_leader(void);
hipError_t hgd_stream_open_leader(struct hgd_gpu *gpu);
/* The end of what it has been sent. */
struct hgd_point hgd_stream_leader_point(void);

uint32_t hgd_stream_n_slots(void);
struct hgd_stream *hgd_stream_from_slot(uint32_t slot);

/* After a fault: declares all their work complete. */
void hgd_streams_skip_pending(void);
/* hipDeviceReset's share: destroys the program's streams on a device. */
void hgd_streams_reset(const struct hgd_gpu *gpu);

static inline bool hgd_stream_is_null(const struct hgd_stream *stream)
{
    return stream == stream->gpu->null_stream;
}

/* Whether `stream` and its device's null stream follow each other. */
static inline bool hgd_stream_blocks(const struct hgd_stream *stream)
{
    return !(stream->flags & hipStreamNonBlocking) && !hgd_stream_is_null(stream);
}

/* The end of what the stream has been sent. */
static inline struct hgd_point hgd_stream_point(const struct hgd_stream *stream)
{
    return (struct hgd_point){ stream->slot, stream->n_sent };
}

/* How many of a slot's commands have completed. */
uint64_t hgd_stream_n_done(uint32_t slot);
bool hgd_point_reached(struct hgd_point point);
/* Whether all work has ended. It changes nothing, and is safe even if the lock is nested. */
bool hgd_streams_are_idle(void);

/* The streams that may have work pending, destroyed ones too: pass NULL to get the first. */
struct hgd_stream *hgd_stream_next_busy(const struct hgd_stream *previous);
/* The same of a device's blocking streams, with only those that its null stream has yet to follow.
 */
struct hgd_stream *hgd_stream_next_ahead_of_null(const struct hgd_gpu *gpu,
                                                 const struct hgd_stream *previous);
/* The null stream has been told to wait for all that `stream` has been sent. */
void hgd_stream_mark_followed(struct hgd_stream *stream);
/* The stream has been sent more work. */
void hgd_stream_mark_busy(struct hgd_stream *stream);
