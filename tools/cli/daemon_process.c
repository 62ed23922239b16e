#include "tools/cli/daemon_process.h"

#include "common/job_signals.h"
#include "common/log.h"
#include "common/util.h"
#include "proto/control.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define FOLDER_NAME "/hipgraph-XXXXXX"
#define SOCKET_NAME "/hipgraphd.sock"

char *hgd_path_beside(const char *relative)
{
    char self[PATH_MAX];
    char *path;
    if (!realpath("/proc/self/exe", self)) {
        hgd_log("cannot find this program's folder: %s", strerror(errno));
        exit(EXIT_FAILURE);
    }
    char *folder = dirname(self);
    for (; strncmp(relative, "../", 3) == 0; relative += 3)
        folder = dirname(folder);
    if (asprintf(&path, "%s/%s", folder, relative) < 0) {
        hgd_log("out of memory");
        exit(EXIT_FAILURE);
    }
    return path;
}

int hgd_child_wait(pid_t pid)
{
    int status;
    if (TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) < 0)
        return EXIT_FAILURE;
    return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

pid_t hgd_child_fork(int signal)
{
    pid_t parent = getpid();
    pid_t pid = fork();
    if (pid < 0)
        hgd_log("cannot start a process: %s", strerror(errno));
    if (pid == 0 && (prctl(PR_SET_PDEATHSIG, signal) < 0 || getppid() != parent))
        _exit(EXIT_FAILURE);
    return pid;
}

static bool make_folder(struct hgd_daemon *daemon)
{
    const char *places[] = { getenv("XDG_RUNTIME_DIR"), getenv("TMPDIR"), "/tmp" };
    for (size_t i = 0; i < HGD_COUNT(places); i++) {
        if (!places[i] || *places[i] != '/' ||
            strlen(places[i]) + strlen(FOLDER_NAME SOCKET_NAME) > HGD_MAX_ADDRESS_LENGTH)
            continue;
        int n = snprintf(daemon->address, sizeof daemon->address, "%s" FOLDER_NAME, places[i]);
        if (mkdtemp(daemon->address)) {
            memcpy(daemon->address + n, SOCKET_NAME, sizeof SOCKET_NAME);
            return true;
        }
    }
    hgd_log("cannot make a folder for the daemon's socket in /tmp: %s", strerror(errno));
    return false;
}

void hgd_daemon_remove_folder(const struct hgd_daemon *daemon)
{
    char path[sizeof daemon->address + sizeof HGD_CONTROL_SUFFIX];
    snprintf(path, sizeof path, "%s" HGD_CONTROL_SUFFIX, daemon->address);
    unlink(path);
    snprintf(path, sizeof path, "%s" HGD_REPLACE_SUFFIX, daemon->address);
    unlink(path);
    unlink(daemon->address);
    rmdir(dirname(path));
}

static _Noreturn void become_daemon(const char *program, const char *address, int ready,
                                    int lifeline, const char *const *args)
{
    /* Clients apply these to the daemon's devices, so the daemon must not apply them first. */
    unsetenv("HIP_VISIBLE_DEVICES");
    unsetenv("ROCR_VISIBLE_DEVICES");
    unsetenv("CUDA_VISIBLE_DEVICES");
    /* A program that catches Ctrl-C still needs its daemon. */
    setpgid(0, 0);
    signal(SIGTTOU, SIG_IGN);
    if (lifeline >= 0)
        hgd_job_signals_ignore();
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);

    char number[16];
    snprintf(number, sizeof number, "%d", fcntl(ready, F_DUPFD, 3));
    char option[32];
    snprintf(option, sizeof option, "--lifeline-fd=%d", fcntl(lifeline, F_DUPFD, 3));
    int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
    if (nothing >= 0)
        dup2(nothing, STDIN_FILENO);
    dup2(STDERR_FILENO, STDOUT_FILENO);

    const char *own[] = { program, "--quiet", "--ready-fd", number, "--listen", address, option };
    size_t n_own = HGD_COUNT(own) - (lifeline < 0);
    size_t n_args = 0;
    while (args[n_args])
        n_args++;
    char **argv = (char **)calloc(n_own + n_args + 1, sizeof *argv);
    if (argv) {
        memcpy((void *)argv, (const void *)own, n_own * sizeof *own);
        memcpy((void *)(argv + n_own), (const void *)args, n_args * sizeof *args);
        execv(program, argv);
    }
    hgd_log("cannot run %s: %s", program, strerror(errno));
    _exit(EXIT_FAILURE);
}

static int start_at(struct hgd_daemon *daemon, const char *program, const char *const *args,
                    int lifeline)
{
    int ready[2];
    if (pipe2(ready, O_CLOEXEC) < 0) {
        hgd_log("cannot start a daemon: %s", strerror(errno));
        return EXIT_FAILURE;
    }
    daemon->pid = hgd_child_fork(SIGTERM);
    if (daemon->pid == 0)
        become_daemon(program, daemon->address, ready[1], lifeline, args);
    close(ready[1]);
    char byte;
    bool is_ready = TEMP_FAILURE_RETRY(read(ready[0], &byte, 1)) == 1;
    close(ready[0]);
    if (is_ready)
        return 0;

    int status = daemon->pid > 0 ? hgd_child_wait(daemon->pid) : EXIT_FAILURE;
    daemon->pid = 0;
    return status ?: EXIT_FAILURE;
}

int hgd_daemon_start(struct hgd_daemon *daemon, const char *program, const char *const *args)
{
    daemon->lifeline = -1;
    if (!make_folder(daemon))
        return EXIT_FAILURE;
    int status = start_at(daemon, program, args, -1);
    if (status != 0)
        hgd_daemon_remove_folder(daemon);
    return status;
}

int hgd_daemon_start_for_job(struct hgd_daemon *daemon, const char *program,
                             const char *const *args)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0) {
        hgd_log("cannot start a daemon: %s", strerror(errno));
        return EXIT_FAILURE;
    }
    bool has_address = *daemon->address;
    bool has_new_folder = !has_address && make_folder(daemon);
    int status =
        has_address || has_new_folder ? start_at(daemon, program, args, ends[0]) : EXIT_FAILURE;
    close(ends[0]);
    daemon->lifeline = ends[1];
    if (status != 0)
        close(ends[1]);
    if (status != 0 && has_new_folder)
        hgd_daemon_remove_folder(daemon);
    return status;
}

int hgd_daemon_stop(struct hgd_daemon *daemon, int signal)
{
    pid_t pid = daemon->pid;
    if (pid <= 0)
        return 0;
    daemon->pid = 0;
    if (daemon->lifeline >= 0)
        close(daemon->lifeline);
    else
        kill(pid, signal);
    return hgd_child_wait(pid);
}
