#include "daemon/supervisor/monitor/prometheus.h"

#include "daemon/supervisor/base/machine.h"
#include "daemon/supervisor/memory/room.h"
#include "daemon/supervisor/tenant/tenant.h"
#include "daemon/supervisor/worker/pool_worker.h"

#include <inttypes.h>

#define PREFIX "hipgraph_"
#define LATENCY "launch_latency_seconds"

enum unit {
    WHOLE,
    NANOSECONDS,
};

/* A number that each tenant has, or has for each device. */
struct series {
    const char *name, *type, *help;
    size_t offset;
    enum unit unit;
};

#define OF_TENANT(field) offsetof(struct hgd_tenant, field)
#define ON_DEVICE(field) offsetof(struct hgd_tenant_device, field)

static const struct series of_tenants[] = {
    { "clients", "gauge", "Connected clients.", OF_TENANT(used[HGD_LIMIT_CLIENTS]), WHOLE },
    { "pinned_bytes", "gauge", "Pinned host memory.", OF_TENANT(used[HGD_LIMIT_PINNED]), WHOLE },
    { "memory_limit_bytes", "gauge", "The memory allowed on each device.",
      OF_TENANT(policy.limits[HGD_LIMIT_MEMORY]), WHOLE },
    { "graph_launches_total", "counter", "Graphs launched.", OF_TENANT(n_graph_launches), WHOLE },
    { "refusals_total", "counter", "Requests refused by a limit.", OF_TENANT(n_refusals), WHOLE },
    { "faults_total", "counter", "Times that a client was suspected of a fault.",
      OF_TENANT(n_faults), WHOLE },
    { "wakes_total", "counter", "Times that a client came back from being swapped out.",
      OF_TENANT(n_wakes), WHOLE },
    { "wake_seconds_total", "counter", "How long those waited.", OF_TENANT(wake_ns), NANOSECONDS },
};

static const struct series on_devices[] = {
    { "memory_bytes", "gauge", "Device memory held.", ON_DEVICE(n_bytes), WHOLE },
    { "swapped_bytes", "gauge", "The part of that which is on the host.",
      ON_DEVICE(n_swapped_bytes), WHOLE },
    { "kernels_total", "counter", "Kernels launched, in graphs too.", ON_DEVICE(stats.n_kernels),
      WHOLE },
    { "device_seconds_total", "counter", "Device time; work that runs at once splits it.",
      ON_DEVICE(stats.device_ns), NANOSECONDS },
};

static void write_head(FILE *file, const char *name, const char *type, const char *help)
{
    fprintf(file, "# HELP " PREFIX "%s %s\n# TYPE " PREFIX "%s %s\n", name, help, name, type);
}

static void write_label(FILE *file, const char *key, const char *text)
{
    fprintf(file, "%s=\"", key);
    for (; *text; text++) {
        if (*text == '\\' || *text == '"' || *text == '\n')
            fputc('\\', file);
        fputc(*text == '\n' ? 'n' : *text, file);
    }
    fputc('"', file);
}

/* Leaves the labels open. `device` is negative for none. */
static void write_name(FILE *file, const char *name, const struct hgd_tenant *tenant, int device)
{
    fprintf(file, PREFIX "%s{", name);
    if (device >= 0)
        fprintf(file, "device=\"%d\",", device);
    write_label(file, "tenant", tenant->name);
}

static void write_value(FILE *file, uint64_t value, enum unit unit)
{
    if (unit == NANOSECONDS)
        fprintf(file, "} %.9f\n", (double)value / 1e9);
    else if (value == HGD_UNLIMITED)
        fprintf(file, "} +Inf\n");
    else
        fprintf(file, "} %" PRIu64 "\n", value);
}

static void write_series(FILE *file, const struct series *series, bool is_by_device)
{
    write_head(file, series->name, series->type, series->help);
    for (size_t i = 0; i < hgd_n_tenants; i++) {
        const struct hgd_tenant *tenant = hgd_tenants[i];
        for (int device = 0; device < (is_by_device ? (int)hgd_machine->n_devices : 1); device++) {
            const char *holder =
                is_by_device ? (const char *)&tenant->devices[device] : (const char *)tenant;
            write_name(file, series->name, tenant, is_by_device ? device : -1);
            write_value(file, *(const uint64_t *)(holder + series->offset), series->unit);
        }
    }
}

static void write_latencies(FILE *file, const struct hgd_tenant *tenant, int device)
{
    const struct hgd_work_stats *stats = &tenant->devices[device].stats;
    uint64_t n = 0;
    for (int i = 0; i < HGD_LATENCY_BUCKETS; i++) {
        write_name(file, LATENCY "_bucket", tenant, device);
        if (i < HGD_LATENCY_BUCKETS - 1)
            fprintf(file, ",le=\"%.9g\"", (double)(HGD_FIRST_LATENCY_NS << i) / 1e9);
        else
            fprintf(file, ",le=\"+Inf\"");
        write_value(file, n += stats->n_by_latency[i], WHOLE);
    }
    write_name(file, LATENCY "_sum", tenant, device);
    write_value(file, stats->latency_ns, NANOSECONDS);
    write_name(file, LATENCY "_count", tenant, device);
    write_value(file, n, WHOLE);
}

static void write_machine(FILE *file)
{
    write_head(file, "device_capacity_bytes", "gauge", "The memory that a device has.");
    for (size_t i = 0; i < hgd_machine->n_devices; i++) {
        hipDeviceProp_t props;
        hgd_machine_device_props(i, &props);
        fprintf(file, PREFIX "device_capacity_bytes{device=\"%zu\",", i);
        write_label(file, "name", props.name);
        write_value(file, props.totalGlobalMem, WHOLE);
    }
    write_head(file, "swap_limit_bytes", "gauge", "The host memory that swapping may use.");
    fprintf(file, PREFIX "swap_limit_bytes %" PRIu64 "\n", hgd_swap_limit());
    write_head(file, "workers", "gauge", "Workers that serve a pool.");
    fprintf(file, PREFIX "workers %zu\n", hgd_pool_workers_count());
    write_head(file, "worker_losses_total", "counter", "Workers that ended unasked.");
    fprintf(file, PREFIX "worker_losses_total %" PRIu64 "\n", hgd_n_workers_lost);
}

void hgd_prometheus_write(FILE *file)
{
    write_machine(file);
    for (size_t i = 0; i < HGD_COUNT(of_tenants); i++)
        write_series(file, &of_tenants[i], false);
    for (size_t i = 0; i < HGD_COUNT(on_devices); i++)
        write_series(file, &on_devices[i], true);
    write_head(file, LATENCY, "histogram",
               "From the worker's reading a launch, copy or fill to its seeing the end.");
    for (size_t i = 0; i < hgd_n_tenants; i++)
        for (int device = 0; device < (int)hgd_machine->n_devices; device++)
            write_latencies(file, hgd_tenants[i], device);
}
