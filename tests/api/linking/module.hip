#include <hip/hip_runtime.h>

__managed__ int scale = 3;
__device__ int offset = 10;

extern "C" __global__ void scale_each(int *values)
{
    values[threadIdx.x] = scale * threadIdx.x + offset;
}
