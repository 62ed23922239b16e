#include "client/memory/suballocator.h"

#include "client/device/gpu.h"
#include "client/memory/daemon_region.h"
#include "client/remote/relay_loader.h"
#include "common/extents.h"
#include "common/util.h"
#include "proto/protocol.h"

#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>
#include <sys/sysinfo.h>

/* A block this large gets a slab to itself, which no small block can then keep alive. */
#define LARGE_BYTES (16 * HGD_MIB)
/* Other slabs start at one grain, and grow with their total up to this. */
#define MAX_SHARED_SLAB_BYTES (64 * HGD_MIB)
/* But pinning takes time, and many programs only ever stage a few words. A network client's pinned
 * memory is a reservation, and so whole grains. */
#define FIRST_PINNED_BYTES (64 * HGD_KIB)
#define MAX_EMPTY_BYTES (64 * HGD_MIB)

struct heap {
    struct hgd_gpu *gpu;
    TAILQ_HEAD(, hgd_slab) slabs; /* The one that last got room comes first. */
    uint64_t n_bytes, n_shared_bytes, n_used_bytes, n_empty_bytes;
    SLIST_ENTRY(heap) link;
};

struct hgd_slab {
    struct heap *heap;
    struct hgd_region region;
    struct hgd_extents room;
    /* Blocks that have yet to join `room`. Many frees in a row are cheaper to merge in order. */
    struct hgd_range *given;
    size_t n_given, given_capacity;
    uint64_t n_used_bytes;
    bool is_large;
    TAILQ_ENTRY(hgd_slab) link;
};

static SLIST_HEAD(, heap) heaps;
/* A network client's. It is not among the others. */
static struct heap staging = { .slabs = TAILQ_HEAD_INITIALIZER(staging.slabs) };

static struct heap *heap_find(const struct hgd_gpu *gpu)
{
    struct heap *heap;
    SLIST_FOREACH(heap, &heaps, link)
        if (heap->gpu == gpu)
            break;
    return heap;
}

static struct heap *heap_get(struct hgd_gpu *gpu)
{
    struct heap *heap = heap_find(gpu);
    if (heap)
        return heap;
    heap = calloc(1, sizeof *heap);
    if (heap) {
        heap->gpu = gpu;
        TAILQ_INIT(&heap->slabs);
        SLIST_INSERT_HEAD(&heaps, heap, link);
    }
    return heap;
}

static void slab_free(struct hgd_slab *slab)
{
    struct heap *heap = slab->heap;
    TAILQ_REMOVE(&heap->slabs, slab, link);
    heap->n_bytes -= slab->region.n_bytes;
    heap->n_shared_bytes -= slab->is_large ? 0 : slab->region.n_bytes;
    heap->n_empty_bytes -= slab->region.n_bytes;
    hgd_region_release(&slab->region);
    hgd_extents_fini(&slab->room);
    free(slab->given);
    free(slab);
}

static hipError_t slab_new(struct heap *heap, uint64_t n_bytes, bool is_large,
                           struct hgd_slab **out)
{
    struct hgd_region region;
    __auto_type create_host = heap == &staging ? hgd_region_create_staging : hgd_region_create_host;
    hipError_t err = heap->gpu ? hgd_region_create(heap->gpu, n_bytes, true, &region)
                               : create_host(n_bytes, &region);
    if (err)
        return err;
    struct hgd_slab *slab = malloc(sizeof *slab);
    if (slab)
        *slab = (struct hgd_slab){ .heap = heap, .region = region, .is_large = is_large };
    if (!slab || hgd_extents_give(&slab->room, region.address, n_bytes) < 0) {
        free(slab);
        hgd_region_release(&region);
        return hipErrorOutOfMemory;
    }
    TAILQ_INSERT_HEAD(&heap->slabs, slab, link);
    heap->n_bytes += n_bytes;
    heap->n_shared_bytes += is_large ? 0 : n_bytes;
    heap->n_empty_bytes += n_bytes;
    *out = slab;
    return hipSuccess;
}

static int compare_descending(const void *a, const void *b)
{
    uint64_t first = ((const struct hgd_range *)a)->address;
    uint64_t second = ((const struct hgd_range *)b)->address;
    return (first < second) - (first > second);
}

static void merge_given(struct hgd_slab *slab)
{
    if (slab->n_given > 1)
        qsort(slab->given, slab->n_given, sizeof *slab->given, compare_descending);
    for (; slab->n_given > 0; slab->n_given--) {
        const struct hgd_range *last = &slab->given[slab->n_given - 1];
        if (hgd_extents_give(&slab->room, last->address, last->n_bytes) < 0)
            break;
    }
}

static bool slab_take(struct hgd_slab *slab, uint64_t n_bytes, uint64_t alignment,
                      struct hgd_block *out)
{
    uint64_t address;
    if (slab->region.n_bytes - slab->n_used_bytes < n_bytes)
        return false;
    merge_given(slab);
    if (hgd_extents_take(&slab->room, n_bytes, alignment, &address) < 0)
        return false;
    if (slab->n_used_bytes == 0)
        slab->heap->n_empty_bytes -= slab->region.n_bytes;
    slab->n_used_bytes += n_bytes;
    slab->heap->n_used_bytes += n_bytes;
    *out = (struct hgd_block){ slab, address, n_bytes };
    return true;
}

