/* What clients keep, lose and are told when a worker dies or a kernel faults or never ends. */
#include "include/hipgraph.h"
#include "tests/rig/calls.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define N_BYTES (8 * HGD_MIB)

static hipError_t launch(const void *kernel, unsigned *word, hipStream_t stream)
{
    const dim3 one = { 1, 1, 1 };
    return hipLaunchKernel(kernel, one, one, (void *[]){ (void *)&word }, 0, stream);
}

static unsigned read_word(const unsigned *word)
{
    unsigned value;
    ck_hip(hipMemcpy(&value, word, sizeof value, hipMemcpyDeviceToHost));
    return value;
}

static unsigned *new_pinned_word(void)
{
    void *word;
    ck_hip(hipHostMalloc(&word, sizeof(unsigned), 0));
    return memset(word, 0, sizeof(unsigned));
}

/* A client with memory and a graph, which adds 2 to the first word. */
struct state {
    unsigned *words;
    hipStream_t stream;
    hipGraphExec_t exec;
};

static struct state set_up(void)
{
    int is_placed;
    ck_hip(
        hipDeviceGetAttribute(&is_placed, hipDeviceAttributeVirtualMemoryManagementSupported, 0));
    if (!is_placed)
        rig_skip("plain memory does not outlive its worker");
    struct state state = { .stream = new_stream(hipStreamDefault) };
    hipGraph_t graph;
    ck_hip(hipMalloc((void **)&state.words, N_BYTES));
    ck_hip(hipMemsetD32(state.words, 100, N_BYTES / sizeof(unsigned)));
    ck_hip(hipStreamBeginCapture(state.stream, hipStreamCaptureModeGlobal));
    ck_hip(launch(fault_increment, state.words, state.stream));
    ck_hip(launch(fault_increment, state.words, state.stream));
    ck_hip(hipStreamEndCapture(state.stream, &graph));
    ck_hip(hipGraphInstantiateWithFlags(&state.exec, graph, 0));
    ck_hip(hipGraphLaunch(state.exec, state.stream));
    ck_hip(hipDeviceSynchronize());
    return state;
}

static void expect_intact(const struct state *state, unsigned first)
{
    ck_hip(hipGraphLaunch(state->exec, state->stream));
    unsigned *words = malloc(N_BYTES);
    ck_hip(hipMemcpy(words, state->words, N_BYTES, hipMemcpyDeviceToHost));
    size_t n_wrong = 0;
    for (size_t i = 1; i < N_BYTES / sizeof *words; i++)
        n_wrong += words[i] != 100;
    ck_assert_uint_eq(words[0], first + 2);
    ck_assert_uint_eq(n_wrong, 0);
    free(words);
}

static pid_t my_worker(void)
{
    return (pid_t)rig_usage("worker");
}

START_TEST(idle_client_outlives_one_worker_after_another)
{
    struct state state = set_up();
    unsigned *pinned = new_pinned_word();
    for (unsigned i = 0; i < 3; i++) {
        ck_assert_int_eq(kill(my_worker(), SIGKILL), 0);
        ck_eventually(rig_usage("worker_losses") == i + 1);
        ck_hip(launch(fault_increment, pinned, NULL));
        expect_intact(&state, 102 + 2 * i);
        ck_assert_uint_eq(*pinned, i + 1);
    }
    ck_hip(hipGraphExecDestroy(state.exec));
    ck_hip(hipFree(state.words));
}
END_TEST

static void set_flag(void *flag)
{
    *(bool *)flag = true;
}

START_TEST(commands_that_a_worker_never_took_run_once_on_the_next)
{
    struct state state = set_up();
    hipEvent_t event = new_event(0);
    pid_t worker = my_worker();
    ck_assert_int_eq(kill(worker, SIGSTOP), 0);
    ck_eventually(rig_process_state(worker) == 'T');

    bool has_run = false;
    ck_hip(hipGraphLaunch(state.exec, state.stream));
    ck_hip(launch(fault_increment, state.words, NULL));
    ck_hip(hipLaunchHostFunc(state.stream, set_flag, &has_run));
    ck_hip(hipEventRecord(event, state.stream));
    ck_assert_int_eq(kill(worker, SIGKILL), 0);
    ck_hip(hipEventSynchronize(event));
    ck_assert(has_run);
    expect_intact(&state, 105);
}
END_TEST

