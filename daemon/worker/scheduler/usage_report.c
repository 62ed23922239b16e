#include "daemon/worker/scheduler/usage_report.h"

#include "daemon/worker/core/trace.h"
#include "daemon/worker/scheduler/hw_queue.h"

#include <string.h>

/* With the limit on spans, these keep a report within a packet. */
#define MAX_ENTRIES 1024
#define MAX_USAGE_BYTES (80 * HGD_KIB)

static struct {
    Hgd__Usage usages[MAX_ENTRIES], *usage_list[MAX_ENTRIES];
    Hgd__WorkStats messages[MAX_ENTRIES], *message_list[MAX_ENTRIES];
    struct hgd_work_stats stats[MAX_ENTRIES];
    size_t n_stats, n_bytes;
} out;

static void take_stats(Hgd__Usage *usage, uint32_t ordinal, struct hgd_work_stats *stats)
{
    static const struct hgd_work_stats nothing;
    if (memcmp(stats, &nothing, sizeof nothing) == 0)
        return;
    size_t i = out.n_stats++;
    Hgd__WorkStats *message = out.message_list[i] = &out.messages[i];
    hgd__work_stats__init(message);
    message->device = ordinal;
    message->numbers = memcpy(&out.stats[i], stats, sizeof *stats);
    message->n_numbers = HGD_WORK_STATS_NUMBERS;
    usage->n_stats++;
    *stats = nothing;
}

/* Returns false if the report is full. */
static bool take_usage(Hgd__WorkerResponse *response, struct hgd_worker_client *client)
{
    if (response->n_usage == MAX_ENTRIES || out.n_stats + hgd_n_devices > MAX_ENTRIES ||
        out.n_bytes > MAX_USAGE_BYTES)
        return false;
    Hgd__Usage *usage = out.usage_list[response->n_usage] = &out.usages[response->n_usage];
    hgd__usage__init(usage);
    usage->client = client->id.address;
    usage->n_commands = client->usage.n_commands;
    usage->n_command_bytes = client->usage.n_command_bytes;
    usage->n_graph_launches = client->usage.n_graph_launches;
    usage->has_work = hgd_worker_client_has_work(client);
    usage->active_ns = client->reader.active_ns;
    usage->stats = out.message_list + out.n_stats;
    for (uint32_t ordinal = 0; ordinal < hgd_n_devices; ordinal++)
        take_stats(usage, ordinal, &client->per_device[ordinal].stats);
    memset(&client->usage, 0, sizeof client->usage);
    if (usage->n_commands > 0 || usage->n_stats > 0 || usage->has_work) {
        out.n_bytes += hgd__usage__get_packed_size(usage);
        response->n_usage++;
    }
    return true;
}

/* Begins where the last report that was full had to stop. */
static void take_all(Hgd__WorkerResponse *response)
{
    static size_t first;
    for (int pass = 0; pass < 2; pass++) {
        size_t index = 0;
        struct hgd_worker_client *client;
        LIST_FOREACH(client, &hgd_worker_clients, link) {
            if ((index >= first) == (pass == 0) && !take_usage(response, client)) {
                first = index;
                return;
            }
            index++;
        }
    }
}

void hgd_usage_report_fill(Hgd__WorkerResponse *response, struct hgd_worker_client *only)
{
    out.n_stats = out.n_bytes = 0;
    response->usage = out.usage_list;
    if (only) {
        take_usage(response, only);
    } else {
        hgd_hw_queues_charge_time();
        take_all(response);
    }
    hgd_trace_take_spans(response);
}
