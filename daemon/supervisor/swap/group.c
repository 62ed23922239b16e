#include "daemon/supervisor/swap/group.h"

#include "daemon/supervisor/base/machine.h"
#include "daemon/supervisor/client/migration.h"

/* A client that has had no work for so long no longer has the kernel that kept it from parking. */
#define BUSY_MS 1000
/* One that takes longer to end may have a kernel that cannot be stopped. */
#define ENDING_MS 10000

static struct hgd_client *leader_of(struct hgd_client *client)
{
    while (client->swap.leader != client)
        client = client->swap.leader = client->swap.leader->swap.leader;
    return client;
}

static void hold(struct hgd_client *client, struct hgd_allocation *allocation)
{
    if (allocation->is_host)
        return;
    if (allocation->holder)
        leader_of(client)->swap.leader = leader_of(allocation->holder);
    else
        allocation->holder = client;
}

void hgd_groups_form(void)
{
    struct hgd_allocation *allocation;
    LIST_FOREACH(allocation, &hgd_allocations, link)
        allocation->holder = NULL;
    struct hgd_client *client;
    TAILQ_FOREACH(client, &hgd_clients, link) {
        client->swap.leader = client;
        client->swap.next_member = NULL;
        client->swap.allocations = NULL;
        HGD_EACH_HELD(held, &client->memory)
            hold(client, held);
    }
    LIST_FOREACH(allocation, &hgd_allocations, link)
        if (!allocation->holder && allocation->exporter && allocation->n_refs > 0 &&
            (client = hgd_client_find(allocation->exporter)))
            hold(client, allocation);
    TAILQ_FOREACH(client, &hgd_clients, link) {
        if (!client->swap.wanted_allocation)
            continue;
        LIST_FOREACH(allocation, &hgd_allocations, link)
            if (allocation->id == client->swap.wanted_allocation && allocation->n_refs > 0)
                hold(client, allocation);
    }

    TAILQ_FOREACH(client, &hgd_clients, link) {
        struct hgd_client *leader = client->swap.leader = leader_of(client);
        if (client != leader) {
            client->swap.next_member = leader->swap.next_member;
            leader->swap.next_member = client;
        }
    }
    LIST_FOREACH(allocation, &hgd_allocations, link) {
        if (allocation->holder) {
            struct hgd_client_swap *group = &allocation->holder->swap.leader->swap;
            allocation->next_in_group = group->allocations;
            group->allocations = allocation;
        }
    }
}

struct hgd_group_bytes hgd_group_count(const struct hgd_client *group, uint32_t device)
{
    struct hgd_group_bytes bytes = { 0 };
    HGD_EACH_OF_GROUP(allocation, group) {
        if (allocation->device != device)
            continue;
        bytes.n_all += allocation->n_bytes;
        for (size_t i = 0; i < allocation->n_pieces; i++)
            bytes.in[allocation->pieces[i].state] += allocation->pieces[i].n_bytes;
    }
    return bytes;
}

uint64_t hgd_group_devices(const struct hgd_client *group)
{
    uint64_t devices = 0;
    HGD_EACH_OF_GROUP(allocation, group)
        devices |= UINT64_C(1) << allocation->device;
    HGD_EACH_MEMBER(member, group)
        devices |= (uint64_t)(member->swap.n_wanted_bytes > 0) << member->swap.wanted_device;
    return devices;
}

static const char *find_obstacle(const struct hgd_client *group, uint64_t ending_ms)
{
    HGD_EACH_OF_GROUP(allocation, group)
        if (!allocation->is_placed)
            return "its device has plain memory, which cannot be swapped";
    HGD_EACH_MEMBER(member, group) {
        if (member->socket < 0 && uv_now(uv_default_loop()) < member->ended_ms + ending_ms)
            continue;
        if (member->socket < 0 || !member->is_admitted)
            return "it, or a program that it shares memory with, is ending";
        if (!hgd_client_can_move(member))
            return "it, or a program that it shares memory with, has state that the driver places";
    }
    return NULL;
}

const char *hgd_group_obstacle(const struct hgd_client *group)
{
    return find_obstacle(group, 0);
}

const char *hgd_group_lasting_obstacle(const struct hgd_client *group)
{
    return find_obstacle(group, ENDING_MS);
}

unsigned hgd_group_n_refusals(const struct hgd_client *group)
{
    unsigned n = 0;
    HGD_EACH_MEMBER(member, group)
        if (member->usage.active_ms + BUSY_MS > uv_now(uv_default_loop()))
            n = HGD_MAX(n, member->migration.n_refusals);
    return n;
}

bool hgd_group_is_parked(const struct hgd_client *group)
{
    HGD_EACH_MEMBER(member, group)
        if (member->migration.phase != HGD_MIGRATION_PARKED)
            return false;
    return true;
}

bool hgd_group_is_suspended(const struct hgd_client *group)
{
    HGD_EACH_MEMBER(member, group)
        if (member->swap.is_suspended)
            return true;
    return false;
}

void hgd_group_park(const struct hgd_client *group, void (*parked)(struct hgd_client *client))
{
    HGD_EACH_MEMBER(member, group)
        if (hgd_migration_is_possible(member))
            hgd_migration_park(member, parked);
}