START_TEST(each_launch_is_replayed_as_it_was_sent)
{
    struct state state = set_up();
    hipGraph_t graph;
    hipGraphNode_t node;
    hipGraphExecUpdateResult result;
    ck_hip(hipStreamBeginCapture(state.stream, hipStreamCaptureModeGlobal));
    ck_hip(launch(fault_increment, state.words + 1, state.stream));
    ck_hip(launch(fault_increment, state.words + 1, state.stream));
    ck_hip(hipStreamEndCapture(state.stream, &graph));

    pid_t worker = my_worker();
    ck_assert_int_eq(kill(worker, SIGSTOP), 0);
    ck_eventually(rig_process_state(worker) == 'T');
    ck_hip(hipGraphLaunch(state.exec, state.stream));
    ck_hip(hipGraphExecUpdate(state.exec, graph, &node, &result));
    ck_assert_int_eq(kill(worker, SIGKILL), 0);
    ck_hip(hipGraphLaunch(state.exec, state.stream));
    ck_hip(hipStreamSynchronize(state.stream));
    ck_assert_uint_eq(read_word(state.words), 104);
    ck_assert_uint_eq(read_word(state.words + 1), 102);
}
END_TEST

static void lose_worker(void)
{
    uint64_t n_losses = rig_usage("worker_losses");
    ck_assert_int_eq(kill(my_worker(), SIGKILL), 0);
    ck_eventually(rig_usage("worker_losses") > n_losses);
}

START_TEST(work_that_has_not_begun_survives)
{
    struct state state = set_up();
    hipEvent_t start = new_event(0);
    hipEvent_t stop = new_event(0);
    bool has_run = false;
    ck_hip(hipEventRecord(start, state.stream));
    ck_hip(hipEventSynchronize(start));
    _Atomic uint32_t *gate = gate_close(state.stream);
    ck_hip(hipGraphLaunch(state.exec, state.stream));
    ck_hip(hipLaunchHostFunc(state.stream, set_flag, &has_run));
    ck_hip(hipGraphExecDestroy(state.exec));
    ck_hip(hipEventRecord(stop, state.stream));
    for (int i = 0; i < 2; i++) {
        lose_worker();
        ck_hip(hipMemGetInfo(&(size_t){ 0 }, &(size_t){ 0 }));
    }
    ck_hip_eq(hipEventQuery(stop), hipErrorNotReady);
    gate_open(gate);
    ck_hip(hipEventSynchronize(stop));
    ck_assert(has_run);
    ck_assert_uint_eq(read_word(state.words), 104);
    float ms = 0;
    ck_hip(hipEventElapsedTime(&ms, start, stop));
    ck_assert_float_gt(ms, 0);
    ck_assert_float_lt(ms, 600000);
}
END_TEST

static void count_and_pass_gate(void *words)
{
    atomic_fetch_add((_Atomic uint32_t *)words, 1);
    while (!atomic_load((_Atomic uint32_t *)words + 1))
        usleep(1000);
}

START_TEST(graph_goes_on_after_the_host_function_that_was_running)
{
    struct state state = set_up();
    _Atomic uint32_t words[2] = { 0 };
    hipGraph_t graph;
    hipGraphExec_t exec;
    ck_hip(hipStreamBeginCapture(state.stream, hipStreamCaptureModeGlobal));
    ck_hip(launch(fault_increment, state.words, state.stream));
    ck_hip(hipLaunchHostFunc(state.stream, count_and_pass_gate, (void *)words));
    ck_hip(launch(fault_increment, state.words, state.stream));
    ck_hip(hipStreamEndCapture(state.stream, &graph));
    ck_hip(hipGraphInstantiateWithFlags(&exec, graph, 0));
    ck_hip(hipGraphLaunch(exec, state.stream));
    ck_eventually(words[0] == 1);
    lose_worker();
    gate_open(&words[1]);
    ck_hip(hipStreamSynchronize(state.stream));
    ck_assert_uint_eq(words[0], 1);
    expect_intact(&state, 104);
}
END_TEST

