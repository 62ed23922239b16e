#include "daemon/supervisor/swap/suspend.h"

#include "daemon/supervisor/base/machine.h"
#include "daemon/supervisor/client/client_state.h"
#include "daemon/supervisor/memory/room.h"
#include "daemon/supervisor/swap/admission.h"
#include "daemon/supervisor/swap/scheduler.h"

#include <string.h>

static void set_suspended(const struct hgd_client *group, bool is_suspended)
{
    HGD_EACH_MEMBER(member, group) {
        member->swap.is_suspended = is_suspended;
        member->swap.failure = NULL;
        hgd_client_save(member);
    }
    hgd_swap_reconsider();
}

/* What has yet to get a swap file. Sets `*is_out` if it is parked, and the devices have none of it.
 */
static uint64_t count_resident(const struct hgd_client *group, bool *is_out)
{
    uint64_t n_bytes = 0;
    *is_out = hgd_group_is_parked(group);
    for (uint32_t device = 0; device < hgd_machine->n_devices; device++) {
        struct hgd_group_bytes bytes = hgd_group_count(group, device);
        n_bytes += bytes.in[HGD_PIECE_NEW] + bytes.in[HGD_PIECE_RESIDENT];
        *is_out &= bytes.in[HGD_PIECE_SWAPPED] == bytes.n_all;
    }
    return n_bytes;
}

const char *hgd_suspend(struct hgd_client *client, bool *is_done)
{
    hgd_groups_form();
    const struct hgd_client *group = client->swap.leader;
    const char *why = hgd_group_obstacle(group);
    HGD_EACH_MEMBER(member, group)
        why = why ?: member->swap.is_suspended ? member->swap.failure : NULL;
    uint64_t n_needed = count_resident(group, is_done);
    if (n_needed > 0)
        n_needed += hgd_admission_swap_reserve();
    for (uint32_t device = 0; device < hgd_machine->n_devices && n_needed > 0; device++)
        n_needed += hgd_rooms[device].n_swapped_bytes;
    if (!why && n_needed > hgd_swap_limit())
        why = HGD_SWAP_IS_FULL;
    if (why || !client->swap.is_suspended)
        set_suspended(group, !why);
    return why;
}

static bool is_same_kind(uint32_t a, uint32_t b)
{
    hipDeviceProp_t of_a, of_b;
    hgd_machine_device_props(a, &of_a);
    hgd_machine_device_props(b, &of_b);
    return strcmp(of_a.name, of_b.name) == 0 && strcmp(of_a.gcnArchName, of_b.gcnArchName) == 0 &&
           of_a.multiProcessorCount == of_b.multiProcessorCount &&
           hgd_piece_max_bytes(a) == hgd_piece_max_bytes(b) &&
           hgd_machine->devices[b]->places_memory;
}

static bool may_use(const struct hgd_tenant *tenant, uint32_t device)
{
    const struct hgd_numbers *list = &tenant->policy.devices;
    bool may = list->n == 0;
    for (size_t i = 0; i < list->n; i++)
        may |= list->at[i] == device;
    return may;
}

static const char *check_move(const struct hgd_client *group, uint32_t from, uint32_t to)
{
    bool is_out;
    (void)count_resident(group, &is_out);
    HGD_EACH_MEMBER(member, group) {
        if (member->devices_opened != UINT64_C(1) << from)
            return "only a program that uses one device can change it";
        if (member->memory.of_driver)
            return "a program that has raised its stack cannot change devices";
    }
    const struct hgd_tenant *tenant = group->info.tenant;
    uint64_t n_bytes = hgd_group_count(group, from).n_all;
    if (!is_same_kind(from, to))
        return "that device is of another kind";
    if (!may_use(tenant, to))
        return "its tenant may not use that device";
    if (!is_out || !hgd_group_is_suspended(group))
        return "it has to be suspended first";
    if (tenant->devices[to].n_bytes + n_bytes > tenant->policy.limits[HGD_LIMIT_MEMORY])
        return "its tenant would pass its limit of memory on that device";
    const char *refusal = hgd_admission_fit(group, to, n_bytes);
    return refusal && !*refusal ? "that device has no room for it" : refusal;
}

/* The two devices change places in the client's numbering. */
static void renumber(struct hgd_client *client, uint32_t from, uint32_t to)
{
    uint32_t a = hgd_client_ordinal(client, from), b = hgd_client_ordinal(client, to);
    client->ordinals[a] = (uint8_t)to;
    client->ordinals[b] = (uint8_t)from;
    for (size_t i = 0; i < client->devices.n; i++) {
        uint32_t *device = &client->devices.at[i];
        *device = *device == from ? to : *device == to ? from : *device;
    }
    client->info.tenant->devices[from].n_clients--;
    client->devices_in_use &= ~client->devices_opened;
    client->devices_opened = UINT64_C(1) << to;
    hgd_client_use_device(client, to);
    client->swap.n_wanted_bytes = 0;
    hgd_client_save(client);
}

static bool move_code(const struct hgd_client *group, uint32_t device)
{
    HGD_EACH_MEMBER(member, group)
        if (!hgd_kept_codes_move(&member->codes, &member->info, member->pool, device))
            return false;
    return true;
}

static const char *move(const struct hgd_client *group, uint32_t to)
{
    if (to >= hgd_machine->n_devices)
        return "there is no such device";
    if (group->devices_opened == UINT64_C(1) << to)
        return NULL;
    uint32_t from = (uint32_t)__builtin_ctzll(group->devices_opened ?: 1);
    const char *why = check_move(group, from, to);
    if (why)
        return why;
    if (!move_code(group, to)) {
        (void)move_code(group, from);
        return "the daemon has no descriptors left";
    }
    HGD_EACH_OF_GROUP(allocation, group)
        hgd_allocation_set_device(allocation, to);
    HGD_EACH_MEMBER(member, group)
        renumber(member, from, to);
    return NULL;
}

const char *hgd_resume(struct hgd_client *client, uint32_t device, bool *is_done)
{
    hgd_groups_form();
    const struct hgd_client *group = client->swap.leader;
    const char *why = device == HGD_SAME_DEVICE ? NULL : move(group, device);
    if (why)
        return why;
    if (hgd_group_is_suspended(group)) {
        set_suspended(group, false);
        HGD_EACH_MEMBER(member, group)
            member->swap.asked_ns = hgd_now_ns();
    }
    if (client->migration.phase == HGD_MIGRATION_PARKED)
        hgd_swap_wake(client);
    *is_done = client->migration.phase == HGD_MIGRATION_NONE;
    return client->swap.failure;
}
