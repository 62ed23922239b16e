/* The benchmark runs and reports. How fast anything is does not matter here. */
#include "tests/rig/rig.h"

#include <string.h>

static struct rig_output output;

#define BENCH(...) rig_run(RIG_ARGS(rig_path("bin/hipgraph"), "bench", __VA_ARGS__), &output)
#define BRIEFLY "--trials", "3", "--seconds", "0.002", "--", "--backend", "cpu"

static void assert_figure(json_t *measure, const char *name, const char *peer)
{
    size_t i;
    json_t *figure;
    json_array_foreach(json_object_get(measure, "figures"), i, figure) {
        const char *found;
        double median, min, max, trials[3];
        if (json_unpack(figure, "{s:s, s:{s:{s:f, s:f, s:f, s:[fff!]}}}", "name", &found, "peers",
                        peer, "median", &median, "min", &min, "max", &max, "trials", &trials[0],
                        &trials[1], &trials[2]) != 0 ||
            strcmp(found, name) != 0)
            continue;
        ck_assert(0 < min && min <= median && median <= max);
        ck_assert(trials[0] == min && trials[1] == median && trials[2] == max);
        return;
    }
    ck_abort_msg("there is no figure '%s' with three trials", name);
}

START_TEST(json_has_each_measure_with_its_trials)
{
    BENCH("sharing.empty", "--clients", "3", "--json", BRIEFLY);
    ck_assert_msg(output.status == 0, "%s", output.err);
    json_t *all = json_loads(output.out, 0, NULL), *measures = json_object_get(all, "measures");
    ck_assert_uint_eq(json_array_size(measures), 2);
    for (size_t i = 0; i < 2; i++) {
        json_t *measure = json_array_get(measures, i);
        ck_assert_int_eq(json_integer_value(json_object_get(measure, "clients")), i ? 3 : 1);
        assert_figure(measure, "rate", "hipgraph");
        assert_figure(measure, "p99", "hipgraph");
        assert_figure(measure, "server CPU", "hipgraph");
        assert_figure(measure, "client CPU", "hipgraph");
    }
    assert_figure(json_array_get(measures, 1), "rate", "pool");
    json_decref(all);
}
END_TEST

START_TEST(the_table_has_each_kind_of_measure)
{
    BENCH("sharing.start", "sharing.idle", "launch.capture", "launch.plain", "decode",
          "latency.500us", "--peers", "hipgraph", "--clients", "1", BRIEFLY);
    ck_assert_msg(output.status == 0, "%s", output.err);
    const char *const parts[] = { "time, ms",     "resident memory", "launch.capture",
                                  "launch.plain", "the neighbour",   "tokens/s",
                                  "client CPU" };
    for (size_t i = 0; i < HGD_COUNT(parts); i++)
        ck_assert_msg(strstr(output.out, parts[i]), "no '%s' in:\n%s", parts[i], output.out);
}
END_TEST

static double median_of(json_t *all, const char *measure_name, const char *figure_name)
{
    size_t i, j;
    json_t *measure, *figure;
    json_array_foreach(json_object_get(all, "measures"), i, measure) {
        json_array_foreach(json_object_get(measure, "figures"), j, figure) {
            const char *name;
            double median;
            if (json_unpack(figure, "{s:s, s:{s:{s:f}!}}", "name", &name, "peers", "hipgraph",
                            "median", &median) == 0 &&
                strcmp(name, figure_name) == 0 &&
                strcmp(json_string_value(json_object_get(measure, "name")), measure_name) == 0)
                return median;
        }
    }
    ck_abort_msg("%s has no figure '%s'", measure_name, figure_name);
    return 0;
}

START_TEST(faults_long_kernels_and_workers_are_measured)
{
    BENCH("faults.burst", "long.new-code", "workers", "--peers", "hipgraph", "--faults", "3",
          "--clients", "2", "--json", BRIEFLY);
    ck_assert_msg(output.status == 0, "%s", output.err);
    json_t *all = json_loads(output.out, 0, NULL);
    ck_assert_double_eq(median_of(all, "faults.burst", "faults"), 3);
    ck_assert_double_gt(median_of(all, "faults.burst", "graphs checked"), 0);
    ck_assert_double_eq(median_of(all, "faults.burst", "errors"), 0);
    ck_assert_double_eq(median_of(all, "faults.burst", "wrong values"), 0);
    ck_assert_double_gt(median_of(all, "faults.burst", "pauses, worst"), 0);
    ck_assert_double_gt(median_of(all, "long.new-code", "from SIGKILL until it is gone"), 0);
    ck_assert_double_eq(median_of(all, "workers.most", "workers"), 2);
    json_decref(all);
}
END_TEST

START_TEST(scaling_gives_each_case_a_ratio)
{
    BENCH("scaling.streams", "--trials", "1", "--json", "--", "--backend", "cpu");
    ck_assert_msg(output.status == 0, "%s", output.err);
    json_t *all = json_loads(output.out, 0, NULL);
    ck_assert_double_gt(median_of(all, "scaling.streams", "events: 30000"), 0);
    ck_assert_double_gt(median_of(all, "scaling.streams", "null, busy streams: ratio"), 0);
    json_decref(all);
}
END_TEST

static void assert_refused(int status, const char *cause)
{
    ck_assert_int_eq(output.status, status);
    ck_assert_str_eq(output.out, "");
    ck_assert_msg(strstr(output.err, cause), "it said: %s", output.err);
}

START_TEST(bad_arguments_are_named)
{
    BENCH("shar");
    assert_refused(2, "'shar'");
    BENCH("--json");
    assert_refused(2, "say what to measure");
    BENCH("sharing", "--clients", "5001");
    assert_refused(2, "'5001'");
    BENCH("sharing", "--trials", "1.5");
    assert_refused(2, "'1.5'");
    BENCH("sharing", "--seconds", "nan");
    assert_refused(2, "'nan'");
    BENCH("sharing", "--peers", "pool,pond");
    assert_refused(2, "'pond'");
    BENCH("sharing", "--", "--backend", "abacus");
    assert_refused(1, "abacus");
}
END_TEST

RIG_UNIT_MAIN(json_has_each_measure_with_its_trials, the_table_has_each_kind_of_measure,
              faults_long_kernels_and_workers_are_measured, scaling_gives_each_case_a_ratio,
              bad_arguments_are_named)
