#include "tools/compiler/nvidia/warp_mask.h"

#include "tools/compiler/ir/lockstep.h"
#include "tools/compiler/nvidia/convergence.h"
#include "tools/compiler/util/alloc.h"
#include "tools/compiler/util/error.h"

#include <stdlib.h>

#define ACTIVE_MASK "llvm.nvvm.activemask"
#define BALLOT "llvm.nvvm.vote.ballot.sync"
#define WARP_BARRIER "llvm.nvvm.bar.warp.sync"
/* Lanes that are together write in the program's order. So one meeting at the start of a block
 * serves all its writes, and the optimiser may move the rest of the code across them. */
#define WRITE_ORDER "__hipgraph_write_order"
/* LLVM's number for memory(inaccessiblemem: readwrite). */
#define TOUCHES_NO_VISIBLE_MEMORY 12

void hgd_warp_masks_add_meetings(LLVMModuleRef module, const struct hgd_image *image)
{
    LLVMValueRef mark =
        hgd_ir_declare(module, WRITE_ORDER, LLVMFunctionType(LLVMVoidType(), NULL, 0, false));
    hgd_ir_add_attribute(mark, LLVMAttributeFunctionIndex, "memory", TOUCHES_NO_VISIBLE_MEMORY);
    hgd_ir_add_attribute(mark, LLVMAttributeFunctionIndex, "willreturn", 0);
    hgd_ir_add_attribute(mark, LLVMAttributeFunctionIndex, "nounwind", 0);
    free(hgd_lockstep_add(module, image, WRITE_ORDER).items);
}

void hgd_warp_masks_inline(LLVMModuleRef module)
{
    struct hgd_list users = { 0 };
    hgd_ir_add_transitive_users(&users, LLVMGetNamedFunction(module, ACTIVE_MASK));
    for (size_t i = 0; i < users.n; i++)
        hgd_ir_always_inline(users.items[i]);
    free(users.items);
}

struct masks {
    struct hgd_convergence convergence;
    LLVMValueRef *of_groups;
};

bool hgd_warp_mask_is_needed(LLVMValueRef instruction)
{
    return hgd_ir_is_call_of(instruction, ACTIVE_MASK) ||
           hgd_ir_is_call_of(instruction, WRITE_ORDER);
}

static LLVMValueRef first_need(const struct hgd_flow_block *block)
{
    LLVMValueRef at = LLVMGetFirstInstruction(LLVMGetInstructionParent(block->branch));
    while (at && !hgd_warp_mask_is_needed(at))
        at = LLVMGetNextInstruction(at);
    return at;
}

/* Whether the mask of each block that needs one follows from those before it. */
static bool can_compute(const struct hgd_convergence *convergence)
{
    const struct hgd_flow_graph *graph = &convergence->graph;
    bool *is_needed = hgd_xcalloc(graph->n, sizeof *is_needed), can = true;
    size_t *pending = hgd_xcalloc(3 * graph->n, sizeof *pending), n_pending = 0;
    for (size_t i = 0; i < graph->n; i++) {
        if (first_need(&graph->blocks[i]))
            pending[n_pending++] = i;
    }
    while (n_pending > 0 && can) {
        size_t group = convergence->blocks[pending[--n_pending]].group;
        can = convergence->blocks[group].start != HGD_GROUP_UNKNOWN;
        for (size_t i = 0; can && !is_needed[group] && i < graph->blocks[group].n_predecessors; i++)
            pending[n_pending++] = graph->blocks[group].predecessors[i];
        is_needed[group] = true;
    }
    free(pending);
    free(is_needed);
    return can;
}

static LLVMValueRef mask_of(struct masks *masks, size_t block);

/* The lanes that go from one block to the next. */
static LLVMValueRef mask_between(struct masks *masks, size_t from, size_t to)
{
    LLVMValueRef lanes = mask_of(masks, from);
    if (!hgd_convergence_parts(&masks->convergence, from))
        return lanes;
    const struct hgd_flow_graph *graph = &masks->convergence.graph;
    LLVMBuilderRef at = hgd_ir_before(graph->blocks[from].branch);
    LLVMValueRef goes = LLVMGetCondition(graph->blocks[from].branch);
    if (hgd_flow_successor(graph, from, 0) != to)
        goes = LLVMBuildNot(at, goes, "");
    return hgd_ir_call(at, BALLOT, LLVMInt32Type(), (LLVMValueRef[]){ lanes, goes }, 2);
}

/* A function that could not be inlined starts with the lanes that the hardware has together. */
static LLVMValueRef mask_of(struct masks *masks, size_t block)
{
    size_t group = masks->convergence.blocks[block].group;
    const struct hgd_flow_block *blocks = masks->convergence.graph.blocks;
    LLVMValueRef *mask = &masks->of_groups[group];
    if (*mask)
        return *mask;
    LLVMValueRef first = LLVMGetFirstInstruction(LLVMGetInstructionParent(blocks[group].branch));
    enum hgd_group_start start = masks->convergence.blocks[group].start;
    if (start == HGD_GROUP_ENTRY) {
        *mask = hgd_ir_is_kernel(hgd_ir_function_of(first))
                    ? LLVMConstAllOnes(LLVMInt32Type())
                    : hgd_ir_call(hgd_ir_before(first), ACTIVE_MASK, LLVMInt32Type(), NULL, 0);
    } else if (start == HGD_GROUP_BRANCH) {
        LLVMValueRef lanes = mask_between(masks, blocks[group].predecessors[0], group);
        *mask = *mask ?: lanes; /* A loop around it may have led back here. */
    } else {
        *mask = LLVMBuildPhi(hgd_ir_before(first), LLVMInt32Type(), "");
        for (size_t i = 0; i < blocks[group].n_predecessors; i++) {
            size_t from = blocks[group].predecessors[i];
            LLVMValueRef lanes = mask_between(masks, from, group);
            LLVMBasicBlockRef source = LLVMGetInstructionParent(blocks[from].branch);
            LLVMAddIncoming(*mask, &lanes, &source, 1);
        }
    }
    return *mask;
}

