/* Rebuilds a former daemon's objects from its state. Until hgd_restore_finish, nothing is done that
 * any other process could notice, so after a failure this one only has to exit. */
#pragma once

#include "proto/packet.h"
#include "proto/state.pb-c.h"

#include <stdbool.h>

/* For each entry in turn. It takes the descriptors that it needs. Returns NULL, or what is wrong.
 */
const char *hgd_restore_entry(const Hgd__StateEntry *entry, struct hgd_fds *fds, bool has_sessions);
/* Once the sessions are this daemon's. */
void hgd_restore_finish(void);
