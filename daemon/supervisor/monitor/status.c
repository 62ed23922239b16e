#include "daemon/supervisor/monitor/status.h"

#include "daemon/supervisor/base/json.h"
#include "daemon/supervisor/base/machine.h"
#include "daemon/supervisor/client/client.h"
#include "daemon/supervisor/client/placement.h"
#include "daemon/supervisor/memory/address_allocator.h"
#include "daemon/supervisor/memory/room.h"

#include <unistd.h>

static const char *const plain_memory_losses[] = {
    "keeping memory when a worker is replaced after a fault",
    "swapping memory to the host",
    "virtual memory management (hipMemCreate, hipMemMap)",
    "allocating in a capture or a graph without asking the daemon",
    "freeing memory without waiting for the pool's running kernels",
};

static json_t *describe_device(uint32_t index)
{
    const Hgd__Device *device = hgd_machine->devices[index];
    hipDeviceProp_t props;
    hgd_machine_device_props(index, &props);
    json_t *losses = json_array();
    for (size_t i = 0; i < HGD_COUNT(plain_memory_losses) && !device->places_memory; i++)
        json_array_append_new(losses, json_string(plain_memory_losses[i]));

    json_t *out = json_object();
    json_object_set_new(out, "index", hgd_json_number(index));
    json_object_set_new(out, "name", hgd_json_text(props.name));
    json_object_set_new(out, "target", hgd_json_text(props.gcnArchName));
    json_object_set_new(out, "total_bytes", hgd_json_number(props.totalGlobalMem));
    json_object_set_new(out, "memory_bytes", hgd_json_number(hgd_allocations_on_device(index)));
    json_object_set_new(out, "swapped_bytes", hgd_json_number(hgd_rooms[index].n_swapped_bytes));
    json_object_set_new(out, "memory", json_string(device->places_memory ? "placed" : "plain"));
    json_object_set_new(out, "lacks", losses);
    return out;
}

static json_t *describe_worker(const struct hgd_worker_process *worker)
{
    const char *state = worker->usage_request.is_pending ? "unresponsive"
                        : worker->is_draining            ? "draining"
                        : worker->is_former              ? "former"
                                                         : "ready";
    json_t *out = json_object();
    json_object_set_new(out, "pid", hgd_json_number(worker->pid));
    json_object_set_new(out, "pool", hgd_json_text(worker->pool ? worker->pool->name : ""));
    json_object_set_new(out, "sharing",
                        json_string(worker->side_by_side ? "side by side" : "turns"));
    json_object_set_new(out, "clients", hgd_json_number(worker->n_clients));
    json_object_set_new(out, "state", json_string(worker->is_ready ? state : "starting"));
    return out;
}

static const char *state_of(const struct hgd_client *client)
{
    if (client->cut_until_ms)
        return "reconnecting";
    if (client->swap.is_suspended)
        return "suspended";
    if (client->swap.ticket)
        return "waiting";
    return client->migration.phase == HGD_MIGRATION_PARKED ? "swapped" : "resident";
}

static json_t *describe_client(const struct hgd_client *client)
{
    json_t *out = json_object();
    json_object_set_new(out, "id", hgd_json_number(client->info.id));
    json_object_set_new(out, "pid", hgd_json_number(client->info.pid));
    json_object_set_new(out, "program", hgd_json_text(client->info.program));
    json_object_set_new(out, "origin", hgd_json_text(client->info.origin));
    json_object_set_new(out, "tenant", hgd_json_text(client->info.tenant->name));
    bool is_parked = client->migration.phase == HGD_MIGRATION_PARKED;
    json_object_set_new(out, "worker", hgd_json_number(is_parked ? 0 : client->worker_pid));
    json_object_set_new(out, "state", json_string(state_of(client)));
    json_object_set_new(
        out, "swapped_bytes",
        hgd_json_number(is_parked ? hgd_client_memory_swapped_bytes(&client->memory) : 0));
    json_object_set_new(out, "wakes", hgd_json_number(client->swap.n_wakes));
    json_object_set_new(out, "last_wake_ns", hgd_json_number(client->swap.wake_ns));
    json_object_set_new(out, "pool", hgd_json_text(client->pool->name));
    json_object_set_new(out, "separate", json_string(hgd_placement_describe(client)));
    json_object_set_new(out, "moves", hgd_json_number(client->migration.n_moves));
    json_object_set_new(out, "worker_losses", hgd_json_number(client->migration.n_losses));
    json_object_set_new(out, "connected", json_boolean(client->socket >= 0));
    json_object_set_new(out, "memory_bytes", hgd_json_number(client->memory.n_device_bytes));
    json_object_set_new(out, "host_bytes", hgd_json_number(client->memory.n_host_bytes));
    json_object_set_new(out, "requests", hgd_json_number(client->n_requests));
    json_object_set_new(out, "commands", hgd_json_number(client->usage.n_commands));
    json_object_set_new(out, "command_bytes", hgd_json_number(client->usage.n_command_bytes));
    json_object_set_new(out, "graph_launches", hgd_json_number(client->usage.n_graph_launches));
    json_object_set_new(out, "kernels", hgd_json_number(client->usage.n_kernels));
    json_object_set_new(out, "busy_ns", hgd_json_number(client->usage.device_ns));
    return out;
}

