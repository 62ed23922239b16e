/* Loads the back end's BLAS library when a client asks, so that it hears at once if there is none.
 */
#pragma once

#include "daemon/worker/client/client.h"

/* Answers the command in hand, perhaps later. An error returned here ends the client. */
hipError_t hgd_blas_library_answer(struct hgd_worker_client *client);
/* For a client that has asked an earlier worker. Responds to the request, unless it returns an
 * error. */
hipError_t hgd_blas_library_preload(uint64_t request);
