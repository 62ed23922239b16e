#include "tools/compiler/cpu/thread_loops.h"

#include "common/cpu_kernel_abi.h"
#include "common/util.h"

LLVMValueRef hgd_offset_by(LLVMBuilderRef builder, LLVMValueRef pointer, size_t n_bytes)
{
    LLVMValueRef offset = hgd_ir_int((unsigned)n_bytes);
    return LLVMBuildInBoundsGEP2(builder, LLVMInt8Type(), pointer, &offset, 1, "");
}

LLVMValueRef hgd_load_axis(LLVMBuilderRef builder, LLVMValueRef base, size_t offset, unsigned axis)
{
    return LLVMBuildLoad2(builder, LLVMInt32Type(),
                          hgd_offset_by(builder, base, offset + axis * sizeof(uint32_t)), "");
}

/* No size is 0. */
struct hgd_thread_loops hgd_thread_loops_open(LLVMBuilderRef builder, LLVMValueRef context)
{
    struct hgd_thread_loops loops;
    for (unsigned axis = 0; axis < HGD_N_AXES; axis++) {
        loops.sizes[axis] =
            hgd_load_axis(builder, context, offsetof(struct hgd_cpu_context, block_size), axis);
        LLVMValueRef range[] = { hgd_ir_int(1), hgd_ir_int(HGD_CPU_MAX_THREADS + 1) };
        hgd_ir_set_metadata(loops.sizes[axis], "range", LLVMMDNode(range, HGD_COUNT(range)));
    }
    for (unsigned axis = HGD_N_AXES; axis-- > 0;) {
        LLVMBasicBlockRef from = LLVMGetInsertBlock(builder);
        LLVMBasicBlockRef head = LLVMAppendBasicBlock(LLVMGetBasicBlockParent(from), "");
        LLVMBuildBr(builder, head);
        loops.index[axis] = LLVMBuildPhi(hgd_ir_at_end(head), LLVMInt32Type(), "");
        LLVMValueRef zero = hgd_ir_int(0);
        LLVMAddIncoming(loops.index[axis], &zero, &from, 1);
    }
    return loops;
}

void hgd_thread_loops_close(const struct hgd_thread_loops *loops, LLVMBuilderRef builder)
{
    for (unsigned axis = 0; axis < HGD_N_AXES; axis++) {
        LLVMBasicBlockRef from = LLVMGetInsertBlock(builder);
        LLVMBasicBlockRef after = LLVMAppendBasicBlock(LLVMGetBasicBlockParent(from), "");
        LLVMValueRef next = LLVMBuildNSWAdd(builder, loops->index[axis], hgd_ir_int(1), "");
        LLVMSetNUW(next, true);
        LLVMAddIncoming(loops->index[axis], &next, &from, 1);
        LLVMBuildCondBr(builder, LLVMBuildICmp(builder, LLVMIntULT, next, loops->sizes[axis], ""),
                        LLVMGetInstructionParent(loops->index[axis]), after);
        hgd_ir_at_end(after);
    }
}

void hgd_thread_intrinsic_lower(LLVMValueRef call, const LLVMValueRef *index)
{
    LLVMBuilderRef builder = hgd_ir_before(call);
    LLVMValueRef value = index[0], axis = LLVMGetOperand(call, 0);
    for (unsigned i = 1; i < HGD_N_AXES; i++)
        value = LLVMBuildSelect(builder, LLVMBuildICmp(builder, LLVMIntEQ, axis, hgd_ir_int(i), ""),
                                index[i], value, "");
    hgd_ir_replace(call, value);
}
