#include "daemon/supervisor/memory/allocation.h"

#include "common/file_limit.h"
#include "daemon/supervisor/base/machine.h"
#include "daemon/supervisor/memory/room.h"
#include "daemon/supervisor/state/state.h"
#include "daemon/supervisor/tenant/descriptors.h"
#include "daemon/supervisor/tenant/quota.h"
#include "daemon/supervisor/tenant/tenant_state.h"
#include "daemon/supervisor/worker/spare_worker.h"
#include "proto/event_page.h"

#include <fcntl.h>
#include <search.h>
#include <sodium.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

struct hgd_allocation_list hgd_allocations;
static void *shared; /* A tree of tsearch's. */
static uint64_t n_made;

/* By tenant first, so that the time of a search says nothing of another tenant's keys. */
static int compare_keys(const void *left, const void *right)
{
    const struct hgd_allocation *a = left, *b = right;
    if (a->tenant != b->tenant)
        return hgd_address(a->tenant) < hgd_address(b->tenant) ? -1 : 1;
    return sodium_compare(a->ipc_key, b->ipc_key, HGD_IPC_KEY_BYTES);
}

static bool is_swapped(enum hgd_piece_state state)
{
    return state >= HGD_PIECE_LEAVING;
}

static void count_swapped(struct hgd_allocation *allocation, uint64_t n_more_bytes)
{
    allocation->n_swapped_bytes += n_more_bytes;
    allocation->tenant->devices[allocation->device].n_swapped_bytes += n_more_bytes;
}

static void save(const struct hgd_allocation *allocation)
{
    Hgd__AllocationState state = {
        .base = PROTOBUF_C_MESSAGE_INIT(&hgd__allocation_state__descriptor),
        .client = hgd_address_allocator_id(allocation->allocator),
        .tenant = allocation->tenant->row,
        .device = allocation->device,
        .n_bytes = allocation->n_bytes,
        .n_piece_bytes = allocation->pieces->n_bytes,
        .is_host = allocation->is_host,
        .is_placed = allocation->is_placed,
        .is_in_own_arena = allocation->is_in_own_arena,
        .is_event_page = allocation->is_event_page,
        .exists = allocation->exists,
        .is_in_worker = allocation->is_in_worker,
        .offset = allocation->offset,
        .address = allocation->address,
        .taken_address = allocation->taken.address,
        .ipc_key = { allocation->is_shared ? HGD_IPC_KEY_BYTES : 0,
                     (uint8_t *)allocation->ipc_key },
    };
    hgd_state_put(HGD_STATE_KEY(ALLOCATION, allocation->id, 0), &state.base, NULL);
}

void hgd_allocation_set_state(struct hgd_piece *piece, enum hgd_piece_state state)
{
    struct hgd_allocation *allocation = piece->allocation;
    struct hgd_room *room = &hgd_rooms[allocation->device];
    uint64_t *const totals[] = {
        [HGD_PIECE_NEW] = &room->n_coming_bytes,
        [HGD_PIECE_RESIDENT] = &room->n_resident_bytes,
        [HGD_PIECE_SAVING] = &room->n_resident_bytes,
        [HGD_PIECE_LEAVING] = &room->n_leaving_bytes,
        [HGD_PIECE_SWAPPED] = &room->n_swapped_bytes,
        [HGD_PIECE_LOADING] = &room->n_coming_bytes,
    };
    hgd_charge_refund(&piece->room);
    if (!allocation->is_host)
        (void)hgd_charge_add(&piece->room, totals[state], HGD_UNLIMITED, piece->n_bytes);
    count_swapped(allocation,
                  piece->n_bytes * is_swapped(state) - piece->n_bytes * is_swapped(piece->state));
    piece->state = state;
    if (state != HGD_PIECE_NEW)
        hgd_state_put_number(HGD_STATE_KEY(PIECE, piece->id, 0), is_swapped(state),
                             is_swapped(state) ? piece->swap_fd : piece->fd);
}

static void on_left(struct hgd_piece *piece)
{
    hgd_allocation_set_state(piece, HGD_PIECE_SWAPPED);
    hgd_allocation_unref(piece->allocation);
}

