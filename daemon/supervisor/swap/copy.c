#include "daemon/supervisor/swap/copy.h"

#include "daemon/supervisor/base/machine.h"
#include "daemon/supervisor/client/placement.h"
#include "daemon/supervisor/memory/room.h"
#include "daemon/supervisor/worker/spare_worker.h"

#include <stdlib.h>

/* Each way. Small pieces wait in the worker, which spares a decision for each. */
#define MAX_COPIES 256

struct copy {
    struct hgd_worker_request request;
    struct hgd_piece *piece;
    struct hgd_worker_process *worker;
    uint64_t for_client;
};

static hgd_copy_done_fn *on_done;
static struct way {
    size_t n_copies;
    uint64_t n_bytes;
} out, in;

void hgd_copies_init(hgd_copy_done_fn *done)
{
    on_done = done;
}

static void on_opened(struct hgd_worker_request *request, const Hgd__WorkerResponse *response,
                      struct hgd_fds *fds)
{
    (void)request, (void)fds;
    if (!response->error)
        on_done(0, HGD_COPY_DONE, NULL);
}

struct hgd_worker_process *hgd_copy_worker(struct hgd_client *client, uint64_t devices,
                                           bool *lacks_room)
{
    struct hgd_worker_process *worker = client->worker;
    if (client->migration.phase == HGD_MIGRATION_PARKED) {
        const char *why;
        worker = client->migration.destination;
        if (!worker || !hgd_worker_process_takes_work(worker)) {
            *lacks_room = hgd_worker_processes_lack_room();
            hgd_client_set_destination(client, NULL);
            hgd_client_set_destination(client, worker = hgd_placement_choose(client, &why));
        }
    }
    if (!worker || worker->is_lost || worker->is_killed)
        return NULL;
    uint64_t unopened = devices & ~worker->devices_opened;
    if (unopened && !worker->opening.is_pending) {
        hgd_worker_request_init(&worker->opening, HGD__WORKER_REQUEST__KIND_OPEN_DEVICE, 0)
            ->open_device = (uint32_t)__builtin_ctzll(unopened);
        hgd_worker_process_send(worker, &worker->opening, on_opened);
    }
    return unopened ? NULL : worker;
}

static void end(struct copy *copy, struct way *way, hipError_t err)
{
    enum hgd_copy_outcome outcome = HGD_COPY_FAILED;
    if (!err || copy->worker->is_lost)
        outcome = err ? HGD_COPY_INTERRUPTED : HGD_COPY_DONE;
    else if (err == hipErrorOutOfMemory && way == &in)
        outcome = HGD_COPY_NO_ROOM;
    way->n_copies--;
    way->n_bytes -= copy->request.swap.n_bytes;
    on_done(copy->for_client, outcome, "a copy between the device and the host has failed");
    free(copy);
}

static void on_saved(struct hgd_worker_request *request, const Hgd__WorkerResponse *response,
                     struct hgd_fds *fds)
{
    (void)fds;
    struct copy *copy = (struct copy *)request;
    struct hgd_piece *piece = copy->piece;
    if (response->error) {
        hgd_allocation_set_state(piece, HGD_PIECE_RESIDENT);
        hgd_piece_close_swap(piece);
    } else {
        hgd_allocation_leave_device(piece);
    }
    hgd_allocation_unref(piece->allocation);
    end(copy, &out, response->error);
}

static void on_loaded(struct hgd_worker_request *request, const Hgd__WorkerResponse *response,
                      struct hgd_fds *fds)
{
    struct copy *copy = (struct copy *)request;
    struct hgd_piece *piece = copy->piece;
    hipError_t err = response->error ?: fds->n == 0 ? hipErrorOperatingSystem : hipSuccess;
    if (!err) {
        piece->fd = fds->fd[0];
        fds->fd[0] = -1;
        hgd_piece_close_swap(piece);
    }
    hgd_allocation_set_state(piece, err ? HGD_PIECE_SWAPPED : HGD_PIECE_RESIDENT);
    hgd_allocation_unref(piece->allocation);
    end(copy, &in, err);
}

/* NULL if it has to wait. */
static struct copy *copy_new(struct hgd_piece *piece, const struct way *way, uint64_t for_client)
{
    struct hgd_allocation *allocation = piece->allocation;
    if (way->n_copies == MAX_COPIES ||
        way->n_bytes >= HGD_MAX_SWAP_COPIES * hgd_piece_max_bytes(allocation->device))
        return NULL;
    struct hgd_worker_process *worker =
        hgd_copy_worker(allocation->holder, UINT64_C(1) << allocation->device, &(bool){ false });
    struct copy *copy = worker ? malloc(sizeof *copy) : NULL;
    if (copy)
        *copy = (struct copy){ .piece = piece, .worker = worker, .for_client = for_client };
    return copy;
}

static void start(struct copy *copy, struct way *way)
{
    struct hgd_piece *piece = copy->piece;
    bool loads = way == &in;
    Hgd__Swap *message =
        hgd_worker_request_init(&copy->request, HGD__WORKER_REQUEST__KIND_SWAP, 0)->swap;
    message->device = piece->allocation->device;
    message->n_bytes = piece->n_bytes;
    message->loads = loads;
    copy->request.fds = (struct hgd_fds){ { piece->swap_fd, piece->fd }, loads ? 1 : 2 };
    way->n_copies++;
    way->n_bytes += piece->n_bytes;
    piece->allocation->n_refs++;
    hgd_allocation_set_state(piece, loads ? HGD_PIECE_LOADING : HGD_PIECE_SAVING);
    hgd_worker_process_send(copy->worker, &copy->request, loads ? on_loaded : on_saved);
}

/* The limit may have been lowered, or other processes may have taken some of the device. Then those
 * that are out still come back, in exchange for one piece at a time. */
static bool is_within_limit(const struct hgd_piece *piece)
{
    if (hgd_n_swap_bytes + piece->n_bytes <= hgd_swap_limit())
        return true;
    uint32_t device = piece->allocation->device;
    uint64_t n_settled = 0, n_enough = 2 * hgd_piece_max_bytes(device);
    for (uint32_t i = 0; i < hgd_machine->n_devices; i++)
        n_settled += hgd_rooms[i].n_swapped_bytes;
    n_enough += hgd_machine->is_native ? 0 : HGD_CONTEXT_BYTES;
    return out.n_copies + in.n_copies == 0 && hgd_n_swap_bytes == n_settled &&
           hgd_rooms[device].n_leaving_bytes == 0 && hgd_room_free(device) < (int64_t)n_enough;
}

bool hgd_copy_out(struct hgd_piece *piece, uint64_t for_client)
{
    struct copy *copy = is_within_limit(piece) ? copy_new(piece, &out, for_client) : NULL;
    if (!copy)
        return false;
    if (!hgd_host_has_room(out.n_bytes + piece->n_bytes) || hgd_piece_open_swap(piece) < 0) {
        free(copy);
        on_done(for_client, HGD_COPY_FAILED, "the host has no memory for a swap file");
        return false;
    }
    start(copy, &out);
    return true;
}

bool hgd_copy_in(struct hgd_piece *piece, uint64_t for_client)
{
    struct copy *copy = copy_new(piece, &in, for_client);
    if (copy)
        start(copy, &in);
    return copy;
}
