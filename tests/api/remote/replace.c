/* Sessions outlive their daemon. HIPGRAPH_TEST_CLIENTS and HIPGRAPH_TEST_ROUNDS make the first two
 * tests larger. */
#include "tests/api/remote/support/server.h"
#include "tests/api/remote/support/workload.h"
#include "tests/rig/calls.h"

#include <fcntl.h>
#include <glob.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define MAX_CLIENTS 256
#define REPLACE RIG_ARGS("--replace")

/* The rest are busy and idle by turns. */
enum {
    SHARER,
    OPENER,
    SWAPPED,
    REMOTE,
    CONTAINED,
    STACKED, /* It needs a worker of its own. */
    N_ROLES
};

static struct board {
    _Atomic unsigned n_checks; /* That are wanted of each. */
    _Atomic bool stops;
    hipIpcMemHandle_t handle;
    struct {
        pid_t pid;
        _Atomic unsigned n_checks;
    } clients[MAX_CLIENTS];
} *board;
static size_t n_clients, own;
static bool are_idle;
static struct rig *rig;
static struct rig_output output;

static unsigned setting(const char *name, unsigned usual)
{
    const char *text = getenv(name);
    return text ? (unsigned)strtoul(text, NULL, 10) : usual;
}

/* Each of the pair counts its checks in one word. */
static unsigned *join_pair(void)
{
    unsigned *shared = NULL;
    if (own == OPENER)
        ck_hip(hipIpcOpenMemHandle((void **)&shared, board->handle, hipIpcMemLazyEnablePeerAccess));
    if (own == SHARER) {
        ck_hip(hipMalloc((void **)&shared, 2 * sizeof *shared));
        ck_hip(hipMemset(shared, 0, 2 * sizeof *shared));
        ck_hip(hipIpcGetMemHandle(&board->handle, shared));
    }
    return shared;
}

static void check_pair(unsigned *shared, unsigned n_checks)
{
    unsigned counts[2];
    ck_hip((hipError_t)do_increment((int64_t)hgd_address(shared + own)));
    ck_hip(hipMemcpy(counts, shared, sizeof counts, hipMemcpyDeviceToHost));
    ck_assert_uint_eq(counts[own], n_checks);
    ck_assert_uint_ge(counts[!own] + 1, n_checks);
}

static void work(void)
{
    workload_start((unsigned)own, own != REMOTE);
    unsigned *shared = join_pair();
    bool is_busy = !are_idle && (own == REMOTE || own == CONTAINED || own % 2 == 1);
    for (int i = 0; i < 10; i++)
        workload_step();
    for (_Atomic unsigned *n_checks = &board->clients[own].n_checks; !board->stops;) {
        if (*n_checks < board->n_checks) {
            workload_check();
            if (shared)
                check_pair(shared, *n_checks + 1);
            ++*n_checks;
        }
        if (is_busy)
            workload_step();
        usleep(is_busy ? 100 * n_clients : 10000);
    }
    workload_check();
    if (own == REMOTE)
        exit(EXIT_SUCCESS);
}

static void be_client(void)
{
    if (own == REMOTE)
        server_set_url("tls+tcp", "127.0.0.1", server_tls_port);
    if (own == STACKED)
        ck_hip(hipDeviceSetLimit(hipLimitStackSize, 300 * HGD_KIB));
    if (own != CONTAINED || unshare(CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWIPC | CLONE_NEWNET) < 0) {
        work();
        return;
    }
    pid_t inner = fork();
    if (inner == 0)
        work();
    else
        rig_join(inner);
}

