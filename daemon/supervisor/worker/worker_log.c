#include "daemon/supervisor/worker/worker_log.h"

#include "common/log.h"

#include <errno.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <uv.h>

#define LINES_PER_SECOND 500
/* A pipe holds no more than this many of our reads. */
#define MAX_READS 64

struct hgd_worker_log {
    uv_poll_t poll;
    int pipe;
    pid_t pid;
    uint64_t second;
    unsigned n_lines; /* In that second. */
    size_t n_bytes;
    char text[HGD_MAX_LOG_BYTES / 2 + 1];
};

static void log_line(struct hgd_worker_log *log, const char *line)
{
    uint64_t second = uv_now(uv_default_loop()) / 1000;
    log->n_lines = second == log->second ? log->n_lines + 1 : 1;
    log->second = second;
    size_t n_name = strlen(hgd_log_name);
    if (strncmp(line, hgd_log_name, n_name) == 0 && strncmp(line + n_name, ": ", 2) == 0)
        line += n_name + 2;
    if (log->n_lines <= LINES_PER_SECOND)
        hgd_log("worker %d: %s", log->pid,
                log->n_lines < LINES_PER_SECOND ? line : "(more lines are left out)");
}

/* Returns whether there may be more. */
static bool read_some(struct hgd_worker_log *log)
{
    const size_t room = sizeof log->text - 1;
    ssize_t n = read(log->pipe, log->text + log->n_bytes, room - log->n_bytes);
    bool has_ended = n == 0 || (n < 0 && errno != EAGAIN && errno != EINTR);
    char *start = log->text;
    char *end = start + log->n_bytes + (n > 0 ? n : 0);
    for (char *newline; (newline = memchr(start, '\n', (size_t)(end - start)));
         start = newline + 1) {
        *newline = '\0';
        log_line(log, start);
    }
    if (start < end && (has_ended || (size_t)(end - start) == room)) {
        *end = '\0';
        log_line(log, start);
        start = end;
    }
    log->n_bytes = (size_t)(end - start);
    memmove(log->text, start, log->n_bytes);
    if (has_ended)
        uv_poll_stop(&log->poll);
    return n > 0;
}

static void on_readable(uv_poll_t *poll, int status, int events)
{
    (void)status, (void)events;
    read_some((struct hgd_worker_log *)poll);
}

struct hgd_worker_log *hgd_worker_log_new(int pipe, pid_t pid)
{
    struct hgd_worker_log *log = calloc(1, sizeof *log);
    if (!log || uv_poll_init(uv_default_loop(), &log->poll, pipe) < 0) {
        free(log);
        return NULL;
    }
    log->pipe = pipe;
    log->pid = pid;
    uv_poll_start(&log->poll, UV_READABLE, on_readable);
    return log;
}

void hgd_worker_log_flush(struct hgd_worker_log *log)
{
    for (int i = 0; log && i < MAX_READS && read_some(log); i++)
        continue;
}

static void on_closed(uv_handle_t *poll)
{
    free(poll);
}

void hgd_worker_log_free(struct hgd_worker_log *log)
{
    if (!log)
        return;
    uv_close((uv_handle_t *)&log->poll, on_closed);
}
