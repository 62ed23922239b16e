/* Every value starts as uniform among the lanes that compute it, and every loop as keeping its
 * lanes. Groups and values are then corrected by each other until neither changes. */
#include "tools/compiler/nvidia/convergence.h"

#include "tools/compiler/ir/spin_loop.h"
#include "tools/compiler/util/alloc.h"
#include "tools/compiler/util/text.h"

#include <stdlib.h>
#include <string.h>

#define VARIES "hipgraph.varies"

static bool has_attribute(LLVMValueRef function, LLVMAttributeIndex index, const char *name)
{
    return LLVMGetEnumAttributeAtIndex(function, index, hgd_ir_attribute(name));
}

/* An argument that is passed as a copy is each thread's own once it may be written. */
static bool argument_varies(LLVMValueRef argument)
{
    LLVMValueRef function = LLVMGetParamParent(argument);
    unsigned index = 1;
    while (LLVMGetParam(function, index - 1) != argument)
        index++;
    return !hgd_ir_is_kernel(function) ||
           (has_attribute(function, index, "byval") && !has_attribute(function, index, "readonly"));
}

bool hgd_convergence_varies(LLVMValueRef value)
{
    if (LLVMIsAInstruction(value))
        return hgd_ir_has_mark(value, VARIES);
    return LLVMIsAArgument(value) && argument_varies(value);
}

bool hgd_convergence_parts(const struct hgd_convergence *convergence, size_t block)
{
    const struct hgd_flow_graph *graph = &convergence->graph;
    LLVMValueRef branch = graph->blocks[block].branch;
    return LLVMGetNumSuccessors(branch) == 2 && hgd_convergence_varies(LLVMGetCondition(branch)) &&
           convergence->blocks[hgd_flow_successor(graph, block, 0)].may_wait &&
           convergence->blocks[hgd_flow_successor(graph, block, 1)].may_wait;
}

enum {
    MEETS = 1,
    MAY_SPIN = 2,
    RETURNS = 4
};

static unsigned effects_of(LLVMValueRef instruction)
{
    if (LLVMIsAReturnInst(instruction))
        return hgd_ir_is_kernel(hgd_ir_function_of(instruction)) ? RETURNS : MEETS;
    if (!LLVMIsACallInst(instruction))
        return hgd_is_racing_read(instruction) ? MAY_SPIN : 0;
    LLVMValueRef callee = LLVMGetCalledValue(instruction);
    if (LLVMIsAIntrinsicInst(instruction))
        return has_attribute(callee, LLVMAttributeFunctionIndex, "convergent") ? MEETS : 0;
    return LLVMIsAInlineAsm(callee) ? 0 : MAY_SPIN;
}

/* What cannot return is a failed assertion or a trap, which waits for no lane. */
static void find_waits(struct hgd_convergence *convergence)
{
    const struct hgd_flow_graph *graph = &convergence->graph;
    unsigned *ahead = hgd_xcalloc(graph->n, sizeof *ahead);
    for (size_t i = 0; i < graph->n; i++) {
        for (LLVMValueRef at = graph->blocks[i].branch; at; at = LLVMGetPreviousInstruction(at))
            ahead[i] |= effects_of(at);
    }
    for (bool changed = true; changed;) {
        changed = false;
        for (size_t i = graph->n; i-- > 0;) {
            unsigned passed = ahead[i] & RETURNS ? ahead[i] : ahead[i] & MEETS;
            convergence->blocks[i].may_wait = passed & (MEETS | MAY_SPIN);
            for (size_t j = 0; j < graph->blocks[i].n_predecessors; j++) {
                unsigned *before = &ahead[graph->blocks[i].predecessors[j]];
                changed |= (*before | passed) != *before;
                *before |= passed;
            }
        }
    }
    free(ahead);
}

/* Whether either all lanes of the group take a branch of the block, or none does. */
static bool moves_whole_group(const struct hgd_convergence *convergence, size_t block, size_t group)
{
    return convergence->blocks[block].group == group && !hgd_convergence_parts(convergence, block);
}

/* Whether some lanes of `from` may reach `to`, which it dominates, while others go elsewhere.
 * `ways` and `marks` have room for every block, and no mark is `to` yet. */
static bool may_miss(const struct hgd_convergence *convergence, size_t from, size_t to,
                     size_t *ways, size_t *marks)
{
    const struct hgd_flow_graph *graph = &convergence->graph;
    size_t n_ways = 0;
    ways[n_ways++] = to;
    marks[to] = to;
    for (size_t i = 0; i < n_ways; i++) {
        const struct hgd_flow_block *block = &graph->blocks[ways[i]];
        for (size_t j = 0; j < block->n_predecessors && ways[i] != from; j++) {
            size_t before = block->predecessors[j];
            if (marks[before] != to)
                marks[ways[n_ways++] = before] = to;
        }
    }
    for (size_t i = 1; i < n_ways; i++) {
        for (unsigned j = 0; j < LLVMGetNumSuccessors(graph->blocks[ways[i]].branch); j++) {
            size_t next = hgd_flow_successor(graph, ways[i], j);
            if ((marks[next] != to || next == from) && convergence->blocks[next].may_wait &&
                !moves_whole_group(convergence, ways[i], convergence->blocks[from].group))
                return true;
        }
    }
    return false;
}

