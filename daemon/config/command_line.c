#include "daemon/config/command_line.h"

#include "common/log.h"
#include "daemon/config/config_file.h"
#include "daemon/config/help.h"

#include <fcntl.h>
#include <getopt.h>
#include <limits.h>
#include <stdlib.h>

#define EXIT_USAGE 2

int hgd_ready_fd = -1;
int hgd_lifeline_fd = -1;
bool hgd_only_checks, hgd_replaces;

static const char *path;
static int n_args;
static char **args;

/* Below these, an option is its index in hgd_daemon_settings. */
enum {
    CONFIG = 256,
    READY_FD,
    LIFELINE_FD,
    REPLACE,
    CHECK,
    PRINT,
    HELP,
    VERSION
};
#define N_OWN_OPTIONS (VERSION + 1 - CONFIG)

static int next_option(void)
{
    static struct option options[N_OWN_OPTIONS + HGD_MAX_SETTINGS] = {
        { "config", required_argument, NULL, CONFIG },
        { "ready-fd", required_argument, NULL, READY_FD },
        { "lifeline-fd", required_argument, NULL, LIFELINE_FD },
        { "replace", no_argument, NULL, REPLACE },
        { "check", no_argument, NULL, CHECK },
        { "print", no_argument, NULL, PRINT },
        { "help", no_argument, NULL, HELP },
        { "version", no_argument, NULL, VERSION },
    };
    for (int i = 0; hgd_daemon_settings[i].name; i++) {
        const struct hgd_setting *setting = &hgd_daemon_settings[i];
        options[N_OWN_OPTIONS + i] =
            (struct option){ setting->name,
                             setting->argument ? required_argument : optional_argument, NULL, i };
    }
    const char *word = args[HGD_MAX(optind, 1)];
    int option = getopt_long(n_args, args, "+:h", options, NULL);
    if (option == ':')
        hgd_log("%s needs a value", word);
    else if (option == '?' || (option == -1 && optind < n_args))
        hgd_log("unknown option '%s'; see hipgraphd --help", word);
    else
        return option == 'h' ? HELP : option;
    exit(EXIT_USAGE);
}

static bool take_options(struct hgd_config *config, char cause[static HGD_CAUSE_BYTES])
{
    bool was_given[HGD_MAX_SETTINGS] = { 0 };
    optind = 0;
    for (int option; (option = next_option()) != -1;) {
        if (option >= CONFIG)
            continue;
        const struct hgd_setting *setting = &hgd_daemon_settings[option];
        if (!was_given[option] && setting->type->fini)
            setting->type->fini((char *)config + setting->offset);
        was_given[option] = true;
        const char *value = optarg ?: "yes";
        const char *mistake = hgd_setting_apply(setting, config, value);
        if (mistake) {
            snprintf(cause, HGD_CAUSE_BYTES, "--%s '%s': %s", setting->name, value, mistake);
            return false;
        }
    }
    return true;
}

bool hgd_config_load(struct hgd_config *config, char cause[static HGD_CAUSE_BYTES])
{
    return hgd_config_init(config, cause) && (!path || hgd_config_file_read(path, config, cause)) &&
           take_options(config, cause) && hgd_config_complete(config, cause);
}

static int take_fd(const char *option, const char *value)
{
    char *end;
    long fd = strtol(value, &end, 10);
    if (*end || fd < 3 || fd > INT_MAX || fcntl((int)fd, F_SETFD, FD_CLOEXEC) < 0) {
        hgd_log("%s '%s': it must be an open descriptor above 2", option, value);
        exit(EXIT_USAGE);
    }
    return (int)fd;
}

void hgd_command_line_parse(int argc, char **argv)
{
    n_args = argc;
    args = argv;
    bool prints = false;
    for (int option; (option = next_option()) != -1;) {
        if (option == HELP)
            hgd_help_print();
        if (option == VERSION)
            puts("hipgraphd " HGD_VERSION);
        if (option == HELP || option == VERSION)
            exit(EXIT_SUCCESS);
        if (option == CONFIG)
            path = optarg;
        if (option == READY_FD)
            hgd_ready_fd = take_fd("--ready-fd", optarg);
        if (option == LIFELINE_FD)
            hgd_lifeline_fd = take_fd("--lifeline-fd", optarg);
        hgd_only_checks |= option == CHECK;
        hgd_replaces |= option == REPLACE;
        prints |= option == PRINT;
    }
    char cause[HGD_CAUSE_BYTES];
    if (!hgd_config_load(&hgd_config, cause)) {
        hgd_log("%s", cause);
        exit(EXIT_USAGE);
    }
    if (prints || hgd_only_checks) {
        hgd_config_print(&hgd_config, stdout);
        fflush(stdout);
    }
    if (prints && !hgd_only_checks)
        exit(EXIT_SUCCESS);
}
