#include "daemon/supervisor/request/memory.h"

#include "daemon/supervisor/base/machine.h"
#include "daemon/supervisor/client/map_request.h"
#include "daemon/supervisor/memory/kept_allocation.h"
#include "daemon/supervisor/memory/room.h"
#include "daemon/supervisor/swap/admission.h"
#include "daemon/supervisor/swap/scheduler.h"
#include "daemon/supervisor/tenant/quota.h"
#include "daemon/supervisor/tenant/tenant.h"

hipError_t hgd_request_reserve(struct hgd_client *client, const Hgd__Reserve *args)
{
    Hgd__Response answer = HGD__RESPONSE__INIT;
    hipError_t err = hgd_client_memory_reserve(&client->memory, args, true, &answer.address);
    if (!err)
        hgd_client_respond(client, &answer, NULL);
    return err;
}

hipError_t hgd_request_unreserve(struct hgd_client *client, uint64_t address)
{
    hipError_t err = hgd_client_memory_unreserve(&client->memory, address);
    if (!err)
        hgd_client_finish(client, hipSuccess, NULL);
    return err;
}

void hgd_request_answer_with(struct hgd_client *client, const struct hgd_allocation *allocation,
                             bool with_fd)
{
    Hgd__Response answer = HGD__RESPONSE__INIT;
    answer.memory = allocation->id;
    answer.address = allocation->address;
    answer.n_bytes = allocation->n_bytes;
    answer.device = hgd_client_ordinal(client, allocation->device);
    answer.host = allocation->is_host;
    hgd_client_handle_save(&client->memory, allocation->id);
    hgd_client_respond(client, &answer, &(struct hgd_fds){ { allocation->pieces->fd }, with_fd });
}

void hgd_request_finish_opening(struct hgd_client *client, const Hgd__WorkerResponse *response,
                                struct hgd_fds *fds)
{
    (void)fds;
    struct hgd_client_handle *handle =
        hgd_client_handle_find(&client->memory, client->map.allocation->id);
    if (response->error) {
        hgd_client_handle_free(&client->memory, handle);
        hgd_client_finish(client, response->error, response->reason);
    } else {
        hgd_request_answer_with(client, handle->allocation, handle->allocation->is_host);
    }
}

/* Memory that is on its way back is sooner had than another client's. */
static void lack_room(struct hgd_client *client, uint32_t device, uint64_t n_bytes)
{
    if (!hgd_memory_is_coming_back() || !hgd_client_retry_when_freed(client))
        hgd_swap_make_room(client, device, n_bytes);
}

static void finish_create(struct hgd_client *client, const Hgd__WorkerResponse *response,
                          bool with_fd)
{
    const struct hgd_allocation *allocation = client->map.allocation;
    struct hgd_client_handle *handle = hgd_client_handle_find(&client->memory, allocation->id);
    if (!response->error) {
        client->swap.n_shortfalls = 0;
        hgd_client_handle_count(&client->memory, handle);
        hgd_request_answer_with(client, allocation, with_fd);
        return;
    }
    uint32_t device = allocation->device;
    uint64_t n_bytes = allocation->n_bytes;
    bool is_full = response->error == hipErrorOutOfMemory && allocation->is_placed &&
                   !client->worker->is_lost && client->socket >= 0;
    hgd_client_handle_free(&client->memory, handle);
    if (is_full)
        lack_room(client, device, n_bytes);
    else
        hgd_client_finish(client, response->error, response->reason);
}

static void on_created(struct hgd_client *client, const Hgd__WorkerResponse *response,
                       struct hgd_fds *fds)
{
    (void)fds;
    finish_create(client, response, client->map.allocation->is_host);
}

/* The client has sent the descriptor, so it needs none back. */
static void on_imported(struct hgd_client *client, const Hgd__WorkerResponse *response,
                        struct hgd_fds *fds)
{
    (void)fds;
    finish_create(client, response, false);
}

/* Freed memory no longer counts against the limit, so it has a bound of the same size. */
static bool has_too_much_leaving(const struct hgd_tenant *tenant, uint32_t device)
{
    return tenant->devices[device].n_leaving_bytes > tenant->policy.limits[HGD_LIMIT_MEMORY];
}

/* Otherwise it drops the allocation, and sees to the answer. */
static bool can_create(struct hgd_client *client, struct hgd_allocation *allocation)
{
    uint32_t device = allocation->device;
    uint64_t n_bytes = allocation->n_bytes;
    /* As yet it counts as coming. A worker of the CPU device knows only of its own memory. */
    hgd_rooms[device].n_coming_bytes -= n_bytes;
    uint64_t n_promised = hgd_swap_promised_bytes(device);
    bool goes_by_count = hgd_machine->is_native || n_promised > 0;
    bool can = (!goes_by_count || (int64_t)(n_bytes + n_promised) <= hgd_room_free(device)) &&
               !hgd_admission_check(client, device, n_bytes, false);
    hgd_rooms[device].n_coming_bytes += n_bytes;
    if (!can) {
        hgd_allocation_unref(allocation);
        lack_room(client, device, n_bytes);
    }
    return can;
}

