/* The daemon's state as JSON. docs/usage.md describes the members. */
#pragma once

#include <jansson.h>
#include <sys/types.h>

/* An operator sees every worker and client, and any other user only their own. */
json_t *hgd_status_for(uid_t asker);
