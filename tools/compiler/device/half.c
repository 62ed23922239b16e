/* Half-precision math, alone and in pairs, computed in float. */
#include "tools/compiler/device/math.h"

typedef _Float16 half;
typedef half half2 __attribute__((ext_vector_type(2)));
typedef short short2 __attribute__((ext_vector_type(2)));

#define UNARY(name, function)                                                                      \
    half __ocml_##name##_f16(half a)                                                               \
    {                                                                                              \
        return (half)function(a);                                                                  \
    }                                                                                              \
    half2 __ocml_##name##_2f16(half2 a)                                                            \
    {                                                                                              \
        return (half2){ __ocml_##name##_f16(a.x), __ocml_##name##_f16(a.y) };                      \
    }

UNARY(ceil, __builtin_ceilf)
UNARY(cos, __ocml_cos_f32)
UNARY(exp, __ocml_exp_f32)
UNARY(exp10, __ocml_exp10_f32)
UNARY(exp2, __ocml_exp2_f32)
UNARY(fabs, __builtin_fabsf)
UNARY(floor, __builtin_floorf)
UNARY(log, __ocml_log_f32)
UNARY(log10, __ocml_log10_f32)
UNARY(log2, __ocml_log2_f32)
UNARY(rint, __builtin_rintf)
UNARY(rsqrt, __ocml_rsqrt_f32)
UNARY(sin, __ocml_sin_f32)
UNARY(sqrt, __builtin_sqrtf)
UNARY(trunc, __builtin_truncf)

#define TEST(name)                                                                                 \
    int __ocml_##name##_f16(half a)                                                                \
    {                                                                                              \
        return __builtin_##name((float)a) != 0;                                                    \
    }                                                                                              \
    short2 __ocml_##name##_2f16(half2 a)                                                           \
    {                                                                                              \
        return (short2){ (short)__ocml_##name##_f16(a.x), (short)__ocml_##name##_f16(a.y) };       \
    }

TEST(isinf)
TEST(isnan)

/* By way of float, the CPU would round twice. */
half __ocml_fma_f16(half a, half b, half c)
{
#ifdef HGD_NVIDIA
    return __builtin_fmaf16(a, b, c);
#else
    return (half)__builtin_fma(a, b, c);
#endif
}

half2 __ocml_fma_2f16(half2 a, half2 b, half2 c)
{
#ifdef HGD_NVIDIA
    return __builtin_elementwise_fma(a, b, c);
#else
    return (half2){ __ocml_fma_f16(a.x, b.x, c.x), __ocml_fma_f16(a.y, b.y, c.y) };
#endif
}

half __ocml_fmax_f16(half a, half b)
{
    return (half)__builtin_fmaxf(a, b);
}

half __ocml_fmin_f16(half a, half b)
{
    return (half)__builtin_fminf(a, b);
}

half __ocml_pown_f16(half a, int n)
{
    return (half)__ocml_pow_f64(a, n);
}

/* AMD's library ignores `saturate` too. */
float __ockl_fdot2(half2 a, half2 b, float start, bool saturate)
{
    (void)saturate;
    return __builtin_fmaf(a.y, b.y, __builtin_fmaf(a.x, b.x, start));
}

/* v_dot2_f32_f16, on the bits of its registers. */
uint32_t __hipgraph_dot2(uint32_t a, uint32_t b, uint32_t sum)
{
#pragma clang fp contract(on)
    union {
        uint32_t bits;
        _Float16 halves[2];
        float value;
    } x = { a }, y = { b }, result = { sum };
    for (int i = 0; i < 2; i++)
        result.value += (float)x.halves[i] * (float)y.halves[i];
    return result.bits;
}
