/* One device as the worker keeps it. It is opened when a client first asks for it. */
#pragma once

#include "daemon/backends/backend.h"

#include <sys/queue.h>

#define HGD_MAX_BUSY_HW_QUEUES 128
#define HGD_MAX_HW_QUEUES 4096

/* async_job.c's: the jobs that wait for the device to be idle. */
struct hgd_exclusive_jobs {
    TAILQ_HEAD(, hgd_async_job) jobs;
    size_t n_awaited;
    uint64_t n_garbage_bytes; /* What the others would free. */
    const struct hgd_async_job *running;
    uint64_t started_ns; /* Of that one. */
    uint64_t since_ns, hold_ns;
};

struct hgd_device {
    uint32_t ordinal;
    struct hgd_device_info info;
    struct hgd_backend_device *handle;            /* NULL until it is open. */
    SLIST_HEAD(, hgd_open_request) open_requests; /* device_open.c's. */
    /* Host memory that the device can copy a word into, for each queue. */
    uint64_t *readback;
    uint64_t readback_address;

    /* resource/memory.c's: what has been given back, and waits to be unmapped. */
    _Atomic uint64_t n_leaving_bytes;

    size_t n_tenants;       /* That have opened it. */
    bool has_other_workers; /* Other workers are using it. */

    /* hw_queue.c's and admission.c's. */
    TAILQ_HEAD(, hgd_fair_share) ready_shares;
    uint32_t n_hw_queues, n_masked_hw_queues, n_busy_hw_queues;
    bool is_held;
    uint64_t busy_since_ns;
    /* Runs while it is busy, slowed by the number of busy queues. */
    uint64_t shared_clock_ns, shared_clock_at_ns;

    struct hgd_exclusive_jobs exclusive;
};

extern struct hgd_device *hgd_devices;
extern size_t hgd_n_devices;

hipError_t hgd_devices_init(unsigned n_devices);
/* NULL unless the device is open. */
struct hgd_device *hgd_device_get(uint32_t ordinal);
