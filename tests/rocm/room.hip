// A second code object for room.c.
#include <hip/hip_runtime.h>

extern "C" __global__ void room_double(unsigned *word)
{
    *word *= 2;
}
