#include "daemon/supervisor/swap/victim.h"

#include "daemon/supervisor/client/migration.h"
#include "daemon/supervisor/swap/copy.h"
#include "daemon/supervisor/swap/survey.h"
#include "proto/program_limits.h"

#include <math.h>
#include <stdlib.h>

#define TURN_PER_CHANGE 10
#define MIN_TURN_MS 500
#define MAX_TURN_MS 12000
/* However much heavier it is than the one that waits. */
#define MAX_WEIGHTED_TURN_MS 60000
/* A pause that is shorter than changing over is not yet idleness. */
#define MIN_IDLE_MS 100
#define MAX_IDLE_MS 2000

/* In the order in which they go. */
enum standing {
    PARKED,
    IDLE,
    WAITING, /* Parked, with work to do. */
    TURN_IS_OVER,
    IN_TURN,
};

struct victim {
    struct hgd_client *group;
    enum standing standing;
    uint64_t active_ms, n_bytes;
    bool resists;
};

static uint64_t clamp(uint64_t value, uint64_t least, uint64_t most)
{
    return HGD_MIN(HGD_MAX(value, least), most);
}

/* Programs' weights count only within their tenant. */
static float weight_over(const struct hgd_client_info *a, const struct hgd_client_info *b)
{
    if (a->tenant == b->tenant)
        return hgd_weight_with_priority(a->limits.weight, a->limits.priority) /
               hgd_weight_with_priority(b->limits.weight, b->limits.priority);
    const struct hgd_policy *of_a = &a->tenant->policy, *of_b = &b->tenant->policy;
    return hgd_weight_with_priority((uint32_t)of_a->weight, (int32_t)of_a->priority - 1) /
           hgd_weight_with_priority((uint32_t)of_b->weight, (int32_t)of_b->priority - 1);
}

static enum standing standing_of(const struct hgd_client *client, const struct hgd_need *need)
{
    if (client->migration.phase == HGD_MIGRATION_PARKED)
        return client->swap.ticket && !client->swap.is_suspended ? WAITING : PARKED;
    if (hgd_migration_is_parking(client))
        return PARKED;
    if (client->usage.active_ms + clamp(need->change_ms, MIN_IDLE_MS, MAX_IDLE_MS) <=
        hgd_surveys.time_ms)
        return IDLE;
    float turn_ms = (float)clamp(TURN_PER_CHANGE * need->change_ms, MIN_TURN_MS, MAX_TURN_MS) *
                    fmaxf(weight_over(&client->info, &need->waiter->info), 1);
    uint64_t since_ms = HGD_MIN(client->swap.turn_ms, need->waiter->swap.first_ms);
    uint64_t end_ms = since_ms + (uint64_t)fminf(turn_ms, MAX_WEIGHTED_TURN_MS);
    return need->is_first && uv_now(uv_default_loop()) >= end_ms ? TURN_IS_OVER : IN_TURN;
}

static int compare_victims(const void *left, const void *right)
{
    const struct victim *a = left, *b = right;
    if (a->standing != b->standing)
        return a->standing < b->standing ? -1 : 1;
    return (a->active_ms > b->active_ms) - (a->active_ms < b->active_ms);
}

/* In order. The list lasts until the next call, and is short if memory ran out. */
static const struct victim *list_victims(const struct hgd_need *need, size_t *n)
{
    static struct victim *victims;
    static size_t capacity;
    *n = 0;
    struct hgd_client *group;
    TAILQ_FOREACH(group, &hgd_clients, link) {
        if (!hgd_is_leader(group) || group == need->waiter->swap.leader)
            continue;
        struct victim victim = { group,
                                 .n_bytes =
                                     hgd_group_count(group, need->device).in[HGD_PIECE_RESIDENT] };
        victim.resists = hgd_group_n_refusals(group) > 0;
        HGD_EACH_MEMBER(member, group) {
            enum standing standing = member->swap.is_served ? IN_TURN : standing_of(member, need);
            victim.standing = HGD_MAX(victim.standing, standing);
            victim.active_ms = HGD_MAX(victim.active_ms, member->usage.active_ms);
        }
        if (victim.n_bytes > 0 && victim.standing != IN_TURN && !hgd_group_obstacle(group) &&
            HGD_RESERVE(victims, capacity, *n + 1))
            victims[(*n)++] = victim;
    }
    if (*n > 0)
        qsort(victims, *n, sizeof *victims, compare_victims);
    return victims;
}

enum hgd_supply hgd_victims_supply(const struct hgd_need *need)
{
    size_t n;
    const struct victim *victims = list_victims(need, &n);
    uint64_t n_all = 0, n_yielding = 0;
    for (size_t i = 0; i < n; i++) {
        n_all += victims[i].n_bytes;
        n_yielding += victims[i].resists ? 0 : victims[i].n_bytes;
    }
    if (n_yielding >= need->n_bytes)
        return HGD_SUPPLY_ENOUGH;
    return n_all >= need->n_bytes ? HGD_SUPPLY_RESISTS : HGD_SUPPLY_SHORT;
}

void hgd_victims_press(const struct hgd_need *need, void (*parked)(struct hgd_client *client))
{
    size_t n;
    const struct victim *victims = list_victims(need, &n);
    for (size_t i = 0; i < n; i++)
        if (victims[i].resists)
            hgd_group_park(victims[i].group, parked);
}

void hgd_group_copy_out(const struct hgd_client *group, uint64_t devices, uint64_t n_bytes,
                        uint64_t for_client)
{
    HGD_EACH_OF_GROUP(allocation, group) {
        for (size_t i = 0; i < allocation->n_pieces && devices >> allocation->device & 1; i++) {
            struct hgd_piece *piece = &allocation->pieces[i];
            if (piece->state != HGD_PIECE_RESIDENT)
                continue;
            if (n_bytes == 0 || !hgd_copy_out(piece, for_client))
                return;
            n_bytes -= HGD_MIN(n_bytes, piece->n_bytes);
        }
    }
}

void hgd_victims_evict(const struct hgd_need *need, void (*parked)(struct hgd_client *client))
{
    size_t n;
    const struct victim *victims = list_victims(need, &n);
    uint64_t n_left = need->n_bytes;
    for (size_t i = 0; i < n && n_left > 0; i++) {
        if (victims[i].resists)
            continue;
        if (hgd_group_is_parked(victims[i].group))
            hgd_group_copy_out(victims[i].group, UINT64_C(1) << need->device, n_left,
                               need->waiter->info.id);
        else
            hgd_group_park(victims[i].group, parked);
        n_left -= HGD_MIN(n_left, victims[i].n_bytes);
    }
}
