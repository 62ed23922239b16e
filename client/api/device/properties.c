/* What a program can ask about a device. */
#include "client/api/entry.h"
#include "client/core/hip7.h"
#include "client/device/gpu.h"
#include "common/log.h"
#include "common/util.h"
#include "include/hipgraph.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>

#define FIELD(name, field)                                                                         \
    { hipDeviceAttribute##name, offsetof(hipDeviceProp_t, field),                                  \
      sizeof(((hipDeviceProp_t *)NULL)->field) }

static const struct field {
    hipDeviceAttribute_t attribute;
    uint16_t offset, n_bytes;
} fields[] = {
    FIELD(EccEnabled, ECCEnabled),
    FIELD(AccessPolicyMaxWindowSize, accessPolicyMaxWindowSize),
    FIELD(AsyncEngineCount, asyncEngineCount),
    FIELD(CanMapHostMemory, canMapHostMemory),
    FIELD(CanUseHostPointerForRegisteredMem, canUseHostPointerForRegisteredMem),
    FIELD(ClockRate, clockRate),
    FIELD(ComputeMode, computeMode),
    FIELD(ComputePreemptionSupported, computePreemptionSupported),
    FIELD(ConcurrentKernels, concurrentKernels),
    FIELD(ConcurrentManagedAccess, concurrentManagedAccess),
    FIELD(CooperativeLaunch, cooperativeLaunch),
    FIELD(CooperativeMultiDeviceLaunch, cooperativeMultiDeviceLaunch),
    FIELD(DeviceOverlap, deviceOverlap),
    FIELD(DirectManagedMemAccessFromHost, directManagedMemAccessFromHost),
    FIELD(GlobalL1CacheSupported, globalL1CacheSupported),
    FIELD(HostNativeAtomicSupported, hostNativeAtomicSupported),
    FIELD(Integrated, integrated),
    FIELD(IsMultiGpuBoard, isMultiGpuBoard),
    FIELD(KernelExecTimeout, kernelExecTimeoutEnabled),
    FIELD(L2CacheSize, l2CacheSize),
    FIELD(LocalL1CacheSupported, localL1CacheSupported),
    FIELD(LuidDeviceNodeMask, luidDeviceNodeMask),
    FIELD(ComputeCapabilityMajor, major),
    FIELD(ComputeCapabilityMinor, minor),
    FIELD(ManagedMemory, managedMemory),
    FIELD(MaxBlocksPerMultiProcessor, maxBlocksPerMultiProcessor),
    FIELD(MaxBlockDimX, maxThreadsDim[0]),
    FIELD(MaxBlockDimY, maxThreadsDim[1]),
    FIELD(MaxBlockDimZ, maxThreadsDim[2]),
    FIELD(MaxGridDimX, maxGridSize[0]),
    FIELD(MaxGridDimY, maxGridSize[1]),
    FIELD(MaxGridDimZ, maxGridSize[2]),
    FIELD(MaxSurface1D, maxSurface1D),
    FIELD(MaxSurface1DLayered, maxSurface1DLayered[0]),
    FIELD(MaxSurface2D, maxSurface2D[0]),
    FIELD(MaxSurface2DLayered, maxSurface2DLayered[0]),
    FIELD(MaxSurface3D, maxSurface3D[0]),
    FIELD(MaxSurfaceCubemap, maxSurfaceCubemap),
    FIELD(MaxSurfaceCubemapLayered, maxSurfaceCubemapLayered[0]),
    FIELD(MaxTexture1DWidth, maxTexture1D),
    FIELD(MaxTexture1DLayered, maxTexture1DLayered[0]),
    FIELD(MaxTexture1DLinear, maxTexture1DLinear),
    FIELD(MaxTexture1DMipmap, maxTexture1DMipmap),
    FIELD(MaxTexture2DWidth, maxTexture2D[0]),
    FIELD(MaxTexture2DHeight, maxTexture2D[1]),
    FIELD(MaxTexture2DGather, maxTexture2DGather[0]),
    FIELD(MaxTexture2DLayered, maxTexture2DLayered[0]),
    FIELD(MaxTexture2DLinear, maxTexture2DLinear[0]),
    FIELD(MaxTexture2DMipmap, maxTexture2DMipmap[0]),
    FIELD(MaxTexture3DWidth, maxTexture3D[0]),
    FIELD(MaxTexture3DHeight, maxTexture3D[1]),
    FIELD(MaxTexture3DDepth, maxTexture3D[2]),
    FIELD(MaxTexture3DAlt, maxTexture3DAlt[0]),
    FIELD(MaxTextureCubemap, maxTextureCubemap),
    FIELD(MaxTextureCubemapLayered, maxTextureCubemapLayered[0]),
    FIELD(MaxThreadsDim, maxThreadsDim[0]),
    FIELD(MaxThreadsPerBlock, maxThreadsPerBlock),
    FIELD(MaxThreadsPerMultiProcessor, maxThreadsPerMultiProcessor),
    FIELD(MaxPitch, memPitch),
    FIELD(MemoryBusWidth, memoryBusWidth),
    FIELD(MemoryClockRate, memoryClockRate),
    FIELD(MultiGpuBoardGroupID, multiGpuBoardGroupID),
    FIELD(MultiprocessorCount, multiProcessorCount),
    FIELD(PageableMemoryAccess, pageableMemoryAccess),
    FIELD(PageableMemoryAccessUsesHostPageTables, pageableMemoryAccessUsesHostPageTables),
    FIELD(PciBusId, pciBusID),
    FIELD(PciDeviceId, pciDeviceID),
    FIELD(PciDomainID, pciDomainID),
    FIELD(PersistingL2CacheMaxSize, persistingL2CacheMaxSize),
    FIELD(MaxRegistersPerBlock, regsPerBlock),
    FIELD(MaxRegistersPerMultiprocessor, regsPerMultiprocessor),
    FIELD(ReservedSharedMemPerBlock, reservedSharedMemPerBlock),
    FIELD(MaxSharedMemoryPerBlock, sharedMemPerBlock),
    FIELD(SharedMemPerBlockOptin, sharedMemPerBlockOptin),
    FIELD(SharedMemPerMultiprocessor, sharedMemPerMultiprocessor),
    FIELD(SingleToDoublePrecisionPerfRatio, singleToDoublePrecisionPerfRatio),
    FIELD(StreamPrioritiesSupported, streamPrioritiesSupported),
    FIELD(SurfaceAlignment, surfaceAlignment),
    FIELD(TccDriver, tccDriver),
    FIELD(TextureAlignment, textureAlignment),
    FIELD(TexturePitchAlignment, texturePitchAlignment),
    FIELD(TotalConstantMemory, totalConstMem),
    FIELD(TotalGlobalMem, totalGlobalMem),
    FIELD(UnifiedAddressing, unifiedAddressing),
    FIELD(WarpSize, warpSize),
    FIELD(MemoryPoolsSupported, memoryPoolsSupported),
    FIELD(HostRegisterSupported, hostRegisterSupported),
    FIELD(MemoryPoolSupportedHandleTypes, memoryPoolSupportedHandleTypes),
    FIELD(ClockInstructionRate, clockInstructionRate),
    FIELD(MaxSharedMemoryPerMultiprocessor, maxSharedMemoryPerMultiProcessor),
    FIELD(CooperativeMultiDeviceUnmatchedFunc, cooperativeMultiDeviceUnmatchedFunc),
    FIELD(CooperativeMultiDeviceUnmatchedGridDim, cooperativeMultiDeviceUnmatchedGridDim),
    FIELD(CooperativeMultiDeviceUnmatchedBlockDim, cooperativeMultiDeviceUnmatchedBlockDim),
    FIELD(CooperativeMultiDeviceUnmatchedSharedMem, cooperativeMultiDeviceUnmatchedSharedMem),
    FIELD(IsLargeBar, isLargeBar),
    FIELD(AsicRevision, asicRevision),
    FIELD(PhysicalMultiProcessorCount, multiProcessorCount),
};

