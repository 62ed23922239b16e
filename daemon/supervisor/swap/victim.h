/* Chooses whose memory goes out for a group that waits for room. Those that are idle go first, the
 * longest idle first. One that is busy keeps the device for a turn, which is long beside the time
 * that changing over takes. */
#pragma once

#include "daemon/supervisor/swap/group.h"

struct hgd_need {
    struct hgd_client *waiter;
    uint32_t device;
    uint64_t n_bytes;   /* That have yet to start going out. */
    uint64_t change_ms; /* How long all the copying for it is likely to take. */
    bool is_first;      /* No one has waited longer for this device, so a turn may end for it. */
};

enum hgd_supply {
    HGD_SUPPLY_ENOUGH,  /* Can go out now. */
    HGD_SUPPLY_RESISTS, /* It would take groups whose kernels have outlasted a try to park them. */
    HGD_SUPPLY_SHORT,
};
enum hgd_supply hgd_victims_supply(const struct hgd_need *need);
/* Tries again to park those that resist, and leaves the others alone. */
void hgd_victims_press(const struct hgd_need *need, void (*parked)(struct hgd_client *client));
/* Parks them and starts their copies, as far as is needed and possible. */
void hgd_victims_evict(const struct hgd_need *need, void (*parked)(struct hgd_client *client));
/* Starts to copy out up to that much of a parked group's memory on those devices. */
void hgd_group_copy_out(const struct hgd_client *group, uint64_t devices, uint64_t n_bytes,
                        uint64_t for_client);
