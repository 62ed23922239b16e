/* A function's blocks with their predecessors, dominators and loops. Blocks are numbered in the
 * order of hgd_blocks_order, so only a branch to a loop's head leads to a lower number. */
#pragma once

#include "tools/compiler/ir/llvm_helpers.h"

#define HGD_NO_BLOCK SIZE_MAX

struct hgd_flow_block {
    LLVMValueRef branch; /* Its terminator. */
    size_t *predecessors, n_predecessors;
    size_t dominator;
    size_t loop;  /* The head of the innermost loop that it is in, which may be itself. */
    size_t outer; /* Of a head: that of the loop around its own. */
    size_t end;   /* Of a head: the loop's last block. */
};

struct hgd_flow_graph {
    struct hgd_flow_block *blocks;
    size_t n;
    struct hgd_list index;
    size_t *numbers;
};

/* Every block must be reachable. False if some loop has a second way in, and then the dominators
 * mean nothing. */
bool hgd_flow_graph_init(struct hgd_flow_graph *graph, LLVMValueRef function);
void hgd_flow_graph_fini(struct hgd_flow_graph *graph);

size_t hgd_flow_number(const struct hgd_flow_graph *graph, LLVMBasicBlockRef block);
size_t hgd_flow_successor(const struct hgd_flow_graph *graph, size_t block, unsigned which);
/* `head` may be HGD_NO_BLOCK, which stands for the whole function. */
bool hgd_flow_loop_holds(const struct hgd_flow_graph *graph, size_t head, size_t block);
