#include "client/memory/allocation.h"

#include "client/device/gpu.h"
#include "client/stream/deferred.h"
#include "common/util.h"

#include <errno.h>
#include <stdlib.h>

static struct hgd_ranges by_address;
static uint32_t last_id;
static uint64_t n_removals;

hipError_t hgd_allocation_add(struct hgd_allocation *allocation)
{
    int result = hgd_ranges_add(&by_address, &allocation->range);
    if (result < 0)
        return result == -EEXIST ? hipErrorAlreadyMapped : hipErrorOutOfMemory;
    allocation->id = ++last_id;
    allocation->syncs_operations = false;
    allocation->advice = NULL;
    return hipSuccess;
}

void hgd_allocation_remove(struct hgd_allocation *allocation)
{
    n_removals++;
    hgd_ranges_remove(&by_address, &allocation->range);
    free(allocation->advice);
    allocation->advice = NULL;
}

struct hgd_allocation *hgd_allocation_find(const void *pointer)
{
    return (struct hgd_allocation *)hgd_ranges_find(&by_address, hgd_address(pointer), 1);
}

struct hgd_allocation *hgd_allocation_at(const void *pointer)
{
    struct hgd_allocation *allocation = hgd_allocation_find(pointer);
    return allocation && allocation->range.address == hgd_address(pointer) ? allocation : NULL;
}

struct hgd_allocation *hgd_allocation_next(const struct hgd_allocation *allocation)
{
    uint64_t end = allocation ? allocation->range.address + allocation->range.n_bytes : 0;
    return (struct hgd_allocation *)hgd_ranges_next(&by_address, end);
}

bool hgd_allocation_holds(const struct hgd_allocation *allocation, uint64_t address,
                          uint64_t n_bytes)
{
    while (!hgd_range_holds(
        &(struct hgd_range){ allocation->range.address, hgd_allocation_n_bytes(allocation) },
        address, n_bytes)) {
        uint64_t end = allocation->range.address + allocation->range.n_bytes;
        const struct hgd_allocation *next = hgd_allocation_at(hgd_pointer(end));
        if (allocation->kind != HGD_ALLOCATION_VIRTUAL || !next || next->kind != allocation->kind)
            return false;
        n_bytes -= end - address;
        address = end;
        allocation = next;
    }
    return true;
}

uint64_t hgd_allocation_n_removals(void)
{
    return n_removals;
}

void hgd_allocations_reset(struct hgd_gpu *gpu)
{
    hgd_deferred_run();
    uint64_t end = 0;
    for (struct hgd_range *range; (range = hgd_ranges_next(&by_address, end));) {
        struct hgd_allocation *allocation = (struct hgd_allocation *)range;
        end = range->address + range->n_bytes;
        if (allocation->gpu == gpu && allocation->free && allocation->kind != HGD_ALLOCATION_GRAPH)
            (void)allocation->free(allocation, NULL);
    }
}
