/* Each request is carried out once and answered, whatever happens to the supervisor or to a network
 * connection. An answer is in the daemon's state before it is sent, and can be sent again. */
#pragma once

#include "daemon/supervisor/client/client.h"

/* Whether the request with this number, which has just come, is new. */
bool hgd_answer_is_due(struct hgd_client *client, uint64_t number);
/* Returns NULL, or why the client has to go. */
const char *hgd_answer_send(struct hgd_client *client, const Hgd__Response *response,
                            const struct hgd_fds *fds);
/* After a takeover. The last supervisor may not have sent its last answer, or may have read a
 * request and not answered it. */
void hgd_answer_recover(struct hgd_client *client);
