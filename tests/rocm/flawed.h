/* What the files of the stand-in runtime share. */
#pragma once

#include <dlfcn.h>
#include <hip/hip_runtime_api.h>
#include <stdbool.h>

/* The call of our own library. */
#define SOUND(name) ((__typeof__(name) *)dlsym(RTLD_NEXT, #name))

bool has_flaw(const char *name);
/* hipErrorOutOfMemory if less is free than traps->n_needed_bytes. */
hipError_t check_room(void);
void hang_if_told(void);
hipError_t amd_module_load(hipModule_t *out, const void *image);
hipError_t mapping_set_access(void *ptr, size_t size, int ordinal);
/* NULL unless it is one of the kernels of flawed_hostcall.c. */
hipFunction_t hostcall_kernel(const void *image, const char *name);
/* hipErrorNotFound for any other kernel. */
hipError_t hostcall_launch(hipFunction_t function, hipStream_t stream, void **args);
