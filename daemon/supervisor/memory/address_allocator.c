#include "daemon/supervisor/memory/address_allocator.h"

#include "common/extents.h"
#include "daemon/supervisor/memory/address_window.h"
#include "daemon/supervisor/state/state.h"
#include "daemon/supervisor/tenant/quota.h"
#include "daemon/supervisor/tenant/tenant_state.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define SLAB_GAP_BYTES HGD_GRAIN
/* With these sizes, the default arena holds 1,024 clients' first windows at the full distance. */
#define FIRST_DEVICE_BYTES (4 * HGD_GIB)
#define FIRST_HOST_BYTES HGD_GIB
/* Each further window doubles a client's room, up to this. */
#define MAX_GROWTH_BYTES (256 * HGD_GIB)

/* Above where drivers and programs that are not position independent put their own memory. */
static const struct hgd_range low_arena = { 64 * HGD_GIB, HGD_LOW_ADDRESSES_END - 64 * HGD_GIB };

struct part {
    struct hgd_arena_part layout;
    /* Windows other than clients' first, each with its distance. Only the shared space counts. */
    uint64_t n_charged_bytes;
    struct share {
        uint64_t n_slab_bytes, n_reserved_bytes;
    } *shares; /* By the tenant's row. */
};

enum {
    DEVICE_PART,
    HOST_PART,
    LOW_DEVICE_PART,
    LOW_HOST_PART,
    N_PARTS
};

struct space {
    struct part parts[N_PARTS];
    size_t n_parts;
    struct hgd_extents outside;
};

struct window {
    struct hgd_address_window place;
    struct part *part;
    enum hgd_address_use use; /* Of what it was opened for. */
    bool is_first;            /* In its part. That one is free of charge, and stays when empty. */
    uint64_t n_charged_bytes;
    struct hgd_extents room;
    size_t n_ranges;
    TAILQ_ENTRY(window) link;
};

struct hgd_address_allocator {
    size_t n_refs;
    uint64_t id;
    struct hgd_client_info *client;
    uint32_t tenant_row;
    struct space *space;
    struct part *device_part, *host_part;
    TAILQ_HEAD(, window) windows;
};

static struct space *shared_space;
static uint64_t n_taken;

static void space_free(struct space *space)
{
    for (size_t i = 0; i < space->n_parts; i++)
        free(space->parts[i].shares);
    hgd_extents_fini(&space->outside);
    free(space);
}

static bool add_arena(struct space *space, struct hgd_range arena)
{
    if (hgd_extents_take_at(&space->outside, arena.address, arena.n_bytes) < 0)
        return false;
    struct part *parts = &space->parts[space->n_parts];
    hgd_arena_divide(arena, &parts[DEVICE_PART].layout, &parts[HOST_PART].layout);
    space->n_parts += 2;
    return true;
}

static struct space *space_new(bool is_shared)
{
    struct space *space = calloc(1, sizeof *space);
    if (!space)
        return NULL;
    bool works = hgd_extents_give(&space->outside, hgd_usable_addresses.address,
                                  hgd_usable_addresses.n_bytes) == 0 &&
                 add_arena(space, hgd_config.arena);
    /* It fails if the operator has put the arena there, which then serves everyone. */
    if (works)
        (void)add_arena(space, low_arena);
    for (size_t i = 0; i < space->n_parts && is_shared && works; i++)
        works = (space->parts[i].shares = calloc(HGD_MAX_TENANTS, sizeof(struct share)));
    if (works)
        return space;
    space_free(space);
    return NULL;
}

static struct part *part_at(struct space *space, uint64_t address)
{
    for (size_t i = 0; i < space->n_parts; i++)
        if (hgd_range_holds(&space->parts[i].layout.range, address, 1))
            return &space->parts[i];
    return NULL;
}

