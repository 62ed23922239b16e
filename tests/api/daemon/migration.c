/* Random programs check every result while their neighbours' faults, long kernels and deaths move
 * them from worker to worker, they are swapped out, and their workers are killed.
 * HIPGRAPH_TEST_SEED chooses the programs, and HIPGRAPH_TEST_DISTURBANCES the length of the run. */
#include "tests/api/daemon/migration.h"

#include "include/hipgraph.h"
#include "tests/rig/calls.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define N_PROGRAMS 3
#define FIRST_FAULT 12
#define MAX_STEPS 40
#define BALLAST_WORDS (6 * HGD_MIB)
#define BUFFER_WORDS (HGD_MIB / 2)

extern const char migration_set_up[], migration_advance[];
const void *migration_lanes(void);

static struct {
    _Atomic unsigned n_kills_begun, n_kills_noticed;
    _Atomic unsigned n_checks[N_PROGRAMS];
    _Atomic bool is_over;
} *shared;
static unsigned seed, program;

static unsigned below(unsigned n)
{
    return (unsigned)rand_r(&seed) % n;
}

static const dim3 one = { 1, 1, 1 };
static struct lane *lanes;
static unsigned *slots;
static struct stream {
    unsigned index;
    hipStream_t handle;
    hipEvent_t event;
    unsigned *buffers;
    /* A kernel, a host function and a kernel. */
    hipGraphExec_t exec;
    hipGraphNode_t kernels[2];
    unsigned numbers[2];

    struct lane expected;
    unsigned n_calls_expected;
    _Atomic unsigned n_calls;
} streams[N_LANES];

static void expect(struct stream *stream, unsigned number, unsigned input)
{
    stream->expected.value = MIX(number % N_MIXERS, stream->expected.value, input);
    stream->expected.n_kernels++;
}

/* `word` is NULL, or will hold `input`. */
static hipError_t advance(struct stream *stream, const unsigned *word, unsigned input)
{
    unsigned number = word ? below(N_MIXERS) : input;
    expect(stream, number, input);
    return hipLaunchKernel(migration_advance, one, one,
                           (void *[]){ &stream->index, &number, (void *)&word }, 0, stream->handle);
}

static void count_call(void *stream)
{
    ((struct stream *)stream)->n_calls++;
}

static hipError_t set_kernel(struct stream *stream, hipGraph_t graph, unsigned which,
                             const hipGraphNode_t *before)
{
    unsigned number = below(1000);
    const unsigned *word = NULL;
    hipKernelNodeParams params = { .func = (void *)migration_advance,
                                   .gridDim = one,
                                   .blockDim = one,
                                   .kernelParams =
                                       (void *[]){ &stream->index, &number, (void *)&word } };
    hipError_t err =
        graph
            ? hipGraphAddKernelNode(&stream->kernels[which], graph, before, before != NULL, &params)
            : hipGraphExecKernelNodeSetParams(stream->exec, stream->kernels[which], &params);
    if (!err)
        stream->numbers[which] = number;
    return err;
}

static void make_graph(struct stream *stream)
{
    hipGraph_t graph;
    hipGraphNode_t host;
    ck_hip(hipGraphCreate(&graph, 0));
    ck_hip(set_kernel(stream, graph, 0, NULL));
    ck_hip(hipGraphAddHostNode(&host, graph, stream->kernels, 1,
                               &(hipHostNodeParams){ count_call, stream }));
    ck_hip(set_kernel(stream, graph, 1, &host));
    ck_hip(hipGraphInstantiateWithFlags(&stream->exec, graph, 0));
}

static hipError_t launch_graph(struct stream *stream)
{
    for (size_t i = 0; i < 2; i++)
        expect(stream, stream->numbers[i], stream->numbers[i]);
    stream->n_calls_expected++;
    return hipGraphLaunch(stream->exec, stream->handle);
}

