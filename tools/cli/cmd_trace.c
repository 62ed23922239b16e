/* hipgraph trace */
#include "common/log.h"
#include "common/util.h"
#include "proto/control.h"
#include "tools/cli/arguments.h"
#include "tools/cli/commands.h"
#include "tools/cli/control_client.h"
#include "tools/cli/table_output.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define LOOK_US 20000
#define MAX_HW_QUEUES 4096
#define SWAP_ROW (1 << 20)

static const char usage[] =
    "usage: hipgraph trace [--seconds S] [--output FILE]\n"
    "Records who runs what on the devices for S seconds (default 5) or until Ctrl-C, as a JSON\n"
    "timeline that Perfetto opens, on stdout or in FILE. Each client is a process there, with a "
    "row\n"
    "for each stream of a device. Times are as the worker saw them. It needs root or the daemon's\n"
    "user, and only one trace can be taken at a time.\n";

struct trace {
    FILE *file;
    json_t *named; /* The clients and rows that have their names, as keys. */
    long long start_ns, n_dropped;
    bool has_events;
};

static volatile sig_atomic_t is_interrupted;

static void on_interrupt(int signal)
{
    is_interrupted = signal;
}

static void write_event(struct trace *trace, json_t *event)
{
    fputs(trace->has_events ? ",\n" : "\n", trace->file);
    trace->has_events = true;
    json_dumpf(event, trace->file, JSON_COMPACT | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(15));
    json_decref(event);
}

static bool is_new(struct trace *trace, long long client, long long row)
{
    char key[48];
    snprintf(key, sizeof key, "%lld %lld", client, row);
    return !json_object_get(trace->named, key) &&
           json_object_set_new(trace->named, key, json_true()) == 0;
}

static void write_name(struct trace *trace, const char *of, long long client, long long row,
                       json_t *name)
{
    write_event(trace, json_pack("{ss ss sI sI s{so}}", "ph", "M", "name", of, "pid", client, "tid",
                                 row, "args", "name", name));
}

static void write_span(struct trace *trace, const json_t *span)
{
    long long client = hgd_json_number(span, "client");
    long long device = hgd_json_number(span, "device");
    long long hw_queue = hgd_json_number(span, "hw_queue");
    bool wakes = json_is_true(json_object_get(span, "wakes"));
    long long row = wakes ? SWAP_ROW : device * MAX_HW_QUEUES + hw_queue + 1;
    if (is_new(trace, client, 0))
        write_name(trace, "process_name", client, 0,
                   json_sprintf("%s: %s, pid %lld",
                                json_string_value(json_object_get(span, "tenant")),
                                json_string_value(json_object_get(span, "program")),
                                hgd_json_number(span, "pid")));
    if (is_new(trace, client, row))
        write_name(trace, "thread_name", client, row,
                   wakes ? json_string("swap")
                         : json_sprintf("device %lld, stream %lld", device, hw_queue));

    long long n_kernels = hgd_json_number(span, "kernels");
    json_t *name = n_kernels > 0
                       ? json_sprintf("%lld kernel%s", n_kernels, n_kernels == 1 ? "" : "s")
                       : json_string(wakes ? "waiting for its memory" : "copies, fills or events");
    write_event(trace,
                json_pack("{ss so sI sI sf sf s{sI sI}}", "ph", "X", "name", name, "pid", client,
                          "tid", row, "ts", (double)hgd_json_number(span, "start_ns") / 1e3, "dur",
                          (double)hgd_json_number(span, "duration_ns") / 1e3, "args", "launches",
                          hgd_json_number(span, "launches"), "kernels", n_kernels));
}

static bool record(struct trace *trace, double seconds)
{
    for (bool is_first = true;; is_first = false, usleep(LOOK_US)) {
        bool is_last = is_interrupted;
        json_t *reply = hgd_control_ask(json_pack("{ss}", "command", HGD_CONTROL_TRACE));
        if (!reply)
            return false;
        size_t i;
        const json_t *span;
        /* The first answer has what an earlier trace left. */
        if (is_first) {
            trace->start_ns = hgd_json_number(reply, "now_ns");
            hgd_log("recording");
        } else {
            trace->n_dropped += hgd_json_number(reply, "dropped");
            json_array_foreach(json_object_get(reply, "spans"), i, span)
                write_span(trace, span);
        }
        is_last |= (double)(hgd_json_number(reply, "now_ns") - trace->start_ns) / 1e9 >= seconds;
        json_decref(reply);
        if (is_last)
            return true;
    }
}

int hgd_cmd_trace(char **args)
{
    double seconds = 5;
    const char *path = NULL;
    for (; *args; args += 2) {
        if (strcmp(*args, "--output") == 0 && args[1])
            path = args[1];
        else if (strcmp(*args, "--seconds") != 0)
            return hgd_other_argument(*args, usage);
        else if (!hgd_option_number(args, &seconds))
            return HGD_EXIT_USAGE;
    }
    /* Asked first, so that a refusal leaves the file as it was. */
    json_t *reply = hgd_control_ask(json_pack("{ss}", "command", HGD_CONTROL_TRACE));
    if (!reply)
        return EXIT_FAILURE;
    json_decref(reply);

    struct trace trace = { .file = path ? fopen(path, "we") : stdout };
    bool ok = false;
    if (trace.file) {
        signal(SIGINT, on_interrupt);
        trace.named = json_object();
        fputs("{\"traceEvents\":[", trace.file);
        ok = record(&trace, seconds);
        fputs("\n]}\n", trace.file);
        json_decref(trace.named);
    }
    if (!trace.file || (path && fclose(trace.file) != 0)) {
        hgd_log("cannot write %s: %s", path, strerror(errno));
        return EXIT_FAILURE;
    }
    if (trace.n_dropped > 0)
        hgd_log("%lld spans came too fast, and are left out", trace.n_dropped);
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
