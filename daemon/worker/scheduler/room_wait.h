/* A driver takes device memory of its own accord: for code, graphs, streams and kernels' stacks.
 * Where neighbours have filled the device, what failed for that reason waits until the supervisor
 * has swapped some of them out, and is tried again. No driver says how much it lacks, so each
 * request is for twice as much as the last.
 *
 * A client that has moved has no call to fail for the code, graphs and stack that it had. So it
 * takes no refusal, and those are tried each second until they fit. */
#pragma once

#include "daemon/worker/device/device.h"

/* A member of whatever may have to wait. It starts zeroed. */
struct hgd_room_need {
    uint8_t n_grants;
    bool is_refused;
};

/* Returns false if the failure stands. Otherwise `retry` is called in a later pass, also if the
 * room is refused or the client has ended. */
bool hgd_room_await(struct hgd_room_need *need, uint64_t client, const struct hgd_device *device,
                    void (*retry)(struct hgd_room_need *need));
/* The supervisor's answer, or false for a client that now skips work. */
void hgd_room_answer(uint64_t client, bool has_room);

/* Returns whether anything was tried again. */
bool hgd_room_waits_poll(void);
bool hgd_room_waits_are_pending(void);
