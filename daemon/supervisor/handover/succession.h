/* The supervisor's part in making way for the next daemon. */
#pragma once

#include <stdbool.h>

/* Starts the keeper and the state. Logs the cause of a failure. */
bool hgd_succession_init(void);
/* Once the daemon is ready, and after a reload. */
void hgd_succession_arm(void);
/* Exits soon, and leaves the sessions to a daemon that has yet to start. */
void hgd_succession_leave(void);