/* Takes the reference. */
static hipError_t give(struct hgd_client *client, struct hgd_allocation *allocation,
                       hgd_client_done_fn *done)
{
    struct hgd_range range = { allocation->taken.address, allocation->n_bytes };
    hipError_t err = hgd_map_request_prepare(client, allocation, range)
                         ? hgd_client_handle_add(&client->memory, allocation)
                         : hipErrorOutOfMemory;
    if (!err)
        hgd_client_ask_worker(client, done);
    hgd_allocation_unref(allocation);
    return err;
}

hipError_t hgd_request_create_memory(struct hgd_client *client, const Hgd__CreateMemory *args,
                                     struct hgd_fds *fds)
{
    if (args->device >= HGD_MAX_DEVICES || !(client->devices_opened >> args->device & 1))
        return hipErrorInvalidDevice;
    if (client->worker && hgd_kept_allocation_suits(client->info.id, args))
        return give(client, hgd_kept_allocation_take(), hgd_request_finish_opening);
    hgd_kept_allocation_drop();
    if (!client->worker) {
        hgd_swap_wake_with_room(client, args->device, args->n_bytes);
        return hipSuccess;
    }
    if (!args->host)
        hgd_swap_end_promise(client);
    if (!args->host && has_too_much_leaving(client->info.tenant, args->device)) {
        if (hgd_client_retry_when_freed(client))
            return hipSuccess;
        hgd_quota_refuse(
            &client->info, HGD_LIMIT_MEMORY,
            "more than the tenant's limit of freed memory still waits for kernels to end");
        return hipErrorOutOfMemory;
    }
    struct hgd_allocation *allocation;
    hipError_t err =
        hgd_allocation_new(&client->info, client->memory.allocator, args, fds, &allocation);
    if (err)
        return err;
    if (allocation->is_placed && !can_create(client, allocation))
        return hipSuccess;
    return give(client, allocation, fds->n > 0 ? on_imported : on_created);
}

static void free_mapping(struct hgd_client *client)
{
    hgd_client_mapping_free(&client->memory,
                            hgd_client_mapping_find(&client->memory, client->map.range.address));
}

static void on_mapped(struct hgd_client *client, const Hgd__WorkerResponse *response,
                      struct hgd_fds *fds)
{
    (void)fds;
    if (response->error)
        free_mapping(client);
    else
        hgd_client_mapping_save(
            &client->memory, hgd_client_mapping_find(&client->memory, client->map.range.address));
    hgd_client_finish(client, response->error, response->reason);
}

hipError_t hgd_request_map_memory(struct hgd_client *client, const Hgd__MapMemory *args)
{
    struct hgd_client_mapping *mapping;
    hipError_t err = hgd_client_mapping_add(&client->memory, args, &mapping);
    if (err)
        return err;
    if (!hgd_map_request_prepare(client, mapping->allocation, mapping->range)) {
        hgd_client_mapping_free(&client->memory, mapping);
        return hipErrorOutOfMemory;
    }
    hgd_client_ask_worker(client, on_mapped);
    return hipSuccess;
}

/* A parked client has nothing mapped. */
static void unmap(struct hgd_client *client, struct hgd_allocation *allocation,
                  struct hgd_range range, hgd_client_done_fn *done)
{
    hgd_map_request_prepare_unmap(client, allocation, range);
    if (client->worker && range.address)
        hgd_client_ask_worker(client, done);
    else
        done(client, &(Hgd__WorkerResponse)HGD__WORKER_RESPONSE__INIT, NULL);
}

static void on_unmapped(struct hgd_client *client, const Hgd__WorkerResponse *response,
                        struct hgd_fds *fds)
{
    (void)fds;
    if (!response->error)
        free_mapping(client);
    hgd_client_finish(client, response->error, response->reason);
}

hipError_t hgd_request_unmap_memory(struct hgd_client *client, uint64_t address)
{
    const struct hgd_client_mapping *mapping = hgd_client_mapping_find(&client->memory, address);
    if (!mapping)
        return hipErrorInvalidValue;
    unmap(client, mapping->allocation, mapping->range, on_unmapped);
    return hipSuccess;
}

static void on_released(struct hgd_client *client, const Hgd__WorkerResponse *response,
                        struct hgd_fds *fds)
{
    (void)fds;
    if (response->error) {
        hgd_client_finish(client, response->error, response->reason);
        return;
    }
    Hgd__Response answer = HGD__RESPONSE__INIT;
    answer.released_memory = client->map.allocation->id;
    hgd_kept_allocation_offer(client->map.allocation, client->info.id);
    hgd_client_handle_free(&client->memory,
                           hgd_client_handle_find(&client->memory, answer.released_memory));
    hgd_client_respond(client, &answer, NULL);
}

hipError_t hgd_request_release_memory(struct hgd_client *client, uint64_t id)
{
    struct hgd_client_handle *handle = hgd_client_handle_find(&client->memory, id);
    if (!handle)
        return hipErrorInvalidValue;
    struct hgd_allocation *allocation = handle->allocation;
    unmap(client, allocation, (struct hgd_range){ allocation->address, allocation->n_bytes },
          on_released);
    return hipSuccess;
}
