// The checks of amd_code.c. The expected values follow AMD's RDNA 2 instruction set manual.
#include "include/hipgraph.h"
#include "tests/rig/kernels.hh"

#include <hip/hip_fp16.h>

#include <cstring>
#include <unistd.h>

extern "C" void rig_skip(const char *reason);

#if defined(__HIP_DEVICE_COMPILE__) && !defined(__gfx1030__)
#define ON_RDNA2(...)
#else
#define ON_RDNA2(...) __VA_ARGS__
#endif

static void need_rdna2()
{
    const char *target;
    ck_ok(hipgraph_device_target(&target, 0));
    if (strncmp(target, "gfx", 3) == 0 && strcmp(target, "gfx1030") != 0)
        rig_skip("this AMD GPU has other instructions");
}

__global__ void check_macros(int *failed_line)
{
#if !defined(__gfx1030__) || !defined(__GFX10__) || !defined(__AMDGCN__) || defined(__CUDA_ARCH__)
    EXPECT(false);
#endif
    EXPECT(warpSize == 32);
}

HIP_TEST(host_and_kernels_see_one_architecture)
{
    need_rdna2();
    hipDeviceProp_t props;
    ck_ok(hipGetDeviceProperties(&props, 0));
    int minor;
    ck_ok(hipDeviceGetAttribute(&minor, hipDeviceAttributeComputeCapabilityMinor, 0));
    ck_assert_str_eq(props.gcnArchName, "gfx1030");
    ck_assert(props.major == 10 && props.minor == 3 && minor == 3 && props.warpSize == 32);
    ck_assert_uint_eq(props.sharedMemPerBlock, 65536);
    run_checks(check_macros, 1, 1);
}

// `zero` keeps the compiler from working the answers out.
__global__ void check_bytes(int *failed_line, unsigned zero){ ON_RDNA2({
    const unsigned high = 0x77e65544 + zero, low = 0xb3229100 + zero;
    EXPECT(::__builtin_amdgcn_perm(high, low, 0x07000603 + zero) == 0x7700e6b3);
    EXPECT(__builtin_amdgcn_perm(high, low, 0x0b0a0908 + zero) == 0x0000ffff);
    EXPECT(__builtin_amdgcn_perm(high, low, 0x0c0dff04 + zero) == 0x00ffff44);
    const int a = 0x80ff027f + zero, b = 0x7f80fe03 + zero;
    EXPECT(::__builtin_amdgcn_sdot4(a, b, 5, false) == 381 - 4 + 128 - 16256 + 5);
    EXPECT(__builtin_amdgcn_sdot4(a, a, INT_MAX - 9, true) == INT_MAX);
    EXPECT(__builtin_amdgcn_udot4(a, b, 5, false) == 381 + 508 + 32640 + 16256 + 5);
    EXPECT(__builtin_amdgcn_udot4(a, b, UINT_MAX - 9, true) == UINT_MAX);
    EXPECT(::__builtin_amdgcn_fmed3f(9, zero, 4) == 4 && __builtin_amdgcn_fmed3f(1, 2, 3) == 2);
    EXPECT(::__builtin_amdgcn_mbcnt_lo(0x55555555 + zero, 7) == 7 + (threadIdx.x + 1) / 2);
}) }

HIP_TEST(byte_builtins_give_the_hardware_answers)
{
    need_rdna2();
    run_checks(check_bytes, 1, 32, 0U);
}

__global__ void check_rows(int *failed_line){ ON_RDNA2({
    const int lane = __lane_id(), own = lane % 16, row = lane - own;
    EXPECT(::__builtin_amdgcn_mov_dpp(lane, 0xb1, 15, 15, false) == (lane ^ 1));
    EXPECT(__builtin_amdgcn_mov_dpp(lane, 0x124, 15, 15, false) == row + (own + 12) % 16);
    EXPECT(__builtin_amdgcn_mov_dpp(lane, 0x140, 15, 15, false) == row + 15 - own);
    EXPECT(__builtin_amdgcn_mov_dpp(lane, 0x153, 15, 15, false) == row + 3);
    EXPECT(__builtin_amdgcn_mov_dpp(lane, 0x101, 15, 15, true) == (own < 15 ? lane + 1 : 0));
    EXPECT(__builtin_amdgcn_update_dpp(-1, lane, 0x112, 15, 15, false) ==
           (own < 2 ? -1 : lane - 2));
    EXPECT(__builtin_amdgcn_update_dpp(-1, lane, 0x161, 2, 4, false) ==
           (lane / 4 == 6 ? lane ^ 1 : -1));
    if (lane != 4)
        EXPECT(__builtin_amdgcn_update_dpp(-1, lane, 0x161, 15, 15, false) ==
               (lane == 5 ? -1 : lane ^ 1));
}) }

HIP_TEST(lanes_move_within_rows)
{
    need_rdna2();
    run_checks(check_rows, 2, 64);
}

#define N_TURNS 2
#define LOAD(instruction, kind, value, address)                                                    \
    asm volatile(#instruction " %0, %1 glc slc\n\ts_waitcnt(%2)"                                   \
                 : "=" #kind(value)                                                                \
                 : "v"(address), "I"(0))

