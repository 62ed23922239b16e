/* Runs other programs. */
#pragma once

#include "tools/compiler/util/list.h"

/* Whether commands are shown before they run. */
extern bool hgd_verbose;
/* Ends the program, with the command's status, if that fails. */
void hgd_subprocess_run(const struct hgd_list *command);
/* What it prints, or "" if it fails. */
const char *hgd_subprocess_output(const struct hgd_list *command);
