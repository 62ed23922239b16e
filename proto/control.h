/* The control plane: a stream socket beside each one that clients use. A connection brings one
 * request, a JSON object on one line whose "command" is one of those below. The daemon replies with
 * a JSON object, which has the member "error" if the request was refused, and hangs up. If it hangs
 * up without a word, as it does when it has too many connections, it has done nothing. */
#pragma once

#include <sys/un.h>

#define HGD_CONTROL_SUFFIX ".control"
/* Of the socket for the next daemon, which is no longer. */
#define HGD_REPLACE_SUFFIX ".replace"
#define HGD_MAX_ADDRESS_LENGTH                                                                     \
    (sizeof((struct sockaddr_un){ 0 }.sun_path) - sizeof HGD_CONTROL_SUFFIX)

#define HGD_CONTROL_STATUS "status"
/* With "first", the number of the first event that is wanted. */
#define HGD_CONTROL_EVENTS "events"
/* With one of "client", "pid" and "tenant". Answered with how many were "evicted". */
#define HGD_CONTROL_EVICT "evict"
/* With "pid" or "client", and the second perhaps with a "device". Each is made again until the
 * answer is "done". */
#define HGD_CONTROL_SUSPEND "suspend"
#define HGD_CONTROL_RESUME "resume"
/* Answered with the "spans" since the last such request, if that was under a second ago. */
#define HGD_CONTROL_TRACE "trace"
/* Answered with the "cause" if the old settings stay in force. */
#define HGD_CONTROL_RELOAD "reload"
