/* Running a program's tests, and other programs. */
#include "tests/rig/rig.h"

#include "tests/rig/daemon.h"
#include "tools/cli/daemon_process.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

/* Only a hang should reach these, even under sanitizers on a busy machine. */
#define TEST_TIMEOUT_S 60
#define PATIENCE_NS (30 * HGD_NS_PER_S)

/* What SKIP_RETURN_CODE and tests/report.bash take for a skip. */
#define EXIT_SKIPPED 77

/* One for each test, shared with the tests' processes. */
static struct skip {
    const char *test;
    char reason[248]; /* Empty unless it was skipped. */
} *skips;

static struct skip *skip_of(const char *test)
{
    struct skip *skip = skips;
    while (strcmp(skip->test, test) != 0)
        skip++;
    return skip;
}

bool rig_pause(uint64_t since_ns)
{
    uint64_t waited_ns = hgd_now_ns() - since_ns;
    struct timespec nap = hgd_timespec(HGD_NS_PER_MS + waited_ns / 8);
    nanosleep(&nap, NULL);
    return waited_ns < PATIENCE_NS;
}

void rig_skip(const char *reason)
{
    snprintf(skip_of(tcase_name())->reason, sizeof skips->reason, "%s", reason);
    _exit(EXIT_SUCCESS);
}

/* Keeps `text` reachable, so that it is no leak. */
static const char *keep(char *text)
{
    static char **kept;
    static size_t n_kept;
    static size_t capacity;
    if (!text || !HGD_RESERVE(kept, capacity, n_kept + 1))
        abort();
    return kept[n_kept++] = text;
}

const char *rig_path(const char *relative)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "../../%s", relative);
    return keep(hgd_path_beside(path));
}

static int new_file(void)
{
    int fd = memfd_create("rig", MFD_CLOEXEC);
    if (fd < 0 || fcntl(fd, F_SETFL, O_APPEND) < 0)
        abort();
    return fd;
}

static void read_and_close(int fd, char *text, size_t n_bytes)
{
    ssize_t n = pread(fd, text, n_bytes - 1, 0);
    text[HGD_MAX(n, 0)] = '\0';
    close(fd);
}

void rig_run(const char *const *argv, struct rig_output *output)
{
    int out = new_file();
    int err = new_file();
    pid_t pid = hgd_child_fork(SIGKILL);
    if (pid == 0) {
        dup2(out, STDOUT_FILENO);
        dup2(err, STDERR_FILENO);
        execvp(*argv, (char *const *)argv);
        perror(*argv);
        _exit(127);
    }
    output->status = pid > 0 ? hgd_child_wait(pid) : -1;
    read_and_close(out, output->out, sizeof output->out);
    read_and_close(err, output->err, sizeof output->err);
}

void rig_command_on(const char *command, pid_t pid)
{
    static struct rig_output output;
    char number[16];
    snprintf(number, sizeof number, "%d", pid);
    rig_run(RIG_ARGS(rig_path("bin/hipgraph"), command, number), &output);
    ck_assert_msg(output.status == 0, "%s", output.err);
}

char rig_process_state(pid_t pid)
{
    char path[64];
    char state = 0;
    snprintf(path, sizeof path, "/proc/%d/stat", pid);
    FILE *file = fopen(path, "r");
    ck_assert_ptr_nonnull(file);
    ck_assert_int_eq(fscanf(file, "%*s %*s %c", &state), 1);
    fclose(file);
    return state;
}

pid_t rig_fork(void (*body)(void))
{
    pid_t pid = hgd_child_fork(SIGKILL);
    ck_assert_int_ge(pid, 0);
    if (pid == 0) {
        body();
        _exit(EXIT_SUCCESS);
    }
    return pid;
}

void rig_join(pid_t child)
{
    /* Not an assertion, which would hide the place where the child failed. */
    int status = hgd_child_wait(child);
    if (status != 0)
        _exit(status);
}

static int real_stderr, collected;

void rig_stderr_begin(void)
{
    real_stderr = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0);
    collected = new_file();
    dup2(collected, STDERR_FILENO);
}

const char *rig_stderr_end(void)
{
    dup2(real_stderr, STDERR_FILENO);
    close(real_stderr);
    off_t end = lseek(collected, 0, SEEK_END);
    ck_assert(end >= 0 && end < INT_MAX);
    size_t n_bytes = (size_t)end + 1;
    char *text = (char *)keep(malloc(n_bytes));
    read_and_close(collected, text, n_bytes);
    return text;
}

/* Prints the summary that tests/report.bash reads, and gives the exit status. */
static int summarize(SRunner *runner, const char *leftover)
{
    const char *program = program_invocation_short_name;
    int n_run = srunner_ntests_run(runner);
    int n_failed = srunner_ntests_failed(runner);
    if (n_failed > 0)
        srunner_print(runner, CK_NORMAL);
    if (leftover)
        printf("%s: after the tests, %s\n", program, leftover);
    if (n_run == 0)
        printf("%s: no test has that name\n", program);

    int n_skipped = 0;
    TestResult **results = srunner_results(runner);
    for (int i = 0; i < n_run; i++) {
        const struct skip *skip = skip_of(tr_tcname(results[i]));
        if (tr_rtype(results[i]) == CK_PASS && *skip->reason) {
            printf("skipped 1 in %s: %s\n", skip->test, skip->reason);
            n_skipped++;
        }
    }
    free((void *)results);

    int n_passed = n_run - n_failed - n_skipped;
    n_failed += leftover || n_run == 0;
    printf("%s: %d passed, %d failed, %d skipped\n", program, n_passed, n_failed, n_skipped);
    return n_failed > 0 ? EXIT_FAILURE : n_passed > 0 ? EXIT_SUCCESS : EXIT_SKIPPED;
}

int rig_main(const TTest *const *tests, size_t n_tests, bool with_daemon)
{
    skips = mmap(NULL, n_tests * sizeof *skips, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS,
                 -1, 0);
    if (skips == MAP_FAILED)
        return EXIT_FAILURE;

    rig_forget_daemon();
    static struct rig *shared;
    if (with_daemon && !(shared = rig_launch(NULL)))
        return EXIT_FAILURE;

    Suite *suite = suite_create(program_invocation_short_name);
    for (size_t i = 0; i < n_tests; i++) {
        skips[i].test = tests[i]->name;
        TCase *one = tcase_create(tests[i]->name);
        tcase_set_timeout(one, TEST_TIMEOUT_S);
        tcase_add_test(one, tests[i]);
        suite_add_tcase(suite, one);
    }
    SRunner *runner = srunner_create(suite);
    srunner_set_fork_status(runner, CK_FORK);
    srunner_run_all(runner, CK_SILENT);
    int status = summarize(runner, shared ? rig_finish(shared) : NULL);
    srunner_free(runner);
    return status;
}
