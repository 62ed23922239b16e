/* What we use of NVIDIA's driver API beyond driver.def, declared here so that building needs no
 * toolkit. HGD_X stands for the toolkit's X; a test compares them where the toolkit is present. */
#pragma once

#include <hip/hip_runtime_api.h>
#include <stdint.h>

#define HGD_CUDA_CONSTANTS(X)                                                                      \
    X(CUDA_ERROR_UNSUPPORTED_PTX_VERSION, 222)                                                     \
    X(CUDA_ERROR_HARDWARE_STACK_ERROR, 714)                                                        \
    X(CUDA_ERROR_ILLEGAL_INSTRUCTION, 715)                                                         \
    X(CUDA_ERROR_MISALIGNED_ADDRESS, 716)                                                          \
    X(CUDA_ERROR_INVALID_ADDRESS_SPACE, 717)                                                       \
    X(CUDA_ERROR_INVALID_PC, 718)                                                                  \
    X(CU_MEMORYTYPE_DEVICE, 2)                                                                     \
    X(CU_MEMORYTYPE_UNIFIED, 4)                                                                    \
    X(CU_DEVICE_P2P_ATTRIBUTE_NATIVE_ATOMIC_SUPPORTED, 3)                                          \
    X(CU_DEV_RESOURCE_TYPE_SM, 1)                                                                  \
    X(CU_GREEN_CTX_DEFAULT_STREAM, 1)                                                              \
    X(CU_STREAM_CAPTURE_MODE_RELAXED, 2)                                                           \
    X(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 75)                                            \
    X(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 76)                                            \
    X(CU_LAUNCH_ATTRIBUTE_COOPERATIVE, 2)                                                          \
    X(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, 97)                                   \
    X(CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED, 102)                                \
    X(CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED, 103)

#define HGD_CUDA_CONSTANT(name, value) HGD_##name = (value),
enum {
    HGD_CUDA_CONSTANTS(HGD_CUDA_CONSTANT)
};

