#include "daemon/supervisor/memory/address_window.h"

#include "proto/protocol.h"

/* Beyond the reach of a 32-bit index into floats. */
#define DISTANCE (16 * HGD_GIB)
/* A small part has a smaller distance, which leaves room for so many windows. */
#define MIN_WINDOWS 64
#define KEPT_DIVISOR 20
/* A driver may reserve this much around device memory, where host memory then cannot go. */
#define DRIVER_BLOCK_BYTES (1024 * HGD_GIB)

static uint64_t end_of(struct hgd_range range)
{
    return range.address + range.n_bytes;
}

static void part_init(struct hgd_arena_part *part, uint64_t start, uint64_t end)
{
    uint64_t n_bytes = end - start;
    *part = (struct hgd_arena_part){
        .range = { start, n_bytes },
        .distance = HGD_MIN(DISTANCE, hgd_align_up(n_bytes / MIN_WINDOWS, HGD_GRAIN)),
        .n_kept_bytes = hgd_align_up(n_bytes / KEPT_DIVISOR, HGD_GRAIN),
    };
    TAILQ_INIT(&part->windows);
}

void hgd_arena_divide(struct hgd_range arena, struct hgd_arena_part *device,
                      struct hgd_arena_part *host)
{
    uint64_t unit = arena.n_bytes >= 4 * DRIVER_BLOCK_BYTES ? DRIVER_BLOCK_BYTES : HGD_GRAIN;
    uint64_t middle = hgd_align_up(arena.address + arena.n_bytes / 8 * 5, unit);
    part_init(device, arena.address, middle);
    part_init(host, middle, end_of(arena));
}

void hgd_address_window_insert(struct hgd_arena_part *part, struct hgd_address_window *window)
{
    struct hgd_address_window *next;
    TAILQ_FOREACH(next, &part->windows, link)
        if (next->range.address > window->range.address)
            break;
    if (next)
        TAILQ_INSERT_BEFORE(next, window, link);
    else
        TAILQ_INSERT_TAIL(&part->windows, window, link);
}

/* What a new window must keep out of on account of `other`. */
static struct hgd_range occupied_by(const struct hgd_arena_part *part,
                                    const struct hgd_address_window *other, bool is_for_host)
{
    if (other->is_for_host == is_for_host || part->range.n_bytes <= DRIVER_BLOCK_BYTES)
        return other->range;
    uint64_t start = other->range.address & ~(DRIVER_BLOCK_BYTES - 1);
    return (struct hgd_range){ start,
                               hgd_align_up(end_of(other->range), DRIVER_BLOCK_BYTES) - start };
}

/* The first space between windows that has `n_bytes`, or else the widest. */
static struct hgd_range find_space(const struct hgd_arena_part *part, uint64_t limit,
                                   bool is_for_host, uint64_t n_bytes)
{
    struct hgd_range widest = { 0 };
    uint64_t start = part->range.address;
    for (const struct hgd_address_window *next = TAILQ_FIRST(&part->windows);
         start < limit && widest.n_bytes < n_bytes; next = TAILQ_NEXT(next, link)) {
        struct hgd_range taken =
            next ? occupied_by(part, next, is_for_host) : (struct hgd_range){ limit, 1 };
        uint64_t end = HGD_MIN(taken.address, limit);
        if (end > start && end - start > widest.n_bytes)
            widest = (struct hgd_range){ start, end - start };
        start = HGD_MAX(start, end_of(taken));
        if (!next)
            break;
    }
    return widest;
}

bool hgd_address_window_place(struct hgd_arena_part *part, struct hgd_address_window *window,
                              struct hgd_window_request request)
{
    if (request.n_bytes > part->range.n_bytes || request.alignment > part->range.n_bytes)
        return false;
    uint64_t alignment = HGD_MAX(request.alignment, HGD_GRAIN);
    uint64_t n_needed = request.n_bytes + alignment - HGD_GRAIN;
    uint64_t limit = end_of(part->range) - (request.is_large_slab ? 0 : part->n_kept_bytes);
    struct hgd_range space =
        find_space(part, limit, window->is_for_host, n_needed + 2 * part->distance);
    if (space.n_bytes < n_needed)
        return false;
    uint64_t distance = HGD_MIN((space.n_bytes - n_needed) / 2 & ~(HGD_GRAIN - 1), part->distance);
    if (distance < part->distance && !request.may_be_near)
        return false;
    window->range =
        (struct hgd_range){ hgd_align_up(space.address + distance, alignment), request.n_bytes };
    hgd_address_window_insert(part, window);
    return true;
}

bool hgd_address_window_fits(const struct hgd_arena_part *part, const void *owner,
                             const struct hgd_address_window *own, struct hgd_range range)
{
    struct hgd_range open = { part->range.address, part->range.n_bytes - part->n_kept_bytes };
    if (!hgd_range_holds(&open, range.address, range.n_bytes))
        return false;
    const struct hgd_address_window *other;
    TAILQ_FOREACH(other, &part->windows, link) {
        uint64_t distance = other->owner == owner ? 0 : part->distance;
        if (other != own && other->range.address < end_of(range) + distance &&
            range.address < end_of(other->range) + distance)
            return false;
    }
    return true;
}

bool hgd_address_window_place_at(struct hgd_arena_part *part, struct hgd_address_window *window,
                                 struct hgd_range range)
{
    if (!hgd_address_window_fits(part, window->owner, NULL, range))
        return false;
    window->range = range;
    hgd_address_window_insert(part, window);
    return true;
}

void hgd_address_window_remove(struct hgd_arena_part *part, struct hgd_address_window *window)
{
    TAILQ_REMOVE(&part->windows, window, link);
}
