#include "tools/compiler/ir/spin_loop.h"

#include "tools/compiler/ir/flow_graph.h"

#include <stdlib.h>

bool hgd_is_racing_read(LLVMValueRef instruction)
{
    if (LLVMIsALoadInst(instruction))
        return LLVMGetVolatile(instruction) ||
               LLVMGetOrdering(instruction) != LLVMAtomicOrderingNotAtomic;
    return LLVMIsAAtomicRMWInst(instruction) || LLVMIsAAtomicCmpXchgInst(instruction);
}

struct hgd_list hgd_racing_readers(LLVMModuleRef module)
{
    struct hgd_list readers = { 0 };
    HGD_EACH_FUNCTION(function, module) {
        HGD_EACH_INSTRUCTION(instruction, function) {
            if (hgd_is_racing_read(instruction)) {
                hgd_list_add_once(&readers, function);
                hgd_ir_add_transitive_users(&readers, function);
                break;
            }
        }
    }
    return readers;
}

static bool comes_from_race(LLVMValueRef value, const struct hgd_list *readers,
                            struct hgd_list *seen)
{
    if (!LLVMIsAInstruction(value) || !hgd_list_add_once(seen, value))
        return false;
    bool does = hgd_is_racing_read(value) ||
                (LLVMIsACallInst(value) && hgd_list_has(readers, LLVMGetCalledValue(value)));
    for (int i = 0; !does && i < LLVMGetNumOperands(value); i++)
        does = comes_from_race(LLVMGetOperand(value, (unsigned)i), readers, seen);
    return does;
}

static bool leaves_loop(const struct hgd_flow_graph *graph, size_t block)
{
    for (unsigned i = 0; i < LLVMGetNumSuccessors(graph->blocks[block].branch); i++) {
        if (!hgd_flow_loop_holds(graph, graph->blocks[block].loop,
                                 hgd_flow_successor(graph, block, i)))
            return true;
    }
    return false;
}

static bool spins(LLVMValueRef function, const struct hgd_list *readers)
{
    struct hgd_flow_graph graph;
    struct hgd_list seen = { 0 };
    bool does = !hgd_flow_graph_init(&graph, function);
    for (size_t i = 0; !does && i < graph.n; i++)
        does = leaves_loop(&graph, i) && comes_from_race(graph.blocks[i].branch, readers, &seen);
    hgd_flow_graph_fini(&graph);
    free(seen.items);
    return does;
}

struct hgd_list hgd_spinning_functions(LLVMModuleRef module)
{
    struct hgd_list readers = hgd_racing_readers(module), spinning = { 0 };
    hgd_ir_run_on(&readers, module, "function(sccp)"); /* It drops unreachable blocks. */
    for (size_t i = 0; i < readers.n; i++) {
        if (!hgd_list_has(&spinning, readers.items[i]) && spins(readers.items[i], &readers)) {
            hgd_list_add(&spinning, readers.items[i]);
            hgd_ir_add_transitive_users(&spinning, readers.items[i]);
        }
    }
    free(readers.items);
    return spinning;
}

bool hgd_is_bare_loop(LLVMBasicBlockRef block)
{
    LLVMValueRef branch = LLVMGetBasicBlockTerminator(block);
    bool loops = false;
    for (unsigned i = 0; !loops && i < LLVMGetNumSuccessors(branch); i++) {
        LLVMBasicBlockRef next = LLVMGetSuccessor(branch, i);
        LLVMValueRef first = LLVMGetFirstInstruction(next); /* Clang keeps an empty body. */
        loops = next == block || (LLVMIsABranchInst(first) && LLVMGetSuccessor(first, 0) == block);
    }
    return loops && !LLVMIsAPHINode(LLVMGetFirstInstruction(block));
}
