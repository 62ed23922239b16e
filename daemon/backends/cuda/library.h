/* Finds and loads NVIDIA's driver. */
#pragma once

#include "common/code/ptx_linker.h"
#include "daemon/backends/backend.h"
#include "daemon/backends/cuda/api.h"

/* The calls that are not in hgd_driver. */
extern struct hgd_cuda {
#define DECLARE(name, ...) hipError_t (*(name))(__VA_ARGS__);
    HGD_CUDA_CALLS(DECLARE)
#undef DECLARE
    struct hgd_ptx_linker linker;
} hgd_cuda;

/* Whether the kernel's driver shows a GPU to this process. */
bool hgd_cuda_has_hardware(void);
/* Fills in hgd_cuda and hgd_driver. */
hipError_t hgd_cuda_load(void **library, struct hgd_reason *why);
/* The major version of the CUDA that the driver runs, once it is loaded. */
unsigned hgd_cuda_version(void);
