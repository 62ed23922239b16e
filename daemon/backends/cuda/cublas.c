#include "daemon/backends/cuda/cublas.h"

#include "common/log.h"
#include "common/util.h"
#include "daemon/backends/cuda/cublas_api.h"
#include "daemon/backends/cuda/library.h"
#include "daemon/backends/gpu/device.h"
#include "proto/protocol.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <uthash.h>

/* A shape that is forgotten is only warmed again. */
#define N_SHAPES 65536
#define N_PROBES 8
/* cuBLAS chooses kernels by alignment up to this. */
#define MAX_ALIGNMENT 256

static struct {
#define DECLARE(name, ...) int (*(name))(__VA_ARGS__);
    HGD_CUBLAS_CALLS(DECLARE)
} cublas;

static pthread_mutex_t load_lock = PTHREAD_MUTEX_INITIALIZER;
static bool is_loaded;

/* By ordinal. They are made while the device is held, and last as long as the process. */
static struct {
    void *for_streams; /* The dispatcher's. */
    void *for_capture;
} handles[HGD_MAX_DEVICES];
static pthread_mutex_t capture_lock = PTHREAD_MUTEX_INITIALIZER;

/* Each is stored after its device's handles, and hgd_cublas_is_cold loads it before those are used.
 */
static _Atomic uint64_t warm_shapes[N_SHAPES];

/* The newest that the driver can run. */
static hipError_t load(struct hgd_reason *why)
{
    static const struct hgd_symbol symbols[] = {
#define LIST(name, ...) { #name, (void *)&cublas.name },
        HGD_CUBLAS_CALLS(LIST)
    };
    int newest = HGD_MAX((int)hgd_cuda_version(), 12);
    for (int major = newest; major >= 12; major--) {
        char path[64];
        int n = snprintf(path, sizeof path, "/usr/local/cuda/lib64/");
        snprintf(path + n, sizeof path - (size_t)n, "libcublas.so.%d", major);
        void *library = dlopen(path + n, RTLD_LAZY) ?: dlopen(path, RTLD_LAZY);
        if (library)
            return hgd_symbols_resolve(library, symbols, HGD_COUNT(symbols), why);
    }
    return hgd_fail(why, hipErrorSharedObjectInitFailed,
                    "BLAS on an NVIDIA GPU needs cuBLAS, of CUDA 12 to %d, on the daemon's "
                    "machine: %s",
                    newest, dlerror());
}

hipError_t hgd_cublas_load(struct hgd_reason *why)
{
    pthread_mutex_lock(&load_lock);
    hipError_t err = is_loaded ? hipSuccess : load(why);
    is_loaded = !err;
    pthread_mutex_unlock(&load_lock);
    return err;
}

static hipError_t translate(int status)
{
    if (status == 0)
        return hipSuccess;
    hgd_log("cuBLAS refused a call with status %d", status);
    return status == HGD_CUBLAS_STATUS_ALLOC_FAILED ? hipErrorOutOfMemory : hipErrorLaunchFailure;
}

static int transpose(const struct hgd_blas_op *op, enum hgd_blas_flag flag)
{
    return op->flags & flag ? HGD_CUBLAS_OP_T : HGD_CUBLAS_OP_N;
}

static const void *scalar(const struct hgd_blas_op *op, const uint64_t *field)
{
    return op->flags & HGD_BLAS_DEVICE_SCALARS ? hgd_pointer(*field) : field;
}

