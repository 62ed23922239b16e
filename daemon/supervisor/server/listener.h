/* The Unix sockets of the daemon and of its tenants. They exist from the start, so that a client
 * that comes early waits instead of failing. systemd may hand over any of them. */
#pragma once

#include "daemon/config/config.h"
#include "proto/packet.h"
#include "proto/state.pb-c.h"

/* Makes the sockets those of `config`, or else changes nothing and says why. Replaces a socket that
 * a dead daemon left, and nothing else. */
bool hgd_listeners_update(const struct hgd_config *config, char cause[static HGD_CAUSE_BYTES]);
/* Takes a former daemon's, until the next update. */
bool hgd_listener_restore(const Hgd__PathState *state, struct hgd_fds *fds);
/* While they do not accept, clients wait. Control connections wait only for the first time. */
void hgd_listeners_accept(bool accepts);
void hgd_listeners_stop(void);