static void save(const struct hgd_address_allocator *allocator)
{
    static Hgd__WindowState *windows, **list;
    static size_t capacity, list_capacity;
    Hgd__AllocatorState state = HGD__ALLOCATOR_STATE__INIT;
    state.tenant = allocator->tenant_row;
    state.is_alone = allocator->space != shared_space;
    state.is_low = allocator->device_part != &allocator->space->parts[DEVICE_PART];
    size_t n = 0;
    const struct window *window;
    TAILQ_FOREACH(window, &allocator->windows, link)
        n++;
    if (!HGD_RESERVE(windows, capacity, n) || !HGD_RESERVE(list, list_capacity, n)) {
        hgd_state_give_up(strerror(ENOMEM));
        return;
    }
    TAILQ_FOREACH(window, &allocator->windows, link) {
        Hgd__WindowState *out = list[state.n_windows] = &windows[state.n_windows];
        hgd__window_state__init(out);
        out->part = (uint32_t)(window->part - allocator->space->parts);
        out->use = window->use;
        out->address = window->place.range.address;
        out->n_bytes = window->place.range.n_bytes;
        out->is_first = window->is_first;
        state.n_windows++;
    }
    state.windows = list;
    hgd_state_put(HGD_STATE_KEY(ALLOCATOR, allocator->id, 0), &state.base, NULL);
}

static struct hgd_address_allocator *allocator_new(uint64_t id, struct hgd_client_info *client,
                                                   uint32_t tenant_row,
                                                   struct hgd_address_options options)
{
    if (!options.is_alone && !shared_space)
        shared_space = space_new(true);
    struct hgd_address_allocator *allocator = malloc(sizeof *allocator);
    struct space *space = allocator && options.is_alone ? space_new(false) : shared_space;
    if (!allocator || !space) {
        free(allocator);
        return NULL;
    }
    bool is_low = options.is_low && space->n_parts == N_PARTS;
    *allocator = (struct hgd_address_allocator){
        .n_refs = 1,
        .id = id,
        .client = client,
        .tenant_row = tenant_row,
        .space = space,
        .device_part = &space->parts[is_low ? LOW_DEVICE_PART : DEVICE_PART],
        .host_part = &space->parts[is_low ? LOW_HOST_PART : HOST_PART],
    };
    TAILQ_INIT(&allocator->windows);
    save(allocator);
    return allocator;
}

struct hgd_address_allocator *hgd_address_allocator_new(struct hgd_client_info *client,
                                                        struct hgd_address_options options)
{
    return allocator_new(client->id, client, client->tenant->row, options);
}

uint64_t hgd_address_allocator_id(const struct hgd_address_allocator *allocator)
{
    return allocator->id;
}

/* NULL where nothing is counted. */
static uint64_t *share_of(const struct hgd_address_allocator *allocator,
                          const struct window *window)
{
    if (!window->part->shares)
        return NULL;
    struct share *share = &window->part->shares[allocator->tenant_row];
    return window->use == HGD_FOR_RESERVATION ? &share->n_reserved_bytes : &share->n_slab_bytes;
}

/* A tenant's reservations, and its slabs, may each have two thirds of what all else leaves. So
 * some always remains, and one that has reserved much can still allocate. */
static bool affords(const struct hgd_address_allocator *allocator, const struct window *window,
                    uint64_t n_bytes)
{
    const uint64_t *own = share_of(allocator, window);
    if (!own)
        return true;
    const struct hgd_arena_part *layout = &window->part->layout;
    uint64_t n_others = window->part->n_charged_bytes - *own +
                        (window->use == HGD_FOR_RESERVATION ? layout->n_kept_bytes : 0);
    uint64_t n_left = layout->range.n_bytes - HGD_MIN(n_others, layout->range.n_bytes);
    return *own + n_bytes <= n_left / 3 * 2;
}

static void set_charge(const struct hgd_address_allocator *allocator, struct window *window,
                       uint64_t n_bytes)
{
    uint64_t *own = share_of(allocator, window);
    if (own) {
        *own += n_bytes - window->n_charged_bytes;
        window->part->n_charged_bytes += n_bytes - window->n_charged_bytes;
    }
    window->n_charged_bytes = n_bytes;
}

