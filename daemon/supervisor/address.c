#include "daemon/supervisor/address.h"

#include "base/extents.h"
#include "proto/protocol.h"

const struct hgd_range hgd_address_space = { HGD_GRAIN, (UINT64_C(1) << 47) - 2 * HGD_GRAIN };

/* The share of the arena that is for host memory. */
#define HOST_DIVISOR 8

static struct hgd_range parts[HGD_ADDRESS_USE_COUNT];
static struct hgd_extents inside[HGD_ADDRESS_USE_COUNT], outside;
static uint64_t n_taken;

int hgd_addresses_init(struct hgd_range arena)
{
    uint64_t n_host_bytes = hgd_align_up(arena.n_bytes / HOST_DIVISOR, HGD_GRAIN);
    uint64_t n_device_bytes = arena.n_bytes - n_host_bytes;
    parts[HGD_FOR_DEVICE] = (struct hgd_range){ arena.address, n_device_bytes };
    parts[HGD_FOR_HOST] = (struct hgd_range){ arena.address + n_device_bytes, n_host_bytes };
    int err = hgd_extents_give(&outside, hgd_address_space.address, hgd_address_space.n_bytes)
                  ?: hgd_extents_take_at(&outside, arena.address, arena.n_bytes);
    for (size_t use = 0; use < HGD_COUNT(parts) && !err; use++)
        err = hgd_extents_give(&inside[use], parts[use].address, parts[use].n_bytes);
    return err;
}

static struct hgd_extents *extents_of(uint64_t address)
{
    for (size_t use = 0; use < HGD_COUNT(parts); use++)
        if (hgd_range_holds(&parts[use], address, 1))
            return &inside[use];
    return &outside;
}

bool hgd_address_take(enum hgd_address_use use, uint64_t n_bytes, uint64_t alignment, uint64_t hint,
                      struct hgd_range *out)
{
    uint64_t address = hint;
    if ((hint % alignment || hgd_extents_take_at(extents_of(hint), hint, n_bytes) < 0) &&
        hgd_extents_take(&inside[use], n_bytes, alignment, &address) < 0)
        return false;
    *out = (struct hgd_range){ address, n_bytes };
    n_taken += n_bytes;
    return true;
}

void hgd_address_give(struct hgd_range *range)
{
    /* If memory runs out, the range stays taken. */
    if (range->n_bytes &&
        hgd_extents_give(extents_of(range->address), range->address, range->n_bytes) == 0)
        n_taken -= range->n_bytes;
    *range = (struct hgd_range){ 0 };
}

uint64_t hgd_address_bytes_taken(void)
{
    return n_taken;
}