static hipError_t launch_passing_graph(struct stream *stream)
{
    hipGraph_t graph = NULL;
    hipGraphExec_t exec = NULL;
    struct stream capturing = { .index = stream->index, .expected = stream->expected };
    hipError_t err = hipStreamCreateWithFlags(&capturing.handle, hipStreamNonBlocking) ?:
                     hipStreamBeginCapture(capturing.handle, hipStreamCaptureModeRelaxed) ?:
                     advance(&capturing, NULL, below(1000)) ?: hipStreamEndCapture(capturing.handle, &graph) ?:
                     hipGraphInstantiateWithFlags(&exec, graph, 0);
    stream->expected = capturing.expected;
    return err ?: hipGraphLaunch(exec, stream->handle) ?: hipGraphExecDestroy(exec) ?:
           hipGraphDestroy(graph) ?: hipStreamDestroy(capturing.handle);
}

static hipError_t hand_over(struct stream *from, struct stream *to, unsigned *slot)
{
    return hipMemcpyAsync(slot, &lanes[from->index].value, sizeof *slot, hipMemcpyDeviceToDevice, from->handle) ?:
           hipEventRecord(from->event, from->handle) ?: hipStreamWaitEvent(to->handle, from->event, 0) ?:
           advance(to, slot, from->expected.value);
}

static hipError_t copy_much(struct stream *stream)
{
    unsigned input = below(1000);
    unsigned *second = stream->buffers + BUFFER_WORDS;
    return hipMemsetD32Async(stream->buffers, (int)input, BUFFER_WORDS, stream->handle) ?:
           (below(2) ? hipStreamSynchronize(stream->handle) : hipSuccess) ?:
           hipMemcpyAsync(second, stream->buffers, BUFFER_WORDS * sizeof input, hipMemcpyDeviceToDevice, stream->handle) ?:
           advance(stream, second + BUFFER_WORDS - 1, input);
}

static hipError_t use_new_memory(struct stream *stream)
{
    unsigned input = below(1000);
    unsigned *word = NULL;
    return (below(2) ? hipMalloc((void **)&word, 40 * HGD_MIB) : hipHostMalloc((void **)&word, 4 * HGD_MIB, 0)) ?:
           hipMemsetD32Async(word, (int)input, 1, stream->handle) ?: advance(stream, word, input) ?: hipFree(word);
}

static hipError_t take_step(unsigned *slot)
{
    struct stream *stream = &streams[below(N_LANES)];
    switch (below(16)) {
    case 0:
        return below(8) ? copy_much(stream) : use_new_memory(stream);
    case 1:
        return launch_passing_graph(stream);
    case 2:
    case 3:
        return set_kernel(stream, NULL, below(2), NULL);
    case 4:
    case 5:
    case 6:
        return launch_graph(stream);
    case 7:
    case 8:
        return hand_over(stream, &streams[below(N_LANES)], slot);
    case 9:
        stream->n_calls_expected++;
        return hipLaunchHostFunc(stream->handle, count_call, stream);
    default:
        return advance(stream, NULL, below(1000));
    }
}

/* After lost work, it can only check that nothing has run twice. */
static hipError_t check(bool has_lost_work)
{
    struct lane found[N_LANES];
    hipError_t err =
        hipDeviceSynchronize() ?: hipMemcpy(found, lanes, sizeof found, hipMemcpyDeviceToHost);
    for (size_t i = 0; i < N_LANES && !err; i++) {
        struct stream *stream = &streams[i];
        if (has_lost_work) {
            ck_assert_uint_le(found[i].n_kernels, stream->expected.n_kernels);
            ck_assert_uint_le(stream->n_calls, stream->n_calls_expected);
            stream->expected = found[i];
            stream->n_calls_expected = stream->n_calls;
        }
        ck_assert_uint_eq(found[i].n_kernels, stream->expected.n_kernels);
        ck_assert_uint_eq(found[i].value, stream->expected.value);
        ck_assert_uint_eq(stream->n_calls, stream->n_calls_expected);
    }
    return err;
}

