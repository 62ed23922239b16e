/* Stops work that should not go on: that of a client that has ended, or a kernel that has passed
 * `kernel-timeout`. Only killing the worker can, so its other clients are moved away first, each
 * once its own running work has ended. After a timeout or an eviction they have only so long. */
#pragma once

#include "daemon/supervisor/client/client.h"

void hgd_drain_start(struct hgd_client *stuck, bool has_timed_out);
/* For when that work has ended by itself. */
void hgd_drain_cancel(struct hgd_client *client);
/* After a takeover: has former daemons' workers say again whose work is stuck. */
void hgd_drain_recover(void);
/* For such a worker's notice about a client that ended under that daemon. */
void hgd_drain_note_leftover(struct hgd_worker_process *worker, Hgd__Notice__Kind kind);
