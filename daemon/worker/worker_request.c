#include "daemon/worker/worker_request.h"

#include "common/log.h"
#include "daemon/worker/client_lifecycle.h"
#include "daemon/worker/core/dispatcher.h"
#include "daemon/worker/core/trace.h"
#include "daemon/worker/core/worker_response.h"
#include "daemon/worker/device_open.h"
#include "daemon/worker/resource/blas_library.h"
#include "daemon/worker/resource/memory.h"
#include "daemon/worker/resource/module.h"
#include "daemon/worker/resource/preload.h"
#include "daemon/worker/resource/swap.h"
#include "daemon/worker/scheduler/async_job.h"
#include "daemon/worker/scheduler/usage_report.h"
#include "proto/packet.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <uv.h>

static int supervisor;

/* A request that is one call of the back end. */
struct device_call {
    struct hgd_async_job job;
    struct hgd_device *device;
    Hgd__WorkerResponse response;
    unsigned n_tries;
};

static void free_bytes_run(struct hgd_async_job *job)
{
    struct device_call *call = (struct device_call *)job;
    call->response.error = hgd_memory_count_free(call->device, &call->response.n_bytes);
}

static void set_stack_run(struct hgd_async_job *job)
{
    struct device_call *call = (struct device_call *)job;
    call->response.error = hgd_backend->set_stack(call->device->handle, call->response.n_bytes);
}

/* Only a client's lane waits for room. The supervisor hears of a wait that brought none, since it
 * can do nothing else for that client meanwhile. */
static void call_done(struct hgd_async_job *job)
{
    struct device_call *call = (struct device_call *)job;
    if (call->n_tries++ == job->need.n_grants &&
        hgd_async_job_retry_with_room(job, call->device, call->response.error))
        return;
    hgd_worker_respond(&call->response, -1);
    free(job);
}

static hipError_t call_device(const Hgd__WorkerRequest *request)
{
    bool sets_stack = request->kind_case == HGD__WORKER_REQUEST__KIND_SET_STACK;
    struct hgd_device *device =
        hgd_device_get(sets_stack ? request->set_stack->device : request->free_bytes);
    if (!device)
        return hipErrorInvalidDevice;
    struct device_call *call = malloc(sizeof *call);
    if (!call)
        return hipErrorOutOfMemory;
    *call = (struct device_call){
        .job = { .run = sets_stack ? set_stack_run : free_bytes_run, .done = call_done },
        .device = device,
        .response = HGD__WORKER_RESPONSE__INIT,
    };
    call->response.id = request->id;
    if (sets_stack) {
        const struct hgd_worker_client *client = hgd_worker_client_find(request->client);
        if (client && !client->reader.is_started)
            call->job.lane = hgd_worker_client_lane(client, HGD_LANE_MEMORY);
        call->response.n_bytes = request->set_stack->n_bytes;
        hgd_async_job_start_exclusive(&call->job, device, true);
    } else if (hgd_backend->unmap_waits && device->info.places_memory) {
        hgd_async_job_start(&call->job);
    } else {
        hgd_async_job_start_after_frees(&call->job);
    }
    return hipSuccess;
}

/* The device's clients go on in the next worker. One that waits for the call would make it again
 * there, so its work is lost. */
static void end_if_stuck(uint64_t limit_ms)
{
    const struct hgd_async_job *job = hgd_async_job_find_stuck(limit_ms * HGD_NS_PER_MS);
    if (!job)
        return;
    struct hgd_worker_client *client = hgd_worker_client_find(hgd_lane_client(job->lane));
    hgd_log("a driver's call holds device %u and does not return, which ends its worker",
            job->exclusive_device->ordinal);
    if (client && job->has_waiter)
        hgd_worker_client_lose_work(client, hipErrorLaunchTimeOut);
    _exit(EXIT_FAILURE);
}

static hipError_t send_usage(const Hgd__WorkerRequest *request)
{
    if (request->max_hold_ms > 0)
        end_if_stuck(request->max_hold_ms);
    Hgd__WorkerResponse response = HGD__WORKER_RESPONSE__INIT;
    response.id = request->id;
    hgd_pass_ns = hgd_now_ns();
    hgd_usage_report_fill(&response, NULL);
    hgd_worker_respond(&response, -1);
    if (request->trace_ms > 0)
        hgd_trace_keep_until(hgd_pass_ns + request->trace_ms * HGD_NS_PER_MS);
    return hipSuccess;
}

static hipError_t add_code(struct hgd_worker_client *client, const Hgd__WorkerRequest *request,
                           int fd)
{
    hipError_t err = hgd_module_bring_code(client, request->add_code, fd);
    if (!err)
        hgd_worker_respond_status(request->id, hipSuccess);
    return err;
}

