#include "tools/bench/runtime/runtime.h"

#include "tools/bench/core/client.h"

#include <dlfcn.h>

#define CUDA_ATTRIBUTE_MPS_ENABLED 133

struct hgd_runtime hgd_runtime;
static void *library, *cuda_context;

static void open_library(const char *name)
{
    library = dlopen(name, RTLD_NOW);
    if (!library)
        hgd_client_fail("%s", dlerror());
}

void *hgd_runtime_symbol(const char *symbol)
{
    void *address = symbol ? dlsym(library, symbol) : NULL;
    if (symbol && !address)
        hgd_client_fail("%s", dlerror());
    return address;
}

void hgd_runtime_open_hip(const char *path)
{
    open_library(path);
#define RESOLVE_HIP(name, cuda) hgd_runtime.name = hgd_runtime_symbol(#name);
    HGD_RUNTIME_CALLS(RESOLVE_HIP)
    HGD_CALL(hipInit, 0);
    HGD_CALL(hipModuleLoadData, &hgd_runtime.module, hgd_kernels);
    HGD_CALL(hipStreamCreateWithFlags, &hgd_runtime.stream, hipStreamNonBlocking);
}

void hgd_runtime_enter_thread(void)
{
    if (!cuda_context)
        return;
    hipError_t (*set_current)(void *) = hgd_runtime_symbol("cuCtxSetCurrent");
    hgd_runtime_check("cuCtxSetCurrent", set_current(cuda_context));
}

static void make_context(bool expect_mps)
{
    hipError_t (*get_device)(int *, int) = hgd_runtime_symbol("cuDeviceGet");
    hipError_t (*get_attribute)(int *, int, int) = hgd_runtime_symbol("cuDeviceGetAttribute");
    hipError_t (*retain)(void **, int) = hgd_runtime_symbol("cuDevicePrimaryCtxRetain");

    int device = 0, has_mps = 0;
    hgd_runtime_check("cuDeviceGet", get_device(&device, 0));
    hgd_runtime_check("cuDevicePrimaryCtxRetain", retain(&cuda_context, device));
    hgd_runtime_enter_thread();
    /* A client that cannot reach MPS quietly does without. Old drivers cannot tell. */
    if (!get_attribute(&has_mps, CUDA_ATTRIBUTE_MPS_ENABLED, device) && !has_mps == expect_mps)
        hgd_client_fail("the driver is %s MPS", has_mps ? "using" : "not using");
}

void hgd_runtime_open_cuda(bool expect_mps)
{
    open_library("libcuda.so.1");
#define RESOLVE_CUDA(name, cuda) hgd_runtime.name = hgd_runtime_symbol(cuda);
    HGD_RUNTIME_CALLS(RESOLVE_CUDA)
    HGD_CALL(hipInit, 0);
    make_context(expect_mps);
    HGD_CALL(hipStreamCreateWithFlags, &hgd_runtime.stream, hipStreamNonBlocking);
}

void hgd_runtime_check(const char *call, hipError_t err)
{
    if (!err)
        return;
    const char *name = NULL;
    (void)hgd_runtime.hipDrvGetErrorName(err, &name);
    hgd_client_fail("%s gave %s (%d)", call, name ?: "an error", err);
}

hipFunction_t hgd_runtime_kernel(const char *name)
{
    hipFunction_t kernel = NULL;
    HGD_CALL(hipModuleGetFunction, &kernel, hgd_runtime.module, name);
    return kernel;
}

hipFunction_t hgd_runtime_isolation_kernel(const char *name)
{
    static hipModule_t module;
    if (!module)
        HGD_CALL(hipModuleLoadData, &module, hgd_isolation_kernels);
    hipFunction_t kernel = NULL;
    HGD_CALL(hipModuleGetFunction, &kernel, module, name);
    return kernel;
}

void hgd_runtime_launch(hipFunction_t kernel, unsigned n_blocks, unsigned n_threads, void **args)
{
    HGD_CALL(hipModuleLaunchKernel, kernel, n_blocks, 1, 1, n_threads, 1, 1, 0, hgd_runtime.stream,
             args, NULL);
}

void hgd_runtime_wait(void)
{
    HGD_CALL(hipStreamSynchronize, hgd_runtime.stream);
}

void hgd_runtime_upload(void *device, const void *host, size_t n_bytes)
{
    HGD_CALL(hipMemcpyHtoDAsync, device, (void *)host, n_bytes, hgd_runtime.stream);
    hgd_runtime_wait();
}

void hgd_runtime_download(void *host, const void *device, size_t n_bytes)
{
    HGD_CALL(hipMemcpyDtoHAsync, host, (void *)device, n_bytes, hgd_runtime.stream);
    hgd_runtime_wait();
}

void hgd_runtime_begin_capture(void)
{
    HGD_CALL(hipStreamBeginCapture, hgd_runtime.stream, hipStreamCaptureModeThreadLocal);
}

hipGraph_t hgd_runtime_end_capture(void)
{
    hipGraph_t graph = NULL;
    HGD_CALL(hipStreamEndCapture, hgd_runtime.stream, &graph);
    return graph;
}

hipGraphExec_t hgd_runtime_instantiate(hipGraph_t graph)
{
    hipGraphExec_t exec = NULL;
    HGD_CALL(hipGraphInstantiateWithFlags, &exec, graph, 0);
    HGD_CALL(hipGraphDestroy, graph);
    return exec;
}

void hgd_runtime_replay(hipGraphExec_t exec)
{
    HGD_CALL(hipGraphLaunch, exec, hgd_runtime.stream);
    hgd_runtime_wait();
}
