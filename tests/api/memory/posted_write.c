/* Small writes to the device return before they have run, but only where no one can tell. A stopped
 * worker shows which do. */
#include "tests/rig/calls.h"

#include <pthread.h>
#include <signal.h>
#include <unistd.h>

#define N_WORDS 1000

static struct rig *rig;
static unsigned *words;
static pid_t worker;

static void start(void)
{
    rig = rig_start(NULL);
    ck_hip(hipMalloc((void **)&words, N_WORDS * sizeof *words));
    ck_hip(hipMemcpy(words, &(unsigned){ 0 }, sizeof *words, hipMemcpyHostToDevice));
    ck_assert_int_eq(do_increment((int64_t)hgd_address(words)), hipSuccess);
    worker = (pid_t)rig_usage("worker");
}

/* Returns whether the write counts as done at once. The worker stays stopped. */
static bool write_while_stopped(unsigned *word, unsigned value)
{
    hipStream_t stream = new_stream(hipStreamNonBlocking);
    ck_assert_int_eq(kill(worker, SIGSTOP), 0);
    ck_eventually(rig_process_state(worker) == 'T');
    ck_hip(hipMemcpyAsync(word, &value, sizeof value, hipMemcpyHostToDevice, stream));
    return hipStreamQuery(stream) == hipSuccess;
}

static void go_on(void)
{
    ck_assert_int_eq(kill(worker, SIGCONT), 0);
}

static unsigned read_word(const unsigned *word)
{
    unsigned found = 0;
    ck_hip(hipMemcpy(&found, word, sizeof found, hipMemcpyDeviceToHost));
    return found;
}

static void increment(unsigned *word, hipStream_t stream)
{
    const dim3 one = { 1, 1, 1 };
    ck_hip(hipLaunchKernel(fault_increment, one, one, (void *[]){ (void *)&word }, 0, stream));
}

START_TEST(later_work_of_any_stream_follows_them)
{
    start();
    hipStream_t streams[2];
    hipGraph_t graph;
    hipGraphExec_t exec;
    for (size_t i = 0; i < HGD_COUNT(streams); i++)
        ck_hip(hipStreamCreateWithPriority(&streams[i], hipStreamNonBlocking, -1));
    ck_hip(hipStreamBeginCapture(streams[0], hipStreamCaptureModeGlobal));
    increment(&words[1], streams[0]);
    ck_hip(hipStreamEndCapture(streams[0], &graph));
    ck_hip(hipGraphInstantiate(&exec, graph, NULL, NULL, 0));
    for (unsigned i = 0; i < 40; i++)
        ck_assert(write_while_stopped(&words[i % 2], i));
    increment(&words[0], streams[0]);
    ck_hip(hipGraphLaunch(exec, streams[1]));
    go_on();
    ck_hip(hipDeviceSynchronize());
    ck_assert_uint_eq(read_word(&words[0]), 39);
    ck_assert_uint_eq(read_word(&words[1]), 40);
    rig_stop(rig);
}
END_TEST

/* The write waits for its turn, and a large copy needs none. */
START_TEST(a_large_read_does_not_overtake_one)
{
    rig = rig_start(NULL);
    struct rig_client neighbour = rig_client_start(NULL);
    hipStream_t stream = new_stream(hipStreamNonBlocking);
    unsigned *pinned;
    ck_hip(hipMalloc((void **)&words, 2 * HGD_MIB));
    ck_hip(hipHostMalloc((void **)&pinned, 2 * HGD_MIB, 0));
    ck_assert_int_eq(rig_client_call(neighbour, do_spin, 0), hipSuccess);
    ck_hip(hipMemcpy(words, &(unsigned){ 7 }, sizeof *words, hipMemcpyHostToDevice));
    ck_hip(hipMemcpyAsync(pinned, words, 2 * HGD_MIB, hipMemcpyDeviceToHost, stream));
    ck_hip(hipStreamSynchronize(stream));
    ck_assert_uint_eq(*pinned, 7);
    ck_assert_int_eq(rig_client_call(neighbour, do_finish, 0), hipSuccess);
    rig_client_stop(neighbour);
    rig_stop(rig);
}
END_TEST

START_TEST(a_long_run_from_one_pinned_word_keeps_each_value)
{
    start();
    unsigned *source, found[N_WORDS];
    ck_hip(hipHostMalloc((void **)&source, sizeof *source, 0));
    for (unsigned i = 0; i < N_WORDS; i++) {
        *source = 3 * i;
        ck_hip(hipMemcpyAsync(&words[i], source, sizeof *source, hipMemcpyHostToDevice,
                              hipStreamPerThread));
        ck_hip(hipStreamSynchronize(hipStreamPerThread));
    }
    ck_hip(hipMemcpy(found, words, sizeof found, hipMemcpyDeviceToHost));
    for (unsigned i = 0; i < N_WORDS; i++)
        ck_assert_uint_eq(found[i], 3 * i);
    rig_stop(rig);
}
END_TEST

