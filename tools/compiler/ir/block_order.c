#include "tools/compiler/ir/block_order.h"

#include "tools/compiler/util/alloc.h"

#include <stdlib.h>

static int compare_addresses(const void *a, const void *b)
{
    uintptr_t left = (uintptr_t)*(void *const *)a, right = (uintptr_t)*(void *const *)b;
    return (left > right) - (left < right);
}

struct hgd_list hgd_blocks_index(LLVMValueRef function)
{
    size_t n = LLVMCountBasicBlocks(function);
    struct hgd_list index = { hgd_xcalloc(n + 1, sizeof *index.items), n, n + 1 };
    LLVMGetBasicBlocks(function, (LLVMBasicBlockRef *)index.items);
    qsort(index.items, n, sizeof *index.items, compare_addresses);
    return index;
}

size_t hgd_block_number(const struct hgd_list *index, LLVMBasicBlockRef block)
{
    void *key = block;
    void **found = bsearch(&key, index->items, index->n, sizeof key, compare_addresses);
    return (size_t)(found - index->items);
}

/* Bourdoncle's weak topological order: Tarjan's search for strong components, run again inside each
 * without its head. Blocks are placed from the last to the first. */
struct search {
    struct hgd_list index, stack;
    size_t *visits; /* By block: 0 before its visit, then that visit's number, then PLACED. */
    size_t n_visits;
    LLVMBasicBlockRef entry;
};

#define PLACED SIZE_MAX

static size_t *visit_of(const struct search *search, LLVMBasicBlockRef block)
{
    return &search->visits[hgd_block_number(&search->index, block)];
}

static size_t visit(struct search *search, LLVMBasicBlockRef block);

/* Gives the earliest visit that they reach. Going backwards keeps `then` before `else`. */
static size_t visit_successors(struct search *search, LLVMBasicBlockRef block)
{
    LLVMValueRef branch = LLVMGetBasicBlockTerminator(block);
    size_t earliest = PLACED;
    for (unsigned i = LLVMGetNumSuccessors(branch); i-- > 0;) {
        LLVMBasicBlockRef next = LLVMGetSuccessor(branch, i);
        size_t reached = *visit_of(search, next) ?: visit(search, next);
        earliest = reached < earliest ? reached : earliest;
    }
    return earliest;
}

static size_t visit(struct search *search, LLVMBasicBlockRef block)
{
    size_t own = *visit_of(search, block) = ++search->n_visits, depth = search->stack.n;
    hgd_list_add(&search->stack, block);
    size_t earliest = visit_successors(search, block);
    if (earliest < own)
        return earliest;

    while (search->stack.n > depth)
        *visit_of(search, search->stack.items[--search->stack.n]) = 0;
    *visit_of(search, block) = PLACED;
    if (earliest == own)
        visit_successors(search, block);
    if (block != search->entry)
        LLVMMoveBasicBlockAfter(block, search->entry);
    return PLACED;
}

void hgd_blocks_order(LLVMValueRef function)
{
    if (LLVMIsDeclaration(function))
        return;
    struct search search = { .index = hgd_blocks_index(function),
                             .entry = LLVMGetEntryBasicBlock(function) };
    search.visits = hgd_xcalloc(search.index.n, sizeof *search.visits);
    visit(&search, search.entry);
    free(search.visits);
    free(search.stack.items);
    free(search.index.items);
}
