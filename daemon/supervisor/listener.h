/* The sockets of hgd_config.listen. They exist from the start, so that a client that comes early
 * waits instead of failing. */
#pragma once

#include <stdbool.h>

/* Logs the cause of a failure. Replaces a socket that a dead daemon left, and nothing else. */
bool hgd_listeners_bind(void);
void hgd_listeners_start(void);
void hgd_listeners_stop(void);
