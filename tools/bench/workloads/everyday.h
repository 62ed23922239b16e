/* The calls that programs make all day. A round of hgd_everyday makes its job's `calls` once. */
#pragma once

#include "tools/bench/workloads/workload.h"

extern const struct hgd_workload hgd_everyday;

/* These wait for their work. Those that count anything take the job's `n_nodes`. */
hgd_job_calls hgd_everyday_launch, hgd_everyday_launch_on_null, hgd_everyday_round_trip,
    hgd_everyday_timed_kernel, hgd_everyday_handovers, hgd_everyday_host_function,
    hgd_everyday_new_stream, hgd_everyday_instantiate, hgd_everyday_update, hgd_everyday_threads;

/* These work on `n_bytes`. Reads and writes are of pageable memory. */
hgd_job_calls hgd_everyday_read, hgd_everyday_write, hgd_everyday_fill, hgd_everyday_malloc,
    hgd_everyday_malloc_async, hgd_everyday_malloc_pinned, hgd_everyday_register,
    hgd_everyday_memory_info, hgd_everyday_launch_in_turn, hgd_everyday_instantiate_new,
    hgd_everyday_malloc_new;