static void set_up(void)
{
    ck_hip(hipLaunchKernel(migration_set_up, one, one, NULL, 0, NULL));
    ck_hip(hipGetSymbolAddress((void **)&lanes, migration_lanes()));
    ck_hip(hipMalloc((void **)&slots, MAX_STEPS * sizeof *slots));
    for (unsigned i = 0; i < N_LANES; i++) {
        struct stream *stream = &streams[i];
        stream->index = i;
        stream->handle = new_stream(i ? hipStreamNonBlocking : hipStreamDefault);
        stream->event = new_event(i ? 0 : hipEventDisableTiming);
        ck_hip(hipMalloc((void **)&stream->buffers, 2 * BUFFER_WORDS * sizeof(unsigned)));
        make_graph(stream);
    }
    ck_hip(hipDeviceSynchronize());
}

static void check_ballast(const unsigned *ballast, const unsigned *expected)
{
    unsigned *found = malloc(BALLAST_WORDS * sizeof *found);
    ck_hip(hipMemcpy(found, ballast, BALLAST_WORDS * sizeof *found, hipMemcpyDeviceToHost));
    ck_assert(memcmp(found, expected, BALLAST_WORDS * sizeof *found) == 0);
    free(found);
}

static void run_program(void)
{
    set_up();
    unsigned *ballast, *words = malloc(BALLAST_WORDS * sizeof *words);
    for (unsigned i = 0; i < BALLAST_WORDS; i++)
        words[i] = i * 2654435761U + program;
    ck_hip(hipMalloc((void **)&ballast, BALLAST_WORDS * sizeof *words));
    ck_hip(hipMemcpy(ballast, words, BALLAST_WORDS * sizeof *words, hipMemcpyHostToDevice));
    for (; !shared->is_over; shared->n_checks[program]++) {
        unsigned n_kills = shared->n_kills_noticed;
        hipError_t err = hipSuccess;
        for (unsigned i = 0, n = 1 + below(MAX_STEPS); i < n && !err; i++)
            err = take_step(&slots[i]);
        for (err = err ?: check(false); err; err = check(true)) {
            ck_assert_msg(err == hipErrorLaunchFailure && shared->n_kills_begun > n_kills,
                          "%s, though no worker was killed", hipGetErrorName(err));
            ck_hip(hipgraph_clear_error());
        }
    }
    check_ballast(ballast, words);
    free(words);
}

static void fault(void)
{
    ck_hip_eq((hipError_t)do_increment(8), hipErrorIllegalAddress);
}

static void await_checks(const pid_t *programs)
{
    for (size_t i = 0; i < N_PROGRAMS; i++) {
        unsigned n_checks = shared->n_checks[i];
        ck_eventually(shared->n_checks[i] >= n_checks + 2 || waitpid(programs[i], NULL, WNOHANG));
        ck_assert_msg(shared->n_checks[i] >= n_checks + 2, "a program has failed");
    }
}

/* Until every program has got past it. */
static void spin(void)
{
    _Atomic unsigned *word = start_spinning(NULL);
    for (size_t i = 0; i < N_PROGRAMS; i++) {
        unsigned n_checks = shared->n_checks[i];
        ck_eventually(shared->n_checks[i] >= n_checks + 2);
    }
    *word = 2;
    ck_hip(hipDeviceSynchronize());
}

static void die_spinning(void)
{
    start_spinning(NULL);
    _exit(EXIT_SUCCESS);
}

/* A program that is swapped out has no worker. */
static void kill_a_worker(const pid_t *programs, void (*meanwhile)(pid_t program))
{
    pid_t target = programs[below(N_PROGRAMS)], worker;
    ck_eventually((worker = (pid_t)rig_client_number(target, "worker")) > 0);
    shared->n_kills_begun++;
    if (meanwhile)
        meanwhile(target);
    usleep(below(2000));
    kill(worker, SIGKILL);
    ck_eventually(kill(worker, 0) < 0);
    await_checks(programs);
    shared->n_kills_noticed++;
}