static void find_groups(struct hgd_convergence *convergence)
{
    const struct hgd_flow_graph *graph = &convergence->graph;
    size_t *ways = hgd_xcalloc(graph->n, sizeof *ways);
    size_t *marks = hgd_xcalloc(graph->n, sizeof *marks);
    for (size_t i = 1; i < graph->n; i++) {
        const struct hgd_flow_block *block = &graph->blocks[i];
        struct hgd_convergence_block *own = &convergence->blocks[i];
        size_t from = block->dominator;
        bool is_new = own->loses_lanes, is_simple = block->n_predecessors == 2;
        if (block->loop != i) {
            while (graph->blocks[from].loop != block->loop)
                from = graph->blocks[from].dominator;
            is_new = own->may_wait && may_miss(convergence, from, i, ways, marks);
            is_simple = block->n_predecessors == 1 && from == block->dominator;
        }
        own->group = is_new ? i : convergence->blocks[from].group;
        own->start = block->loop == i ? HGD_GROUP_LOOP : HGD_GROUP_BRANCH;
        if (!is_simple)
            own->start = HGD_GROUP_UNKNOWN;
    }
    free(ways);
    free(marks);
}

/* This and mark_values give whether they have changed anything. */
static bool mark_loops(struct hgd_convergence *convergence)
{
    const struct hgd_flow_graph *graph = &convergence->graph;
    bool changed = false;
    for (size_t i = 0; i < graph->n; i++) {
        for (unsigned j = 0; j < LLVMGetNumSuccessors(graph->blocks[i].branch); j++) {
            size_t next = hgd_flow_successor(graph, i, j);
            for (size_t head = graph->blocks[i].loop; !hgd_flow_loop_holds(graph, head, next);
                 head = graph->blocks[head].outer) {
                struct hgd_convergence_block *loop = &convergence->blocks[head];
                if (!loop->loses_lanes && convergence->blocks[next].may_wait &&
                    !moves_whole_group(convergence, i, loop->group))
                    changed = loop->loses_lanes = true;
            }
        }
    }
    return changed;
}

/* Whether lanes of the block's group may have come to it by different ways, or at different turns
 * of a loop. */
static bool arrivals_vary(const struct hgd_convergence *convergence, size_t number)
{
    const struct hgd_flow_block *block = &convergence->graph.blocks[number];
    const struct hgd_convergence_block *own = &convergence->blocks[number];
    if (own->start != HGD_GROUP_UNKNOWN && (own->group == number || block->loop == number))
        return false;
    for (size_t i = 0; i < block->n_predecessors; i++) {
        if (!moves_whole_group(convergence, block->predecessors[i], own->group))
            return true;
    }
    return false;
}

static bool is_source(LLVMValueRef instruction)
{
    if (!LLVMIsACallInst(instruction))
        return LLVMIsAAllocaInst(instruction) || hgd_is_racing_read(instruction);
    if (LLVMIsAInlineAsm(LLVMGetCalledValue(instruction)))
        return !strstr(LLVMGetInlineAsmAsmString(LLVMGetCalledValue(instruction), &(size_t){ 0 }),
                       "%dynamic_smem_size");
    if (!LLVMIsAIntrinsicInst(instruction))
        return true;
    const char *name = hgd_ir_name(LLVMGetCalledValue(instruction));
    return hgd_skip_prefix(name, "llvm.nvvm.") &&
           !hgd_matches(name, "*.sreg.ctaid.? *.sreg.nctaid.? *.sreg.ntid.?");
}

static bool mark_values(struct hgd_convergence *convergence)
{
    bool changed = false;
    for (size_t i = 0; i < convergence->graph.n; i++) {
        bool phis_vary = arrivals_vary(convergence, i);
        LLVMBasicBlockRef block = LLVMGetInstructionParent(convergence->graph.blocks[i].branch);
        HGD_EACH(LLVMValueRef, value, LLVMGetFirstInstruction(block), LLVMGetNextInstruction) {
            if (LLVMTypeOf(value) == LLVMVoidType() || hgd_convergence_varies(value))
                continue;
            bool is_varying = LLVMIsAPHINode(value) ? phis_vary : is_source(value);
            for (int j = 0; j < LLVMGetNumOperands(value) && !is_varying; j++)
                is_varying = hgd_convergence_varies(LLVMGetOperand(value, (unsigned)j));
            if (is_varying)
                hgd_ir_mark(value, VARIES);
            changed |= is_varying;
        }
    }
    return changed;
}

bool hgd_convergence_init(struct hgd_convergence *convergence, LLVMValueRef function)
{
    bool is_reducible = hgd_flow_graph_init(&convergence->graph, function);
    convergence->blocks = hgd_xcalloc(convergence->graph.n, sizeof *convergence->blocks);
    if (!is_reducible)
        return false;
    find_waits(convergence);
    do
        find_groups(convergence);
    while (mark_loops(convergence) || mark_values(convergence));
    return true;
}

void hgd_convergence_fini(struct hgd_convergence *convergence)
{
    hgd_flow_graph_fini(&convergence->graph);
    free(convergence->blocks);
}
