/* The functions that stand in for AMD's built-ins on the CPU and NVIDIA targets. amd_builtins.hh
 * maps the built-ins to them, and the device library defines them. */
#pragma once

#ifdef __HIP__
#define __HIPGRAPH_API extern "C" __attribute__((device))
#else
#define __HIPGRAPH_API
#endif

/* Every warp function takes the mask of a *_sync function, or 0 for the lanes that are active. */
__HIPGRAPH_API unsigned __hipgraph_lane(void);
__HIPGRAPH_API unsigned __hipgraph_ballot(unsigned lanes, bool vote);
__HIPGRAPH_API unsigned __hipgraph_shuffle(unsigned lanes, unsigned value, unsigned from);
__HIPGRAPH_API unsigned __hipgraph_match(unsigned lanes, unsigned long long value);
__HIPGRAPH_API void __hipgraph_sync_warp(unsigned lanes);
__HIPGRAPH_API int __hipgraph_first_lane(int value);
__HIPGRAPH_API int __hipgraph_pull(int byte, int value);
__HIPGRAPH_API int __hipgraph_push(int byte, int value);
__HIPGRAPH_API int __hipgraph_swizzle(int value, int pattern);
__HIPGRAPH_API int __hipgraph_move_in_row(int old, int value, int control, int rows, int banks,
                                          bool fills_with_zero);
__HIPGRAPH_API unsigned __hipgraph_count_below(unsigned mask, unsigned base);

__HIPGRAPH_API void __hipgraph_barrier(void);
enum {
    __HIPGRAPH_WARP,
    __HIPGRAPH_BLOCK,
    __HIPGRAPH_DEVICE,
    __HIPGRAPH_SYSTEM
};
/* Orders this thread's accesses for the others in `scope`. */
__HIPGRAPH_API void __hipgraph_order(int order, int scope);
__HIPGRAPH_API void __hipgraph_fence(int order, int scope);
__HIPGRAPH_API unsigned __hipgraph_increment(volatile unsigned *at, unsigned limit);
__HIPGRAPH_API unsigned __hipgraph_decrement(volatile unsigned *at, unsigned limit);

__HIPGRAPH_API unsigned long long __hipgraph_cycles(void);
__HIPGRAPH_API void __hipgraph_sleep(int n);
__HIPGRAPH_API unsigned __hipgraph_hardware_id(int field);
__HIPGRAPH_API bool __hipgraph_is_shared(const void *pointer);

/* These three are the instructions v_perm_b32, v_dot4_i32_i8 and v_dot4_u32_u8. */
__HIPGRAPH_API unsigned __hipgraph_permute(unsigned high, unsigned low, unsigned picks);
__HIPGRAPH_API int __hipgraph_dot4(int a, int b, int sum);
__HIPGRAPH_API unsigned __hipgraph_dot4_unsigned(unsigned a, unsigned b, unsigned sum);
