/* What sleeping through graphs saves and costs, on a clock that is only counted. */
#include "daemon/worker/core/forecast.h"
#include "tests/rig/rig.h"

#include <stdlib.h>

#define N_LAUNCHES 20000
#define GRAPH_NS (2 * HGD_NS_PER_MS)

struct outcome {
    double awake, lost; /* As shares of the graphs' time. */
};

static unsigned seed = 1;

static uint64_t random_below(uint64_t n)
{
    return (uint64_t)rand_r(&seed) % n;
}

/* Timers are 30 to 70 us late, and one in a hundred by a millisecond. */
static struct outcome replay(uint64_t (*length_ns)(int launch))
{
    struct hgd_forecast forecast = { 0 };
    struct hgd_lateness lateness = { 0 };
    double total_ns = 0, awake_ns = 0, lost_ns = 0;
    for (int i = 0; i < N_LAUNCHES; i++) {
        uint64_t end_ns = length_ns(i), woken_ns = 0;
        if (hgd_forecast_ns(&forecast) > lateness.ns) {
            uint64_t late_ns = random_below(100) ? 30000 + random_below(40000) : HGD_NS_PER_MS;
            woken_ns = hgd_forecast_ns(&forecast) - lateness.ns + late_ns;
            hgd_lateness_learn(&lateness, late_ns);
        }
        hgd_forecast_learn(&forecast, HGD_MAX(end_ns, woken_ns), woken_ns >= end_ns);
        total_ns += (double)end_ns;
        *(woken_ns < end_ns ? &awake_ns : &lost_ns) +=
            (double)llabs((long long)(end_ns - woken_ns));
    }
    return (struct outcome){ awake_ns / total_ns, lost_ns / total_ns };
}

static uint64_t steady(int launch)
{
    (void)launch;
    return GRAPH_NS + random_below(GRAPH_NS / 100);
}

static uint64_t growing(int launch)
{
    return steady(launch) + 100 * (uint64_t)launch;
}

static uint64_t stalling(int launch)
{
    return steady(launch) * (launch % 100 == 0 ? 10 : 1);
}

START_TEST(a_steady_graph_is_slept_through)
{
    uint64_t (*const lengths[])(int) = { steady, growing, stalling };
    for (size_t i = 0; i < HGD_COUNT(lengths); i++) {
        struct outcome outcome = replay(lengths[i]);
        ck_assert_double_lt(outcome.awake, lengths[i] == stalling ? 0.15 : 0.07);
        ck_assert_double_lt(outcome.lost, 0.01);
    }
}
END_TEST

static uint64_t sometimes_short(int launch)
{
    return launch % 8 == 0 ? GRAPH_NS / 100 : GRAPH_NS;
}

static uint64_t by_phases(int launch)
{
    return launch / 500 % 2 ? GRAPH_NS / 4 : GRAPH_NS;
}

static uint64_t erratic(int launch)
{
    (void)launch;
    return 1 + random_below(2 * GRAPH_NS);
}

START_TEST(a_graph_whose_length_varies_loses_little)
{
    ck_assert_double_lt(replay(sometimes_short).lost, 0.01);
    ck_assert_double_lt(replay(by_phases).lost, 0.01);
    ck_assert_double_lt(replay(erratic).lost, 0.01);
}
END_TEST

RIG_UNIT_MAIN(a_steady_graph_is_slept_through, a_graph_whose_length_varies_loses_little)
