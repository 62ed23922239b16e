// Kernels for swap.c. Word i of a buffer holds i times an odd number, plus the buffer's round.
#include <hip/hip_runtime.h>

__device__ unsigned long long n_wrong;

// Round 0 only writes.
extern "C" __global__ void swap_advance(unsigned *words, size_t n, unsigned *round)
{
    for (size_t i = size_t{ blockIdx.x } * blockDim.x + threadIdx.x; i < n;
         i += size_t{ gridDim.x } * blockDim.x) {
        unsigned word = unsigned(i) * 2654435761U + *round;
        if (*round > 0 && words[i] != word)
            atomicAdd(&n_wrong, 1);
        words[i] = word + 1;
    }
}

extern "C" __global__ void swap_end_round(unsigned *round)
{
    ++*round;
}

extern "C" __global__ void swap_wait_for(volatile int *flag)
{
    for (*flag = 1; *flag == 1;) {
    }
}

extern "C" const void *swap_n_wrong()
{
    return &n_wrong;
}