__global__ void check_assembly(int *failed_line, __uint128_t *memory)
{
    ON_RDNA2({
        const __uint128_t wide = (__uint128_t)0x0123456789abcdef << 64 | 0x1122334455668899;
        asm volatile("flat_store_dwordx4 %0, %1\n s_waitcnt vmcnt(0)\n s_waitcnt_vscnt null, 0"
                     :
                     : "v"(memory), "v"(wide)
                     : "memory");
        __uint128_t whole;
        asm volatile("global_load_dwordx4 %0, %1 off glc dlc\t\ns_waitcnt vmcnt(0)"
                     : "=v"(whole)
                     : "v"(memory)
                     : "memory");
        int with_sign;
        unsigned without;
        LOAD(flat_load_sbyte, v, with_sign, memory);
        LOAD(flat_load_ushort, v, without, memory);
        EXPECT(whole == wide && with_sign == -0x67 && without == 0x8899);
        asm volatile("" : "+v"(with_sign));
        EXPECT(with_sign == -0x67 && sizeof R"(asm("" : "=v"(x)))" == 18);
    })
    float sum = 1;
    const half2 a = __floats2half2_rn(2, -3), b = __floats2half2_rn(0.5f, 1024);
#pragma unroll N_TURNS
    for (int i = 0; i < N_TURNS; i++)
        ON_RDNA2(asm volatile("v_dot2_f32_f16 %0, %1, %2, %0" : "+v"(sum) : "v"(a), "v"(b)));
    EXPECT(sum == 1 + N_TURNS * (1 - 3072));
}

HIP_TEST(assembly_of_the_libraries_works)
{
    need_rdna2();
    run_checks(check_assembly, 1, 1, (__uint128_t *)OnDevice<__uint128_t>(1));
}

template <unsigned n_static> __global__ void check_shared(int *failed_line, unsigned n_dynamic)
{
    __shared__ unsigned first[n_static - 64];
    alignas(128) __shared__ unsigned second[64];
    extern __shared__ unsigned third[];
    const auto word = [&](unsigned i) -> unsigned & {
        return i < 64 ? second[i] : i < n_static ? first[i - 64] : third[i - n_static];
    };
    const unsigned n = n_static + n_dynamic;
    for (unsigned i = threadIdx.x; i < n; i += blockDim.x)
        word(i) = i + blockIdx.x;
    __syncthreads();
    for (unsigned i = threadIdx.x; i < n; i += blockDim.x)
        EXPECT(word(n - 1 - i) == n - 1 - i + blockIdx.x);
    EXPECT((uintptr_t)second % 128 == 0);
}

HIP_TEST(static_shared_memory_holds_64_kib)
{
    run_checks(check_shared<16384>, 300, 64, 0U);
    OnDevice<int> failed_line(1);
    check_shared<14000><<<300, 64, 333 * sizeof(unsigned)>>>(failed_line, 333);
    ck_assert_int_eq(failed_line.fetch()[0], 0);
}

__global__ void check_absent_lanes(int *failed_line, int n_lanes)
{
    if (threadIdx.x >= n_lanes)
        return;
    int sum = 1;
    for (int by = 16; by > 0; by /= 2)
        sum += __shfl_down(sum, by);
    EXPECT(threadIdx.x != 0 || sum == n_lanes);
    if (threadIdx.x % 2)
        EXPECT(__shfl_xor(7, 1) == 0);
}

HIP_TEST(a_lane_that_is_not_there_gives_zero)
{
    need_rdna2();
    run_checks(check_absent_lanes, 1, 11, 11);
    run_checks(check_absent_lanes, 1, 32, 13);
}

// Loads that cannot be hoisted keep the branches apart, and slow lanes must be waited for.
__global__ void check_ways(int *failed_line, const volatile int *numbers)
{
    const int lane = numbers[__lane_id()];
    for (int i = 0; i < lane % 5 * 50; i++)
        (void)numbers[i % 32];
    if (lane < 3 || numbers[lane] % 8 == 7)
        EXPECT(__ballot(1) == 0x80808087);

    int turn = 0;
    for (; turn < lane; turn++) {
        if (numbers[turn] == 20 && lane % 2)
            break;
        if (turn % 2 && lane % 4 == 0)
            continue;
        unsigned there = ~1U << turn & (turn < 20 ? ~0U : 0x55555555);
        EXPECT(__ballot(1) == (turn % 2 ? there & 0xeeeeeeee : there));
    }
    EXPECT(__ballot(turn == 20) == 0xaab00000);

    switch (numbers[lane] % 4) {
    case 0:
        EXPECT(__ballot(1) == 0x11111111);
        [[fallthrough]];
    case 1:
        EXPECT(__ballot(1) == 0x33333333);
        break;
    case 2:
        return;
    default:
        break;
    }
    EXPECT(__ballot(1) == 0xbbbbbbbb);
}

HIP_TEST(votes_count_the_lanes_that_took_any_way_there)
{
    need_rdna2();
    std::vector<int> numbers(32);
    for (int i = 0; i < 32; i++)
        numbers[i] = i;
    run_checks(check_ways, 4, 64, (const volatile int *)(int *)OnDevice<int>(numbers));
}

// Only the assembly makes it read the flag again.
__global__ void await_flag(int *flag)
{
    [[maybe_unused]] int n_turns = 0;
    __atomic_store_n(&flag[1], 1, __ATOMIC_SEQ_CST);
    while (!flag[0]) {
        ON_RDNA2(asm volatile("" : "+v"(n_turns) : : "memory"));
    }
    flag[1] = flag[0];
}

HIP_TEST(assembly_can_clobber_memory)
{
    need_rdna2();
    int *flag;
    ck_ok(hipHostMalloc(&flag, 2 * sizeof *flag));
    flag[0] = flag[1] = 0;
    await_flag<<<1, 1>>>(flag);
    do
        usleep(10000);
    while (!__atomic_load_n(&flag[1], __ATOMIC_SEQ_CST));
    __atomic_store_n(&flag[0], 42, __ATOMIC_SEQ_CST);
    ck_ok(hipDeviceSynchronize());
    ck_assert_int_eq(flag[1], 42);
}
