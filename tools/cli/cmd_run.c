/* hipgraph run */
#include "common/log.h"
#include "common/util.h"
#include "proto/pool_name.h"
#include "proto/program_limits.h"
#include "proto/protocol.h"
#include "tools/cli/arguments.h"
#include "tools/cli/client_environment.h"
#include "tools/cli/commands.h"
#include "tools/cli/shared_daemon.h"
#include "tools/cli/signal_relay.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

/* As env and the shells have them. */
#define EXIT_CANNOT_START 125
#define EXIT_CANNOT_EXECUTE 126
#define EXIT_NOT_FOUND 127

#define SHARED_POOL "shared"

static const char usage[] =
    "usage: hipgraph run [OPTION]... [--private|--shared [DAEMON_OPTION]...] -- PROGRAM [ARG]...\n"
    "Runs PROGRAM, and whatever it starts, with hipgraph's library as its HIP runtime.\n"
    "Exit status, signals, stdin and stdout are the program's.\n"
    "\n"
    "  --pool NAME run side by side with this tenant's other programs that name that pool,\n"
    "              instead of taking turns; it sets HIPGRAPH_POOL\n"
    "  --memory SIZE\n"
    "              let each process have only so much of each device; it sets HIPGRAPH_MEMORY\n"
    "  --weight N, --priority high|normal|low\n"
    "              its share of a busy device among its tenant's programs; they set\n"
    "              HIPGRAPH_WEIGHT and HIPGRAPH_PRIORITY\n"
    "  --private   start a daemon for this run alone; hipgraphd --help lists its options\n"
    "  --shared    use the one daemon of this user, and Slurm job, on this machine; the first run\n"
    "              starts it, with its options, and it ends with the last; the pool is\n"
    "              `" SHARED_POOL "` unless another is named\n"
    "\n"
    "Otherwise the program uses the daemon at HIPGRAPH_URL. HIPGRAPH_WAIT=SECONDS makes it wait\n"
    "for one to start.\n";

static int execute(char **program)
{
    if (!hgd_environment_set_runtime())
        return EXIT_CANNOT_START;
    execvp(*program, program);
    int err = errno;
    hgd_log("cannot run %s: %s", *program, strerror(err));
    return err == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_EXECUTE;
}

static int end_like(int status)
{
    if (!WIFSIGNALED(status))
        return WEXITSTATUS(status);
    int fatal = WTERMSIG(status);
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, fatal);
    setrlimit(RLIMIT_CORE, &(struct rlimit){ 0, 0 });
    signal(fatal, SIG_DFL);
    sigprocmask(SIG_UNBLOCK, &set, NULL);
    raise(fatal);
    return 128 + fatal;
}

static bool start_privately(const char *const *options, struct hgd_daemon *out)
{
    char *path = hgd_path_beside("hipgraphd");
    *out = (struct hgd_daemon){ 0 };
    int failure = hgd_daemon_start_for_job(out, path, options);
    free(path);
    return !failure;
}

static int run_with_daemon(bool is_shared, const char *const *options, char **program)
{
    sighandler_t on_child = signal(SIGCHLD, SIG_DFL);

    struct hgd_daemon daemon;
    if (!(is_shared ? hgd_shared_daemon_join : start_privately)(options, &daemon))
        return EXIT_CANNOT_START;

    char **last = program;
    while (last[1])
        last++;
    struct hgd_signal_relay relay;
    hgd_signal_relay_init(&relay, *last);
    pid_t pid = hgd_child_fork(SIGKILL);
    if (pid == 0) {
        signal(SIGCHLD, on_child);
        sigprocmask(SIG_SETMASK, &relay.mask_before, NULL);
        hgd_environment_unset_driver_variables();
        setenv("HIPGRAPH_URL", daemon.address, true);
        _exit(execute(program));
    }
    int status = pid > 0 ? hgd_signal_relay_run(&relay, pid) : W_EXITCODE(EXIT_CANNOT_START, 0);
    hgd_signal_relay_fini(&relay);
    if (!is_shared) {
        hgd_daemon_stop(&daemon, SIGTERM);
        hgd_daemon_remove_folder(&daemon);
    }
    return end_like(status);
}

