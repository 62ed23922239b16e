/* Loops over a block's threads, with x innermost, and the calls by which code asks where it is. */
#pragma once

#include "tools/compiler/ir/llvm_helpers.h"

/* The device library calls these, and nothing defines them. */
#define HGD_CONTEXT_INTRINSIC "__hipgraph_context"
#define HGD_THREAD_INTRINSIC "__hipgraph_thread"
#define HGD_SUSPENDS_INTRINSIC "__hipgraph_suspends"
#define HGD_N_AXES 3

struct hgd_thread_loops {
    LLVMValueRef index[HGD_N_AXES], sizes[HGD_N_AXES];
};

/* What is built between these two is the body. */
struct hgd_thread_loops hgd_thread_loops_open(LLVMBuilderRef builder, LLVMValueRef context);
void hgd_thread_loops_close(const struct hgd_thread_loops *loops, LLVMBuilderRef builder);

LLVMValueRef hgd_offset_by(LLVMBuilderRef builder, LLVMValueRef pointer, size_t n_bytes);
/* From an array of 32 bits for each axis, at that offset. */
LLVMValueRef hgd_load_axis(LLVMBuilderRef builder, LLVMValueRef base, size_t offset, unsigned axis);
/* Replaces a call of HGD_THREAD_INTRINSIC. */
void hgd_thread_intrinsic_lower(LLVMValueRef call, const LLVMValueRef *index);
