#include "common/log.h"
#include "common/util.h"
#include "proto/protocol.h"
#include "tools/cli/arguments.h"
#include "tools/cli/commands.h"
#include "tools/cli/daemon_process.h"

#include <errno.h>
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int bench(char **args)
{
    char *path = hgd_path_beside("hipgraph-bench");
    args[-1] = path;
    execv(path, args - 1);
    hgd_log("cannot run %s: %s", path, strerror(errno));
    free(path);
    return EXIT_FAILURE;
}

static const struct {
    const char *name, *summary;
    int (*run)(char **args);
} commands[] = {
    { "run", "run a HIP program through the daemon", hgd_cmd_run },
    { "status", "show the daemon's devices, workers and clients", hgd_cmd_status },
    { "top", "watch who uses the devices", hgd_cmd_top },
    { "events", "show clients' arrivals, refusals and faults", hgd_cmd_events },
    { "evict", "end a client's or a tenant's sessions", hgd_cmd_evict },
    { "suspend", "move a program's device memory to the host", hgd_cmd_suspend },
    { "resume", "let a suspended program go on, perhaps on another device", hgd_cmd_resume },
    { "reload", "have the daemon read its settings again", hgd_cmd_reload },
    { "trace", "write a timeline of who ran what, for Perfetto", hgd_cmd_trace },
    { "submit", "run a saved graph", hgd_cmd_submit },
    { "inspect", "check and describe a saved graph", hgd_cmd_inspect },
    { "doctor", "report on drivers and permissions, and test each capability", hgd_cmd_doctor },
    { "credentials", "make certificates and tokens for network clients", hgd_cmd_credentials },
    { "cdi", "describe the tenants as devices for containers", hgd_cmd_cdi },
    { "bench", "measure speed", bench },
};

static void print_usage(FILE *file)
{
    fprintf(file, "usage: hipgraph COMMAND [ARGUMENT]...\n\n");
    for (size_t i = 0; i < HGD_COUNT(commands); i++)
        fprintf(file, "  %-13s%s\n", commands[i].name, commands[i].summary);
    fprintf(file, "\nhipgraph COMMAND --help says more, and hipgraph --version gives the version.\n"
                  "HIPGRAPH_URL names the daemon's socket (default " HGD_DEFAULT_ADDRESS ").\n");
}

static int dispatch(char **args)
{
    if (strcmp(*args, "help") == 0 || hgd_is_help(*args)) {
        print_usage(stdout);
        return EXIT_SUCCESS;
    }
    if (strcmp(*args, "--version") == 0) {
        puts("hipgraph " HGD_VERSION);
        return EXIT_SUCCESS;
    }
    for (size_t i = 0; i < HGD_COUNT(commands); i++)
        if (strcmp(*args, commands[i].name) == 0)
            return commands[i].run(args + 1);
    hgd_log("unknown command '%s'; see hipgraph --help", *args);
    return HGD_EXIT_USAGE;
}

int main(int argc, char **argv)
{
    if (argc < 2) {
        print_usage(stderr);
        return HGD_EXIT_USAGE;
    }
    setlocale(LC_CTYPE, "");
    int status = dispatch(argv + 1);
    if (fflush(stdout) != 0) {
        hgd_log("cannot write the output: %s", strerror(errno));
        return EXIT_FAILURE;
    }
    return status;
}
