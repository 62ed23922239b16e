/* Changes to a function as a whole, for which LLVM's C API has no call. */
#pragma once

#include "tools/compiler/ir/llvm_helpers.h"

/* Has `start` and the rest of its function use `address` in place of a global, even inside
 * constants. What that takes is computed before `start`. */
void hgd_ir_substitute(LLVMValueRef start, LLVMValueRef global, LLVMValueRef address);
/* Replaces a function by one with a further parameter, and gives that. Its only uses are calls,
 * which pass `argument`. */
LLVMValueRef hgd_ir_add_parameter(LLVMValueRef function, LLVMTypeRef type, LLVMValueRef argument);
/* `type` with a further parameter. */
LLVMTypeRef hgd_ir_extended_type(LLVMTypeRef type, LLVMTypeRef parameter);
/* Builds, before a call, one of `callee` with the same arguments and then `argument`. */
LLVMValueRef hgd_ir_extended_call(LLVMValueRef call, LLVMValueRef callee, LLVMValueRef argument);
/* Moves what comes before the instruction into a new block, which leads to its own. Gives that. */
LLVMBasicBlockRef hgd_ir_split_before(LLVMValueRef instruction);
/* Moves all blocks to a function without any, whose first parameters are like those of `from`. */
void hgd_ir_move_body(LLVMValueRef from, LLVMValueRef to);