struct invocation {
    bool is_private, is_shared, wants_help;
    const char *pool;
    const char **daemon_options; /* Ends with NULL. */
    char **program;
};

/* The limit that the option names, as --name or --name=value; or NULL. */
static const struct hgd_program_limit *find_limit(const char *option)
{
    size_t n = strcspn(option, "=");
    for (size_t i = 0; i < HGD_COUNT(hgd_program_limits); i++)
        if (strlen(hgd_program_limits[i].option) == n &&
            strncmp(option, hgd_program_limits[i].option, n) == 0)
            return &hgd_program_limits[i];
    return NULL;
}

static bool set_limit(const struct hgd_program_limit *limit, const char *value)
{
    const char *mistake = limit->parse(value, &(Hgd__ProgramLimits){ 0 });
    if (mistake)
        hgd_log("cannot use %s %s: %s", limit->option, value, mistake);
    return !mistake && setenv(limit->variable, value, true) == 0;
}

/* Gathers the daemon's options at the front of `args`. Until there is one, the program needs no
 * "--" before it. */
static bool parse(char **args, struct invocation *out)
{
    size_t n_options = 0;
    char **next = args;
    *out = (struct invocation){ .daemon_options = (const char **)args };
    for (; *next && strcmp(*next, "--") != 0 && (**next == '-' || n_options > 0); next++) {
        if (hgd_is_help(*next)) {
            out->wants_help = true;
            return true;
        }
        const struct hgd_program_limit *limit = find_limit(*next);
        if (limit) {
            const char *joined = strchr(*next, '=');
            if (!set_limit(limit, joined ? joined + 1 : *++next ?: ""))
                return false;
        } else if (strcmp(*next, "--private") == 0) {
            out->is_private = true;
        } else if (strcmp(*next, "--shared") == 0) {
            out->is_shared = true;
        } else if (strncmp(*next, "--pool=", strlen("--pool=")) == 0) {
            out->pool = *next + strlen("--pool=");
        } else if (strcmp(*next, "--pool") == 0) {
            out->pool = *++next;
            if (!out->pool || strncmp(out->pool, "--", 2) == 0) {
                hgd_log("--pool needs a name, as in: hipgraph run --pool web -- ./program");
                return false;
            }
        } else if (out->is_private || out->is_shared) {
            args[n_options++] = *next;
        } else {
            hgd_log("'%s' is no option of run; a daemon's options come after --private or --shared",
                    *next);
            return false;
        }
    }
    out->program = *next && strcmp(*next, "--") == 0 ? next + 1 : next;
    if (!*out->program) {
        hgd_log("name the program after --, as in: hipgraph run --private -- ./program");
        return false;
    }
    if (out->is_private && out->is_shared) {
        hgd_log("give --private or --shared, not both");
        return false;
    }
    if (out->is_private || out->is_shared)
        args[n_options] = NULL;
    return true;
}

static bool set_pool(const struct invocation *run)
{
    if (!run->pool)
        return !run->is_shared || setenv("HIPGRAPH_POOL", SHARED_POOL, false) == 0;
    char name[HGD_MAX_POOL_NAME_BYTES + 1];
    const char *mistake = hgd_pool_name_parse(run->pool, name);
    if (mistake)
        hgd_log("cannot use --pool %s: %s", run->pool, mistake);
    return !mistake && setenv("HIPGRAPH_POOL", name, true) == 0;
}

int hgd_cmd_run(char **args)
{
    struct invocation run;
    if (!parse(args, &run))
        return HGD_EXIT_USAGE;
    if (run.wants_help) {
        fputs(usage, stdout);
        return EXIT_SUCCESS;
    }
    if (!set_pool(&run))
        return HGD_EXIT_USAGE;
    return run.is_private || run.is_shared
               ? run_with_daemon(run.is_shared, run.daemon_options, run.program)
               : execute(run.program);
}
