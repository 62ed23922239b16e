/* Clients that share device memory come and go together, as a group. One of them, its leader,
 * stands for it. Groups are worked out anew for each decision, and last until the loop goes on. */
#pragma once

#include "daemon/supervisor/client/client.h"

/* Sets each connected client's `leader`, and each allocation's `holder`. */
void hgd_groups_form(void);

static inline bool hgd_is_leader(const struct hgd_client *client)
{
    return client->swap.leader == client;
}

#define HGD_EACH_MEMBER(name, group)                                                               \
    for (struct hgd_client * (name) = (struct hgd_client *)(group); name;                          \
         (name) = (name)->swap.next_member)
#define HGD_EACH_OF_GROUP(name, group)                                                             \
    for (struct hgd_allocation * (name) = (group)->swap.allocations; name;                         \
         (name) = (name)->next_in_group)

/* Its memory on one device. */
struct hgd_group_bytes {
    uint64_t n_all;
    uint64_t in[HGD_PIECE_LOADING + 1]; /* By the pieces' states. */
};
struct hgd_group_bytes hgd_group_count(const struct hgd_client *group, uint32_t device);
/* A bit for each on which it has memory or wants some. */
uint64_t hgd_group_devices(const struct hgd_client *group);

/* NULL if it can be swapped, and else why not. */
const char *hgd_group_obstacle(const struct hgd_client *group);
/* The same, but a member that is about to have gone is none. */
const char *hgd_group_lasting_obstacle(const struct hgd_client *group);
/* How many tries to park it its running kernels have outlasted. */
unsigned hgd_group_n_refusals(const struct hgd_client *group);
bool hgd_group_is_parked(const struct hgd_client *group);
bool hgd_group_is_suspended(const struct hgd_client *group);
/* Starts to park those of it that are not, and can be just now. */
void hgd_group_park(const struct hgd_client *group, void (*parked)(struct hgd_client *client));
