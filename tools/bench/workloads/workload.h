/* What a client does, round after round. All of it runs in clients, one job at a time.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct hgd_job;
typedef void hgd_job_calls(const struct hgd_job *job);

struct hgd_job {
    const struct hgd_workload *workload;
    unsigned n_nodes, kernel_ns;
    size_t n_bytes;
    bool pinned, managed;
    hgd_job_calls *calls; /* everyday.h's. */
    /* If not 0, a chain's kernels fill the device, for so many waves of about 50 us. */
    unsigned n_waves;
    /* If not 0, they fill it for so long, whatever the device's speed. */
    unsigned filling_us;
    const struct hgd_job *neighbour;
    const struct hgd_sized_case *cases; /* In place of a workload. */
};

struct hgd_workload {
    /* The unit in which rounds per second are reported; NULL if that rate means nothing. */
    const char *rate;
    void (*prepare)(const struct hgd_job *job);
    /* Returns the nanoseconds of the part that is measured. */
    double (*round)(const struct hgd_job *job);
    /* Checks the results of all rounds against the host's, and frees what was prepared. */
    void (*finish)(const struct hgd_job *job);
};

/* On a chain of `n_nodes` small kernels: replaying its graph, launching it plainly and waiting,
 * one launch call, and capturing one node. */
extern const struct hgd_workload hgd_replay, hgd_plain, hgd_call, hgd_capture;
/* A graph of `n_nodes` kernels that each stream through `n_bytes`. */
extern const struct hgd_workload hgd_sweep;
/* The same loop, in the client under OpenMP. */
extern const struct hgd_workload hgd_openmp;
/* Copies of `n_bytes`. */
extern const struct hgd_workload hgd_upload, hgd_download;
/* One token of a small transformer. */
extern const struct hgd_workload hgd_decode;

/* A round captures the chain with new arguments, updates and replays. */
extern const struct hgd_workload hgd_update;
/* Our own library only. A graph of `n_nodes` kernels with a device variable, whose every result is
 * checked. What goes wrong in a round is counted, and then it carries on. */
extern const struct hgd_workload hgd_checked;
extern struct hgd_mishaps {
    uint64_t n_errors, n_wrong;
} hgd_mishaps;
/* Our own library only. It holds all the device memory that it can get. A round checks it. */
extern const struct hgd_workload hgd_ballast;
/* Our own library only. Each round is the next of these steps, on an explicit chain. */
extern const struct hgd_workload hgd_construct;
enum {
    HGD_STEP_BUILD,
    HGD_STEP_CLONE,
    HGD_STEP_INSTANTIATE,
    HGD_STEP_LAUNCH,
    HGD_STEP_COUNT
};
