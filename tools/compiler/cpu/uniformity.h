/* Which values of a kernel are the same for all threads of a block, and which blocks they all reach
 * together. */
#pragma once

#include "tools/compiler/ir/llvm_helpers.h"

/* For a function whose blocks can all be reached. */
void hgd_uniformity_find(LLVMValueRef kernel);
/* Afterwards. */
bool hgd_value_varies(LLVMValueRef value);
void hgd_value_copy_uniformity(LLVMValueRef to, LLVMValueRef from);
bool hgd_block_may_diverge(LLVMBasicBlockRef block);

/* Whether an instruction has no effect, and a result that follows from its operands and the
 * thread's index alone. */
bool hgd_is_repeatable(LLVMValueRef instruction);