void hgd_allocation_leave_device(struct hgd_piece *piece)
{
    piece->allocation->n_refs++;
    hgd_allocation_set_state(piece, HGD_PIECE_LEAVING);
    hgd_piece_destroy(piece, false, on_left);
}

static void on_destroyed(struct hgd_piece *piece)
{
    struct hgd_allocation *allocation = piece->allocation;
    if (--allocation->n_pieces_left > 0)
        return;
    hgd_charge_refund(&allocation->leaving);
    hgd_address_allocator_give(allocation->allocator, &allocation->taken);
    hgd_address_allocator_unref(allocation->allocator);
    LIST_REMOVE(allocation, link);
    free(allocation);
}

void hgd_allocation_unref(struct hgd_allocation *allocation)
{
    if (--allocation->n_refs > 0)
        return;
    hgd_state_remove(HGD_STATE_KEY(ALLOCATION, allocation->id, 0));
    if (allocation->is_shared)
        tdelete(allocation, &shared, compare_keys);
    allocation->tenant->n_descriptors -= allocation->n_pieces;
    hgd_charge_refund(&allocation->charge);
    hgd_program_charge_refund(&allocation->own_charge);
    if (hgd_machine->unmap_waits && !allocation->is_host && allocation->exists)
        (void)hgd_charge_add(&allocation->leaving,
                             &allocation->tenant->devices[allocation->device].n_leaving_bytes,
                             HGD_UNLIMITED, allocation->n_bytes - allocation->n_swapped_bytes);
    count_swapped(allocation, -allocation->n_swapped_bytes);
    /* The last may free them all. */
    for (size_t i = 0, n = allocation->n_pieces; i < n; i++) {
        struct hgd_piece *piece = &allocation->pieces[i];
        if (piece->state == HGD_PIECE_RESIDENT)
            hgd_charge_move(&piece->room, &hgd_rooms[allocation->device].n_leaving_bytes);
        else
            hgd_charge_refund(&piece->room);
        hgd_state_remove(HGD_STATE_KEY(PIECE, piece->id, 0));
        hgd_piece_close_swap(piece);
        hgd_piece_destroy(piece, allocation->is_host, on_destroyed);
    }
}

/* A file that shrinks later faults the worker, as a kernel of the client's could. Its file system
 * may be a slow one, so this takes what is cached. */
static bool is_in_file(int fd, uint64_t offset, uint64_t n_bytes, uint64_t page)
{
    struct statx file;
    return statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_TYPE | STATX_SIZE, &file) == 0 &&
           S_ISREG(file.stx_mode) && offset % page == 0 &&
           hgd_range_holds(&(struct hgd_range){ 0, hgd_align_up(file.stx_size, page) }, offset,
                           n_bytes);
}

static hipError_t check(const Hgd__CreateMemory *args, const struct hgd_fds *fds, bool is_placed)
{
    uint64_t page = (uint64_t)sysconf(_SC_PAGESIZE);
    if (args->n_bytes == 0 || args->n_bytes % (args->host ? page : HGD_GRAIN))
        return hipErrorInvalidValue;
    /* The supervisor writes there, so it cannot be a file that might shrink. */
    if (args->event_page &&
        (!args->host || fds->n > 0 || args->n_bytes < sizeof(struct hgd_event_page)))
        return hipErrorInvalidValue;
    if (args->unmapped && !is_placed)
        return hipErrorNotSupported;
    uint64_t most = args->host ? page * (uint64_t)sysconf(_SC_PHYS_PAGES)
                               : hgd_machine_device_bytes(args->device);
    return args->n_bytes <= most ? hipSuccess : hipErrorOutOfMemory;
}

