/* A client in the daemon's state, from its welcome until its connection ends. */
#pragma once

#include "daemon/supervisor/client/client.h"
#include "proto/state.pb-c.h"

void hgd_client_save(const struct hgd_client *client);
void hgd_client_forget(const struct hgd_client *client);

/* With neither its session nor its memory, and after its worker. Takes the socket. */
bool hgd_client_restore(uint64_t id, const Hgd__ClientState *state, int socket,
                        hgd_client_serve_fn *serve);
