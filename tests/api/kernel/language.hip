// The bodies of language.c's tests.
#define HIP_ENABLE_WARP_SYNC_BUILTINS
#include "tests/rig/kernels.hh"

#include <hip/hip_cooperative_groups.h>

#include <numeric>

namespace cg = cooperative_groups;

__device__ unsigned rank_in_block()
{
    return (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
}

struct alignas(64) Aligned {
    char tag;
    double values[3];
};
struct Empty {
};

__global__ void check_arguments(int *failed_line, bool flag, Aligned aligned, Empty, short small,
                                double3 vector, _Float16 half)
{
    EXPECT(flag && aligned.tag == 'a' && small == -2 && vector.z == 6 && half == 1.5f);
    // Each thread has a copy of its own.
    aligned.values[threadIdx.x % 3] += 10;
    EXPECT(aligned.values[0] + aligned.values[1] + aligned.values[2] == 16);
}

HIP_TEST(arguments_of_every_shape_arrive)
{
    run_checks(check_arguments, 2, 7, true, Aligned{ 'a', { 1, 2, 3 } }, Empty{}, short(-2),
               make_double3(4, 5, 6), _Float16(1.5f));
}

__device__ volatile long long quotients;

__global__ void check_division(int *failed_line, int zero, int minus_one, int least)
{
    quotients = 7 / zero + 7u % unsigned(zero) + 7LL / zero + least / minus_one + least % minus_one;
    EXPECT(7 / minus_one == -7 && zero / minus_one == 0 && least / (minus_one - 1) == 1 << 30);
}

HIP_TEST(impossible_division_is_no_fault)
{
    run_checks(check_division, 1, 1, 0, -1, INT_MIN);
}

template <typename T> __device__ bool shifts_wrap(unsigned count)
{
    constexpr unsigned width = 8 * sizeof(T);
    const T value = T(0x9abcdef087654321ULL);
    volatile unsigned within = count % width;
    return T(value << count) == T(value << within) && value >> count == value >> within;
}

__global__ void check_shifts(int *failed_line)
{
    EXPECT(shifts_wrap<unsigned>(threadIdx.x) && shifts_wrap<int>(threadIdx.x));
    EXPECT(shifts_wrap<unsigned long long>(threadIdx.x) && shifts_wrap<long long>(threadIdx.x));
    typedef unsigned Pair __attribute__((vector_size(8)));
    Pair shifted = Pair{ 1, 3 } << Pair{ threadIdx.x, threadIdx.x + 32 };
    EXPECT(shifted[0] == 1U << threadIdx.x % 32 && shifted[1] == 3U << threadIdx.x % 32);
}

// Simple enough for the CPU's vector instructions, whose shifts do not wrap.
__global__ void extract_bits(unsigned long long *values, const unsigned *offsets)
{
    values[threadIdx.x] = __bitextract_u64(~values[threadIdx.x], 60 + offsets[threadIdx.x], 8);
}

HIP_TEST(a_shift_takes_its_count_modulo_the_width)
{
    run_checks(check_shifts, 1, 256);

    constexpr int n = 67;
    OnDevice<unsigned long long> values(n);
    OnDevice<unsigned> offsets(n);
    extract_bits<<<1, n>>>(values, offsets);
    for (unsigned long long value : values.fetch())
        ck_assert_uint_eq(value, 0xf0);
}

__global__ void check_countdown(int *failed_line, unsigned start)
{
    unsigned value = start, expected = start;
    for (int i = threadIdx.x; i > 0; i--)
        value = value * 3 + 1;
    for (volatile unsigned i = 0; i < threadIdx.x; i = i + 1)
        expected = expected * 3 + 1;
    EXPECT(value == expected);
}

HIP_TEST(loops_that_count_down_run_as_often_as_they_should)
{
    run_checks(check_countdown, 1, 128, 7u);
}

__device__ __noinline__ unsigned rank_by_recursion(int depth)
{
    return depth == 0 ? rank_in_block() : rank_by_recursion(depth - 1) * 3 % 1009 + 1;
}

struct Shape {
    __device__ virtual unsigned measure() const = 0;
};
struct Ranked : Shape {
    __device__ unsigned measure() const override
    {
        return rank_in_block();
    }
};
struct Counted : Shape {
    __device__ unsigned measure() const override
    {
        return __syncthreads_count(1);
    }
};

__global__ void check_recursion(int *failed_line, int depth)
{
    EXPECT(rank_by_recursion(depth) == rank_in_block() * 3 % 1009 + 1);
}

__global__ void check_virtual_calls(int *failed_line)
{
    Shape *shape = blockIdx.x ? static_cast<Shape *>(new Counted) : new Ranked;
    EXPECT(shape->measure() == (blockIdx.x ? 30 : rank_in_block()));
    operator delete(shape);
}

HIP_TEST(functions_that_are_not_inlined_know_their_thread)
{
    run_checks(check_recursion, 2, dim3(5, 3, 2), 1);
    run_checks(check_virtual_calls, 2, dim3(5, 3, 2));
}

__global__ void check_shared(int *failed_line)
{
    extern __shared__ int as_int[];
    extern __shared__ char as_char[];
    __shared__ int fixed[96];
    const int t = threadIdx.x;
    as_int[t] = t;
    fixed[t] = -t - blockIdx.x;
    EXPECT(as_char[4 * t] == t);
    EXPECT(__syncthreads_count(t % 3 == 0) == 32);
    EXPECT(as_int[95 - t] == 95 - t && fixed[95 - t] == int(t - 95 - blockIdx.x));
    EXPECT(__syncthreads_and(t < 96) && !__syncthreads_and(t < 95));
    EXPECT(__syncthreads_or(t == 95) && !__syncthreads_or(t == 96));
}

HIP_TEST(shared_memory_and_barriers_work)
{
    OnDevice<int> failed_line(1);
    check_shared<<<5, 96, 96 * sizeof(int)>>>(failed_line);
    ck_assert_int_eq(failed_line.fetch()[0], 0);
}

__global__ void check_warp(int *failed_line)
{
    const int rank = rank_in_block(), lane = rank % warpSize;
    const unsigned long long all = ~0ull >> (64 - warpSize);
    EXPECT(__lane_id() == lane && __activemask() == all);
    EXPECT(__shfl(rank * 1e10, 3, 8) == (rank - rank % 8 + 3) * 1e10);
    EXPECT(__shfl_up(rank, 2, 16) == (lane % 16 < 2 ? rank : rank - 2));
    EXPECT(__shfl_sync(all, rank * 1e10, 11, 8) == (rank - rank % 8 + 3) * 1e10);
    EXPECT(__shfl_up_sync(all, rank, 2, 16) == (lane % 16 < 2 ? rank : rank - 2));
    EXPECT(__shfl_down_sync(all, rank, 3, 4) == (lane % 4 ? rank : rank + 3));
    EXPECT(__shfl_xor_sync(all, rank, 5) == (rank ^ 5));
    EXPECT(__match_any_sync(all, lane / 4) == 0xfull << (lane / 4 * 4));
    int same = 0;
    EXPECT(__match_all_sync(all, 1.5, &same) == all && same);
    EXPECT(__match_all(lane, &same) == 0 && !same);
    EXPECT(__hip_ds_permute(4 * (lane ^ 1), rank) == (rank ^ 1));
    EXPECT(__hip_ds_swizzle(rank, 0x081f) == (rank ^ 2));

    const unsigned long long odd = all & 0xaaaaaaaaaaaaaaaa;
    if (lane % 2)
        EXPECT(__ballot_sync(odd, lane < 4) == 0xa && __all_sync(odd, lane % 2));
    else
        EXPECT(!__any_sync(all ^ odd, lane % 2));
}

HIP_TEST(warp_functions_work)
{
    run_checks(check_warp, 2, dim3(16, 4, 2));
}

__global__ void check_divergence(int *failed_line, int n_turns)
{
    const int lane = __lane_id();
    int sum = lane;
    if (lane < 8)
        sum += __shfl(sum, 7);
    EXPECT(__shfl(sum, 0) == 7);

    // The lanes that skip a turn's vote wait for the others before the next turn.
    for (int turn = 0; turn < n_turns; turn++) {
        EXPECT(__shfl_xor(turn, 1) == turn);
        if (lane % 2 == turn % 2)
            sum += __any(lane == turn);
    }
    EXPECT(sum == lane + (lane < 8 ? 7 : 0) + n_turns / 2);
}

// Inlining puts the last vote before the loop's body.
__device__ void vote_after_loop(int n_turns, unsigned *n_lanes)
{
    if (*n_lanes == 0) {
        for (int turn = 0; turn < n_turns; turn++)
            *n_lanes += __any(turn);
        *n_lanes = __popcll(__ballot(1));
        if (n_turns < 0)
            *n_lanes = 0;
    }
}

__global__ void check_uneven_loop(int *failed_line)
{
    unsigned n_lanes = 0;
    vote_after_loop(threadIdx.x % 3, &n_lanes);
    EXPECT(n_lanes == warpSize);
}

HIP_TEST(lanes_that_diverge_come_together_again)
{
    run_checks(check_uneven_loop, 1, 64);
    run_checks(check_divergence, 1, 64, 4);
}

__global__ void reduce_in_step(int *sum)
{
    __shared__ int values[64];
    values[threadIdx.x] = threadIdx.x;
    __syncthreads();
    volatile int *in_step = values;
    if (threadIdx.x < 32) {
        for (int stride = 32; stride > 0; stride /= 2)
            in_step[threadIdx.x] += in_step[threadIdx.x + stride];
    }
    if (threadIdx.x == 0)
        *sum = values[0];
}

__device__ void scan_from(volatile int *values, unsigned stride)
{
    if (stride >= 32)
        return;
    int earlier = threadIdx.x >= stride ? values[threadIdx.x - stride] : 0;
    values[threadIdx.x] += earlier;
    scan_from(values, 2 * stride);
}

__device__ void (*scan_pointer)(volatile int *, unsigned) = scan_from;

__global__ void check_volatile(int *failed_line, int *in_global)
{
    __shared__ int in_shared[33];
    for (volatile int *values : { in_global, +in_shared }) {
        values[threadIdx.x] = 1;
        __syncthreads();
        scan_pointer(values, 1);
        __syncthreads();
        EXPECT(values[threadIdx.x] == int(threadIdx.x + 1));
        __syncthreads();
        for (unsigned i = 0; i < blockDim.x / 16; i++)
            values[threadIdx.x + i] = int(i);
        __syncthreads();
        EXPECT(values[threadIdx.x + 1] == 1);
    }
}

HIP_TEST(volatile_memory_moves_in_step)
{
    run_checks(check_volatile, 1, 32, static_cast<int *>(OnDevice<int>(33)));
    OnDevice<int> sum(1);
    reduce_in_step<<<1, 64>>>(sum);
    ck_assert_int_eq(sum.fetch()[0], 63 * 64 / 2);
}

template <typename T> __device__ void scan_in_step(T *mine)
{
    for (unsigned step = 1; step < warpSize; step *= 2) {
        if (threadIdx.x % warpSize >= step)
            *mine += *(mine - step);
    }
}

struct Scratch {
    uintptr_t start;
    __device__ long *rounded() const
    {
        return reinterpret_cast<long *>((start + 7) / 8 * 8);
    }
};

__global__ void check_plain_shared(int *failed_line)
{
    const unsigned me = threadIdx.x, lane = me % warpSize, first = me - lane;
    __shared__ unsigned sums[128], chosen[128], cleared[128];
    sums[me] = 1;
    scan_in_step(&sums[me]);
    EXPECT(sums[me] == lane + 1);

    if (lane == warpSize - 1)
        chosen[first] = me;
    EXPECT(chosen[first] == first + warpSize - 1);

    cleared[me] = 0;
    if (lane == 0)
        cleared[me + 5] = 9;
    __syncthreads();
    EXPECT(cleared[me] == (lane == 5 ? 9 : 0));

    __shared__ double3 rows[128];
    rows[me] = make_double3(me, 0, me);
    __syncthreads();
    rows[me] = rows[first + (lane + warpSize - 1) % warpSize];
    __syncthreads();
    EXPECT(rows[me].z == first + (lane + warpSize - 1) % warpSize);

    extern __shared__ char bytes[];
    long *mine = Scratch{ reinterpret_cast<uintptr_t>(bytes) + 1 }.rounded() + me;
    *mine = 2;
    scan_in_step(mine);
    EXPECT(*mine == 2 * (lane + 1));
}

// The rows of a narrow block are in one warp, and have the same threadIdx.x.
__global__ void check_rows_in_step(int *failed_line)
{
    __shared__ unsigned columns[8];
    if (threadIdx.y == 3)
        columns[threadIdx.x] = threadIdx.x + 1;
    EXPECT(columns[threadIdx.x] == threadIdx.x + 1);
}

__global__ void check_two_sizes(int *failed_line)
{
    extern __shared__ unsigned long long wide[];
    reinterpret_cast<unsigned *>(wide)[threadIdx.x] = 77;
    if (threadIdx.x < 16)
        EXPECT(wide[threadIdx.x] == (77ULL << 32 | 77));
}

// Running the threads in rising order would do for the first array, but not for the second.
__global__ void check_two_arrays(int *failed_line)
{
    __shared__ int down[33], up[33];
    int me = int(threadIdx.x);
    down[me] = up[me] = me;
    __syncthreads();
    int above = down[me + 1], own = up[me];
    down[me] = above;
    up[me + 1] = own;
    __syncthreads();
    EXPECT(up[me + 1] == me && (me == 0 || down[31 - me] == 32 - me));
}

__global__ void check_waiting_lanes(int *failed_line, int *flag)
{
    __shared__ int cells[2];
    if (threadIdx.x == 5) {
        cells[threadIdx.x % 2] = 7;
        atomicExch(flag, cells[blockDim.x / 32]);
    } else {
        while (atomicAdd(flag, 0) == 0) {
        }
    }
    EXPECT(atomicAdd(flag, 0) == 7);
}

HIP_TEST(plain_shared_memory_moves_in_step)
{
    OnDevice<int> failed_line(1), flag(1);
    check_plain_shared<<<2, 128, 129 * sizeof(long)>>>(failed_line);
    check_rows_in_step<<<1, dim3(8, 4)>>>(failed_line);
    check_two_arrays<<<1, 32>>>(failed_line);
    check_two_sizes<<<1, 32, 32 * sizeof(unsigned)>>>(failed_line);
    ck_assert_int_eq(failed_line.fetch()[0], 0);
    run_checks(check_waiting_lanes, 1, 32, static_cast<int *>(flag));
}

// The first thread waits for the last, so they cannot simply run in order.
__global__ void hand_over(int *cells)
{
    if (threadIdx.x == 0) {
        while (atomicAdd(&cells[0], 0) == 0) {
        }
        __threadfence();
        cells[2] = static_cast<volatile int *>(cells)[1];
    } else if (threadIdx.x == blockDim.x - 1) {
        cells[1] = 42;
        __hip_atomic_store(&cells[0], 1, __ATOMIC_RELEASE, __HIP_MEMORY_SCOPE_AGENT);
    }
}

HIP_TEST(a_thread_can_wait_for_a_later_one)
{
    OnDevice<int> cells(3);
    hand_over<<<1, 128>>>(cells);
    ck_assert_int_eq(cells.fetch()[2], 42);
}

struct Cells {
    int sum, least, exchanged;
    unsigned up, down, bits;
    long long greatest;
    unsigned long long wide;
    float real, real_greatest;
    double precise, precise_least;
    short narrow;
};

__global__ void contend(Cells *cells)
{
    const int id = blockIdx.x * blockDim.x + threadIdx.x;
    atomicSub(&cells->sum, 2);
    atomicAdd_system(&cells->sum, 5);
    atomicMin(&cells->least, -id);
    atomicAdd(&cells->sum, atomicExch(&cells->exchanged, 1));
    atomicInc(&cells->up, 6);
    atomicDec(&cells->down, 6);
    atomicXor(&cells->bits, 1u << id % 3);
    atomicMax(&cells->greatest, (long long)id << 32);
    __atomic_fetch_add(&cells->wide, 1ull << 40, __ATOMIC_SEQ_CST);
    unsafeAtomicAdd(&cells->real, 0.25f);
    atomicMax(&cells->real_greatest, float(id));
    atomicAdd(&cells->precise, 0.5);
    atomicMin(&cells->precise_least, -1.0 * id);
    __atomic_fetch_add(&cells->narrow, 1, __ATOMIC_RELAXED);
    __atomic_thread_fence(__ATOMIC_ACQUIRE);
    __threadfence_block();
    __threadfence_system();
}

HIP_TEST(atomics_lose_no_update)
{
    constexpr int n = 1000;
    OnDevice<Cells> cells(1);
    contend<<<10, n / 10>>>(cells);
    const Cells got = cells.fetch()[0];
    ck_assert_int_eq(got.sum, 3 * n + n - 1);
    ck_assert_int_eq(got.least, 1 - n);
    ck_assert_uint_eq(got.up, n % 7);
    ck_assert_uint_eq(got.down, 7 - n % 7);
    ck_assert_uint_eq(got.bits, 6);
    ck_assert_int_eq(got.greatest, (n - 1LL) << 32);
    ck_assert_uint_eq(got.wide, n * (1ULL << 40));
    ck_assert_float_eq(got.real, n / 4.0f);
    ck_assert_float_eq(got.real_greatest, n - 1);
    ck_assert_double_eq(got.precise, n / 2.0);
    ck_assert_double_eq(got.precise_least, 1 - n);
    ck_assert_int_eq(got.narrow, n);
}

__global__ void check_groups(int *failed_line)
{
    __shared__ int values[64];
    const cg::thread_block block = cg::this_thread_block();
    const auto tile = cg::tiled_partition<8>(block);
    const int rank = block.thread_rank();
    EXPECT(tile.size() == 8 && tile.thread_rank() == rank % 8 &&
           tile.meta_group_rank() == rank / 8);
    EXPECT(tile.shfl_down(rank, 1) == (rank % 8 == 7 ? rank : rank + 1));
    values[rank] = rank;
    tile.sync();
    EXPECT(values[rank ^ 7] == (rank ^ 7));
    block.sync();
    EXPECT(values[63 - rank] == 63 - rank);
    if (rank % 4 == 1) {
        const cg::coalesced_group active = cg::coalesced_threads();
        EXPECT(active.size() == warpSize / 4 && active.thread_rank() == rank % warpSize / 4);
        EXPECT(active.shfl(rank, 0) == rank / warpSize * warpSize + 1);
    }
    EXPECT(!cg::this_grid().is_valid());
}

__global__ void rotate_through_grid(int *values, int n_turns)
{
    const cg::grid_group grid = cg::this_grid();
    for (int turn = 0; turn < n_turns && grid.is_valid(); turn++) {
        const int next = values[(grid.thread_rank() + blockDim.x) % grid.size()];
        grid.sync();
        values[grid.thread_rank()] = next;
        grid.sync();
    }
}

HIP_TEST(groups_within_a_block_work)
{
    run_checks(check_groups, 2, 64);
}

HIP_TEST(a_cooperative_grid_synchronises)
{
    std::vector<int> start(2 * 32);
    std::iota(start.begin(), start.end(), 0);
    OnDevice<int> values(start);
    int *pointer = values, n_turns = 3;
    void *args[] = { &pointer, &n_turns };
    ck_ok(hipLaunchCooperativeKernel(rotate_through_grid, 2, 32, args, 0, nullptr));
    std::rotate(start.begin(), start.begin() + 32, start.end());
    ck_assert(values.fetch() == start);
}

__device__ int values[2] = { 7, 6 };
static __device__ int counter = 100;
__constant__ int factor = 1;
__device__ int *counter_address = &counter;

__global__ void use_variables()
{
    values[1] += values[0] * factor + (*counter_address)++;
}

HIP_TEST(variables_are_shared_with_the_host)
{
    const int three = 3;

    ck_ok(hipMemcpyToSymbol(factor, &three, sizeof three));
    use_variables<<<1, 1>>>();
    int got[2] = {};
    ck_ok(hipMemcpyFromSymbol(got, values, sizeof got));
    ck_assert_int_eq(got[1], 6 + 7 * 3 + 100);
    int count = 0;
    ck_ok(hipMemcpyFromSymbol(&count, counter, sizeof count));
    ck_assert_int_eq(count, 101);
}

template <int kMost> __global__ void __launch_bounds__(2 * kMost, 1) bounded()
{
}

HIP_TEST(launch_bounds_limit_the_block)
{
    hipFuncAttributes attributes;
    ck_ok(hipFuncGetAttributes(&attributes, reinterpret_cast<const void *>(bounded<32>)));
    ck_assert_int_eq(attributes.maxThreadsPerBlock, 64);
    bounded<32><<<1, dim3(8, 8)>>>();
    ck_ok(hipGetLastError());
    bounded<32><<<1, 65>>>();
    ck_assert_int_ne(hipGetLastError(), hipSuccess);
    ck_ok(hipDeviceSynchronize());
}

__global__ void check_conversions(int *failed_line, float large, double negative, float nan)
{
    EXPECT(int(large) == INT_MAX && int(-large) == INT_MIN && __float2int_rn(large) == INT_MAX);
    EXPECT(unsigned(2 * large) == UINT_MAX && unsigned(negative) == 0 && int(negative) == -5);
    EXPECT(int(nan) == 0 && unsigned(nan) == 0);
}

HIP_TEST(conversions_to_integers_saturate)
{
    run_checks(check_conversions, 1, 32, 3e9F, -5.5, NAN);
}

__global__ void number_blocks(int *failed_line, unsigned *numbers, dim3 grid)
{
    extern __shared__ char last[];
    EXPECT(gridDim.x == grid.x && gridDim.y == grid.y && gridDim.z == grid.z);
    last[2] = 1;
    numbers[(blockIdx.z * grid.y + blockIdx.y) * grid.x + blockIdx.x] +=
        blockIdx.x + 3 * blockIdx.y + 5 * blockIdx.z + last[2];
}

// Once on a stream, and once in a graph.
HIP_TEST(any_one_axis_of_a_grid_may_be_long)
{
    for (dim3 grid : { dim3(70001, 3, 2), dim3(3, 70001, 2), dim3(3, 2, 70001), dim3(3, 65536) }) {
        OnDevice<int> failed_line(1);
        OnDevice<unsigned> numbers(size_t{ grid.x } * grid.y * grid.z);
        number_blocks<<<grid, 1, 3>>>(failed_line, numbers, grid);
        hipGraph_t graph;
        hipGraphExec_t exec;
        ck_ok(hipDeviceSynchronize());
        ck_ok(hipStreamBeginCapture(hipStreamPerThread, hipStreamCaptureModeGlobal));
        number_blocks<<<grid, 1, 3, hipStreamPerThread>>>(failed_line, numbers, grid);
        ck_ok(hipStreamEndCapture(hipStreamPerThread, &graph));
        ck_ok(hipGraphInstantiateWithFlags(&exec, graph, 0));
        ck_ok(hipGraphLaunch(exec, nullptr));
        ck_assert_int_eq(failed_line.fetch()[0], 0);
        size_t i = 0, n_wrong = 0;
        for (unsigned number : numbers.fetch()) {
            n_wrong += number !=
                       2 * (i % grid.x + 3 * (i / grid.x % grid.y) + 5 * (i / grid.x / grid.y) + 1);
            i++;
        }
        ck_assert_uint_eq(n_wrong, 0);
        ck_ok(hipGraphExecDestroy(exec));
        ck_ok(hipGraphDestroy(graph));
    }
}

// NVIDIA's code has this loop unrolled, and once for each side of `second`.
__global__ __launch_bounds__(32) void sum_rows(int *sums, const int *first, const int *second)
{
    int sum = 0;
    for (unsigned i = threadIdx.x / 16; i < blockIdx.x; i += 2) {
        sum += threadIdx.x % 2 ? first[i] : 2 * first[i];
        if (second)
            sum += second[i];
    }
    atomicAdd(&sums[blockIdx.x], sum + __shfl_xor(sum, 1));
}

HIP_TEST(loops_of_one_wavefront_run_as_often_as_they_should)
{
    constexpr int n = 20;
    OnDevice<int> ones(std::vector<int>(n, 1)), sums(n);
    sum_rows<<<n, 32>>>(sums, ones, nullptr);
    sum_rows<<<n, 32>>>(sums, ones, ones);
    std::vector<int> got = sums.fetch();
    for (int i = 0; i < n; i++)
        ck_assert_int_eq(got[i], (48 + 80) * i);
}

__device__ __noinline__ void add_one(volatile int *count)
{
    *count = *count + 1;
}

__global__ void count_under_lock(int *cells)
{
    while (atomicCAS(&cells[0], 0, 1)) {
    }
    add_one(&cells[1]);
    __threadfence();
    atomicExch(&cells[0], 0);
}

__global__ void count_in_turn(volatile int *cells)
{
    while (cells[2] != int(threadIdx.x)) {
    }
    cells[2] = int(threadIdx.x) + 1;
}

__global__ void scan_after_waiting(volatile int *values)
{
    if (threadIdx.x == 63)
        values[64] = 1;
    while (!values[64]) {
    }
    scan_in_step(values + threadIdx.x);
}

HIP_TEST(lanes_that_have_waited_move_in_step)
{
    std::vector<int> start(64, 1);
    start.push_back(0);
    OnDevice<int> values(start);
    scan_after_waiting<<<1, 64>>>(values);
    std::vector<int> got = values.fetch();
    for (int i = 0; i < 64; i++)
        ck_assert_int_eq(got[i], i % 32 + 1);
}

template <bool has_barrier> __global__ void shift_down(int *out)
{
    __shared__ int values[64];
    values[threadIdx.x] = int(threadIdx.x);
    __syncthreads();
    int next = values[threadIdx.x + 1];
    if (has_barrier)
        __syncthreads();
    values[threadIdx.x] = next;
    __syncthreads();
    out[threadIdx.x] = values[threadIdx.x];
}

HIP_TEST(rows_of_a_warp_that_race_are_refused)
{
    OnDevice<int> alone(16), in_rows(16);
    shift_down<false><<<1, dim3(16, 2)>>>(in_rows);
    ck_assert_int_eq(hipGetLastError(), hipErrorNotSupported);
    shift_down<false><<<1, 16>>>(alone);
    shift_down<true><<<1, dim3(16, 2)>>>(in_rows);
    for (const std::vector<int> &got : { alone.fetch(), in_rows.fetch() }) {
        for (int i = 0; i < 15; i++)
            ck_assert_int_eq(got[i], i + 1);
    }
}

HIP_TEST(lanes_can_wait_for_each_other)
{
    OnDevice<int> cells(3);
    count_under_lock<<<1, 64>>>(cells);
    count_in_turn<<<1, 64>>>(cells);
    ck_assert(cells.fetch() == (std::vector<int>{ 0, 64, 64 }));
}

/* Hides from the optimiser what it knows of the address. */
__device__ static unsigned misalignment(const void *address, unsigned alignment)
{
    const void *volatile hidden = address;
    return reinterpret_cast<uintptr_t>(hidden) % alignment;
}

__global__ void check_local_arrays(unsigned *n_misaligned)
{
    float first[5], second[5];
    char bytes[17], few[9];
    *n_misaligned += misalignment(first, 16) + misalignment(second, 16) + misalignment(bytes, 16) +
                     misalignment(few, 8);
}

__global__ void check_shared_arrays(unsigned *n_misaligned)
{
    __shared__ float first[5], second[5];
    *n_misaligned += misalignment(first, 16) + misalignment(second, 16);
}

HIP_TEST(arrays_are_aligned_as_vectors)
{
    OnDevice<unsigned> n_misaligned(1);
    check_local_arrays<<<1, 1>>>(n_misaligned);
    check_shared_arrays<<<1, 1>>>(n_misaligned);
    ck_assert_uint_eq(n_misaligned.fetch()[0], 0);
}
