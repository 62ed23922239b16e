/* Waits for the session's counters, by spinning for as long as the worker advises and then on a
 * futex. None outlasts the session or the daemon. */
#pragma once

#include "proto/session.h"

#include <hip/hip_runtime_api.h>

/* Waits until a counter reaches `value`, or work is lost. */
hipError_t hgd_counter_wait(const _Atomic uint64_t *counter, uint64_t value);
/* The same, but it keeps the lock. */
hipError_t hgd_counter_wait_for_own_work(const _Atomic uint64_t *counter, uint64_t value);
/* For the ring and for replies, which go on whatever is lost. It keeps the lock. */
hipError_t hgd_counter_wait_locked(const _Atomic uint64_t *counter, uint64_t value);
/* Waits until the session ends, its fault is another than `fault`, or a mailbox has that step. */
void hgd_counter_wait_mailbox(struct hgd_mailbox *mailbox, uint64_t number, hipError_t fault);
void hgd_counter_interrupt_mailbox_waits(void);
