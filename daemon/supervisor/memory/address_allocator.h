/* Gives out one client's virtual addresses, from windows that are far from other clients', with an
 * unmapped gap after every slab. No other client gets these addresses, in any pool, unless one of
 * the two is alone. It lasts as long as anything that it has given out. */
#pragma once

#include "common/ranges.h"
#include "daemon/supervisor/tenant/client_info.h"
#include "proto/state.pb-c.h"

struct hgd_address_options {
    /* It has the arena to itself, and so needs a worker of its own. Only such a client can have
     * device memory where host memory belongs. */
    bool is_alone;
    bool is_low; /* It can map nothing above HGD_LOW_ADDRESSES_END. */
};

enum hgd_address_use {
    HGD_FOR_DEVICE,
    HGD_FOR_HOST,
    HGD_FOR_RESERVATION, /* Which costs no memory, and so gets less of the arena. */
};

/* NULL if memory ran out. Nothing may be taken once `client` has gone. */
struct hgd_address_allocator *hgd_address_allocator_new(struct hgd_client_info *client,
                                                        struct hgd_address_options options);
/* With its windows, and nothing taken. `client` is NULL if that has gone. */
struct hgd_address_allocator *hgd_address_allocator_restore(uint64_t id,
                                                            struct hgd_client_info *client,
                                                            const Hgd__AllocatorState *state);
/* That of the client that it was made for. */
uint64_t hgd_address_allocator_id(const struct hgd_address_allocator *allocator);
struct hgd_address_allocator *hgd_address_allocator_ref(struct hgd_address_allocator *allocator);
/* Accepts NULL. */
void hgd_address_allocator_unref(struct hgd_address_allocator *allocator);

/* Takes the range at `hint` if it is free and not near another client's, even outside the arena,
 * and else one in the arena. `alignment` is a power of two. If there is no room, or the tenant has
 * its share, it sets the client's `refusal` and returns false. */
bool hgd_address_allocator_take(struct hgd_address_allocator *allocator, enum hgd_address_use use,
                                uint64_t n_bytes, uint64_t alignment, uint64_t hint,
                                struct hgd_range *out);
/* For a slab. Empties `range`, which may be empty already. */
void hgd_address_allocator_give(struct hgd_address_allocator *allocator, struct hgd_range *range);
/* The same for a reservation. */
void hgd_address_allocator_unreserve(struct hgd_address_allocator *allocator,
                                     struct hgd_range *range);
uint64_t hgd_address_allocator_bytes_taken(void);
