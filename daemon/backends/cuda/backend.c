/* The back end for NVIDIA GPUs, through the driver API of CUDA 12 or later. */
#include "common/code/cubin.h"
#include "common/util.h"
#include "daemon/backends/cuda/cublas.h"
#include "daemon/backends/cuda/green_context.h"
#include "daemon/backends/cuda/library.h"
#include "daemon/backends/cuda/op.h"
#include "daemon/backends/cuda/own_code.h"
#include "daemon/backends/gpu/common_entries.h"

#include <stdio.h>
#include <stdlib.h>

/* The most hardware queues that the driver will use. So many streams may be busy even with fewer,
 * since kernels that share one can still run side by side, and may wait for each other. */
#define N_CONNECTIONS 32
#define N_DEFAULT_CONNECTIONS 8
/* Kernels read the global timer, which counts nanoseconds. */
#define WALL_CLOCK_KHZ 1000000

static bool plain_memory;

static const char *error_name(hipError_t code)
{
    const char *name = NULL;
    return !hgd_cuda.cuGetErrorName(code, &name) && name ? name : "an unknown error";
}

static hipError_t translate_error(hipError_t code)
{
    switch ((int)code) {
    case HGD_CUDA_ERROR_UNSUPPORTED_PTX_VERSION:
        return hipErrorInvalidKernelFile;
    case HGD_CUDA_ERROR_MISALIGNED_ADDRESS:
    case HGD_CUDA_ERROR_INVALID_ADDRESS_SPACE:
        return hipErrorIllegalAddress;
    case HGD_CUDA_ERROR_HARDWARE_STACK_ERROR:
    case HGD_CUDA_ERROR_ILLEGAL_INSTRUCTION:
    case HGD_CUDA_ERROR_INVALID_PC:
        return hipErrorLaunchFailure;
    default:
        return hipErrorUnknown;
    }
}

static hipError_t context_new(unsigned ordinal, void **context)
{
    return hgd_cuda.cuDevicePrimaryCtxRetain(context, (int)ordinal);
}

static hipError_t enter(const struct hgd_backend_device *dev)
{
    return hgd_cuda.cuCtxSetCurrent(dev->context);
}

static hipError_t enable_peer(const struct hgd_backend_device *peer)
{
    return hgd_cuda.cuCtxEnablePeerAccess(peer->context, 0);
}

/* 0 for what the driver does not know. */
static int attribute(unsigned ordinal, int number)
{
    int value;
    return hgd_cuda.cuDeviceGetAttribute(&value, number, (int)ordinal) ? 0 : value;
}

/* HIP programs do not ask before they use more than 48 KiB. */
static hipError_t allow_all_shared_memory(const struct hgd_backend_device *dev,
                                          hipFunction_t function)
{
    int most = attribute(dev->ordinal, HGD_CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN);
    int n_static = 0;
    hipError_t code =
        hgd_driver.hipFuncGetAttribute(&n_static, HIP_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, function);
    if (code || most <= n_static)
        return code;
    return hgd_cuda.cuFuncSetAttribute(function, HIP_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                                       most - n_static);
}

static const struct hgd_vendor vendor = {
    .name = "CUDA",
    .window_bytes = 1024 * HGD_GIB,
    .max_pitch = INT32_MAX,
    .max_pitched_element_size = 4,
    .launches_whole_graphs = true,
    .updates_cheaply = true,
    .queries_cheaply = true,
    .own_code = HGD_CUDA_OWN_CODE,
    .max_stack_bytes = 511 * HGD_KIB, /* A thread has 512, and the driver keeps a little. */
    .ops = hgd_cuda_ops,
    .error_name = error_name,
    .translate_error = translate_error,
    .context_new = context_new,
    .enter = enter,
    .enable_peer = enable_peer,
    .masked_stream_new = hgd_green_context_stream_new,
    .allow_all_shared_memory = allow_all_shared_memory,
};

