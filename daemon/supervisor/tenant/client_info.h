/* Who a client is: the part of it that logs and quotas need, and so all that the layers below
 * client/ know of it. */
#pragma once

#include "daemon/supervisor/tenant/tenant.h"
#include "proto/request.pb-c.h"

struct hgd_client_info {
    uint64_t id;
    pid_t pid;       /* 0 for a network client, */
    char origin[80]; /* which has an address instead, and no tenant before its hello. */
    char program[256];
    struct hgd_tenant *tenant;
    Hgd__ProgramLimits limits;
    struct hgd_program_memory *own_memory; /* NULL unless it has a limit on that. */
    bool has_own_arena;                    /* Its addresses may be other clients' too. */

    bool has_reached[HGD_LIMIT_COUNT];
    /* Why the request in hand is refused, if a limit is the cause; otherwise NULL. */
    const char *refusal;
};
