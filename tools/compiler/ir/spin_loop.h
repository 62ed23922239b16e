/* Loops in which a thread may wait for what another writes. */
#pragma once

#include "tools/compiler/ir/llvm_helpers.h"

/* Whether the instruction gives a value that another thread may have just written. */
bool hgd_is_racing_read(LLVMValueRef instruction);
/* The functions that have a loop which such a value ends, and those that use them. */
struct hgd_list hgd_spinning_functions(LLVMModuleRef module);
/* The functions that make such a read, and those that use them. */
struct hgd_list hgd_racing_readers(LLVMModuleRef module);
/* Whether the block is the whole of a loop, and keeps no value from one turn to the next. */
bool hgd_is_bare_loop(LLVMBasicBlockRef block);
