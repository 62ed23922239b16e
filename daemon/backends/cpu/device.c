#include "daemon/backends/cpu/device.h"

#include "common/cpu_kernel_abi.h"
#include "common/util.h"

#include <cpuid.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <uv.h>

#define MIN_QUEUES 32U
#define MAX_STACK_BYTES (8 * HGD_MIB)

const struct hgd_backend_options *hgd_cpu_options;
unsigned hgd_cpu_n_cores;
static struct hgd_backend_device *devices;

/* A quarter is left for the programs themselves. */
static uint64_t usable_bytes(void)
{
    uint64_t n_bytes = uv_get_total_memory();
    uint64_t limit = uv_get_constrained_memory();
    return (limit > 0 ? HGD_MIN(n_bytes, limit) : n_bytes) / 4 * 3;
}

hipError_t hgd_cpu_devices_init(const struct hgd_backend_options *options, unsigned *n_devices,
                                struct hgd_reason *why)
{
    unsigned n = HGD_MAX(options->n_cpu_devices, 1U);
    hgd_cpu_options = options;
    hgd_cpu_n_cores = hgd_n_cores();
    devices = calloc(n, sizeof *devices);
    if (!devices)
        return hgd_fail(why, hipErrorOutOfMemory, "there is no memory for %u devices", n);
    uint64_t n_bytes =
        (options->n_cpu_bytes ?: usable_bytes() / n) / HGD_BACKEND_GRAIN * HGD_BACKEND_GRAIN;
    for (unsigned i = 0; i < n; i++)
        devices[i] = (struct hgd_backend_device){ .ordinal = i,
                                                  .n_bytes = n_bytes,
                                                  .n_free_bytes = n_bytes,
                                                  .n_stack_bytes = HGD_CPU_STACK_BYTES };
    *n_devices = n;
    return hipSuccess;
}

static void name_processor(char *name, size_t n_bytes)
{
    unsigned words[13] = { 0 };
    for (unsigned i = 0; i < 3; i++)
        __get_cpuid(0x80000002 + i, &words[4 * i], &words[4 * i + 1], &words[4 * i + 2],
                    &words[4 * i + 3]);
    const char *brand = (const char *)words;
    brand += strspn(brand, " ");
    size_t length = strlen(brand);
    while (length > 0 && brand[length - 1] == ' ')
        length--;
    snprintf(name, n_bytes, "CPU%s%.*s", length ? ": " : "", (int)length, brand);
}

hipError_t hgd_cpu_describe(unsigned ordinal, struct hgd_device_info *out)
{
    /* All of it goes to clients, padding included. */
    static const hipDeviceProp_t common = {
        .gcnArchName = HGD_CPU_TARGET,
        .warpSize = HGD_CPU_WARP_SIZE,
        .maxThreadsPerBlock = HGD_CPU_MAX_THREADS,
        .maxThreadsDim = { HGD_CPU_MAX_THREADS, HGD_CPU_MAX_THREADS, HGD_CPU_MAX_THREADS },
        .maxGridSize = { INT_MAX, 65536, 65536 },
        .maxThreadsPerMultiProcessor = HGD_CPU_THREADS_PER_CORE,
        .maxBlocksPerMultiProcessor = HGD_CPU_BLOCKS_PER_CORE,
        .sharedMemPerBlock = HGD_CPU_MAX_SHARED_BYTES,
        .sharedMemPerBlockOptin = HGD_CPU_MAX_SHARED_BYTES,
        .sharedMemPerMultiprocessor = HGD_CPU_MAX_SHARED_BYTES,
        .maxSharedMemoryPerMultiProcessor = HGD_CPU_MAX_SHARED_BYTES,
        .regsPerBlock = 65536,
        .regsPerMultiprocessor = 65536,
        .totalConstMem = INT_MAX,
        .memPitch = INT_MAX,
        .textureAlignment = 256,
        .texturePitchAlignment = 256,
        .clockRate = HGD_CPU_CLOCK_KHZ,
        .clockInstructionRate = HGD_CPU_CLOCK_KHZ,
        /* Nominal: programs divide by them, and the system does not tell. */
        .memoryClockRate = 1600000,
        .memoryBusWidth = 128,
        .singleToDoublePrecisionPerfRatio = 2,
        .deviceOverlap = 1,
        .asyncEngineCount = 2,
        .concurrentKernels = 1,
        .canMapHostMemory = 1,
        .unifiedAddressing = 1,
        .hostRegisterSupported = 1,
        .memoryPoolsSupported = 1,
        .managedMemory = 1,
        .concurrentManagedAccess = 1,
        .directManagedMemAccessFromHost = 1,
        .hostNativeAtomicSupported = 1,
        .cooperativeLaunch = 1,
        .streamPrioritiesSupported = 1,
        .computePreemptionSupported = 1,
        .globalL1CacheSupported = 1,
        .localL1CacheSupported = 1,
        .arch = { .hasGlobalInt32Atomics = 1,
                  .hasGlobalFloatAtomicExch = 1,
                  .hasSharedInt32Atomics = 1,
                  .hasSharedFloatAtomicExch = 1,
                  .hasFloatAtomicAdd = 1,
                  .hasGlobalInt64Atomics = 1,
                  .hasSharedInt64Atomics = 1,
                  .hasDoubles = 1,
                  .hasWarpVote = 1,
                  .hasWarpBallot = 1,
                  .hasWarpShuffle = 1,
                  .hasThreadFenceSystem = 1,
                  .has3dGrid = 1 },
    };
    hipDeviceProp_t *props = memcpy(&out->props, &common, sizeof common);
    name_processor(props->name, sizeof props->name);
    snprintf(props->uuid.bytes, sizeof props->uuid.bytes, "cpu-%011u", ordinal);
    props->pciBusID = (int)ordinal;
    props->totalGlobalMem = devices[ordinal].n_bytes;
    props->multiProcessorCount = (int)hgd_cpu_n_cores;
    props->l2CacheSize = (int)HGD_MAX(sysconf(_SC_LEVEL2_CACHE_SIZE), 0);
    out->wall_clock_khz = HGD_CPU_CLOCK_KHZ;
    out->n_queues = HGD_MAX(MIN_QUEUES, 2 * hgd_cpu_n_cores);
    out->places_memory = !hgd_cpu_options->plain_memory;
    /* A block's threads use one stack. */
    out->n_stack_threads = (uint64_t)hgd_cpu_n_cores * HGD_CPU_BLOCKS_PER_CORE;
    out->max_stack_bytes = MAX_STACK_BYTES;
    return hipSuccess;
}

bool hgd_cpu_reaches(unsigned ordinal, unsigned peer)
{
    return ordinal != peer;
}

hipError_t hgd_cpu_open(unsigned ordinal, struct hgd_backend_device **out)
{
    *out = &devices[ordinal];
    return hipSuccess;
}

hipError_t hgd_cpu_set_stack(struct hgd_backend_device *dev, uint64_t n_thread_bytes)
{
    if (n_thread_bytes > MAX_STACK_BYTES)
        return hipErrorInvalidValue;
    dev->n_stack_bytes = HGD_MAX(hgd_align_up(n_thread_bytes, 4 * HGD_KIB), HGD_CPU_STACK_BYTES);
    return hipSuccess;
}
