/* Descriptors that keep an allocation alive, as a dma-buf does. Each is one end of a socket pair,
 * from which the allocation's key can be peeked. The reference goes when the last copy of that end
 * is closed, in whichever process that is. */
#pragma once

#include "daemon/supervisor/memory/allocation.h"

/* Shares the allocation, and charges the client's tenant. `*fd` is the caller's to close. */
hipError_t hgd_export_new(struct hgd_client_info *client, struct hgd_allocation *allocation,
                          int *fd);
/* Takes the daemon's end of one. False if a limit is met, or memory ran out. */
bool hgd_export_watch(struct hgd_client_info *client, struct hgd_allocation *allocation,
                      int socket);
