#include "daemon/supervisor/monitor/trace.h"

#include "daemon/supervisor/base/json.h"
#include "daemon/supervisor/client/client.h"

#define LEASE_MS 1000

static bool wants_trace;
static uint64_t traced_until_ms;
static json_t *spans;
static uint64_t n_spans_dropped;

static void add_span(const struct hgd_client *client, const Hgd__Span *span)
{
    spans = spans ?: json_array();
    json_array_append_new(
        spans,
        json_pack("{so si so so si si so so si si}", "client", hgd_json_number(client->info.id),
                  "pid", client->info.pid, "program", hgd_json_text(client->info.program), "tenant",
                  hgd_json_text(client->info.tenant->name), "device", span->device, "hw_queue",
                  span->hw_queue, "start_ns", hgd_json_number(span->start_ns), "duration_ns",
                  hgd_json_number(span->duration_ns), "launches", span->n_launches, "kernels",
                  span->n_kernels));
}

void hgd_trace_add(const struct hgd_worker_process *worker, const Hgd__WorkerResponse *response)
{
    n_spans_dropped += response->n_spans_dropped;
    for (size_t i = 0; i < response->n_spans; i++) {
        const struct hgd_client *client = hgd_client_find(response->spans[i]->client);
        if (client && client->worker == worker && json_array_size(spans) < HGD_MAX_PACKET_BYTES)
            add_span(client, response->spans[i]);
        else
            n_spans_dropped++;
    }
}

void hgd_trace_add_wake(const struct hgd_client *client, uint64_t start_ns, uint64_t duration_ns)
{
    if (uv_now(uv_default_loop()) >= traced_until_ms)
        return;
    add_span(client, &(Hgd__Span){ .start_ns = start_ns, .duration_ns = duration_ns });
    json_object_set_new(json_array_get(spans, json_array_size(spans) - 1), "wakes", json_true());
}

void hgd_trace_renew(void)
{
    wants_trace = true;
    traced_until_ms = uv_now(uv_default_loop()) + LEASE_MS;
}

uint32_t hgd_trace_take_lease_ms(void)
{
    uint32_t lease_ms = wants_trace ? LEASE_MS : 0;
    wants_trace = false;
    return lease_ms;
}

json_t *hgd_trace_take(void)
{
    json_t *out =
        json_pack("{so so so}", "spans", spans ?: json_array(), "dropped",
                  hgd_json_number(n_spans_dropped), "now_ns", hgd_json_number(hgd_now_ns()));
    spans = NULL;
    n_spans_dropped = 0;
    return out;
}
