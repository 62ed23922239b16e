/* A client's request to map or unmap an allocation. The worker is asked for one piece after
 * another, and whoever sent the request hears only of the whole: after a failure, nothing is
 * mapped. */
#pragma once

#include "daemon/supervisor/client/client.h"

/* These two fill in the client's `worker_request` and `map`. False if memory ran out. */
bool hgd_map_request_prepare(struct hgd_client *client, struct hgd_allocation *allocation,
                             struct hgd_range range);
void hgd_map_request_prepare_unmap(struct hgd_client *client, struct hgd_allocation *allocation,
                                   struct hgd_range range);
/* Takes each response to that request, of whatever kind. Returns true if it has filled in another
 * to send. Otherwise it may have given the response an error. */
bool hgd_map_request_continue(struct hgd_client *client, Hgd__WorkerResponse *response,
                              struct hgd_fds *fds);
