#include "tools/compiler/cpu/kernel_entry.h"

#include "common/cpu_kernel_abi.h"
#include "common/util.h"
#include "tools/compiler/cpu/regions.h"
#include "tools/compiler/cpu/thread_loops.h"
#include "tools/compiler/util/alloc.h"
#include "tools/compiler/util/error.h"
#include "tools/compiler/util/text.h"

#include <stdlib.h>
#include <string.h>

#define ARGS_ALIGNMENT 16
/* For the functions that cannot be inlined: the running block's context, and the running thread's
 * index. */
#define SAVED_CONTEXT "hgd.context"
#define SAVED_INDEX "hgd.index"

struct entry {
    LLVMValueRef function, context;
    LLVMValueRef index[HGD_N_AXES]; /* The thread's. */
    LLVMValueRef start;             /* The first instruction that runs once for each thread. */
    bool suspends;
};

static LLVMValueRef load_argument(LLVMBuilderRef builder, LLVMValueRef kernel, unsigned i,
                                  LLVMValueRef at, struct hgd_arg arg)
{
    unsigned alignment = hgd_parameter_alignment(kernel, i);
    LLVMTypeRef copied = hgd_copied_type(kernel, i);
    if (!copied) {
        LLVMValueRef value = LLVMBuildLoad2(builder, LLVMTypeOf(LLVMGetParam(kernel, i)), at, "");
        LLVMSetAlignment(value, HGD_MIN(alignment, ARGS_ALIGNMENT));
        return value;
    }
    if (alignment <= ARGS_ALIGNMENT)
        return at;
    LLVMValueRef copy = LLVMBuildAlloca(builder, copied, "");
    LLVMSetAlignment(copy, alignment);
    LLVMBuildMemCpy(builder, copy, alignment, at, ARGS_ALIGNMENT, hgd_ir_int(arg.n_bytes));
    return copy;
}

static LLVMValueRef call_kernel(LLVMBuilderRef builder, LLVMValueRef kernel, LLVMValueRef *args)
{
    unsigned n_args = LLVMCountParams(kernel);
    LLVMValueRef call =
        LLVMBuildCall2(builder, LLVMGlobalGetValueType(kernel), kernel, args, n_args, "");
    hgd_ir_copy_attributes(call, kernel, 1, n_args);
    return call;
}

static void build_entry(struct entry *entry, LLVMModuleRef module,
                        const struct hgd_kernel_info *info)
{
    LLVMValueRef kernel = LLVMGetNamedFunction(module, info->name);
    LLVMSetLinkage(kernel, LLVMInternalLinkage);
    hgd_ir_always_inline(kernel);
    hgd_ir_rename(kernel, hgd_format("%s.thread", info->name));

    LLVMTypeRef parameters[] = { hgd_ir_pointer_type(), hgd_ir_pointer_type() };
    entry->function =
        LLVMAddFunction(module, info->name, LLVMFunctionType(LLVMVoidType(), parameters, 2, false));
    LLVMSetLinkage(entry->function, LLVMInternalLinkage);
    LLVMAddTargetDependentFunctionAttr(entry->function, HGD_KERNEL_ATTRIBUTE, "");
    entry->context = LLVMGetParam(entry->function, 1);
    hgd_ir_add_attribute(entry->function, LLVMAttributeFunctionIndex, "nounwind", 0);
    hgd_ir_add_attribute(entry->function, 1, "noalias", 0);
    if (info->n_arg_bytes > 0)
        hgd_ir_add_attribute(entry->function, 1, "dereferenceable", info->n_arg_bytes);
    hgd_ir_add_attribute(entry->function, 2, "dereferenceable", sizeof(struct hgd_cpu_context));
    if (!entry->suspends)
        hgd_ir_add_attribute(entry->function, 2, "noalias", 0);

    LLVMBuilderRef builder = hgd_ir_at_end(LLVMAppendBasicBlock(entry->function, ""));
    LLVMValueRef *args = hgd_xcalloc(info->n_args, sizeof *args);
    for (unsigned i = 0; i < info->n_args; i++) {
        LLVMValueRef at =
            hgd_offset_by(builder, LLVMGetParam(entry->function, 0), info->args[i].offset);
        args[i] = load_argument(builder, kernel, i, at, info->args[i]);
    }

    bool has_loops = !entry->suspends && !hgd_regions_run_whole_block(kernel);
    struct hgd_thread_loops loops =
        has_loops ? hgd_thread_loops_open(builder, entry->context) : (struct hgd_thread_loops){ 0 };
    for (unsigned axis = 0; axis < HGD_N_AXES; axis++)
        entry->index[axis] =
            entry->suspends ? hgd_load_axis(builder, entry->context,
                                            offsetof(struct hgd_cpu_context, thread_index), axis)
            : has_loops     ? loops.index[axis]
                            : hgd_ir_int(0);
    entry->start = LLVMBuildFreeze(builder, entry->context, "");
    call_kernel(builder, kernel, args);
    if (has_loops)
        hgd_thread_loops_close(&loops, builder);
    LLVMBuildRetVoid(builder);
    free(args);
}

