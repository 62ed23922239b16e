#include "daemon/worker/device/fair_share.h"

#include "daemon/worker/core/dispatcher.h"
#include "proto/program_limits.h"

#include <stdlib.h>

/* The least and the most time between updates of the accounts, unless an enforced one has
 * changed. */
#define MIN_UPDATE_NS (2 * HGD_NS_PER_MS)
#define MAX_UPDATE_NS (10 * HGD_NS_PER_MS)
#define MIN_ENFORCED_UPDATE_NS (100 * HGD_NS_PER_US)
#define MAX_ENFORCED_UPDATE_NS HGD_NS_PER_MS
/* How long a ledger slot is leased for; a worker on a busy machine may be kept from renewing it for
 * a while. */
#define LEASE_NS (200 * HGD_NS_PER_MS)
/* A client that waits for each result has nothing queued for a moment. Its demand stands through
 * that, for a fraction of the time that it has been busy. */
#define GRACE_DIVISOR 4
#define MIN_GRACE_NS (300 * HGD_NS_PER_US)
#define MAX_GRACE_NS (5 * HGD_NS_PER_MS)
/* A running kernel may be waiting for a throttled one, and running up debt while it does. */
#define MAX_DEADLOCK_NS (10 * HGD_NS_PER_S)

struct hgd_fair_share_list hgd_active_shares;

static struct hgd_fair_share **by_tenant;
static size_t capacity;
static bool any_is_enforced;
static uint64_t next_update_ns;

struct hgd_fair_share *hgd_fair_shares_of(uint32_t tenant, uint32_t weight, int32_t own_priority)
{
    if (tenant >= HGD_MAX_TENANTS || !HGD_RESERVE(by_tenant, capacity, (size_t)tenant + 1))
        return NULL;
    struct hgd_fair_share **place = &by_tenant[tenant];
    for (; *place; place = &(*place)->next)
        if ((*place)->weight == weight && (*place)->priority == own_priority)
            return *place;
    struct hgd_fair_share *shares = calloc(hgd_n_devices, sizeof *shares);
    for (size_t i = 0; shares && i < hgd_n_devices; i++) {
        shares[i].device = &hgd_devices[i];
        shares[i].tenant = tenant;
        shares[i].weight = weight;
        shares[i].priority = own_priority;
        TAILQ_INIT(&shares[i].throttled);
        for (int priority = 0; priority < HGD_PRIORITY_COUNT; priority++)
            TAILQ_INIT(&shares[i].ready[priority]);
    }
    return *place = shares;
}

enum hgd_priority hgd_fair_share_priority(const struct hgd_fair_share *share, int stream_priority)
{
    int32_t priority =
        atomic_load_explicit(&hgd_tenant_policy[share->tenant].priority, memory_order_relaxed);
    if (priority != 0)
        return priority < 0 ? HGD_PRIORITY_HIGHEST : HGD_PRIORITY_LOWEST;
    stream_priority = share->priority ?: stream_priority;
    if (stream_priority != 0)
        return stream_priority < 0 ? HGD_PRIORITY_HIGH : HGD_PRIORITY_LOW;
    return HGD_PRIORITY_NORMAL;
}

void hgd_fair_share_change(struct hgd_fair_share *share, int64_t running, int64_t waiting)
{
    if (running == 0 && waiting == 0)
        return;
    share->running += running;
    share->waiting += waiting;
    share->peak = HGD_MAX(share->peak, share->running + share->waiting);
    if (share->running + share->waiting == 0)
        share->idle_ns = hgd_pass_ns;
    if (share->is_enforced)
        next_update_ns = 0;
    if (!share->is_active) {
        share->is_active = true;
        share->active_ns = share->unthrottled_ns = hgd_pass_ns;
        LIST_INSERT_HEAD(&hgd_active_shares, share, link);
    }
}

/* When its lease lapses, if nothing changes. */
static uint64_t lease_end_ns(const struct hgd_fair_share *share)
{
    if (share->running + share->waiting > 0)
        return hgd_pass_ns + LEASE_NS;
    uint64_t grace_ns = (share->idle_ns - share->active_ns) / GRACE_DIVISOR;
    return share->idle_ns + HGD_MIN(HGD_MAX(grace_ns, MIN_GRACE_NS), MAX_GRACE_NS);
}

static void update_demand(struct hgd_fair_share *share)
{
    if (lease_end_ns(share) <= hgd_pass_ns)
        share->demand = 0;
    else if (share->peak > 0)
        share->demand = share->peak;
    share->peak = share->running + share->waiting;
}

static float part_of(int64_t width, int64_t whole)
{
    return width >= whole ? width > 0 : (float)width / (float)whole;
}

