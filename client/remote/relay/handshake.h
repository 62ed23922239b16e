/* Reaches a gateway, makes sure who it is, and says who this client is. */
#pragma once

#include "proto/net/connection.h"
#include "proto/request.pb-c.h"

#include <hip/hip_runtime_api.h>

/* Says why on stderr if it fails. On success the caller owns a connection and a response, which is
 * a welcome or a refusal. */
hipError_t hgd_handshake_with_gateway(const char *url, const Hgd__Hello *hello, uint64_t timeout_ns,
                                      struct hgd_connection **connection, Hgd__Response **response);
/* One try, after that, to go on with the session. It says nothing, and gives NULL if no answer
 * came. */
Hgd__Response *hgd_handshake_resume(const Hgd__Welcome *welcome, uint32_t limit_ms,
                                    struct hgd_connection **out);
/* Reads the body of a response's frame. NULL if the connection has failed. */
Hgd__Response *hgd_handshake_receive_response(struct hgd_connection *connection, uint32_t n_bytes);
