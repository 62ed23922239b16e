/* Finds room on the devices for those who wait for it, in the order in which they asked: a parked
 * client that has something to do, or one whose allocation does not fit. Others are parked, and as
 * much of their memory goes out as is needed, while the waiter's own comes in. */
#pragma once

#include "daemon/supervisor/client/client.h"

void hgd_swap_init(void);

/* For a parked client. Its requests wait in its socket until it has a worker again. */
void hgd_swap_wake(struct hgd_client *client);
/* The same for one that asks for memory, and is told to ask again. It comes back with room for
 * that, if there can be. */
void hgd_swap_wake_with_room(struct hgd_client *client, uint32_t device, uint64_t n_bytes);
/* For a client that has a worker. If not, hgd_swap_make_room refuses at once. */
bool hgd_swap_could_help(const struct hgd_client *client, uint32_t device);
/* These two answer the request in hand, now or later: with a retry once there is room for so much
 * more, or once the allocation is resident; or else with hipErrorOutOfMemory. */
void hgd_swap_make_room(struct hgd_client *client, uint32_t device, uint64_t n_bytes);
void hgd_swap_fetch(struct hgd_client *client, const struct hgd_allocation *allocation);
/* For a worker's notice that its driver lacks room. The worker is told what came of it. */
void hgd_swap_make_room_for_driver(struct hgd_client *client, uint32_t device, uint64_t n_bytes);
/* The room that was made for such a retry, which no one else may take until the promise ends. */
uint64_t hgd_swap_promised_bytes(uint32_t device);
void hgd_swap_end_promise(const struct hgd_client *client);
/* For when a client's `is_suspended` has changed. */
void hgd_swap_reconsider(void);
