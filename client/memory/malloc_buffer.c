#include "client/memory/malloc_buffer.h"

#include "client/device/gpu.h"
#include "client/memory/allocation.h"
#include "client/memory/fork_memory.h"
#include "client/memory/suballocator.h"
#include "client/remote/relay_loader.h"
#include "client/stream/deferred.h"
#include "client/stream/stream.h"
#include "client/stream/submit.h"
#include "common/util.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct hgd_buffer *hgd_buffer_of(struct hgd_allocation *allocation)
{
    if (!allocation)
        return NULL;
    switch (allocation->kind) {
    case HGD_ALLOCATION_DEVICE:
    case HGD_ALLOCATION_PINNED:
    case HGD_ALLOCATION_MANAGED:
    case HGD_ALLOCATION_POOLED:
        return (struct hgd_buffer *)allocation;
    default:
        return NULL;
    }
}

static void destroy(void *arg)
{
    struct hgd_buffer *buffer = arg;
    hgd_suballocator_give(&buffer->block);
    free(buffer);
}

static hipError_t free_buffer(struct hgd_allocation *allocation, struct hgd_stream *stream)
{
    hipError_t err = stream ? hgd_stream_follow_leader(stream) : hipSuccess;
    if (err)
        return err;
    hgd_allocation_remove(allocation);
    if (stream)
        hgd_deferred_add(hgd_stream_point(stream), destroy, allocation);
    else
        destroy(allocation);
    return hipSuccess;
}

/* NVIDIA's GPUs have no cache that hides device memory from peers or from running kernels.
 * Elsewhere host memory is the only kind that the back ends give which is sure to be coherent. */
static bool needs_host_memory(const struct hgd_allocation *model)
{
    return hgd_allocation_is_fine_grained(model) &&
           strncmp(model->gpu->props.gcnArchName, "sm_", 3) != 0;
}

/* `model` has all but the address. */
static hipError_t buffer_new(struct hgd_allocation model, size_t alignment, void **out)
{
    struct hgd_buffer *buffer = malloc(sizeof *buffer);
    if (!buffer)
        return hipErrorOutOfMemory;
    *buffer = (struct hgd_buffer){ .allocation = model };

    if (hgd_allocation_is_host(&model))
        hgd_fork_memory_watch();
    struct hgd_gpu *owner = hgd_allocation_is_host(&model) ? NULL : model.gpu;
    uint64_t n_bytes = model.range.n_bytes;
    hipError_t err = needs_host_memory(&model)
                         ? hgd_suballocator_take_staging(n_bytes, &buffer->block)
                         : hgd_suballocator_take(owner, n_bytes, alignment, &buffer->block);
    buffer->allocation.range.address = buffer->block.address;
    err = err ?: hgd_allocation_add(&buffer->allocation);
    if (err)
        destroy(buffer);
    else
        *out = hgd_pointer(buffer->block.address);
    return err;
}

static struct hgd_allocation model_of(enum hgd_allocation_kind kind, struct hgd_gpu *gpu,
                                      size_t n_bytes)
{
    return (
        struct hgd_allocation){ .range.n_bytes = HGD_MAX(n_bytes, 1), .kind = kind, .gpu = gpu };
}

hipError_t hgd_buffer_new_device(struct hgd_gpu *gpu, size_t n_bytes, void **out)
{
    return buffer_new(model_of(HGD_ALLOCATION_DEVICE, gpu, n_bytes), 0, out);
}

static hipError_t zeroed_new(enum hgd_allocation_kind kind, size_t n_bytes, size_t alignment,
                             void **out)
{
    hipError_t err = buffer_new(model_of(kind, hgd_gpu_current(), n_bytes), alignment, out);
    if (!err)
        memset(*out, 0, n_bytes);
    return err;
}

hipError_t hgd_buffer_new_pinned(size_t n_bytes, size_t alignment, void **out)
{
    return zeroed_new(HGD_ALLOCATION_PINNED, n_bytes, alignment, out);
}

hipError_t hgd_buffer_new_managed(size_t n_bytes, size_t alignment, void **out)
{
    return HGD_LOCAL_ONLY("a __managed__ variable")
               ?: zeroed_new(HGD_ALLOCATION_MANAGED, n_bytes, alignment, out);
}

void hgd_buffer_free(void *pointer)
{
    struct hgd_allocation *allocation = hgd_allocation_at(pointer);
    if (allocation)
        (void)free_buffer(allocation, NULL);
}

hipError_t hgd_buffer_new(enum hgd_allocation_kind kind, size_t n_bytes, unsigned flags, void **out)
{
    struct hgd_allocation model = model_of(kind, hgd_gpu_current(), n_bytes);
    model.flags = flags;
    model.free = free_buffer;
    /* Programs count on whole pages of host memory, for direct I/O and for advice. */
    return buffer_new(model, hgd_allocation_is_host(&model) ? (size_t)getpagesize() : 0, out);
}
