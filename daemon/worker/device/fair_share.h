/* A tenant's use of one device in this worker, apart for each weight and priority that its programs
 * have asked for. It keeps the tenant's account, shows its demand to
 * other workers, and says when its kernels are to be throttled. While nobody contests the device, a
 * launch costs it two additions, and the account is updated every few milliseconds. */
#pragma once

#include "common/util.h"
#include "daemon/worker/device/partition.h"
#include "daemon/worker/tenant/ledger.h"

TAILQ_HEAD(hgd_task_list, hgd_task);

struct hgd_fair_share {
    struct hgd_device *device;
    uint32_t tenant; /* Its row of hgd_tenant_policy. */
    uint32_t weight;
    int32_t priority;
    struct hgd_time_account account, among_programs;
    /* Only those of the first device: the tenant's next shares, and how many programs are at work.
     */
    struct hgd_fair_share *next;
    size_t n_programs;
    struct hgd_ledger_lease lease;

    /* Sums of the widths of its queues, and of its tasks that wait for one or are throttled. */
    int64_t running, waiting;
    int64_t peak;   /* The most that both came to since the last update. */
    int64_t demand; /* As last published. */
    uint64_t active_ns, idle_ns, unthrottled_ns; /* Since when it has been so. */
    bool is_active, is_throttled;
    bool is_enforced; /* Every change counts, since it is contested or capped. */
    struct hgd_task_list throttled;
    LIST_ENTRY(hgd_fair_share) link;

    struct hgd_partition *partition; /* NULL until the tenant opens the device. */

    /* admission.c's: tasks that wait for a queue. */
    struct hgd_task_list ready[HGD_PRIORITY_COUNT];
    size_t n_ready;
    uint32_t n_hw_queues;
    TAILQ_ENTRY(hgd_fair_share) ready_link;
};

/* Those that have work, or had some a moment ago. */
LIST_HEAD(hgd_fair_share_list, hgd_fair_share);
extern struct hgd_fair_share_list hgd_active_shares;

/* A tenant's shares, by device. They outlast its clients, and so does a debt. NULL if there is no
 * such row or no memory. */
struct hgd_fair_share *hgd_fair_shares_of(uint32_t tenant, uint32_t weight, int32_t own_priority);

/* The queues for a stream of this tenant's, whose own priority is -1 (high), 0 or 1. */
enum hgd_priority hgd_fair_share_priority(const struct hgd_fair_share *share, int stream_priority);

/* What work of this width fills, as it is confined to the tenant's partition. */
static inline uint32_t hgd_fair_share_width(const struct hgd_fair_share *share, uint32_t width)
{
    return HGD_MIN(width, share->partition->width);
}

/* Adds to `running` and `waiting`. */
void hgd_fair_share_change(struct hgd_fair_share *share, int64_t running, int64_t waiting);

/* Updates the active shares' accounts and throttles if that is due, and returns whether it was. */
bool hgd_fair_shares_update(void);
/* How long the dispatcher may sleep before the next update; 0 for ever. */
uint64_t hgd_fair_shares_timeout_ns(void);
