/* `hipgraph suspend` and `resume`. Each call sets what is wanted of a client, and of those that it
 * shares memory with, and says how far that has got. So it is made again until it is done. */
#pragma once

#include "daemon/supervisor/client/client.h"

#define HGD_SAME_DEVICE UINT32_MAX

/* These return NULL, or why not. */
const char *hgd_suspend(struct hgd_client *client, bool *is_done);
const char *hgd_resume(struct hgd_client *client, uint32_t device, bool *is_done);