static hipError_t grow(struct heap *heap, uint64_t n_bytes, struct hgd_slab **out)
{
    uint64_t n_least = hgd_align_up(n_bytes, HGD_GRAIN);
    if (n_bytes >= LARGE_BYTES)
        return slab_new(heap, n_least, true, out);

    if (!heap->gpu && !hgd_remote && heap->n_bytes == 0 && n_bytes <= FIRST_PINNED_BYTES / 4)
        return slab_new(heap, FIRST_PINNED_BYTES, false, out);

    /* Whole blocks of this size leave the least unused if more of them follow. */
    uint64_t n_roomy = HGD_MIN(heap->n_shared_bytes / 4, MAX_SHARED_SLAB_BYTES) / n_bytes * n_bytes;
    n_roomy = hgd_align_up(n_roomy, HGD_GRAIN);
    if (n_roomy > n_least && slab_new(heap, n_roomy, false, out) == hipSuccess)
        return hipSuccess;
    return slab_new(heap, n_least, false, out);
}

/* Pinned memory beyond what the machine has would fail only when it is touched. */
static uint64_t capacity(const struct hgd_gpu *gpu)
{
    static struct sysinfo machine;
    if (gpu)
        return gpu->capacity_bytes;
    if (machine.totalram == 0 && sysinfo(&machine) < 0)
        return INT64_MAX;
    return (uint64_t)machine.totalram * machine.mem_unit;
}

static bool take_spare(struct heap *heap, uint64_t n_bytes, uint64_t alignment,
                       struct hgd_block *out)
{
    struct hgd_slab *slab;
    TAILQ_FOREACH(slab, &heap->slabs, link) {
        bool suits = !slab->is_large || n_bytes >= slab->region.n_bytes / 4 * 3;
        if (suits && slab_take(slab, n_bytes, alignment, out))
            return true;
    }
    return false;
}

static hipError_t take(struct heap *heap, uint64_t n_bytes, uint64_t alignment,
                       struct hgd_block *out)
{
    if (!heap || n_bytes > capacity(heap->gpu))
        return hipErrorOutOfMemory;
    alignment = HGD_MAX(alignment, HGD_BLOCK_ALIGNMENT);
    n_bytes = hgd_align_up(HGD_MAX(n_bytes, 1), alignment);

    if (take_spare(heap, n_bytes, alignment, out))
        return hipSuccess;
    struct hgd_slab *slab;
    hipError_t err = grow(heap, n_bytes, &slab);
    if (err)
        return err;
    return slab_take(slab, n_bytes, alignment, out) ? hipSuccess : hipErrorOutOfMemory;
}

hipError_t hgd_suballocator_take(struct hgd_gpu *gpu, uint64_t n_bytes, uint64_t alignment,
                                 struct hgd_block *out)
{
    return take(heap_get(gpu), n_bytes, alignment, out);
}

hipError_t hgd_suballocator_take_staging(uint64_t n_bytes, struct hgd_block *out)
{
    return take(hgd_remote ? &staging : heap_get(NULL), n_bytes, 0, out);
}

bool hgd_suballocator_take_spare_pinned(uint64_t n_bytes, struct hgd_block *out)
{
    struct heap *heap = heap_find(NULL);
    return heap &&
           take_spare(heap, hgd_align_up(n_bytes, HGD_BLOCK_ALIGNMENT), HGD_BLOCK_ALIGNMENT, out);
}

/* The longest unused go first. */
static void trim(struct heap *heap, uint64_t n_kept_bytes)
{
    uint64_t n_seen_bytes = 0;
    for (struct hgd_slab *slab = TAILQ_FIRST(&heap->slabs), *next;
         slab && heap->n_empty_bytes > n_kept_bytes; slab = next) {
        next = TAILQ_NEXT(slab, link);
        if (slab->n_used_bytes > 0)
            continue;
        if (n_seen_bytes + slab->region.n_bytes > n_kept_bytes)
            slab_free(slab);
        else
            n_seen_bytes += slab->region.n_bytes;
    }
}

void hgd_suballocator_give(struct hgd_block *block)
{
    struct hgd_slab *slab = block->slab;
    /* Without memory to note it in, the block stays taken. */
    if (!slab || !HGD_RESERVE(slab->given, slab->given_capacity, slab->n_given + 1))
        return;
    slab->given[slab->n_given++] = (struct hgd_range){ block->address, block->n_bytes };

    struct heap *heap = slab->heap;
    slab->n_used_bytes -= block->n_bytes;
    heap->n_used_bytes -= block->n_bytes;
    *block = (struct hgd_block){ 0 };
    TAILQ_REMOVE(&heap->slabs, slab, link);
    TAILQ_INSERT_HEAD(&heap->slabs, slab, link);
    if (slab->n_used_bytes == 0) {
        heap->n_empty_bytes += slab->region.n_bytes;
        trim(heap, MAX_EMPTY_BYTES);
    }
}

struct hgd_span hgd_block_stage(const struct hgd_block *block, const void *bytes, uint64_t n_bytes)
{
    struct hgd_span staged = { block->address, n_bytes, n_bytes, .space = HGD_SPACE_PINNED };
    if (hgd_remote)
        hgd_remote->write(
            block->address,
            &(struct hgd_copy_op){ staged, { .address = hgd_address(bytes) }, n_bytes, 1, 1 });
    else
        memcpy(hgd_pointer(block->address), bytes, n_bytes);
    return staged;
}

const struct hgd_region *hgd_block_region(const struct hgd_block *block)
{
    return &block->slab->region;
}

uint64_t hgd_suballocator_n_spare_bytes(const struct hgd_gpu *gpu)
{
    const struct heap *heap = heap_find(gpu);
    return heap ? heap->n_bytes - heap->n_used_bytes : 0;
}

void hgd_suballocator_trim(void)
{
    struct heap *heap;
    SLIST_FOREACH(heap, &heaps, link)
        trim(heap, 0);
    trim(&staging, 0);
}