START_TEST(one_beside_a_running_kernel_is_waited_for)
{
    start();
    do_spin(0);
    ck_assert(!write_while_stopped(words, 5));
    go_on();
    ck_assert_int_eq(do_finish(0), hipSuccess);
    ck_assert_uint_eq(read_word(words), 5);
    rig_stop(rig);
}
END_TEST

START_TEST(one_to_exported_memory_is_waited_for)
{
    start();
    ck_hip(hipIpcGetMemHandle(&(hipIpcMemHandle_t){ 0 }, words));
    ck_assert(!write_while_stopped(words, 5));
    go_on();
    ck_hip(hipDeviceSynchronize());
    ck_assert_uint_eq(read_word(words), 5);
    rig_stop(rig);
}
END_TEST

static hipStream_t shared_stream;

static void *write_and_wait(void *has_returned)
{
    ck_hip(hipMemcpyWithStream(words, &(unsigned){ 5 }, sizeof *words, hipMemcpyHostToDevice,
                               shared_stream));
    *(atomic_bool *)has_returned = true;
    return NULL;
}

START_TEST(one_that_is_waited_for_ends_before_a_later_kernel)
{
    start();
    const dim3 one = { 1, 1, 1 };
    _Atomic unsigned *flags;
    ck_hip(hipHostMalloc((void **)&flags, 2 * sizeof *flags, 0));
    flags[0] = flags[1] = 0;
    shared_stream = new_stream(hipStreamNonBlocking);
    ck_hip(hipStreamWaitValue32(shared_stream, (void *)&flags[1], 1, hipStreamWaitValueEq, ~0U));
    ck_hip(hipMemcpy(&(unsigned){ 0 }, words, sizeof *words, hipMemcpyDeviceToHost));
    uint64_t n_commands = rig_usage("commands");
    atomic_bool has_returned = false;
    pthread_t thread;
    ck_assert_int_eq(pthread_create(&thread, NULL, write_and_wait, &has_returned), 0);
    ck_eventually(rig_usage("commands") > n_commands);
    ck_hip(hipLaunchKernel(fault_spin, one, one, (void *[]){ (void *)&flags }, 0, shared_stream));
    ck_eventually(rig_usage("commands") > n_commands + 1);
    flags[1] = 1;
    ck_eventually(has_returned && flags[0] == 1);
    flags[0] = 2;
    pthread_join(thread, NULL);
    ck_hip(hipDeviceSynchronize());
    rig_stop(rig);
}
END_TEST

START_TEST(they_take_no_pinned_memory_from_the_program)
{
    rig = RIG_START_WITH("[tenant *]\npinned-memory = 64M\n");
    void *pinned[2];
    ck_hip(hipMalloc((void **)&words, sizeof *words));
    ck_hip(hipHostMalloc(&pinned[0], 32 * HGD_MIB, 0));
    *(unsigned *)pinned[0] = 5;
    ck_hip(hipMemcpy(words, pinned[0], sizeof *words, hipMemcpyHostToDevice));
    ck_assert_uint_eq(rig_usage("host_bytes"), 32 * HGD_MIB);
    ck_hip(hipHostMalloc(&pinned[1], 32 * HGD_MIB, 0));
    rig_stop(rig);
}
END_TEST

START_TEST(memory_is_freed_only_after_them)
{
    start();
    void *large;
    hipStream_t stream = new_stream(hipStreamNonBlocking);
    ck_hip(hipMalloc(&large, 128 * HGD_MIB));
    ck_assert(write_while_stopped(large, 5));
    ck_hip(hipFreeAsync(large, stream));
    ck_hip_eq(hipStreamQuery(stream), hipErrorNotReady);
    go_on();
    ck_hip(hipStreamSynchronize(stream));
    ck_assert_uint_eq(read_word(words), 1);
    rig_stop(rig);
}
END_TEST

RIG_MAIN(one_that_is_waited_for_ends_before_a_later_kernel,
         they_take_no_pinned_memory_from_the_program, a_large_read_does_not_overtake_one,
         later_work_of_any_stream_follows_them, a_long_run_from_one_pinned_word_keeps_each_value,
         one_beside_a_running_kernel_is_waited_for, one_to_exported_memory_is_waited_for,
         memory_is_freed_only_after_them)
