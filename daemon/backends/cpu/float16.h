/* Converts runs of numbers between float and the 16-bit type HIP_R_16F or HIP_R_16BF. Narrowing
 * rounds to the nearest, and ties to even. */
#pragma once

#include <hip/library_types.h>
#include <stddef.h>
#include <stdint.h>

void hgd_float16_widen(float *to, const uint16_t *from, size_t n, hipDataType type);
void hgd_float16_narrow(uint16_t *to, const float *from, size_t n, hipDataType type);
