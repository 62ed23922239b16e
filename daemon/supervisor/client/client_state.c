#include "daemon/supervisor/client/client_state.h"

#include "daemon/supervisor/base/machine.h"
#include "daemon/supervisor/state/state.h"
#include "daemon/supervisor/tenant/quota.h"
#include "daemon/supervisor/tenant/tenant_state.h"
#include "daemon/supervisor/worker/spare_worker.h"

#include <string.h>

#define COUNTERS(client)                                                                           \
    { &(client)->n_requests,                                                                       \
      &(client)->usage.n_commands,                                                                 \
      &(client)->usage.n_command_bytes,                                                            \
      &(client)->usage.n_graph_launches,                                                           \
      &(client)->usage.n_kernels,                                                                  \
      &(client)->usage.device_ns,                                                                  \
      &(client)->migration.n_losses,                                                               \
      &(client)->migration.n_moves,                                                                \
      &(client)->swap.n_wakes,                                                                     \
      &(client)->swap.wake_ns }

void hgd_client_save(const struct hgd_client *client)
{
    if (!client->is_admitted || client->socket < 0)
        return;
    const uint64_t *const places[] = COUNTERS(client);
    uint64_t counters[HGD_COUNT(places)], of_driver[2 * HGD_MAX_DEVICES];
    for (size_t i = 0; i < HGD_COUNT(places); i++)
        counters[i] = *places[i];
    size_t n_of_driver = client->memory.of_driver ? hgd_machine->n_devices : 0;
    for (size_t i = 0; i < n_of_driver; i++) {
        of_driver[2 * i] = client->memory.of_driver[i].variable_room;
        of_driver[2 * i + 1] = client->memory.of_driver[i].stack_bytes;
    }
    const struct hgd_client_info *info = &client->info;
    const struct hgd_migration *migration = &client->migration;
    Hgd__PoolState pool;
    Hgd__ClientState state = {
        .base = PROTOBUF_C_MESSAGE_INIT(&hgd__client_state__descriptor),
        .tenant = info->tenant->row,
        .pid = info->pid,
        .origin = (char *)info->origin,
        .program = (char *)info->program,
        .limits = (Hgd__ProgramLimits *)&info->limits,
        .has_own_arena = info->has_own_arena,
        .pool = hgd_pool_describe(client->pool, &pool),
        .devices = (uint32_t *)client->devices.at,
        .n_devices = client->devices.n,
        .devices_in_use = client->devices_in_use,
        .devices_opened = client->devices_opened,
        .ordinals = { hgd_machine->n_devices, (uint8_t *)client->ordinals },
        .resume_key = { *info->origin ? HGD_RESUME_KEY_BYTES : 0, (uint8_t *)client->resume_key },
        .worker = client->worker ? client->worker->pid : 0,
        .is_moving = migration->phase != HGD_MIGRATION_NONE,
        .is_parked = migration->phase == HGD_MIGRATION_PARKED,
        .is_suspended = client->swap.is_suspended,
        .ring_position = migration->ring_position,
        .has_lost_worker = migration->lost_ms != 0,
        .fault = migration->fault,
        .separation = client->separation >= HGD_SEPARATION_STACK ? client->separation : 0,
        .lacks_code = client->codes.is_incomplete,
        .uses_blas = client->codes.uses_blas,
        .driver_memory = of_driver,
        .n_driver_memory = 2 * n_of_driver,
        .n_answered = client->answer.n_answered,
        .answer = { client->answer.n_bytes, client->answer.bytes },
        .answer_has_fds = client->answer.has_fds,
        .answer_was_unasked = client->answer.was_unasked,
        .counters = counters,
        .n_counters = HGD_COUNT(counters),
    };
    hgd_state_put(HGD_STATE_KEY(CLIENT, info->id, 0), &state.base,
                  &(struct hgd_fds){ { client->socket }, 1 });
}

void hgd_client_forget(const struct hgd_client *client)
{
    hgd_state_remove(HGD_STATE_KEY(CLIENT, client->info.id, 0));
    hgd_state_remove(HGD_STATE_KEY(SESSION, client->info.id, 0));
}

