/* hipgraph suspend and hipgraph resume */
#include "common/log.h"
#include "common/number_text.h"
#include "proto/control.h"
#include "tools/cli/arguments.h"
#include "tools/cli/commands.h"
#include "tools/cli/control_client.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define LOOK_US 2000

static const char usage[] =
    "usage: hipgraph suspend PID | --client ID\n"
    "       hipgraph resume PID | --client ID [--device N]\n"
    "Suspending waits for a program's running kernels, and moves all its device memory to the "
    "host.\n"
    "Its next call that needs the device then waits until it is resumed. Programs that share "
    "memory\n"
    "go together. `hipgraph status --json` gives the ids.\n"
    "\n"
    "  --device N  go on with that device, which is of the same kind, in place of its own\n";

static bool read_number(json_t *request, const char *member, const char *text)
{
    uint64_t number;
    const char *rest = text ? hgd_scan_number(text, &number) : NULL;
    if (rest && !*rest && number <= INT64_MAX && !json_object_get(request, member))
        return json_object_set_new(request, member, json_integer((json_int_t)number)) == 0;
    hgd_log("give one %s, as a whole number", member);
    return false;
}

/* Returns the exit status, or -1 to go on. */
static int parse(char **args, json_t *request, bool resumes)
{
    for (; *args; args++) {
        bool is_option = **args == '-';
        if (is_option && strcmp(*args, "--client") != 0 &&
            !(resumes && strcmp(*args, "--device") == 0))
            return hgd_other_argument(*args, usage);
        if (!read_number(request, is_option ? *args + 2 : "pid", args[is_option]))
            return HGD_EXIT_USAGE;
        args += is_option;
    }
    if (!json_object_get(request, "pid") != !json_object_get(request, "client"))
        return -1;
    fputs(usage, stderr);
    return HGD_EXIT_USAGE;
}

static int run(char **args, const char *command)
{
    json_t *request = json_pack("{ss}", "command", command);
    int status = parse(args, request, strcmp(command, HGD_CONTROL_RESUME) == 0);
    while (status < 0) {
        json_t *reply = hgd_control_ask(json_incref(request));
        if (!reply || json_is_true(json_object_get(reply, "done")))
            status = reply ? EXIT_SUCCESS : EXIT_FAILURE;
        else
            usleep(LOOK_US);
        json_decref(reply);
    }
    json_decref(request);
    return status;
}

int hgd_cmd_suspend(char **args)
{
    return run(args, HGD_CONTROL_SUSPEND);
}

int hgd_cmd_resume(char **args)
{
    return run(args, HGD_CONTROL_RESUME);
}
