#include "tools/compiler/nvidia/narrow_kernels.h"

#include "common/util.h"
#include "tools/compiler/nvidia/convergence.h"
#include "tools/compiler/nvidia/warp_mask.h"
#include "tools/compiler/util/text.h"

#include <llvm-c/DebugInfo.h>
#include <llvm-c/Support.h>
#include <stdlib.h>
#include <string.h>

#define WARP_SIZE 32
#define N_COPIES 4
/* On a multiprocessor. Half as many as it holds leave registers for all the copies' loads. */
#define MIN_BLOCKS 16
#define MAX_INSTRUCTIONS 300
#define USUAL_UNSWITCH_LIMIT 50

#define EACH_IN_BLOCK(name, block)                                                                 \
    HGD_EACH(LLVMValueRef, name,                                                                   \
             LLVMGetFirstInstruction(LLVMGetInstructionParent((block).branch)),                    \
             LLVMGetNextInstruction)

/* LLVM takes this only from its command line. */
static void set_unswitch_limit(unsigned n_instructions)
{
    const char *words[] = { "hipgraph-cc", hgd_format("-unswitch-threshold=%u", n_instructions) };
    LLVMParseCommandLineOptions(HGD_COUNT(words), words, NULL);
}

static unsigned loop_kind(void)
{
    return LLVMGetMDKindID("llvm.loop", strlen("llvm.loop"));
}

/* The source or the optimiser has said more of it than that it ends. */
static bool is_settled(LLVMValueRef latch)
{
    LLVMValueRef notes = LLVMGetMetadata(latch, loop_kind());
    return !notes || LLVMGetMDNodeNumOperands(notes) > 2;
}

/* A short innermost loop that loads, and whose lanes need not keep in step. */
static bool gains(const struct hgd_flow_graph *graph, size_t head)
{
    size_t n_instructions = 0, n_loads = 0, end = graph->blocks[head].end;
    for (size_t i = head; i <= end; i++) {
        if (graph->blocks[i].loop != head)
            return false;
        EACH_IN_BLOCK(instruction, graph->blocks[i])
        {
            if (hgd_warp_mask_is_needed(instruction))
                return false;
            n_instructions++;
            n_loads += LLVMIsALoadInst(instruction) && !LLVMGetVolatile(instruction);
        }
    }
    return n_loads > 0 && n_instructions <= MAX_INSTRUCTIONS &&
           !is_settled(graph->blocks[end].branch);
}

/* A loop's notes begin with themselves. */
static void ask_for_copies(LLVMValueRef latch)
{
    LLVMContextRef context = LLVMGetGlobalContext();
    static const char key[] = "llvm.loop.unroll.count";
    LLVMValueRef count[] = { LLVMMDString(key, sizeof key - 1), hgd_ir_int(N_COPIES) },
                 old[2] = { 0 };
    LLVMGetMDNodeOperands(LLVMGetMetadata(latch, loop_kind()), old);
    LLVMMetadataRef notes[] = { LLVMTemporaryMDNode(context, NULL, 0),
                                LLVMValueAsMetadata(LLVMMDNode(count, HGD_COUNT(count))),
                                old[1] ? LLVMValueAsMetadata(old[1]) : NULL };
    LLVMMetadataRef node = LLVMMDNodeInContext2(context, notes, old[1] ? 3 : 2);
    LLVMSetMetadata(latch, loop_kind(), LLVMMetadataAsValue(context, node));
    LLVMMetadataReplaceAllUsesWith(notes[0], node);
}

/* A loop for each side of a condition that differs between lanes would run one after the other.
 * LLVM leaves alone those that are computed within the loop. */
static void keep_varying_conditions(const struct hgd_flow_graph *graph, size_t block)
{
    EACH_IN_BLOCK(user, graph->blocks[block])
    {
        if (!LLVMIsASelectInst(user) && !(LLVMIsABranchInst(user) && LLVMIsConditional(user) &&
                                          hgd_convergence_varies(LLVMGetCondition(user))))
            continue;
        LLVMValueRef condition = LLVMGetOperand(user, 0);
        if (!LLVMIsAICmpInst(condition) ||
            graph->blocks[hgd_flow_number(graph, LLVMGetInstructionParent(condition))].loop !=
                graph->blocks[block].loop)
            LLVMSetOperand(user, 0, LLVMBuildFreeze(hgd_ir_before(user), condition, ""));
    }
}

static bool mark_loops(LLVMValueRef kernel)
{
    struct hgd_convergence convergence;
    bool is_reducible = hgd_convergence_init(&convergence, kernel), has_marked = false;
    const struct hgd_flow_graph *graph = &convergence.graph;
    for (size_t i = 0; is_reducible && i < graph->n; i++) {
        if (graph->blocks[i].loop == i && gains(graph, i)) {
            ask_for_copies(graph->blocks[graph->blocks[i].end].branch);
            has_marked = true;
        }
    }
    for (size_t i = 0; has_marked && i < graph->n; i++) {
        if (graph->blocks[i].loop != HGD_NO_BLOCK)
            keep_varying_conditions(graph, i);
    }
    hgd_convergence_fini(&convergence);
    return has_marked;
}

void hgd_narrow_kernels_unroll(const struct hgd_portable *portable, LLVMModuleRef module)
{
    struct hgd_list narrow = { 0 }, marked = { 0 };
    for (size_t i = 0; i < portable->image.n_kernels; i++) {
        const struct hgd_kernel_info *kernel = &portable->image.kernels[i];
        if (kernel->max_threads > 0 && kernel->max_threads <= WARP_SIZE)
            hgd_list_add(&narrow, LLVMGetNamedFunction(module, kernel->name));
    }
    if (narrow.n == 0)
        return;
    hgd_ir_run_on(&narrow, module, "function(lower-switch,loop-simplify,lcssa)");
    for (size_t i = 0; i < narrow.n; i++) {
        if (!mark_loops(narrow.items[i]))
            continue;
        hgd_list_add(&marked, narrow.items[i]);
        hgd_ir_annotate_kernel(narrow.items[i], "minctasm", MIN_BLOCKS);
    }
    set_unswitch_limit(MAX_INSTRUCTIONS);
    hgd_ir_run_on(&marked, module,
                  "function(loop-mssa(simple-loop-unswitch<nontrivial>),simplifycfg,"
                  "loop-unroll<O3;no-peeling>,early-cse,instcombine<no-verify-fixpoint>,"
                  "simplifycfg)");
    set_unswitch_limit(USUAL_UNSWITCH_LIMIT);
    free(narrow.items);
    free(marked.items);
}
