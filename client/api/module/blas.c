/* The calls on which libs/hipblas stands. */
#include "client/api/enqueue.h"
#include "client/api/entry.h"
#include "client/api/serialize.h"
#include "client/module/blas_library.h"
#include "client/registered/registered_memory.h"
#include "client/remote/relay_loader.h"
#include "common/log.h"
#include "common/util.h"
#include "graph/blas_calls.h"

static hipError_t load(hipError_t *absence)
{
    hipError_t err = hgd_blas_library_load(hgd_gpu_current());
    *absence = err == hipErrorNotSupported ? err : hipSuccess;
    return *absence ? hipSuccess : err;
}

hipError_t hipgraph_blas_load(void)
{
    hipError_t absence = hipSuccess;
    return HGD_API(load(&absence)) ?: absence;
}

static bool is_reachable(uint64_t address, uint64_t n_bytes, void *last)
{
    *(struct hgd_range *)last = (struct hgd_range){ address, n_bytes };
    const struct hgd_allocation *allocation = hgd_allocation_find(hgd_pointer(address));
    if (!allocation || (hgd_remote && hgd_allocation_is_host(allocation)))
        return false;
    return hgd_allocation_holds(allocation, address, n_bytes) &&
           (allocation->kind != HGD_ALLOCATION_REGISTERED ||
            hgd_registered_device_address(allocation) == allocation->range.address);
}

static hipError_t check(const struct hgd_blas_op *blas)
{
    struct hgd_range last = { 0 };
    if (!hgd_blas_op_is_valid(blas))
        hgd_log("a BLAS call has a pointer that is not aligned for its type");
    else if (hgd_blas_op_each_range(blas, is_reachable, &last))
        return hipSuccess;
    else
        hgd_log("a BLAS call runs outside the memory that the device can reach (from %p)",
                hgd_pointer(last.address));
    return hipErrorInvalidValue;
}

static hipError_t submit(const struct hgd_blas_op *blas, struct hgd_stream *stream)
{
    struct hgd_op op = { .kind = HGD_OP_BLAS, .device = stream->gpu->ordinal, .blas = *blas };
    hipError_t err = hgd_serialize_launch(stream, HGD_SERIALIZE_BEFORE) ?: check(blas);
    return err ?: hgd_enqueue_op(stream, &op) ?: hgd_serialize_launch(stream, HGD_SERIALIZE_AFTER);
}

hipError_t hipgraph_blas_submit(const struct hgd_blas_op *blas, hipStream_t handle)
{
    return HGD_STREAM_API(handle, submit(blas, stream));
}
