#include "tools/compiler/cpu/yield_points.h"

#include "tools/compiler/cpu/thread_loops.h"
#include "tools/compiler/ir/block_order.h"
#include "tools/compiler/ir/indirect_call.h"
#include "tools/compiler/ir/lockstep.h"
#include "tools/compiler/ir/spin_loop.h"

#include <stdlib.h>

#define POLL "__hipgraph_poll"
#define SITE "__hipgraph_site"

/* A value that goes through memory is assumed to affect it. */
static bool affects_control_flow(LLVMValueRef value, struct hgd_list *seen)
{
    HGD_EACH_USE(use, value) {
        LLVMValueRef user = LLVMGetUser(use);
        if (LLVMIsATerminatorInst(user) ||
            (LLVMIsAStoreInst(user) && LLVMIsAAllocaInst(LLVMGetOperand(user, 1))) ||
            (hgd_list_add_once(seen, user) && affects_control_flow(user, seen)))
            return true;
    }
    return false;
}

/* A loop is the run of them from the target of a backward branch to that branch. */
static struct hgd_list blocks_of(LLVMValueRef function)
{
    hgd_blocks_order(function);
    struct hgd_list blocks = { 0 };
    HGD_EACH(LLVMBasicBlockRef, block, LLVMGetFirstBasicBlock(function), LLVMGetNextBasicBlock)
        hgd_list_add(&blocks, block);
    return blocks;
}

/* The first of the blocks from `low` to `high` that block `from` branches to, or else SIZE_MAX. */
static size_t branch_into(const struct hgd_list *blocks, size_t from, size_t low, size_t high)
{
    LLVMValueRef branch = LLVMGetBasicBlockTerminator(blocks->items[from]);
    unsigned n_targets = LLVMGetNumSuccessors(branch);
    size_t first = SIZE_MAX;
    for (unsigned i = 0; i < n_targets; i++) {
        LLVMBasicBlockRef target = LLVMGetSuccessor(branch, i);
        for (size_t at = low; at <= high && at < first; at++) {
            if (blocks->items[at] == target)
                first = at;
        }
    }
    return first;
}

static void add_polls(LLVMValueRef function)
{
    struct hgd_list blocks = blocks_of(function);
    /* Going backwards, a block is in a loop while it is at or after the earliest head seen. */
    size_t head = SIZE_MAX;
    for (size_t i = blocks.n; i-- > 0;) {
        size_t target = branch_into(&blocks, i, 0, i);
        head = target < head ? target : head;
        if (head > i)
            continue;
        HGD_EACH(LLVMValueRef, instruction, LLVMGetFirstInstruction(blocks.items[i]),
                 LLVMGetNextInstruction) {
            if (hgd_is_racing_read(instruction) &&
                affects_control_flow(instruction, &(struct hgd_list){ 0 })) {
                hgd_ir_call(hgd_ir_before(instruction), POLL, LLVMVoidType(), NULL, 0);
                break;
            }
        }
    }
    free(blocks.items);
}

static void add_all_polls(LLVMModuleRef module)
{
    /* The loop may be in a caller. */
    struct hgd_list readers = hgd_racing_readers(module);
    if (readers.n == 0)
        return;
    for (size_t i = 0; i < readers.n; i++)
        hgd_ir_always_inline(readers.items[i]);
    hgd_ir_run(module, "always-inline,function(sroa)", NULL);

    HGD_EACH_FUNCTION(function, module) {
        if (hgd_list_has(&readers, function))
            add_polls(function);
    }
}

void hgd_yield_points_add(LLVMModuleRef module, const struct hgd_image *image)
{
    add_all_polls(module);
    struct hgd_list meeting = hgd_lockstep_add(module, image, NULL);
    /* Lanes that spin must not hold up a meeting that comes before their loop. */
    struct hgd_list polls = hgd_ir_calls(module, POLL);
    for (size_t i = 0; i < polls.n; i++) {
        if (hgd_list_has(&meeting, hgd_ir_function_of(polls.items[i])))
            hgd_sync_warp_before(polls.items[i]);
    }
    free(polls.items);
    free(meeting.items);
}

static bool has_site(LLVMBasicBlockRef block)
{
    HGD_EACH(LLVMValueRef, instruction, LLVMGetFirstInstruction(block), LLVMGetNextInstruction) {
        if (hgd_ir_is_call_of(instruction, SITE) || hgd_ir_is_call_of(instruction, HGD_SYNC_WARP))
            return true;
    }
    return false;
}

/* Whether a lane can finish a turn of the loop without passing its last site. */
static bool can_run_ahead(const struct hgd_list *blocks, size_t head, size_t tail)
{
    size_t last = tail;
    while (!has_site(blocks->items[last])) {
        if (last-- == head)
            return false;
    }
    for (size_t i = head; i < last; i++) {
        if (branch_into(blocks, i, last + 1, tail) != SIZE_MAX ||
            branch_into(blocks, i, head, head) != SIZE_MAX)
            return true;
    }
    return false;
}

/* The lowest site goes first, so such a lane would start its next turn alone. */
void hgd_yield_points_reconverge(LLVMValueRef function)
{
    struct hgd_list blocks = blocks_of(function);
    for (size_t tail = 0; tail < blocks.n; tail++) {
        size_t head = branch_into(&blocks, tail, 0, tail);
        if (head != SIZE_MAX && can_run_ahead(&blocks, head, tail))
            hgd_sync_warp_before(LLVMGetBasicBlockTerminator(blocks.items[tail]));
    }
    free(blocks.items);
}

static void number_sites(LLVMModuleRef module, LLVMValueRef site)
{
    struct hgd_list users = { 0 };
    hgd_ir_add_transitive_users(&users, site);
    for (size_t i = 0; i < users.n; i++)
        hgd_yield_points_reconverge(users.items[i]);
    hgd_ir_run(module, "always-inline", NULL);

    /* A function that could not be inlined comes before the kernels, as if its call did. */
    unsigned number = 0;
    for (int local = 1; local >= 0; local--) {
        HGD_EACH_FUNCTION(function, module) {
            if (hgd_ir_is_local(function) != local)
                continue;
            if (hgd_list_has(&users, function))
                hgd_blocks_order(function);
            HGD_EACH_INSTRUCTION(instruction, function) {
                if (hgd_ir_is_call_of(instruction, SITE))
                    hgd_ir_replace(instruction, hgd_ir_int(++number));
            }
        }
    }
}

struct hgd_list hgd_yield_points_finish(LLVMModuleRef module)
{
    LLVMValueRef site = LLVMGetNamedFunction(module, SITE);
    if (site)
        number_sites(module, site);

    struct hgd_list suspending =
        hgd_functions_reaching(LLVMGetNamedFunction(module, HGD_SUSPENDS_INTRINSIC));
    struct hgd_list marks = hgd_ir_calls(module, HGD_SUSPENDS_INTRINSIC);
    for (size_t i = 0; i < marks.n; i++)
        LLVMInstructionEraseFromParent(marks.items[i]);
    return suspending;
}
