/* Stands in for a copy of ROCm's runtime that a program brings with it. */
#include "tests/abi/stand_in.h"

hipError_t hipGetDeviceCount(int *count)
{
    *count = STAND_IN_DEVICES;
    return hipSuccess;
}
