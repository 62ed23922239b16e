/* The control plane: nng's req/rep, on a socket beside each one that clients use. A request is a
 * word. The reply is a JSON object, which has the member "error" if the request was refused. */
#pragma once

#include <sys/un.h>

#define HGD_CONTROL_SUFFIX ".control"
/* For printf, with the clients' address. */
#define HGD_CONTROL_URL "ipc://%s" HGD_CONTROL_SUFFIX
#define HGD_MAX_ADDRESS_LENGTH                                                                     \
    (sizeof((struct sockaddr_un){ 0 }.sun_path) - sizeof HGD_CONTROL_SUFFIX)

#define HGD_CONTROL_STATUS "status"
