/* The successor's side of a handover (Handover in proto/state.proto). */
#pragma once

#include <stdbool.h>

enum hgd_greeting {
    HGD_GREETING_NO_ONE, /* Or a daemon that is running, and is not to be replaced. */
    HGD_GREETING_ACCEPTED,
    HGD_GREETING_FAILED, /* The cause has been logged. */
};

/* Looks for a daemon at hgd_config's sockets, or for the keeper of one that has ended, and takes
 * its ledger. That one goes on serving. */
enum hgd_greeting hgd_takeover_greet(bool replaces);
/* Once hgd_machine is known. If it fails it says why and exits, and the other daemon carries on. */
void hgd_takeover_finish(void);
