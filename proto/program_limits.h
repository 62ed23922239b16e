/* What one program may use of its tenant's. `hipgraph run` puts each limit into the environment,
 * and the client library takes it from there into its hello. */
#pragma once

#include "proto/request.pb-c.h"

struct hgd_program_limit {
    const char *option, *variable;
    /* Returns NULL, or what is wrong. */
    const char *(*parse)(const char *text, Hgd__ProgramLimits *limits);
};

#define HGD_N_PROGRAM_LIMITS 3
extern const struct hgd_program_limit hgd_program_limits[HGD_N_PROGRAM_LIMITS];

/* A weight of 0 counts as 1. `priority` is -1 for high, and 1 for low. */
float hgd_weight_with_priority(uint32_t weight, int32_t priority);
