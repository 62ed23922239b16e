/* AMD's built-ins, in terms of the device library. Programs may write :: before any of them. */
#pragma once
#pragma clang system_header

#include "builtins.h"

#define __HIPGRAPH_INLINE __attribute__((device, always_inline)) inline

/* Nothing defines these, so a kernel that reaches one is refused by its name. */
__HIPGRAPH_API unsigned __builtin_amdgcn_groupstaticsize(void);
__HIPGRAPH_API int __builtin_amdgcn_dpp_across_rows(void);
__HIPGRAPH_API int __builtin_amdgcn_ds_swizzle_rotate_or_fft(void);

#define __builtin_amdgcn_readfirstlane __hipgraph_first_lane
#define __builtin_amdgcn_ds_bpermute __hipgraph_pull
#define __builtin_amdgcn_ds_permute __hipgraph_push
#define __builtin_amdgcn_ballot_w32(vote) __hipgraph_ballot(0, vote)
#define __builtin_amdgcn_read_exec() __builtin_amdgcn_ballot_w64(true)
#define __builtin_amdgcn_read_exec_lo() __builtin_amdgcn_ballot_w32(true)
#define __builtin_amdgcn_wave_barrier() __hipgraph_sync_warp(0)

__HIPGRAPH_INLINE constexpr unsigned __builtin_amdgcn_wavefrontsize()
{
    return 32;
}

__HIPGRAPH_INLINE unsigned long __builtin_amdgcn_ballot_w64(bool vote)
{
    return __hipgraph_ballot(0, vote);
}

__HIPGRAPH_INLINE int __builtin_amdgcn_readlane(int value, int lane)
{
    return (int)__hipgraph_shuffle(0, (unsigned)value, (unsigned)lane);
}

__HIPGRAPH_INLINE unsigned __builtin_amdgcn_mbcnt_lo(unsigned mask, unsigned base)
{
    return __builtin_constant_p(mask) && mask == ~0U ? __hipgraph_lane() + base
                                                     : __hipgraph_count_below(mask, base);
}

__HIPGRAPH_INLINE unsigned __builtin_amdgcn_mbcnt_hi(unsigned, unsigned base)
{
    return base;
}

__HIPGRAPH_INLINE int __builtin_amdgcn_ds_swizzle(int value, int pattern)
{
    return (pattern & 0xc000) == 0xc000 ? __builtin_amdgcn_ds_swizzle_rotate_or_fft()
                                        : __hipgraph_swizzle(value, pattern);
}

/* RDNA has none of the controls that shift a whole wavefront, or broadcast to the next row. */
__HIPGRAPH_INLINE int __builtin_amdgcn_update_dpp(int old, int value, int control, int rows,
                                                  int banks, bool fills_with_zero)
{
    if ((control >= 0x130 && control < 0x140) || (control > 0x141 && control < 0x150))
        return __builtin_amdgcn_dpp_across_rows();
    return __hipgraph_move_in_row(old, value, control, rows, banks, fills_with_zero);
}

__HIPGRAPH_INLINE int __builtin_amdgcn_mov_dpp(int value, int control, int rows, int banks,
                                               bool fills_with_zero)
{
    return __builtin_amdgcn_update_dpp(value, value, control, rows, banks, fills_with_zero);
}

#define __builtin_amdgcn_s_barrier __hipgraph_barrier
#define __builtin_amdgcn_fence(order, scope, ...)                                                  \
    __hipgraph_fence(order, !(scope)[0]                            ? __HIPGRAPH_SYSTEM             \
                            : (scope)[0] == 'a'                    ? __HIPGRAPH_DEVICE             \
                            : __builtin_strcmp(scope, "wavefront") ? __HIPGRAPH_BLOCK              \
                                                                   : __HIPGRAPH_WARP)
/* Libraries wait for their stores so that other blocks see those before a later one. */
#define __builtin_amdgcn_s_waitcnt(counts) __hipgraph_order(__ATOMIC_ACQ_REL, __HIPGRAPH_DEVICE)
#define __builtin_amdgcn_atomic_inc32(at, limit, order, scope)                                     \
    __hipgraph_in_order(__hipgraph_increment, at, limit, order)
#define __builtin_amdgcn_atomic_dec32(at, limit, order, scope)                                     \
    __hipgraph_in_order(__hipgraph_decrement, at, limit, order)
__HIPGRAPH_INLINE unsigned __hipgraph_in_order(unsigned (*change)(volatile unsigned *, unsigned),
                                               volatile unsigned *at, unsigned limit, int order)
{
    if (order != __ATOMIC_RELAXED)
        __hipgraph_order(order, __HIPGRAPH_SYSTEM);
    unsigned before = change(at, limit);
    if (order != __ATOMIC_RELAXED)
        __hipgraph_order(order, __HIPGRAPH_SYSTEM);
    return before;
}
#define __builtin_amdgcn_is_shared __hipgraph_is_shared

#define __builtin_amdgcn_s_memtime __hipgraph_cycles
#define __builtin_readcyclecounter __hipgraph_cycles
#define __builtin_amdgcn_s_sleep __hipgraph_sleep
#define __builtin_amdgcn_s_getreg __hipgraph_hardware_id

/* These only advise AMD's compiler and scheduler. */
#define __builtin_amdgcn_sched_barrier(mask) __hipgraph_ignore()
#define __builtin_amdgcn_sched_group_barrier(mask, size, group) __hipgraph_ignore()
#define __builtin_amdgcn_s_setprio(priority) __hipgraph_ignore()
__HIPGRAPH_INLINE void __hipgraph_ignore()
{
}

#define __builtin_amdgcn_perm __hipgraph_permute
#define __builtin_amdgcn_exp2f __builtin_exp2f
#define __builtin_amdgcn_logf __builtin_log2f
#define __builtin_amdgcn_ldexp __builtin_ldexp
#define __builtin_amdgcn_ldexpf __builtin_ldexpf
#define __builtin_amdgcn_rsqf __ocml_rsqrt_f32

__HIPGRAPH_INLINE float __builtin_amdgcn_rcpf(float x)
{
    return 1 / x;
}

__HIPGRAPH_INLINE float __builtin_amdgcn_fmed3f(float a, float b, float c)
{
    float low = __builtin_fminf(a, b);
    return a != a || b != b || c != c
               ? __builtin_fminf(low, c)
               : __builtin_fmaxf(low, __builtin_fminf(__builtin_fmaxf(a, b), c));
}

__HIPGRAPH_INLINE unsigned __builtin_amdgcn_alignbit(unsigned high, unsigned low, unsigned shift)
{
    return (unsigned)(((unsigned long long)high << 32 | low) >> shift % 32);
}

__HIPGRAPH_INLINE int __builtin_amdgcn_sdot4(int a, int b, int sum, bool saturates)
{
    return saturates ? __builtin_elementwise_add_sat(__hipgraph_dot4(a, b, 0), sum)
                     : __hipgraph_dot4(a, b, sum);
}

__HIPGRAPH_INLINE unsigned __builtin_amdgcn_udot4(unsigned a, unsigned b, unsigned sum,
                                                  bool saturates)
{
    return saturates ? __builtin_elementwise_add_sat(__hipgraph_dot4_unsigned(a, b, 0), sum)
                     : __hipgraph_dot4_unsigned(a, b, sum);
}
