/* The process that faces the network. For each network client it is a local client, with no more
 * rights than that client's token gives. It knows no token, and the supervisor does not trust it.
 */
#pragma once

/* Speaks proto/gateway.proto on `supervisor` until that is closed. Returns the exit status. */
int hgd_gateway_main(int supervisor);