/* Gets the descriptor and the addresses that it needs beforehand. */
static hipError_t provide(struct hgd_allocation *allocation, struct hgd_client_info *client,
                          const Hgd__CreateMemory *args, struct hgd_fds *fds)
{
    uint64_t page = (uint64_t)sysconf(_SC_PAGESIZE);
    if (args->host && fds->n > 0) {
        if (!is_in_file(fds->fd[0], args->offset, args->n_bytes, page))
            return hipErrorInvalidValue;
        allocation->offset = args->offset;
        allocation->pieces->fd = fds->fd[0];
        fds->fd[0] = -1;
    } else if (args->host && !hgd_file_limit_allows(args->n_bytes)) {
        hgd_quota_refuse(client, HGD_LIMIT_PINNED,
                         "that much pinned memory is over the daemon's limit on file size "
                         "(ulimit -f)");
        return hipErrorOutOfMemory;
    } else if (args->host &&
               (allocation->pieces->fd = hgd_sealed_memfd("hipgraph-host", args->n_bytes)) < 0) {
        return hipErrorOutOfMemory;
    }
    if (args->unmapped || !(args->host || allocation->is_placed))
        return hipSuccess;
    bool has_room =
        args->host ? hgd_address_allocator_take(allocation->allocator, HGD_FOR_HOST, args->n_bytes,
                                                page, args->hint, &allocation->taken)
                   : hgd_address_allocator_take(allocation->allocator, HGD_FOR_DEVICE,
                                                args->n_bytes, HGD_GRAIN, 0, &allocation->taken);
    return has_room ? hipSuccess : hipErrorOutOfMemory;
}

static size_t count_pieces(uint64_t n_bytes, uint64_t n_piece_bytes)
{
    return (n_bytes - 1) / n_piece_bytes + 1;
}

/* With one reference, and new pieces whose ids follow from its own. NULL if memory ran out. */
static struct hgd_allocation *make(const struct hgd_allocation *draft, uint64_t n_piece_bytes)
{
    size_t n_pieces = count_pieces(draft->n_bytes, n_piece_bytes);
    struct hgd_allocation *allocation =
        malloc(sizeof *allocation + n_pieces * sizeof *allocation->pieces);
    if (!allocation)
        return NULL;
    *allocation = *draft;
    allocation->n_refs = 1;
    allocation->n_pieces = allocation->n_pieces_left = n_pieces;
    hgd_address_allocator_ref(allocation->allocator);
    for (size_t i = 0; i < n_pieces; i++) {
        allocation->pieces[i] = (struct hgd_piece){
            .allocation = allocation,
            .id = draft->id + i,
            .n_bytes = HGD_MIN(n_piece_bytes, draft->n_bytes - i * n_piece_bytes),
            .fd = -1,
            .swap_fd = -1,
        };
        hgd_allocation_set_state(&allocation->pieces[i], HGD_PIECE_NEW);
    }
    LIST_INSERT_HEAD(&hgd_allocations, allocation, link);
    allocation->tenant->n_descriptors += n_pieces;
    return allocation;
}

static bool charge(struct hgd_allocation *allocation, struct hgd_client_info *client)
{
    return hgd_quota_take(&allocation->charge, client,
                          allocation->is_host ? HGD_LIMIT_PINNED : HGD_LIMIT_MEMORY,
                          allocation->device, allocation->n_bytes) &&
           (allocation->is_host ||
            hgd_program_charge_take(&allocation->own_charge, client, allocation->device,
                                    allocation->n_bytes));
}

hipError_t hgd_allocation_new(struct hgd_client_info *client,
                              struct hgd_address_allocator *allocator,
                              const Hgd__CreateMemory *args, struct hgd_fds *fds,
                              struct hgd_allocation **out)
{
    bool is_placed = !args->host && hgd_machine->devices[args->device]->places_memory;
    hipError_t err = check(args, fds, is_placed);
    if (err)
        return err;
    uint64_t n_piece_bytes = is_placed ? hgd_piece_max_bytes(args->device) : args->n_bytes;
    struct hgd_allocation draft = {
        .id = HGD_GENERATION_BASE + n_made + 1,
        .is_in_own_arena = client->has_own_arena,
        .tenant = client->tenant,
        .allocator = allocator,
        .device = args->device,
        .n_bytes = args->n_bytes,
        .is_host = args->host,
        .is_event_page = args->event_page,
        .is_placed = is_placed,
    };
    struct hgd_allocation *allocation =
        hgd_descriptors_afford(client, HGD_LIMIT_HANDLES,
                               count_pieces(args->n_bytes, n_piece_bytes))
            ? make(&draft, n_piece_bytes)
            : NULL;
    if (!allocation)
        return hipErrorOutOfMemory;
    n_made += allocation->n_pieces;

