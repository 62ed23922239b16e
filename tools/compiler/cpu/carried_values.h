/* What a thread has to keep while the others of its block run. */
#pragma once

#include "tools/compiler/ir/llvm_helpers.h"

struct hgd_carried_value {
    LLVMValueRef slot; /* An alloca. */
    uint64_t points;   /* A bit for each at which it is needed later. 0 for a variable in memory. */
    bool varies;
};

/* After hgd_uniformity_find. Each value that is used beyond its block is computed there again, or
 * else passes through a slot. `points` has, by their bits, NULL or a block after which others run.
 * The first block has only the allocas. Gives a list of struct hgd_carried_value. */
struct hgd_list hgd_carried_values_find(LLVMValueRef kernel, const struct hgd_list *points);
