/* Device or host memory, as a client has asked for it. Its addresses go back to the allocator only
 * after each worker has destroyed it. */
#pragma once

#include "daemon/supervisor/memory/address_allocator.h"
#include "daemon/supervisor/memory/piece.h"
#include "daemon/supervisor/tenant/program_memory.h"

#include <hip/hip_runtime_api.h>

#define HGD_IPC_KEY_BYTES 16

struct hgd_allocation {
    uint64_t id;
    struct hgd_tenant *tenant;
    struct hgd_charge charge;
    struct hgd_program_charge own_charge;
    struct hgd_charge leaving; /* From its last reference until each worker has destroyed it. */
    struct hgd_address_allocator *allocator;
    uint32_t device;
    uint64_t n_bytes;
    bool is_host, is_placed, is_shared, is_in_own_arena, is_event_page;
    bool exists; /* A worker has made all of it. */
    /* A supervisor crashed while a worker was making it. That may have it mapped, so it keeps a
     * reference for as long as the worker lasts. */
    bool is_abandoned;
    bool is_in_worker;      /* Some piece has no descriptor. */
    uint64_t offset;        /* Of host memory, in its descriptor. */
    uint64_t address;       /* Where every client has it, or 0 if each maps it for itself. */
    struct hgd_range taken; /* Of the arena. The driver may have chosen another address. */
    uint8_t ipc_key[HGD_IPC_KEY_BYTES];
    size_t n_refs; /* Each client's handle, each mapping, and each copy to or from swap. */
    uint64_t n_swapped_bytes;
    uint64_t exporter; /* The client that it is swapped with while only a descriptor holds it. */
    /* swap/group.c's: one of the clients that have it, and the next allocation of their group. */
    struct hgd_client *holder;
    struct hgd_allocation *next_in_group;
    LIST_ENTRY(hgd_allocation) link;
    size_t n_pieces, n_pieces_left;
    struct hgd_piece pieces[]; /* All but the last are of one size. */
};

LIST_HEAD(hgd_allocation_list, hgd_allocation);
extern struct hgd_allocation_list hgd_allocations;

/* Checks `args`, charges the client's tenant, and may take a descriptor. The caller gets one
 * reference, and is to ask the worker to create the memory. */
hipError_t hgd_allocation_new(struct hgd_client_info *client,
                              struct hgd_address_allocator *allocator,
                              const Hgd__CreateMemory *args, struct hgd_fds *fds,
                              struct hgd_allocation **out);
void hgd_allocation_unref(struct hgd_allocation *allocation);

/* In this order. The first gives one reference, or NULL; `maker` is NULL if that has gone. The
 * second takes the descriptor. The third is for when this daemon has taken over, and drops the
 * reference. */
struct hgd_allocation *hgd_allocation_restore(uint64_t id, const Hgd__AllocationState *state,
                                              struct hgd_address_allocator *allocator,
                                              struct hgd_client_info *maker);
void hgd_allocation_restore_piece(struct hgd_piece *piece, bool is_out, struct hgd_fds *fds);
void hgd_allocation_go_on(struct hgd_allocation *allocation);

/* Fills in a request for `worker` to map one piece for a client, making it if it does not exist.
 * `range` is for the whole allocation, or its start. With address 0, placed memory stays unmapped.
 * A worker has no use for host memory's `device` but to reach its driver, so any will do that is
 * open. False if memory ran out. */
bool hgd_allocation_prepare_map(struct hgd_allocation *allocation, size_t index,
                                struct hgd_worker_process *worker, uint64_t client, uint32_t device,
                                struct hgd_range range, struct hgd_worker_request *request);
/* Once a worker has made a new piece. May take a descriptor. */
void hgd_allocation_note_created(struct hgd_piece *piece, const Hgd__WorkerResponse *response,
                                 struct hgd_fds *fds);
/* Keeps the counts of room and of swapped memory. */
void hgd_allocation_set_state(struct hgd_piece *piece, enum hgd_piece_state state);
/* For one that is in its swap file: takes it from every worker. */
void hgd_allocation_leave_device(struct hgd_piece *piece);
/* Whether no piece is swapped, or on its way there or back. */
bool hgd_allocation_is_resident(const struct hgd_allocation *allocation);
/* For one that is wholly swapped. */
void hgd_allocation_set_device(struct hgd_allocation *allocation, uint32_t device);
/* Whether another worker can have it at its address. */
bool hgd_allocation_can_move(const struct hgd_allocation *allocation);
/* Whether it can be had in that worker at all. */
bool hgd_allocation_is_within_reach(const struct hgd_allocation *allocation,
                                    const struct hgd_worker_process *worker);

/* Gives it an `ipc_key`, unless it has one. False if memory ran out. */
bool hgd_allocation_share(struct hgd_allocation *allocation);
/* NULL unless that tenant has one with this key. */
struct hgd_allocation *hgd_allocation_find_shared(ProtobufCBinaryData key,
                                                  const struct hgd_tenant *tenant);

/* The size of all memory that exists on a device, or on the host. */
uint64_t hgd_allocations_on_device(uint32_t device);
uint64_t hgd_allocations_on_host(void);
/* What a lost worker had lives on in its descriptors, if it has any. */
void hgd_allocations_lose_worker(const struct hgd_worker_process *worker);
