/* Turns inline assembly for AMD's GPUs into ordinary code. It knows the instructions that ROCm's
 * libraries and ggml use. Any other becomes a call of a function that nothing defines and that is
 * named after it, so that only a kernel which really reaches it is refused. */
#pragma once

#include "tools/compiler/ir/llvm_helpers.h"

void hgd_amd_assembly_translate(LLVMModuleRef module);
/* Whether this load or store was assembly. */
bool hgd_amd_assembly_made(LLVMValueRef access);
