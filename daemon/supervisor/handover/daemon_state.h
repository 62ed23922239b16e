/* What a daemon's sessions rest on, and so the next must have too. */
#pragma once

#include "proto/state.pb-c.h"

void hgd_daemon_state_save(void);
/* NULL, or the setting in which this daemon differs. */
const char *hgd_daemon_state_compare(const Hgd__DaemonState *former);