static json_t *describe_tenant(const struct hgd_tenant *tenant)
{
    struct hgd_tenant_device sum = { 0 };
    for (size_t i = 0; i < hgd_machine->n_devices; i++) {
        sum.n_bytes += tenant->devices[i].n_bytes;
        sum.n_swapped_bytes += tenant->devices[i].n_swapped_bytes;
        sum.stats.n_kernels += tenant->devices[i].stats.n_kernels;
        sum.stats.device_ns += tenant->devices[i].stats.device_ns;
    }
    const struct hgd_policy *policy = &tenant->policy;
    json_t *limits = json_object();
    for (size_t i = 0; i < HGD_LIMIT_COUNT; i++)
        json_object_set_new(
            limits, hgd_tenant_settings[i].name,
            policy->limits[i] == HGD_UNLIMITED ? json_null() : hgd_json_number(policy->limits[i]));

    json_t *out = json_object();
    json_object_set_new(out, "name", hgd_json_text(tenant->name));
    json_object_set_new(out, "weight", hgd_json_number(policy->weight));
    json_object_set_new(out, "priority", json_string(hgd_priority_names[policy->priority]));
    json_object_set_new(out, "compute_percent", hgd_json_number(policy->compute_percent));
    json_object_set_new(out, "limits", limits);
    json_object_set_new(out, "clients", hgd_json_number(tenant->used[HGD_LIMIT_CLIENTS]));
    json_object_set_new(out, "memory_bytes", hgd_json_number(sum.n_bytes));
    json_object_set_new(out, "swapped_bytes", hgd_json_number(sum.n_swapped_bytes));
    json_object_set_new(out, "host_bytes", hgd_json_number(tenant->used[HGD_LIMIT_PINNED]));
    json_object_set_new(out, "handles", hgd_json_number(tenant->used[HGD_LIMIT_HANDLES]));
    json_object_set_new(out, "graph_launches", hgd_json_number(tenant->n_graph_launches));
    json_object_set_new(out, "kernels", hgd_json_number(sum.stats.n_kernels));
    json_object_set_new(out, "busy_ns", hgd_json_number(sum.stats.device_ns));
    return out;
}

static bool sees_worker(const struct hgd_caller *caller, const struct hgd_worker_process *worker)
{
    if (caller->is_operator ||
        (caller->tenant && worker->pool && worker->pool->tenant == caller->tenant))
        return true;
    const struct hgd_client *client;
    TAILQ_FOREACH(client, &hgd_clients, link)
        if (client->worker == worker && client->info.tenant == caller->tenant)
            return true;
    return false;
}

json_t *hgd_status_describe(const struct hgd_caller *caller, json_t *gateway, json_t *metrics)
{
    json_t *tenants = json_array();
    for (size_t i = 0; i < hgd_n_tenants; i++)
        if (hgd_caller_may_see(caller, hgd_tenants[i]))
            json_array_append_new(tenants, describe_tenant(hgd_tenants[i]));

    json_t *devices = json_array();
    for (uint32_t i = 0; i < hgd_machine->n_devices; i++)
        json_array_append_new(devices, describe_device(i));

    json_t *workers = json_array();
    const struct hgd_worker_process *worker;
    LIST_FOREACH(worker, &hgd_worker_processes, link)
        if (!worker->is_lost && sees_worker(caller, worker))
            json_array_insert_new(workers, worker->pool ? 0 : json_array_size(workers),
                                  describe_worker(worker));

    json_t *clients = json_array();
    const struct hgd_client *client;
    TAILQ_FOREACH(client, &hgd_clients, link)
        if ((client->worker_pid || client->is_admitted) &&
            hgd_caller_may_see(caller, client->info.tenant))
            json_array_append_new(clients, describe_client(client));

    json_t *out = json_object();
    json_object_set_new(out, "version", json_string(HGD_VERSION));
    json_object_set_new(out, "pid", hgd_json_number(getpid()));
    json_object_set_new(out, "backend", hgd_json_text(hgd_machine->backend));
    json_object_set_new(out, "rocm_library", hgd_json_text(hgd_machine->rocm_library));
    json_object_set_new(out, "host_bytes", hgd_json_number(hgd_allocations_on_host()));
    json_object_set_new(out, "swap_bytes", hgd_json_number(hgd_n_swap_bytes));
    json_object_set_new(out, "swap_limit_bytes", hgd_json_number(hgd_swap_limit()));
    json_object_set_new(out, "address_bytes", hgd_json_number(hgd_address_allocator_bytes_taken()));
    json_object_set_new(out, "gateway", gateway);
    json_object_set_new(out, "metrics", metrics);
    json_object_set_new(out, "now_ns", hgd_json_number(hgd_now_ns()));
    json_object_set_new(out, "devices", devices);
    json_object_set_new(out, "tenants", tenants);
    json_object_set_new(out, "workers", workers);
    json_object_set_new(out, "clients", clients);
    return out;
}
