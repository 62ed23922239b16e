/* Keeps a worker ready for the next clients that need one, with the devices open that are in use.
 * Workers for turns and for running side by side are started differently, so each kind that is in
 * use has its spare. */
#pragma once

#include "daemon/supervisor/worker/worker_process.h"

/* What a GPU's driver takes for one. */
#define HGD_CONTEXT_BYTES (640 * HGD_MIB)

/* The worker of that kind that no pool has yet, or NULL. */
struct hgd_worker_process *hgd_spare_worker_find(bool side_by_side);
/* Starts it even if the settings want no spare. */
void hgd_spare_worker_renew_now(bool side_by_side);
/* Not at once: two drivers that start together slow each other down. */
void hgd_spare_worker_renew_soon(void);
void hgd_spare_worker_note_use(bool side_by_side, uint64_t devices);
/* Whether clients have wanted only the other kind. */
bool hgd_spare_worker_is_useless(const struct hgd_worker_process *spare);

/* What allocations have to leave of a device's memory, so that clients can always move. */
uint64_t hgd_spare_worker_headroom(uint32_t device);
/* Whether that is about to fall, as a spare takes the room that was kept for it. */
bool hgd_spare_worker_is_coming(void);
