/* A driver that lacks room for its own needs, on a device that a neighbour has filled. */
#include "include/hipgraph.h"
#include "tests/rig/calls.h"
#include "tests/rocm/traps.h"

#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#define BALLAST_WORDS (200 * HGD_MIB)
#define NEEDED_BYTES (560 * HGD_MIB)

extern const char room_double[];

static struct rig_client idle;
static unsigned *ballast, *counter;

static int64_t fill_device(int64_t unused)
{
    (void)unused;
    size_t n_free, n_total;
    ck_hip(hipMemGetInfo(&n_free, &n_total));
    traps->n_hidden_bytes = n_free - 900 * HGD_MIB;
    return hipMalloc((void **)&ballast, BALLAST_WORDS * sizeof *ballast) ?:
           hipMemsetD32(ballast, 5, BALLAST_WORDS) ?: hipDeviceSynchronize();
}

static int64_t count_wrong_words(int64_t unused)
{
    (void)unused;
    int64_t n_wrong = 0;
    for (size_t i = 0; i < BALLAST_WORDS; i += HGD_MIB) {
        unsigned found = 0;
        ck_hip(hipMemcpy(&found, ballast + i, sizeof found, hipMemcpyDeviceToHost));
        n_wrong += found != 5;
    }
    return n_wrong;
}

static hipError_t launch_plainly(void)
{
    return (hipError_t)do_increment((int64_t)hgd_address(counter));
}

static hipError_t launch_in_graph(void)
{
    const dim3 one = { 1, 1, 1 };
    hipKernelNodeParams params = { .func = (void *)fault_increment,
                                   .gridDim = one,
                                   .blockDim = one,
                                   .kernelParams = (void *[]){ (void *)&counter } };
    hipGraph_t graph;
    hipGraphExec_t exec;
    ck_hip(hipGraphCreate(&graph, 0));
    ck_hip(hipGraphAddKernelNode(&(hipGraphNode_t){ NULL }, graph, NULL, 0, &params));
    return hipGraphInstantiateWithFlags(&exec, graph, 0) ?: hipGraphLaunch(exec, NULL);
}

static void kill_worker(void)
{
    pid_t worker = (pid_t)rig_client_number(getpid(), "worker");
    kill(worker, SIGKILL);
    ck_eventually(kill(worker, 0) < 0);
}

static hipError_t launch_in_next_worker(void)
{
    kill_worker();
    return launch_plainly();
}

static int64_t free_ballast(int64_t unused)
{
    (void)unused;
    return hipFree(ballast);
}

/* `counter` starts at 0. */
static struct rig *start(bool swaps)
{
    traps_share();
    struct rig *rig =
        RIG_START_WITH("[daemon]\nspare-worker = no\nswap = %s\n", swaps ? "4G" : "0");
    idle = rig_client_start(NULL);
    ck_hip(hipMalloc((void **)&counter, sizeof *counter));
    ck_hip(hipMemset(counter, 0, sizeof *counter));
    return rig;
}

static void crowd_out(uint64_t n_needed_bytes)
{
    ck_assert_int_eq(rig_client_call(idle, fill_device, 0), hipSuccess);
    traps->n_needed_bytes = n_needed_bytes;
}

static void check_counter(unsigned expected)
{
    unsigned found = 0;
    ck_hip(hipMemcpy(&found, counter, sizeof found, hipMemcpyDeviceToHost));
    ck_assert_uint_eq(found, expected);
}

static void finish(struct rig *rig)
{
    traps->n_needed_bytes = 0;
    rig_client_stop(idle);
    rig_stop(rig);
}

/* The driver needs more than an idle neighbour has left, and gets it if that can be swapped. */
static void check_driver_gets_room(unsigned n_earlier, hipError_t (*launch)(void), bool swaps)
{
    struct rig *rig = start(swaps);
    for (unsigned i = 0; i < n_earlier; i++)
        ck_hip(launch_plainly());
    check_counter(n_earlier);
    crowd_out(NEEDED_BYTES);
    ck_hip_eq(launch(), swaps ? hipSuccess : hipErrorOutOfMemory);
    check_counter(n_earlier + swaps);
    ck_assert_int_eq(rig_client_number(idle.pid, "swapped_bytes") > 0, swaps);
    traps->n_needed_bytes = 0;
    ck_assert_int_eq(rig_client_call(idle, count_wrong_words, 0), 0);
    finish(rig);
}

START_TEST(a_neighbour_goes_out_for_code)
{
    check_driver_gets_room(0, launch_plainly, true);
}
END_TEST

START_TEST(a_neighbour_goes_out_for_a_launch)
{
    check_driver_gets_room(1, launch_plainly, true);
}
END_TEST

START_TEST(a_neighbour_goes_out_for_a_graph)
{
    check_driver_gets_room(1, launch_in_graph, true);
}
END_TEST

START_TEST(a_neighbour_goes_out_for_code_in_the_next_worker)
{
    check_driver_gets_room(1, launch_in_next_worker, true);
}
END_TEST

START_TEST(without_swap_a_driver_that_lacks_room_fails_the_call)
{
    check_driver_gets_room(1, launch_in_graph, false);
}
END_TEST