static void window_free(struct hgd_address_allocator *allocator, struct window *window)
{
    set_charge(allocator, window, 0);
    hgd_address_window_remove(&window->part->layout, &window->place);
    TAILQ_REMOVE(&allocator->windows, window, link);
    hgd_extents_fini(&window->room);
    free(window);
}

struct hgd_address_allocator *hgd_address_allocator_ref(struct hgd_address_allocator *allocator)
{
    allocator->n_refs++;
    return allocator;
}

void hgd_address_allocator_unref(struct hgd_address_allocator *allocator)
{
    if (!allocator || --allocator->n_refs > 0)
        return;
    for (struct window *window = TAILQ_FIRST(&allocator->windows), *next; window; window = next) {
        next = TAILQ_NEXT(window, link);
        window_free(allocator, window);
    }
    hgd_state_remove(HGD_STATE_KEY(ALLOCATOR, allocator->id, 0));
    if (allocator->space != shared_space)
        space_free(allocator->space);
    free(allocator);
}

static struct window *window_new(struct hgd_address_allocator *allocator, struct part *part,
                                 enum hgd_address_use use)
{
    struct window *window = malloc(sizeof *window);
    if (window)
        *window = (struct window){
            .place = { .owner = allocator, .is_for_host = use == HGD_FOR_HOST },
            .part = part,
            .use = use,
        };
    return window;
}

/* Takes a window that has been placed, and returns it, or NULL. */
static struct window *adopt(struct hgd_address_allocator *allocator, struct window *window)
{
    struct hgd_range range = window->place.range;
    TAILQ_INSERT_TAIL(&allocator->windows, window, link);
    set_charge(allocator, window,
               window->is_first ? 0 : range.n_bytes + window->part->layout.distance);
    if (hgd_extents_give(&window->room, range.address, range.n_bytes) < 0) {
        window_free(allocator, window);
        return NULL;
    }
    save(allocator);
    return window;
}

struct hgd_address_allocator *hgd_address_allocator_restore(uint64_t id,
                                                            struct hgd_client_info *client,
                                                            const Hgd__AllocatorState *state)
{
    struct hgd_address_options options = { state->is_alone, state->is_low };
    struct hgd_address_allocator *allocator =
        hgd_tenant_at(state->tenant) ? allocator_new(id, client, state->tenant, options) : NULL;
    for (size_t i = 0; allocator && i < state->n_windows; i++) {
        const Hgd__WindowState *saved = state->windows[i];
        struct window *window =
            saved->part < allocator->space->n_parts
                ? window_new(allocator, &allocator->space->parts[saved->part], saved->use)
                : NULL;
        if (window) {
            window->is_first = saved->is_first;
            window->place.range = (struct hgd_range){ saved->address, saved->n_bytes };
            hgd_address_window_insert(&window->part->layout, &window->place);
        }
        if (!window || !adopt(allocator, window)) {
            hgd_address_allocator_unref(allocator);
            return NULL;
        }
    }
    return allocator;
}

static bool suits(const struct window *window, const struct part *part, enum hgd_address_use use)
{
    return window->part == part && window->place.is_for_host == (use == HGD_FOR_HOST);
}

