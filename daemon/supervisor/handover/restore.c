#include "daemon/supervisor/handover/restore.h"

#include "daemon/supervisor/client/answer.h"
#include "daemon/supervisor/client/client_state.h"
#include "daemon/supervisor/client/drain.h"
#include "daemon/supervisor/client/migration.h"
#include "daemon/supervisor/client/upgrade.h"
#include "daemon/supervisor/handover/daemon_state.h"
#include "daemon/supervisor/memory/export.h"
#include "daemon/supervisor/request/dispatch.h"
#include "daemon/supervisor/server/gateway_process.h"
#include "daemon/supervisor/server/listener.h"
#include "daemon/supervisor/server/metrics_server.h"
#include "daemon/supervisor/state/state.h"
#include "daemon/supervisor/swap/scheduler.h"
#include "daemon/supervisor/tenant/tenant_state.h"
#include "daemon/supervisor/worker/pool_worker.h"

#include <stdlib.h>

/* An allocator by its id, or an allocation by those of its pieces. Each has a reference. */
struct found {
    struct hgd_range ids;
    void *object;
};
static struct hgd_ranges allocators, allocations;
static const char *changed_setting;

struct item {
    uint64_t first, second;
    const void *message;
    struct hgd_fds *fds;
    struct hgd_client *client; /* With the id `first`, or NULL. */
};

static bool remember(struct hgd_ranges *set, uint64_t id, uint64_t n_ids, void *object)
{
    struct found *found = malloc(sizeof *found);
    if (found)
        *found = (struct found){ { id, n_ids }, object };
    if (found && hgd_ranges_add(set, &found->ids) == 0)
        return true;
    free(found);
    return false;
}

static void *recall(const struct hgd_ranges *set, uint64_t id)
{
    const struct found *found = (struct found *)hgd_ranges_find(set, id, 1);
    return found ? found->object : NULL;
}

/* NULL once it is empty. */
static void *take_any(struct hgd_ranges *set)
{
    struct found *found = (struct found *)hgd_ranges_any(set);
    if (!found)
        return NULL;
    void *object = found->object;
    hgd_ranges_remove(set, &found->ids);
    free(found);
    return object;
}

static int take_fd(const struct item *item)
{
    item->fds->n = 0;
    return item->fds->fd[0];
}

static bool restore_daemon(const struct item *item)
{
    const Hgd__DaemonState *state = item->message;
    changed_setting = hgd_daemon_state_compare(state);
    hgd_generation = state->generation + 1;
    hgd_n_workers_lost = state->n_workers_lost;
    hgd_daemon_state_save();
    return true;
}

static bool restore_listener(const struct item *item)
{
    return hgd_listener_restore(item->message, item->fds);
}

static bool restore_metrics(const struct item *item)
{
    hgd_metrics_server_restore(((const Hgd__PathState *)item->message)->path, item->fds);
    return true;
}

static bool restore_gateway(const struct item *item)
{
    hgd_gateway_process_restore(item->first, (uint16_t)item->second,
                                ((const Hgd__PathState *)item->message)->path);
    return true;
}

static bool restore_tenant(const struct item *item)
{
    return item->first == hgd_n_tenants && hgd_tenant_restore(item->message);
}

static bool restore_worker(const struct item *item)
{
    const Hgd__WorkerState *state = item->message;
    struct hgd_worker_process *worker;
    if (hgd_worker_process_restore((pid_t)item->first, state, item->fds, &worker) < 0)
        return false;
    struct hgd_pool *pool = worker ? hgd_pool_restore(state->pool) : NULL;
    if (pool)
        hgd_pool_worker_join(worker, pool);
    return pool || !worker;
}

static bool restore_last_client(const struct item *item)
{
    hgd_n_clients_accepted = ((const Hgd__NumberState *)item->message)->number;
    hgd_state_put_number(HGD_STATE_KEY(LAST_CLIENT, 0, 0), hgd_n_clients_accepted, -1);
    return true;
}