/* X(what follows CU_DEVICE_ATTRIBUTE_, its number, the member of hipDeviceProp_t) */
#define HGD_CUDA_PROPERTIES(X)                                                                     \
    X(MAX_THREADS_PER_BLOCK, 1, maxThreadsPerBlock)                                                \
    X(MAX_BLOCK_DIM_X, 2, maxThreadsDim[0])                                                        \
    X(MAX_BLOCK_DIM_Y, 3, maxThreadsDim[1])                                                        \
    X(MAX_BLOCK_DIM_Z, 4, maxThreadsDim[2])                                                        \
    X(MAX_GRID_DIM_X, 5, maxGridSize[0])                                                           \
    X(MAX_GRID_DIM_Y, 6, maxGridSize[1])                                                           \
    X(MAX_GRID_DIM_Z, 7, maxGridSize[2])                                                           \
    X(MAX_SHARED_MEMORY_PER_BLOCK, 8, sharedMemPerBlock)                                           \
    X(TOTAL_CONSTANT_MEMORY, 9, totalConstMem)                                                     \
    X(WARP_SIZE, 10, warpSize)                                                                     \
    X(MAX_PITCH, 11, memPitch)                                                                     \
    X(MAX_REGISTERS_PER_BLOCK, 12, regsPerBlock)                                                   \
    X(CLOCK_RATE, 13, clockRate)                                                                   \
    X(CLOCK_RATE, 13, clockInstructionRate)                                                        \
    X(TEXTURE_ALIGNMENT, 14, textureAlignment)                                                     \
    X(GPU_OVERLAP, 15, deviceOverlap)                                                              \
    X(MULTIPROCESSOR_COUNT, 16, multiProcessorCount)                                               \
    X(KERNEL_EXEC_TIMEOUT, 17, kernelExecTimeoutEnabled)                                           \
    X(INTEGRATED, 18, integrated)                                                                  \
    X(CONCURRENT_KERNELS, 31, concurrentKernels)                                                   \
    X(ECC_ENABLED, 32, ECCEnabled)                                                                 \
    X(PCI_BUS_ID, 33, pciBusID)                                                                    \
    X(PCI_DEVICE_ID, 34, pciDeviceID)                                                              \
    X(MEMORY_CLOCK_RATE, 36, memoryClockRate)                                                      \
    X(GLOBAL_MEMORY_BUS_WIDTH, 37, memoryBusWidth)                                                 \
    X(L2_CACHE_SIZE, 38, l2CacheSize)                                                              \
    X(MAX_THREADS_PER_MULTIPROCESSOR, 39, maxThreadsPerMultiProcessor)                             \
    X(ASYNC_ENGINE_COUNT, 40, asyncEngineCount)                                                    \
    X(PCI_DOMAIN_ID, 50, pciDomainID)                                                              \
    X(TEXTURE_PITCH_ALIGNMENT, 51, texturePitchAlignment)                                          \
    X(COMPUTE_CAPABILITY_MAJOR, 75, major)                                                         \
    X(COMPUTE_CAPABILITY_MINOR, 76, minor)                                                         \
    X(STREAM_PRIORITIES_SUPPORTED, 78, streamPrioritiesSupported)                                  \
    X(GLOBAL_L1_CACHE_SUPPORTED, 79, globalL1CacheSupported)                                       \
    X(LOCAL_L1_CACHE_SUPPORTED, 80, localL1CacheSupported)                                         \
    X(MAX_SHARED_MEMORY_PER_MULTIPROCESSOR, 81, sharedMemPerMultiprocessor)                        \
    X(MAX_SHARED_MEMORY_PER_MULTIPROCESSOR, 81, maxSharedMemoryPerMultiProcessor)                  \
    X(MAX_REGISTERS_PER_MULTIPROCESSOR, 82, regsPerMultiprocessor)                                 \
    X(MULTI_GPU_BOARD, 84, isMultiGpuBoard)                                                        \
    X(MULTI_GPU_BOARD_GROUP_ID, 85, multiGpuBoardGroupID)                                          \
    X(HOST_NATIVE_ATOMIC_SUPPORTED, 86, hostNativeAtomicSupported)                                 \
    X(SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO, 87, singleToDoublePrecisionPerfRatio)                 \
    X(COMPUTE_PREEMPTION_SUPPORTED, 90, computePreemptionSupported)                                \
    X(COOPERATIVE_LAUNCH, 95, cooperativeLaunch)                                                   \
    X(MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, 97, sharedMemPerBlockOptin)                               \
    X(MAX_BLOCKS_PER_MULTIPROCESSOR, 106, maxBlocksPerMultiProcessor)                              \
    X(MAX_ACCESS_POLICY_WINDOW_SIZE, 109, accessPolicyMaxWindowSize)                               \
    X(RESERVED_SHARED_MEMORY_PER_BLOCK, 111, reservedSharedMemPerBlock)

struct hgd_cuda_kernel {
    hipFunction_t function;
    uint32_t grid[3], block[3];
    uint32_t n_shared_bytes;
    void **args, **extra;
    void *library_kernel, *context; /* Read only if there is no `function`. */
};

struct hgd_cuda_side {
    size_t origin[3], level;
    int memory_type;
    const void *host;
    uint64_t address;
    void *array, *reserved;
    size_t pitch, n_slice_rows;
};

struct hgd_cuda_copy {
    struct hgd_cuda_side src, dst;
    size_t width, height, depth;
};

struct hgd_cuda_fill {
    uint64_t address;
    size_t pitch;
    uint32_t value, element_size;
    size_t width, height;
};

union hgd_cuda_node_attribute {
    uint64_t room[8];
    int cooperative;
};

struct hgd_cuda_units {
    uint32_t private[24];
    uint32_t n_units;
    uint32_t rest[11];
};