/* Sets `*why` if it fails. */
static struct window *open_window(struct hgd_address_allocator *allocator, struct part *part,
                                  enum hgd_address_use use, uint64_t n_bytes, uint64_t alignment,
                                  const char **why)
{
    struct window *window = window_new(allocator, part, use);
    if (!window)
        return NULL;
    uint64_t n_first_bytes = use == HGD_FOR_HOST ? FIRST_HOST_BYTES : FIRST_DEVICE_BYTES;
    uint64_t n_own_bytes = 0;
    window->is_first = n_bytes <= n_first_bytes && alignment <= HGD_GRAIN;
    const struct window *other;
    TAILQ_FOREACH(other, &allocator->windows, link) {
        window->is_first &= !(other->part == part && other->is_first);
        n_own_bytes += other->use == use ? other->place.range.n_bytes : 0;
    }
    uint64_t n_least = hgd_align_up(n_bytes, HGD_GRAIN);
    uint64_t n_roomy = HGD_MAX(n_least, n_first_bytes);
    if (!window->is_first)
        n_roomy = HGD_MAX(n_roomy, HGD_MIN(n_own_bytes, MAX_GROWTH_BYTES));

    /* Distance matters more than room to grow. */
    *why = "this tenant has its share of the daemon's addresses, which `arena` limits";
    for (int attempt = 0; attempt < 4; attempt++) {
        struct hgd_window_request request = {
            .n_bytes = attempt % 2 ? n_least : n_roomy,
            .alignment = alignment,
            .is_large_slab = use != HGD_FOR_RESERVATION && n_bytes > n_first_bytes,
            .may_be_near = attempt >= 2,
        };
        if (!window->is_first &&
            !affords(allocator, window, request.n_bytes + part->layout.distance))
            continue;
        if (hgd_address_window_place(&part->layout, &window->place, request))
            return adopt(allocator, window);
        *why = "the daemon has no free range of addresses that large; `arena` limits them";
    }
    free(window);
    return NULL;
}

/* Widens a window to hold `range`. */
static bool widen(struct hgd_address_allocator *allocator, struct window *window,
                  struct hgd_range range)
{
    struct hgd_range *now = &window->place.range;
    uint64_t old_end = now->address + now->n_bytes;
    uint64_t start = HGD_MIN(now->address, range.address);
    uint64_t end = HGD_MAX(old_end, range.address + range.n_bytes);
    uint64_t n_more = end - start - now->n_bytes;
    if (n_more == 0)
        return true;
    struct hgd_range wider = { start, end - start };
    if (!affords(allocator, window, n_more) ||
        !hgd_address_window_fits(&window->part->layout, allocator, &window->place, wider))
        return false;
    /* If memory runs out, some of it stays unused. */
    if (start < now->address)
        (void)hgd_extents_give(&window->room, start, now->address - start);
    if (end > old_end)
        (void)hgd_extents_give(&window->room, old_end, end - old_end);
    *now = wider;
    set_charge(allocator, window, window->n_charged_bytes + n_more);
    save(allocator);
    return true;
}

static bool may_use(const struct hgd_address_allocator *allocator, const struct part *part,
                    enum hgd_address_use use)
{
    bool is_for_host = (part - allocator->space->parts) % 2 == HOST_PART;
    if (is_for_host == (use == HGD_FOR_HOST))
        return true;
    /* A saved graph's pinned memory comes back as device memory, before there is any other. */
    const struct window *window;
    TAILQ_FOREACH(window, &allocator->windows, link)
        if (window->place.is_for_host)
            return false;
    return is_for_host && allocator->space != shared_space;
}

/* A window that holds `range`: one of the client's that is or reaches there, or a new one. */
static struct window *window_around(struct hgd_address_allocator *allocator, struct part *part,
                                    enum hgd_address_use use, struct hgd_range range)
{
    if (!hgd_range_holds(&part->layout.range, range.address, range.n_bytes) ||
        !may_use(allocator, part, use))
        return NULL;
    uint64_t start = range.address & ~(HGD_GRAIN - 1);
    range =
        (struct hgd_range){ start, hgd_align_up(range.address + range.n_bytes, HGD_GRAIN) - start };
    uint64_t distance = part->layout.distance;
    struct window *window;
    TAILQ_FOREACH(window, &allocator->windows, link) {
        struct hgd_range own = window->place.range;
        if (suits(window, part, use) && own.address < start + range.n_bytes + distance &&
            start < own.address + own.n_bytes + distance && widen(allocator, window, range))
            return window;
    }
    window = window_new(allocator, part, use);
    if (window && affords(allocator, window, range.n_bytes + distance) &&
        hgd_address_window_place_at(&part->layout, &window->place, range))
        return adopt(allocator, window);
    free(window);
    return NULL;
}