START_TEST(error_of_lost_work_lasts_until_it_is_cleared)
{
    struct state state = set_up();
    hipStream_t other = new_stream(hipStreamNonBlocking);
    hipEvent_t event = new_event(0);
    unsigned *flag = new_pinned_word();
    for (unsigned round = 0; round < 2; round++) {
        start_spinning(state.stream);
        ck_hip(hipGraphLaunch(state.exec, state.stream));
        ck_hip(hipStreamWriteValue32(state.stream, flag, 1, 0));
        ck_hip(hipEventRecord(event, state.stream));
        lose_worker();
        ck_hip_eq(hipEventSynchronize(event), hipErrorLaunchFailure);
        if (round > 0)
            lose_worker();
        for (int i = 0; i < 2; i++) {
            ck_hip_eq(hipStreamSynchronize(other), hipErrorLaunchFailure);
            ck_hip_eq(hipEventQuery(event), hipErrorLaunchFailure);
            ck_hip_eq(hipStreamWriteValue32(other, flag, 1, 0), hipErrorLaunchFailure);
            ck_hip(hipSetDevice(0));
            ck_hip_eq(hipGetLastError(), hipErrorLaunchFailure);
        }
        ck_hip(hipgraph_clear_error());
        ck_hip(hipGetLastError());
        ck_hip_eq(hipEventElapsedTime(&(float){ 0 }, event, event), hipErrorInvalidHandle);
        ck_hip(hipEventRecord(event, state.stream));
        ck_hip(hipEventSynchronize(event));
        expect_intact(&state, 102 + 2 * round);
        ck_assert_uint_eq(*flag, 0);
    }
}
END_TEST

START_TEST(reset_clears_a_fault)
{
    set_up();
    for (int i = 0; i < 3; i++) {
        ck_hip_eq((hipError_t)do_increment(8), hipErrorIllegalAddress);
        ck_hip_eq((hipError_t)do_work(1), hipErrorIllegalAddress);
        ck_hip(hipDeviceReset());
        ck_hip((hipError_t)do_work(i));
    }
}
END_TEST

struct wait {
    hipStream_t stream;
    _Atomic pid_t *thread;
};

static void *synchronize(void *arg)
{
    const struct wait *wait = arg;
    *wait->thread = gettid();
    return hgd_pointer(hipStreamSynchronize(wait->stream));
}

START_TEST(clearing_does_not_turn_another_threads_wait_into_success)
{
    struct state state = set_up();
    start_spinning(state.stream);
    _Atomic pid_t waiter = 0;
    pthread_t thread;
    void *result;
    struct wait wait = { state.stream, &waiter };
    ck_assert_int_eq(pthread_create(&thread, NULL, synchronize, &wait), 0);
    ck_eventually(waiter && rig_process_state(waiter) == 'S');
    lose_worker();
    ck_eventually(hipStreamQuery(state.stream) == hipErrorLaunchFailure);
    ck_hip(hipgraph_clear_error());
    ck_assert_int_eq(pthread_join(thread, &result), 0);
    ck_hip_eq((hipError_t)hgd_address(result), hipErrorLaunchFailure);
}
END_TEST

static void keep_status(hipStream_t stream, hipError_t status, void *out)
{
    (void)stream;
    atomic_store((_Atomic int *)out, (int)status);
}

START_TEST(callbacks_behind_lost_work_get_its_error)
{
    struct state state = set_up();
    _Atomic int statuses[2] = { -1, -1 };
    bool has_run = false;
    start_spinning(state.stream);
    ck_hip(hipLaunchHostFunc(state.stream, set_flag, &has_run));
    ck_hip(hipStreamAddCallback(state.stream, keep_status, (void *)&statuses[0], 0));
    lose_worker();
    ck_eventually(statuses[0] != -1);
    ck_hip_eq(statuses[0], hipErrorLaunchFailure);
    ck_hip_eq(hipLaunchHostFunc(state.stream, set_flag, &has_run), hipErrorLaunchFailure);

    ck_hip(hipgraph_clear_error());
    ck_hip(hipStreamAddCallback(state.stream, keep_status, (void *)&statuses[1], 0));
    ck_hip(hipDeviceSynchronize());
    ck_hip(statuses[1]);
    ck_assert(!has_run);
}
END_TEST

START_TEST(callback_hears_that_the_daemon_is_gone)
{
    struct rig *rig = rig_start(NULL);
    _Atomic int status = -1;
    gate_close(NULL);
    ck_hip(hipStreamAddCallback(NULL, keep_status, (void *)&status, 0));
    rig_kill(rig);
    ck_eventually(status != -1);
    ck_assert_int_ne(status, hipSuccess);
    rig_free(rig);
}
END_TEST

static int link_ends[2];

