// The kernels of workload.c. Work that is lost, repeated or out of order leaves another value.
#include <hip/hip_runtime.h>

__device__ unsigned n_launches;

extern "C" __global__ void workload_mix(unsigned *word, unsigned term)
{
    *word = *word * 31 + term + ++n_launches;
}

extern "C" __global__ void workload_say(unsigned number)
{
    printf("%u\n", number);
}