static void begin(const char *const *options, size_t n)
{
    server_prepare();
    server_start(options);
    rig = server_rig;
    setenv("HIPGRAPH_URL", rig_address(rig), true);
    if (n > 0 && !rig_has_placed_memory())
        rig_skip("clients with plain memory do not move");
    board = mmap(NULL, sizeof *board, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    board->n_checks = 1;
    for (n_clients = HGD_MIN(n, MAX_CLIENTS), own = 0; own < n_clients; own++) {
        pid_t pid = rig_fork(be_client);
        board->clients[own].pid = pid;
        ck_eventually(board->clients[own].n_checks == 1);
    }
}

/* But for one that is suspended. */
static void check_clients(size_t except)
{
    board->n_checks++;
    for (size_t i = 0; i < n_clients; i++)
        ck_eventually(i == except || board->clients[i].n_checks == board->n_checks);
}

static void finish(void)
{
    check_clients(SIZE_MAX);
    board->stops = true;
    for (size_t i = 0; i < n_clients; i++)
        rig_join(board->clients[i].pid);
    server_stop();
}

static size_t count_former_workers(void)
{
    rig_run(RIG_ARGS(rig_path("bin/hipgraph"), "status"), &output);
    size_t n = 0;
    for (const char *at = output.out; (at = strstr(at, "  former ")); at++)
        n++;
    return n;
}

static void tell(const char *command, size_t client)
{
    char pid[16];
    snprintf(pid, sizeof pid, "%d", board->clients[client].pid);
    rig_run(RIG_ARGS(rig_path("bin/hipgraph"), command, pid), &output);
    ck_assert_msg(output.status == 0, "%s", output.err);
}

/* The supervisor's child of that name. */
static pid_t find_keeper(void)
{
    char path[64], name[32] = "";
    snprintf(path, sizeof path, "/proc/%1$d/task/%1$d/children", rig_pid(rig));
    char children[4096] = "";
    FILE *file = fopen(path, "re");
    ck_assert(file && fgets(children, sizeof children, file));
    fclose(file);
    pid_t pid = 0;
    for (char *at = children;
         strcmp(name, "hipgraph-keeper\n") != 0 && (pid = (pid_t)strtol(at, &at, 10));) {
        snprintf(path, sizeof path, "/proc/%d/comm", pid);
        if ((file = fopen(path, "re"))) {
            (void)!fgets(name, sizeof name, file);
            fclose(file);
        }
    }
    ck_assert_int_gt(pid, 0);
    return pid;
}

static void go_through(void (*change)(unsigned round))
{
    begin(RIG_ARGS("--reconnect-timeout=60", "--restart-timeout=60", "--swap=1G"),
          setting("HIPGRAPH_TEST_CLIENTS", N_ROLES + 2));
    tell("suspend", SWAPPED);
    int64_t n_swap_bytes = rig_number(NULL, 0, "swap_bytes");
    int64_t n_launches = 0;
    for (unsigned round = 0; round < setting("HIPGRAPH_TEST_ROUNDS", 12); round++) {
        change(round);
        /* Otherwise the next comes while clients are moving. */
        if (round % 3 == 0) {
            check_clients(SWAPPED);
            ck_eventually(count_former_workers() == 0);
            ck_assert_msg(rig_count("clients") == n_clients, "%.3000s", output.out);
            ck_assert_int_eq(rig_number(NULL, 0, "swap_bytes"), n_swap_bytes);
            ck_assert_int_ge(rig_number("tenants", 1, "graph_launches"), n_launches);
            n_launches = rig_number("tenants", 1, "graph_launches");
        } else {
            usleep(round * 7919 % 40000);
        }
    }
    ck_assert_int_gt(n_launches, 0);
    ck_assert_uint_eq(board->clients[SWAPPED].n_checks, 1);
    tell("resume", SWAPPED);
    finish();
}

static void replace(unsigned round)
{
    (void)round;
    ck_assert_int_eq(rig_replace(rig, REPLACE), 0);
}

START_TEST(every_kind_of_client_lives_through_replacements)
{
    go_through(replace);
}
END_TEST

static void restart(unsigned round)
{
    kill(rig_pid(rig), round % 4 ? SIGKILL : SIGUSR2);
    siginfo_t how;
    ck_assert_int_eq(waitid(P_PID, (id_t)rig_pid(rig), &how, WEXITED | WNOWAIT), 0);
    ck_assert_int_eq(how.si_status, round % 4 ? SIGKILL : 0);
    ck_assert_int_eq(rig_replace(rig, NULL), 0);
}

START_TEST(and_through_crashes_and_restarts)
{
    go_through(restart);
}
END_TEST

static void be_traced(void)
{
    if (ptrace(PTRACE_TRACEME, 0, NULL, NULL) < 0)
        _exit(EXIT_FAILURE);
}

/* Runs it until it has sent, received or saved so many times after its greeting. False if it is
 * ready before. */
static bool run_steps(struct rig_successor successor, unsigned n_steps)
{
    int status;
    if (waitpid(successor.pid, &status, 0) < 0 || !WIFSTOPPED(status))
        rig_skip("ptrace is forbidden");
    ptrace(PTRACE_SETOPTIONS, successor.pid, NULL, PTRACE_O_TRACESYSGOOD);
    bool has_greeted = false, is_step = false;
    for (long signal = 0; poll(&(struct pollfd){ successor.ready, POLLIN, 0 }, 1, 0) == 0;) {
        ptrace(PTRACE_SYSCALL, successor.pid, NULL, signal);
        ck_assert(waitpid(successor.pid, &status, 0) > 0 && WIFSTOPPED(status));
        signal = WSTOPSIG(status) == (SIGTRAP | 0x80) ? 0 : WSTOPSIG(status);
        struct __ptrace_syscall_info call = { 0 };
        ptrace(PTRACE_GET_SYSCALL_INFO, successor.pid, sizeof call, &call);
        if (call.op == PTRACE_SYSCALL_INFO_ENTRY) {
            uint64_t number = call.entry.nr;
            has_greeted |= number == SYS_recvmsg;
            is_step = has_greeted && (number == SYS_sendmsg || number == SYS_recvmsg ||
                                      number == SYS_recvfrom || number == SYS_pwrite64);
        } else if (call.op == PTRACE_SYSCALL_INFO_EXIT && is_step && n_steps-- == 0) {
            return true;
        }
    }
    return false;
}

static void kill_at_each_step(pid_t (*victim)(pid_t successor))
{
    are_idle = true;
    begin(NULL, 2);
    bool is_early = true;
    unsigned step = 0;
    for (; is_early; step++) {
        struct rig_successor successor = rig_successor_start(rig, REPLACE, be_traced);
        if ((is_early = run_steps(successor, step)))
            kill(victim(successor.pid), SIGKILL);
        ptrace(PTRACE_DETACH, successor.pid, NULL, NULL);
        if (rig_successor_wait(rig, successor) != 0)
            ck_assert_int_eq(rig_replace(rig, REPLACE), 0);
        check_clients(SIZE_MAX);
    }
    ck_assert_uint_gt(step, 10);
    finish();
}

static pid_t the_successor(pid_t successor)
{
    return successor;
}

START_TEST(the_new_daemon_may_die_at_any_step)
{
    kill_at_each_step(the_successor);
}
END_TEST

static pid_t the_supervisor(pid_t successor)
{
    (void)successor;
    return rig_pid(rig);
}

START_TEST(the_old_supervisor_may_die_at_any_step)
{
    kill_at_each_step(the_supervisor);
}
END_TEST

/* Once the sessions are given, it may have gone with its supervisor. */
static pid_t the_keeper(pid_t successor)
{
    (void)successor;
    siginfo_t how = { 0 };
    usleep(20000);
    waitid(P_PID, (id_t)rig_pid(rig), &how, WEXITED | WNOWAIT | WNOHANG);
    return how.si_pid ?: find_keeper();
}

START_TEST(its_keeper_may_die_at_any_step)
{
    kill_at_each_step(the_keeper);
}
END_TEST

static void expect_refusal(const char *const *args, void (*prepare)(void), const char *cause)
{
    pid_t before = rig_pid(rig);
    rig_stderr_begin();
    int status = rig_successor_wait(rig, rig_successor_start(rig, args, prepare));
    ck_has(rig_stderr_end(), cause);
    ck_assert_int_ne(status, 0);
    ck_assert_int_eq(rig_number(NULL, 0, "pid"), before);
    check_clients(SIZE_MAX);
}

static void have_few_descriptors(void)
{
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 34, 34 });
}

