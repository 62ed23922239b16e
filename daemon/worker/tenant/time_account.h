/* One tenant's device time in one worker, set against what it is due. Plain arithmetic.
 *
 * Amounts are fractions of a device. Kernels that run at once split the elapsed time by their
 * widths. While more is wanted than the device has, each tenant is due its part by weight, and what
 * one does not want goes to the others. A tenant that has had more than its due is throttled, which
 * holds back its next kernels, until the others have caught up.
 *
 * A GPU switches between workers at a cost, and gives each the same number of turns. So while a
 * tenant of less weight has its due in another worker, this one yields, and the GPU switches
 * seldom. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Neither debt nor credit grows beyond this. */
#define HGD_MAX_BALANCE_NS 10e9

/* One tenant, in one worker, as it competes for a device. */
struct hgd_contender {
    uint32_t tenant;
    float weight, cap; /* The tenant's. */
    float demand;      /* What its kernels would fill if nothing held them back. */
    float load;        /* What those that run now would fill; over 1 if they crowd others out. */
    float lead;        /* Its balance over its weight. */
    bool is_apart;     /* It is in a worker that the device has to switch to. */
    int32_t priority;  /* The tenant's: -1 is high, and 1 low. */
    /* Its programs' weight and lead among the tenant's others. A negative weight is the number of
     * programs that have asked for none. */
    float own_weight, own_lead;
};

/* A zeroed struct has nothing owing. */
struct hgd_time_account {
    uint64_t updated_ns;
    double balance_ns;   /* What it is due, less what it has had. */
    double allowance_ns; /* The same, for its cap. */
    double balance_rate, allowance_rate;
    double yield_budget_ns; /* How long it can still yield. */
    uint64_t needed_ns;     /* When it last saw cause to. */
    bool is_contested, is_ahead, yields;
};

/* Brings the account up to date, by the contenders that it last saw. */
void hgd_time_account_update(struct hgd_time_account *account, uint64_t now_ns);
/* For a device that does not let priority go first. While more is wanted than it has, a contender
 * with a rival of lower priority counts as filling it, so that the rival keeps to its weight. */
void hgd_contenders_apply_priority(struct hgd_contender *contenders, size_t n_contenders);
/* Takes in the present contenders for the device, itself first. They are left in disorder. */
void hgd_time_account_compare(struct hgd_time_account *account, struct hgd_contender *contenders,
                              size_t n_contenders);
/* The same for the contest within the tenant of the first, which there is only if a program has
 * asked for a weight or a priority. */
void hgd_time_account_compare_programs(struct hgd_time_account *account,
                                       const struct hgd_contender *contenders, size_t n_contenders);

static inline bool hgd_time_account_is_throttled(const struct hgd_time_account *account)
{
    return account->is_ahead || account->yields || account->allowance_ns < 0;
}
