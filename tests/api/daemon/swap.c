/* More programs than the device has memory for. Sizes are parts of what is free at the start, so on
 * a GPU these run sooner beside a process that holds most of its memory. */
#include "tests/rig/calls.h"
#include "tests/rig/tenants.h"

#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#define N_PROGRAMS 4

extern const char swap_advance[], swap_end_round[], swap_wait_for[];
const void *swap_n_wrong(void);

/* Each program is a child that does what it is told. */
static struct program {
    pid_t pid;
    void (*_Atomic order)(void);
    size_t n_bytes;
    hipError_t err;
    _Atomic unsigned n_rounds;
    _Atomic bool stops;
    hipIpcMemHandle_t handle;
} *programs, *self;

static struct rig *rig;
static size_t n_device_bytes;
static struct rig_output output;

/* A program's own. */
static unsigned *words;
static hipGraphExec_t exec;
static hipStream_t stream;
static hipEvent_t event;

static void leave(void)
{
}

static void obey(void)
{
    for (void (*order)(void) = NULL; order != leave; self->order = NULL) {
        while (!(order = self->order))
            usleep(500);
        order();
    }
}

static void begin_order(struct program *program, void (*order)(void))
{
    program->order = order;
    if (!program->pid) {
        self = program;
        pid_t pid = rig_fork(obey);
        program->pid = pid;
    }
}

static void await_order(struct program *program)
{
    ck_eventually(!program->order);
}

static void tell(struct program *program, void (*order)(void))
{
    begin_order(program, order);
    await_order(program);
}

