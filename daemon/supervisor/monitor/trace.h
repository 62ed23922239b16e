/* Collects who ran on a device when, for `hipgraph trace`. Workers record spans only while a lease
 * lasts, so that tracing stops by itself when the command has gone. */
#pragma once

#include "daemon/supervisor/worker/worker_process.h"

#include <jansson.h>

/* Has the next refresh of the stats give workers a new lease. */
void hgd_trace_renew(void);
/* For that refresh: how long workers are to go on recording, or 0. */
uint32_t hgd_trace_take_lease_ms(void);
/* Adds the spans that a response has of that worker's own clients. */
void hgd_trace_add(const struct hgd_worker_process *worker, const Hgd__WorkerResponse *response);
/* Hands over all that has been added since the last call. */
json_t *hgd_trace_take(void);

struct hgd_client;
/* The time for which a client waited for its memory to come back. */
void hgd_trace_add_wake(const struct hgd_client *client, uint64_t start_ns, uint64_t duration_ns);
