// The checks of cu_mask.c.
#include "include/hipgraph.h"
#include "tests/rig/kernels.hh"

#include <cstring>
#include <set>

extern "C" void rig_skip(const char *reason);

static hipDeviceProp_t props;

static std::vector<uint32_t> first_units(int n)
{
    std::vector<uint32_t> mask((props.multiProcessorCount + 31) / 32);
    for (int i = 0; i < n; i++)
        mask[i / 32] |= 1U << i % 32;
    return mask;
}

static hipStream_t new_stream(const std::vector<uint32_t> &mask)
{
    hipStream_t stream;
    ck_ok(hipExtStreamCreateWithCUMask(&stream, mask.size(), mask.data()));
    return stream;
}

static std::vector<uint32_t> mask_of(hipStream_t stream)
{
    std::vector<uint32_t> mask = first_units(0);
    ck_ok(hipExtStreamGetCUMask(stream, mask.size(), mask.data()));
    return mask;
}

HIP_TEST(mask_reads_back_within_the_device)
{
    ck_ok(hipGetDeviceProperties(&props, 0));
    std::vector<uint32_t> all = first_units(props.multiProcessorCount);
    hipStream_t stream = new_stream(first_units(1));
    ck_assert(mask_of(stream) == first_units(1));
    ck_ok(hipStreamDestroy(stream));
    ck_ok(hipStreamCreate(&stream));
    ck_assert(mask_of(stream) == all);
    ck_assert(mask_of(new_stream(first_units(0))) == all);
    ck_assert(mask_of(new_stream(std::vector<uint32_t>(100, ~0U))) == all);
}

// Notes each block's unit, and the most blocks that ran at once.
__global__ void survey(unsigned *units, unsigned *counts, unsigned seed)
{
    atomicMax(&counts[1], atomicAdd(&counts[0], 1) + 1);
    for (int i = 0; i < 100000; i++)
        seed = seed * seed + 1;
    units[blockIdx.x] = __smid();
    atomicAdd(&counts[2], seed);
    atomicSub(&counts[0], 1);
}

HIP_TEST(masked_stream_keeps_to_its_units)
{
    ck_ok(hipGetDeviceProperties(&props, 0));
    if (props.multiProcessorCount < 2)
        rig_skip("the device has one compute unit");
    const char *target;
    ck_ok(hipgraph_device_target(&target, 0));
    bool is_cpu = strcmp(target, "x86-64") == 0;
    unsigned n_units = props.multiProcessorCount / 2, n_blocks = 64 * props.multiProcessorCount;
    hipStream_t stream = new_stream(first_units(n_units));
    OnDevice<unsigned> units(n_blocks), counts(3);
    hipEvent_t start, stop;
    ck_ok(hipEventCreate(&start));
    ck_ok(hipEventCreate(&stop));
    ck_ok(hipEventRecord(start, stream));
    ck_ok(hipMemsetAsync(counts, 0, 3 * sizeof(unsigned), stream));
    survey<<<n_blocks, 1, 0, stream>>>(units, counts, 3);
    ck_ok(hipEventRecord(stop, stream));
    std::vector<unsigned> found = units.fetch();
    if (!is_cpu)
        ck_assert_uint_lt(std::set<unsigned>(found.begin(), found.end()).size(), n_units + 8);
    float ms;
    ck_ok(hipEventElapsedTime(&ms, start, stop));
    ck_assert_float_gt(ms, 0);
    unsigned sum = counts.fetch()[2];

    hipGraph_t graph;
    hipGraphExec_t exec;
    ck_ok(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
    survey<<<n_blocks, 1, 0, stream>>>(units, counts, 3);
    ck_ok(hipStreamEndCapture(stream, &graph));
    ck_ok(hipGraphInstantiateWithFlags(&exec, graph, 0));
    ck_ok(hipGraphLaunch(exec, stream));
    ck_assert_uint_eq(counts.fetch()[2], 2 * sum);
    if (is_cpu)
        ck_assert_uint_le(counts.fetch()[1], n_units);
}
