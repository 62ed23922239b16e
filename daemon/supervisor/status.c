#include "daemon/supervisor/status.h"

#include "daemon/supervisor/address.h"
#include "daemon/supervisor/gateway.h"
#include "daemon/supervisor/memory.h"

#include <string.h>
#include <unistd.h>

static const char *const plain_memory_losses[] = {
    "keeping memory when a worker is replaced after a fault",
    "virtual memory management (hipMemCreate, hipMemMap)",
    "allocating in a capture or a graph without asking the daemon",
    "freeing memory without waiting for the pool's running kernels",
};

/* A name need not be UTF-8, but JSON must. */
static json_t *text(const char *name)
{
    json_t *string = json_string(name);
    if (string)
        return string;
    char ascii[256];
    snprintf(ascii, sizeof ascii, "%s", name);
    for (char *c = ascii; *c; c++)
        if ((unsigned char)*c > 0x7f)
            *c = '?';
    return json_string(ascii);
}

static json_t *number(uint64_t n)
{
    return json_integer((json_int_t)HGD_MIN(n, INT64_MAX));
}

static json_t *describe_device(uint32_t index)
{
    const Hgd__Device *device = hgd_machine->devices[index];
    hipDeviceProp_t props;
    hgd_device_props(device, &props);
    json_t *losses = json_array();
    for (size_t i = 0; i < HGD_COUNT(plain_memory_losses) && !device->places_memory; i++)
        json_array_append_new(losses, json_string(plain_memory_losses[i]));

    json_t *out = json_object();
    json_object_set_new(out, "index", number(index));
    json_object_set_new(out, "name", text(props.name));
    json_object_set_new(out, "target", text(props.gcnArchName));
    json_object_set_new(out, "total_bytes", number(props.totalGlobalMem));
    json_object_set_new(out, "memory_bytes", number(hgd_memory_on_device(index)));
    json_object_set_new(out, "memory", json_string(device->places_memory ? "placed" : "plain"));
    json_object_set_new(out, "lacks", losses);
    return out;
}

static json_t *describe_worker(const struct hgd_process *worker)
{
    const char *state = worker->usage.is_pending ? "unresponsive" : "ready";
    json_t *out = json_object();
    json_object_set_new(out, "pid", number(worker->child.pid));
    json_object_set_new(out, "pool", text(worker->pool ? worker->pool->name : ""));
    json_object_set_new(out, "state", json_string(worker->findings ? state : "starting"));
    return out;
}

static json_t *describe_client(const struct hgd_peer *client)
{
    json_t *out = json_object();
    json_object_set_new(out, "id", number(client->id.address));
    json_object_set_new(out, "pid", number(client->pid));
    json_object_set_new(out, "program", text(client->program));
    json_object_set_new(out, "origin", text(client->origin));
    json_object_set_new(out, "tenant", text(client->tenant->name));
    json_object_set_new(out, "worker", number(client->worker->child.pid));
    json_object_set_new(out, "worker_losses", number(client->handover.n_losses));
    json_object_set_new(out, "connected", json_boolean(client->socket >= 0));
    json_object_set_new(out, "memory_bytes", number(client->n_device_bytes));
    json_object_set_new(out, "host_bytes", number(client->n_host_bytes));
    json_object_set_new(out, "requests", number(client->n_requests));
    json_object_set_new(out, "commands", number(client->usage.n_commands));
    json_object_set_new(out, "command_bytes", number(client->usage.n_command_bytes));
    json_object_set_new(out, "graph_launches", number(client->usage.n_graph_launches));
    json_object_set_new(out, "kernels", number(client->usage.n_kernels));
    json_object_set_new(out, "busy_ns", number(client->usage.busy_ns));
    return out;
}

json_t *hgd_status_for(uid_t asker)
{
    bool sees_all = hgd_user_is_operator(asker);
    const struct hgd_tenant *tenant = hgd_tenant_find(asker);

    json_t *devices = json_array();
    for (uint32_t i = 0; i < hgd_machine->n_devices; i++)
        json_array_append_new(devices, describe_device(i));

    json_t *workers = json_array();
    const struct hgd_process *worker;
    LIST_FOREACH(worker, &hgd_processes, link)
        if (!worker->is_lost && (sees_all || (tenant && worker->pool == tenant->pool)))
            json_array_insert_new(workers, worker->pool ? 0 : json_array_size(workers),
                                  describe_worker(worker));

    json_t *clients = json_array();
    const struct hgd_peer *client;
    TAILQ_FOREACH(client, &hgd_peers, link)
        if (client->worker && (sees_all || client->tenant == tenant))
            json_array_append_new(clients, describe_client(client));

    json_t *out = json_object();
    json_object_set_new(out, "version", json_string(HGD_VERSION));
    json_object_set_new(out, "pid", number(getpid()));
    json_object_set_new(out, "backend", text(hgd_machine->backend));
    json_object_set_new(out, "host_bytes", number(hgd_memory_on_host()));
    json_object_set_new(out, "address_bytes", number(hgd_address_bytes_taken()));
    json_object_set_new(out, "gateway", hgd_gateway_describe());
    json_object_set_new(out, "devices", devices);
    json_object_set_new(out, "workers", workers);
    json_object_set_new(out, "clients", clients);
    return out;
}