static int multiply(void *handle, const struct hgd_blas_op *op)
{
    hipDataType type = hgd_blas_types[op->precision].compute;
    int compute = type == HIP_R_64F ? HGD_CUBLAS_COMPUTE_64F : HGD_CUBLAS_COMPUTE_32F;
    if (type == HIP_R_16F)
        compute = HGD_CUBLAS_COMPUTE_16F;
    const void *beta = scalar(op, &op->beta);
#define PRODUCT                                                                                    \
    handle, transpose(op, HGD_BLAS_TRANSPOSE_A), transpose(op, HGD_BLAS_TRANSPOSE_B), op->m,       \
        op->n, op->k, scalar(op, &op->alpha)
#define MATRIX(which)                                                                              \
    hgd_pointer(op->address[HGD_BLAS_##which]), hgd_blas_op_type(op, HGD_BLAS_##which),            \
        op->ld[HGD_BLAS_##which]
#define STRIDED(which) MATRIX(which), op->stride[HGD_BLAS_##which]
    if (op->flags & HGD_BLAS_ARRAYS)
        return cublas.cublasGemmBatchedEx(PRODUCT, MATRIX(A), MATRIX(B), beta, MATRIX(C), op->count,
                                          compute, HGD_CUBLAS_GEMM_DEFAULT);
    if (op->count > 1)
        return cublas.cublasGemmStridedBatchedEx(PRODUCT, STRIDED(A), STRIDED(B), beta, STRIDED(C),
                                                 op->count, compute, HGD_CUBLAS_GEMM_DEFAULT);
    return cublas.cublasGemmEx(PRODUCT, MATRIX(A), MATRIX(B), beta, MATRIX(C), compute,
                               HGD_CUBLAS_GEMM_DEFAULT);
}

static int solve(void *handle, const struct hgd_blas_op *op)
{
    int side = op->flags & HGD_BLAS_RIGHT ? HGD_CUBLAS_SIDE_RIGHT : HGD_CUBLAS_SIDE_LEFT;
    int half = op->flags & HGD_BLAS_UPPER ? HGD_CUBLAS_FILL_MODE_UPPER : HGD_CUBLAS_FILL_MODE_LOWER;
    int diagonal =
        op->flags & HGD_BLAS_UNIT_DIAGONAL ? HGD_CUBLAS_DIAG_UNIT : HGD_CUBLAS_DIAG_NON_UNIT;
    bool is_double = op->precision == HGD_BLAS_F64;
#define SOLVE                                                                                      \
    handle, side, half, transpose(op, HGD_BLAS_TRANSPOSE_A), diagonal, op->m, op->n,               \
        scalar(op, &op->alpha), hgd_pointer(op->address[HGD_BLAS_A]), op->ld[HGD_BLAS_A],          \
        hgd_pointer(op->address[HGD_BLAS_C]), op->ld[HGD_BLAS_C]
    if (op->flags & HGD_BLAS_ARRAYS)
        return (is_double ? cublas.cublasDtrsmBatched : cublas.cublasStrsmBatched)(SOLVE,
                                                                                   op->count);
    return (is_double ? cublas.cublasDtrsm_v2 : cublas.cublasStrsm_v2)(SOLVE);
}

/* Setting a stream gives the handle its own workspace again. */
static hipError_t call(void *handle, hipStream_t stream, bool has_workspace,
                       const struct hgd_blas_op *op)
{
    if (!handle)
        return hipErrorSharedObjectInitFailed;
    /* With none, cuBLAS 13 launches kernels for ever if the triangle has over 64 rows. */
    if (!has_workspace && op->routine == HGD_BLAS_TRSM && op->flags & HGD_BLAS_ARRAYS)
        return hipErrorNotSupported;
    int mode = op->flags & HGD_BLAS_DEVICE_SCALARS ? HGD_CUBLAS_POINTER_MODE_DEVICE
                                                   : HGD_CUBLAS_POINTER_MODE_HOST;
    int status = cublas.cublasSetStream_v2(handle, stream);
    if (!status && !has_workspace)
        status = cublas.cublasSetWorkspace_v2(handle, NULL, 0);
    status = status ?: cublas.cublasSetPointerMode_v2(handle, mode);
    return translate(status ?: (op->routine == HGD_BLAS_GEMM ? multiply : solve)(handle, op));
}

hipError_t hgd_cublas_submit(hipStream_t stream, const struct hgd_op *op)
{
    int ordinal = 0;
    return hgd_cuda.cuCtxGetDevice(&ordinal)
               ?: call(handles[ordinal].for_streams, stream, true, &op->blas);
}

/* Adds the call to `site`, unless that is NULL. The stream is new, so that the kernels belong to
 * the context that has been entered, which may be a partition's. */
static hipError_t capture(unsigned ordinal, const struct hgd_op *op, bool has_workspace,
                          const struct hgd_node_site *site, hipGraphNode_t *out)
{
    hipStream_t stream;
    hipError_t code = hgd_driver.hipStreamCreateWithPriority(&stream, hipStreamNonBlocking, 0);
    if (code)
        return code;
    hipGraph_t graph = NULL;
    pthread_mutex_lock(&capture_lock);
    code = hgd_cuda.cuStreamBeginCapture_v2(stream, HGD_CU_STREAM_CAPTURE_MODE_RELAXED);
    if (!code) {
        hipError_t refusal = call(handles[ordinal].for_capture, stream, has_workspace, &op->blas);
        code = hgd_cuda.cuStreamEndCapture(stream, &graph) ?: refusal;
    }
    pthread_mutex_unlock(&capture_lock);
    if (!code && site)
        code = hgd_cuda.cuGraphAddChildGraphNode(out, site->graph, site->deps, site->n_deps, graph);
    if (graph)
        (void)hgd_driver.hipGraphDestroy(graph);
    (void)hgd_cuda.cuStreamDestroy_v2(stream);
    return code;
}

/* What cannot do without a workspace still runs on a stream. */
hipError_t hgd_cublas_node_add(const struct hgd_node_site *site, const struct hgd_vendor_node *node,
                               hipGraphNode_t *out)
{
    return capture(node->device->ordinal, node->op, false, site, out) ? hipErrorNotSupported
                                                                      : hipSuccess;
}

/* A hash of all that cuBLAS may choose a kernel by. It is never 0. */
static uint64_t shape_of(unsigned ordinal, const struct hgd_op *op)
{
    struct hgd_blas_op shape = op->blas;
    for (size_t i = 0; i < HGD_BLAS_OPERAND_COUNT; i++)
        shape.address[i] = (uint64_t)__builtin_ctzll(shape.address[i] | MAX_ALIGNMENT);
    shape.alpha = ordinal;
    shape.beta = shape.beta != 0;
    unsigned low, high;
    HASH_JEN(&shape, sizeof shape, low);
    HASH_FNV(&shape, sizeof shape, high);
    return (uint64_t)(high | 1) << 32 | low;
}

/* The slot that has it, or else a free one, or else one to take over. */
static _Atomic uint64_t *slot_of(uint64_t shape)
{
    for (uint64_t i = 0; i < N_PROBES; i++) {
        _Atomic uint64_t *slot = &warm_shapes[(shape + i) % N_SHAPES];
        if (*slot == shape || *slot == 0)
            return slot;
    }
    return &warm_shapes[shape % N_SHAPES];
}

bool hgd_cublas_is_cold(unsigned ordinal, const struct hgd_op *op)
{
    uint64_t shape = shape_of(ordinal, op);
    return *slot_of(shape) != shape;
}

/* Sums are to have the compute type throughout, as they do on AMD's GPUs. */
static hipError_t make_handle(void **handle)
{
    if (*handle)
        return hipSuccess;
    void *made = NULL;
    int status =
        cublas.cublasCreate_v2(&made)
            ?: cublas.cublasSetMathMode(made, HGD_CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION);
    *handle = status ? NULL : made;
    return translate(status);
}

hipError_t hgd_cublas_warm(struct hgd_backend_device *dev, const struct hgd_op *op)
{
    struct hgd_reason why;
    hipError_t err = hgd_cublas_load(&why);
    if (err) {
        hgd_log("%s", why.text);
        return err;
    }
    err = hgd_gpu_enter(dev) ?: make_handle(&handles[dev->ordinal].for_streams) ?: make_handle(&handles[dev->ordinal].for_capture);
    /* What fails here for another reason fails again when it counts, or has another way to run. */
    if (err || capture(dev->ordinal, op, true, NULL, NULL) == hipErrorOutOfMemory)
        return err ?: hipErrorOutOfMemory;
    (void)capture(dev->ordinal, op, false, NULL, NULL);
    uint64_t shape = shape_of(dev->ordinal, op);
    *slot_of(shape) = shape;
    return hipSuccess;
}