/* A size that an int cannot hold is given as the largest that it can. */
static int read_field(const hipDeviceProp_t *props, const struct field *field)
{
    const void *place = (const char *)props + field->offset;
    if (field->n_bytes == sizeof(int))
        return *(const int *)place;
    return (int)HGD_MIN(*(const size_t *)place, (size_t)INT_MAX);
}

/* For a device whose driver does not know the attribute. */
static hipError_t infer_attribute(int *out, int number, const hipDeviceProp_t *props)
{
    bool is_amd = hgd_target_is_amd(props->gcnArchName);
    bool has_chiplets = is_amd && props->major == 9 && props->minor >= 4; /* gfx942 and later */
    switch (number) {
    case HGD_ATTRIBUTE_HOST_NUMA_ID:
    case HGD_ATTRIBUTE_PCI_CHIP_ID:
    case HGD_ATTRIBUTE_EXPERT_SCHEDULING:
        return HGD_GIVE(out, 0);
    case HGD_ATTRIBUTE_MAX_VGPRS:
        /* From gfx90a on, Instinct GPUs count their accumulation registers too. */
        return HGD_GIVE(out, !is_amd                                                         ? 255
                             : has_chiplets || strncmp(props->gcnArchName, "gfx90a", 6) == 0 ? 512
                                                                                             : 256);
    case HGD_ATTRIBUTE_N_XCCS:
        if (!has_chiplets)
            return HGD_GIVE(out, 1);
        hgd_log(
            "the daemon's ROCm is too old to tell hipDeviceAttributeNumberOfXccs: give it ROCm 7");
        return hipErrorInvalidValue;
    default:
        return hipErrorInvalidValue;
    }
}

