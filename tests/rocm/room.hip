// A second code object for room.c.
#include <hip/hip_runtime.h>

__device__ unsigned factor = 2;

extern "C" __global__ void room_double(unsigned *word)
{
    *word *= factor;
}