    err = provide(allocation, client, args, fds)
              ?: charge(allocation, client) ? hipSuccess
                                            : hipErrorOutOfMemory;
    if (err) {
        hgd_allocation_unref(allocation);
        return err;
    }
    save(allocation);
    *out = allocation;
    return hipSuccess;
}

struct hgd_allocation *hgd_allocation_restore(uint64_t id, const Hgd__AllocationState *state,
                                              struct hgd_address_allocator *allocator,
                                              struct hgd_client_info *maker)
{
    struct hgd_allocation draft = {
        .id = id,
        .tenant = hgd_tenant_at(state->tenant),
        .allocator = allocator,
        .device = state->device,
        .n_bytes = state->n_bytes,
        .is_host = state->is_host,
        .is_placed = state->is_placed,
        .is_in_own_arena = state->is_in_own_arena,
        .is_event_page = state->is_event_page,
        .exists = state->exists,
        .is_in_worker = state->is_in_worker,
        .offset = state->offset,
        .address = state->address,
    };
    struct hgd_allocation *allocation =
        draft.tenant && allocator && draft.device < hgd_machine->n_devices && state->n_piece_bytes
            ? make(&draft, state->n_piece_bytes)
            : NULL;
    if (!allocation ||
        !charge(allocation, maker ?: &(struct hgd_client_info){ .tenant = draft.tenant }) ||
        (state->taken_address &&
         !hgd_address_allocator_take(allocator, draft.is_host ? HGD_FOR_HOST : HGD_FOR_DEVICE,
                                     draft.n_bytes, 1, state->taken_address, &allocation->taken)))
        return NULL;
    if (state->ipc_key.len == HGD_IPC_KEY_BYTES) {
        memcpy(allocation->ipc_key, state->ipc_key.data, HGD_IPC_KEY_BYTES);
        if (!(allocation->is_shared = tsearch(allocation, &shared, compare_keys)))
            return NULL;
    }
    save(allocation);
    return allocation;
}

void hgd_allocation_restore_piece(struct hgd_piece *piece, bool is_out, struct hgd_fds *fds)
{
    *(is_out ? &piece->swap_fd : &piece->fd) = fds->n > 0 ? fds->fd[0] : -1;
    fds->n = 0;
    hgd_n_swap_bytes += is_out ? piece->n_bytes : 0;
    hgd_allocation_set_state(piece, is_out ? HGD_PIECE_SWAPPED : HGD_PIECE_RESIDENT);
}

static bool is_anywhere(const struct hgd_allocation *allocation)
{
    return !LIST_EMPTY(&allocation->pieces->residences);
}

void hgd_allocation_go_on(struct hgd_allocation *allocation)
{
    for (size_t i = 0; i < allocation->n_pieces; i++)
        if (is_swapped(allocation->pieces[i].state))
            hgd_allocation_leave_device(&allocation->pieces[i]);
    allocation->is_abandoned = !allocation->exists && is_anywhere(allocation);
    if (!allocation->is_abandoned) {
        hgd_allocation_unref(allocation);
        return;
    }
    /* Its client asks again, and pays for that. */
    hgd_charge_refund(&allocation->charge);
    hgd_program_charge_refund(&allocation->own_charge);
}

void hgd_allocation_note_created(struct hgd_piece *piece, const Hgd__WorkerResponse *response,
                                 struct hgd_fds *fds)
{
    struct hgd_allocation *allocation = piece->allocation;
    if (allocation->is_placed && fds->n > 0) {
        piece->fd = fds->fd[0];
        fds->fd[0] = -1;
    }
    allocation->is_in_worker |= piece->fd < 0;
    hgd_allocation_set_state(piece, HGD_PIECE_RESIDENT);
    allocation->exists = piece == &allocation->pieces[allocation->n_pieces - 1];
    if (!allocation->exists)
        return;
    allocation->address = allocation->is_placed ? allocation->taken.address : response->address;
    save(allocation);
}

