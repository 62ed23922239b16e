/* `hipgraph doctor`, as the first person with an AMD card would run it. */
#include "tests/rig/rig.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static struct rig_output report;

static void assert_says(const char *words)
{
    ck_assert_msg(strstr(report.out, words), "the report lacks '%s':\n%.3000s", words, report.out);
}

/* What the report says of a check on the first device. */
static void assert_verdict(const char *check, const char *verdict)
{
    char line[64];
    snprintf(line, sizeof line, "\n  %-24s%s", check, verdict);
    assert_says(line);
}

/* Examines the ROCm back end over a runtime with this flaw (flawed.c). */
static void examine_rocm(const char *flaw)
{
    struct rig *rig = rig_start(
        RIG_ARGS("--backend", "cpu", "--cpu-devices", "1", "--arena", "0x120000000000,8T"));
    setenv("FLAW", flaw, true);
    rig_run(RIG_ARGS(rig_path("bin/hipgraph"), "doctor", "--backend", "rocm", "--rocm-library",
                     rig_path("tests/bin/libflawed.so")),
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

START_TEST(a_daemon_that_cannot_start_is_reported_with_the_cause)
{
    examine_rocm("too new");
    assert_says("version 8");
    assert_says("FAILED: it did not start");
    ck_assert_int_eq(report.status, 1);
}
END_TEST

RIG_UNIT_MAIN(a_running_daemon_is_examined, plain_memory_is_explained_and_is_no_failure,
              wrong_data_is_reported, a_daemon_that_cannot_start_is_reported_with_the_cause)
