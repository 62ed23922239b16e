/* Carries on after the daemon has replaced this program's worker. Memory is the daemon's to bring
 * over. Code and graphs are sent again from here, and so are the commands that the old worker never
 * took. Work that it did take, and did not finish, is lost: each thread's next wait says so. */
#pragma once

#include <hip/hip_runtime_api.h>

/* For a session that is stale (client/link.h). An error is lasting unless the session is still
 * stale afterwards. Waits. */
hipError_t hgd_recover(void);

/* Marks the calling thread as one that need not hear of losses that others have heard of. */
void hgd_losses_greet(void);
/* Gives the error of lost work, once to each thread. */
hipError_t hgd_losses_tell(void);
/* A command could not be sent, or was not answered, because the worker was lost. Returns the error.
 */
hipError_t hgd_losses_note(void);
