#include "daemon/supervisor/request/ipc.h"

#include "daemon/supervisor/client/map_request.h"
#include "daemon/supervisor/memory/export.h"
#include "daemon/supervisor/request/device.h"
#include "daemon/supervisor/request/memory.h"
#include "daemon/supervisor/swap/admission.h"
#include "daemon/supervisor/swap/scheduler.h"

hipError_t hgd_request_share_memory(struct hgd_client *client, uint64_t id)
{
    const struct hgd_client_handle *handle = hgd_client_handle_find(&client->memory, id);
    if (!handle)
        return hipErrorInvalidValue;
    if (!hgd_allocation_share(handle->allocation))
        return hipErrorOutOfMemory;
    Hgd__Response answer = HGD__RESPONSE__INIT;
    answer.key = (ProtobufCBinaryData){ HGD_IPC_KEY_BYTES, handle->allocation->ipc_key };
    hgd_client_respond(client, &answer, NULL);
    return hipSuccess;
}

hipError_t hgd_request_export_memory(struct hgd_client *client, uint64_t id)
{
    const struct hgd_client_handle *handle = hgd_client_handle_find(&client->memory, id);
    if (!handle || *client->info.origin)
        return hipErrorInvalidValue;
    struct hgd_fds fds = { .n = 1 };
    hipError_t err = hgd_export_new(&client->info, handle->allocation, &fds.fd[0]);
    if (err)
        return err;
    hgd_client_respond(client, &(Hgd__Response)HGD__RESPONSE__INIT, &fds);
    hgd_fds_close(&fds);
    return hipSuccess;
}

/* Those who share memory have to fit on the device together. */
static bool can_join(struct hgd_client *client, const struct hgd_allocation *allocation)
{
    client->swap.wanted_allocation = allocation->id;
    bool can = hgd_allocation_is_resident(allocation) &&
               !hgd_admission_check(client, allocation->device, 0, false);
    client->swap.wanted_allocation = 0;
    return can;
}

hipError_t hgd_request_open_memory(struct hgd_client *client, ProtobufCBinaryData key)
{
    struct hgd_allocation *allocation = hgd_allocation_find_shared(key, client->info.tenant);
    if (!allocation || !(allocation->is_host || hgd_client_has_device(client, allocation->device)))
        return hipErrorInvalidValue;
    if (hgd_client_handle_find(&client->memory, allocation->id))
        return hipErrorInvalidContext;
    if (allocation->is_in_own_arena || client->info.has_own_arena)
        client->info.refusal = "a program that needed addresses of its own cannot share memory";
    else if (!hgd_allocation_is_within_reach(allocation, client->worker))
        client->info.refusal = "plain memory can be shared only in a pool: see hipgraph run --pool";
    if (client->info.refusal)
        return hipErrorInvalidValue;
    if (!allocation->is_host && !(client->devices_opened >> allocation->device & 1)) {
        hgd_request_open_device_first(client, allocation->device);
        return hipSuccess;
    }
    if (!allocation->is_host && !can_join(client, allocation)) {
        hgd_swap_fetch(client, allocation);
        return hipSuccess;
    }

    struct hgd_range range = { allocation->address, allocation->n_bytes };
    if (range.address && !hgd_map_request_prepare(client, allocation, range))
        return hipErrorOutOfMemory;
    hipError_t err = hgd_client_handle_add(&client->memory, allocation);
    if (!err && range.address)
        hgd_client_ask_worker(client, hgd_request_finish_opening);
    else if (!err)
        hgd_request_answer_with(client, allocation, false);
    return err;
}
