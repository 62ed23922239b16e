/* What one client holds: reserved addresses, handles of allocations, and mappings of those into its
 * reservations. Each counts against its tenant's limits. These functions keep the records and check
 * the client's arguments; telling the worker is the caller's job. */
#pragma once

#include "daemon/supervisor/memory/allocation.h"

/* Device memory that the driver takes for a client. */
struct hgd_driver_memory {
    uint64_t variable_room, stack_bytes; /* The second is each thread's, or 0 for the default. */
    struct hgd_charge variable_charge, stack_charge;
};

struct hgd_client_memory {
    struct hgd_client_info *client;
    struct hgd_address_allocator *allocator; /* From its hello on. */
    struct hgd_ranges reservations, handles, mappings;
    /* The allocations that it holds with an address, and its mappings. */
    uint64_t n_device_bytes, n_host_bytes;
    struct hgd_driver_memory *of_driver; /* By device; or NULL. */
};

struct hgd_client_handle {
    struct hgd_range id; /* The allocation's, as a range of one. */
    struct hgd_allocation *allocation;
    struct hgd_charge charge;
};

struct hgd_client_mapping {
    struct hgd_range range;
    struct hgd_allocation *allocation;
    struct hgd_charge charge;
};

/* Frees all of it and drops the allocator, for a client that no worker has attached. */
void hgd_client_memory_clear(struct hgd_client_memory *memory);
/* Tells those who share its events that its pending records will never end. */
void hgd_client_memory_fail_records(const struct hgd_client_memory *memory);
/* Whether another worker can have all of it. */
bool hgd_client_memory_can_move(const struct hgd_client_memory *memory);

/* Its allocations: those that it has a handle of, and then for each other mapping that one's. */
struct hgd_held_cursor {
    uint64_t id, address;
};
struct hgd_allocation *hgd_client_memory_next(const struct hgd_client_memory *memory,
                                              struct hgd_held_cursor *cursor);
#define HGD_EACH_HELD(name, memory)                                                                \
    for (struct hgd_held_cursor name##_at = { 0 }; name##_at.id == 0;)                             \
        for (struct hgd_allocation * (name); ((name) = hgd_client_memory_next(memory, &name##_at));)
uint64_t hgd_client_memory_swapped_bytes(const struct hgd_client_memory *memory);

hipError_t hgd_client_memory_reserve(struct hgd_client_memory *memory, const Hgd__Reserve *args,
                                     bool is_charged, uint64_t *address);
hipError_t hgd_client_memory_unreserve(struct hgd_client_memory *memory, uint64_t address);

/* Each handle and each mapping has a reference to its allocation. */
hipError_t hgd_client_handle_add(struct hgd_client_memory *memory,
                                 struct hgd_allocation *allocation);
/* A handle or a mapping enters the daemon's state only once the client is told of it. */
void hgd_client_handle_save(const struct hgd_client_memory *memory, uint64_t id);
/* Counts an allocation that has got its address since it was added. */
void hgd_client_handle_count(struct hgd_client_memory *memory,
                             const struct hgd_client_handle *handle);
struct hgd_client_handle *hgd_client_handle_find(const struct hgd_client_memory *memory,
                                                 uint64_t id);
void hgd_client_handle_free(struct hgd_client_memory *memory, struct hgd_client_handle *handle);

hipError_t hgd_client_mapping_add(struct hgd_client_memory *memory, const Hgd__MapMemory *args,
                                  struct hgd_client_mapping **out);
/* The same without checks. NULL if a limit is met, or memory ran out. */
struct hgd_client_mapping *hgd_client_mapping_new(struct hgd_client_memory *memory,
                                                  struct hgd_allocation *allocation,
                                                  struct hgd_range range);
void hgd_client_mapping_save(const struct hgd_client_memory *memory,
                             const struct hgd_client_mapping *mapping);
/* The one that starts at `address`, or NULL. */
struct hgd_client_mapping *hgd_client_mapping_find(const struct hgd_client_memory *memory,
                                                   uint64_t address);
void hgd_client_mapping_free(struct hgd_client_memory *memory, struct hgd_client_mapping *mapping);

/* These set `of_driver`. The first only ever raises the room. A failure changes nothing. */
hipError_t hgd_client_memory_charge_variables(struct hgd_client_memory *memory,
                                              const Hgd__DeviceBytes *args);
hipError_t hgd_client_memory_charge_stack(struct hgd_client_memory *memory,
                                          const Hgd__DeviceBytes *args);