static hipError_t get_new_attribute(int *out, int number, const struct hgd_gpu *gpu)
{
    /* These promise calls that are not supported. */
    if (number == HGD_ATTRIBUTE_DMA_BUF || number == HGD_ATTRIBUTE_RDMA_WITH_VIRTUAL_MEMORY ||
        number == HGD_ATTRIBUTE_FABRIC_HANDLES || number == HGD_ATTRIBUTE_N_PREFETCH_REGIONS)
        return HGD_GIVE(out, 0);
    for (size_t i = 0; i < gpu->n_attributes; i++)
        if (gpu->attribute_numbers[i] == (uint32_t)number)
            return HGD_GIVE(out, gpu->attribute_values[i]);
    return infer_attribute(out, number, &gpu->props);
}

static hipError_t get_attribute(int *out, hipDeviceAttribute_t attribute, const struct hgd_gpu *gpu)
{
    switch (attribute) {
    case hipDeviceAttributeWallClockRate:
        return HGD_GIVE(out, (int)gpu->wall_clock_khz);
    case hipDeviceAttributeVirtualMemoryManagementSupported:
        return HGD_GIVE(out, gpu->places_memory);
    case hipDeviceAttributeCanUseStreamWaitValue:
    case hipDeviceAttributeFineGrainSupport:
        return HGD_GIVE(out, 1);
    case hipDeviceAttributeImageSupport:
        return HGD_GIVE(out, 0);
    /* The answer to these is a pointer, to a register that only the worker can reach. */
    case hipDeviceAttributeHdpMemFlushCntl:
    case hipDeviceAttributeHdpRegFlushCntl:
        return HGD_GIVE((void **)out, NULL);
    default:
        for (size_t i = 0; i < HGD_COUNT(fields); i++)
            if (fields[i].attribute == attribute)
                return HGD_GIVE(out, read_field(&gpu->presented, &fields[i]));
        return get_new_attribute(out, (int)attribute, gpu);
    }
}

/* An entry point's body, in which `gpu` is the device that the program names. */
#define ABOUT(id, call)                                                                            \
    HGD_API(({                                                                                     \
        const struct hgd_gpu *gpu = hgd_gpu_get(id);                                               \
        gpu ? (call) : hipErrorInvalidDevice;                                                      \
    }))

