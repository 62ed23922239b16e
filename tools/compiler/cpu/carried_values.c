#include "tools/compiler/cpu/carried_values.h"

#include "tools/compiler/cpu/uniformity.h"
#include "tools/compiler/ir/block_order.h"
#include "tools/compiler/util/alloc.h"

#include <stdlib.h>

/* Addresses that are computed again stay plain to the vectoriser. */
#define MAX_REPEATED 24

static bool is_everywhere(LLVMValueRef value)
{
    return !LLVMIsAInstruction(value) || LLVMIsAAllocaInst(value);
}

static bool is_cheap(LLVMValueRef value, int *budget)
{
    if (is_everywhere(value))
        return true;
    bool is = (*budget)-- > 0 && hgd_is_repeatable(value);
    for (int i = 0; is && i < LLVMGetNumOperands(value); i++)
        is = is_cheap(LLVMGetOperand(value, (unsigned)i), budget);
    return is;
}

static LLVMValueRef repeat(LLVMValueRef value, LLVMValueRef before)
{
    if (is_everywhere(value))
        return value;
    LLVMValueRef copy = LLVMInstructionClone(value);
    for (unsigned i = 0; i < (unsigned)LLVMGetNumOperands(value); i++)
        LLVMSetOperand(copy, i, repeat(LLVMGetOperand(value, i), before));
    LLVMInsertIntoBuilder(hgd_ir_before(before), copy);
    return copy;
}

static LLVMValueRef slot_new(LLVMValueRef value)
{
    return LLVMBuildAlloca(hgd_ir_before(hgd_ir_first(hgd_ir_function_of(value))),
                           LLVMTypeOf(value), "");
}

static LLVMValueRef after_phis(LLVMValueRef instruction)
{
    while (LLVMIsAPHINode(instruction))
        instruction = LLVMGetNextInstruction(instruction);
    return instruction;
}

/* Its slot is written on each way in and read at once, so no point comes between. */
static void replace_phi(LLVMValueRef phi)
{
    LLVMValueRef slot = slot_new(phi);
    for (unsigned i = 0; i < LLVMCountIncoming(phi); i++)
        LLVMBuildStore(hgd_ir_before(LLVMGetBasicBlockTerminator(LLVMGetIncomingBlock(phi, i))),
                       LLVMGetIncomingValue(phi, i), slot);
    LLVMValueRef load = LLVMBuildLoad2(hgd_ir_before(after_phis(phi)), LLVMTypeOf(phi), slot, "");
    hgd_value_copy_uniformity(load, phi);
    hgd_ir_replace(phi, load);
}

/* Gives its slot, or NULL if it needs none. */
static LLVMValueRef confine(LLVMValueRef value)
{
    bool is_repeated = is_cheap(value, &(int){ MAX_REPEATED });
    LLVMValueRef slot = NULL;
    struct hgd_list users = { 0 };
    HGD_EACH_USE(use, value)
        if (LLVMGetInstructionParent(LLVMGetUser(use)) != LLVMGetInstructionParent(value))
            hgd_list_add(&users, LLVMGetUser(use));
    if (users.n > 0 && !is_repeated) {
        slot = slot_new(value);
        LLVMBuildStore(hgd_ir_before(LLVMGetNextInstruction(value)), value, slot);
    }
    for (size_t k = 0; k < users.n; k++) {
        LLVMValueRef user = users.items[k];
        for (unsigned i = 0; i < (unsigned)LLVMGetNumOperands(user); i++)
            if (LLVMGetOperand(user, i) == value)
                LLVMSetOperand(
                    user, i,
                    slot ? LLVMBuildLoad2(hgd_ir_before(user), LLVMTypeOf(value), slot, "")
                         : repeat(value, user));
    }
    free(users.items);
    return slot;
}

/* It is written in one block, and read only in others. */
static uint64_t find_needing_points(LLVMValueRef slot, LLVMBasicBlockRef writer,
                                    const struct hgd_list *index, const struct hgd_list *points)
{
    bool *is_seen = hgd_xcalloc(index->n, sizeof *is_seen);
    struct hgd_list needing = { 0 }; /* At their start. */
    is_seen[hgd_block_number(index, writer)] = true;
    HGD_EACH_USE(use, slot)
        hgd_list_add(&needing, LLVMGetInstructionParent(LLVMGetUser(use)));
    for (size_t i = 0; i < needing.n; i++) {
        bool *was_seen = &is_seen[hgd_block_number(index, needing.items[i])];
        if (*was_seen)
            continue;
        *was_seen = true;
        HGD_EACH_USE(use, LLVMBasicBlockAsValue(needing.items[i]))
            hgd_list_add(&needing, LLVMGetInstructionParent(LLVMGetUser(use)));
    }
    uint64_t bits = 0;
    for (size_t i = 0; i < points->n; i++) {
        LLVMBasicBlockRef next =
            points->items[i] ? LLVMGetSuccessor(LLVMGetBasicBlockTerminator(points->items[i]), 0)
                             : writer;
        bits |= (uint64_t)(next != writer && is_seen[hgd_block_number(index, next)]) << i;
    }
    free(needing.items);
    free(is_seen);
    return bits;
}

static void add(struct hgd_list *list, struct hgd_carried_value value)
{
    struct hgd_carried_value *copy = hgd_xcalloc(1, sizeof *copy);
    *copy = value;
    hgd_list_add(list, copy);
}

struct hgd_list hgd_carried_values_find(LLVMValueRef kernel, const struct hgd_list *points)
{
    struct hgd_list carried = { 0 }, values = { 0 };
    HGD_EACH_INSTRUCTION(instruction, kernel) {
        if (LLVMIsAAllocaInst(instruction))
            add(&carried, (struct hgd_carried_value){ instruction, 0, true });
        else if (LLVMIsAPHINode(instruction))
            replace_phi(instruction);
    }
    HGD_EACH_INSTRUCTION(instruction, kernel)
        if (!is_everywhere(instruction))
            hgd_list_add(&values, instruction);

    /* Users go first, while their operands are still the originals. */
    struct hgd_list index = hgd_blocks_index(kernel);
    for (size_t i = values.n; i-- > 0;) {
        LLVMValueRef value = values.items[i], slot = confine(value);
        uint64_t bits =
            slot ? find_needing_points(slot, LLVMGetInstructionParent(value), &index, points) : 0;
        if (bits)
            add(&carried, (struct hgd_carried_value){ slot, bits, hgd_value_varies(value) });
    }
    free(index.items);
    free(values.items);
    return carried;
}
