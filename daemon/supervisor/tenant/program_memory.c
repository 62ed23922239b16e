#include "daemon/supervisor/tenant/program_memory.h"

#include "daemon/supervisor/tenant/quota.h"

#include <stdlib.h>

bool hgd_program_memory_init(struct hgd_client_info *client)
{
    if (client->limits.memory && (client->own_memory = calloc(1, sizeof *client->own_memory)))
        client->own_memory->n_refs = 1;
    return client->own_memory || !client->limits.memory;
}

void hgd_program_memory_unref(struct hgd_program_memory *memory)
{
    if (memory && --memory->n_refs == 0)
        free(memory);
}

bool hgd_program_charge_take(struct hgd_program_charge *charge, struct hgd_client_info *client,
                             uint32_t device, uint64_t n_bytes)
{
    struct hgd_program_memory *memory = client->own_memory;
    if (!memory)
        return true;
    if (!hgd_charge_add(&charge->charge, &memory->n_bytes[device], client->limits.memory,
                        n_bytes)) {
        hgd_quota_refuse(client, HGD_LIMIT_MEMORY,
                         "the program has reached its own limit: hipgraph run --memory");
        return false;
    }
    charge->memory = memory;
    memory->n_refs++;
    return true;
}

void hgd_program_charge_refund(struct hgd_program_charge *charge)
{
    hgd_charge_refund(&charge->charge);
    hgd_program_memory_unref(charge->memory);
    charge->memory = NULL;
}

void hgd_program_charge_move(struct hgd_program_charge *charge, uint32_t device)
{
    if (charge->memory)
        hgd_charge_move(&charge->charge, &charge->memory->n_bytes[device]);
}

uint64_t hgd_program_memory_limit(const struct hgd_client_info *client)
{
    return HGD_MIN(client->tenant->policy.limits[HGD_LIMIT_MEMORY],
                   client->limits.memory ?: HGD_UNLIMITED);
}

uint64_t hgd_program_memory_left(const struct hgd_client_info *client, uint32_t device)
{
    uint64_t quota = client->tenant->policy.limits[HGD_LIMIT_MEMORY];
    uint64_t n_left = quota - HGD_MIN(client->tenant->devices[device].n_bytes, quota);
    const struct hgd_program_memory *own = client->own_memory;
    return own ? HGD_MIN(n_left, client->limits.memory - own->n_bytes[device]) : n_left;
}