START_TEST(the_old_daemon_carries_on_if_the_new_cannot)
{
    begin(NULL, 2);
    expect_refusal(NULL, NULL, "another daemon is listening there");
    expect_refusal(RIG_ARGS("--replace", "--arena", "0x300000000000,8T"), NULL,
                   "a change of arena");
    expect_refusal(RIG_ARGS("--replace", "--plain-memory"), NULL, "a change of plain-memory");
    expect_refusal(RIG_ARGS("--replace", "--listen", "/dev/null/socket"), NULL, "cannot listen on");
    expect_refusal(REPLACE, have_few_descriptors, "cannot take over");
    if (rig_backend_is("cpu"))
        expect_refusal(RIG_ARGS("--replace", "--cpu-devices", "3"), NULL,
                       "a change of cpu-devices");
    ck_assert_int_eq(
        rig_replace(rig, RIG_ARGS("--replace", "--kernel-timeout", "100", "--spin", "no")), 0);
    finish();
}
END_TEST

static void work_once(void)
{
    ck_hip((hipError_t)do_work(1));
}

START_TEST(without_sessions_anything_can_change)
{
    begin(NULL, 0);
    rig_join(rig_fork(work_once));
    ck_eventually(rig_count("clients") == 0);
    ck_assert_int_eq(rig_replace(rig, RIG_ARGS("--replace", "--arena", "0x300000000000,8T")), 0);
    rig_join(rig_fork(work_once));
    finish();
}
END_TEST

