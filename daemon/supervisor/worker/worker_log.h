/* Logs what a worker writes to its stderr, line by line and under its pid. So a worker holds no
 * descriptor of the daemon's log or terminal, and cannot speak in the supervisor's name. */
#pragma once

#include <sys/types.h>

/* Borrows the pipe's reading end. NULL if memory ran out. */
struct hgd_worker_log *hgd_worker_log_new(int pipe, pid_t pid);
/* Logs what is there now. Both accept NULL. */
void hgd_worker_log_flush(struct hgd_worker_log *log);
void hgd_worker_log_free(struct hgd_worker_log *log);