static void await_a_lost_record(void)
{
    hipIpcEventHandle_t handle;
    hipEvent_t event;
    close(link_ends[0]);
    if (read(link_ends[1], &handle, sizeof handle) == 0)
        return; /* The test is skipped. */
    ck_hip(hipIpcOpenEventHandle(&event, handle));
    ck_hip_eq(hipEventQuery(event), hipErrorNotReady);
    unsigned *flag = new_pinned_word();
    ck_hip(hipStreamWaitEvent(NULL, event, 0));
    ck_hip(hipStreamWriteValue32(NULL, flag, 1, 0));
    ck_assert_int_eq(write(link_ends[1], "", 1), 1);
    ck_hip_eq(hipDeviceSynchronize(), hipErrorLaunchFailure);
    ck_hip(hipgraph_clear_error());
    ck_assert_uint_eq(*flag, 0);
    ck_hip_eq(hipEventSynchronize(event), hipErrorLaunchFailure);
    ck_hip_eq(hipStreamWaitEvent(NULL, event, 0), hipErrorLaunchFailure);
}

START_TEST(other_process_hears_that_a_record_is_lost)
{
    ck_assert_int_eq(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, link_ends), 0);
    pid_t child = rig_fork(await_a_lost_record);
    struct state state = set_up();
    hipEvent_t event = new_event(hipEventInterprocess | hipEventDisableTiming);
    hipIpcEventHandle_t handle;
    ck_hip(hipIpcGetEventHandle(&handle, event));
    start_spinning(state.stream);
    ck_hip(hipEventRecord(event, state.stream));
    ck_assert_int_eq(write(link_ends[0], &handle, sizeof handle), sizeof handle);
    ck_assert_int_eq(read(link_ends[0], &(char){ 0 }, 1), 1);
    lose_worker();
    rig_join(child);
}
END_TEST

START_TEST(new_memory_is_clear_when_first_mapped_by_the_next_worker)
{
    struct state state = set_up();
    ck_hip(hipFree(state.words));
    hipMemAllocationProp prop = { .type = hipMemAllocationTypePinned,
                                  .location = { hipMemLocationTypeDevice, 0 } };
    hipMemAccessDesc access = { prop.location, hipMemAccessFlagsProtReadWrite };
    hipMemGenericAllocationHandle_t handle;
    unsigned *base;
    ck_hip(hipMemAddressReserve((void **)&base, N_BYTES, 0, NULL, 0));
    for (int round = 0; round < 2; round++) {
        ck_hip(hipMemCreate(&handle, N_BYTES, &prop, 0));
        lose_worker();
        ck_hip(hipMemMap(base, N_BYTES, 0, handle, 0));
        ck_hip(hipMemSetAccess(base, N_BYTES, &access, 1));
        ck_assert_uint_eq(read_word(base + 1), 0);
        ck_hip(hipMemset(base, 0xff, N_BYTES));
        ck_hip(hipMemUnmap(base, N_BYTES));
        ck_hip(hipMemRelease(handle));
    }
}
END_TEST

START_TEST(kernel_that_never_ends_is_stopped)
{
    struct rig *rig = rig_start(RIG_ARGS("--kernel-timeout", "1"));
    struct state state = set_up();
    ck_hip(launch(fault_spin, new_pinned_word(), state.stream));
    ck_hip_eq(hipStreamSynchronize(state.stream), hipErrorLaunchTimeOut);
    ck_hip(hipgraph_clear_error());
    expect_intact(&state, 102);
    rig_stop(rig);
}
END_TEST

START_TEST(worker_that_stops_answering_is_replaced)
{
    struct rig *rig = rig_start(RIG_ARGS("--worker-timeout", "2"));
    struct state state = set_up();
    ck_assert_int_eq(kill(my_worker(), SIGSTOP), 0);
    ck_eventually(rig_process_state(my_worker()) == 'T');
    expect_intact(&state, 102);
    ck_assert_uint_eq(rig_usage("worker_losses"), 1);
    rig_stop(rig);
}
END_TEST

START_TEST(plain_memory_makes_the_loss_lasting)
{
    struct rig *rig = rig_start(RIG_ARGS("--plain-memory"));
    unsigned *word;
    ck_hip(hipMalloc((void **)&word, sizeof *word));
    gate_close(NULL);
    ck_assert_int_eq(kill(my_worker(), SIGKILL), 0);
    ck_hip_eq(hipDeviceSynchronize(), hipErrorLaunchFailure);
    ck_hip_eq(hipgraph_clear_error(), hipErrorLaunchFailure);
    rig_stop(rig);
}
END_TEST

