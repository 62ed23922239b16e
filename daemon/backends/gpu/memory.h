/* The memory calls of the back end's table. They also note where the driver's allocations begin and
 * end. */
#pragma once

#include "daemon/backends/backend.h"

/* Whether the driver's grain for exportable memory divides ours. It needs no context. */
bool hgd_gpu_grain_fits(unsigned ordinal);
hipError_t hgd_gpu_memory_create(struct hgd_backend_device *dev, uint64_t n_bytes,
                                 struct hgd_memory **out, int *fd);
hipError_t hgd_gpu_memory_clear(struct hgd_backend_device *dev, struct hgd_memory *memory,
                                uint64_t n_bytes);
void hgd_gpu_memory_finish_clear(struct hgd_backend_device *dev, struct hgd_memory *memory);
/* Maps it at an address of the driver's choice, until hgd_gpu_memory_finish_clear. The call gives
 * the driver's code, and needs the device entered. */
hipError_t hgd_gpu_memory_map_aside(struct hgd_backend_device *dev, struct hgd_memory *memory,
                                    uint64_t n_bytes, uint64_t *address);
hipError_t hgd_gpu_memory_import(struct hgd_backend_device *dev, int fd, uint64_t n_bytes,
                                 struct hgd_memory **out);
void hgd_gpu_memory_destroy(struct hgd_backend_device *dev, struct hgd_memory *memory);
hipError_t hgd_gpu_memory_map(struct hgd_backend_device *dev, struct hgd_memory *memory,
                              uint64_t address, uint64_t n_bytes);
void hgd_gpu_memory_unmap(struct hgd_backend_device *dev, uint64_t address, uint64_t n_bytes);
hipError_t hgd_gpu_memory_share(struct hgd_backend_device *peer, uint64_t address,
                                uint64_t n_bytes);
hipError_t hgd_gpu_plain_alloc(struct hgd_backend_device *dev, uint64_t n_bytes, uint64_t *address);
void hgd_gpu_plain_free(struct hgd_backend_device *dev, uint64_t address, uint64_t n_bytes);
hipError_t hgd_gpu_host_register(struct hgd_backend_device *dev, void *host, uint64_t n_bytes,
                                 bool is_writable, uint64_t *address);
void hgd_gpu_host_unregister(struct hgd_backend_device *dev, void *host);

/* How many of the `n_bytes` at `address` lie in the same allocation or mapping as the first. Any
 * thread. */
uint64_t hgd_gpu_contiguous_bytes(uint64_t address, uint64_t n_bytes);
/* Whether all of it is that device's own memory or the host's, which its kernels are sure to reach.
 * Any thread. */
bool hgd_gpu_is_local(unsigned ordinal, uint64_t address, uint64_t n_bytes);

/* Whether a mapping there is inside a reservation that is never freed. */
bool hgd_gpu_is_in_window(uint64_t address);
