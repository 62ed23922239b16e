#include "daemon/worker/tenant/time_account.h"

#include "common/util.h"
#include "proto/ledger.h"

#include <math.h>

/* How far a tenant may get ahead before it is throttled. It is the length of a turn. */
#define SLACK_NS 2e6
/* What a capped tenant can save up. */
#define MAX_ALLOWANCE_NS 10e6
/* A tenant that wants less than this gains little if others are throttled for it. */
#define LEAST_RIVAL 0.125F
/* Idle time repays debt this slowly, so that the gaps in a rival's work do not shift the shares. */
#define IDLE_REPAYMENT 0.25
/* Without a contest, debt and credit fade at this rate. */
#define FADING 0.5

/* Longer than the gap between the launches of a client that waits for each. */
#define GAP_NS 150000

static double clamp(double value, double least, double most)
{
    return fmin(fmax(value, least), most);
}

void hgd_time_account_update(struct hgd_time_account *account, uint64_t now_ns)
{
    double elapsed_ns = (double)(now_ns - account->updated_ns);
    account->updated_ns = now_ns;
    double balance_ns = account->balance_ns;
    balance_ns += account->is_contested
                      ? elapsed_ns * account->balance_rate
                      : -clamp(balance_ns, -elapsed_ns * FADING, elapsed_ns * FADING);
    account->balance_ns = clamp(balance_ns, -HGD_MAX_BALANCE_NS, HGD_MAX_BALANCE_NS);
    account->allowance_ns = clamp(account->allowance_ns + elapsed_ns * account->allowance_rate,
                                  -HGD_MAX_BALANCE_NS, MAX_ALLOWANCE_NS);
    /* Earned only in a lasting contest, and at most half of it, whatever others publish. */
    double yield_budget_ns =
        account->yield_budget_ns + (account->yields ? -elapsed_ns : elapsed_ns);
    account->yield_budget_ns = account->is_contested ? clamp(yield_budget_ns, 0, 2 * SLACK_NS) : 0;
}

static bool should_yield(struct hgd_time_account *account, const struct hgd_contender *contenders,
                         size_t n_contenders)
{
    for (size_t i = 1; i < n_contenders; i++)
        if (contenders[i].is_apart && contenders[i].weight < contenders[0].weight &&
            contenders[i].load > 0 && contenders[i].lead * contenders[i].weight > -SLACK_NS)
            account->needed_ns = account->updated_ns;
    return account->updated_ns - account->needed_ns < GAP_NS &&
           account->yield_budget_ns > (account->yields ? 0 : SLACK_NS);
}

/* Leaves one contender for each tenant, the first still first, and returns how many there are. */
static size_t merge(struct hgd_contender *contenders, size_t n_contenders)
{
    size_t n_tenants = 1;
    for (size_t i = 1; i < n_contenders; i++) {
        size_t t = 0;
        while (t < n_tenants && contenders[t].tenant != contenders[i].tenant)
            t++;
        if (t == n_tenants) {
            contenders[n_tenants++] = contenders[i];
        } else {
            contenders[t].demand += contenders[i].demand;
            contenders[t].load += contenders[i].load;
            contenders[t].lead = fmaxf(contenders[t].lead, contenders[i].lead);
        }
    }
    return n_tenants;
}

static double capped_demand(const struct hgd_contender *tenant)
{
    return fminf(tenant->demand, tenant->cap);
}

void hgd_contenders_apply_priority(struct hgd_contender *contenders, size_t n_contenders)
{
    double total_demand = 0;
    int32_t lowest = INT32_MIN;
    for (size_t i = 0; i < n_contenders; i++) {
        total_demand += contenders[i].demand;
        if (contenders[i].demand > 0)
            lowest = HGD_MAX(lowest, contenders[i].priority);
    }
    for (size_t i = 0; i < n_contenders && total_demand > 1; i++) {
        struct hgd_contender *contender = &contenders[i];
        /* A cap is spent by the load, which then has to stay what it is. */
        if (contender->priority < lowest && contender->demand > 0 && contender->cap >= 1) {
            contender->demand = 1;
            contender->load = contender->load > 0 ? fmaxf(contender->load, 1) : 0;
        }
    }
}

