/* The memory through which workers share out devices. The supervisor makes both parts, zeroed, and
 * every worker maps them. Only the supervisor can write the policies, so whatever a worker writes
 * to the slots, it can do no more than make tenants look busy. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

/* A daemon can know so many tenants. */
#define HGD_MAX_TENANTS 4096
#define HGD_MAX_LEDGER_SLOTS 4096

/* What the operator has granted one tenant. A reload changes it in place. */
struct hgd_tenant_policy {
    _Atomic uint32_t weight;          /* 0 for a row that is not in use. */
    _Atomic int32_t priority;         /* -1 is high, 1 is low. */
    _Atomic uint32_t compute_percent; /* 0 for no limit. */
    _Atomic uint32_t pool;            /* The same for tenants that share a worker; else 0. */
    _Atomic uint64_t devices;         /* A bit for each that it may use. */
    _Atomic uint64_t max_graph_nodes, max_code_bytes; /* In each worker. */
};

/* What one worker says of one tenant's kernels on one device. A slot lapses unless it is renewed,
 * and is then free for anyone, so a dead worker leaves nothing behind. The fields are hints that
 * need not agree with each other at any instant. */
struct hgd_ledger_slot {
    _Alignas(64) _Atomic uint64_t until_ns;
    _Atomic uint64_t holder; /* The worker's process id, above a number of its own. */
    _Atomic uint32_t device, tenant;
    _Atomic float demand, load, lead, own_weight, own_lead; /* As in struct hgd_contender. */
};

/* Counts of the threads that would spin, in all workers: one for the present period of time and one
 * for the last. daemon/worker/core/spin_count.c gives them their meaning. */
struct hgd_spin_counts {
    _Alignas(64) _Atomic uint64_t periods[2];
};

struct hgd_ledger {
    struct hgd_spin_counts spinners;
    _Atomic uint32_t n_used; /* None beyond has ever been taken. */
    struct hgd_ledger_slot all[HGD_MAX_LEDGER_SLOTS];
};
