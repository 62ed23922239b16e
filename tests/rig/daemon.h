/* The rig's daemons, for use outside a test, where Check's assertions do not work. */
#pragma once

#include "tests/rig/rig.h"

/* Points HIPGRAPH_URL at nothing, so that no test reaches a daemon that is not its own. Daemons
 * still get the old value: the one that runs on another daemon needs it. */
void rig_forget_daemon(void);
/* What rig_launch and rig_start run, as rig_path takes it. */
extern const char *rig_daemon_program;
/* NULL if it did not start. */
struct rig *rig_launch(const char *const *args);
/* Stops and frees. Returns NULL, or what was wrong. */
const char *rig_finish(struct rig *rig);
