/* `hipgraph doctor` and `bench`, as the first person with an AMD card would run them. */
#include "tests/rig/tenants.h"
#include "tests/rocm/traps.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static struct rig_output report;

static void assert_says(const char *words)
{
    ck_assert_msg(strstr(report.out, words), "the report lacks '%s':\n%s", words,
                  report.out + HGD_MAX(strlen(report.out), 3000) - 3000);
}

/* What the report says of a check on the first device. */
static void assert_verdict(const char *check, const char *verdict)
{
    char line[64];
    snprintf(line, sizeof line, "\n  %-24s%s", check, verdict);
    assert_says(line);
}

/* Starts the daemon beneath a runtime with this flaw (flawed.c). */
static struct rig *start_beneath(const char *flaw)
{
    traps_share();
    traps->pins_in_place = true;
    setenv("FLAW", flaw, true);
    return rig_start(
        RIG_ARGS("--backend", "cpu", "--cpu-devices", "1", "--arena", "0x120000000000,8T"));
}

/* The stand-in cannot move a client past a long kernel, and in a pool none has to. */
static void examine_rocm(const char *flaw)
{
    struct rig *rig = start_beneath(flaw);
    rig_run(RIG_ARGS(rig_path("bin/hipgraph"), "doctor", "--config",
                     rig_settings("[tenant *]\npool = per-tenant\n"), "--backend", "rocm",
                     "--rocm-library", rig_path("tests/bin/libflawed.so")),
            &report);
    rig_stop(rig);
}

START_TEST(a_running_daemon_is_examined)
{
    struct rig *rig = rig_start(NULL);
    rig_run(RIG_ARGS("env", "HSA_ENABLE_SDMA=0", "HSA_PASSWORD=secret", rig_path("bin/hipgraph"),
                     "doctor"),
            &report);
    assert_says(": running\n");
    assert_says("HSA_ENABLE_SDMA=0");
    ck_assert_ptr_null(strstr(report.out, "secret"));
    assert_says("it belongs on the daemon");
    assert_verdict("ordered allocation", "ok");
    assert_verdict("graphs", "ok");
    assert_verdict("clients come and go", "ok");
    assert_verdict("a move", "ok");
    assert_verdict("a neighbour's fault", "ok");
    assert_says("No check failed.");
    ck_assert_int_eq(report.status, 0);
    rig_stop(rig);
}
END_TEST

START_TEST(plain_memory_is_explained_and_is_no_failure)
{
    examine_rocm("no export");
    assert_says("failed the test of placed memory");
    assert_says("A device with plain memory goes without");
    assert_says("No check failed.");
    ck_assert_int_eq(report.status, 0);
}
END_TEST

START_TEST(wrong_data_is_reported)
{
    examine_rocm("loses rows");
    assert_verdict("pitched copies", "FAILED");
    assert_verdict("kernels", "ok");
    ck_assert_int_eq(report.status, 1);
}
END_TEST

START_TEST(a_worker_that_crashes_as_clients_come_and_go_is_reported)
{
    examine_rocm("crashes in time");
    assert_says("libflawed.so");
    assert_verdict("kernels", "ok");
    /* Its words depend on whether some client had work running. */
    assert_says("\nFAILED: ");
    ck_assert(strstr(report.out, "\nFAILED: ") > strstr(report.out, "clients come and go"));
    ck_assert(strstr(report.out, "\nFAILED: ") < strstr(report.out, "a move"));
    ck_assert_int_eq(report.status, 1);
}
END_TEST

START_TEST(the_benchmark_measures_plain_processes_on_the_daemons_runtime)
{
    struct rig *rig = start_beneath("none");
    rig_run(RIG_ARGS(rig_path("bin/hipgraph"), "bench", "launch.graph-10", "--json", "--trials",
                     "1", "--seconds", "0.01", "--", "--backend", "rocm", "--rocm-library",
                     rig_path("tests/bin/libflawed.so")),
            &report);
    assert_says("\"native\": {");
    ck_assert_int_eq(report.status, 0);
    rig_stop(rig);
}
END_TEST

START_TEST(a_daemon_that_cannot_start_is_reported_with_the_cause)
{
    examine_rocm("too new");
    assert_says("version 8");
    assert_says("FAILED: it did not start");
    ck_assert_int_eq(report.status, 1);
}
END_TEST

RIG_UNIT_MAIN(a_running_daemon_is_examined, plain_memory_is_explained_and_is_no_failure,
              wrong_data_is_reported, a_worker_that_crashes_as_clients_come_and_go_is_reported,
              the_benchmark_measures_plain_processes_on_the_daemons_runtime,
              a_daemon_that_cannot_start_is_reported_with_the_cause)
