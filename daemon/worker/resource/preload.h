/* Loads code for a client that is yet to come. It then stays as any unused code does. */
#pragma once

#include "proto/worker.pb-c.h"

#include <hip/hip_runtime_api.h>

/* Responds to the request, unless it returns an error. Borrows `fd`. */
hipError_t hgd_preload_code(const Hgd__WorkerRequest *request, int fd);
