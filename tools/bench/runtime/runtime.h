/* A client process's way to the device: HIP, or the CUDA driver, whose calls have the same binary
 * form. So every peer runs the same workloads. Only clients load one. Whatever fails here ends the
 * client, and the benchmark reports why. */
#pragma once

#include "include/hipgraph.h"

#include <stdbool.h>

/* HIP's name, and the CUDA driver's symbol if a workload that is compared needs the call. */
#define HGD_RUNTIME_CALLS(X)                                                                       \
    X(hipInit, "cuInit")                                                                           \
    X(hipDrvGetErrorName, "cuGetErrorName")                                                        \
    X(hipModuleLoad, "cuModuleLoad")                                                               \
    X(hipFuncGetAttribute, "cuFuncGetAttribute")                                                   \
    X(hipModuleLoadData, "cuModuleLoadData")                                                       \
    X(hipModuleGetFunction, "cuModuleGetFunction")                                                 \
    X(hipModuleLaunchKernel, "cuLaunchKernel")                                                     \
    X(hipMalloc, "cuMemAlloc_v2")                                                                  \
    X(hipFree, "cuMemFree_v2")                                                                     \
    X(hipHostMalloc, "cuMemHostAlloc")                                                             \
    X(hipHostFree, "cuMemFreeHost")                                                                \
    X(hipMemcpyHtoDAsync, "cuMemcpyHtoDAsync_v2")                                                  \
    X(hipMemcpyDtoHAsync, "cuMemcpyDtoHAsync_v2")                                                  \
    X(hipMemsetD32Async, "cuMemsetD32Async")                                                       \
    X(hipDeviceSynchronize, "cuCtxSynchronize")                                                    \
    X(hipMemcpyHtoD, "cuMemcpyHtoD_v2")                                                            \
    X(hipMemcpyDtoH, "cuMemcpyDtoH_v2")                                                            \
    X(hipMemsetD8Async, "cuMemsetD8Async")                                                         \
    X(hipMallocManaged, "cuMemAllocManaged")                                                       \
    X(hipMallocAsync, "cuMemAllocAsync")                                                           \
    X(hipFreeAsync, "cuMemFreeAsync")                                                              \
    X(hipHostRegister, "cuMemHostRegister_v2")                                                     \
    X(hipHostUnregister, "cuMemHostUnregister")                                                    \
    X(hipMemGetInfo, "cuMemGetInfo_v2")                                                            \
    X(hipEventCreateWithFlags, "cuEventCreate")                                                    \
    X(hipEventRecord, "cuEventRecord")                                                             \
    X(hipEventSynchronize, "cuEventSynchronize")                                                   \
    X(hipEventElapsedTime, "cuEventElapsedTime")                                                   \
    X(hipEventDestroy, "cuEventDestroy_v2")                                                        \
    X(hipLaunchHostFunc, "cuLaunchHostFunc")                                                       \
    X(hipStreamWaitEvent, "cuStreamWaitEvent")                                                     \
    X(hipStreamDestroy, "cuStreamDestroy_v2")                                                      \
    X(hipStreamCreateWithFlags, "cuStreamCreate")                                                  \
    X(hipStreamSynchronize, "cuStreamSynchronize")                                                 \
    X(hipStreamBeginCapture, "cuStreamBeginCapture_v2")                                            \
    X(hipStreamEndCapture, "cuStreamEndCapture")                                                   \
    X(hipGraphInstantiateWithFlags, "cuGraphInstantiateWithFlags")                                 \
    X(hipGraphLaunch, "cuGraphLaunch")                                                             \
    X(hipGraphExecUpdate, "cuGraphExecUpdate")                                                     \
    X(hipGraphDestroy, "cuGraphDestroy")                                                           \
    X(hipGraphExecDestroy, "cuGraphExecDestroy")                                                   \
    X(hipIpcGetMemHandle, "cuIpcGetMemHandle")                                                     \
    X(hipIpcOpenMemHandle, "cuIpcOpenMemHandle_v2")                                                \
    X(hipIpcCloseMemHandle, "cuIpcCloseMemHandle")                                                 \
    X(hipDeviceGetAttribute, NULL)                                                                 \
    X(hipGetDevicePropertiesR0600, NULL)                                                           \
    X(hipGraphCreate, NULL)                                                                        \
    X(hipGraphAddKernelNode, NULL)                                                                 \
    X(hipGraphClone, NULL)                                                                         \
    X(hipGraphUpload, NULL)

struct hgd_runtime {
#define HGD_DECLARE_CALL(name, cuda) __typeof__(name) *name;
    HGD_RUNTIME_CALLS(HGD_DECLARE_CALL)
#undef HGD_DECLARE_CALL
    hipModule_t module;
    hipStream_t stream; /* Non-blocking; all work goes here. */
};
extern struct hgd_runtime hgd_runtime;

/* The offload bundle that hipgraph-cc made of kernels.hip. */
extern const char hgd_kernels[], hgd_kernels_end[];
/* The same of isolation.hip, which only our own library loads. */
extern const char hgd_isolation_kernels[];

/* Loads the library, opens the first device and loads the kernels. */
void hgd_runtime_open_hip(const char *path);
/* The same, but hgd_cubin_load loads the kernels. Fails unless MPS is in use exactly if that is
 * expected. */
void hgd_runtime_open_cuda(bool expect_mps);
/* For each further thread, before its first call. */
void hgd_runtime_enter_thread(void);
/* A call of the open library that is not in the table. */
void *hgd_runtime_symbol(const char *symbol);

#define HGD_CALL(name, ...) hgd_runtime_check(#name, hgd_runtime.name(__VA_ARGS__))
void hgd_runtime_check(const char *call, hipError_t err);

hipFunction_t hgd_runtime_kernel(const char *name);
/* The first call loads that module. */
hipFunction_t hgd_runtime_isolation_kernel(const char *name);
void hgd_runtime_launch(hipFunction_t kernel, unsigned n_blocks, unsigned n_threads, void **args);
void hgd_runtime_wait(void);
/* These two wait. */
void hgd_runtime_upload(void *device, const void *host, size_t n_bytes);
void hgd_runtime_download(void *host, const void *device, size_t n_bytes);
void hgd_runtime_begin_capture(void);
hipGraph_t hgd_runtime_end_capture(void);
/* Takes the graph. */
hipGraphExec_t hgd_runtime_instantiate(hipGraph_t graph);
void hgd_runtime_replay(hipGraphExec_t exec);
