#include "daemon/worker/resource/swap.h"

#include "daemon/worker/core/dispatcher.h"
#include "daemon/worker/core/worker_response.h"
#include "daemon/worker/scheduler/async_job.h"

#include <stdlib.h>
#include <unistd.h>

struct copy {
    struct hgd_async_job job;
    struct hgd_device *device;
    uint64_t request, n_bytes;
    struct hgd_fds fds;
    int loaded;
    hipError_t err;
};

static void run(struct hgd_async_job *job)
{
    struct copy *copy = (struct copy *)job;
    struct hgd_backend_device *dev = copy->device->handle;
    int file = copy->fds.fd[0];
    copy->err = copy->fds.n == 1
                    ? hgd_backend->memory_load(dev, file, copy->n_bytes, &copy->loaded)
                    : hgd_backend->memory_save(dev, copy->fds.fd[1], copy->n_bytes, file);
    hgd_fds_close(&copy->fds);
}

static void done(struct hgd_async_job *job)
{
    struct copy *copy = (struct copy *)job;
    Hgd__WorkerResponse response = HGD__WORKER_RESPONSE__INIT;
    response.id = copy->request;
    response.error = copy->err;
    hgd_worker_respond(&response, copy->loaded);
    if (copy->loaded >= 0)
        close(copy->loaded);
    free(copy);
}

hipError_t hgd_swap_copy(const Hgd__WorkerRequest *request, struct hgd_fds *fds)
{
    const Hgd__Swap *message = request->swap;
    struct hgd_device *device = hgd_device_get(message->device);
    if (!device || fds->n != (message->loads ? 1U : 2U))
        return hipErrorInvalidValue;
    struct copy *copy = malloc(sizeof *copy);
    if (!copy)
        return hipErrorOutOfMemory;
    uint64_t lane = hgd_lane(0, message->loads ? HGD_LANE_SWAP_IN : HGD_LANE_SWAP_OUT);
    *copy = (struct copy){ .job = { .run = run, .done = done, .lane = lane },
                           .device = device,
                           .request = request->id,
                           .n_bytes = message->n_bytes,
                           .fds = *fds,
                           .loaded = -1 };
    fds->n = 0;
    hgd_async_job_start(&copy->job);
    return hipSuccess;
}
