/* The worker's other threads. There is always one free, so work never waits behind another
 * client's. What bounds their number is that each client has only a few of each kind of work
 * running, and the rest waits in its lane. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/queue.h>

enum hgd_lane_kind {
    HGD_LANE_MEMORY,
    HGD_LANE_CODE,
    HGD_LANE_COMMAND,
    HGD_LANE_CLEANUP, /* No one waits for it. */
    HGD_LANE_UNMAP,   /* It may wait for anyone's kernels. */
    HGD_LANE_SWAP_IN,
    HGD_LANE_SWAP_OUT,
    HGD_LANE_KIND_COUNT
};

static inline uint64_t hgd_lane(uint64_t client_id, enum hgd_lane_kind kind)
{
    return client_id * HGD_LANE_KIND_COUNT + kind;
}

static inline uint64_t hgd_lane_client(uint64_t lane)
{
    return lane / HGD_LANE_KIND_COUNT;
}

/* For work that starts at once, since something else keeps its amount small. */
#define HGD_NO_LANE 0

struct hgd_work {
    /* The first is called on another thread. Then the second is, on the dispatcher, and may free or
     * reuse the work. */
    void (*run)(struct hgd_work *work);
    void (*done)(struct hgd_work *work);

    struct hgd_lane *lane;
    bool waits_in_lane;
    TAILQ_ENTRY(hgd_work) link;
};

/* Returns 0 or negative errno. */
int hgd_thread_pool_init(void);
void hgd_thread_pool_submit(struct hgd_work *work, uint64_t lane);
/* Calls `done` for what has been run. Returns whether any work has started or ended. */
bool hgd_thread_pool_poll(void);
/* Moves work to another lane, if it is waiting in one. */
void hgd_thread_pool_move(struct hgd_work *work, uint64_t lane);
