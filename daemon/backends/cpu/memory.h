/* The memory calls of the back end's table. Placed memory is a memfd, and plain memory is
 * anonymous. Pages cost nothing until they are touched. */
#pragma once

#include "daemon/backends/backend.h"

hipError_t hgd_cpu_free_bytes(struct hgd_backend_device *dev, uint64_t *out);

hipError_t hgd_cpu_memory_create(struct hgd_backend_device *dev, uint64_t n_bytes,
                                 struct hgd_memory **out, int *fd);
hipError_t hgd_cpu_memory_import(struct hgd_backend_device *dev, int fd, uint64_t n_bytes,
                                 struct hgd_memory **out);
void hgd_cpu_memory_destroy(struct hgd_backend_device *dev, struct hgd_memory *memory);
hipError_t hgd_cpu_memory_map(struct hgd_backend_device *dev, struct hgd_memory *memory,
                              uint64_t address, uint64_t n_bytes);
void hgd_cpu_memory_unmap(struct hgd_backend_device *dev, uint64_t address, uint64_t n_bytes);

hipError_t hgd_cpu_plain_alloc(struct hgd_backend_device *dev, uint64_t n_bytes, uint64_t *address);
void hgd_cpu_plain_free(struct hgd_backend_device *dev, uint64_t address, uint64_t n_bytes);

hipError_t hgd_cpu_host_register(struct hgd_backend_device *dev, void *host, uint64_t n_bytes,
                                 bool is_writable, uint64_t *address);
void hgd_cpu_host_unregister(struct hgd_backend_device *dev, void *host);
hipError_t hgd_cpu_memory_save(struct hgd_backend_device *dev, int fd, uint64_t n_bytes, int file);
hipError_t hgd_cpu_memory_load(struct hgd_backend_device *dev, int file, uint64_t n_bytes, int *fd);
