// The checks of barrier.c.
#include "tests/rig/kernels.hh"

__global__ void sum_by_halves(int *failed_line)
{
    __shared__ unsigned parts[1024];
    const unsigned own = threadIdx.x, n = blockDim.x;
    parts[own] = own * own + blockIdx.x;
    for (unsigned half = n / 2; half > 0; half /= 2) {
        __syncthreads();
        if (own < half)
            parts[own] += parts[own + half];
    }
    if (own == 0)
        EXPECT(parts[own] == (n - 1) * n * (2 * n - 1) / 6 + n * blockIdx.x);
}

HIP_TEST(a_reduction_by_halves_is_right_at_every_size)
{
    for (unsigned n = 1; n <= 1024; n *= 2)
        run_checks(sum_by_halves, 3, n);
}

// A block is one warp, so its lanes need no barrier between a read and a write.
template <int step> __global__ void shift(int *failed_line)
{
    __shared__ int values[64];
    const int own = threadIdx.x;
    values[own] = own;
    values[own + 32] = own + 32;
    __syncthreads();
    if (own + step >= 0)
        values[own] = values[own + step];
    __syncthreads();
    EXPECT(values[own] == (own + step >= 0 ? own + step : own));
}

HIP_TEST(lanes_read_before_any_writes_in_either_direction)
{
    run_checks(shift<1>, 2, 32);
    run_checks(shift<5>, 2, 32);
    run_checks(shift<-1>, 2, 32);
    run_checks(shift<-5>, 2, 32);
}

__device__ unsigned rank()
{
    return (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
}

// 64 threads leave after each round.
__global__ void dwindle(int *failed_line, unsigned n)
{
    __shared__ unsigned values[256];
    const unsigned value = rank();
    for (unsigned round = 0; rank() < n; n -= 64, round++) {
        values[rank()] = value + round;
        __syncthreads();
        EXPECT(values[n - 1 - rank()] - round == n - 1 - rank());
        __syncthreads();
    }
}

HIP_TEST(threads_may_end_before_later_barriers)
{
    run_checks(dwindle, 2, 256, 256U);
    run_checks(dwindle, 2, dim3(4, 8, 8), 256U);
    run_checks(dwindle, 2, dim3(1, 256), 192U);
}

template <unsigned n> struct Words {
    unsigned at[n];
};

// The larger has more than the loops keep for a thread.
template <unsigned n> __global__ void keep(int *failed_line, Words<n> argument, unsigned turn)
{
    __shared__ unsigned other[128];
    unsigned variable[n];
    for (unsigned i = 0; i < n; i++)
        variable[(i + turn) % n] = i * rank();
    unsigned *chosen = &variable[(rank() + turn) % n];
    argument.at[rank() % n] += rank();
    other[rank()] = *chosen;
    __syncthreads();
    const double kept = other[127 - rank()] / 2.0;
    __syncthreads();
    EXPECT(*chosen == rank() % n * rank() && kept * 2 == (127 - rank()) % n * (127 - rank()));
    for (unsigned i = 0; i < n; i++)
        EXPECT(argument.at[i] == (i == 0 ? 7 : 0) + (i == rank() % n ? rank() : 0));
}

HIP_TEST(threads_keep_their_own_variables_and_arguments)
{
    run_checks(keep<5>, 2, dim3(16, 8), Words<5>{ { 7 } }, 3U);
    run_checks(keep<200>, 2, 128, Words<200>{ { 7 } }, 3U);
}

// Each of these values differs between threads only by the way that they have come.
__global__ void count_unevenly(int *failed_line, unsigned n_rounds)
{
    __shared__ unsigned counts[96];
    unsigned total = 0;
    for (unsigned round = 0; round < n_rounds; round++) {
        unsigned count = 0, sign = 1;
        while (count * count < threadIdx.x)
            count++;
        if (threadIdx.x % 3 == 0)
            sign = 2;
        counts[threadIdx.x] = count;
        __syncthreads();
        total += sign * (count + counts[95 - threadIdx.x]);
        __syncthreads();
    }
    const auto root = [](unsigned x) { return unsigned(ceilf(sqrtf(float(x)))); };
    EXPECT(total ==
           n_rounds * (threadIdx.x % 3 ? 1 : 2) * (root(threadIdx.x) + root(95 - threadIdx.x)));
}

HIP_TEST(loops_of_unlike_lengths_lie_between_barriers)
{
    run_checks(count_unevenly, 2, 96, 4U);
}

__global__ void multiply(const int *a, const int *b, int *c, unsigned n)
{
    __shared__ int rows[16][16], columns[16][16];
    const unsigned x = threadIdx.x, y = threadIdx.y;
    const unsigned row = blockIdx.y * 16 + y, column = blockIdx.x * 16 + x;
    int sum = 0;
    for (unsigned first = 0; first < n; first += 16) {
        rows[y][x] = row < n && first + x < n ? a[row * n + first + x] : 0;
        columns[y][x] = column < n && first + y < n ? b[(first + y) * n + column] : 0;
        __syncthreads();
        for (unsigned k = 0; k < 16; k++)
            sum += rows[y][k] * columns[k][x];
        __syncthreads();
    }
    if (row < n && column < n)
        c[row * n + column] = sum;
}

HIP_TEST(a_tiled_product_is_right)
{
    const size_t n = 150;
    std::vector<int> a(n * n), b(n * n), expected(n * n);
    for (size_t i = 0; i < n * n; i++)
        a[i] = int(i % 17) - 8, b[i] = int(i % 23) - 11;
    for (size_t i = 0; i < n * n; i++)
        for (size_t k = 0; k < n; k++)
            expected[i] += a[i / n * n + k] * b[k * n + i % n];
    OnDevice<int> left(a), right(b), product(n * n);
    multiply<<<dim3(10, 10), dim3(16, 16)>>>(left, right, product, n);
    ck_assert(product.fetch() == expected);
}