/* Counts a range that was taken from the window, or lets the window go if it has none. */
static bool settle(struct hgd_address_allocator *allocator, struct window *window, bool is_taken)
{
    window->n_ranges += is_taken;
    if (window->n_ranges == 0 && !window->is_first) {
        window_free(allocator, window);
        save(allocator);
    }
    return is_taken;
}

static uint64_t gap_after(enum hgd_address_use use)
{
    /* Programs lay reservations end to end, to grow a buffer. */
    return use == HGD_FOR_RESERVATION ? 0 : SLAB_GAP_BYTES;
}

/* NULL if it is in none of the client's. */
static struct window *window_at(const struct hgd_address_allocator *allocator, uint64_t address)
{
    struct window *window;
    TAILQ_FOREACH(window, &allocator->windows, link)
        if (hgd_range_holds(&window->place.range, address, 1))
            break;
    return window;
}

static bool take_at(struct hgd_address_allocator *allocator, enum hgd_address_use use,
                    uint64_t address, uint64_t n_bytes)
{
    struct part *part = part_at(allocator->space, address);
    if (!part)
        return hgd_extents_take_at(&allocator->space->outside, address, n_bytes) == 0;
    struct hgd_range range = { address, n_bytes + gap_after(use) };
    struct window *window = hgd_is_restoring ? window_at(allocator, address)
                                             : window_around(allocator, part, use, range);
    return window && settle(allocator, window,
                            hgd_extents_take_at(&window->room, address, range.n_bytes) == 0);
}

static bool take_anywhere(struct hgd_address_allocator *allocator, enum hgd_address_use use,
                          uint64_t n_bytes, uint64_t alignment, uint64_t *address)
{
    struct part *part = use == HGD_FOR_HOST ? allocator->host_part : allocator->device_part;
    n_bytes += gap_after(use);
    struct window *window;
    TAILQ_FOREACH(window, &allocator->windows, link)
        if (suits(window, part, use) &&
            hgd_extents_take(&window->room, n_bytes, alignment, address) == 0)
            return settle(allocator, window, true);

    const char *why = NULL;
    window = open_window(allocator, part, use, n_bytes, alignment, &why);
    if (!window && why)
        hgd_quota_refuse(allocator->client, HGD_LIMIT_ADDRESSES, why);
    return window && settle(allocator, window,
                            hgd_extents_take(&window->room, n_bytes, alignment, address) == 0);
}

bool hgd_address_allocator_take(struct hgd_address_allocator *allocator, enum hgd_address_use use,
                                uint64_t n_bytes, uint64_t alignment, uint64_t hint,
                                struct hgd_range *out)
{
    uint64_t address = hint;
    if (n_bytes > hgd_usable_addresses.n_bytes ||
        ((hint % alignment || !take_at(allocator, use, hint, n_bytes)) &&
         (hgd_is_restoring || !take_anywhere(allocator, use, n_bytes, alignment, &address))))
        return false;
    *out = (struct hgd_range){ address, n_bytes };
    n_taken += n_bytes;
    return true;
}

/* If memory runs out, the range stays taken. */
static void give(struct hgd_address_allocator *allocator, struct hgd_range *range, uint64_t n_gap)
{
    if (range->n_bytes == 0)
        return;
    struct window *window = window_at(allocator, range->address);
    if (window) {
        (void)hgd_extents_give(&window->room, range->address, range->n_bytes + n_gap);
        window->n_ranges--;
        settle(allocator, window, false);
    } else {
        (void)hgd_extents_give(&allocator->space->outside, range->address, range->n_bytes);
    }
    n_taken -= range->n_bytes;
    *range = (struct hgd_range){ 0 };
}

void hgd_address_allocator_give(struct hgd_address_allocator *allocator, struct hgd_range *range)
{
    give(allocator, range, SLAB_GAP_BYTES);
}

void hgd_address_allocator_unreserve(struct hgd_address_allocator *allocator,
                                     struct hgd_range *range)
{
    give(allocator, range, gap_after(HGD_FOR_RESERVATION));
}

uint64_t hgd_address_allocator_bytes_taken(void)
{
    return n_taken;
}
