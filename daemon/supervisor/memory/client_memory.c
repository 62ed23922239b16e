#include "daemon/supervisor/memory/client_memory.h"

#include "daemon/supervisor/base/machine.h"
#include "daemon/supervisor/state/state.h"
#include "daemon/supervisor/tenant/event_log.h"
#include "daemon/supervisor/tenant/quota.h"
#include "proto/event_page.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

struct reservation {
    struct hgd_range range;
    struct hgd_charge handle_charge, address_charge;
};

static bool affords_handle(struct hgd_client_memory *memory, struct hgd_charge *charge)
{
    return hgd_quota_take(charge, memory->client, HGD_LIMIT_HANDLES, 0, 1);
}

static bool is_in_grains(uint64_t n_bytes)
{
    return n_bytes > 0 && n_bytes % HGD_GRAIN == 0;
}

#define KEY(kind, memory, number) HGD_STATE_KEY(kind, (memory)->client->id, number)

static void save_range(struct hgd_state_key key, uint64_t n_bytes, uint64_t allocation,
                       bool is_charged)
{
    Hgd__RangeState state = HGD__RANGE_STATE__INIT;
    state.n_bytes = n_bytes;
    state.allocation = allocation;
    state.is_charged = is_charged;
    hgd_state_put(key, &state.base, NULL);
}

static void reservation_discard(struct hgd_client_memory *memory, struct reservation *reservation)
{
    hgd_address_allocator_unreserve(memory->allocator, &reservation->range);
    hgd_charge_refund(&reservation->handle_charge);
    hgd_charge_refund(&reservation->address_charge);
    free(reservation);
}

static void reservation_free(struct hgd_client_memory *memory, struct hgd_range *range)
{
    hgd_state_remove(KEY(RESERVATION, memory, range->address));
    hgd_ranges_remove(&memory->reservations, range);
    reservation_discard(memory, (struct reservation *)range);
}

hipError_t hgd_client_memory_reserve(struct hgd_client_memory *memory, const Hgd__Reserve *args,
                                     bool is_charged, uint64_t *address)
{
    if (!is_in_grains(args->n_bytes) || args->alignment & (args->alignment - 1))
        return hipErrorInvalidValue;
    struct reservation *made = calloc(1, sizeof *made);
    if (!made)
        return hipErrorOutOfMemory;
    bool is_paid = !is_charged || (affords_handle(memory, &made->handle_charge) &&
                                   hgd_quota_take(&made->address_charge, memory->client,
                                                  HGD_LIMIT_ADDRESSES, 0, args->n_bytes));
    if (!is_paid ||
        !hgd_address_allocator_take(memory->allocator, HGD_FOR_RESERVATION, args->n_bytes,
                                    HGD_MAX(args->alignment, HGD_GRAIN), args->hint,
                                    &made->range) ||
        hgd_ranges_add(&memory->reservations, &made->range) < 0) {
        reservation_discard(memory, made);
        return hipErrorOutOfMemory;
    }
    *address = made->range.address;
    save_range(KEY(RESERVATION, memory, *address), args->n_bytes, 0, is_charged);
    return hipSuccess;
}

hipError_t hgd_client_memory_unreserve(struct hgd_client_memory *memory, uint64_t address)
{
    struct hgd_range *range = hgd_ranges_find(&memory->reservations, address, 1);
    if (!range || range->address != address ||
        hgd_ranges_find(&memory->mappings, address, range->n_bytes))
        return hipErrorInvalidValue;
    reservation_free(memory, range);
    return hipSuccess;
}

static uint64_t *counter_of(struct hgd_client_memory *memory,
                            const struct hgd_allocation *allocation)
{
    return allocation->is_host ? &memory->n_host_bytes : &memory->n_device_bytes;
}

static uint64_t counted_bytes(const struct hgd_allocation *allocation)
{
    return allocation->address ? allocation->n_bytes : 0;
}

void hgd_client_handle_count(struct hgd_client_memory *memory,
                             const struct hgd_client_handle *handle)
{
    *counter_of(memory, handle->allocation) += counted_bytes(handle->allocation);
}

hipError_t hgd_client_handle_add(struct hgd_client_memory *memory,
                                 struct hgd_allocation *allocation)
{
    struct hgd_client_handle *handle = malloc(sizeof *handle);
    if (!handle)
        return hipErrorOutOfMemory;
    *handle = (struct hgd_client_handle){ .id = { allocation->id, 1 }, .allocation = allocation };
    if (!affords_handle(memory, &handle->charge) ||
        hgd_ranges_add(&memory->handles, &handle->id) < 0) {
        hgd_charge_refund(&handle->charge);
        free(handle);
        return hipErrorOutOfMemory;
    }
    allocation->n_refs++;
    hgd_client_handle_count(memory, handle);
    return hipSuccess;
}

