/* What a worker knows as one memory. A large allocation of placed memory is several, side by side,
 * so that a part of it can be swapped out. The supervisor keeps each one's descriptor, so that it
 * outlives a worker and several can have it. */
#pragma once

#include "daemon/supervisor/worker/worker_process.h"

enum hgd_piece_state {
    HGD_PIECE_NEW, /* No worker has made it yet. */
    HGD_PIECE_RESIDENT,
    HGD_PIECE_SAVING,
    HGD_PIECE_LEAVING, /* It is in its swap file, and some worker still has it. */
    HGD_PIECE_SWAPPED,
    HGD_PIECE_LOADING,
};

struct hgd_piece {
    struct hgd_allocation *allocation;
    uint64_t id, n_bytes;
    enum hgd_piece_state state;
    int fd, swap_fd;
    struct hgd_charge room;                /* Of its device's, unless it is host memory. */
    LIST_HEAD(, hgd_residence) residences; /* The workers that may have it. */
    void (*destroyed)(struct hgd_piece *piece);
};

/* The most that one piece of placed memory holds. */
uint64_t hgd_piece_max_bytes(uint32_t device);

/* Notes that the worker is about to get it. False if memory ran out. */
bool hgd_piece_add_residence(struct hgd_piece *piece, struct hgd_worker_process *worker);
bool hgd_piece_resides_in(const struct hgd_piece *piece, const struct hgd_worker_process *worker);
void hgd_piece_lose_worker(struct hgd_piece *piece, const struct hgd_worker_process *worker);
/* Closes `fd`, and calls `done` once no worker has it, perhaps at once. */
void hgd_piece_destroy(struct hgd_piece *piece, bool is_host,
                       void (*done)(struct hgd_piece *piece));

/* Gives it an empty `swap_fd`, which counts in hgd_n_swap_bytes. Returns 0 or negative errno. */
int hgd_piece_open_swap(struct hgd_piece *piece);
/* If it has one. Its pages are freed on another thread, and count until then. */
void hgd_piece_close_swap(struct hgd_piece *piece);
/* Called, if it is set, whenever a device or the host has more room. */
extern void (*hgd_on_more_room)(void);

/* Whether device memory is on its way back from several workers. One knows only of its own part. */
bool hgd_pieces_are_being_freed(void);
/* Whether some that has been given back is still in a worker, whose kernels have to end first. */
bool hgd_pieces_await_unmapping(void);