/* Whether it asks which of these lanes have not ended, which stays the same within a block. */
static bool is_count_of(LLVMValueRef instruction, LLVMValueRef mask)
{
    return hgd_ir_is_call_of(instruction, BALLOT) && LLVMGetOperand(instruction, 0) == mask &&
           LLVMGetOperand(instruction, 1) == LLVMConstAllOnes(LLVMInt1Type());
}

static void rewrite_block(LLVMValueRef first, LLVMValueRef mask)
{
    LLVMValueRef count = NULL;
    bool has_met = false;
    HGD_EACH(LLVMValueRef, instruction, first, LLVMGetNextInstruction) {
        if (hgd_ir_is_call_of(instruction, WRITE_ORDER)) {
            LLVMValueRef start = LLVMGetFirstInstruction(LLVMGetInstructionParent(instruction));
            while (LLVMIsAPHINode(start) || start == mask)
                start = LLVMGetNextInstruction(start);
            if (!has_met)
                hgd_ir_call(hgd_ir_before(start), WARP_BARRIER, LLVMVoidType(), &mask, 1);
            has_met = true;
            LLVMInstructionEraseFromParent(instruction);
        } else if (hgd_ir_is_call_of(instruction, ACTIVE_MASK)) {
            hgd_ir_replace(instruction, mask);
        } else if (is_count_of(instruction, mask) && count) {
            hgd_ir_replace(instruction, count);
        } else if (is_count_of(instruction, mask)) {
            count = instruction;
        }
    }
}

/* Changes nothing if it fails. */
static bool rewrite(LLVMValueRef function)
{
    struct masks masks;
    bool can =
        hgd_convergence_init(&masks.convergence, function) && can_compute(&masks.convergence);
    size_t n = masks.convergence.graph.n;
    LLVMValueRef *firsts = hgd_xcalloc(n, sizeof *firsts);
    masks.of_groups = hgd_xcalloc(n, sizeof *masks.of_groups);
    for (size_t i = 0; i < n && can; i++)
        firsts[i] = first_need(&masks.convergence.graph.blocks[i]);
    /* All masks come first, since replacing a value would change what the analysis sees. */
    for (size_t i = 0; i < n; i++) {
        if (firsts[i])
            mask_of(&masks, i);
    }
    for (size_t i = 0; i < n; i++) {
        if (firsts[i])
            rewrite_block(firsts[i], mask_of(&masks, i));
    }
    free(firsts);
    free(masks.of_groups);
    hgd_convergence_fini(&masks.convergence);
    return can;
}

/* Gives the functions for which that could not be done. */
static struct hgd_list rewrite_all(const struct hgd_list *functions, LLVMModuleRef module)
{
    struct hgd_list left = { 0 };
    hgd_ir_run_on(functions, module, "function(lower-switch,loop-simplify,lcssa)");
    for (size_t i = 0; i < functions->n; i++) {
        if (!rewrite(functions->items[i]))
            hgd_list_add(&left, functions->items[i]);
    }
    return left;
}

/* As for AMD's GPUs, the code is laid out so that every branch has a place where its sides join. */
static void structurize(const struct hgd_list *functions, LLVMModuleRef module)
{
    for (size_t i = 0; i < functions->n; i++) {
        LLVMTypeRef result = LLVMGetReturnType(LLVMGlobalGetValueType(functions->items[i]));
        HGD_EACH_INSTRUCTION(end, functions->items[i]) {
            if (!LLVMIsAUnreachableInst(end))
                continue;
            LLVMBuildRet(hgd_ir_before(end),
                         result == LLVMVoidType() ? NULL : LLVMGetPoison(result));
            LLVMInstructionEraseFromParent(end);
        }
    }
    hgd_ir_run_on(functions, module,
                  "function(mergereturn,fix-irreducible,unify-loop-exits,structurizecfg)");
}

void hgd_warp_masks_finish(const struct hgd_portable *portable, LLVMModuleRef module)
{
    struct hgd_list users = { 0 };
    HGD_EACH_FUNCTION(function, module) {
        LLVMValueRef at = hgd_ir_first(function);
        while (at && !hgd_warp_mask_is_needed(at))
            at = hgd_ir_next(at);
        if (at)
            hgd_list_add(&users, function);
    }
    if (users.n == 0)
        return;
    struct hgd_list tangled = rewrite_all(&users, module);
    if (tangled.n == 0)
        return;
    structurize(&tangled, module);
    struct hgd_list left = rewrite_all(&tangled, module);
    if (left.n > 0)
        hgd_die("%s: the lanes of %s cannot be kept in step on NVIDIA's GPUs, since its branches "
                "have no place to join",
                portable->origin, hgd_ir_source_name(left.items[0]));
}