START_TEST(a_launch_that_gets_no_room_costs_no_data)
{
    struct rig *rig = start(false);
    ck_hip(launch_plainly());
    check_counter(1);
    crowd_out(NEEDED_BYTES);
    ck_hip_eq(launch_plainly() ?: hipDeviceSynchronize(), hipErrorOutOfMemory);
    traps->n_needed_bytes = 0;
    ck_hip_eq(hipDeviceSynchronize(), hipErrorOutOfMemory);
    ck_hip(hipgraph_clear_error());
    ck_hip(launch_plainly());
    check_counter(2);
    finish(rig);
}
END_TEST

START_TEST(a_stream_that_gets_no_room_costs_no_data)
{
    struct rig *rig = start(false);
    ck_hip(launch_plainly());
    check_counter(1);
    traps->lacks_streams = true;
    hipStream_t stream;
    ck_hip(hipStreamCreateWithPriority(&stream, 0, 1));
    ck_hip_eq(hipMemsetD32Async(counter, 7, 1, stream) ?: hipStreamSynchronize(stream),
              hipErrorOutOfMemory);
    traps->lacks_streams = false;
    ck_hip(hipgraph_clear_error());
    check_counter(1);
    finish(rig);
}
END_TEST

/* The worker has no stream yet, and can get none. */
static struct rig *start_without_streams(void)
{
    traps_share();
    struct rig *rig = RIG_START_WITH("[daemon]\nswap = 0\n");
    ck_hip(hipMalloc((void **)&counter, sizeof *counter));
    traps->lacks_streams = true;
    return rig;
}

static void lose_a_write(void)
{
    hipError_t err = hipMemcpy(counter, &(unsigned){ 9 }, sizeof *counter, hipMemcpyHostToDevice);
    ck_hip_eq(err ?: hipDeviceSynchronize(), hipErrorOutOfMemory);
}

START_TEST(a_write_that_has_returned_outlives_lost_work)
{
    struct rig *rig = start_without_streams();
    ck_hip(hipMalloc((void **)&ballast, sizeof *ballast));
    lose_a_write();
    ck_hip(hipgraph_clear_error());
    ck_hip(hipFree(ballast));
    traps->lacks_streams = false;
    check_counter(9);
    rig_stop(rig);
}
END_TEST

START_TEST(a_lost_write_does_not_outlive_its_memory)
{
    struct rig *rig = start_without_streams();
    lose_a_write();
    ck_hip(hipDeviceReset());
    traps->lacks_streams = false;
    ck_hip(hipMalloc((void **)&counter, sizeof *counter));
    check_counter(0);
    rig_stop(rig);
}
END_TEST

static void free_room_after_refusals(void)
{
    ck_eventually(traps->n_refusals >= 3);
    ck_assert_int_eq(rig_client_call(idle, free_ballast, 0), hipSuccess);
}

START_TEST(without_swap_a_program_that_moves_waits_for_room_for_its_code)
{
    struct rig *rig = start(false);
    ck_hip(launch_plainly());
    check_counter(1);
    crowd_out(NEEDED_BYTES);
    kill_worker();
    free_room_after_refusals();
    ck_hip(launch_plainly());
    check_counter(2);
    finish(rig);
}
END_TEST

static int64_t double_counter(int64_t unused)
{
    (void)unused;
    const dim3 one = { 1, 1, 1 };
    return hipLaunchKernel(room_double, one, one, (void *[]){ (void *)&counter }, 0, NULL);
}

START_TEST(work_that_is_lost_while_variables_are_set_up_fails_the_launch)
{
    struct rig *rig = start_without_streams();
    ck_assert_int_eq(double_counter(0), hipErrorOutOfMemory);
    traps->lacks_streams = false;
    ck_hip(hipgraph_clear_error());
    ck_hip(hipMemsetD32(counter, 3, 1));
    ck_assert_int_eq(double_counter(0), hipSuccess);
    check_counter(6);
    rig_stop(rig);
}
END_TEST

START_TEST(code_that_a_newcomer_is_refused_still_comes_for_one_that_moves)
{
    traps_share();
    struct rig *rig =
        RIG_START_WITH("[daemon]\nspare-worker = no\nswap = 0\n[tenant *]\npool = per-tenant\n");
    struct rig_client newcomer = rig_client_start(NULL);
    idle = rig_client_start(NULL);
    ck_hip(hipMalloc((void **)&counter, sizeof *counter) ?: hipMemsetD32(counter, 0, 1));
    ck_hip(launch_plainly());
    ck_assert_int_eq(double_counter(0), hipSuccess);
    check_counter(2);
    crowd_out(NEEDED_BYTES);
    kill_worker();
    ck_eventually(traps->n_refusals >= 3);
    ck_assert_int_eq(rig_client_call(newcomer, double_counter, 0), hipErrorOutOfMemory);
    rig_client_stop(newcomer);
    free_room_after_refusals();
    ck_assert_int_eq(double_counter(0), hipSuccess);
    check_counter(4);
    finish(rig);
}
END_TEST