START_TEST(mapped_and_unmapped_memory_survive)
{
    set_up();
    hipMemAllocationProp prop = { .type = hipMemAllocationTypePinned,
                                  .location = { hipMemLocationTypeDevice, 0 } };
    hipMemAccessDesc access = { prop.location, hipMemAccessFlagsProtReadWrite };
    const size_t n = 2 * HGD_MIB;
    char *base;
    hipMemGenericAllocationHandle_t handles[2];
    ck_hip(hipMemAddressReserve((void **)&base, 2 * n, 0, NULL, 0));
    for (int i = 0; i < 2; i++) {
        ck_hip(hipMemCreate(&handles[i], n, &prop, 0));
        ck_hip(hipMemMap(base + i * n, n, 0, handles[i], 0));
        ck_hip(hipMemSetAccess(base + i * n, n, &access, 1));
        ck_hip(hipMemsetD32(base + i * n, 7 + i, 1));
    }
    ck_hip(hipDeviceSynchronize());
    ck_hip(hipMemRelease(handles[0]));
    ck_hip(hipMemUnmap(base + n, n));

    ck_assert_int_eq(kill(my_worker(), SIGKILL), 0);
    ck_hip(hipMemMap(base + n, n, 0, handles[1], 0));
    ck_hip(hipMemSetAccess(base + n, n, &access, 1));
    ck_assert_uint_eq(read_word((unsigned *)base), 7);
    ck_assert_uint_eq(read_word((unsigned *)(base + n)), 8);
}
END_TEST

static int64_t do_lose_work(int64_t unused)
{
    (void)unused;
    start_spinning(NULL);
    lose_worker();
    ck_hip_eq(hipDeviceSynchronize(), hipErrorLaunchFailure);
    return hipgraph_clear_error() ?: do_work(1);
}

START_TEST(worker_that_never_exits_fails_only_those_whose_work_it_ran)
{
    struct rig *rig = rig_start(RIG_ARGS("--worker-timeout", "2"));
    struct rig_client other = rig_client_start(NULL);
    ck_assert_int_eq(rig_client_call(other, do_work, 1), hipSuccess);
    struct state state = set_up();
    unsigned *flag = new_pinned_word();
    start_spinning(state.stream);
    ck_hip(launch(fault_increment, flag, state.stream));
    /* A parent does not hear of a traced child's end until the tracer has. */
    pid_t worker = my_worker();
    if (ptrace(PTRACE_SEIZE, worker, NULL, NULL) < 0)
        rig_skip("this user may not trace a worker");
    rig_stderr_begin();
    lose_worker();
    ck_eventually(hipStreamQuery(state.stream) == hipErrorLaunchFailure);
    ck_hip_eq(hipgraph_clear_error(), hipErrorLaunchFailure);
    ck_has(rig_stderr_end(), "does not exit");
    ck_has(rig_command(NULL, RIG_ARGS("events"))->out, "does not exit");
    ck_assert_uint_eq(*flag, 0);

    ck_assert_int_eq(rig_client_call(other, do_work, 2), hipSuccess);
    ck_assert_int_eq(rig_client_call(other, do_lose_work, 0), hipSuccess);
    ck_assert_int_eq(waitpid(worker, NULL, __WALL), worker);
    rig_client_stop(other);
    rig_stop(rig);
}
END_TEST

RIG_MAIN(idle_client_outlives_one_worker_after_another,
         commands_that_a_worker_never_took_run_once_on_the_next,
         each_launch_is_replayed_as_it_was_sent, work_that_has_not_begun_survives,
         graph_goes_on_after_the_host_function_that_was_running,
         error_of_lost_work_lasts_until_it_is_cleared, reset_clears_a_fault,
         clearing_does_not_turn_another_threads_wait_into_success,
         callbacks_behind_lost_work_get_its_error, callback_hears_that_the_daemon_is_gone,
         other_process_hears_that_a_record_is_lost,
         new_memory_is_clear_when_first_mapped_by_the_next_worker,
         kernel_that_never_ends_is_stopped, worker_that_stops_answering_is_replaced,
         plain_memory_makes_the_loss_lasting, mapped_and_unmapped_memory_survive,
         worker_that_never_exits_fails_only_those_whose_work_it_ran)