static int open_state(void)
{
    char pattern[64], name[64];
    snprintf(pattern, sizeof pattern, "/proc/%d/fd/*", rig_pid(rig));
    glob_t all;
    ck_assert_int_eq(glob(pattern, 0, NULL, &all), 0);
    int fd = -1;
    for (size_t i = 0; i < all.gl_pathc && fd < 0; i++)
        if (readlink(all.gl_pathv[i], memset(name, 0, sizeof name), sizeof name - 1) > 0 &&
            strstr(name, "hipgraph-state"))
            fd = open(all.gl_pathv[i], O_RDWR | O_CLOEXEC);
    globfree(&all);
    ck_assert_int_ge(fd, 0);
    return fd;
}

START_TEST(damaged_or_short_state_is_refused_whole)
{
    are_idle = true;
    begin(NULL, 2);
    static uint8_t bytes[HGD_MIB];
    int fd = open_state();
    ssize_t n = pread(fd, bytes, sizeof bytes, 0);
    for (ssize_t at = 0; at < n; at += n / 12 + 1) {
        ck_assert_int_eq(pwrite(fd, &(uint8_t){ bytes[at] ^ 4 }, 1, at), 1);
        expect_refusal(REPLACE, NULL, "its state is damaged");
        ck_assert_int_eq(pwrite(fd, &bytes[at], 1, at), 1);
    }
    /* No supervisor is there to write behind the cut. */
    kill(rig_pid(rig), SIGUSR2);
    ck_assert_int_eq(waitid(P_PID, (id_t)rig_pid(rig), &(siginfo_t){ 0 }, WEXITED | WNOWAIT), 0);
    n = pread(fd, bytes, sizeof bytes, 0);
    ck_assert_int_eq(ftruncate(fd, n - 8), 0);
    rig_stderr_begin();
    ck_assert_int_ne(rig_replace(rig, NULL), 0);
    ck_has(rig_stderr_end(), "its state is cut short");
    ck_assert_int_eq(pwrite(fd, bytes, (size_t)n, 0), n);
    ck_assert_int_eq(rig_replace(rig, NULL), 0);
    finish();
}
END_TEST

START_TEST(a_client_that_cannot_move_keeps_its_worker)
{
    begin(RIG_ARGS("--plain-memory"), 0);
    workload_start(1, true);
    workload_check();
    ck_hip((hipError_t)do_spin(0));
    int64_t worker = rig_client_number(getpid(), "worker");
    for (int round = 0; round < 3; round++) {
        ck_assert_int_eq(rig_replace(rig, REPLACE), 0);
        if (round == 1)
            ck_hip((hipError_t)do_finish(0));
        for (int i = 0; round > 0 && i < 30; i++)
            workload_step();
    }
    workload_check();
    ck_assert_int_eq(rig_client_number(getpid(), "worker"), worker);
    ck_assert_uint_eq(count_former_workers(), 1);
    kill(rig_pid(rig), SIGTERM);
    ck_eventually(hipStreamQuery(NULL) == hipErrorDeinitialized);
    rig_free(rig);
}
END_TEST

static void allocate_most(void)
{
    void *memory;
    ck_hip((hipError_t)do_work(1));
    board->n_checks = 2;
    ck_eventually(board->n_checks == 3);
    ck_hip(hipMalloc(&memory, 300 * HGD_MIB));
}

