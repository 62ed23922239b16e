/* hipgraphd's options. The settings are the defaults, then the file that --config names, then the
 * other options. */
#pragma once

#include "daemon/config/config.h"

/* What to write to once the daemon is ready, or -1. */
extern int hgd_ready_fd;
/* What the daemon stops at the end of, instead of at a signal; or -1. */
extern int hgd_lifeline_fd;
/* Whether it is only to find out if it could start. */
extern bool hgd_only_checks;

/* Fills hgd_config. Exits after --help, --version and --print, and after naming a mistake. */
void hgd_command_line_parse(int argc, char **argv);
/* Reads the file and that command line again. hgd_config_fini is due in any case. */
bool hgd_config_load(struct hgd_config *config, char cause[static HGD_CAUSE_BYTES]);
/* Whether there was --replace. */
extern bool hgd_replaces;