static void describe(LLVMValueRef descriptor, LLVMValueRef entry, LLVMValueRef suspends,
                     uint64_t n_shared_bytes)
{
    LLVMValueRef fields[] = { entry, suspends, hgd_ir_int((unsigned)n_shared_bytes) };
    LLVMSetInitializer(descriptor, LLVMConstStruct(fields, HGD_COUNT(fields), false));
}

static const char *descriptor_name(const struct hgd_kernel_info *kernel)
{
    return hgd_format(HGD_CPU_KERNEL_PREFIX "%s", kernel->name);
}

static void export_entry(const struct entry *entry, LLVMModuleRef module, const char *name)
{
    LLVMTypeRef fields[] = { hgd_ir_pointer_type(), LLVMInt32Type(), LLVMInt32Type() };
    LLVMValueRef descriptor =
        LLVMAddGlobal(module, LLVMStructType(fields, HGD_COUNT(fields), false), name);
    LLVMSetGlobalConstant(descriptor, true);
    describe(descriptor, entry->function, hgd_ir_int(entry->suspends), 0);
}

static LLVMValueRef thread_local_pointer(LLVMModuleRef module, const char *name)
{
    LLVMValueRef variable = LLVMGetNamedGlobal(module, name);
    if (!variable) {
        LLVMTypeRef type = hgd_ir_pointer_type();
        variable = LLVMAddGlobal(module, type, name);
        LLVMSetInitializer(variable, LLVMConstNull(type));
        LLVMSetLinkage(variable, LLVMInternalLinkage);
        LLVMSetThreadLocal(variable, true);
    }
    return variable;
}

static LLVMValueRef load_saved(LLVMBuilderRef builder, LLVMModuleRef module, const char *name)
{
    return LLVMBuildLoad2(builder, hgd_ir_pointer_type(), thread_local_pointer(module, name), "");
}

/* The back end keeps a suspending thread's index up to date. A loop keeps its own. */
static void save_state(const struct entry *entry, LLVMModuleRef module)
{
    LLVMBuilderRef builder = hgd_ir_before(hgd_ir_first(entry->function));
    LLVMValueRef index =
        entry->suspends
            ? hgd_offset_by(builder, entry->context, offsetof(struct hgd_cpu_context, thread_index))
            : LLVMBuildAlloca(builder, LLVMArrayType(LLVMInt32Type(), HGD_N_AXES), "");
    LLVMBuildStore(builder, entry->context, thread_local_pointer(module, SAVED_CONTEXT));
    LLVMBuildStore(builder, index, thread_local_pointer(module, SAVED_INDEX));
    hgd_ir_before(entry->start);
    for (unsigned axis = 0; axis < HGD_N_AXES && !entry->suspends; axis++)
        LLVMBuildStore(builder, entry->index[axis],
                       hgd_offset_by(builder, index, axis * sizeof(uint32_t)));
}

/* Gives whether the entry calls other code of the module. */
static bool lower_intrinsics_in_entry(const struct entry *entry)
{
    bool calls_out = false;
    HGD_EACH_INSTRUCTION(call, entry->function) {
        if (!LLVMIsACallInst(call))
            continue;
        LLVMValueRef callee = LLVMGetCalledValue(call);
        const char *name = hgd_ir_name(callee);
        if (strcmp(name, HGD_CONTEXT_INTRINSIC) == 0)
            hgd_ir_replace(call, entry->context);
        else if (strcmp(name, HGD_THREAD_INTRINSIC) == 0)
            hgd_thread_intrinsic_lower(call, entry->index);
        else
            calls_out |= !LLVMIsAFunction(callee) || !LLVMIsDeclaration(callee);
    }
    return calls_out;
}

