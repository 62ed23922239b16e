/* Takes a client to a worker: its first, the next after a loss, or another that suits it better.
 * The worker is given the client's devices, code and memory, and then replays its journal. The
 * client notices only a pause. */
#pragma once

#include "daemon/supervisor/client/client.h"

/* For a new client, which has a pool and a session. */
void hgd_migration_place(struct hgd_client *client, hgd_client_placed_fn *placed);

/* Whether it is connected, can move, and is not moving. */
bool hgd_migration_is_possible(const struct hgd_client *client);
/* Moves such a client if its running work ends within the time; meanwhile no more is started.
 * Without a `destination`, one is chosen then. */
void hgd_migration_start(struct hgd_client *client, struct hgd_worker_process *destination,
                         uint32_t patience_ms);
/* The same with a patience that doubles each time that it has run out. Its running kernel may be
 * waiting for work that is held back, so it cannot be endless. */
void hgd_migration_insist(struct hgd_client *client, struct hgd_worker_process *destination);

/* The same, but it gets no next worker until it is unparked, by when all its memory has to be
 * resident. `parked` is called unless its patience runs out or it loses its worker. */
void hgd_migration_park(struct hgd_client *client, void (*parked)(struct hgd_client *client));
bool hgd_migration_is_parking(const struct hgd_client *client);
void hgd_migration_unpark(struct hgd_client *client);

/* For a client that this daemon has taken over. One without a worker waits for hgd_migration_retry.
 */
void hgd_migration_recover(struct hgd_client *client);

/* Hooks for a worker's end. */
void hgd_migration_note_fault(struct hgd_worker_process *worker,
                              const Hgd__WorkerResponse *response);
void hgd_migration_note_loss(struct hgd_worker_process *worker);
/* Goes on with the clients that wait: when a worker has exited, and now and then. */
void hgd_migration_retry(void);
