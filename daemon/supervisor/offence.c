#include "daemon/supervisor/offence.h"

#include "base/log.h"

#include <inttypes.h>

void hgd_offence_record(const struct hgd_process *worker, const Hgd__Report *report)
{
    for (size_t i = 0; i < report->n_suspects; i++) {
        struct hgd_peer *client = hgd_peer_find(report->suspects[i]);
        if (!client || client->worker != worker)
            continue;
        client->handover.fault = report->error;
        hgd_log("%s of the fault in worker %d: client %" PRIu64 ", pid %d, program %s, tenant %s",
                report->n_suspects == 1 ? "the cause" : "a suspect", worker->child.pid,
                client->id.address, client->pid, client->program, client->tenant->name);
    }
}

struct hgd_pool *hgd_pool_after_faults(struct hgd_peer *client)
{
    return client->tenant->pool;
}