static hipError_t start(const struct hgd_backend_options *options, unsigned *n_devices,
                        struct hgd_reason *why)
{
    plain_memory = options->plain_memory;
    hgd_driver_configure(options, "CUDA_DEVICE_MAX_CONNECTIONS", N_DEFAULT_CONNECTIONS,
                         N_CONNECTIONS, N_CONNECTIONS);
    /* All of cuBLAS would hold the device for seconds. Clients' kernels are loaded with their
     * module. */
    setenv("CUDA_MODULE_LOADING", "LAZY", 1);
    setenv("CUDA_MODULE_DATA_LOADING", "EAGER", 1);

    bool is_present = hgd_cuda_has_hardware();
    void *library = NULL;
    hipError_t err = hgd_cuda_load(&library, why);
    if (err)
        return is_present ? err : hipErrorNoDevice;
    hgd_green_context_resolve(library);
    return hgd_driver_start(&vendor, is_present, n_devices, why);
}

static hipError_t describe(unsigned ordinal, struct hgd_device_info *out)
{
    *out = (struct hgd_device_info){
        .wall_clock_khz = WALL_CLOCK_KHZ,
        .n_queues = N_CONNECTIONS,
        .places_memory =
            !plain_memory &&
            attribute(ordinal, HGD_CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED) &&
            attribute(ordinal,
                      HGD_CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED) &&
            hgd_gpu_grain_fits(ordinal),
    };
    hipDeviceProp_t *props = &out->props;
#define READ(name, number, member) props->member = attribute(ordinal, number);
    HGD_CUDA_PROPERTIES(READ)
    snprintf(props->gcnArchName, sizeof props->gcnArchName, "sm_%d%d", props->major, props->minor);
    props->arch = (hipDeviceArch_t){
        .hasGlobalInt32Atomics = 1,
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
        .has3dGrid = 1,
    };
    hgd_gpu_info_complete(out);

    int device = (int)ordinal;
    hipError_t code = hgd_cuda.cuDeviceGetName(props->name, sizeof props->name, device)
                          ?: hgd_cuda.cuDeviceGetUuid_v2(&props->uuid, device)
                          ?: hgd_cuda.cuDeviceTotalMem_v2(&props->totalGlobalMem, device);
    return hgd_driver_check(code, "describe a device");
}

/* Between NVIDIA's GPUs only NVLink carries atomics. PCIe passes a switch or the root. */
static struct hgd_link describe_link(unsigned ordinal, unsigned peer)
{
    int has_atomics = 0;
    (void)hgd_cuda.cuDeviceGetP2PAttribute(
        &has_atomics, HGD_CU_DEVICE_P2P_ATTRIBUTE_NATIVE_ATOMIC_SUPPORTED, (int)ordinal, (int)peer);
    return has_atomics ? (struct hgd_link){ HGD_LINK_XGMI, 1, true }
                       : (struct hgd_link){ HGD_LINK_PCIE, 2, false };
}

static hipError_t compile(struct hgd_backend_device *dev, const struct hgd_image *image,
                          void **binary, size_t *n_bytes, struct hgd_reason *why)
{
    int gpu = 10 * attribute(dev->ordinal, HGD_CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
              attribute(dev->ordinal, HGD_CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
    if (hgd_cubin_choose(image, (unsigned)gpu, hgd_cuda_version(), binary, n_bytes))
        return hipSuccess;
    struct hgd_reason log = { 0 };
    hipError_t code =
        hgd_gpu_enter(dev) ?: hgd_ptx_link(&hgd_cuda.linker, image, binary, n_bytes, &log);
    if (!code)
        return hipSuccess;
    return hgd_fail(why, hgd_driver_failed(code, "compile PTX"), "CUDA refused the PTX (%s): %s",
                    error_name(code), log.text);
}

const struct hgd_backend hgd_backend_cuda = {
    .name = "cuda",
    .takes_turns = true,
    .n_concurrent_processes = 1,
    .time_slice_ns = 2 * HGD_NS_PER_MS,
    .start = start,
    .describe = describe,
    .link = describe_link,
    .partition = hgd_green_context_partition,
    .compile = compile,
    .signal_midway = hgd_gpu_signal_midway,
    .blas_load = hgd_cublas_load,
    .blas_is_cold = hgd_cublas_is_cold,
    .blas_warm = hgd_cublas_warm,
    HGD_GPU_ENTRIES,
};
