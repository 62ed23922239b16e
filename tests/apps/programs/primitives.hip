// Sorts, scans and reductions of rocPRIM, hipCUB and rocThrust, against the standard library's.
#include "tests/apps/programs/verdict.hh"

#include <hipcub/hipcub.hpp>
#include <rocprim/rocprim.hpp>
#include <thrust/device_vector.h>
#include <thrust/reduce.h>
#include <thrust/scan.h>
#include <thrust/sort.h>

#include <algorithm>
#include <numeric>
#include <random>
#include <vector>

static Verdict verdict;

template <typename T> struct Case {
    std::vector<T> given, sorted, sums;
    thrust::device_vector<T> input, output;
    const T *in;
    T *out;
    size_t n;

    explicit Case(size_t count) : given(count), sums(count), output(count), n(count)
    {
        std::mt19937 random(count);
        for (T &value : given)
            value = static_cast<T>(random() % 2001) - 1000;
        sorted = given;
        std::sort(sorted.begin(), sorted.end());
        std::partial_sum(given.begin(), given.end(), sums.begin());
        input = given;
        in = input.data().get();
        out = output.data().get();
    }

    void check(const char *what, const std::vector<T> &wanted)
    {
        std::vector<T> got(wanted.size());
        thrust::copy_n(output.begin(), got.size(), got.begin());
        verdict.check(got == wanted, what, n);
        thrust::fill(output.begin(), output.end(), 0);
    }

    // The first call asks how much room the second needs.
    template <typename Call> void run(const char *what, const std::vector<T> &wanted, Call call)
    {
        size_t n_bytes = 0;
        verdict.check(call(nullptr, n_bytes) == hipSuccess, what, n);
        thrust::device_vector<char> room(n_bytes);
        verdict.check(call(room.data().get(), n_bytes) == hipSuccess, what, n);
        check(what, wanted);
    }
};

#define RUN(wanted, function, ...)                                                                 \
    c.run(#function, wanted,                                                                       \
          [&](void *room, size_t &n_bytes) { return function(room, n_bytes, __VA_ARGS__); })

template <typename T> static void check_all(size_t n)
{
    Case<T> c(n);
    const std::vector<T> total{ c.sums.back() };
    RUN(c.sorted, rocprim::radix_sort_keys, c.in, c.out, n);
    RUN(c.sorted, rocprim::merge_sort, c.in, c.out, n);
    RUN(c.sums, rocprim::inclusive_scan, c.in, c.out, n, rocprim::plus<T>());
    RUN(total, rocprim::reduce, c.in, c.out, n, rocprim::plus<T>());

    const hipcub::CacheModifiedInputIterator<hipcub::LOAD_CG, T> uncached(const_cast<T *>(c.in));
    RUN(c.sorted, hipcub::DeviceRadixSort::SortKeys, c.in, c.out, n);
    RUN(c.sums, hipcub::DeviceScan::InclusiveSum, c.in, c.out, n);
    RUN(total, hipcub::DeviceReduce::Sum, uncached, c.out, n);

    c.output = c.input;
    thrust::sort(c.output.begin(), c.output.end());
    c.check("thrust::sort", c.sorted);
    thrust::inclusive_scan(c.input.begin(), c.input.end(), c.output.begin());
    c.check("thrust::inclusive_scan", c.sums);
    verdict.check(thrust::reduce(c.input.begin(), c.input.end()) == total[0], "thrust::reduce", n);
}

int main()
{
    for (size_t n : { 1, 1000, 70001, 1500000 }) {
        check_all<int>(n);
        check_all<double>(n);
    }
    return verdict.finish();
}