/* What each unit of weight is due, once those that want less than that have had what they want. */
static double find_level(const struct hgd_contender *tenants, size_t n_tenants)
{
    for (double level = 0;;) {
        double left = 1;
        double weight = 0;
        for (size_t t = 0; t < n_tenants; t++) {
            if (capped_demand(&tenants[t]) <= level * tenants[t].weight)
                left -= capped_demand(&tenants[t]);
            else
                weight += tenants[t].weight;
        }
        if (weight == 0 || left / weight <= level)
            return level;
        level = left / weight;
    }
}

static bool has_weighted_program(const struct hgd_contender *contenders, size_t n_contenders)
{
    for (size_t i = 0; i < n_contenders; i++)
        if (contenders[i].tenant == contenders[0].tenant && contenders[i].own_weight > 0)
            return true;
    return false;
}

/* A tenant's slots divide what it gets. */
static double part_of_tenant(const struct hgd_contender *contenders, size_t n_contenders)
{
    bool is_weighted = has_weighted_program(contenders, n_contenders);
    double claim = 0, all_claims = 0;
    for (size_t i = n_contenders; i-- > 0;) {
        claim = contenders[i].demand * (is_weighted ? fabsf(contenders[i].own_weight) : 1);
        all_claims += contenders[i].tenant == contenders[0].tenant ? claim : 0;
    }
    return claim > 0 ? claim / all_claims : 1;
}

void hgd_time_account_compare(struct hgd_time_account *account, struct hgd_contender *contenders,
                              size_t n_contenders)
{
    const struct hgd_contender own = contenders[0];
    double part = part_of_tenant(contenders, n_contenders);
    account->yields = should_yield(account, contenders, n_contenders);
    size_t n_tenants = merge(contenders, n_contenders);
    double total_demand = 0;
    double load = 0;
    double best_lead = -INFINITY;
    for (size_t t = 0; t < n_tenants; t++) {
        total_demand += capped_demand(&contenders[t]);
        load += contenders[t].load;
        if (t > 0 && capped_demand(&contenders[t]) >= LEAST_RIVAL)
            best_lead = fmax(best_lead, contenders[t].lead);
    }

    double spending = own.load / fmax(load, 1);
    account->allowance_rate = own.cap < 1 ? own.cap * part - spending : 1;
    account->is_contested = own.demand > 0 && total_demand > 1 && best_lead > -INFINITY;
    if (!account->is_contested) {
        account->is_ahead = false;
        return;
    }

    double due =
        fmin(capped_demand(&contenders[0]), find_level(contenders, n_tenants) * own.weight) * part;
    account->balance_rate = due * clamp(load, IDLE_REPAYMENT, 1) - spending;
    /* When all are in debt, the one that is least so runs. */
    double debt_ns = fmin(0, best_lead * own.weight) - account->balance_ns;
    account->is_ahead = debt_ns > (account->is_ahead ? 0 : SLACK_NS);
}

void hgd_time_account_compare_programs(struct hgd_time_account *account,
                                       const struct hgd_contender *contenders, size_t n_contenders)
{
    static struct hgd_contender programs[1 + HGD_MAX_LEDGER_SLOTS];
    if (!has_weighted_program(contenders, n_contenders)) {
        *account = (struct hgd_time_account){ .updated_ns = account->updated_ns };
        return;
    }
    size_t n = 0;
    for (size_t i = 0; i < n_contenders; i++) {
        if (contenders[i].tenant != contenders[0].tenant)
            continue;
        struct hgd_contender *program = &programs[n++];
        *program = contenders[i];
        program->tenant = (uint32_t)i;
        program->weight = fabsf(program->own_weight);
        program->lead = program->own_lead;
        program->cap = 1;
    }
    hgd_time_account_compare(account, programs, n);
}