void hgd_client_handle_save(const struct hgd_client_memory *memory, uint64_t id)
{
    hgd_state_put(KEY(HANDLE, memory, id), NULL, NULL);
}

struct hgd_client_handle *hgd_client_handle_find(const struct hgd_client_memory *memory,
                                                 uint64_t id)
{
    return (struct hgd_client_handle *)hgd_ranges_find(&memory->handles, id, 1);
}

void hgd_client_handle_free(struct hgd_client_memory *memory, struct hgd_client_handle *handle)
{
    hgd_state_remove(KEY(HANDLE, memory, handle->id.address));
    hgd_ranges_remove(&memory->handles, &handle->id);
    *counter_of(memory, handle->allocation) -= counted_bytes(handle->allocation);
    hgd_allocation_unref(handle->allocation);
    hgd_charge_refund(&handle->charge);
    free(handle);
}

struct hgd_client_mapping *hgd_client_mapping_new(struct hgd_client_memory *memory,
                                                  struct hgd_allocation *allocation,
                                                  struct hgd_range range)
{
    struct hgd_client_mapping *mapping = malloc(sizeof *mapping);
    if (!mapping)
        return NULL;
    *mapping = (struct hgd_client_mapping){ .range = { range.address, range.n_bytes },
                                            .allocation = allocation };
    if (!affords_handle(memory, &mapping->charge) ||
        hgd_ranges_add(&memory->mappings, &mapping->range) < 0) {
        hgd_charge_refund(&mapping->charge);
        free(mapping);
        return NULL;
    }
    allocation->n_refs++;
    memory->n_device_bytes += range.n_bytes;
    return mapping;
}

hipError_t hgd_client_mapping_add(struct hgd_client_memory *memory, const Hgd__MapMemory *args,
                                  struct hgd_client_mapping **out)
{
    const struct hgd_client_handle *handle = hgd_client_handle_find(memory, args->memory);
    const struct hgd_range *reservation = hgd_ranges_find(&memory->reservations, args->address, 1);
    if (!handle || !handle->allocation->is_placed || args->address % HGD_GRAIN ||
        !is_in_grains(args->n_bytes) || args->n_bytes > handle->allocation->n_bytes ||
        !reservation || !hgd_range_holds(reservation, args->address, args->n_bytes) ||
        hgd_ranges_find(&memory->mappings, args->address, args->n_bytes))
        return hipErrorInvalidValue;
    *out = hgd_client_mapping_new(memory, handle->allocation,
                                  (struct hgd_range){ args->address, args->n_bytes });
    return *out ? hipSuccess : hipErrorOutOfMemory;
}

void hgd_client_mapping_save(const struct hgd_client_memory *memory,
                             const struct hgd_client_mapping *mapping)
{
    save_range(KEY(MAPPING, memory, mapping->range.address), mapping->range.n_bytes,
               mapping->allocation->id, false);
}

struct hgd_client_mapping *hgd_client_mapping_find(const struct hgd_client_memory *memory,
                                                   uint64_t address)
{
    struct hgd_range *range = hgd_ranges_find(&memory->mappings, address, 1);
    return range && range->address == address ? (struct hgd_client_mapping *)range : NULL;
}

void hgd_client_mapping_free(struct hgd_client_memory *memory, struct hgd_client_mapping *mapping)
{
    hgd_state_remove(KEY(MAPPING, memory, mapping->range.address));
    hgd_ranges_remove(&memory->mappings, &mapping->range);
    memory->n_device_bytes -= mapping->range.n_bytes;
    hgd_allocation_unref(mapping->allocation);
    hgd_charge_refund(&mapping->charge);
    free(mapping);
}

/* Makes it a charge of `n_bytes` of the device's memory. */
static bool recharge(struct hgd_client_memory *memory, struct hgd_charge *charge, uint32_t device,
                     uint64_t n_bytes)
{
    if (n_bytes > charge->amount)
        return n_bytes <= hgd_machine_device_bytes(device) &&
               hgd_quota_take(charge, memory->client, HGD_LIMIT_MEMORY, device,
                              n_bytes - charge->amount);
    if (charge->total)
        *charge->total -= charge->amount - n_bytes;
    charge->amount = n_bytes;
    return true;
}