#define HGD_CUDA_NODE_SITE hipGraphNode_t *, hipGraph_t, const hipGraphNode_t *, size_t

/* X(symbol, parameters) */
#define HGD_CUDA_CALLS(X)                                                                          \
    X(cuGetErrorName, hipError_t, const char **)                                                   \
    X(cuDriverGetVersion, int *)                                                                   \
    X(cuCtxGetDevice, int *)                                                                       \
    X(cuDeviceGetName, char *, int, int)                                                           \
    X(cuDeviceGetUuid_v2, hipUUID *, int)                                                          \
    X(cuDeviceTotalMem_v2, size_t *, int)                                                          \
    X(cuDeviceGetAttribute, int *, int, int)                                                       \
    X(cuDeviceGetP2PAttribute, int *, int, int, int)                                               \
    X(cuDevicePrimaryCtxRetain, void **, int)                                                      \
    X(cuCtxSetCurrent, void *)                                                                     \
    X(cuCtxEnablePeerAccess, void *, unsigned)                                                     \
    X(cuFuncSetAttribute, hipFunction_t, hipFunction_attribute, int)                               \
    X(cuMemcpyAsync, uint64_t, uint64_t, size_t, hipStream_t)                                      \
    X(cuMemcpyDtoDAsync_v2, uint64_t, uint64_t, size_t, hipStream_t)                               \
    X(cuMemcpy3DAsync_v2, const struct hgd_cuda_copy *, hipStream_t)                               \
    X(cuMemsetD2D8Async, uint64_t, size_t, uint8_t, size_t, size_t, hipStream_t)                   \
    X(cuMemsetD2D16Async, uint64_t, size_t, uint16_t, size_t, size_t, hipStream_t)                 \
    X(cuMemsetD2D32Async, uint64_t, size_t, uint32_t, size_t, size_t, hipStream_t)                 \
    X(cuStreamBeginCapture_v2, hipStream_t, int)                                                   \
    X(cuStreamEndCapture, hipStream_t, hipGraph_t *)                                               \
    X(cuStreamDestroy_v2, hipStream_t)                                                             \
    X(cuGraphAddChildGraphNode, HGD_CUDA_NODE_SITE, hipGraph_t)                                    \
    X(cuGraphAddKernelNode_v2, HGD_CUDA_NODE_SITE, const struct hgd_cuda_kernel *)                 \
    X(cuGraphAddMemcpyNode, HGD_CUDA_NODE_SITE, const struct hgd_cuda_copy *, void *)              \
    X(cuGraphAddMemsetNode, HGD_CUDA_NODE_SITE, const struct hgd_cuda_fill *, void *)              \
    X(cuGraphKernelNodeSetAttribute, hipGraphNode_t, int, const union hgd_cuda_node_attribute *)   \
    X(cuGraphExecKernelNodeSetParams_v2, hipGraphExec_t, hipGraphNode_t,                           \
      const struct hgd_cuda_kernel *)                                                              \
    X(cuGraphExecMemcpyNodeSetParams, hipGraphExec_t, hipGraphNode_t,                              \
      const struct hgd_cuda_copy *, void *)                                                        \
    X(cuGraphExecMemsetNodeSetParams, hipGraphExec_t, hipGraphNode_t,                              \
      const struct hgd_cuda_fill *, void *)

/* From CUDA 12.4 on. */
#define HGD_CUDA_GREEN_CALLS(X)                                                                    \
    X(cuDeviceGetDevResource, int, struct hgd_cuda_units *, int)                                   \
    X(cuDevSmResourceSplitByCount, struct hgd_cuda_units *, unsigned *,                            \
      const struct hgd_cuda_units *, struct hgd_cuda_units *, unsigned, unsigned)                  \
    X(cuDevResourceGenerateDesc, void **, struct hgd_cuda_units *, unsigned)                       \
    X(cuGreenCtxCreate, void **, void *, int, unsigned)                                            \
    X(cuCtxFromGreenCtx, void **, void *)
