/* A peer in use: its server, and client processes that run the tasks sent to them. Starting a
 * native client takes most of a second, so clients stay from one measure to the next.
 *
 * The first failure sticks: every later call does nothing and returns false, until the group is
 * stopped. */
#pragma once

#include "tools/bench/core/client.h"
#include "tools/bench/core/config.h"
#include "tools/bench/core/process.h"
#include "tools/bench/core/process_tree.h"
#include "tools/bench/peers/peer.h"

#define HGD_MAX_CLIENTS 5000

struct hgd_group {
    const struct hgd_peer *peer;
    bool started, is_settled;
    struct hgd_processes clients;
    int sockets[HGD_MAX_CLIENTS];
    char error[256];
    bool keeps_figures; /* They are true even if the measure has failed. */
};

/* Returns false. */
bool hgd_group_fail(struct hgd_group *group, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
/* Starts the server if need be, and starts or ends clients. New ones have loaded the kernels. */
bool hgd_group_resize(struct hgd_group *group, size_t n_clients);
/* Ends all but so many with SIGKILL, and waits for them. */
void hgd_group_kill(struct hgd_group *group, size_t n_clients);
/* Has every client from `first` on run the task, all at once, and waits for them. */
bool hgd_group_run(struct hgd_group *group, size_t first, struct hgd_task task);
bool hgd_group_run_one(struct hgd_group *group, size_t client, struct hgd_task task);
/* The same in two steps, for the clients from `first` up to `end`. */
bool hgd_group_send(struct hgd_group *group, size_t first, size_t end, struct hgd_task task);
bool hgd_group_collect(struct hgd_group *group, size_t first, size_t end, uint64_t task_ns);
/* Ends the clients and the server, and forgets the error. */
void hgd_group_stop(struct hgd_group *group);