static pid_t helper, suspended;

static void suspend_and_resume(void)
{
    rig_command_on("suspend", suspended);
    rig_command_on("resume", suspended);
}

static void start_suspending(pid_t target)
{
    suspended = target;
    helper = rig_fork(suspend_and_resume);
    usleep(below(30000));
}

/* It takes what is free and more, so others have to go out. Its worker may be killed, too. */
static void crowd(void)
{
    size_t n_free, n_bytes;
    void *memory;
    hipError_t err = hipMemGetInfo(&n_free, &n_bytes) ?: hipMalloc(&memory, n_free + 48 * HGD_MIB);
    if (!err)
        (void)hipMemset(memory, 0xff, 64 * HGD_MIB);
    /* A GPU has more than is said to be free. */
    while (!err && rig_number(NULL, 0, "swap_bytes") == 0)
        err = hipMalloc(&memory, 32 * HGD_MIB);
    pause();
}

static void start_crowding(pid_t target)
{
    (void)target;
    helper = rig_fork(crowd);
    ck_eventually(rig_number(NULL, 0, "swap_bytes") > 0);
}

/* Kills a worker, or the neighbour, while memory is on its way out or back. */
static void disturb_swapping(const pid_t *programs, unsigned kind)
{
    void (*start)(pid_t) = kind % 2 ? start_crowding : start_suspending;
    if (kind / 2 % 2)
        kill_a_worker(programs, start);
    else
        start(programs[below(N_PROGRAMS)]);
    if (start == start_suspending) {
        rig_join(helper);
        return;
    }
    usleep(below(5000));
    kill(helper, SIGKILL);
    waitpid(helper, NULL, 0);
}

static unsigned setting(const char *name, unsigned otherwise)
{
    const char *text = getenv(name);
    return text ? (unsigned)strtoul(text, NULL, 10) : otherwise;
}

START_TEST(each_kernel_runs_once_wherever_its_program_is_moved)
{
    struct rig *rig = rig_start(RIG_ARGS("--cpu-memory", "384M", "--swap", "8G"));
    if (!rig_has_placed_memory())
        rig_skip("a client with plain memory cannot move");
    shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    seed = setting("HIPGRAPH_TEST_SEED", 1);
    pid_t programs[N_PROGRAMS];
    for (program = 0; program < N_PROGRAMS; program++, seed++)
        programs[program] = rig_fork(run_program);

    static void (*const neighbours[])(void) = { spin, die_spinning, fault };
    for (unsigned i = 0; i < setting("HIPGRAPH_TEST_DISTURBANCES", 16); i++) {
        await_checks(programs);
        /* A fault sends all later neighbours to another worker. */
        unsigned kind = i < 2 ? i : i == FIRST_FAULT ? 2 : below(i < FIRST_FAULT ? 2 : 3);
        if (i >= 2 && i != FIRST_FAULT && (i == 2 || below(2)))
            kill_a_worker(programs, NULL);
        else
            rig_join(rig_fork(neighbours[kind]));
        if (i % 2) {
            await_checks(programs);
            disturb_swapping(programs, i / 2);
        }
    }
    await_checks(programs);
    int64_t n_moves = 0;
    int64_t n_losses = 0;
    int64_t n_wakes = 0;
    for (size_t i = 0; i < N_PROGRAMS; i++) {
        n_moves += rig_client_number(programs[i], "moves");
        n_losses += rig_client_number(programs[i], "worker_losses");
        n_wakes += rig_client_number(programs[i], "wakes");
    }
    ck_assert_int_gt(n_moves, 0);
    ck_assert_int_gt(n_losses, 0);
    ck_assert_int_gt(n_wakes, 0);
    shared->is_over = true;
    for (size_t i = 0; i < N_PROGRAMS; i++)
        rig_join(programs[i]);
    rig_stop(rig);
}
END_TEST

RIG_UNIT_MAIN(each_kernel_runs_once_wherever_its_program_is_moved)