/* The first word counts the rounds. */
static hipGraph_t capture_round(void)
{
    unsigned *rest = words + 1;
    size_t n = self->n_bytes / sizeof *words - 1;
    dim3 one = { 1, 1, 1 };
    hipGraph_t graph;
    ck_hip(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
    ck_hip(hipLaunchKernel(swap_advance, rig_backend_is("cpu") ? one : (dim3){ 1024, 1, 1 },
                           rig_backend_is("cpu") ? one : (dim3){ 256, 1, 1 },
                           (void *[]){ (void *)&rest, &n, (void *)&words }, 0, stream));
    ck_hip(hipLaunchKernel(swap_end_round, one, one, (void *[]){ (void *)&words }, 0, stream));
    ck_hip(hipStreamEndCapture(stream, &graph));
    return graph;
}

static void run_round(void)
{
    unsigned long long n_wrong;
    unsigned round;
    ck_hip(hipGraphLaunch(exec, stream));
    ck_hip(hipEventRecord(event, stream));
    ck_hip(hipMemcpy(&round, words, sizeof round, hipMemcpyDeviceToHost));
    ck_hip(hipMemcpyFromSymbol(&n_wrong, swap_n_wrong(), sizeof n_wrong, 0, hipMemcpyDeviceToHost));
    ck_assert_uint_eq(n_wrong, 0);
    ck_assert_uint_gt(round, self->n_rounds++);
}

static void get_ready(void)
{
    stream = new_stream(hipStreamDefault);
    event = new_event(0);
    ck_hip(hipGraphInstantiateWithFlags(&exec, capture_round(), 0));
    run_round();
}

static void allocate(void)
{
    ck_hip(hipGetSymbolAddress(&(void *){ NULL }, swap_n_wrong()));
    self->err = hipMalloc((void **)&words, self->n_bytes);
    if (!self->err) {
        ck_hip(hipMemset(words, 0, sizeof *words));
        get_ready();
    }
}

static void keep_running(void)
{
    while (!self->stops)
        run_round();
}

static void measure(void)
{
    size_t n_total;
    ck_hip(hipMemGetInfo(&self->n_bytes, &n_total));
}

static void start(const char *const *options)
{
    rig = rig_start(options);
    if (!rig_has_placed_memory())
        rig_skip("a device with plain memory cannot swap");
    programs = mmap(NULL, (N_PROGRAMS + 1) * sizeof *programs, PROT_READ | PROT_WRITE,
                    MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    tell(&programs[N_PROGRAMS], measure);
    n_device_bytes = programs[N_PROGRAMS].n_bytes;
}

#define START(...) start(RIG_ARGS("--cpu-memory", "256M", __VA_ARGS__))

static hipError_t launch(struct program *program, unsigned percent)
{
    program->n_bytes = hgd_align_up(n_device_bytes / 100 * percent, 2 * HGD_MIB);
    tell(program, allocate);
    return program->err;
}

static void finish(void)
{
    for (size_t i = 0; i <= N_PROGRAMS; i++) {
        if (programs[i].pid) {
            tell(&programs[i], leave);
            rig_join(programs[i].pid);
        }
    }
    ck_eventually(rig_number(NULL, 0, "swap_bytes") == 0);
    rig_stop(rig);
}

static int64_t swapped(const struct program *program)
{
    return rig_client_number(program->pid, "swapped_bytes");
}

static int command(const char *name, const struct program *program, const char *device)
{
    char pid[16];
    snprintf(pid, sizeof pid, "%d", program->pid);
    rig_run(RIG_ARGS(rig_path("bin/hipgraph"), name, pid, device ? "--device" : NULL, device),
            &output);
    return output.status;
}

static void ask_without_waking(void)
{
    size_t n_free, n_total;
    ck_hip(hipEventQuery(event));
    ck_hip(hipStreamQuery(stream));
    ck_hip(hipDeviceSynchronize());
    ck_hip(hipMemGetInfo(&n_free, &n_total));
    ck_assert_uint_lt(n_free, n_device_bytes / 4);
    ck_hip(hipGraphDestroy(capture_round()));
}

START_TEST(the_longest_idle_goes_out_as_far_as_needed_and_comes_back_whole)
{
    START("--swap", "64G");
    ck_hip(launch(&programs[0], 40));
    ck_hip(launch(&programs[1], 40));
    usleep(2200 * 1000); /* Long enough to count as idle on any device. */
    tell(&programs[0], run_round);
    ck_hip(launch(&programs[2], 40));
    ck_assert_int_eq(swapped(&programs[0]), 0);
    ck_assert_int_gt(swapped(&programs[1]), (int64_t)n_device_bytes / 10);
    ck_assert_int_lt(swapped(&programs[1]), (int64_t)programs[1].n_bytes);
    ck_assert_int_ge(rig_number("tenants", 0, "memory_bytes"), 3 * (int64_t)programs[0].n_bytes);

    tell(&programs[1], ask_without_waking);
    ck_assert_int_eq(rig_client_number(programs[1].pid, "wakes"), 0);
    tell(&programs[1], run_round);
    ck_assert_int_eq(swapped(&programs[1]), 0);
    ck_assert_int_gt(swapped(&programs[0]), 0);
    ck_assert_int_gt(rig_client_number(programs[1].pid, "last_wake_ns"), 0);
    rig_run(RIG_ARGS(rig_path("bin/hipgraph"), "events"), &output);
    ck_has(output.out, "it is back after");
    rig_run(RIG_ARGS(rig_path("bin/hipgraph"), "status"), &output);
    ck_has(output.out, "(swapped)");
    for (size_t i = 0; i < 6; i++)
        tell(&programs[i % 3], run_round);
    finish();
}
END_TEST

START_TEST(busy_programs_take_turns_and_priority_shuts_no_one_out)
{
    START("--swap", "64G");
    setenv("HIPGRAPH_WEIGHT", "2", true);
    ck_hip(launch(&programs[0], 60));
    begin_order(&programs[0], keep_running);
    unsetenv("HIPGRAPH_WEIGHT");
    ck_hip(launch(&programs[1], 60));
    begin_order(&programs[1], keep_running);
    for (size_t i = 0; i < 2; i++) {
        ck_eventually(rig_client_number(programs[i].pid, "wakes") >= 2);
        unsigned n_rounds = programs[i].n_rounds;
        ck_eventually(programs[i].n_rounds > n_rounds);
    }
    programs[0].stops = programs[1].stops = true;
    await_order(&programs[0]);
    await_order(&programs[1]);
    finish();
}
END_TEST

START_TEST(what_the_host_has_no_room_for_is_refused)
{
    if (!rig_backend_is("cpu"))
        rig_skip("its sizes are for the CPU device");
    START("--swap", "96M");
    ck_hip(launch(&programs[0], 70));
    ck_hip_eq(launch(&programs[1], 70), hipErrorOutOfMemory);
    ck_hip_eq(launch(&programs[1], 101), hipErrorOutOfMemory);
    ck_assert_int_eq(swapped(&programs[0]), 0);
    ck_assert_int_eq(command("suspend", &programs[0], NULL), 1);
    ck_has(output.err, "the host has no room to swap");
    ck_hip(launch(&programs[1], 58));
    for (size_t i = 0; i < 4; i++) {
        tell(&programs[i % 2], run_round);
        ck_assert_int_le(rig_number(NULL, 0, "swap_bytes"), 96 * HGD_MIB);
    }
    finish();
}
END_TEST

START_TEST(with_swap_off_no_one_goes_out)
{
    START("--swap", "0");
    ck_hip(launch(&programs[0], 60));
    ck_hip_eq(launch(&programs[1], 60), hipErrorOutOfMemory);
    ck_assert_int_eq(rig_client_number(programs[0].pid, "wakes"), 0);
    tell(&programs[0], run_round);
    finish();
}
END_TEST

static unsigned mark(unsigned value)
{
    unsigned found;
    ck_hip(hipMemcpy(&found, words, sizeof found, hipMemcpyDeviceToHost));
    ck_hip(hipMemcpy(words, &value, sizeof value, hipMemcpyHostToDevice));
    return found;
}

/* Two of these hand the memory to and fro, with no pause. */
static void allocate_and_free_in_turn(void)
{
    unsigned own = (unsigned)(self - programs) + 1;
    size_t n_bytes = n_device_bytes / 100 * 60, n_free;
    ck_hip(hipHostMalloc(&(void *){ NULL }, 1, 0));
    for (unsigned round = own - 1; round < 8; round += 2) {
        while (programs[N_PROGRAMS].n_rounds != round)
            sched_yield();
        if (round % 4 >= 2) {
            ck_hip(hipMemGetInfo(&n_free, NULL));
            ck_assert_uint_gt(n_free, n_bytes);
        }
        for (int i = 0; i < 3; i++) {
            ck_hip(hipMalloc((void **)&words, n_bytes));
            unsigned found = mark(own);
            ck_assert(found == 0 || (found == own && i > 0));
            ck_hip(hipFree(words));
        }
        programs[N_PROGRAMS].n_rounds++;
    }
}

START_TEST(memory_that_was_just_freed_is_at_once_anothers_and_clear)
{
    START("--swap", "0");
    for (size_t i = 0; i < 2; i++)
        begin_order(&programs[i], allocate_and_free_in_turn);
    for (size_t i = 0; i < 2; i++)
        await_order(&programs[i]);
    finish();
}
END_TEST

static void free_what_was_shared(void)
{
    size_t n_bytes = n_device_bytes / 100 * 40;
    ck_hip(hipMalloc((void **)&words, n_bytes));
    mark(1);
    ck_hip(hipIpcGetMemHandle(&self->handle, words));
    ck_hip(hipFree(words));
    ck_hip(hipMalloc((void **)&words, n_bytes));
}

static void open_stale_handle(void)
{
    self->err =
        hipIpcOpenMemHandle((void **)&words, programs[0].handle, hipIpcMemLazyEnablePeerAccess);
}

START_TEST(a_handle_of_freed_memory_does_not_reach_the_next_allocation)
{
    START("--swap", "0");
    tell(&programs[0], free_what_was_shared);
    tell(&programs[1], open_stale_handle);
    ck_hip_eq(programs[1].err, hipErrorInvalidValue);
    finish();
}
END_TEST

static void allocate_on_cue(void)
{
    ck_hip(hipMemGetInfo(&(size_t){ 0 }, NULL));
    self->stops = true;
    while (!programs[N_PROGRAMS].stops)
        sched_yield();
    ck_hip(hipMalloc((void **)&words, n_device_bytes / 100 * 60));
}

START_TEST(first_allocations_at_one_moment_all_succeed)
{
    START("--swap", "256G");
    for (size_t i = 0; i < 3; i++) {
        begin_order(&programs[i], allocate_on_cue);
        ck_eventually(programs[i].stops);
    }
    programs[N_PROGRAMS].stops = true;
    for (size_t i = 0; i < 3; i++)
        await_order(&programs[i]);
    finish();
}
END_TEST

/* It counts as a round once it runs. */
static void run_long_kernel(void)
{
    const dim3 one = { 1, 1, 1 };
    _Atomic int *flag;
    ck_hip(hipHostMalloc((void **)&flag, sizeof *flag, 0));
    *flag = 0;
    ck_hip(hipLaunchKernel(swap_wait_for, one, one, (void *[]){ (void *)&flag }, 0, stream));
    ck_eventually(*flag == 1);
    self->n_rounds++;
    ck_eventually(self->stops);
    *flag = 2;
    ck_hip(hipStreamSynchronize(stream));
}

static void begin_long_kernel(struct program *program)
{
    unsigned n_rounds = program->n_rounds;
    begin_order(program, run_long_kernel);
    ck_eventually(program->n_rounds > n_rounds);
}

START_TEST(waiting_for_a_long_kernel_holds_up_no_third_program)
{
    START("--swap", "64G");
    ck_hip(launch(&programs[0], 60));
    ck_hip(launch(&programs[1], 55));
    ck_hip(launch(&programs[2], 2));
    begin_long_kernel(&programs[1]);
    begin_order(&programs[0], run_round);
    for (int i = 0; i < 10; i++) {
        usleep(150 * 1000); /* Long enough to count as idle, and in all for a turn to end. */
        tell(&programs[2], run_round);
    }
    ck_assert(programs[0].order && programs[1].order);
    programs[1].stops = true;
    await_order(&programs[1]);
    await_order(&programs[0]);
    finish();
}
END_TEST

static void kill_program(struct program *program)
{
    kill(program->pid, SIGKILL);
    waitpid(program->pid, NULL, 0);
    program->pid = 0;
}

START_TEST(the_memory_of_a_program_that_is_ending_is_waited_for)
{
    START("--swap", "64G");
    ck_hip(launch(&programs[0], 60));
    tell(&programs[1], measure);
    begin_long_kernel(&programs[0]);
    kill_program(&programs[0]);
    ck_hip(launch(&programs[1], 60));
    finish();
}
END_TEST

static void allocate_more(void)
{
    self->err = hipMalloc(&(void *){ NULL }, n_device_bytes / 10);
}

START_TEST(those_that_are_out_come_back_after_the_limit_is_lowered)
{
    START("--config", rig_settings("[daemon]\nswap = 64G\n"));
    ck_hip(launch(&programs[0], 60));
    ck_hip(launch(&programs[1], 50));
    int64_t n_out = rig_number(NULL, 0, "swap_bytes");
    rig_settings("[daemon]\nswap = 0\n");
    ck_has(rig_reload(), "in force");
    for (size_t i = 0; i < 4; i++) {
        tell(&programs[i % 2], run_round);
        ck_assert_int_le(rig_number(NULL, 0, "swap_bytes"), n_out + (int64_t)n_device_bytes / 16);
    }
    tell(&programs[0], allocate_more);
    ck_hip_eq(programs[0].err, hipErrorOutOfMemory);
    finish();
}
END_TEST

/* Only the descriptor keeps the memory. */
static void export_and_release(void)
{
    const hipMemAllocationProp props = { .type = hipMemAllocationTypePinned,
                                         .requestedHandleType = hipMemHandleTypePosixFileDescriptor,
                                         .location.type = hipMemLocationTypeDevice };
    hipMemGenericAllocationHandle_t handle;
    ck_hip(hipMemCreate(&handle, programs[0].n_bytes, &props, 0));
    ck_hip(hipMemExportToShareableHandle(&(int){ 0 }, handle, props.requestedHandleType, 0));
    ck_hip(hipMemRelease(handle));
}

START_TEST(memory_that_only_a_descriptor_keeps_goes_out_too)
{
    START("--swap", "64G");
    ck_hip(launch(&programs[0], 60));
    tell(&programs[1], export_and_release);
    ck_assert_int_gt(swapped(&programs[0]), 0);
    tell(&programs[0], run_round);
    finish();
}
END_TEST

static pid_t worker;

/* Of that worker, which runs as nobody if the daemon is root's. */
static void toggle_file_limit(void)
{
    struct rlimit limit;
    if (prlimit(worker, RLIMIT_FSIZE, NULL, &limit) < 0)
        ck_assert(setgid(65534) == 0 && setuid(65534) == 0);
    ck_assert_int_eq(prlimit(worker, RLIMIT_FSIZE, NULL, &limit), 0);
    limit.rlim_cur = limit.rlim_cur == HGD_MIB ? limit.rlim_max : HGD_MIB;
    ck_assert_int_eq(prlimit(worker, RLIMIT_FSIZE, &limit, NULL), 0);
}

START_TEST(a_failed_copy_refuses_the_newcomer_and_loses_nothing)
{
    START("--swap", "64G");
    ck_hip(launch(&programs[0], 60));
    worker = (pid_t)rig_client_number(programs[0].pid, "worker");
    rig_join(rig_fork(toggle_file_limit));
    setenv("HIPGRAPH_POOL", "per-client", true);
    ck_hip_eq(launch(&programs[1], 60), hipErrorOutOfMemory);
    ck_assert_int_le(swapped(&programs[0]), 2 * HGD_MIB); /* Its variable is below the limit. */
    rig_join(rig_fork(toggle_file_limit));
    tell(&programs[0], run_round);
    finish();
}
END_TEST

static void share(void)
{
    ck_hip(hipIpcGetMemHandle(&self->handle, words));
}

static void open_shared(void)
{
    self->n_bytes = programs[0].n_bytes;
    ck_hip(hipIpcOpenMemHandle((void **)&words, programs[0].handle, hipIpcMemLazyEnablePeerAccess));
    get_ready();
}

START_TEST(those_who_share_memory_come_and_go_together)
{
    START("--swap", "64G");
    ck_hip(launch(&programs[0], 60));
    tell(&programs[0], share);
    ck_hip(launch(&programs[2], 60));
    ck_assert_int_gt(swapped(&programs[0]), 0);
    tell(&programs[1], open_shared);
    ck_assert_int_eq(swapped(&programs[0]), 0);
    tell(&programs[2], run_round);
    ck_assert_int_gt(swapped(&programs[0]), 0);
    ck_assert_int_gt(swapped(&programs[1]), 0);
    tell(&programs[0], run_round);
    ck_assert_int_gt(rig_client_number(programs[1].pid, "worker"), 0);
    tell(&programs[1], run_round);

    /* With what it has opened, it would not fit. */
    ck_hip_eq(launch(&programs[1], 60), hipErrorOutOfMemory);
    finish();
}
END_TEST

static void try_to_open(void)
{
    ck_hip(hipMemGetInfo(&(size_t){ 0 }, NULL));
    self->stops = true;
    self->err =
        hipIpcOpenMemHandle((void **)&words, programs[0].handle, hipIpcMemLazyEnablePeerAccess);
}

START_TEST(opening_a_suspended_programs_memory_fails_once_that_has_ended)
{
    START("--swap", "64G");
    ck_hip(launch(&programs[0], 30));
    tell(&programs[0], share);
    ck_assert_int_eq(command("suspend", &programs[0], NULL), 0);
    begin_order(&programs[1], try_to_open);
    ck_eventually(programs[1].stops);
    usleep(200 * 1000);
    kill_program(&programs[0]);
    await_order(&programs[1]);
    ck_hip_eq(programs[1].err, hipErrorInvalidValue);
    finish();
}
END_TEST

START_TEST(a_suspended_program_waits_and_outlives_every_worker)
{
    START("--swap", "64G");
    ck_hip(launch(&programs[0], 50));
    begin_order(&programs[0], keep_running);
    ck_assert_int_eq(command("suspend", &programs[0], NULL), 0);
    ck_assert_int_eq(swapped(&programs[0]), rig_client_number(programs[0].pid, "memory_bytes"));
    ck_assert_int_eq(rig_number("devices", 0, "memory_bytes"), 0);
    unsigned n_rounds = programs[0].n_rounds;
    for (size_t i = rig_count("workers"); i-- > 0;) {
        worker = (pid_t)rig_number("workers", i, "pid");
        if (worker > 0)
            kill(worker, SIGKILL);
    }
    ck_hip(launch(&programs[1], 50));
    ck_assert_uint_le(programs[0].n_rounds, n_rounds + 1);
    ck_assert_int_eq(command("resume", &programs[0], NULL), 0);
    ck_eventually(programs[0].n_rounds > n_rounds + 2);
    programs[0].stops = true;
    await_order(&programs[0]);
    finish();
}
END_TEST

static void use_both_devices(void)
{
    void *memory;
    for (int device = 2; device-- > 0;) {
        ck_hip(hipSetDevice(device));
        ck_hip(hipMalloc(&memory, 32 * HGD_MIB));
        ck_hip(hipMemset(memory, 1, 32 * HGD_MIB));
    }
    run_round();
}

START_TEST(a_program_resumes_on_another_device)
{
    START("--swap", "64G");
    rig_need_devices(2);
    ck_hip(launch(&programs[0], 50));
    ck_assert_int_eq(command("resume", &programs[0], "1"), 1);
    ck_has(output.err, "it has to be suspended first");
    ck_assert_int_eq(command("suspend", &programs[0], NULL), 0);
    ck_assert_int_eq(command("resume", &programs[0], "64"), 1);
    ck_has(output.err, "there is no such device");
    ck_assert_int_eq(command("resume", &programs[0], "1"), 0);
    tell(&programs[0], run_round);
    ck_assert_int_eq(rig_number("devices", 0, "memory_bytes"), 0);
    ck_assert_int_ge(rig_number("devices", 1, "memory_bytes"), (int64_t)programs[0].n_bytes);

    tell(&programs[0], use_both_devices);
    ck_assert_int_ge(rig_number("devices", 0, "memory_bytes"), 32 * HGD_MIB);
    ck_assert_int_lt(rig_number("devices", 0, "memory_bytes"), (int64_t)programs[0].n_bytes);
    finish();
}
END_TEST

START_TEST(plain_memory_says_that_it_cannot_swap)
{
    rig = rig_start(RIG_ARGS("--plain-memory"));
    void *memory;
    ck_hip(hipMalloc(&memory, HGD_MIB));
    ck_assert_int_eq(command("suspend", &(struct program){ .pid = getpid() }, NULL), 1);
    ck_has(output.err, "plain memory, which cannot be swapped");
    rig_stop(rig);
}
END_TEST

START_TEST(a_program_keeps_to_its_own_limit)
{
    setenv("HIPGRAPH_MEMORY", "64 MiB", true);
    rig = rig_start(NULL);
    size_t n_free, n_total;
    void *memory, *more;
    ck_hip(hipMalloc(&memory, 40 * HGD_MIB));
    ck_hip(hipMemGetInfo(&n_free, &n_total));
    ck_assert(n_total == 64 * HGD_MIB && n_free == 24 * HGD_MIB);
    rig_stderr_begin();
    ck_hip_eq(hipMalloc(&more, 26 * HGD_MIB), hipErrorOutOfMemory);
    ck_has(rig_stderr_end(), "hipgraph run --memory");
    ck_hip(hipFree(memory));
    ck_hip(hipMalloc(&more, 64 * HGD_MIB));

    const char *hipgraph = rig_path("bin/hipgraph");
    rig_run(RIG_ARGS(hipgraph, "run", "--memory=1g", "--weight", "3", "--priority", "Low", "--",
                     "sh", "-c", "echo $HIPGRAPH_MEMORY $HIPGRAPH_WEIGHT $HIPGRAPH_PRIORITY"),
            &output);
    ck_assert_str_eq(output.out, "1g 3 Low\n");
    static const char *const mistakes[][2] = { { "--memory", "8GB" },
                                               { "--weight", "0" },
                                               { "--priority", "top" } };
    for (size_t i = 0; i < HGD_COUNT(mistakes); i++) {
        rig_run(RIG_ARGS(hipgraph, "run", mistakes[i][0], mistakes[i][1], "--", "true"), &output);
        ck_assert_int_eq(output.status, 2);
        ck_has(output.err, "it must be");
    }
    rig_stop(rig);
}
END_TEST

RIG_UNIT_MAIN(the_longest_idle_goes_out_as_far_as_needed_and_comes_back_whole,
              busy_programs_take_turns_and_priority_shuts_no_one_out,
              what_the_host_has_no_room_for_is_refused, with_swap_off_no_one_goes_out,
              memory_that_was_just_freed_is_at_once_anothers_and_clear,
              a_handle_of_freed_memory_does_not_reach_the_next_allocation,
              first_allocations_at_one_moment_all_succeed,
              waiting_for_a_long_kernel_holds_up_no_third_program,
              the_memory_of_a_program_that_is_ending_is_waited_for,
              those_that_are_out_come_back_after_the_limit_is_lowered,
              memory_that_only_a_descriptor_keeps_goes_out_too,
              opening_a_suspended_programs_memory_fails_once_that_has_ended,
              a_failed_copy_refuses_the_newcomer_and_loses_nothing,
              those_who_share_memory_come_and_go_together,
              a_suspended_program_waits_and_outlives_every_worker,
              a_program_resumes_on_another_device, plain_memory_says_that_it_cannot_swap,
              a_program_keeps_to_its_own_limit)
