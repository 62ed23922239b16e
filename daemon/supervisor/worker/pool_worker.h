/* Gives pools workers when their clients need them, and retires those that have been idle for long
 * enough. A pool's first worker is free if the settings have made the pool; a tenant's limit of
 * `workers` counts the others. */
#pragma once

#include "daemon/supervisor/worker/worker_process.h"

/* Whether the limits allow the pool another worker. */
bool hgd_pool_worker_is_affordable(const struct hgd_pool *pool, const struct hgd_tenant *payer);
/* A further worker, which may still be starting; or NULL, and why. */
struct hgd_worker_process *hgd_pool_worker_add(struct hgd_pool *pool, struct hgd_client_info *payer,
                                               const char **why);
/* Takes a reference to the pool. No tenant pays for a former daemon's worker. */
void hgd_pool_worker_join(struct hgd_worker_process *worker, struct hgd_pool *pool);
/* How many of this daemon's own workers serve a pool. */
size_t hgd_pool_workers_count(void);

/* Counts a client in and out. The second accepts NULL. */
void hgd_pool_worker_enter(struct hgd_worker_process *worker);
void hgd_pool_worker_leave(struct hgd_worker_process *worker);
/* Looks for workers that have had no client for long enough. */
void hgd_pool_workers_sweep_soon(void);

/* For any worker, at those steps of its end. */
void hgd_pool_worker_note_loss(struct hgd_worker_process *worker);
void hgd_pool_worker_note_exit(struct hgd_worker_process *worker);
/* Ends the one that has had no client for longest. False if all have clients. */
bool hgd_pool_workers_end_idlest(void);