/* Gives whether any call was left. */
static bool lower_intrinsics_elsewhere(LLVMModuleRef module)
{
    struct hgd_list contexts = hgd_ir_calls(module, HGD_CONTEXT_INTRINSIC);
    for (size_t i = 0; i < contexts.n; i++)
        hgd_ir_replace(contexts.items[i],
                       load_saved(hgd_ir_before(contexts.items[i]), module, SAVED_CONTEXT));

    struct hgd_list threads = hgd_ir_calls(module, HGD_THREAD_INTRINSIC);
    for (size_t i = 0; i < threads.n; i++) {
        LLVMBuilderRef builder = hgd_ir_before(threads.items[i]);
        LLVMValueRef axis = LLVMGetOperand(threads.items[i], 0);
        LLVMValueRef at = LLVMBuildGEP2(builder, LLVMInt32Type(),
                                        load_saved(builder, module, SAVED_INDEX), &axis, 1, "");
        hgd_ir_replace(threads.items[i], LLVMBuildLoad2(builder, LLVMInt32Type(), at, ""));
    }
    return contexts.n + threads.n > 0;
}

void hgd_kernel_entries_add(LLVMModuleRef module, const struct hgd_image *image,
                            const struct hgd_list *suspending)
{
    struct entry *entries = hgd_xcalloc(image->n_kernels, sizeof *entries);
    for (size_t i = 0; i < image->n_kernels; i++) {
        const struct hgd_kernel_info *kernel = &image->kernels[i];
        entries[i].suspends = hgd_list_has(suspending, LLVMGetNamedFunction(module, kernel->name));
        build_entry(&entries[i], module, kernel);
        export_entry(&entries[i], module, descriptor_name(kernel));
    }
    hgd_ir_run(module, "always-inline,globaldce", NULL);

    struct hgd_list callers = { 0 };
    for (size_t i = 0; i < image->n_kernels; i++) {
        if (lower_intrinsics_in_entry(&entries[i]))
            hgd_list_add(&callers, &entries[i]);
    }
    if (lower_intrinsics_elsewhere(module)) {
        for (size_t i = 0; i < callers.n; i++)
            save_state(callers.items[i], module);
    }
    free(entries);
}

void hgd_kernel_entries_count_shared(LLVMModuleRef module, const struct hgd_portable *portable)
{
    const struct hgd_image *image = &portable->image;
    LLVMValueRef *descriptors = hgd_xcalloc(image->n_kernels, sizeof *descriptors);
    for (size_t i = 0; i < image->n_kernels; i++)
        descriptors[i] = LLVMGetNamedGlobal(module, descriptor_name(&image->kernels[i]));

    HGD_EACH_VARIABLE(variable, module) {
        if (!LLVMIsThreadLocal(variable) || hgd_skip_prefix(hgd_ir_name(variable), "hgd."))
            continue;
        uint64_t n_bytes =
            LLVMABISizeOfType(LLVMGetModuleDataLayout(module), LLVMGlobalGetValueType(variable));
        struct hgd_list users = { 0 };
        hgd_ir_add_transitive_users(&users, variable);
        for (size_t i = 0; i < image->n_kernels; i++) {
            LLVMValueRef old = LLVMGetInitializer(descriptors[i]);
            LLVMValueRef entry = LLVMGetOperand(old, 0);
            if (!hgd_list_has(&users, entry))
                continue;
            uint64_t total = LLVMConstIntGetZExtValue(LLVMGetOperand(old, 2)) + n_bytes;
            if (total > HGD_CPU_MAX_SHARED_BYTES)
                hgd_die("%s: %s uses more than %d bytes of shared memory", portable->origin,
                        hgd_ir_source_name(entry), HGD_CPU_MAX_SHARED_BYTES);
            describe(descriptors[i], entry, LLVMGetOperand(old, 1), total);
        }
    }
    free(descriptors);
}

LLVMValueRef hgd_kernel_entry_load_segment(LLVMValueRef entry, uint32_t offset)
{
    LLVMRemoveEnumAttributeAtIndex(entry, 1, hgd_ir_attribute("readnone"));
    LLVMBuilderRef builder = hgd_ir_before(hgd_ir_after_allocas(entry));
    return LLVMBuildLoad2(builder, LLVMPointerType(LLVMInt8Type(), HGD_SPACE_GLOBAL),
                          hgd_offset_by(builder, LLVMGetParam(entry, 0), offset), "");
}
