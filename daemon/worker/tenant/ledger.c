#include "daemon/worker/tenant/ledger.h"

#include "common/util.h"
#include "daemon/worker/core/dispatcher.h"
#include "proto/program_limits.h"
#include "proto/protocol.h"

#include <errno.h>
#include <math.h>
#include <sys/mman.h>
#include <unistd.h>

/* Large enough to put a tenant first, though never so as to starve another. */
#define MAX_OWN_WEIGHT 1e9F
/* A slot that has lapsed stays its holder's for this long, so that few changes of hands happen. */
#define KEEP_NS HGD_NS_PER_S
/* No honest slot is renewed for longer. */
#define MAX_LEASE_NS HGD_NS_PER_S
/* Nor does it show more: on one core, the CPU device has this many busy queues. */
#define MAX_LOAD 32

#define GET(field) atomic_load_explicit(&(field), memory_order_relaxed)
#define PUT(field, value) atomic_store_explicit(&(field), value, memory_order_relaxed)

const struct hgd_tenant_policy *hgd_tenant_policy;
static struct hgd_ledger *ledger;
static uint64_t last_holder;

int hgd_ledger_map(const struct hgd_fds *fds)
{
    if (fds->n != 2)
        return -EBADF;
    hgd_tenant_policy = mmap(NULL, HGD_MAX_TENANTS * sizeof *hgd_tenant_policy, PROT_READ,
                             MAP_SHARED, fds->fd[0], 0);
    ledger = mmap(NULL, sizeof *ledger, PROT_READ | PROT_WRITE, MAP_SHARED, fds->fd[1], 0);
    last_holder = (uint64_t)getpid() << 32;
    return hgd_tenant_policy == MAP_FAILED || ledger == MAP_FAILED ? -errno : 0;
}

struct hgd_spin_counts *hgd_ledger_spinners(void)
{
    return &ledger->spinners;
}

struct hgd_contender hgd_contender_of(uint32_t tenant)
{
    const struct hgd_tenant_policy *policy = &hgd_tenant_policy[tenant];
    int32_t priority = GET(policy->priority);
    uint32_t percent = GET(policy->compute_percent);
    return (struct hgd_contender){ .tenant = tenant,
                                   .priority = priority,
                                   .weight =
                                       hgd_weight_with_priority(GET(policy->weight), priority),
                                   .cap = percent > 0 ? (float)percent / 100 : 1 };
}

static bool is_live(uint64_t until_ns, uint64_t after_ns)
{
    return until_ns > after_ns && until_ns <= hgd_pass_ns + 2 * MAX_LEASE_NS;
}

static struct hgd_ledger_slot *take_slot(uint64_t holder, uint64_t until_ns)
{
    for (uint32_t i = 0; i < HGD_MAX_LEDGER_SLOTS; i++) {
        struct hgd_ledger_slot *slot = &ledger->all[i];
        uint64_t old_ns = GET(slot->until_ns);
        if (is_live(old_ns, hgd_pass_ns - HGD_MIN(hgd_pass_ns, KEEP_NS)) ||
            !atomic_compare_exchange_strong(&slot->until_ns, &old_ns, until_ns))
            continue;
        PUT(slot->holder, holder);
        for (uint32_t n = GET(ledger->n_used);
             n <= i && !atomic_compare_exchange_weak(&ledger->n_used, &n, i + 1);)
            continue;
        return slot;
    }
    return NULL;
}

void hgd_ledger_publish(struct hgd_ledger_lease *lease, uint32_t device,
                        const struct hgd_contender *contender, uint64_t until_ns)
{
    if (!lease->holder)
        lease->holder = ++last_holder;
    if (!lease->slot || GET(lease->slot->holder) != lease->holder)
        lease->slot = take_slot(lease->holder, until_ns);
    struct hgd_ledger_slot *slot = lease->slot;
    if (!slot)
        return;
    PUT(slot->device, device);
    PUT(slot->tenant, contender->tenant);
    PUT(slot->demand, contender->demand);
    PUT(slot->load, contender->load);
    PUT(slot->lead, contender->lead);
    PUT(slot->own_weight, contender->own_weight);
    PUT(slot->own_lead, contender->own_lead);
    PUT(slot->until_ns, until_ns);
}

/* Also turns what is not a number into 0. */
static float bounded(float value, float most)
{
    return fminf(fmaxf(value, 0), most);
}

size_t hgd_ledger_read(const struct hgd_ledger_lease *own, uint32_t device,
                       struct hgd_contender *out, bool *has_other_workers)
{
    size_t n = 0;
    uint32_t n_used = GET(ledger->n_used);
    *has_other_workers = false;
    for (uint32_t i = 0; i < HGD_MIN(n_used, HGD_MAX_LEDGER_SLOTS); i++) {
        const struct hgd_ledger_slot *slot = &ledger->all[i];
        uint32_t tenant = GET(slot->tenant);
        if (slot == own->slot || !is_live(GET(slot->until_ns), hgd_pass_ns) ||
            GET(slot->device) != device || tenant >= HGD_MAX_TENANTS ||
            GET(hgd_tenant_policy[tenant].weight) == 0)
            continue;
        out[n] = hgd_contender_of(tenant);
        out[n].demand = bounded(GET(slot->demand), 1);
        out[n].load = bounded(GET(slot->load), MAX_LOAD);
        out[n].lead = fminf(GET(slot->lead), 0);
        float own_weight = GET(slot->own_weight);
        out[n].own_weight =
            copysignf(fmaxf(bounded(fabsf(own_weight), MAX_OWN_WEIGHT), 1.0F / HGD_PRIORITY_FACTOR),
                      own_weight);
        out[n].own_lead = fminf(GET(slot->own_lead), 0);
        bool is_other_worker = GET(slot->holder) >> 32 != last_holder >> 32;
        out[n++].is_apart = is_other_worker && hgd_backend->takes_turns;
        *has_other_workers |= is_other_worker;
    }
    return n;
}
