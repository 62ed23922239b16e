/* How much each device has room for, and how much the host. A GPU's driver has the last word, since
 * contexts and other processes take memory too. On the CPU device these numbers are all there is.
 */
#pragma once

#include "proto/protocol.h"

struct hgd_room {
    /* Pieces of memory, by how far they have got. */
    uint64_t n_coming_bytes, n_resident_bytes, n_leaving_bytes, n_swapped_bytes;
    uint64_t n_other_bytes; /* What else takes the device's memory, as last measured. */
};

extern struct hgd_room hgd_rooms[HGD_MAX_DEVICES];
/* Of all swap files, with those that are being filled or closed. */
extern uint64_t hgd_n_swap_bytes;

/* What clients' memory may take of the device. */
uint64_t hgd_room_capacity(uint32_t device);
/* What is left of that, once what is leaving has gone. Negative if too much is there. */
int64_t hgd_room_free(uint32_t device);
/* Takes in the driver's count of free memory. */
void hgd_room_measure(uint32_t device, uint64_t n_free_bytes);

/* The setting `swap`, in bytes. */
uint64_t hgd_swap_limit(void);
/* Whether the machine could give so much just now, whatever that setting says. */
bool hgd_host_has_room(uint64_t n_bytes);
