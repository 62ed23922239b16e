#include "daemon/supervisor/request/dispatch.h"

#include "daemon/supervisor/memory/kept_allocation.h"
#include "daemon/supervisor/request/code.h"
#include "daemon/supervisor/request/device.h"
#include "daemon/supervisor/request/handshake.h"
#include "daemon/supervisor/request/ipc.h"
#include "daemon/supervisor/request/memory.h"
#include "daemon/supervisor/swap/scheduler.h"

static hipError_t call_handler(struct hgd_client *client, const Hgd__Request *request,
                               struct hgd_fds *fds)
{
    switch (request->kind_case) {
    case HGD__REQUEST__KIND_HELLO:
        hgd_request_hello(client, request->hello);
        return hipSuccess;
    case HGD__REQUEST__KIND_OPEN_DEVICE:
        return hgd_request_open_device(client, request->open_device);
    case HGD__REQUEST__KIND_FREE_BYTES:
        return hgd_request_free_bytes(client, request->free_bytes);
    case HGD__REQUEST__KIND_VARIABLE_ROOM:
        return hgd_request_variable_room(client, request->variable_room);
    case HGD__REQUEST__KIND_SET_STACK:
        return hgd_request_set_stack(client, request->set_stack);
    case HGD__REQUEST__KIND_SEND_CODE:
        return hgd_request_send_code(client, request->send_code, fds);
    case HGD__REQUEST__KIND_RESERVE:
        return hgd_request_reserve(client, request->reserve);
    case HGD__REQUEST__KIND_UNRESERVE:
        return hgd_request_unreserve(client, request->unreserve);
    case HGD__REQUEST__KIND_CREATE_MEMORY:
        return hgd_request_create_memory(client, request->create_memory, fds);
    case HGD__REQUEST__KIND_MAP_MEMORY:
        return hgd_request_map_memory(client, request->map_memory);
    case HGD__REQUEST__KIND_UNMAP_MEMORY:
        return hgd_request_unmap_memory(client, request->unmap_memory);
    case HGD__REQUEST__KIND_RELEASE_MEMORY:
        return hgd_request_release_memory(client, request->release_memory);
    case HGD__REQUEST__KIND_SHARE_MEMORY:
        return hgd_request_share_memory(client, request->share_memory);
    case HGD__REQUEST__KIND_EXPORT_MEMORY:
        return hgd_request_export_memory(client, request->export_memory);
    case HGD__REQUEST__KIND_OPEN_MEMORY:
        return hgd_request_open_memory(client, request->open_memory);
    default:
        hgd_client_disconnect(client, "it sent a request of no known kind");
        return hipSuccess;
    }
}

/* Code is named as in the client's commands, by its own ordinals. */
static uint32_t *device_named(Hgd__Request *request)
{
    switch (request->kind_case) {
    case HGD__REQUEST__KIND_OPEN_DEVICE:
        return &request->open_device;
    case HGD__REQUEST__KIND_FREE_BYTES:
        return &request->free_bytes;
    case HGD__REQUEST__KIND_VARIABLE_ROOM:
        return &request->variable_room->device;
    case HGD__REQUEST__KIND_SET_STACK:
        return &request->set_stack->device;
    case HGD__REQUEST__KIND_CREATE_MEMORY:
        return &request->create_memory->device;
    default:
        return NULL;
    }
}

/* The rest are answered without waking a parked client, or else see to that themselves. */
static bool needs_worker(const Hgd__Request *request)
{
    switch (request->kind_case) {
    case HGD__REQUEST__KIND_CREATE_MEMORY:
        return request->create_memory->host;
    case HGD__REQUEST__KIND_FREE_BYTES:
    case HGD__REQUEST__KIND_RESERVE:
    case HGD__REQUEST__KIND_UNRESERVE:
    case HGD__REQUEST__KIND_UNMAP_MEMORY:
    case HGD__REQUEST__KIND_RELEASE_MEMORY:
    case HGD__REQUEST__KIND_SHARE_MEMORY:
    case HGD__REQUEST__KIND_EXPORT_MEMORY:
        return false;
    default:
        return true;
    }
}

void hgd_request_dispatch(struct hgd_client *client, Hgd__Request *request, struct hgd_fds *fds)
{
    if (client->worker_request.is_pending) {
        hgd_client_disconnect(client, "it sent a request before its last was answered");
    } else if ((request->kind_case == HGD__REQUEST__KIND_HELLO) == client->is_admitted) {
        hgd_client_disconnect(client, "its first request, and no other, must be a hello");
    } else if (client->migration.phase == HGD_MIGRATION_PARKED && needs_worker(request)) {
        hgd_swap_wake(client);
        hgd_client_retry(client);
    } else {
        uint32_t *device = device_named(request);
        if (device && *device < HGD_MAX_DEVICES)
            *device = client->ordinals[*device];
        if (request->kind_case != HGD__REQUEST__KIND_FREE_BYTES)
            client->usage.active_ms = uv_now(uv_default_loop());
        if (request->kind_case != HGD__REQUEST__KIND_CREATE_MEMORY)
            hgd_kept_allocation_drop();
        client->info.refusal = NULL;
        hipError_t err = call_handler(client, request, fds);
        if (err)
            hgd_client_finish(client, err, client->info.refusal);
    }
}
