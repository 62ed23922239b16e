/* Whose work has ended workers. An offender is a program of a tenant, so that its next run is known
 * too. Suspects share the blame for a fault, and more than one fault's worth makes a repeat
 * offender. */
#pragma once

#include "daemon/supervisor/peer.h"

/* Takes a worker's last report: logs the suspects, and notes the fault in their handovers. */
void hgd_offence_record(const struct hgd_process *worker, const Hgd__Report *report);
/* The pool that a client is to join now: its usual one, or one of its own if it keeps offending. */
struct hgd_pool *hgd_pool_after_faults(struct hgd_peer *client);
