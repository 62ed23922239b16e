/* hipgraph-self-test, for `hipgraph doctor`: an ordinary HIP program that runs every check on each
 * device. */
#include "common/util.h"
#include "include/hipgraph.h"
#include "proto/protocol.h"
#include "tools/cli/daemon_process.h"
#include "tools/self_test/capabilities.h"
#include "tools/self_test/neighbours.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static int *shared_n_devices;

static void introduce(void)
{
    hipDeviceProp_t props;
    CHECK(hipSetDevice(hgd_check_device));
    CHECK(hipGetDeviceCount(shared_n_devices));
    CHECK(hipGetDeviceProperties(&props, hgd_check_device));
    const char *target;
    CHECK(hipgraph_device_target(&target, hgd_check_device));
    printf("%s (%s), ", props.name, target);
}

/* The first connection has warned of them, and each check would do so again. */
static void drop_driver_settings(void)
{
    static const char *const names[] = { HGD_DRIVER_VARIABLES };
    for (size_t i = 0; i < HGD_COUNT(names); i++)
        unsetenv(names[i]);
}

/* Returns whether the check has failed. */
static bool attempt(const struct hgd_check *check, bool connects)
{
    printf("  %-24s", check->name);
    fflush(stdout);
    pid_t pid = hgd_child_fork(SIGKILL);
    if (pid == 0) {
        alarm(HGD_CHECK_TIMEOUT_S);
        if (connects)
            hgd_check_connect();
        check->run();
        if (connects)
            CHECK(hipDeviceSynchronize());
        puts("ok");
        fflush(stdout);
        _exit(EXIT_SUCCESS);
    }
    int status = pid > 0 ? hgd_child_wait(pid) : EXIT_FAILURE;
    if (status == EXIT_SUCCESS || status == HGD_EXIT_ABSENT)
        return false;
    if (status == 128 + SIGALRM)
        printf("FAILED: no answer in %d s\n", HGD_CHECK_TIMEOUT_S);
    else if (status != HGD_EXIT_FAILED)
        printf("FAILED: the check ended with status %d\n", status);
    return true;
}

/* Returns how many checks have failed. */
static int examine_device(void)
{
    printf("\nSelf-test of device %d\n", hgd_check_device);
    if (attempt(&(struct hgd_check){ "connection", introduce }, false))
        return 1;
    drop_driver_settings();
    int n_failed = 0;
    for (const struct hgd_check *check = hgd_capability_checks; check->name; check++)
        n_failed += attempt(check, true);
    for (const struct hgd_check *check = hgd_neighbour_checks; check->name; check++)
        n_failed += attempt(check, false);
    return n_failed;
}

int main(void)
{
    shared_n_devices =
        mmap(NULL, sizeof(int), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared_n_devices == MAP_FAILED)
        return EXIT_FAILURE;
    int n_failed = 0;
    do
        n_failed += examine_device();
    while (++hgd_check_device < *shared_n_devices);
    if (n_failed > 0)
        printf("\nChecks that failed: %d.\n", n_failed);
    else
        printf("\nNo check failed.\n");
    return n_failed > 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
