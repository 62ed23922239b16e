/* Which lanes of a warp run each block together, if lanes that a branch parts come together again
 * as early as they can, as they do on AMD's GPUs.
 *
 * Blocks that are always run by the same lanes form a *group*, which is named by its first block.
 * Lanes that go off to end, with nothing on their way that waits, still count as members: NVIDIA's
 * warp instructions wait for those only until they have ended. */
#pragma once

#include "tools/compiler/ir/flow_graph.h"

enum hgd_group_start {
    HGD_GROUP_ENTRY,
    HGD_GROUP_BRANCH,  /* The lanes that take the one branch that leads here. */
    HGD_GROUP_LOOP,    /* Those that enter this loop, and then those that go round again. */
    HGD_GROUP_UNKNOWN, /* They arrive by several ways, and some never do. */
};

struct hgd_convergence {
    struct hgd_flow_graph graph;
    struct hgd_convergence_block {
        size_t group;
        enum hgd_group_start start; /* If it is the first of its group. */
        bool may_wait;              /* It, or something after it. */
        bool loses_lanes;           /* Of a loop's head: they leave after different turns. */
    } *blocks;
};

/* The function has no switch, and its loops are in LLVM's simple and closed form. False as for
 * hgd_flow_graph_init. */
bool hgd_convergence_init(struct hgd_convergence *convergence, LLVMValueRef function);
void hgd_convergence_fini(struct hgd_convergence *convergence);
/* Whether the block's branch may part its group. */
bool hgd_convergence_parts(const struct hgd_convergence *convergence, size_t block);
/* Whether a value of that function may differ between the lanes of a group. */
bool hgd_convergence_varies(LLVMValueRef value);
