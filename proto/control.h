/* The control plane: nng's req/rep, on a socket beside each one that clients use. A request is a
 * JSON object whose "command" is one of those below. The reply is a JSON object, which has the
 * member "error" if the request was refused. */
#pragma once

#include <sys/un.h>

#define HGD_CONTROL_SUFFIX ".control"
/* For printf, with the clients' address. */
#define HGD_CONTROL_URL "ipc://%s" HGD_CONTROL_SUFFIX
#define HGD_MAX_ADDRESS_LENGTH                                                                     \
    (sizeof((struct sockaddr_un){ 0 }.sun_path) - sizeof HGD_CONTROL_SUFFIX)

#define HGD_CONTROL_STATUS "status"
/* With "first", the number of the first event that is wanted. */
#define HGD_CONTROL_EVENTS "events"
/* With one of "client", "pid" and "tenant". Answered with how many were "evicted". */
#define HGD_CONTROL_EVICT "evict"
/* Answered with the "spans" since the last such request, if that was under a second ago. */
#define HGD_CONTROL_TRACE "trace"
