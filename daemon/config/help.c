#include "daemon/config/help.h"

#include "daemon/config/config.h"

#include <string.h>

#define OPTION_HELP_COLUMN 23
#define KEY_HELP_COLUMN 28

static const char preface[] =
    "usage: hipgraphd [OPTION]...\n"
    "Owns this machine's GPUs and runs HIP programs' work on them. Stays in the foreground.\n"
    "SIGHUP reads the settings again. SIGTERM lets submitted work finish, and a second does not.\n"
    "\n"
    "  --config FILE        read settings from FILE; options override it\n"
    "  --print              only read the settings, and print them\n"
    "  --check              the same, and fail if this user could not start with them here\n"
    "  --replace            take over the sessions of the daemon at these sockets, which then "
    "exits\n"
    "  --ready-fd N         once ready, write a newline to descriptor N and close it\n"
    "  --lifeline-fd N      stop when the pipe N is closed, and ignore SIGTERM and its like\n"
    "  --help, --version\n";

/* Moves on to `goal`, in the next line if this one has reached it. */
static void indent(int column, int goal)
{
    if (column < goal)
        printf("%*s", goal - column, "");
    else
        printf("\n%*s", goal, "");
}

static void print_option_help(const struct hgd_setting *setting)
{
    for (const char *rest = setting->help; *rest; rest++) {
        if (strncmp(rest, "%s", 2) == 0) {
            fputs(setting->default_text, stdout);
            rest++;
        } else if (*rest == '\n') {
            printf("\n%*s", OPTION_HELP_COLUMN, "");
        } else {
            putchar(*rest);
        }
    }
    putchar('\n');
}

static void print_options(void)
{
    int column = 0;
    for (const struct hgd_setting *setting = hgd_daemon_settings; setting->name; setting++) {
        column += printf("%s--%s", column > 0 ? ", " : "  ", setting->name);
        if (setting->argument)
            column += printf(" %s", setting->argument);
        if (setting->help) {
            indent(column, OPTION_HELP_COLUMN);
            print_option_help(setting);
            column = 0;
        }
    }
}

static void print_tenant_keys(const char *topic)
{
    int column = 0;
    for (const struct hgd_setting *setting = hgd_tenant_settings; setting->name; setting++)
        if (setting->help == topic)
            column += printf("%s%s", column > 0 ? ", " : "  ", setting->name);
    indent(column, KEY_HELP_COLUMN);
    puts(topic);
}

void hgd_help_print(void)
{
    fputs(preface, stdout);
    puts("\nThese are also the keys of the file's [daemon] section:");
    print_options();
    puts("\nThe keys of a [tenant NAME] section, where the NAME * is for every other user:");
    for (const char *const *topic = hgd_tenant_topics; *topic; topic++)
        print_tenant_keys(*topic);
}
