/* The keeper is a small process that shares the supervisor's table of descriptors. So every socket,
 * session and piece of memory stays open if the supervisor ends, at no cost while it runs. It hands
 * them, with the state, to the next daemon. */
#pragma once

#include "daemon/supervisor/state/keeper_page.h"

/* Best done while this process is small. Returns 0 or negative errno. */
int hgd_keeper_start(void);
/* Whether it runs. After it has died, hgd_keeper_start makes another. */
bool hgd_keeper_is_alive(void);
/* Ends it, so that everything closes with the supervisor. */
void hgd_keeper_stop(void);

/* From now on it meets successors, and outlives the supervisor by so long. */
void hgd_keeper_arm(uint32_t linger_ms);
/* Successors come to this listening socket, until the second call. */
bool hgd_keeper_add_entrance(int socket);
void hgd_keeper_remove_entrance(int socket);
