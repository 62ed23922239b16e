/* What happens to clients, workers and settings. Each event is logged, under systemd with its
 * client and tenant as fields, and the latest are kept for `hipgraph events`. */
#pragma once

#include "daemon/supervisor/tenant/client_info.h"

#include <jansson.h>

enum hgd_event_kind {
    HGD_EVENT_CONNECT,
    HGD_EVENT_DISCONNECT,
    HGD_EVENT_REFUSAL,
    HGD_EVENT_LIMIT,
    HGD_EVENT_EVICTION,
    HGD_EVENT_FAULT,
    HGD_EVENT_WORKER,
    HGD_EVENT_RELOAD,
    HGD_EVENT_SWAP,
    HGD_EVENT_RESTART,
};

/* `client` may be NULL. */
void hgd_event_log_add(enum hgd_event_kind kind, const struct hgd_client_info *client,
                       const char *format, ...) __attribute__((format(printf, 3, 4)));
/* Those from number `first` on that the caller may see, with the `next` number to ask for. */
json_t *hgd_event_log_describe(const struct hgd_caller *caller, uint64_t first);
