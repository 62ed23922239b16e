/* Integer functions. */
#include "tools/compiler/device/library.h"

typedef short short2 __attribute__((ext_vector_type(2)));
typedef unsigned short ushort2 __attribute__((ext_vector_type(2)));
typedef signed char char4 __attribute__((ext_vector_type(4)));
typedef unsigned char uchar4 __attribute__((ext_vector_type(4)));

#define LEADING_ZEROS(n)                                                                           \
    uint##n##_t __ockl_clz_u##n(uint##n##_t x)                                                     \
    {                                                                                              \
        return (uint##n##_t)__builtin_clzg(x, n);                                                  \
    }

LEADING_ZEROS(8)
LEADING_ZEROS(16)
LEADING_ZEROS(32)
LEADING_ZEROS(64)

static int32_t sign_extend(uint32_t x, unsigned n_bits)
{
    return (int32_t)(x << (32 - n_bits)) >> (32 - n_bits);
}

int32_t __ockl_mul24_i32(int32_t x, int32_t y)
{
    return (int32_t)((int64_t)sign_extend((uint32_t)x, 24) * sign_extend((uint32_t)y, 24));
}

uint32_t __ockl_mul24_u32(uint32_t x, uint32_t y)
{
    return (x & 0xffffff) * (y & 0xffffff);
}

int32_t __ockl_mul_hi_i32(int32_t x, int32_t y)
{
    return (int32_t)((int64_t)x * y >> 32);
}

uint32_t __ockl_mul_hi_u32(uint32_t x, uint32_t y)
{
    return (uint32_t)((uint64_t)x * y >> 32);
}

uint32_t __ockl_sadd_u32(uint32_t x, uint32_t y, uint32_t sum)
{
    return (x > y ? x - y : y - x) + sum;
}

static int64_t clamp(int64_t x, int64_t least, int64_t most)
{
    return x < least ? least : x > most ? most : x;
}

/* `product` is that of the i-th elements of a and b. */
#define DOT(name, result, operand, n, product, least, most)                                        \
    result __ockl_##name(operand a, operand b, result start, bool saturate)                        \
    {                                                                                              \
        int64_t sum = start;                                                                       \
        for (unsigned i = 0; i < (n); i++)                                                         \
            sum += (int64_t)product;                                                               \
        return (result)(saturate ? clamp(sum, least, most) : sum);                                 \
    }

DOT(sdot2, int32_t, short2, 2, a[i] * b[i], INT32_MIN, INT32_MAX)
DOT(udot2, uint32_t, ushort2, 2, a[i] * b[i], 0, UINT32_MAX)
DOT(sdot8, int32_t, uint32_t, 8, sign_extend(a >> 4 * i, 4) * sign_extend(b >> 4 * i, 4), INT32_MIN,
    INT32_MAX)
DOT(udot8, uint32_t, uint32_t, 8, (a >> 4 * i & 15) * (b >> 4 * i & 15), 0, UINT32_MAX)

union bytes {
    char4 with_signs;
    uchar4 without;
    int32_t word;
};

int32_t __ockl_sdot4(char4 a, char4 b, int32_t sum, bool saturates)
{
    union bytes x = { .with_signs = a }, y = { .with_signs = b };
    return saturates ? __builtin_elementwise_add_sat(__hipgraph_dot4(x.word, y.word, 0), sum)
                     : __hipgraph_dot4(x.word, y.word, sum);
}

uint32_t __ockl_udot4(uchar4 a, uchar4 b, uint32_t sum, bool saturates)
{
    union bytes x = { .without = a }, y = { .without = b };
    uint32_t total = __hipgraph_dot4_unsigned((uint32_t)x.word, (uint32_t)y.word, sum);
    return saturates && total < sum ? UINT32_MAX : total;
}

/* Picks from 8 to 11 spread the sign of a 16-bit half, 12 gives zeros and the rest give ones. */
unsigned __hipgraph_permute(unsigned high, unsigned low, unsigned picks)
{
    unsigned result = __hipgraph_pick_bytes(high, low, picks & 0x07070707);
    if (!(picks & 0xf8f8f8f8))
        return result;
    uint64_t halves = (uint64_t)high << 32 | low;
    for (unsigned at = 0; at < 32; at += 8) {
        unsigned pick = picks >> at & 255;
        bool is_set = pick < 12 ? halves >> (pick % 4 * 16 + 15) & 1 : pick > 12;
        if (pick >= 8)
            result = (result & ~(255U << at)) | (is_set ? 255U << at : 0);
    }
    return result;
}
