/* Copies device memory to and from the supervisor's swap files. The worker keeps nothing of either.
 */
#pragma once

#include "proto/packet.h"
#include "proto/worker.pb-c.h"

#include <hip/hip_runtime_api.h>

/* Responds sooner or later, unless it returns an error. May take the descriptors. */
hipError_t hgd_swap_copy(const Hgd__WorkerRequest *request, struct hgd_fds *fds);
