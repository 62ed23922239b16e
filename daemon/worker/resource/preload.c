#include "daemon/worker/resource/preload.h"

#include "daemon/worker/core/worker_response.h"
#include "daemon/worker/resource/code_cache.h"

#include <stdlib.h>

struct preload {
    struct hgd_code_waiter waiter;
    struct hgd_code *code;
    uint64_t request;
};

static void on_loaded(struct hgd_code_waiter *waiter, hipError_t err, const struct hgd_reason *why)
{
    (void)why;
    struct preload *preload = (struct preload *)waiter;
    hgd_worker_respond_status(preload->request, err);
    hgd_code_unref(preload->code);
    free(preload);
}

hipError_t hgd_preload_code(const Hgd__WorkerRequest *request, int fd)
{
    const Hgd__Code *message = request->add_code;
    struct hgd_device *device = hgd_device_get(message->device);
    if (!device || message->hash.len != HGD_HASH_BYTES)
        return hipErrorInvalidValue;
    uint64_t lane = hgd_lane(0, HGD_LANE_CODE);
    struct preload *preload = malloc(sizeof *preload);
    struct hgd_code *code =
        preload ? hgd_code_cache_find_or_add_file(device, message->hash.data, fd, lane) : NULL;
    if (!code) {
        free(preload);
        return hipErrorOutOfMemory;
    }
    *preload = (struct preload){ .waiter.done = on_loaded, .code = code, .request = request->id };
    if (code->is_ready)
        on_loaded(&preload->waiter, hipSuccess, NULL);
    else
        hgd_code_await(code, &preload->waiter, lane);
    return hipSuccess;
}
