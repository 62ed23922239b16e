/* Reads and carries out the frames of proto/remote.h that a client sends. Calls that return false
 * have closed the connection. */
#pragma once

#include "daemon/gateway/remote_session.h"
#include "proto/request.pb-c.h"
#include "proto/unpack_arena.h"

/* For a client that has broken the protocol, or has left: ends its session too. Returns false. */
bool hgd_remote_client_expel(struct hgd_remote_client *client, const char *cause);
/* The first frame, which has to be a request. NULL if the connection has failed. */
Hgd__Request *hgd_client_frames_receive_first(struct hgd_remote_client *client,
                                              struct hgd_unpack_arena *arena);
/* The next, once the client has a session. */
bool hgd_client_frames_take(struct hgd_remote_client *client);
/* Unmaps it if it is staging memory. False if the client is expelled for that. */
bool hgd_remote_client_release(struct hgd_remote_client *client, uint64_t memory);
