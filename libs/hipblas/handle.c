#include "libs/hipblas/handle.h"

#include "common/log.h"
#include "common/util.h"
#include "graph/blas_calls.h"

#include <dlfcn.h>
#include <stdlib.h>

/* The runtime may be ROCm's own, which has neither call. */
static __typeof__(hipgraph_blas_load) *load;
static __typeof__(hipgraph_blas_submit) *submit;

__attribute__((constructor)) static void find_runtime(void)
{
    load = dlsym(RTLD_DEFAULT, "hipgraph_blas_load");
    submit = dlsym(RTLD_DEFAULT, "hipgraph_blas_submit");
}

hipblasStatus_t hgd_blas_status(hipError_t err)
{
    switch (err) {
    case hipSuccess:
        return HIPBLAS_STATUS_SUCCESS;
    case hipErrorOutOfMemory:
        return HIPBLAS_STATUS_ALLOC_FAILED;
    case hipErrorInvalidValue:
        return HIPBLAS_STATUS_INVALID_VALUE;
    case hipErrorNotSupported:
        return HIPBLAS_STATUS_NOT_SUPPORTED;
    default:
        return HIPBLAS_STATUS_EXECUTION_FAILED;
    }
}

hipblasStatus_t hgd_blas_submit(const struct hgd_blas_handle *handle, const struct hgd_blas_op *op)
{
    return hgd_blas_status(submit(op, handle->stream));
}

hipblasStatus_t hipblasCreate(hipblasHandle_t *out)
{
    if (!out)
        return HIPBLAS_STATUS_HANDLE_IS_NULLPTR;
    hipError_t err = load ? load() : hipErrorNotSupported;
    if (err == hipErrorNotSupported)
        hgd_log("this hipBLAS is for the CPU and NVIDIA devices: on an AMD GPU, put the folder of "
                "ROCm's libhipblas.so in LD_LIBRARY_PATH");
    if (err)
        return HIPBLAS_STATUS_NOT_INITIALIZED;
    struct hgd_blas_handle *handle = malloc(sizeof *handle);
    if (!handle)
        return HIPBLAS_STATUS_ALLOC_FAILED;
    *handle = (struct hgd_blas_handle){ .atomics_mode = HIPBLAS_ATOMICS_ALLOWED };
    *out = handle;
    return HIPBLAS_STATUS_SUCCESS;
}

hipblasStatus_t hipblasDestroy(hipblasHandle_t handle)
{
    if (!handle)
        return HIPBLAS_STATUS_NOT_INITIALIZED;
    free(handle);
    return HIPBLAS_STATUS_SUCCESS;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): `type` is one. */
#define SETTING(name, type, member, is_valid)                                                      \
    hipblasStatus_t hipblasSet##name(hipblasHandle_t handle, type value)                           \
    {                                                                                              \
        if (!handle)                                                                               \
            return HIPBLAS_STATUS_NOT_INITIALIZED;                                                 \
        if (!(is_valid))                                                                           \
            return HIPBLAS_STATUS_INVALID_ENUM;                                                    \
        ((struct hgd_blas_handle *)handle)->member = value;                                        \
        return HIPBLAS_STATUS_SUCCESS;                                                             \
    }                                                                                              \
    hipblasStatus_t hipblasGet##name(hipblasHandle_t handle, type *out)                            \
    {                                                                                              \
        if (!handle || !out)                                                                       \
            return handle ? HIPBLAS_STATUS_INVALID_VALUE : HIPBLAS_STATUS_NOT_INITIALIZED;         \
        *out = ((struct hgd_blas_handle *)handle)->member;                                         \
        return HIPBLAS_STATUS_SUCCESS;                                                             \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

SETTING(Stream, hipStream_t, stream, true)
SETTING(PointerMode, hipblasPointerMode_t, pointer_mode, value <= HIPBLAS_POINTER_MODE_DEVICE)
SETTING(MathMode, hipblasMath_t, math_mode, value <= HIPBLAS_TENSOR_OP_MATH)
SETTING(AtomicsMode, hipblasAtomicsMode_t, atomics_mode, value <= HIPBLAS_ATOMICS_ALLOWED)

const char *hipblasStatusToString(hipblasStatus_t status)
{
#define NAME(name) [HIPBLAS_STATUS_##name] = "HIPBLAS_STATUS_" #name
    static const char *const names[] = {
        NAME(SUCCESS),       NAME(NOT_INITIALIZED),   NAME(ALLOC_FAILED),   NAME(INVALID_VALUE),
        NAME(MAPPING_ERROR), NAME(EXECUTION_FAILED),  NAME(INTERNAL_ERROR), NAME(NOT_SUPPORTED),
        NAME(ARCH_MISMATCH), NAME(HANDLE_IS_NULLPTR), NAME(INVALID_ENUM),   NAME(UNKNOWN),
    };
    return status < HGD_COUNT(names) ? names[status] : "<undefined hipblasStatus_t value>";
}
