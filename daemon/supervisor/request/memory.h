/* Requests to reserve addresses, and to create, map and release memory. */
#pragma once

#include "daemon/supervisor/client/client.h"

hipError_t hgd_request_reserve(struct hgd_client *client, const Hgd__Reserve *args);
hipError_t hgd_request_unreserve(struct hgd_client *client, uint64_t address);
/* May take a descriptor. */
hipError_t hgd_request_create_memory(struct hgd_client *client, const Hgd__CreateMemory *args,
                                     struct hgd_fds *fds);
hipError_t hgd_request_map_memory(struct hgd_client *client, const Hgd__MapMemory *args);
hipError_t hgd_request_unmap_memory(struct hgd_client *client, uint64_t address);
hipError_t hgd_request_release_memory(struct hgd_client *client, uint64_t id);

/* Answers a request that has given the client a handle of `allocation`. */
void hgd_request_answer_with(struct hgd_client *client, const struct hgd_allocation *allocation,
                             bool with_fd);
/* For when a worker has mapped existing memory, for which the client has a new handle. */
hgd_client_done_fn hgd_request_finish_opening;
