/* hipgraph top */
#include "common/util.h"
#include "proto/control.h"
#include "tools/cli/arguments.h"
#include "tools/cli/cmd_status.h"
#include "tools/cli/commands.h"
#include "tools/cli/control_client.h"
#include "tools/cli/table_output.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define CLEAR_SCREEN "\033[H\033[2J"
/* The summary, the headings and the cursor's. */
#define OTHER_LINES 9

static const char usage[] =
    "usage: hipgraph top [--interval SECONDS] [--count N]\n"
    "Shows each tenant's and client's memory, device time and launch rates, busiest first, every\n"
    "second until Ctrl-C or for N times. 100% is one device.\n";

struct row {
    const json_t *now;
    double busy, n_graphs, n_kernels; /* For each second. */
};

static struct row row_of(const json_t *item, const json_t *before, const char *key, double seconds)
{
    size_t i;
    const json_t *other;
    const json_t *was = NULL;
    json_array_foreach(before, i, other)
        if (json_equal(json_object_get(other, key), json_object_get(item, key)))
            was = other;
#define RATE(name) ((double)(hgd_json_number(item, name) - hgd_json_number(was, name)) / seconds)
    return (struct row){ item, RATE("busy_ns") / 1e9, RATE("graph_launches"), RATE("kernels") };
}

static int busiest_first(const void *a, const void *b)
{
    double difference = ((const struct row *)b)->busy - ((const struct row *)a)->busy;
    return (difference > 0) - (difference < 0);
}

static void print_row(const struct row *row, bool is_client)
{
    printf("%7lld  ", hgd_json_number(row->now, is_client ? "pid" : "clients"));
    hgd_print_member(row->now, is_client ? "tenant" : "name", 10);
    hgd_print_size(row->now, "memory_bytes");
    hgd_print_size(row->now, "swapped_bytes");
    hgd_print_size(row->now, "host_bytes");
    printf("  %5.1f%%  %9.0f  %10.0f  ", 100 * row->busy, row->n_graphs, row->n_kernels);
    hgd_print_member(row->now, "program", 0);
    hgd_status_print_swapping(row->now);
    printf("\n");
}

/* Returns how many rows it printed. */
static size_t print_table(const json_t *status, const json_t *before, bool is_client, size_t room)
{
    const char *list = is_client ? "clients" : "tenants";
    double seconds =
        (double)(hgd_json_number(status, "now_ns") - hgd_json_number(before, "now_ns")) / 1e9;
    const json_t *items = json_object_get(status, list);
    size_t n = json_array_size(items);
    struct row *rows = calloc(n + 1, sizeof *rows);
    if (!rows)
        return 0;
    for (size_t i = 0; i < n; i++)
        rows[i] = row_of(json_array_get(items, i), json_object_get(before, list),
                         is_client ? "id" : "name", seconds);
    qsort(rows, n, sizeof *rows, busiest_first);
    printf(
        "\n%7s  TENANT          MEMORY     SWAPPED      PINNED  DEVICE   GRAPHS/S   KERNELS/S%s\n",
        is_client ? "CLIENT" : "CLIENTS", is_client ? "  PROGRAM" : "");
    n = HGD_MIN(n, room);
    for (size_t i = 0; i < n; i++)
        print_row(&rows[i], is_client);
    free(rows);
    return n;
}

static void print_screen(const json_t *status, const json_t *before)
{
    struct winsize size;
    size_t room = SIZE_MAX;
    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0) {
        size_t n_other = OTHER_LINES + json_array_size(json_object_get(status, "devices"));
        room = size.ws_row > n_other + 2 ? size.ws_row - n_other : room;
        fputs(CLEAR_SCREEN, stdout);
    }
    hgd_status_print_summary(status);
    room -= print_table(status, before, false, room / 2);
    print_table(status, before, true, room);
    fflush(stdout);
}

int hgd_cmd_top(char **args)
{
    double interval_s = 1;
    double n_left = 1e18;
    for (; *args; args += 2) {
        bool is_count = strcmp(*args, "--count") == 0;
        if (!is_count && strcmp(*args, "--interval") != 0)
            return hgd_other_argument(*args, usage);
        if (!hgd_option_number(args, is_count ? &n_left : &interval_s))
            return HGD_EXIT_USAGE;
    }
    for (json_t *before = NULL;;) {
        json_t *status = hgd_control_ask(json_pack("{ss}", "command", HGD_CONTROL_STATUS));
        if (status && before) {
            print_screen(status, before);
            n_left--;
        }
        json_decref(before);
        before = status;
        if (!status || n_left <= 0) {
            json_decref(status);
            return n_left <= 0 ? EXIT_SUCCESS : EXIT_FAILURE;
        }
        struct timespec pause = hgd_timespec((uint64_t)(HGD_MIN(interval_s, 1e6) * 1e9));
        nanosleep(&pause, NULL);
    }
}