static struct hgd_driver_memory *driver_memory_on(struct hgd_client_memory *memory, uint32_t device)
{
    if (!memory->of_driver)
        memory->of_driver = calloc(hgd_machine->n_devices, sizeof *memory->of_driver);
    return memory->of_driver ? &memory->of_driver[device] : NULL;
}

hipError_t hgd_client_memory_charge_variables(struct hgd_client_memory *memory,
                                              const Hgd__DeviceBytes *args)
{
    struct hgd_driver_memory *own = driver_memory_on(memory, args->device);
    if (!own)
        return hipErrorOutOfMemory;
    uint64_t room = HGD_MAX(own->variable_room, args->n_bytes);
    if (room > HGD_FREE_VARIABLE_BYTES &&
        !recharge(memory, &own->variable_charge, args->device, room))
        return hipErrorOutOfMemory;
    own->variable_room = room;
    return hipSuccess;
}

hipError_t hgd_client_memory_charge_stack(struct hgd_client_memory *memory,
                                          const Hgd__DeviceBytes *args)
{
    struct hgd_driver_memory *own = driver_memory_on(memory, args->device);
    uint64_t n_threads = hgd_machine->devices[args->device]->n_stack_threads;
    if (!own || !recharge(memory, &own->stack_charge, args->device, args->n_bytes * n_threads))
        return hipErrorOutOfMemory;
    own->stack_bytes = args->n_bytes;
    return hipSuccess;
}

bool hgd_client_memory_can_move(const struct hgd_client_memory *memory)
{
    for (size_t i = 0; memory->of_driver && i < hgd_machine->n_devices; i++)
        if (memory->of_driver[i].variable_room > 0)
            return false;
    HGD_EACH_HELD(allocation, memory)
        if (!hgd_allocation_can_move(allocation))
            return false;
    return true;
}

struct hgd_allocation *hgd_client_memory_next(const struct hgd_client_memory *memory,
                                              struct hgd_held_cursor *cursor)
{
    const struct hgd_range *range = hgd_ranges_next(&memory->handles, cursor->id);
    cursor->id = range ? range->address + 1 : UINT64_MAX;
    if (range)
        return ((const struct hgd_client_handle *)range)->allocation;
    while ((range = hgd_ranges_next(&memory->mappings, cursor->address))) {
        struct hgd_allocation *allocation = ((const struct hgd_client_mapping *)range)->allocation;
        cursor->address = range->address + range->n_bytes;
        if (!hgd_client_handle_find(memory, allocation->id))
            return allocation;
    }
    return NULL;
}

uint64_t hgd_client_memory_swapped_bytes(const struct hgd_client_memory *memory)
{
    uint64_t n_bytes = 0;
    HGD_EACH_HELD(allocation, memory)
        n_bytes += allocation->n_swapped_bytes;
    return n_bytes;
}

void hgd_client_memory_fail_records(const struct hgd_client_memory *memory)
{
    const struct hgd_range *id = NULL;
    while ((id = hgd_ranges_next(&memory->handles, id ? id->address + 1 : 0))) {
        const struct hgd_allocation *allocation =
            ((const struct hgd_client_handle *)id)->allocation;
        if (!allocation->is_event_page || !allocation->is_shared)
            continue;
        struct hgd_event_page *page =
            mmap(NULL, sizeof *page, PROT_READ | PROT_WRITE, MAP_SHARED, allocation->pieces->fd, 0);
        if (page == MAP_FAILED) {
            hgd_event_log_add(HGD_EVENT_FAULT, memory->client,
                              "those that wait for its event cannot be told of its end: %s",
                              strerror(errno));
            continue;
        }
        hgd_event_page_fail_client(page, memory->client->id);
        munmap(page, sizeof *page);
    }
}

void hgd_client_memory_clear(struct hgd_client_memory *memory)
{
    for (struct hgd_range *range; (range = hgd_ranges_any(&memory->mappings));)
        hgd_client_mapping_free(memory, (struct hgd_client_mapping *)range);
    for (struct hgd_range *range; (range = hgd_ranges_any(&memory->handles));)
        hgd_client_handle_free(memory, (struct hgd_client_handle *)range);
    for (struct hgd_range *range; (range = hgd_ranges_any(&memory->reservations));)
        reservation_free(memory, range);
    for (size_t i = 0; memory->of_driver && i < hgd_machine->n_devices; i++) {
        hgd_charge_refund(&memory->of_driver[i].variable_charge);
        hgd_charge_refund(&memory->of_driver[i].stack_charge);
    }
    free(memory->of_driver);
    memory->of_driver = NULL;
    hgd_address_allocator_unref(memory->allocator);
    memory->allocator = NULL;
}
