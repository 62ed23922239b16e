/* Takes the gateway's frames into this process's copy of the session, and into the program's
 * memory. The gateway can write only where this process has asked it to. */
#pragma once

#include "client/remote/relay/interface.h"
#include "proto/net/connection.h"

/* Responses go to `socket`. */
void hgd_receiver_init(struct hgd_session *session, int socket);
/* Runs until the connection or the session ends, and gives the session's error in the second case.
 * Returns whether another connection could go on. */
bool hgd_receiver_run(struct hgd_connection *connection, hipError_t *err);
/* The second returns once the first has been called, after the last run. */
void hgd_receiver_end(void);
void hgd_receiver_await_end(void);

/* These ask the gateway for something, and remember it until it has come. */
void hgd_receiver_ask(const Hgd__Request *request);
void hgd_receiver_expect(struct hgd_delivery *delivery);
void hgd_receiver_watch(uint64_t address, struct hgd_printf_ring *output);
/* With the link's lock, on a new connection: these ask again, before and after the counted frames.
 */
void hgd_receiver_restate(void);
void hgd_receiver_ask_again(void);

void hgd_receiver_await_changes(void);