static bool restore_client(const struct item *item)
{
    return hgd_client_restore(item->first, item->message, take_fd(item), hgd_request_dispatch);
}

static bool restore_session(const struct item *item)
{
    struct hgd_fds fds = *item->fds;
    item->fds->n = 0;
    return hgd_client_set_session(item->client, fds);
}

static bool restore_allocator(const struct item *item)
{
    struct hgd_address_allocator *allocator = hgd_address_allocator_restore(
        item->first, item->client ? &item->client->info : NULL, item->message);
    if (allocator && item->client)
        item->client->memory.allocator = hgd_address_allocator_ref(allocator);
    return allocator && remember(&allocators, item->first, 1, allocator);
}

static bool restore_allocation(const struct item *item)
{
    const Hgd__AllocationState *state = item->message;
    struct hgd_client *maker = hgd_client_find(state->client);
    struct hgd_allocation *allocation = hgd_allocation_restore(
        item->first, state, recall(&allocators, state->client), maker ? &maker->info : NULL);
    return allocation && remember(&allocations, item->first, allocation->n_pieces, allocation);
}

static struct hgd_piece *piece_of(const struct item *item)
{
    struct hgd_allocation *allocation = recall(&allocations, item->first);
    return allocation ? &allocation->pieces[item->first - allocation->id] : NULL;
}

static bool restore_piece(const struct item *item)
{
    struct hgd_piece *piece = piece_of(item);
    if (piece)
        hgd_allocation_restore_piece(piece, ((const Hgd__NumberState *)item->message)->number,
                                     item->fds);
    return piece;
}

static bool restore_residence(const struct item *item)
{
    struct hgd_piece *piece = piece_of(item);
    struct hgd_worker_process *worker = hgd_worker_process_find(item->second);
    return !piece || !worker || hgd_piece_add_residence(piece, worker);
}

static bool restore_reservation(const struct item *item)
{
    const Hgd__RangeState *state = item->message;
    Hgd__Reserve args = { .n_bytes = state->n_bytes, .hint = item->second };
    return item->client->memory.allocator &&
           !hgd_client_memory_reserve(&item->client->memory, &args, state->is_charged,
                                      &(uint64_t){ 0 });
}

static bool restore_handle(const struct item *item)
{
    struct hgd_allocation *allocation = recall(&allocations, item->second);
    hgd_client_handle_save(&item->client->memory, item->second);
    return allocation && !hgd_client_handle_add(&item->client->memory, allocation);
}

static bool restore_mapping(const struct item *item)
{
    const Hgd__RangeState *state = item->message;
    struct hgd_allocation *allocation = recall(&allocations, state->allocation);
    const struct hgd_client_mapping *mapping =
        allocation ? hgd_client_mapping_new(&item->client->memory, allocation,
                                            (struct hgd_range){ item->second, state->n_bytes })
                   : NULL;
    if (mapping)
        hgd_client_mapping_save(&item->client->memory, mapping);
    return mapping;
}

static bool restore_code(const struct item *item)
{
    struct hgd_client *client = item->client;
    bool was_incomplete = client->codes.is_incomplete;
    Hgd__Notice notice = { .module = (uint32_t)item->second, .code = (Hgd__Code *)item->message };
    hgd_kept_codes_update(&client->codes, &client->info, client->pool, &notice, item->fds);
    return client->codes.is_incomplete == was_incomplete;
}

static bool restore_export(const struct item *item)
{
    struct hgd_allocation *allocation =
        recall(&allocations, ((const Hgd__NumberState *)item->message)->number);
    return allocation && hgd_export_watch(&(struct hgd_client_info){ .tenant = allocation->tenant },
                                          allocation, take_fd(item));
}

