#include "client/host.h"

#include "base/log.h"
#include "client/api.h"
#include "client/capture.h"
#include "client/link.h"

#include <stdlib.h>
#include <string.h>

static struct channel {
    const char *thread_name;
    bool is_served, is_running;
    uint64_t n_taken;
} channels[HGD_HOST_CHANNEL_COUNT] = {
    [HGD_HOST_FUNCTIONS] = { "hip-host-func" },
    [HGD_HOST_TRANSFERS] = { "hip-transfer" },
};

/* For each stream with host steps to come, the point after the last of them. */
static struct hgd_point *expected;
static size_t n_expected, expected_capacity;
static bool has_lost_track;

static _Thread_local bool is_server;

/* A step that was running when the worker was lost is written off with the rest, however it ends.
 */
static void run_step(struct channel *channel, struct hgd_job *job)
{
    channel->is_running = true;
    hgd_unlock();
    hipError_t err = job->run(job);
    hgd_lock();
    channel->is_running = false;
    if (!hgd_link_is_open() || hgd_link_is_stale())
        return;

    Hgd__Command done = HGD__COMMAND__INIT;
    done.kind_case = HGD__COMMAND__KIND_HOST_STEP_DONE;
    done.host_step_done = (uint32_t)(channel - channels);
    err = err ?: hgd_link_send(&done);
    if (err && !hgd_link_is_stale())
        hgd_link_fail(err);
}

static void *serve(void *arg)
{
    struct channel *channel = arg;
    struct hgd_mailbox *mailbox = &hgd_link_session()->mailboxes[channel - channels];
    is_server = true;
    hgd_lock();
    while (hgd_link_is_open()) {
        /* A program may be waiting for a host function, and making no HIP call. */
        bool is_held_up = hgd_link_is_stale() && hgd_link_open();
        if (!is_held_up && mailbox->n_posted > channel->n_taken) {
            channel->n_taken++;
            run_step(channel, hgd_pointer(mailbox->token));
            continue;
        }
        uint64_t next = channel->n_taken + 1;
        hgd_unlock();
        if (is_held_up)
            nanosleep(&(struct timespec){ .tv_nsec = HGD_NS_PER_MS }, NULL);
        else
            (void)hgd_link_await_mail(mailbox, next);
        hgd_lock();
    }
    hgd_unlock();
    return NULL;
}

bool hgd_host_is_caller(void)
{
    return is_server;
}

bool hgd_host_is_running(void)
{
    return channels[HGD_HOST_FUNCTIONS].is_running || channels[HGD_HOST_TRANSFERS].is_running;
}

void hgd_host_forget_worker(void)
{
    for (size_t i = 0; i < HGD_COUNT(channels); i++)
        channels[i].n_taken = hgd_link_session()->mailboxes[i].n_posted;
}

hipError_t hgd_host_op(struct hgd_job *job, enum hgd_host_channel index, struct hgd_op *out)
{
    struct channel *channel = &channels[index];
    int failure = channel->is_served ? 0 : hgd_thread_start(channel->thread_name, serve, channel);
    if (failure) {
        hgd_log("cannot start a thread for host steps: %s", strerror(-failure));
        return hipErrorOutOfMemory;
    }
    channel->is_served = true;
    *out = (struct hgd_op){ .kind = HGD_OP_HOST,
                            .device = hgd_gpu_current()->ordinal,
                            .host = { hgd_address(job), index } };
    return hipSuccess;
}

/* Forgets the points that have been reached, and those on the stream `slot`. */
static void prune(uint32_t slot)
{
    size_t n_kept = 0;
    for (size_t i = 0; i < n_expected; i++)
        if (expected[i].slot != slot && !hgd_point_reached(expected[i]))
            expected[n_kept++] = expected[i];
    n_expected = n_kept;
}

void hgd_host_expect(struct hgd_point point)
{
    prune(point.slot);
    if (HGD_RESERVE(expected, expected_capacity, n_expected + 1))
        expected[n_expected++] = point;
    else
        has_lost_track = true;
}

bool hgd_host_is_pending(void)
{
    prune(HGD_MAX_STREAMS);
    return n_expected > 0 || has_lost_track;
}

/* A host function or a callback that was given to a stream. */
struct call {
    struct hgd_job job;
    hipHostFn_t function;
    hipStreamCallback_t callback;
    hipStream_t stream;
    void *data;
};

static hipError_t run_call(struct hgd_job *job)
{
    struct call call = *(struct call *)job;
    free(job);
    if (call.function)
        call.function(call.data);
    else
        call.callback(call.stream, hipSuccess, call.data);
    return hipSuccess;
}

static hipError_t enqueue(struct hgd_stream *stream, struct call call)
{
    if (!call.function && !call.callback)
        return hipErrorInvalidValue;
    if (stream->cursor.capture)
        return call.function
                   ? hgd_capture_add_host(stream, call.function, call.data)
                   : hgd_capture_refuse(&stream->cursor, hipErrorStreamCaptureUnsupported);

    struct call *queued = malloc(sizeof *queued);
    if (!queued)
        return hipErrorOutOfMemory;
    *queued = call;
    queued->job.run = run_call;
    struct hgd_op op;
    hipError_t err =
        hgd_host_op(&queued->job, HGD_HOST_FUNCTIONS, &op) ?: hgd_stream_enqueue(stream, &op);
    if (err)
        free(queued);
    else
        hgd_host_expect(hgd_stream_point(stream)); // NOLINT(*.Malloc): run_call frees it.
    return err;
}

hipError_t hipLaunchHostFunc(hipStream_t handle, hipHostFn_t function, void *data)
{
    struct call call = { .function = function, .data = data };
    return HGD_STREAM_API(handle, enqueue(stream, call));
}

hipError_t hipStreamAddCallback(hipStream_t handle, hipStreamCallback_t callback, void *data,
                                unsigned flags)
{
    struct call call = { .callback = callback, .stream = handle, .data = data };
    return HGD_STREAM_API(handle, flags ? hipErrorInvalidValue : enqueue(stream, call));
}