bool hgd_allocation_prepare_map(struct hgd_allocation *allocation, size_t index,
                                struct hgd_worker_process *worker, uint64_t client, uint32_t device,
                                struct hgd_range range, struct hgd_worker_request *request)
{
    struct hgd_piece *piece = &allocation->pieces[index];
    if (!hgd_piece_add_residence(piece, worker))
        return false;
    uint64_t start = index * allocation->pieces->n_bytes;
    Hgd__Map *map = hgd_worker_request_init(request, HGD__WORKER_REQUEST__KIND_MAP, client)->map;
    map->memory = piece->id;
    map->device = allocation->is_host ? device : allocation->device;
    map->n_bytes = piece->n_bytes;
    map->host = allocation->is_host;
    map->address = range.address ? range.address + start : 0;
    map->n_mapped_bytes = HGD_MIN(range.n_bytes - start, piece->n_bytes);
    map->offset = allocation->offset;
    map->is_new = piece->state == HGD_PIECE_NEW;
    /* With the later pieces, so that none is made unless all fit. */
    if (map->is_new && !map->host)
        map->n_headroom_bytes = hgd_spare_worker_headroom(allocation->device) +
                                (allocation->n_bytes - start - piece->n_bytes);
    request->fds = (struct hgd_fds){ { piece->fd }, piece->fd >= 0 };
    return true;
}

bool hgd_allocation_is_resident(const struct hgd_allocation *allocation)
{
    for (size_t i = 0; i < allocation->n_pieces; i++)
        if (allocation->pieces[i].state > HGD_PIECE_RESIDENT)
            return false;
    return true;
}

void hgd_allocation_set_device(struct hgd_allocation *allocation, uint32_t device)
{
    count_swapped(allocation, -allocation->n_bytes);
    allocation->device = device;
    count_swapped(allocation, allocation->n_bytes);
    for (size_t i = 0; i < allocation->n_pieces; i++)
        hgd_allocation_set_state(&allocation->pieces[i], HGD_PIECE_SWAPPED);
    hgd_charge_move(&allocation->charge, &allocation->tenant->devices[device].n_bytes);
    hgd_program_charge_move(&allocation->own_charge, device);
    save(allocation);
}

bool hgd_allocation_can_move(const struct hgd_allocation *allocation)
{
    return !allocation->exists ||
           (!allocation->is_in_worker && allocation->address == allocation->taken.address);
}

bool hgd_allocation_is_within_reach(const struct hgd_allocation *allocation,
                                    const struct hgd_worker_process *worker)
{
    return hgd_allocation_can_move(allocation) || hgd_piece_resides_in(allocation->pieces, worker);
}

bool hgd_allocation_share(struct hgd_allocation *allocation)
{
    if (!allocation->is_shared) {
        randombytes_buf(allocation->ipc_key, HGD_IPC_KEY_BYTES);
        allocation->is_shared = tsearch(allocation, &shared, compare_keys);
        save(allocation);
    }
    return allocation->is_shared;
}

struct hgd_allocation *hgd_allocation_find_shared(ProtobufCBinaryData key,
                                                  const struct hgd_tenant *tenant)
{
    if (key.len != HGD_IPC_KEY_BYTES)
        return NULL;
    struct hgd_allocation wanted = { .tenant = (struct hgd_tenant *)tenant };
    memcpy(wanted.ipc_key, key.data, HGD_IPC_KEY_BYTES);
    void **found = (void **)tfind(&wanted, &shared, compare_keys);
    return found ? *found : NULL;
}

static uint64_t total(bool is_host, uint32_t device)
{
    uint64_t n_bytes = 0;
    const struct hgd_allocation *allocation;
    LIST_FOREACH(allocation, &hgd_allocations, link)
        if (allocation->exists && allocation->is_host == is_host &&
            (is_host || allocation->device == device))
            n_bytes += allocation->n_bytes - allocation->n_swapped_bytes;
    return n_bytes;
}

uint64_t hgd_allocations_on_device(uint32_t device)
{
    return total(false, device);
}

uint64_t hgd_allocations_on_host(void)
{
    return total(true, 0);
}

void hgd_allocations_lose_worker(const struct hgd_worker_process *worker)
{
    for (struct hgd_allocation *allocation = LIST_FIRST(&hgd_allocations), *next; allocation;
         allocation = next) {
        next = LIST_NEXT(allocation, link);
        for (size_t i = 0; i < allocation->n_pieces; i++)
            hgd_piece_lose_worker(&allocation->pieces[i], worker);
        if (allocation->is_abandoned && !is_anywhere(allocation)) {
            allocation->is_abandoned = false;
            hgd_allocation_unref(allocation);
        }
    }
}
