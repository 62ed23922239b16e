/* A daemon of the test's own that listens on loopback, with its credentials in the current folder.
 */
#pragma once

#include "tests/api/remote/support/proxy.h"
#include "tests/api/saved/support/files.h"

extern uint16_t server_tcp_port, server_tls_port;
extern struct rig *server_rig;

/* Enters a new folder, and makes credentials for 127.0.0.1 in it. */
void server_prepare(void);
/* Points HIPGRAPH_URL at its TLS port. Clients cannot reconnect, unless `options` say so, which may
 * be NULL. */
void server_start(const char *const *options);
/* Fails as rig_stop does, so every network client has to be gone. */
void server_stop(void);
void server_set_url(const char *scheme, const char *host, uint16_t port);
/* Puts a proxy in front of the TLS port, and points HIPGRAPH_URL at that. */
struct proxy *server_add_proxy(void);

/* These ask over the daemon's own socket. */
size_t server_count_clients(void);
int64_t server_total(const char *counter); /* Of all clients. */
int64_t server_number(const char *object, const char *key);
/* Waits until the daemon has logged this, and returns the whole log. */
const char *server_expect_log(const char *part);

/* Fails unless this process can copy to the device and back. */
void server_use_device(void);
/* A client that is connected from the first of these calls to the second, and works in both. */
void server_bystander_start(void);
void server_bystander_stop(void);
