#include "daemon/supervisor/tenant/event_log.h"

#include "common/log.h"
#include "daemon/supervisor/base/json.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <syslog.h>
#include <systemd/sd-journal.h>
#include <unistd.h>

static const struct {
    const char *name;
    int level; /* Plain stderr leaves out LOG_INFO. */
} kinds[] = {
    [HGD_EVENT_CONNECT] = { "connect", LOG_INFO },
    [HGD_EVENT_DISCONNECT] = { "disconnect", LOG_INFO },
    [HGD_EVENT_REFUSAL] = { "refusal", LOG_WARNING },
    [HGD_EVENT_LIMIT] = { "limit", LOG_INFO },
    [HGD_EVENT_EVICTION] = { "eviction", LOG_NOTICE },
    [HGD_EVENT_FAULT] = { "fault", LOG_ERR },
    [HGD_EVENT_WORKER] = { "worker", LOG_WARNING },
    [HGD_EVENT_RELOAD] = { "reload", LOG_NOTICE },
    [HGD_EVENT_SWAP] = { "swap", LOG_INFO },
    [HGD_EVENT_RESTART] = { "restart", LOG_INFO },
};

static struct event {
    enum hgd_event_kind kind;
    struct timespec time;
    const struct hgd_tenant *tenant;
    uint64_t client;
    pid_t pid;
    char program[64], text[HGD_CAUSE_BYTES];
} kept[1024];
static uint64_t n_events;

/* As systemd.exec(5) describes: the variable names the stream that it connected. */
static bool logs_to_journal(void)
{
    const char *stream = getenv("JOURNAL_STREAM");
    struct stat file;
    char own[48];
    if (!stream || fstat(STDERR_FILENO, &file) < 0)
        return false;
    snprintf(own, sizeof own, "%ju:%ju", (uintmax_t)file.st_dev, (uintmax_t)file.st_ino);
    return strcmp(stream, own) == 0;
}

static bool may_log(const struct hgd_client_info *client)
{
    static struct hgd_log_budget strangers;
    if (!client)
        return true;
    return client->tenant ? hgd_log_budget_take(&client->tenant->log_budget, client->tenant->name)
                          : hgd_log_budget_take(&strangers, "clients without a tenant");
}

static void log_event(const struct event *event, const struct hgd_client_info *client)
{
    char line[HGD_MAX_LOG_BYTES];
    const char *tenant = event->tenant ? event->tenant->name : "(none)";
    if (!client)
        snprintf(line, sizeof line, "%s", event->text);
    else if (!client->id)
        snprintf(line, sizeof line, "pid %d (program %s): %s", event->pid, event->program,
                 event->text);
    else if (*client->origin)
        snprintf(line, sizeof line, "client %" PRIu64 " (at %s, program %s, tenant %s): %s",
                 event->client, client->origin, event->program, tenant, event->text);
    else
        snprintf(line, sizeof line, "client %" PRIu64 " (pid %d, program %s, tenant %s): %s",
                 event->client, event->pid, event->program, tenant, event->text);

    int level = kinds[event->kind].level;
    if (!logs_to_journal()) {
        if (level < LOG_INFO && may_log(client))
            hgd_log("%s", line);
        return;
    }
    if (!may_log(client))
        return;
    char message[HGD_ESCAPED_BYTES(sizeof line)];
    hgd_escape(line, message);
    /* The list ends at the first NULL. */
    sd_journal_send("MESSAGE=%s", message, "PRIORITY=%d", level, "EVENT=%s",
                    kinds[event->kind].name, client ? "CLIENT=%" PRIu64 : NULL, event->client,
                    "CLIENT_PID=%d", event->pid, "PROGRAM=%s", event->program,
                    event->tenant ? "TENANT=%s" : NULL, tenant, NULL);
}

void hgd_event_log_add(enum hgd_event_kind kind, const struct hgd_client_info *client,
                       const char *format, ...)
{
    struct event *event = &kept[n_events++ % HGD_COUNT(kept)];
    *event = (struct event){ .kind = kind };
    clock_gettime(CLOCK_REALTIME, &event->time);
    if (client) {
        event->tenant = client->tenant;
        event->client = client->id;
        event->pid = client->pid;
        memcpy(event->program, client->program, sizeof event->program - 1);
    }
    va_list args;
    va_start(args, format);
    vsnprintf(event->text, sizeof event->text, format, args);
    va_end(args);
    log_event(event, client);
}

static json_t *describe(const struct event *event)
{
    json_t *out = json_pack("{sf ss so}", "time",
                            (double)event->time.tv_sec + (double)event->time.tv_nsec / 1e9, "kind",
                            kinds[event->kind].name, "text", hgd_json_text(event->text));
    if (event->client)
        json_object_set_new(out, "client", hgd_json_number(event->client));
    if (event->client || event->pid) {
        json_object_set_new(out, "pid", hgd_json_number(event->pid));
        json_object_set_new(out, "program", hgd_json_text(event->program));
    }
    if (event->tenant)
        json_object_set_new(out, "tenant", hgd_json_text(event->tenant->name));
    return out;
}

json_t *hgd_event_log_describe(const struct hgd_caller *caller, uint64_t first)
{
    uint64_t oldest = n_events - HGD_MIN(n_events, HGD_COUNT(kept));
    json_t *events = json_array();
    for (uint64_t number = HGD_MAX(first, oldest); number < n_events; number++) {
        const struct event *event = &kept[number % HGD_COUNT(kept)];
        if (hgd_caller_may_see(caller, event->tenant))
            json_array_append_new(events, describe(event));
    }
    return json_pack("{so so so}", "events", events, "missed",
                     hgd_json_number(oldest - HGD_MIN(first, oldest)), "next",
                     hgd_json_number(n_events));
}
