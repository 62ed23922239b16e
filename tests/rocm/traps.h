/* What a test shares with the stand-in runtime in every worker, through the file that $FLAW_FILE
 * names. Without that, each process has a zeroed one. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

enum fault_habit {
    FAULT_FAILS_CALLS, /* And its kernel never ends. */
    FAULT_ABORTS,
    FAULT_SIGNALS, /* Its kernel ends as if all were well, and only later calls fail. */
    FAULT_SIGNALS_THEN_ABORTS,
};

struct traps {
    /* The test sets these. */
    _Atomic uint64_t mapping_delay_ns; /* For so long, a new mapping loses the fills of words. */
    _Atomic(enum fault_habit) fault_habit;
    atomic_bool hides_fault;         /* With FAULT_SIGNALS: no call fails yet. */
    _Atomic uint64_t fault_delay_ns; /* The same, for so long after the kernel's end. */
    /* Pinned memory has its host address in every worker, as in ROCm, so that clients can move.
     * Only the first worker's kernels can reach it, though. */
    atomic_bool pins_in_place;
    _Atomic uint64_t n_hidden_bytes; /* Of device memory, as if another process had them. */
    /* Loading code, building a graph and launching fail unless so much is free. */
    _Atomic uint64_t n_needed_bytes;
    atomic_bool hangs;         /* The next unpinning, or raising of the stack, never returns. */
    atomic_bool lacks_streams; /* There is no room for a new one. */

    /* The runtime counts these. */
    atomic_uint n_processes; /* That have started it. */
    atomic_uint n_waiting_unmaps;
    atomic_uint n_masked_streams;
    atomic_uint n_refusals; /* For `n_needed_bytes`. */
};

extern struct traps *traps;

/* For a test, before it starts a daemon. */
void traps_share(void);
