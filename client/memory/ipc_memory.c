#include "client/memory/ipc_memory.h"

#include "client/device/gpu.h"
#include "client/memory/address_space.h"
#include "client/memory/allocation.h"
#include "client/memory/daemon_region.h"
#include "client/memory/malloc_buffer.h"
#include "client/memory/suballocator.h"
#include "client/stream/deferred.h"
#include "client/stream/stream.h"
#include "client/stream/submit.h"
#include "client/stream/wait.h"
#include "common/util.h"

#include <stdlib.h>
#include <string.h>

struct ipc_handle {
    struct hgd_range range;
    struct hgd_region_key key;
};
_Static_assert(sizeof(struct ipc_handle) <= HGD_IPC_HANDLE_BYTES, "it must fit into HIP's handles");

struct foreign_slab {
    struct hgd_range range;
    struct hgd_region region;
    struct hgd_gpu *gpu;
    unsigned n_refs;
};

struct import {
    struct hgd_allocation allocation;
    struct foreign_slab *slab;
    unsigned n_opens;
    LIST_ENTRY(import) link;
};

static struct hgd_ranges slabs;
static LIST_HEAD(, import) imports;

hipError_t hgd_ipc_memory_export(const void *pointer, void *out)
{
    struct hgd_buffer *buffer = hgd_buffer_of(hgd_allocation_find(pointer));
    if (!out || !buffer || hgd_allocation_is_host(&buffer->allocation))
        return hipErrorInvalidValue;

    struct ipc_handle contents = { .range = buffer->allocation.range };
    hipError_t err = hgd_region_share(hgd_block_region(&buffer->block), &contents.key);
    if (err)
        return err;
    memcpy(memset(out, 0, HGD_IPC_HANDLE_BYTES), &contents, sizeof contents);
    /* Another process's work does not follow this one's posted writes. */
    buffer->allocation.is_exported = true;
    return hgd_leader_catch_up() ?: hgd_point_wait(hgd_stream_leader_point());
}

static hipError_t slab_ref(const struct ipc_handle *contents, struct foreign_slab **out)
{
    /* The daemon gives no one else these addresses while this client has the slab. */
    *out = (struct foreign_slab *)hgd_ranges_find(&slabs, contents->range.address, 1);
    if (*out) {
        (*out)->n_refs++;
        return hipSuccess;
    }
    if (hgd_addresses_are_granted(contents->range.address, 1))
        return hipErrorInvalidContext;

    struct foreign_slab *slab = calloc(1, sizeof *slab);
    if (!slab)
        return hipErrorOutOfMemory;
    hipError_t err = hgd_gpu_open(hgd_gpu_current())
                         ?: hgd_region_open(&contents->key, &slab->region, &slab->gpu);
    slab->range = (struct hgd_range){ slab->region.address, slab->region.n_bytes };
    slab->gpu = slab->gpu ?: hgd_gpu_current(); /* Fine-grained memory may be the host's. */
    if (!err && (!slab->range.address || hgd_ranges_add(&slabs, &slab->range) < 0))
        err = hipErrorInvalidValue;
    if (err) {
        hgd_region_release(&slab->region);
        free(slab);
        return err;
    }
    slab->n_refs = 1;
    *out = slab;
    return hipSuccess;
}

static void slab_unref(void *arg)
{
    struct foreign_slab *slab = arg;
    if (--slab->n_refs > 0)
        return;
    hgd_ranges_remove(&slabs, &slab->range);
    hgd_region_release(&slab->region);
    free(slab);
}

static void import_free(struct import *import, struct hgd_point last_use)
{
    hgd_allocation_remove(&import->allocation);
    LIST_REMOVE(import, link);
    hgd_deferred_add(last_use, slab_unref, import->slab);
    free(import);
}

static hipError_t close_import(struct hgd_allocation *allocation, struct hgd_stream *stream)
{
    struct import *import = (struct import *)allocation;
    if (--import->n_opens == 0)
        import_free(import, stream ? hgd_stream_point(stream) : (struct hgd_point){ 0 });
    return hipSuccess;
}

static hipError_t import_new(const struct ipc_handle *contents, bool freeable)
{
    struct foreign_slab *slab;
    hipError_t err = slab_ref(contents, &slab);
    if (err)
        return err;
    struct import *import = malloc(sizeof *import);
    if (!import) {
        slab_unref(slab);
        return hipErrorOutOfMemory;
    }
    *import = (struct import){ .allocation = { .range = contents->range,
                                               .kind = HGD_ALLOCATION_SHARED,
                                               .gpu = slab->gpu,
                                               .free = freeable ? close_import : NULL },
                               .slab = slab,
                               .n_opens = 1 };
    err = hgd_range_holds(&slab->range, contents->range.address, contents->range.n_bytes)
              ? hgd_allocation_add(&import->allocation)
              : hipErrorInvalidValue;
    if (err) {
        slab_unref(slab);
        free(import);
        return err;
    }
    LIST_INSERT_HEAD(&imports, import, link);
    return hipSuccess;
}

static struct import *import_at(const void *pointer)
{
    struct hgd_allocation *allocation = hgd_allocation_at(pointer);
    return allocation && allocation->kind == HGD_ALLOCATION_SHARED ? (struct import *)allocation
                                                                   : NULL;
}

hipError_t hgd_ipc_memory_import(const void *given, bool freeable, void **out)
{
    struct ipc_handle contents;
    memcpy(&contents, given, sizeof contents);
    if (!out || contents.range.n_bytes == 0)
        return hipErrorInvalidValue;

    struct import *import = import_at(hgd_pointer(contents.range.address));
    hipError_t err = hipSuccess;
    if (import && import->allocation.range.n_bytes == contents.range.n_bytes)
        import->n_opens++;
    else
        err = import_new(&contents, freeable);
    if (!err)
        *out = hgd_pointer(contents.range.address);
    return err;
}

void hgd_ipc_memory_reset(struct hgd_gpu *gpu)
{
    for (struct import *import = LIST_FIRST(&imports), *next; import; import = next) {
        next = LIST_NEXT(import, link);
        if (import->allocation.gpu == gpu)
            import_free(import, (struct hgd_point){ 0 });
    }
}

hipError_t hgd_ipc_memory_close(const void *pointer)
{
    struct import *import = import_at(pointer);
    return import ? close_import(&import->allocation, NULL) : hipErrorInvalidValue;
}