static bool restore_devices(struct hgd_client *client, const Hgd__ClientState *state)
{
    size_t n_devices = hgd_machine->n_devices;
    if (state->n_devices > HGD_MAX_DEVICES || state->ordinals.len != n_devices ||
        state->n_driver_memory > 2 * n_devices)
        return false;
    for (size_t i = 0; i < state->n_devices; i++)
        client->devices.at[client->devices.n++] = state->devices[i];
    memcpy(client->ordinals, state->ordinals.data, n_devices);
    client->devices_opened = state->devices_opened;
    for (uint32_t device = 0; device < n_devices; device++)
        if (state->devices_in_use >> device & 1)
            hgd_client_use_device(client, device);
    for (uint32_t device = 0; device < state->n_driver_memory / 2; device++) {
        const uint64_t *sizes = &state->driver_memory[(size_t)2 * device];
        if (hgd_client_memory_charge_variables(
                &client->memory, &(Hgd__DeviceBytes){ .device = device, .n_bytes = sizes[0] }) ||
            hgd_client_memory_charge_stack(
                &client->memory, &(Hgd__DeviceBytes){ .device = device, .n_bytes = sizes[1] }))
            return false;
    }
    return true;
}

static bool restore_answer(struct hgd_client_answer *answer, const Hgd__ClientState *state)
{
    answer->n_taken = answer->n_answered = state->n_answered;
    answer->has_fds = state->answer_has_fds;
    answer->was_unasked = state->answer_was_unasked;
    if (!HGD_RESERVE(answer->bytes, answer->capacity, state->answer.len))
        return false;
    answer->n_bytes = state->answer.len;
    if (answer->n_bytes > 0)
        memcpy(answer->bytes, state->answer.data, answer->n_bytes);
    return true;
}

/* hgd_migration_recover goes on from this phase. */
static void restore_place(struct hgd_client *client, const Hgd__ClientState *state)
{
    struct hgd_migration *migration = &client->migration;
    hgd_client_set_worker(client, hgd_worker_process_find((uint64_t)state->worker));
    if (client->worker)
        migration->phase = state->is_moving ? HGD_MIGRATION_WANTED : HGD_MIGRATION_NONE;
    else
        migration->phase = state->is_parked ? HGD_MIGRATION_PARKED : HGD_MIGRATION_UNPLACED;
    migration->ring_position = state->ring_position;
    migration->lost_ms = state->has_lost_worker;
    migration->fault = state->fault;
    client->separation = HGD_MIN(state->separation, HGD_SEPARATION_PLAIN_MEMORY);
    client->swap.is_suspended = state->is_suspended;
    client->swap.turn_ms = uv_now(uv_default_loop());
    hgd_spare_worker_note_use(hgd_pool_runs_side_by_side(client->pool), client->devices_opened);
}

bool hgd_client_restore(uint64_t id, const Hgd__ClientState *state, int socket,
                        hgd_client_serve_fn *serve)
{
    struct hgd_client_info info = { .id = id,
                                    .pid = state->pid,
                                    .tenant = hgd_tenant_at(state->tenant),
                                    .limits = HGD__PROGRAM_LIMITS__INIT,
                                    .has_own_arena = state->has_own_arena };
    snprintf(info.origin, sizeof info.origin, "%s", state->origin);
    snprintf(info.program, sizeof info.program, "%s", state->program);
    struct hgd_client *client =
        info.tenant && state->limits ? hgd_client_new(socket, &info, serve) : NULL;
    if (!client || !(client->pool = hgd_pool_restore(state->pool)))
        return false;
    LIST_INSERT_HEAD(&client->pool->clients, client, pool_link);
    client->info.limits.memory = state->limits->memory;
    client->info.limits.weight = state->limits->weight;
    client->info.limits.priority = state->limits->priority;
    if (!hgd_program_memory_init(&client->info) ||
        !hgd_quota_take(&client->charge, &client->info, HGD_LIMIT_CLIENTS, 0, 1) ||
        !restore_devices(client, state) || !restore_answer(&client->answer, state))
        return false;
    if (state->resume_key.len == HGD_RESUME_KEY_BYTES)
        memcpy(client->resume_key, state->resume_key.data, HGD_RESUME_KEY_BYTES);
    uint64_t *const places[] = COUNTERS(client);
    for (size_t i = 0; i < HGD_MIN(state->n_counters, HGD_COUNT(places)); i++)
        *places[i] = state->counters[i];
    client->codes.is_incomplete = state->lacks_code;
    client->codes.uses_blas = state->uses_blas;
    client->is_admitted = true;
    restore_place(client, state);
    hgd_client_save(client);
    return true;
}
