/* The back end's memory_save and memory_load. Pinning a swap file would take longer than copying
 * it, so each call passes the data through two small pinned buffers: the bus fills or empties one
 * while the calling thread does the other. */
#pragma once

#include "daemon/backends/backend.h"

hipError_t hgd_gpu_memory_save(struct hgd_backend_device *dev, int fd, uint64_t n_bytes, int file);
hipError_t hgd_gpu_memory_load(struct hgd_backend_device *dev, int file, uint64_t n_bytes, int *fd);
