#include "daemon/supervisor/memory/piece.h"

#include "daemon/supervisor/base/machine.h"
#include "daemon/supervisor/memory/room.h"
#include "daemon/supervisor/state/state.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#define PIECES_PER_DEVICE 128
/* Where unmapping waits for kernels, one that takes longer may take for ever. */
#define PROMPT_DESTROY_MS 100

struct hgd_residence {
    struct hgd_piece *piece;
    struct hgd_worker_process *worker;
    struct hgd_worker_request destroy;
    bool is_on_device;
    bool is_spread; /* Several workers are destroying this device memory. */
    LIST_ENTRY(hgd_residence) link;
};

void (*hgd_on_more_room)(void);
static size_t n_device_destroys, n_spread_destroys;
static uint64_t spread_ms; /* When the last of those began. */

uint64_t hgd_piece_max_bytes(uint32_t device)
{
    return hgd_align_up(hgd_machine_device_bytes(device) / PIECES_PER_DEVICE, HGD_GRAIN);
}

static struct hgd_residence *residence_in(const struct hgd_piece *piece,
                                          const struct hgd_worker_process *worker)
{
    struct hgd_residence *residence = LIST_FIRST(&piece->residences);
    while (residence && residence->worker != worker)
        residence = LIST_NEXT(residence, link);
    return residence;
}

bool hgd_piece_resides_in(const struct hgd_piece *piece, const struct hgd_worker_process *worker)
{
    return residence_in(piece, worker);
}

bool hgd_piece_add_residence(struct hgd_piece *piece, struct hgd_worker_process *worker)
{
    if (residence_in(piece, worker))
        return true;
    struct hgd_residence *residence = malloc(sizeof *residence);
    if (!residence)
        return false;
    *residence = (struct hgd_residence){ .piece = piece, .worker = worker };
    LIST_INSERT_HEAD(&piece->residences, residence, link);
    hgd_state_put(HGD_STATE_KEY(RESIDENCE, piece->id, (uint64_t)worker->pid), NULL, NULL);
    return true;
}

static void residence_free(struct hgd_residence *residence)
{
    hgd_state_remove(
        HGD_STATE_KEY(RESIDENCE, residence->piece->id, (uint64_t)residence->worker->pid));
    LIST_REMOVE(residence, link);
    free(residence);
}

void hgd_piece_lose_worker(struct hgd_piece *piece, const struct hgd_worker_process *worker)
{
    struct hgd_residence *residence = residence_in(piece, worker);
    if (residence && !residence->destroy.is_pending)
        residence_free(residence);
}

static void note_more_room(void)
{
    if (hgd_on_more_room)
        hgd_on_more_room();
}

static void end_if_destroyed(struct hgd_piece *piece)
{
    if (!LIST_EMPTY(&piece->residences))
        return;
    hgd_charge_refund(&piece->room);
    piece->destroyed(piece);
    note_more_room();
}

static void on_destroyed(struct hgd_worker_request *request, const Hgd__WorkerResponse *response,
                         struct hgd_fds *fds)
{
    (void)response, (void)fds;
    struct hgd_residence *residence = HGD_CONTAINER(request, struct hgd_residence, destroy);
    struct hgd_piece *piece = residence->piece;
    n_device_destroys -= residence->is_on_device;
    n_spread_destroys -= residence->is_spread;
    residence_free(residence);
    end_if_destroyed(piece);
}

void hgd_piece_destroy(struct hgd_piece *piece, bool is_host, void (*done)(struct hgd_piece *piece))
{
    hgd_state_close(piece->fd);
    piece->fd = -1;
    piece->destroyed = done;
    struct hgd_residence *residence;
    LIST_FOREACH(residence, &piece->residences, link) {
        residence->is_on_device = !is_host;
        residence->is_spread = !is_host && LIST_NEXT(LIST_FIRST(&piece->residences), link);
        n_device_destroys += residence->is_on_device;
        n_spread_destroys += residence->is_spread;
        spread_ms = residence->is_spread ? uv_now(uv_default_loop()) : spread_ms;
        hgd_worker_request_init(&residence->destroy, HGD__WORKER_REQUEST__KIND_DESTROY, 0)
            ->destroy = piece->id;
        hgd_worker_process_send(residence->worker, &residence->destroy, on_destroyed);
    }
    end_if_destroyed(piece);
}

int hgd_piece_open_swap(struct hgd_piece *piece)
{
    int fd = hgd_sealed_memfd("hipgraph-swap", piece->n_bytes);
    if (fd < 0)
        return -errno;
    piece->swap_fd = fd;
    hgd_n_swap_bytes += piece->n_bytes;
    return 0;
}

struct closing {
    uv_fs_t request;
    uint64_t n_bytes;
};

static void on_closed(uv_fs_t *request)
{
    hgd_n_swap_bytes -= ((struct closing *)request)->n_bytes;
    uv_fs_req_cleanup(request);
    free(request);
    note_more_room();
}

static void close_aside(int fd, uint64_t n_bytes)
{
    struct closing *closing = malloc(sizeof *closing);
    if (closing) {
        closing->n_bytes = n_bytes;
        uv_fs_close(uv_default_loop(), &closing->request, fd, on_closed);
    } else {
        close(fd);
        hgd_n_swap_bytes -= n_bytes;
    }
}

void hgd_piece_close_swap(struct hgd_piece *piece)
{
    if (piece->swap_fd >= 0)
        hgd_state_defer(close_aside, piece->swap_fd, piece->n_bytes);
    piece->swap_fd = -1;
}

bool hgd_pieces_are_being_freed(void)
{
    return n_spread_destroys > 0 &&
           (!hgd_machine->unmap_waits || uv_now(uv_default_loop()) < spread_ms + PROMPT_DESTROY_MS);
}

bool hgd_pieces_await_unmapping(void)
{
    return n_device_destroys > 0 && hgd_machine->unmap_waits;
}
