/* Gives each request of proto/request.proto to its handler. The handlers in this folder answer the
 * request, now or once the worker has, unless they return an error; then that is the answer. */
#pragma once

#include "daemon/supervisor/client/client.h"

/* An hgd_client_serve_fn. */
void hgd_request_dispatch(struct hgd_client *client, Hgd__Request *request, struct hgd_fds *fds);
