#include "tools/compiler/segment/segment.h"

#include "common/util.h"
#include "proto/protocol.h"
#include "tools/compiler/ir/indirect_call.h"
#include "tools/compiler/segment/initial_value.h"
#include "tools/compiler/segment/pointer_uses.h"
#include "tools/compiler/util/alloc.h"
#include "tools/compiler/util/error.h"
#include "tools/compiler/util/text.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

/* A pointer to a member function is virtual if it is odd. */
#define MIN_FUNCTION_ALIGNMENT 2
/* Code with more constants than are free is loaded for each client, which then cannot move. */
#define MAX_DRIVER_BYTES (HGD_FREE_VARIABLE_BYTES / 2)

/* In the order of their offsets. Zeros come last, so that the client need not send them. */
enum kind {
    CONSTANT,
    INITIALISED,
    ZEROED,
    KIND_COUNT
};

/* A variable, a constant, or the place that stands for a function. */
struct slot {
    const char *name;
    enum kind kind;
    uint64_t offset, n_bytes, alignment;
    LLVMValueRef globals[HGD_MAX_TARGETS]; /* NULL where a target has no need of it. */
};

struct layout {
    const struct hgd_portable *portable;
    struct hgd_segment *segment;
    struct hgd_list slots[KIND_COUNT];
    void *by_name;
};

/* The device library's variables are for the client to set. */
static bool is_named_by_host(LLVMValueRef variable)
{
    return !hgd_ir_is_local(variable) && LLVMGetLinkage(variable) != LLVMLinkOnceODRLinkage;
}

static bool may_change(LLVMValueRef global)
{
    return LLVMIsAGlobalVariable(global) &&
           (!LLVMIsGlobalConstant(global) || is_named_by_host(global));
}

static bool is_in_device_memory(LLVMValueRef variable)
{
    return !LLVMIsDeclaration(variable) && !LLVMIsThreadLocal(variable) &&
           hgd_ir_space(variable) != HGD_SPACE_SHARED && !hgd_ir_is_kernel(variable);
}

static bool needs_slot(LLVMValueRef global)
{
    if (LLVMIsAFunction(global))
        return !hgd_ir_is_kernel(global) && hgd_is_address_taken(global);
    return is_in_device_memory(global) &&
           (may_change(global) || hgd_holds_address(LLVMGetInitializer(global)) ||
            hgd_pointer_escapes(global));
}

/* False if that would take `*n_bytes` over the limit. */
static bool leave_to_driver(LLVMValueRef variable, uint64_t *n_bytes)
{
    LLVMTargetDataRef sizes = LLVMGetModuleDataLayout(LLVMGetGlobalParent(variable));
    uint64_t n_own = is_in_device_memory(variable)
                         ? LLVMABISizeOfType(sizes, LLVMGlobalGetValueType(variable))
                         : 0;
    bool fits = n_own <= MAX_DRIVER_BYTES - *n_bytes;
    *n_bytes += fits ? n_own : 0;
    return fits;
}

/* What the optimiser or a library has added may have one name and two meanings. */
static bool is_common_to_targets(const struct layout *layout, LLVMValueRef global)
{
    if (LLVMIsAFunction(global) || may_change(global))
        return true;
    LLVMValueRef original = LLVMGetNamedGlobal(layout->portable->module, hgd_ir_name(global));
    return original && LLVMGlobalGetValueType(original) == LLVMGlobalGetValueType(global);
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(((const struct slot *)a)->name, ((const struct slot *)b)->name);
}

static void add_global(struct layout *layout, size_t target, LLVMValueRef global)
{
    struct slot *made = hgd_xcalloc(1, sizeof *made), *slot = made;
    made->name = hgd_format("%s", hgd_ir_name(global));
    if (is_common_to_targets(layout, global)) {
        struct slot **found = (struct slot **)tsearch(made, &layout->by_name, compare_names);
        if (!found)
            hgd_die("memory ran out");
        slot = *found;
    }
    slot->globals[target] = global;
    slot->kind = !may_change(global)                      ? CONSTANT
                 : LLVMIsNull(LLVMGetInitializer(global)) ? ZEROED
                                                          : INITIALISED;
    if (slot == made)
        hgd_list_add(&layout->slots[slot->kind], slot);

    uint64_t alignment = HGD_MAX(LLVMGetAlignment(global), MIN_FUNCTION_ALIGNMENT);
    if (LLVMIsAGlobalVariable(global)) {
        LLVMTargetDataRef sizes = LLVMGetModuleDataLayout(LLVMGetGlobalParent(global));
        slot->n_bytes = LLVMABISizeOfType(sizes, LLVMGlobalGetValueType(global));
        alignment = LLVMPreferredAlignmentOfGlobal(sizes, global);
        /* Programs read arrays as wider types, which the drivers' layout lets them do. */
        if (slot->n_bytes >= 16)
            alignment = HGD_MAX(alignment, 16);
    }
    if (alignment > HGD_MAX_SEGMENT_ALIGNMENT)
        hgd_die("%s: %s is aligned to more than %u bytes", layout->portable->origin,
                hgd_ir_source_name(global), HGD_MAX_SEGMENT_ALIGNMENT);
    slot->alignment = HGD_MAX(slot->alignment, alignment);
}

static void add_module(struct layout *layout, size_t target, LLVMModuleRef module)
{
    HGD_EACH(LLVMValueRef, alias, LLVMGetFirstGlobalAlias(module), LLVMGetNextGlobalAlias)
        LLVMReplaceAllUsesWith(alias, LLVMAliasGetAliasee(alias));
    hgd_ir_run(module, "globaldce", NULL);
    HGD_EACH_FUNCTION(function, module) {
        if (needs_slot(function))
            add_global(layout, target, function);
    }
    uint64_t n_driver_bytes = 0;
    HGD_EACH_VARIABLE(variable, module) {
        if (needs_slot(variable) || !leave_to_driver(variable, &n_driver_bytes))
            add_global(layout, target, variable);
    }
    size_t n_variables = layout->slots[INITIALISED].n + layout->slots[ZEROED].n;
    layout->segment->info.n_variables = n_variables;
    layout->segment->targets[target].module = module;
}