/* The system shares the cores by thread, and on the CPU device each busy queue has one. */
static float threads_per_core(const struct hgd_device *device)
{
    float ratio = (float)device->n_busy_hw_queues / (float)device->info.props.multiProcessorCount;
    return hgd_backend->is_native ? HGD_MAX(ratio, 1) : 1;
}

static struct hgd_contender contender_of(const struct hgd_fair_share *share)
{
    const struct hgd_device *device = share->device;
    struct hgd_contender contender = hgd_contender_of(share->tenant);
    if (!device->has_other_workers && hgd_partition_is_own(share->partition, share->tenant))
        contender.cap = 1;

    int64_t all_demand = 0;
    int64_t all_running = 0;
    const struct hgd_fair_share *other;
    LIST_FOREACH(other, &hgd_active_shares, link) {
        all_demand += other->device == device ? other->demand : 0;
        all_running += other->device == device ? other->running : 0;
    }
    /* While it is this worker's turn, the whole device is, however little of it is used. */
    bool has_turn = hgd_backend->takes_turns && (device->has_other_workers || contender.cap < 1);
    all_demand = has_turn ? HGD_MIN(all_demand, HGD_WHOLE_WIDTH) : HGD_WHOLE_WIDTH;
    all_running = has_turn ? all_running : HGD_MAX(all_running, HGD_WHOLE_WIDTH);
    contender.demand = part_of(share->demand, all_demand);
    contender.load = part_of(share->running, all_running) * threads_per_core(device);
    contender.lead = (float)share->account.balance_ns / contender.weight;
    float own_weight = hgd_weight_with_priority(share->weight, share->priority) *
                       (float)HGD_MAX((share - device->ordinal)->n_programs, 1U);
    contender.own_weight = share->weight == 1 && share->priority == 0 ? -own_weight : own_weight;
    contender.own_lead = (float)share->among_programs.balance_ns / own_weight;
    return contender;
}

static void update_throttle(struct hgd_fair_share *share)
{
    static struct hgd_contender contenders[1 + HGD_MAX_LEDGER_SLOTS];
    struct hgd_device *device = share->device;
    size_t n =
        hgd_ledger_read(&share->lease, device->ordinal, contenders + 1, &device->has_other_workers);
    contenders[0] = contender_of(share);
    bool is_capped = contenders[0].cap < 1;
    if (hgd_backend->ignores_priority)
        hgd_contenders_apply_priority(contenders, 1 + n);
    hgd_time_account_compare_programs(&share->among_programs, contenders, 1 + n);
    hgd_time_account_compare(&share->account, contenders, 1 + n);
    share->is_enforced =
        is_capped || share->account.is_contested || share->among_programs.is_contested;

    share->is_throttled = (hgd_time_account_is_throttled(&share->account) ||
                           hgd_time_account_is_throttled(&share->among_programs)) &&
                          hgd_pass_ns - share->unthrottled_ns < MAX_DEADLOCK_NS;
    if (!share->is_throttled || share->running == 0)
        share->unthrottled_ns = hgd_pass_ns;
}

bool hgd_fair_shares_update(void)
{
    if (hgd_pass_ns < next_update_ns || LIST_EMPTY(&hgd_active_shares))
        return false;
    struct hgd_fair_share *share;
    LIST_FOREACH(share, &hgd_active_shares, link) {
        hgd_time_account_update(&share->account, hgd_pass_ns);
        hgd_time_account_update(&share->among_programs, hgd_pass_ns);
        update_demand(share);
    }
    LIST_FOREACH(share, &hgd_active_shares, link) {
        struct hgd_contender contender = contender_of(share);
        hgd_ledger_publish(&share->lease, share->device->ordinal, &contender, lease_end_ns(share));
    }

    any_is_enforced = false;
    for (struct hgd_fair_share *next = LIST_FIRST(&hgd_active_shares); (share = next);) {
        next = LIST_NEXT(share, link);
        update_throttle(share);
        share->is_active = share->demand > 0;
        if (!share->is_active)
            LIST_REMOVE(share, link);
        any_is_enforced |= share->is_active && share->is_enforced;
    }
    next_update_ns = hgd_pass_ns + (any_is_enforced ? MIN_ENFORCED_UPDATE_NS : MIN_UPDATE_NS);
    return true;
}

uint64_t hgd_fair_shares_timeout_ns(void)
{
    if (LIST_EMPTY(&hgd_active_shares))
        return 0;
    return any_is_enforced || next_update_ns == 0 ? MAX_ENFORCED_UPDATE_NS : MAX_UPDATE_NS;
}
