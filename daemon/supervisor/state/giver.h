/* The last daemon's side of a handover (Handover in proto/state.proto), which its keeper speaks. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* Serves the keeper's page's `successor` to the end, and closes it. Returns whether that one wanted
 * the sessions. If it has got them, the phase is HGD_KEEPER_GIVEN. */
bool hgd_giver_serve(pid_t supervisor);
/* Decides for good, by whether the successor has committed, and sets the phase. The supervisor does
 * this itself if its keeper dies. */
void hgd_giver_settle(void);

/* The successor's third step. Returns NULL once the sessions are its own, and else why not. It can
 * be done again. */
const char *hgd_handover_commit(int predecessor);