static LLVMValueRef any_global(const struct slot *slot)
{
    size_t target = 0;
    while (!slot->globals[target])
        target++;
    return slot->globals[target];
}

/* Gives the slots in ascending order. */
static struct hgd_list assign_offsets(struct layout *layout)
{
    struct hgd_segment_info *info = &layout->segment->info;
    info->alignment = HGD_MIN_SEGMENT_ALIGNMENT;
    info->variables = hgd_xcalloc(info->n_variables, sizeof *info->variables);
    struct hgd_variable_info *variable = info->variables;
    struct hgd_list slots = { 0 };
    for (enum kind kind = 0; kind < KIND_COUNT; kind++)
        hgd_list_extend(&slots, &layout->slots[kind]);
    for (size_t i = 0; i < slots.n; i++) {
        struct slot *slot = slots.items[i];
        slot->offset = hgd_align_up(info->n_bytes, slot->alignment);
        info->alignment = HGD_MAX(info->alignment, slot->alignment);
        /* A pointer to the end of one is not a pointer to the next. */
        info->n_bytes = slot->offset + slot->n_bytes + 1;
        if (slot->kind == CONSTANT)
            info->n_constant_bytes = slot->offset + HGD_MAX(slot->n_bytes, 1);
        else
            *variable++ =
                (struct hgd_variable_info){ slot->offset, slot->n_bytes,
                                            is_named_by_host(any_global(slot)) ? (char *)slot->name
                                                                               : NULL };
    }
    return slots;
}

static void find_users(struct hgd_segment *segment, size_t target, const struct hgd_list *slots)
{
    size_t n_variables = segment->info.n_variables;
    struct hgd_list *users = hgd_xcalloc(n_variables, sizeof *users);
    for (size_t i = 0; i < n_variables; i++) {
        const struct slot *slot = slots->items[slots->n - n_variables + i];
        users[i] = hgd_functions_reaching(slot->globals[target]);
    }
    segment->targets[target].users = users;
}

/* Direct calls stay as they are. */
static void move_global(LLVMValueRef global, LLVMValueRef base, uint64_t offset)
{
    struct hgd_list calls = { 0 };
    HGD_EACH_USE(use, global) {
        if (LLVMIsAFunction(global) && hgd_is_callee(use))
            hgd_list_add(&calls, LLVMGetUser(use));
    }
    LLVMValueRef index = LLVMConstInt(LLVMInt64Type(), offset, false);
    LLVMValueRef address = LLVMConstInBoundsGEP2(LLVMInt8Type(), base, &index, 1);
    LLVMReplaceAllUsesWith(global, LLVMConstPointerCast(address, LLVMTypeOf(global)));
    for (size_t i = 0; i < calls.n; i++)
        LLVMSetOperand(calls.items[i], (unsigned)LLVMGetNumOperands(calls.items[i]) - 1, global);
    free((void *)calls.items);
}

static void move_globals(struct hgd_segment *segment, size_t target, const struct hgd_list *slots)
{
    LLVMValueRef base = LLVMAddGlobalInAddressSpace(segment->targets[target].module, LLVMInt8Type(),
                                                    HGD_SEGMENT_BASE, HGD_SPACE_GLOBAL);
    segment->targets[target].base = base;
    struct hgd_callee *callees = hgd_xcalloc(slots->n, sizeof *callees);
    size_t n_callees = 0;
    for (size_t i = 0; i < slots->n; i++) {
        const struct slot *slot = slots->items[i];
        LLVMValueRef global = slot->globals[target];
        if (!global)
            continue;
        if (LLVMIsAFunction(global))
            callees[n_callees++] = (struct hgd_callee){ global, slot->offset };
        else if (LLVMIsGlobalConstant(global))
            hgd_pointer_mark_invariant(global);
        move_global(global, base, slot->offset);
    }
    hgd_indirect_calls_lower(base, callees, n_callees);
    /* An indirect call needs the segment, even with no function to go to. */
    if (LLVMGetFirstUse(base) && segment->info.n_bytes == 0)
        segment->info.n_bytes = 1;
    free(callees);
}

void hgd_segment_init(struct hgd_segment *segment, const struct hgd_portable *portable,
                      const LLVMModuleRef *modules)
{
    *segment = (struct hgd_segment){ 0 };
    struct layout layout = { .portable = portable, .segment = segment };
    for (size_t target = 0; modules[target]; target++)
        add_module(&layout, target, modules[target]);
    struct hgd_list slots = assign_offsets(&layout);
    for (size_t target = 0; modules[target]; target++) {
        find_users(segment, target, &slots);
        move_globals(segment, target, &slots);
    }

    struct hgd_initial_values values = { .segment = &segment->info };
    for (size_t i = 0; i < slots.n; i++) {
        const struct slot *slot = slots.items[i];
        LLVMValueRef global = any_global(slot);
        if (LLVMIsAFunction(global))
            continue;
        if (!hgd_initial_values_add(&values, global, slot->offset))
            hgd_die("%s: the initial value of %s is not made of numbers and the addresses of "
                    "variables and device functions",
                    portable->origin, hgd_ir_source_name(global));
        for (size_t target = 0; modules[target]; target++) {
            if (slot->globals[target])
                LLVMDeleteGlobal(slot->globals[target]);
        }
    }
}
