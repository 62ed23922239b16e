#include "daemon/supervisor/swap/admission.h"

#include "daemon/supervisor/base/machine.h"
#include "daemon/supervisor/memory/room.h"

/* A group whose kernels have outlasted so many tries to park it may never let go. */
#define MAX_REFUSALS 7

/* What the last client to be checked may take besides, so that a run of small allocations does not
 * form the groups for each. */
static struct margin {
    uint64_t client, n_bytes, until_ms;
    uint32_t device;
} margin;
#define MARGIN_MS 100

uint64_t hgd_admission_swap_reserve(void)
{
    uint64_t n_bytes = 0;
    for (uint32_t device = 0; device < hgd_machine->n_devices; device++)
        n_bytes += hgd_rooms[device].n_resident_bytes + hgd_rooms[device].n_swapped_bytes > 0
                       ? 2 * hgd_piece_max_bytes(device)
                       : 0;
    return n_bytes;
}

static bool stays(const struct hgd_client *group)
{
    return hgd_group_n_refusals(group) >= MAX_REFUSALS || hgd_group_lasting_obstacle(group);
}

static uint64_t excess(int64_t n_bytes)
{
    return n_bytes > 0 ? (uint64_t)n_bytes : 0;
}

/* With `n_bytes` more on the device. Each holds at least what it does now, and at least what does
 * not fit. */
static uint64_t swap_needed(uint32_t device, uint64_t n_bytes)
{
    uint64_t n_needed = hgd_admission_swap_reserve();
    for (uint32_t i = 0; i < hgd_machine->n_devices; i++)
        n_needed += hgd_rooms[i].n_swapped_bytes +
                    excess((int64_t)(i == device ? n_bytes : 0) - hgd_room_free(i));
    return n_needed;
}

/* `*n_spare_bytes` gets how much more would fit. */
static const char *check_device(const struct hgd_client *own, uint32_t device, uint64_t n_bytes,
                                bool is_fixed, uint64_t *n_spare_bytes)
{
    const struct hgd_client *group;
    const struct hgd_room *room = &hgd_rooms[device];
    uint64_t n_fixed = room->n_coming_bytes + room->n_resident_bytes, n_largest = 0;
    struct hgd_group_bytes own_bytes = hgd_group_count(own, device);
    TAILQ_FOREACH(group, &hgd_clients, link) {
        if (!hgd_is_leader(group) || (group != own && stays(group)))
            continue;
        struct hgd_group_bytes bytes = hgd_group_count(group, device);
        n_fixed -= bytes.n_all - bytes.in[HGD_PIECE_LEAVING] - bytes.in[HGD_PIECE_SWAPPED];
        n_largest = group == own ? n_largest : HGD_MAX(n_largest, bytes.n_all);
    }
    uint64_t capacity = hgd_room_capacity(device), n_own = own_bytes.n_all + n_bytes;
    if (n_fixed + n_own > capacity)
        return "";
    uint64_t n_beside = is_fixed || hgd_group_lasting_obstacle(own) ? n_largest : 0;
    if (n_fixed + n_own + n_beside > capacity)
        return "this program cannot be swapped, and would leave no room for one that is";
    *n_spare_bytes = capacity - n_fixed - n_own - n_beside;
    return NULL;
}

const char *hgd_admission_fit(const struct hgd_client *group, uint32_t device, uint64_t n_bytes)
{
    return check_device(group, device, n_bytes, false, &(uint64_t){ 0 });
}

const char *hgd_admission_refusal(const struct hgd_client *client, uint32_t device,
                                  uint64_t n_bytes, bool is_fixed)
{
    uint64_t n_spare = 0;
    const char *refusal = check_device(client->swap.leader, device, n_bytes, is_fixed, &n_spare);
    if (refusal)
        return refusal;
    uint64_t n_needed = swap_needed(device, n_bytes), limit = hgd_swap_limit();
    bool all_fits = (int64_t)(n_bytes + hgd_rooms[device].n_swapped_bytes) <= hgd_room_free(device);
    if (n_needed > limit && !all_fits && n_bytes > 0)
        return limit > 0 ? HGD_SWAP_IS_FULL : "";

    margin = (struct margin){
        .client = client->info.id,
        .n_bytes = HGD_MIN(n_spare, limit - HGD_MIN(n_needed, limit)),
        .until_ms = uv_now(uv_default_loop()) + MARGIN_MS,
        .device = device,
    };
    return NULL;
}

const char *hgd_admission_check(const struct hgd_client *client, uint32_t device, uint64_t n_bytes,
                                bool is_fixed)
{
    uint64_t n_swapped = hgd_rooms[device].n_swapped_bytes;
    if (hgd_n_swap_bytes == 0 || (int64_t)(n_bytes + n_swapped) <= hgd_room_free(device))
        return NULL;
    if (margin.client == client->info.id && margin.device == device && n_bytes > 0 &&
        n_bytes <= margin.n_bytes && uv_now(uv_default_loop()) < margin.until_ms) {
        margin.n_bytes -= n_bytes;
        return NULL;
    }
    hgd_groups_form();
    return hgd_admission_refusal(client, device, n_bytes, is_fixed);
}