START_TEST(an_allocation_that_a_crash_interrupts_is_charged_once)
{
    begin(RIG_ARGS("--restart-timeout=60", "--plain-memory"), 0);
    setenv("HIPGRAPH_MEMORY", "512M", true);
    pid_t client = rig_fork(allocate_most);
    ck_eventually(board->n_checks == 2);
    pid_t worker = (pid_t)rig_client_number(client, "worker");
    kill(worker, SIGSTOP);
    board->n_checks = 3;
    ck_eventually(rig_number("tenants", 1, "memory_bytes") >= (int64_t)(300 * HGD_MIB));
    rig_kill(rig);
    kill(worker, SIGCONT);
    ck_assert_int_eq(rig_replace(rig, NULL), 0);
    rig_join(client);
    server_stop();
}
END_TEST

static void fill_for_ever(void)
{
    _Atomic unsigned *n_fills = &board->clients[own].n_checks;
    void *memory;
    ck_hip(hipMalloc(&memory, 128 * HGD_MIB));
    for (; !board->stops; ++*n_fills)
        ck_hip(hipMemset(memory, 1, 128 * HGD_MIB) ?: hipDeviceSynchronize());
}

/* Their worker keeps telling the supervisor that they are in each other's way. */
START_TEST(work_goes_on_while_there_is_no_supervisor)
{
    begin(RIG_ARGS("--max-workers=1"), 0);
    for (own = 0; own < 2; own++) {
        pid_t pid = rig_fork(fill_for_ever);
        board->clients[own].pid = pid;
        ck_eventually(board->clients[own].n_checks > 0);
    }
    kill(rig_pid(rig), SIGUSR2);
    for (int second = 0; second < 15; second++) {
        unsigned n_fills = board->clients[0].n_checks;
        sleep(1);
        ck_eventually(board->clients[0].n_checks > n_fills);
    }
    ck_assert_int_eq(rig_replace(rig, NULL), 0);
    board->stops = true;
    rig_join(board->clients[0].pid);
    rig_join(board->clients[1].pid);
    server_stop();
}
END_TEST

static void stand_by(void)
{
    work_once();
    board->stops = true;
    pause();
}

static void spin(void)
{
    ck_eventually(board->stops);
    ck_hip((hipError_t)do_spin(0));
    board->n_checks = 2;
    pause();
}

START_TEST(an_evicted_clients_kernel_is_stopped_by_the_next_daemon)
{
    begin(RIG_ARGS("--plain-memory"), 0);
    setenv("HIPGRAPH_POOL", "both", true);
    pid_t client = rig_fork(spin);
    pid_t bystander = rig_fork(stand_by);
    ck_eventually(board->n_checks == 2);
    char pid[16];
    snprintf(pid, sizeof pid, "%d", client);
    rig_run(RIG_ARGS(rig_path("bin/hipgraph"), "evict", "--pid", pid), &output);
    ck_assert_int_eq(rig_replace(rig, REPLACE), 0);
    ck_eventually(count_former_workers() == 0 && !strstr(output.out, "draining"));
    kill(client, SIGKILL);
    kill(bystander, SIGKILL);
    server_stop();
}
END_TEST

START_TEST(sessions_end_if_no_daemon_comes)
{
    begin(RIG_ARGS("--restart-timeout=0.5"), 0);
    workload_start(1, true);
    workload_check();
    rig_kill(rig);
    ck_hip_eq(hipMemGetInfo(&(size_t){ 0 }, &(size_t){ 0 }), hipErrorDeinitialized);
    server_expect_log("no daemon has taken over in time");
    rig_free(rig);
}
END_TEST

RIG_UNIT_MAIN(an_allocation_that_a_crash_interrupts_is_charged_once,
              work_goes_on_while_there_is_no_supervisor,
              an_evicted_clients_kernel_is_stopped_by_the_next_daemon,
              every_kind_of_client_lives_through_replacements, and_through_crashes_and_restarts,
              the_new_daemon_may_die_at_any_step, the_old_supervisor_may_die_at_any_step,
              its_keeper_may_die_at_any_step, the_old_daemon_carries_on_if_the_new_cannot,
              without_sessions_anything_can_change, damaged_or_short_state_is_refused_whole,
              a_client_that_cannot_move_keeps_its_worker, sessions_end_if_no_daemon_comes)
