#include "daemon/supervisor/client/map_request.h"

static bool prepare_piece(struct hgd_client *client)
{
    const struct hgd_client_map *map = &client->map;
    uint64_t opened = client->devices_opened;
    uint32_t device = opened && !(opened >> map->allocation->device & 1)
                          ? (uint32_t)__builtin_ctzll(opened)
                          : map->allocation->device;
    return hgd_allocation_prepare_map(map->allocation, map->n_done, client->worker, client->info.id,
                                      device, map->range, &client->worker_request);
}

bool hgd_map_request_prepare(struct hgd_client *client, struct hgd_allocation *allocation,
                             struct hgd_range range)
{
    client->map = (struct hgd_client_map){ .allocation = allocation, .range = range };
    return prepare_piece(client);
}

void hgd_map_request_prepare_unmap(struct hgd_client *client, struct hgd_allocation *allocation,
                                   struct hgd_range range)
{
    client->map = (struct hgd_client_map){ .allocation = allocation, .range = range };
    Hgd__WorkerRequest *request =
        hgd_client_prepare_request(client, HGD__WORKER_REQUEST__KIND_UNMAP);
    request->unmap = range.address;
    request->n_unmapped_bytes = range.n_bytes;
}

bool hgd_map_request_continue(struct hgd_client *client, Hgd__WorkerResponse *response,
                              struct hgd_fds *fds)
{
    struct hgd_client_map *map = &client->map;
    const Hgd__WorkerRequest *request = &client->worker_request.message;
    if (request->kind_case == HGD__WORKER_REQUEST__KIND_UNMAP && map->err)
        response->error = map->err;
    if (request->kind_case != HGD__WORKER_REQUEST__KIND_MAP)
        return false;

    if (!response->error && request->map->is_new)
        hgd_allocation_note_created(&map->allocation->pieces[map->n_done], response, fds);
    else if (!response->error && response->address != request->map->address)
        response->error = hipErrorMapFailed;
    map->n_done += !response->error;
    uint64_t n_done_bytes = map->n_done * map->allocation->pieces->n_bytes;
    if (!response->error && n_done_bytes >= map->range.n_bytes)
        return false;
    bool has_worker = !client->worker->is_lost;
    if (!response->error && has_worker && prepare_piece(client))
        return true;

    response->error = response->error ?: hipErrorOutOfMemory;
    if (n_done_bytes == 0 || !map->range.address || !has_worker)
        return false;
    hgd_map_request_prepare_unmap(client, map->allocation,
                                  (struct hgd_range){ map->range.address, n_done_bytes });
    map->err = response->error;
    return true;
}
