#include "tools/compiler/ir/flow_graph.h"

#include "common/util.h"
#include "tools/compiler/ir/block_order.h"
#include "tools/compiler/util/alloc.h"

#include <stdlib.h>

size_t hgd_flow_number(const struct hgd_flow_graph *graph, LLVMBasicBlockRef block)
{
    return graph->numbers[hgd_block_number(&graph->index, block)];
}

size_t hgd_flow_successor(const struct hgd_flow_graph *graph, size_t block, unsigned which)
{
    return hgd_flow_number(graph, LLVMGetSuccessor(graph->blocks[block].branch, which));
}

bool hgd_flow_loop_holds(const struct hgd_flow_graph *graph, size_t head, size_t block)
{
    return head == HGD_NO_BLOCK || (block >= head && block <= graph->blocks[head].end);
}

static void find_predecessors(struct hgd_flow_graph *graph)
{
    for (int fills = 0; fills <= 1; fills++) {
        for (size_t from = 0; from < graph->n; from++) {
            for (unsigned i = 0; i < LLVMGetNumSuccessors(graph->blocks[from].branch); i++) {
                struct hgd_flow_block *to = &graph->blocks[hgd_flow_successor(graph, from, i)];
                if (fills)
                    to->predecessors[to->n_predecessors] = from;
                to->n_predecessors++;
            }
        }
        for (size_t i = 0; i < graph->n && !fills; i++) {
            struct hgd_flow_block *block = &graph->blocks[i];
            block->predecessors = hgd_xcalloc(block->n_predecessors + 1, sizeof(size_t));
            block->n_predecessors = 0;
        }
    }
}

/* A loop runs from its head to the last branch back to it, or to the end of a loop within that. */
static void find_loops(struct hgd_flow_graph *graph)
{
    for (size_t head = graph->n; head-- > 0;) {
        struct hgd_flow_block *block = &graph->blocks[head];
        size_t last = block->n_predecessors ? block->predecessors[block->n_predecessors - 1] : 0;
        if (block->n_predecessors == 0 || last < head)
            continue;
        block->loop = head;
        for (size_t i = head + 1; i <= last; i++) {
            struct hgd_flow_block *inner = &graph->blocks[i];
            if (inner->loop == i) {
                inner->outer = head;
                i = inner->end;
                last = HGD_MAX(last, i);
            } else {
                inner->loop = head;
            }
        }
        block->end = last;
    }
}

static size_t common_dominator(const struct hgd_flow_graph *graph, size_t a, size_t b)
{
    while (a != b) {
        size_t *later = a > b ? &a : &b;
        *later = graph->blocks[*later].dominator;
    }
    return a;
}

static bool find_dominators(struct hgd_flow_graph *graph)
{
    for (size_t i = 1; i < graph->n; i++) {
        struct hgd_flow_block *block = &graph->blocks[i];
        block->dominator = block->predecessors[0];
        for (size_t j = 0; j < block->n_predecessors && block->predecessors[j] < i; j++) {
            size_t from = block->predecessors[j];
            if (!hgd_flow_loop_holds(graph, block->loop == i ? block->outer : block->loop, from))
                return false;
            block->dominator = common_dominator(graph, block->dominator, from);
        }
    }
    return true;
}

bool hgd_flow_graph_init(struct hgd_flow_graph *graph, LLVMValueRef function)
{
    hgd_blocks_order(function);
    *graph = (struct hgd_flow_graph){ .index = hgd_blocks_index(function) };
    graph->blocks = hgd_xcalloc(graph->index.n, sizeof *graph->blocks);
    graph->numbers = hgd_xcalloc(graph->index.n, sizeof *graph->numbers);
    HGD_EACH(LLVMBasicBlockRef, block, LLVMGetFirstBasicBlock(function), LLVMGetNextBasicBlock) {
        graph->numbers[hgd_block_number(&graph->index, block)] = graph->n;
        graph->blocks[graph->n++] =
            (struct hgd_flow_block){ .branch = LLVMGetBasicBlockTerminator(block),
                                     .loop = HGD_NO_BLOCK,
                                     .outer = HGD_NO_BLOCK };
    }
    find_predecessors(graph);
    find_loops(graph);
    return find_dominators(graph);
}

void hgd_flow_graph_fini(struct hgd_flow_graph *graph)
{
    for (size_t i = 0; i < graph->n; i++)
        free(graph->blocks[i].predecessors);
    free(graph->blocks);
    free(graph->numbers);
    free(graph->index.items);
}