static hipError_t widen_variable_room(struct hgd_worker_client *client,
                                      const Hgd__WorkerRequest *request)
{
    if (!hgd_worker_client_open_device(client, request->variable_room->device))
        return hipErrorInvalidDevice;
    client->per_device[request->variable_room->device].variable_room =
        request->variable_room->n_bytes;
    hgd_worker_respond_status(request->id, hipSuccess);
    return hipSuccess;
}

/* A request that is accepted responds for itself; the caller responds to one that is refused. */
static hipError_t handle(const Hgd__WorkerRequest *request, struct hgd_fds *fds)
{
    switch (request->kind_case) {
    case HGD__WORKER_REQUEST__KIND_ATTACH:
        return hgd_worker_client_attach(request, fds);
    case HGD__WORKER_REQUEST__KIND_FREE_BYTES:
    case HGD__WORKER_REQUEST__KIND_SET_STACK:
        return call_device(request);
    case HGD__WORKER_REQUEST__KIND_DESTROY:
        return hgd_memory_destroy(request);
    case HGD__WORKER_REQUEST__KIND_SWAP:
        return hgd_swap_copy(request, fds);
    case HGD__WORKER_REQUEST__KIND_LOAD_BLAS:
        return hgd_blas_library_preload(request->id);
    case HGD__WORKER_REQUEST__KIND_HAS_ROOM:
        hgd_room_answer(request->client, request->has_room);
        hgd_worker_respond_status(request->id, hipSuccess);
        return hipSuccess;
    case HGD__WORKER_REQUEST__KIND_USAGE:
        return send_usage(request);
    case HGD__WORKER_REQUEST__KIND_RECHECK:
        hgd_worker_clients_recheck(request->id);
        return hipSuccess;
    default:
        break;
    }

    struct hgd_worker_client *client = hgd_worker_client_find(request->client);
    if (request->client == 0 && request->kind_case == HGD__WORKER_REQUEST__KIND_OPEN_DEVICE)
        return hgd_device_open(NULL, request);
    int fd = fds->n > 0 ? fds->fd[0] : -1;
    if (request->client == 0 && request->kind_case == HGD__WORKER_REQUEST__KIND_ADD_CODE)
        return hgd_preload_code(request, fd);
    if (!client)
        return hipErrorInvalidContext;
    switch (request->kind_case) {
    case HGD__WORKER_REQUEST__KIND_DETACH:
        hgd_worker_client_detach(client, request->id);
        return hipSuccess;
    case HGD__WORKER_REQUEST__KIND_RESUME:
        return hgd_worker_client_resume(client, request);
    case HGD__WORKER_REQUEST__KIND_RELEASE:
        hgd_worker_client_release(client, request);
        return hipSuccess;
    case HGD__WORKER_REQUEST__KIND_OPEN_DEVICE:
        return hgd_device_open(client, request);
    case HGD__WORKER_REQUEST__KIND_ADD_CODE:
        return add_code(client, request, fd);
    case HGD__WORKER_REQUEST__KIND_SEND_CODE:
        return hgd_module_receive_file(client, request, fd);
    case HGD__WORKER_REQUEST__KIND_VARIABLE_ROOM:
        return widen_variable_room(client, request);
    case HGD__WORKER_REQUEST__KIND_MAP:
        return hgd_memory_map(client, request, fd);
    case HGD__WORKER_REQUEST__KIND_UNMAP:
        return hgd_memory_unmap(client, request);
    default:
        return hipErrorNotSupported;
    }
}

static void on_readable(uv_poll_t *poll, int status, int events)
{
    (void)poll, (void)status, (void)events;
    Hgd__WorkerRequest *request;
    struct hgd_fds fds;
    int failure = hgd_packet_salvage(supervisor, &hgd__worker_request__descriptor,
                                     (ProtobufCMessage **)&request, &fds);
    if (failure == -EAGAIN)
        return;
    if (failure == -ECONNRESET)
        _exit(EXIT_SUCCESS);
    if (failure && failure != -EMFILE) {
        hgd_log("a worker cannot read its requests: %s", strerror(-failure));
        _exit(EXIT_FAILURE);
    }

    hipError_t err = failure ? hipErrorOutOfMemory : handle(request, &fds);
    if (err)
        hgd_worker_respond_status(request->id, err);
    hgd_fds_close(&fds);
    hgd__worker_request__free_unpacked(request, NULL);
}

int hgd_worker_requests_listen(int socket)
{
    static uv_poll_t poll;
    supervisor = socket;
    return uv_poll_init(uv_default_loop(), &poll, socket)
               ?: uv_poll_start(&poll, UV_READABLE, on_readable);
}
