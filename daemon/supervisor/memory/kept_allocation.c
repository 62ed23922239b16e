#include "daemon/supervisor/memory/kept_allocation.h"

#include "daemon/supervisor/base/machine.h"
#include "daemon/supervisor/memory/room.h"

#define KEEP_MS 20

static struct hgd_allocation *kept;
static uint64_t owner;
static uv_timer_t timer;

struct hgd_allocation *hgd_kept_allocation_take(void)
{
    struct hgd_allocation *allocation = kept;
    kept = NULL;
    uv_timer_stop(&timer);
    return allocation;
}

void hgd_kept_allocation_drop(void)
{
    if (kept)
        hgd_allocation_unref(hgd_kept_allocation_take());
}

static void on_timer(uv_timer_t *handle)
{
    (void)handle;
    hgd_kept_allocation_drop();
}

/* Whoever has had an IPC handle must not reach what is put there next. */
static bool is_reusable(const struct hgd_allocation *allocation)
{
    return allocation->n_refs == 1 && allocation->is_placed && allocation->address &&
           !allocation->is_shared && !allocation->exporter && hgd_allocation_can_move(allocation) &&
           hgd_allocation_is_resident(allocation);
}

void hgd_kept_allocation_offer(struct hgd_allocation *allocation, uint64_t client)
{
    /* Mapping it again would wait for the unmapping, and that for a neighbour's kernel. */
    if (hgd_machine->unmap_waits)
        return;
    if (!is_reusable(allocation) || hgd_rooms[allocation->device].n_swapped_bytes > 0)
        return;
    hgd_kept_allocation_drop();
    if (!timer.loop)
        uv_timer_init(uv_default_loop(), &timer);
    uv_timer_start(&timer, on_timer, KEEP_MS, 0);
    allocation->n_refs++;
    kept = allocation;
    owner = client;
}

bool hgd_kept_allocation_suits(uint64_t client, const Hgd__CreateMemory *args)
{
    return kept && owner == client && !args->host && !args->unmapped && !args->event_page &&
           args->device == kept->device && args->n_bytes == kept->n_bytes;
}
