#include "tools/compiler/cpu/uniformity.h"

#include "common/util.h"
#include "tools/compiler/cpu/thread_loops.h"
#include "tools/compiler/ir/flow_graph.h"
#include "tools/compiler/ir/portable_module.h"

#define VARIES "hgd.varies"
/* These two are on a block's terminator. */
#define DIVERGES "hgd.diverges"
#define JOINS "hgd.joins"

/* The context, or an argument that is passed as a copy. */
static bool is_constant_memory(LLVMValueRef pointer)
{
    while (LLVMIsAGetElementPtrInst(pointer))
        pointer = LLVMGetOperand(pointer, 0);
    LLVMValueRef kernel = LLVMIsAArgument(pointer) ? LLVMGetParamParent(pointer) : NULL;
    for (unsigned i = 0; kernel && i < LLVMCountParams(kernel); i++)
        if (LLVMGetParam(kernel, i) == pointer)
            return hgd_copied_type(kernel, i);
    return hgd_ir_is_call_of(pointer, HGD_CONTEXT_INTRINSIC);
}

bool hgd_is_repeatable(LLVMValueRef instruction)
{
    if (LLVMIsALoadInst(instruction))
        return is_constant_memory(LLVMGetOperand(instruction, 0));
    return LLVMIsABinaryOperator(instruction) || LLVMIsACastInst(instruction) ||
           LLVMIsAGetElementPtrInst(instruction) || LLVMIsACmpInst(instruction) ||
           LLVMIsASelectInst(instruction) ||
           hgd_ir_is_call_of(instruction, HGD_CONTEXT_INTRINSIC) ||
           hgd_ir_is_call_of(instruction, HGD_THREAD_INTRINSIC) ||
           hgd_ir_is_call_of(instruction, "llvm.threadlocal.address.p0");
}

bool hgd_value_varies(LLVMValueRef value)
{
    return LLVMIsAInstruction(value) && hgd_ir_has_mark(value, VARIES);
}

void hgd_value_copy_uniformity(LLVMValueRef to, LLVMValueRef from)
{
    if (hgd_value_varies(from))
        hgd_ir_mark(to, VARIES);
}

bool hgd_block_may_diverge(LLVMBasicBlockRef block)
{
    return hgd_ir_has_mark(LLVMGetBasicBlockTerminator(block), DIVERGES);
}

static bool varies(LLVMValueRef instruction)
{
    LLVMValueRef branch = LLVMGetBasicBlockTerminator(LLVMGetInstructionParent(instruction));
    bool does =
        LLVMIsAPHINode(instruction)
            ? hgd_ir_has_mark(branch, JOINS)
            : instruction != branch && (!hgd_is_repeatable(instruction) ||
                                        hgd_ir_is_call_of(instruction, HGD_THREAD_INTRINSIC));
    for (int i = 0; !does && i < LLVMGetNumOperands(instruction); i++)
        does = hgd_value_varies(LLVMGetOperand(instruction, (unsigned)i));
    return does;
}

/* Marks the shortest run of blocks that threads can leave only by the one after it. */
static void diverge_from(const struct hgd_flow_graph *graph, size_t from)
{
    size_t first = from, end = from + 1;
    bool repeats = false;
    for (size_t block = from; block < end;) {
        LLVMValueRef branch = graph->blocks[block].branch;
        size_t before = first;
        end = LLVMIsAReturnInst(branch) ? graph->n : end;
        for (unsigned i = 0; i < LLVMGetNumSuccessors(branch); i++) {
            size_t next = hgd_flow_successor(graph, block, i);
            repeats |= next <= from;
            first = HGD_MIN(first, next);
            end = HGD_MAX(end, next);
        }
        block = first < before ? first : block + 1;
    }
    for (size_t block = repeats ? first : from + 1; block <= end && block < graph->n; block++) {
        hgd_ir_mark(graph->blocks[block].branch, JOINS);
        if (block < end)
            hgd_ir_mark(graph->blocks[block].branch, DIVERGES);
    }
}

void hgd_uniformity_find(LLVMValueRef kernel)
{
    struct hgd_flow_graph graph;
    bool is_reducible = hgd_flow_graph_init(&graph, kernel);
    for (size_t block = 0; block < graph.n && !is_reducible; block++) {
        hgd_ir_mark(graph.blocks[block].branch, JOINS);
        hgd_ir_mark(graph.blocks[block].branch, DIVERGES);
    }
    for (bool has_changed = true; has_changed;) {
        has_changed = false;
        HGD_EACH_INSTRUCTION(instruction, kernel) {
            if (hgd_value_varies(instruction) || !varies(instruction))
                continue;
            hgd_ir_mark(instruction, VARIES);
            has_changed = true;
            if (LLVMIsATerminatorInst(instruction))
                diverge_from(&graph,
                             hgd_flow_number(&graph, LLVMGetInstructionParent(instruction)));
        }
    }
    hgd_flow_graph_fini(&graph);
}
