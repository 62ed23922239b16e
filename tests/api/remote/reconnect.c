/* A network client's session outlives its connection. */
#include "tests/api/remote/support/server.h"
#include "tests/api/remote/support/workload.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define N_CUTS 1000
#define LARGE_BYTES (40 * HGD_MIB)

static struct proxy *proxy;

static void begin(const char *timeout)
{
    server_prepare();
    server_start(RIG_ARGS("--reconnect-timeout", timeout));
    proxy = server_add_proxy();
    setenv("HIPGRAPH_WAIT", "30", true);
}

static void run(void (*body)(void))
{
    fflush(stdout);
    rig_join(rig_fork(body));
    server_stop();
}

/* Unlike a child's usual end, this says goodbye. The timeout is longer than server_stop waits. */
static void leave(void)
{
    proxy->most_bytes = proxy->up.cut_at_bytes = proxy->down.cut_at_bytes = 0;
    ck_hip(hipMemGetInfo(&(size_t){ 0 }, &(size_t){ 0 }));
    exit(EXIT_SUCCESS);
}

static void work_through_cuts(void)
{
    FILE *output = fdopen(memfd_create("stdout", 0), "r");
    ck_assert(output && dup2(fileno(output), STDOUT_FILENO) == STDOUT_FILENO);
    workload_start(1, false);
    proxy->most_bytes = 64 * HGD_KIB;
    proxy->up.cut_at_bytes = 1;
    unsigned n_lines = 0;
    while (proxy->n_connections <= N_CUTS) {
        workload_step();
        n_lines = workload_print();
    }
    workload_check();
    ck_hip(hipDeviceSynchronize());
    ck_assert_int_eq(fseek(output, 0, SEEK_SET), 0);
    unsigned n = 0;
    for (char line[32]; fgets(line, sizeof line, output); n++)
        ck_assert_uint_eq(strtoul(line, NULL, 10), n);
    ck_assert_uint_eq(n, n_lines);
    ck_assert_uint_gt(n, N_CUTS / 4);
    leave();
}

START_TEST(cuts_at_random_bytes_lose_and_repeat_nothing)
{
    begin("600");
    run(work_through_cuts);
}
END_TEST

START_TEST(the_same_holds_without_tls)
{
    begin("600");
    proxy = proxy_start(server_tcp_port);
    server_set_url("tcp", "127.0.0.1", proxy->port);
    run(work_through_cuts);
}
END_TEST

static void copy_through_cuts(void)
{
    static unsigned sent[LARGE_BYTES / sizeof(unsigned)], found[HGD_COUNT(sent)];
    for (unsigned i = 0; i < HGD_COUNT(sent); i++)
        sent[i] = i * 2654435761U;
    void *memory;
    ck_hip(hipMalloc(&memory, sizeof sent));
    proxy->most_bytes = 4 * LARGE_BYTES;
    proxy->up.cut_at_bytes = LARGE_BYTES / 3;
    while (proxy->n_connections < 20) {
        sent[proxy->n_connections]++;
        ck_hip(hipMemcpy(memory, sent, sizeof sent, hipMemcpyHostToDevice));
        ck_hip(hipMemcpy(found, memory, sizeof found, hipMemcpyDeviceToHost));
        ck_assert(memcmp(sent, found, sizeof sent) == 0);
    }
    leave();
}

START_TEST(large_copies_go_on_where_they_were)
{
    begin("600");
    run(copy_through_cuts);
}
END_TEST

static void outlive_gateways(void)
{
    workload_start(2, false);
    for (int round = 0; round < 2; round++) {
        pid_t gateway = (pid_t)server_number("gateway", "pid");
        for (int i = 0; i < 40; i++) {
            workload_step();
            if (i == 20)
                kill(gateway, SIGKILL);
        }
        workload_check();
    }
    leave();
}

START_TEST(a_new_gateway_takes_up_the_session)
{
    begin("600");
    run(outlive_gateways);
}
END_TEST

static void stay_away(void)
{
    workload_start(3, false);
    workload_check();
    rig_stderr_begin();
    proxy->most_bytes = proxy->up.cut_at_bytes = 1;
    ck_hip_eq(hipMemGetInfo(&(size_t){ 0 }, &(size_t){ 0 }), hipErrorDeinitialized);
    ck_has(rig_stderr_end(), "is lost");
    ck_eventually(server_count_clients() == 0);
}

START_TEST(both_ends_give_up_at_the_timeout)
{
    begin("1");
    run(stay_away);
}
END_TEST

static void see_the_daemon_stop(void)
{
    workload_start(4, false);
    workload_check();
    kill(rig_pid(server_rig), SIGTERM);
    ck_eventually(hipStreamQuery(NULL) == hipErrorDeinitialized);
}

START_TEST(a_daemon_that_stops_says_so)
{
    begin("600");
    rig_join(rig_fork(see_the_daemon_stop));
    rig_free(server_rig);
}
END_TEST

RIG_UNIT_MAIN(cuts_at_random_bytes_lose_and_repeat_nothing, the_same_holds_without_tls,
              large_copies_go_on_where_they_were, a_new_gateway_takes_up_the_session,
              both_ends_give_up_at_the_timeout, a_daemon_that_stops_says_so)
