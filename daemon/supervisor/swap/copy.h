/* Moves pieces of memory between a device and swap files. A worker of the owner's pool does the
 * copying, so no one else sees the data. Where a piece was stays valid until the copy is whole, so
 * a copy that fails, or a worker that is lost, costs nothing but time. */
#pragma once

#include "daemon/supervisor/client/client.h"

enum hgd_copy_outcome {
    HGD_COPY_DONE,
    HGD_COPY_INTERRUPTED, /* It can be tried again. */
    HGD_COPY_NO_ROOM,     /* On the device. */
    HGD_COPY_FAILED,
};

/* Hears of the end of each copy, with the id of the client for whose sake it was made; and of each
 * worker that has got ready to copy, with 0. */
typedef void hgd_copy_done_fn(uint64_t client, enum hgd_copy_outcome outcome, const char *reason);
void hgd_copies_init(hgd_copy_done_fn *done);

/* The worker that copies a client's memory, and that a parked one is to go on in, if it has those
 * devices open. Otherwise one is on its way, unless `*lacks_room` is set. */
struct hgd_worker_process *hgd_copy_worker(struct hgd_client *client, uint64_t devices,
                                           bool *lacks_room);

/* These start a copy of a resident or a swapped piece, whose allocation has a `holder`. False if
 * that has to wait. Any failure is reported as the copy's end, perhaps at once. */
bool hgd_copy_out(struct hgd_piece *piece, uint64_t for_client);
bool hgd_copy_in(struct hgd_piece *piece, uint64_t for_client);
