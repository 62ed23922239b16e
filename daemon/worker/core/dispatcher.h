/* The dispatcher: the one thread that owns all of the worker's state. Everything in the worker runs
 * on it, except an async job's `run`. It works in passes (loop.h). */
#pragma once

#include "daemon/backends/backend.h"
#include "proto/ledger.h"

extern const struct hgd_backend *hgd_backend;
/* The time at which the current pass began. */
extern uint64_t hgd_pass_ns;
extern bool hgd_pass_follows_sleep;

/* Until this is called, nothing spins. */
void hgd_dispatcher_allow_spinning(void);
/* From now on the other workers' dispatchers and clients count too. */
void hgd_dispatcher_share_cores(struct hgd_spin_counts *counts);
/* How long the dispatcher is to spin for something, and how long each of its `n_clients` busy
 * clients; 0 if they would take the cores from those that they wait for. To ask is to be counted.
 */
uint32_t hgd_dispatcher_spin_ns(void);
uint32_t hgd_dispatcher_client_spin_ns(size_t n_clients);
/* Whether one of its other threads may spin too. */
bool hgd_dispatcher_has_core_to_spare(void);

/* After one client's kernel has faulted, the driver refuses everyone's calls. So before a failure
 * is reported, this looks for a fault, and if there is one the process ends. */
void hgd_dispatcher_check_devices(void);
void hgd_dispatcher_set_device_check(void (*check)(void));
