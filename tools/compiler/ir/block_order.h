/* A function's basic blocks: their numbers, and the order in which a warp goes through them. */
#pragma once

#include "tools/compiler/ir/llvm_helpers.h"

/* The blocks, in an order in which hgd_block_number can find them. */
struct hgd_list hgd_blocks_index(LLVMValueRef function);
size_t hgd_block_number(const struct hgd_list *index, LLVMBasicBlockRef block);

/* Lays the blocks out so that each loop is one run, and only a branch to a loop's head goes
 * backwards. The inliner does not keep to that: it puts what follows a loop before its body. */
void hgd_blocks_order(LLVMValueRef function);
