#include "client/stream/wait.h"

#include "client/connection/counter.h"
#include "client/connection/session.h"
#include "client/device/gpu.h"
#include "client/remote/relay_loader.h"
#include "client/stream/deferred.h"
#include "client/stream/host_step.h"
#include "client/stream/stream.h"
#include "common/util.h"

#include <stdlib.h>

static hipError_t (*on_finish)(void);

void hgd_wait_set_hook(hipError_t (*hook)(void))
{
    on_finish = hook;
}

hipError_t hgd_wait_finish(void)
{
    if (hgd_remote)
        hgd_remote->await_changes();
    hgd_deferred_run_briefly();
    /* The library's own threads have no one to tell. */
    return hgd_host_step_is_caller() ? hipSuccess : on_finish();
}

static hipError_t wait_for_points(const struct hgd_point *points, size_t n_points)
{
    hipError_t err = hipSuccess;
    for (size_t i = 0; i < n_points && !err; i++)
        err = hgd_counter_wait(&hgd_session->streams[points[i].slot], points[i].sequence);
    return err ?: hgd_wait_finish();
}

hipError_t hgd_point_wait(struct hgd_point point)
{
    return wait_for_points(&point, 1);
}

hipError_t hgd_point_wait_locked(struct hgd_point point)
{
    return hgd_counter_wait_for_own_work(&hgd_session->streams[point.slot], point.sequence);
}

/* Each gives the stream after `previous` among those that a wait covers, or the first for NULL. */
typedef struct hgd_stream *next_stream(const struct hgd_gpu *gpu,
                                       const struct hgd_stream *previous);

static struct hgd_stream *next_on(const struct hgd_gpu *gpu, const struct hgd_stream *previous)
{
    struct hgd_stream *stream = hgd_stream_next_busy(previous);
    while (stream && gpu && stream->gpu != gpu)
        stream = hgd_stream_next_busy(stream);
    return stream;
}

static struct hgd_stream *next_for_null(const struct hgd_gpu *gpu,
                                        const struct hgd_stream *previous)
{
    if (!previous)
        return gpu->null_stream;
    return hgd_stream_next_ahead_of_null(gpu, previous == gpu->null_stream ? NULL : previous);
}

/* Only for what they have been sent so far, so that another thread cannot keep this waiting. */
static hipError_t wait_for_streams(next_stream *next, const struct hgd_gpu *gpu)
{
    struct hgd_point *points = NULL;
    size_t n_points = 0;
    size_t capacity = 0;
    for (struct hgd_stream *stream = NULL; (stream = next(gpu, stream));) {
        if (!HGD_RESERVE(points, capacity, n_points + 1)) {
            free(points);
            return hipErrorOutOfMemory;
        }
        points[n_points++] = hgd_stream_point(stream);
    }
    hipError_t err = wait_for_points(points, n_points);
    free(points);
    return err;
}

hipError_t hgd_stream_wait(struct hgd_stream *stream)
{
    return hgd_stream_is_null(stream) ? wait_for_streams(next_for_null, stream->gpu)
                                      : hgd_point_wait(hgd_stream_point(stream));
}

hipError_t hgd_gpu_wait(const struct hgd_gpu *gpu)
{
    struct hgd_point leader = hgd_stream_leader_point();
    hipError_t err = wait_for_streams(next_on, gpu);
    return err || hgd_point_reached(leader) ? err : hgd_point_wait(leader);
}

hipError_t hgd_stream_query(struct hgd_stream *stream)
{
    bool is_done = hgd_point_reached(hgd_stream_point(stream));
    if (is_done && hgd_stream_is_null(stream))
        is_done = !hgd_stream_next_ahead_of_null(stream->gpu, NULL);
    return hgd_session_poll() ?: is_done ? hgd_wait_finish() : hipErrorNotReady;
}
