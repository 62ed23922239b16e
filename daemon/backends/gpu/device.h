/* A GPU that is open, or a partition of one. */
#pragma once

#include "daemon/backends/gpu/clock.h"
#include "daemon/backends/gpu/driver.h"
#include "daemon/backends/gpu/fence.h"

#include <sys/queue.h>

#define HGD_GPU_MAX_QUEUES 1024

struct hgd_backend_device {
    unsigned ordinal;
    void *context;
    int priorities[HGD_PRIORITY_COUNT];
    hipStream_t own_stream;                            /* Clears new memory, and reads the clock. */
    struct hgd_completion_kernels *completion_kernels; /* Or NULL. */
    hipFunction_t transfer_kernel;                     /* Or NULL. */
    SLIST_ENTRY(hgd_backend_device) link;
    /* A kernel that may call malloc has been launched by itself. No data is passed with this. */
    atomic_bool has_heap;

    /* The dispatcher's. */
    struct hgd_gpu_fence *fences; /* One for each queue, in pinned memory. */
    uint64_t fences_address;
    size_t n_queues;
    struct hgd_gpu_clock clock;
};

/* Makes `dev` the calling thread's device, with no driver call if it already is. */
hipError_t hgd_gpu_enter(const struct hgd_backend_device *dev);
/* Zeroed fences, and their address on the device that is entered. */
hipError_t hgd_gpu_fences_new(size_t n, struct hgd_gpu_fence **out, uint64_t *address);
bool hgd_gpu_reaches(unsigned ordinal, unsigned peer);
hipError_t hgd_gpu_open(unsigned ordinal, struct hgd_backend_device **out);
/* A copy of `dev` with queues of its own, for a partition. */
hipError_t hgd_gpu_device_copy(const struct hgd_backend_device *dev, void *context,
                               struct hgd_backend_device **out);
hipError_t hgd_gpu_free_bytes(struct hgd_backend_device *dev, uint64_t *out);
/* Replaces what a driver says of itself in `info->props` with what holds for a client of the
 * daemon, and fills in what follows from those. */
void hgd_gpu_info_complete(struct hgd_device_info *info);
