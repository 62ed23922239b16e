/* The scheduler's arithmetic, on a model device whose time is only counted. */
#include "daemon/worker/tenant/time_account.h"
#include "tests/rig/rig.h"

#define N_TENANTS 3
#define TICK_NS 100000
#define N_TICKS 200000

struct tenant {
    float weight, cap, width;
    double launch_ns; /* What one launch takes when it is alone. Nothing can stop one. */
    double expected;  /* Its part of the device's time. */
};

/* If they are apart, the device wastes this part of the time in which several run. */
#define SWITCHING 0.6

static int32_t first_priority; /* The others have the normal one. */
static bool are_programs;      /* Of one tenant, with these weights as their own. */

static void check_shares(const struct tenant *tenants, size_t n, bool are_apart)
{
    struct hgd_time_account accounts[N_TENANTS] = { 0 };
    double left_ns[N_TENANTS] = { 0 }, had[N_TENANTS] = { 0 };
    for (uint64_t tick = 0; tick < N_TICKS; tick++) {
        struct hgd_contender contenders[N_TENANTS], view[N_TENANTS];
        double load = 0;
        for (size_t i = 0; i < n; i++) {
            const struct tenant *tenant = &tenants[i];
            hgd_time_account_update(&accounts[i], tick * TICK_NS);
            if (left_ns[i] <= 0 && !hgd_time_account_is_throttled(&accounts[i]))
                left_ns[i] += tenant->launch_ns;
            contenders[i] =
                (struct hgd_contender){ .tenant = (uint32_t)i,
                                        .weight = tenant->weight,
                                        .cap = tenant->cap,
                                        .demand = tenant->width,
                                        .load = left_ns[i] > 0 ? tenant->width : 0,
                                        .lead = (float)accounts[i].balance_ns / tenant->weight,
                                        .is_apart = are_apart,
                                        .priority = i == 0 ? first_priority : 0 };
            contenders[i].tenant *= !are_programs;
            contenders[i].own_weight = are_programs ? tenant->weight : 0;
            contenders[i].own_lead = contenders[i].lead;
            load += contenders[i].load;
        }
        for (size_t i = 0; i < n; i++) {
            for (size_t k = 0; k < n; k++)
                view[k] = contenders[(i + k) % n];
            hgd_contenders_apply_priority(view, n);
            if (are_programs)
                hgd_time_account_compare_programs(&accounts[i], view, n);
            else
                hgd_time_account_compare(&accounts[i], view, n);
            double part = contenders[i].load / HGD_MAX(load, 1);
            part *= are_apart && load > 1 ? 1 - SWITCHING : 1;
            left_ns[i] -= TICK_NS * part / tenants[i].width;
            had[i] += part / N_TICKS;
        }
    }
    for (size_t i = 0; i < n; i++)
        ck_assert_double_eq_tol(had[i], tenants[i].expected, 0.02);
}

#define CHECK(...)                                                                                 \
    check_shares((struct tenant[]){ __VA_ARGS__ }, HGD_COUNT(((struct tenant[]){ __VA_ARGS__ })),  \
                 false)

START_TEST(weights_divide_a_full_device_whatever_the_size_of_launches)
{
    CHECK({ 1, 1, 1, 2e5, 0.25 }, { 3, 1, 1, 2e5, 0.75 });
    CHECK({ 1, 1, 1, 2e8, 0.25 }, { 3, 1, 1, 2e5, 0.75 });
    CHECK({ 1, 1, 1, 2e5, 0.25 }, { 3, 1, 1, 2e8, 0.75 });
    CHECK({ 1, 1, 1, 1e6, 0.125 }, { 2, 1, 1, 5e6, 0.25 }, { 5, 1, 1, 3e5, 0.625 });
}
END_TEST

START_TEST(switching_between_workers_does_not_shift_the_shares)
{
    check_shares((struct tenant[]){ { 1, 1, 1, 1e5, 0.25 }, { 3, 1, 1, 1e5, 0.75 } }, 2, true);
    check_shares((struct tenant[]){ { 9, 1, 1, 1e5, 0.9 }, { 1, 1, 1, 1e5, 0.1 } }, 2, true);
}
END_TEST

START_TEST(weights_do_not_bind_while_there_is_room)
{
    CHECK({ 1, 1, 0.5F, 1e6, 0.5 }, { 100, 1, 0.4F, 1e6, 0.4 });
}
END_TEST

START_TEST(a_cap_binds_even_alone_and_leaves_the_rest_to_others)
{
    CHECK({ 1, 0.25F, 1, 1e6, 0.25 });
    CHECK({ 9, 0.2F, 1, 1e6, 0.2 }, { 1, 1, 1, 1e6, 0.8 });
}
END_TEST

START_TEST(priority_keeps_a_rival_off_a_crowded_device_and_no_other)
{
    CHECK({ 16, 1, 0.1F, 1e6, 0.09 }, { 1, 1, 1, 1e6, 0.91 });
    first_priority = -1;
    CHECK({ 16, 1, 0.1F, 1e6, 0.1 }, { 1, 1, 1, 1e6, 0.107 });
    CHECK({ 16, 1, 0.1F, 1e6, 0.1 }, { 1, 1, 0.5F, 1e6, 0.5 });
}
END_TEST

START_TEST(programs_divide_their_tenant_by_their_own_weights)
{
    are_programs = true;
    CHECK({ 1, 1, 1, 2e5, 0.25 }, { 3, 1, 1, 2e7, 0.75 });
    CHECK({ 1, 1, 1, 1e6, 0.125 }, { 2, 1, 1, 5e6, 0.25 }, { 5, 1, 1, 3e5, 0.625 });
}
END_TEST

RIG_UNIT_MAIN(programs_divide_their_tenant_by_their_own_weights,
              priority_keeps_a_rival_off_a_crowded_device_and_no_other,
              weights_divide_a_full_device_whatever_the_size_of_launches,
              switching_between_workers_does_not_shift_the_shares,
              weights_do_not_bind_while_there_is_room,
              a_cap_binds_even_alone_and_leaves_the_rest_to_others)
