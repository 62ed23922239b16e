/* Serves /metrics for Prometheus, and /health, if hgd_config has an address for them. Both pass
 * through the supervisor's loop, so they fail if that is stuck. */
#pragma once

#include "proto/packet.h"

#include <jansson.h>
#include <stdbool.h>
#include <sys/socket.h>

/* For the value of `metrics`. Returns NULL, or what is wrong. */
const char *hgd_metrics_server_resolve(const char *endpoint, struct sockaddr_storage *out);

/* Takes a former daemon's socket, if the setting is the same. */
void hgd_metrics_server_restore(const char *endpoint, struct hgd_fds *fds);
/* Logs the cause of a failure. Until hgd_machine is known, requests get status 503. */
bool hgd_metrics_server_start(void);
void hgd_metrics_server_stop(void);
/* The server's URL, with the port that it has got; or JSON's null. */
json_t *hgd_metrics_server_describe(void);
