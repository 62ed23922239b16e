#include "client/host.h"

#include "base/log.h"
#include "client/api.h"
#include "client/capture.h"
#include "client/link.h"

#include <stdlib.h>
#include <string.h>

static struct channel {
    const char *thread_name;
    bool is_served;
} channels[HGD_HOST_CHANNEL_COUNT] = {
    [HGD_HOST_FUNCTIONS] = { "hip-host-func" },
    [HGD_HOST_TRANSFERS] = { "hip-transfer" },
};

/* For each stream with host steps to come, the point after the last of them. */
static struct hgd_point *expected;
static size_t n_expected, expected_capacity;
static bool has_lost_track;

static void *serve(void *arg)
{
    uint32_t index = (uint32_t)((struct channel *)arg - channels);
    struct hgd_mailbox *mailbox = &hgd_link_session()->mailboxes[index];
    Hgd__Command done = HGD__COMMAND__INIT;
    done.kind_case = HGD__COMMAND__KIND_HOST_STEP_DONE;
    done.host_step_done = index;

    hipError_t err = hipSuccess;
    for (uint64_t number = 1; !err && !hgd_link_await_mail(mailbox, number); number++) {
        struct hgd_job *job = hgd_pointer(mailbox->token);
        err = job->run(job);
        hgd_lock();
        /* Not in a child that the job has forked. */
        if (!hgd_link_is_open())
            err = hipErrorNotInitialized;
        else if ((err = err ?: hgd_link_send(&done)))
            hgd_link_fail(err);
        hgd_unlock();
    }
    return NULL;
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
        hgd_host_expect(hgd_stream_point(stream));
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
