/* The device memory of a program that has a limit of its own. What it has made counts for as long
 * as that lasts, which may be longer than the program, so each charge holds a reference. */
#pragma once

#include "daemon/supervisor/tenant/client_info.h"

struct hgd_program_memory {
    size_t n_refs;
    uint64_t n_bytes[HGD_MAX_DEVICES];
};

/* A zeroed one is for nothing. */
struct hgd_program_charge {
    struct hgd_program_memory *memory;
    struct hgd_charge charge;
};

/* Gives the client its `own_memory` if it has such a limit. False if memory ran out. */
bool hgd_program_memory_init(struct hgd_client_info *client);
/* Accepts NULL. */
void hgd_program_memory_unref(struct hgd_program_memory *memory);

/* As hgd_quota_take. */
bool hgd_program_charge_take(struct hgd_program_charge *charge, struct hgd_client_info *client,
                             uint32_t device, uint64_t n_bytes);
void hgd_program_charge_refund(struct hgd_program_charge *charge);
void hgd_program_charge_move(struct hgd_program_charge *charge, uint32_t device);

/* The most that the client may have of a device by its own limit and its tenant's, and how much of
 * that is left. */
uint64_t hgd_program_memory_limit(const struct hgd_client_info *client);
uint64_t hgd_program_memory_left(const struct hgd_client_info *client, uint32_t device);
