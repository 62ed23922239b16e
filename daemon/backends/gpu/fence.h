/* A fence is a word of pinned host memory that the device writes, and the dispatcher polls. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

/* Each has a cache line of its own. */
struct hgd_gpu_fence {
    _Alignas(64) _Atomic uint32_t value;
    /* A queue's, while kernels are counted: its operations that ended with no signal behind them,
     * and the node of its present graph that ended last, from 1 up. No data is passed with these.
     */
    _Atomic uint32_t n_unsignalled, last_node;
};
