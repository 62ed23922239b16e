/* The gateway as the supervisor sees it: a process that runs while hgd_config has network
 * addresses, and is started again if it ends. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

/* The port that a former daemon had for one of its addresses, which is kept if the setting is. */
void hgd_gateway_process_restore(size_t index, uint16_t port, const char *url);
/* Returns once it listens. Logs the cause of a failure. */
bool hgd_gateway_process_bind(void);
/* Its clients wait until this. */
void hgd_gateway_process_start(void);
/* Gives it hgd_config's certificates and timeout, for clients that connect from now on. */
void hgd_gateway_process_reload(void);
void hgd_gateway_process_stop(void);
/* For a supervisor that is about to exit: frees the ports, and tells the clients nothing. */
void hgd_gateway_process_kill(void);

/* The address of hgd_config.network.urls[index], with the port that it has got. */
const char *hgd_gateway_process_url(size_t index);
/* Its `pid`, and the addresses in `listen`; or JSON's null. */
json_t *hgd_gateway_process_describe(void);

/* If this process was started as a gateway, is one and exits. Otherwise returns. */
void hgd_gateway_process_run_if_child(int argc, char **argv);