hipError_t hipDeviceGetAttribute(int *out, hipDeviceAttribute_t attribute, int id)
{
    return ABOUT(id, get_attribute(out, attribute, gpu));
}

hipError_t hipGetDevicePropertiesR0600(hipDeviceProp_t *out, int id)
{
    return ABOUT(id, HGD_GIVE(out, gpu->presented));
}

hipError_t hipgraph_device_target(const char **out, int id)
{
    return ABOUT(id, HGD_GIVE(out, (const char *)gpu->props.gcnArchName));
}

hipError_t hipDeviceTotalMem(size_t *out, hipDevice_t id)
{
    return ABOUT(id, HGD_GIVE(out, gpu->props.totalGlobalMem));
}

hipError_t hipDeviceGetUuid(hipUUID *out, hipDevice_t id)
{
    return ABOUT(id, HGD_GIVE(out, gpu->props.uuid));
}

hipError_t hipDeviceComputeCapability(int *major, int *minor, hipDevice_t id)
{
    return ABOUT(id,
                 HGD_GIVE(major, gpu->presented.major) ?: HGD_GIVE(minor, gpu->presented.minor));
}

static hipError_t get_name(char *out, int length, const struct hgd_gpu *gpu)
{
    if (!out || length <= 0)
        return hipErrorInvalidValue;
    snprintf(out, (size_t)length, "%s", gpu->props.name);
    return hipSuccess;
}

hipError_t hipDeviceGetName(char *out, int length, hipDevice_t id)
{
    return ABOUT(id, get_name(out, length, gpu));
}

static hipError_t get_bus_id(char *out, int length, const hipDeviceProp_t *props)
{
    bool fits = out && length > 0 &&
                snprintf(out, (size_t)length, "%04x:%02x:%02x.0", (unsigned)props->pciDomainID,
                         (unsigned)props->pciBusID, (unsigned)props->pciDeviceID) < length;
    return fits ? hipSuccess : hipErrorInvalidValue;
}

hipError_t hipDeviceGetPCIBusId(char *out, int length, int id)
{
    return ABOUT(id, get_bus_id(out, length, &gpu->props));
}

static hipError_t find_by_bus_id(int *out, const char *text)
{
    unsigned domain, bus, device;
    /* NOLINTNEXTLINE(cert-err34-c): a number that is out of range matches no device. */
    if (!text || sscanf(text, "%8x:%2x:%2x", &domain, &bus, &device) != 3)
        return hipErrorInvalidValue;
    for (int id = 0; id < hgd_gpu_count(); id++) {
        const hipDeviceProp_t *props = &hgd_gpu_get(id)->props;
        if (props->pciDomainID == (int)domain && props->pciBusID == (int)bus &&
            props->pciDeviceID == (int)device)
            return HGD_GIVE(out, id);
    }
    return hipErrorInvalidValue;
}

hipError_t hipDeviceGetByPCIBusId(int *out, const char *text)
{
    return HGD_API(find_by_bus_id(out, text));
}

/* How many of the wanted properties the device has at least as much of. */
static int count_matches(const hipDeviceProp_t *props, const hipDeviceProp_t *wanted)
{
    int n = props->totalGlobalMem >= wanted->totalGlobalMem;
    for (size_t i = 0; i < HGD_COUNT(fields); i++)
        n += read_field(props, &fields[i]) >= read_field(wanted, &fields[i]);
    return n;
}

static hipError_t choose(int *out, const hipDeviceProp_t *wanted)
{
    if (!wanted)
        return hipErrorInvalidValue;
    int best = 0;
    for (int id = 1; id < hgd_gpu_count(); id++)
        if (count_matches(&hgd_gpu_get(id)->presented, wanted) >
            count_matches(&hgd_gpu_get(best)->presented, wanted))
            best = id;
    return HGD_GIVE(out, best);
}

hipError_t hipChooseDeviceR0600(int *out, const hipDeviceProp_t *wanted)
{
    return HGD_API(choose(out, wanted));
}
