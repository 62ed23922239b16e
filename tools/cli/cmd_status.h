/* The part of `hipgraph status` that other commands print too. */
#pragma once

#include <jansson.h>

/* The daemon and its devices. */
void hgd_status_print_summary(const json_t *status);
/* What follows a client's name, if it is or has been swapped. */
void hgd_status_print_swapping(const json_t *client);
