/* A region is one piece of device or host memory that the supervisor makes, holds and charges for.
 * Each call here is a round trip. Mapped regions have their addresses claimed in this process. */
#pragma once

#include "client/device/gpu.h"

struct hgd_region {
    uint64_t memory;  /* The supervisor's handle. */
    uint64_t address; /* 0 if it was made unmapped. */
    uint64_t n_bytes;
};

/* The hook gives back idle regions before a new one is refused. It is set before the first is made.
 */
void hgd_region_set_reclaim_hook(void (*hook)(const struct hgd_gpu *gpu));

/* Device memory that is zeroed, or mapped and as this client last left it. Only a device that
 * places memory can leave it unmapped. */
hipError_t hgd_region_create(struct hgd_gpu *gpu, uint64_t n_bytes, bool mapped,
                             struct hgd_region *out);
/* Zeroed host memory, in whole pages, at the same address here and on every device. */
hipError_t hgd_region_create_host(uint64_t n_bytes, struct hgd_region *out);
/* The same, except for a network client (client/remote/relay_loader.h). */
hipError_t hgd_region_create_staging(uint64_t n_bytes, struct hgd_region *out);
/* The same from whole pages of a file. `present`, unless it is 0, is where this
 * process has them already; the region gets that address if it can. */
hipError_t hgd_region_adopt(int fd, uint64_t offset, uint64_t n_bytes, uint64_t present,
                            struct hgd_region *out);
/* For a local client: a zeroed struct hgd_event_page. */
hipError_t hgd_region_create_event_page(struct hgd_region *out);
/* Maps its first `n_bytes` at reserved addresses. The mapping outlives a release. */
hipError_t hgd_region_map(const struct hgd_region *region, uint64_t address, uint64_t n_bytes);
/* For these two, no work that uses the memory may be pending. */
hipError_t hgd_region_unmap(uint64_t address);
void hgd_region_release(struct hgd_region *region);

/* What another client of the tenant needs to open a region. */
struct hgd_region_key {
    uint8_t n_bytes;
    uint8_t bytes[39];
};

hipError_t hgd_region_share(const struct hgd_region *region, struct hgd_region_key *out);
/* For a local client: a socket that holds the key, and keeps the memory while it is open. */
hipError_t hgd_region_export(const struct hgd_region *region, int *fd);
/* It appears at the owner's address. `*gpu` is NULL for host memory. */
hipError_t hgd_region_open(const struct hgd_region_key *key, struct hgd_region *out,
                           struct hgd_gpu **gpu);