/* Returns what the driver takes for it. */
static uint64_t raise_stack(void)
{
    hipDeviceProp_t props;
    ck_hip(hipGetDeviceProperties(&props, 0));
    size_t n_threads =
        (size_t)props.multiProcessorCount * (size_t)props.maxThreadsPerMultiProcessor;
    size_t n_bytes = HGD_MIN(400 * HGD_MIB / n_threads, 120 * HGD_KIB);
    ck_hip(hipDeviceSetLimit(hipLimitStackSize, n_bytes));
    ck_hip(hipMemsetD32(counter, 2, 1) ?: hipDeviceSynchronize());
    return n_bytes * n_threads;
}

START_TEST(a_neighbour_goes_out_for_the_stack_of_one_that_comes_back)
{
    setenv("FLAW", "amd", true); /* The CPU device's stack is too large to raise. */
    struct rig *rig = start(true);
    uint64_t n_bytes = raise_stack();
    rig_command_on("suspend", getpid());
    crowd_out(n_bytes);
    rig_command_on("resume", getpid());
    check_counter(2);
    ck_assert_int_gt(rig_client_number(idle.pid, "swapped_bytes"), 0);
    finish(rig);
}
END_TEST

static void check_stack_moves(bool swaps)
{
    setenv("FLAW", "amd", true);
    struct rig *rig = start(swaps);
    crowd_out(raise_stack());
    kill_worker();
    if (!swaps)
        free_room_after_refusals();
    check_counter(2);
    ck_assert_int_eq(rig_client_number(idle.pid, "swapped_bytes") > 0, swaps);
    finish(rig);
}

START_TEST(a_neighbour_goes_out_for_a_stack_in_the_next_worker)
{
    check_stack_moves(true);
}
END_TEST

START_TEST(without_swap_a_program_that_moves_waits_for_room_for_its_stack)
{
    check_stack_moves(false);
}
END_TEST

static int64_t raise_stack_and_fill(int64_t unused)
{
    (void)unused;
    ck_hip(hipMalloc((void **)&counter, sizeof *counter));
    (void)raise_stack();
    return hipMalloc((void **)&ballast, NEEDED_BYTES);
}

static int64_t check_counter_there(int64_t expected)
{
    check_counter((unsigned)expected);
    return 0;
}

START_TEST(two_that_lack_room_for_their_stacks_make_way_for_each_other)
{
    setenv("FLAW", "amd", true);
    struct rig *rig = start(true);
    size_t n_free, n_total;
    ck_hip(hipMemGetInfo(&n_free, &n_total));
    ck_assert_int_eq(raise_stack_and_fill(0), hipSuccess);
    ck_assert_int_eq(rig_client_call(idle, raise_stack_and_fill, 0), hipSuccess);
    traps->n_hidden_bytes = n_free - 2 * NEEDED_BYTES - 100 * HGD_MIB;
    traps->n_needed_bytes = 300 * HGD_MIB;
    pid_t workers[] = { (pid_t)rig_client_number(getpid(), "worker"),
                        (pid_t)rig_client_number(idle.pid, "worker") };
    for (size_t i = 0; i < HGD_COUNT(workers); i++)
        kill(workers[i], SIGKILL);
    ck_eventually(traps->n_refusals >= 2);
    check_counter(2);
    rig_client_call(idle, check_counter_there, 2);
    finish(rig);
}
END_TEST

START_TEST(a_stack_that_the_driver_hangs_over_gives_a_timeout_and_costs_no_data)
{
    setenv("FLAW", "amd", true);
    traps_share();
    struct rig *rig = RIG_START_WITH("[daemon]\nworker-timeout = 0.25\n");
    ck_hip(hipMalloc((void **)&counter, sizeof *counter));
    (void)raise_stack();
    traps->hangs = true;
    kill_worker();
    ck_hip_eq(hipMemsetD32(counter, 3, 1) ?: hipDeviceSynchronize(), hipErrorLaunchTimeOut);
    ck_hip(hipgraph_clear_error());
    check_counter(2);
    rig_stop(rig);
}
END_TEST

RIG_UNIT_MAIN(a_lost_write_does_not_outlive_its_memory,
              a_write_that_has_returned_outlives_lost_work,
              work_that_is_lost_while_variables_are_set_up_fails_the_launch,
              code_that_a_newcomer_is_refused_still_comes_for_one_that_moves,
              two_that_lack_room_for_their_stacks_make_way_for_each_other,
              a_stack_that_the_driver_hangs_over_gives_a_timeout_and_costs_no_data,
              a_launch_that_gets_no_room_costs_no_data, a_stream_that_gets_no_room_costs_no_data,
              a_neighbour_goes_out_for_the_stack_of_one_that_comes_back,
              a_neighbour_goes_out_for_code, a_neighbour_goes_out_for_a_launch,
              a_neighbour_goes_out_for_a_graph, a_neighbour_goes_out_for_code_in_the_next_worker,
              a_neighbour_goes_out_for_a_stack_in_the_next_worker,
              without_swap_a_driver_that_lacks_room_fails_the_call,
              without_swap_a_program_that_moves_waits_for_room_for_its_code,
              without_swap_a_program_that_moves_waits_for_room_for_its_stack)
