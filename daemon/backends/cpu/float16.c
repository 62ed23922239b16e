#include "daemon/backends/cpu/float16.h"

#include <immintrin.h>
#include <math.h>

#define LANES 8
#define BF16_QUIET 0x40

union half {
    uint16_t bits;
    _Float16 value;
};

union single {
    uint32_t bits;
    float value;
};

/* These three do whole vectors, and return how many numbers that was. */
__attribute__((target("f16c"))) static size_t widen_halves(float *to, const uint16_t *from,
                                                           size_t n)
{
    for (size_t i = 0; i + LANES <= n; i += LANES)
        _mm256_storeu_ps(to + i, _mm256_cvtph_ps(_mm_loadu_si128((const void *)(from + i))));
    return n - n % LANES;
}

__attribute__((target("f16c"))) static size_t narrow_halves(uint16_t *to, const float *from,
                                                            size_t n)
{
    for (size_t i = 0; i + LANES <= n; i += LANES)
        _mm_storeu_si128((void *)(to + i),
                         _mm256_cvtps_ph(_mm256_loadu_ps(from + i), _MM_FROUND_TO_NEAREST_INT));
    return n - n % LANES;
}

static size_t widen_bfloats(float *to, const uint16_t *from, size_t n)
{
    for (size_t i = 0; i + LANES <= n; i += LANES) {
        __m128i bits = _mm_loadu_si128((const void *)(from + i));
        _mm_storeu_si128((void *)(to + i), _mm_unpacklo_epi16(_mm_setzero_si128(), bits));
        _mm_storeu_si128((void *)(to + i + LANES / 2),
                         _mm_unpackhi_epi16(_mm_setzero_si128(), bits));
    }
    return n - n % LANES;
}

void hgd_float16_widen(float *to, const uint16_t *from, size_t n, hipDataType type)
{
    if (type == HIP_R_16BF) {
        for (size_t i = widen_bfloats(to, from, n); i < n; i++)
            to[i] = (union single){ (uint32_t)from[i] << 16 }.value;
        return;
    }
    for (size_t i = __builtin_cpu_supports("f16c") ? widen_halves(to, from, n) : 0; i < n; i++)
        to[i] = (float)(union half){ from[i] }.value;
}

static uint16_t to_bfloat(float value)
{
    uint32_t bits = (union single){ .value = value }.bits;
    return (uint16_t)(isnan(value) ? bits >> 16 | BF16_QUIET
                                   : (bits + 0x7fff + (bits >> 16 & 1)) >> 16);
}

void hgd_float16_narrow(uint16_t *to, const float *from, size_t n, hipDataType type)
{
    if (type == HIP_R_16BF) {
        for (size_t i = 0; i < n; i++)
            to[i] = to_bfloat(from[i]);
        return;
    }
    for (size_t i = __builtin_cpu_supports("f16c") ? narrow_halves(to, from, n) : 0; i < n; i++)
        to[i] = (union half){ .value = (_Float16)from[i] }.bits;
}