#define KIND(name, ...) [HGD__STATE_KIND__STATE_##name] = { __VA_ARGS__ }
static const struct kind {
    bool (*restore)(const struct item *item);
    const ProtobufCMessageDescriptor *type;
    size_t n_fds;      /* At least. */
    bool needs_client; /* Otherwise it is of one that has ended, or was never admitted. */
} kinds[] = {
    KIND(DAEMON, restore_daemon, &hgd__daemon_state__descriptor, 0, false),
    KIND(LISTENER, restore_listener, &hgd__path_state__descriptor, 2, false),
    KIND(METRICS, restore_metrics, &hgd__path_state__descriptor, 1, false),
    KIND(GATEWAY, restore_gateway, &hgd__path_state__descriptor, 0, false),
    KIND(TENANT, restore_tenant, &hgd__tenant_state__descriptor, 0, false),
    KIND(WORKER, restore_worker, &hgd__worker_state__descriptor, 3, false),
    KIND(LAST_CLIENT, restore_last_client, &hgd__number_state__descriptor, 0, false),
    KIND(CLIENT, restore_client, &hgd__client_state__descriptor, 1, false),
    KIND(SESSION, restore_session, NULL, 3, true),
    KIND(ALLOCATOR, restore_allocator, &hgd__allocator_state__descriptor, 0, false),
    KIND(ALLOCATION, restore_allocation, &hgd__allocation_state__descriptor, 0, false),
    KIND(PIECE, restore_piece, &hgd__number_state__descriptor, 0, false),
    KIND(RESIDENCE, restore_residence, NULL, 0, false),
    KIND(RESERVATION, restore_reservation, &hgd__range_state__descriptor, 0, true),
    KIND(HANDLE, restore_handle, NULL, 0, true),
    KIND(MAPPING, restore_mapping, &hgd__range_state__descriptor, 0, true),
    KIND(CODE, restore_code, &hgd__code__descriptor, 1, true),
    KIND(EXPORT, restore_export, &hgd__number_state__descriptor, 1, false),
};

const char *hgd_restore_entry(const Hgd__StateEntry *entry, struct hgd_fds *fds, bool has_sessions)
{
    static char reason[128];
    if (entry->kind >= HGD_COUNT(kinds) || fds->n < kinds[entry->kind].n_fds)
        return "its state has an entry that this daemon cannot read";
    const struct kind *kind = &kinds[entry->kind];
    struct item item = { entry->first, entry->second, NULL, fds, hgd_client_find(entry->first) };
    if (changed_setting && has_sessions) {
        snprintf(reason, sizeof reason, "its sessions cannot outlive a change of %s",
                 changed_setting);
        return reason;
    }
    if ((changed_setting && entry->kind >= HGD__STATE_KIND__STATE_TENANT) ||
        (kind->needs_client && !item.client))
        return NULL;
    ProtobufCMessage *message =
        kind->type
            ? protobuf_c_message_unpack(kind->type, NULL, entry->message.len, entry->message.data)
            : NULL;
    item.message = message;
    hgd_is_restoring = true;
    bool works = (message || !kind->type) && kind->restore(&item);
    hgd_is_restoring = false;
    if (message)
        protobuf_c_message_free_unpacked(message, NULL);
    snprintf(reason, sizeof reason, "its entry %s cannot be restored",
             hgd__state_kind__descriptor.values[entry->kind].name);
    return works ? NULL : reason;
}

void hgd_restore_finish(void)
{
    for (struct hgd_allocation *allocation; (allocation = take_any(&allocations));)
        hgd_allocation_go_on(allocation);
    for (struct hgd_address_allocator *allocator; (allocator = take_any(&allocators));)
        hgd_address_allocator_unref(allocator);
    for (struct hgd_client *client = TAILQ_FIRST(&hgd_clients), *next; client; client = next) {
        next = TAILQ_NEXT(client, link);
        hgd_answer_recover(client);
        hgd_migration_recover(client);
    }
    hgd_worker_processes_go_on();
    hgd_drain_recover();
    hgd_migration_retry();
    hgd_swap_reconsider();
    hgd_upgrade_start();
}
