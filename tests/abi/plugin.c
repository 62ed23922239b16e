/* A library that depends on the runtime, through which dlsym reaches it. */
#include <hip/hip_runtime_api.h>

__attribute__((used)) static hipError_t (*const anchor)(int *) = hipGetDeviceCount;
