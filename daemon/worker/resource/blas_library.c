#include "daemon/worker/resource/blas_library.h"

#include "daemon/worker/client/ring_reader.h"
#include "daemon/worker/core/dispatcher.h"
#include "daemon/worker/core/worker_response.h"
#include "daemon/worker/scheduler/async_job.h"

#include <stdlib.h>

struct load {
    struct hgd_async_job job;
    struct hgd_worker_client *client;
    uint64_t request; /* If there is no client. */
    hipError_t err;
    struct hgd_reason why;
};

static void load_run(struct hgd_async_job *job)
{
    struct load *load = (struct load *)job;
    load->err = hgd_backend->blas_load ? hgd_backend->blas_load(&load->why) : hipErrorNotSupported;
}

static void load_done(struct hgd_async_job *job)
{
    struct load *load = (struct load *)job;
    Hgd__Reply reply = HGD__REPLY__INIT;
    reply.error = load->err;
    reply.reason = load->why.text;
    hgd_worker_client_reply(load->client, &reply);
    hgd_ring_reader_resume(load->client);
    free(load);
}

hipError_t hgd_blas_library_answer(struct hgd_worker_client *client)
{
    struct load *load = malloc(sizeof *load);
    if (!load)
        return hipErrorOutOfMemory;
    *load = (struct load){ .job = { .run = load_run,
                                    .done = load_done,
                                    .lane = hgd_worker_client_lane(client, HGD_LANE_CODE) },
                           .client = client };
    Hgd__Notice notice = HGD__NOTICE__INIT;
    notice.kind = HGD__NOTICE__KIND__USES_BLAS;
    notice.client = client->id.address;
    hgd_worker_notify(&notice, -1);
    hgd_ring_reader_pause(client);
    hgd_async_job_start(&load->job);
    return hipSuccess;
}

static void preload_done(struct hgd_async_job *job)
{
    hgd_worker_respond_status(((struct load *)job)->request, hipSuccess);
    free(job);
}

hipError_t hgd_blas_library_preload(uint64_t request)
{
    struct load *load = malloc(sizeof *load);
    if (!load)
        return hipErrorOutOfMemory;
    *load = (struct load){ .job = { .run = load_run, .done = preload_done }, .request = request };
    hgd_async_job_start(&load->job);
    return hipSuccess;
}
