/* This machine's back end and devices, as the first worker found them. */
#pragma once

#include "proto/worker.pb-c.h"

#include <hip/hip_runtime_api.h>

/* NULL until then. */
extern const Hgd__WorkerResponse *hgd_machine;

/* The strings in `out` are terminated, whatever the worker sent. */
void hgd_machine_device_props(size_t index, hipDeviceProp_t *out);
uint64_t hgd_machine_device_bytes(size_t index);
