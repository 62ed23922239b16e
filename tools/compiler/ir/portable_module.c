#include "tools/compiler/ir/portable_module.h"

#include "common/code/manifest.h"
#include "common/log.h"
#include "common/util.h"
#include "graph/op.h"
#include "tools/compiler/ir/amd_assembly.h"
#include "tools/compiler/util/alloc.h"
#include "tools/compiler/util/error.h"
#include "tools/compiler/util/list.h"
#include "tools/compiler/util/text.h"

#include <llvm-c/Comdat.h>
#include <llvm-c/DebugInfo.h>
#include <stdlib.h>
#include <string.h>

/* Marks the functions that the program itself calls and does not define. */
#define WANTED "hipgraph-wanted"
#define MAX_VECTOR_BYTES 16

/* What the headers define for AMD's devices, and the device library does in its own way. */
static const struct {
    const char *name, *replacement;
} replacements[] = {
    { "vprintf", "__hipgraph_printf" },
    { "__assert_fail", "__hipgraph_assert_fail" },
    { "_Z22__hipgraph_syncthreadsv", "__hipgraph_barrier" },
    { "llvm.amdgcn.is.shared", "__hipgraph_is_shared" },
};

static LLVMAttributeRef parameter_attribute(LLVMValueRef kernel, unsigned parameter,
                                            const char *name)
{
    return LLVMGetEnumAttributeAtIndex(kernel, parameter + 1, hgd_ir_attribute(name));
}

LLVMTypeRef hgd_copied_type(LLVMValueRef kernel, unsigned parameter)
{
    LLVMAttributeRef copied = parameter_attribute(kernel, parameter, "byval");
    return copied ? LLVMGetTypeAttributeValue(copied) : NULL;
}

static LLVMTypeRef parameter_type(LLVMValueRef kernel, unsigned parameter)
{
    LLVMTypeRef copied = hgd_copied_type(kernel, parameter);
    return copied ? copied : LLVMTypeOf(LLVMGetParam(kernel, parameter));
}

unsigned hgd_parameter_alignment(LLVMValueRef kernel, unsigned parameter)
{
    LLVMTargetDataRef layout = LLVMGetModuleDataLayout(LLVMGetGlobalParent(kernel));
    unsigned natural = LLVMABIAlignmentOfType(layout, parameter_type(kernel, parameter));
    LLVMAttributeRef stated = parameter_attribute(kernel, parameter, "align");
    if (!stated || !hgd_copied_type(kernel, parameter))
        return natural;
    return HGD_MAX(natural, (unsigned)LLVMGetEnumAttributeValue(stated));
}

static void describe_kernel(struct hgd_kernel_info *info, LLVMValueRef kernel, const char *origin)
{
    LLVMTargetDataRef layout = LLVMGetModuleDataLayout(LLVMGetGlobalParent(kernel));
    info->name = hgd_format("%s", hgd_ir_name(kernel));
    info->n_args = LLVMCountParams(kernel);
    info->args = hgd_xcalloc(info->n_args, sizeof *info->args);
    for (unsigned i = 0; i < info->n_args; i++) {
        uint64_t offset = hgd_align_up(info->n_arg_bytes, hgd_parameter_alignment(kernel, i));
        uint64_t n_bytes = LLVMABISizeOfType(layout, parameter_type(kernel, i));
        if (offset + n_bytes > HGD_MAX_ARG_BYTES)
            hgd_die("%s: the arguments of %s take more than %d bytes", origin,
                    hgd_ir_source_name(kernel), HGD_MAX_ARG_BYTES);
        info->args[i] = (struct hgd_arg){ (uint32_t)offset, (uint32_t)n_bytes };
        info->n_arg_bytes = (uint32_t)(offset + n_bytes);
    }
}

static struct hgd_list find_kernels(LLVMModuleRef module)
{
    unsigned n_notes = LLVMGetNamedMetadataNumOperands(module, "nvvm.annotations");
    LLVMValueRef *notes = hgd_xcalloc(n_notes, sizeof *notes);
    LLVMGetNamedMetadataOperands(module, "nvvm.annotations", notes);

    struct hgd_list kernels = { 0 };
    for (unsigned i = 0; i < n_notes; i++) {
        LLVMValueRef fields[3];
        if (LLVMGetMDNodeNumOperands(notes[i]) != HGD_COUNT(fields))
            continue;
        LLVMGetMDNodeOperands(notes[i], fields);
        unsigned n;
        const char *key = LLVMGetMDString(fields[1], &n);
        if (fields[0] && key && n == strlen("kernel") && memcmp(key, "kernel", n) == 0 &&
            !LLVMIsDeclaration(fields[0]))
            hgd_list_add_once(&kernels, fields[0]);
    }
    free(notes);
    return kernels;
}

/* A note is { function, key, file, line, arguments }. The prelude writes the key. */
static void read_launch_bounds(struct hgd_portable *portable, const struct hgd_list *kernels)
{
    LLVMValueRef table = LLVMGetNamedGlobal(portable->module, "llvm.global.annotations");
    LLVMValueRef notes = table ? LLVMGetInitializer(table) : NULL;
    for (int i = 0; notes && i < LLVMGetNumOperands(notes); i++) {
        LLVMValueRef note = LLVMGetOperand(notes, (unsigned)i);
        LLVMValueRef key = LLVMGetInitializer(LLVMGetOperand(note, 1));
        size_t n;
        if (!LLVMIsAConstantDataSequential(key) ||
            strcmp(LLVMGetAsString(key, &n), "hipgraph.max_threads") != 0)
            continue;
        LLVMValueRef bound =
            LLVMGetAggregateElement(LLVMGetInitializer(LLVMGetOperand(note, 4)), 0);
        for (size_t j = 0; j < kernels->n; j++) {
            if (kernels->items[j] == LLVMGetOperand(note, 0))
                portable->image.kernels[j].max_threads = (uint32_t)LLVMConstIntGetZExtValue(bound);
        }
    }
}

static void set_visible(LLVMValueRef global, bool visible)
{
    LLVMSetComdat(global, NULL);
    LLVMSetLinkage(global, visible ? LLVMExternalLinkage : LLVMInternalLinkage);
    LLVMSetVisibility(global, LLVMDefaultVisibility);
}

static bool is_managed_value(LLVMValueRef variable)
{
    const char *suffix = strrchr(hgd_ir_name(variable), '.');
    return suffix && strcmp(suffix, HGD_MANAGED_SUFFIX) == 0;
}

LLVMValueRef hgd_dynamic_shared(LLVMModuleRef module, unsigned alignment)
{
    LLVMValueRef array =
        LLVMGetNamedGlobal(module, HGD_DYNAMIC_SHARED)
            ?: LLVMAddGlobalInAddressSpace(module, LLVMArrayType(LLVMInt8Type(), 0),
                                           HGD_DYNAMIC_SHARED, HGD_SPACE_SHARED);
    LLVMSetAlignment(array, HGD_MAX(LLVMGetAlignment(array), HGD_MAX(alignment, 16U)));
    return array;
}

/* As separate arrays, the optimiser would take them not to overlap. */
static void merge_dynamic_shared(LLVMModuleRef module, LLVMValueRef array)
{
    LLVMValueRef merged = hgd_dynamic_shared(module, LLVMGetAlignment(array));
    if (array == merged)
        return;
    LLVMReplaceAllUsesWith(array, merged);
    LLVMDeleteGlobal(array);
}

static void prepare_variable(LLVMValueRef variable, bool has_host)
{
    if (LLVMGetLinkage(variable) == LLVMAppendingLinkage) {
        LLVMDeleteGlobal(variable);
    } else if (!LLVMIsDeclaration(variable)) {
        if (is_managed_value(variable))
            set_visible(variable, !has_host);
        else if (!hgd_ir_is_local(variable))
            set_visible(variable, LLVMIsExternallyInitialized(variable));
        else
            LLVMSetComdat(variable, NULL);
    } else if (hgd_ir_space(variable) == HGD_SPACE_SHARED) {
        merge_dynamic_shared(LLVMGetGlobalParent(variable), variable);
    } else if (LLVMGetLinkage(variable) == LLVMExternalWeakLinkage) {
        /* threadIdx and its kin are empty objects that nothing defines. */
        LLVMSetInitializer(variable, LLVMConstNull(LLVMGlobalGetValueType(variable)));
        LLVMSetGlobalConstant(variable, true);
        set_visible(variable, false);
    }
}

/* NVIDIA's constant memory is the driver's to place, and the data segment is in global memory. */
static void leave_constant_space(LLVMValueRef variable)
{
    const char *name = hgd_format("%s", hgd_ir_name(variable));
    LLVMValueRef moved = LLVMAddGlobalInAddressSpace(
        LLVMGetGlobalParent(variable), LLVMGlobalGetValueType(variable), "", HGD_SPACE_GLOBAL);
    LLVMSetInitializer(moved, LLVMGetInitializer(variable));
    LLVMSetLinkage(moved, LLVMGetLinkage(variable));
    LLVMSetAlignment(moved, LLVMGetAlignment(variable));
    LLVMSetExternallyInitialized(moved, LLVMIsExternallyInitialized(variable));
    LLVMSetGlobalConstant(moved, true);
    LLVMReplaceAllUsesWith(variable, LLVMConstAddrSpaceCast(moved, LLVMTypeOf(variable)));
    LLVMDeleteGlobal(variable);
    hgd_ir_rename(moved, name);
}

/* The targets share one data segment, so the optimiser may drop a variable but not reshape it. */
static void prepare_for_segment(LLVMValueRef variable)
{
    if (LLVMIsDeclaration(variable) || hgd_ir_space(variable) == HGD_SPACE_SHARED)
        return;
    if (hgd_ir_space(variable) == HGD_SPACE_CONSTANT)
        leave_constant_space(variable);
    else if (!LLVMIsGlobalConstant(variable) && hgd_ir_is_local(variable))
        LLVMSetLinkage(variable, LLVMLinkOnceODRLinkage);
}

/* Working out what printf returns takes much code, and few programs look at it. */
static void skip_unused_lengths(LLVMModuleRef module)
{
    struct hgd_list calls = hgd_ir_calls(module, "vprintf");
    for (size_t i = 0; i < calls.n; i++) {
        LLVMValueRef call = calls.items[i];
        if (LLVMIsACallInst(call) && !LLVMGetFirstUse(call))
            LLVMSetOperand(
                call, LLVMGetNumArgOperands(call),
                hgd_ir_declare(module, "__hipgraph_print", LLVMGetCalledFunctionType(call)));
    }
}

/* AMD's GPUs take a shift's count modulo the width, and HIP's own headers rely on it. NVIDIA's and
 * the CPU's vector instructions shift everything out instead. */
static void wrap_shift_count(LLVMValueRef shift)
{
    LLVMOpcode opcode = LLVMGetInstructionOpcode(shift);
    if (opcode != LLVMShl && opcode != LLVMLShr && opcode != LLVMAShr)
        return;
    LLVMTypeRef type = LLVMTypeOf(shift);
    bool is_vector = LLVMGetTypeKind(type) == LLVMVectorTypeKind;
    LLVMTypeRef element = is_vector ? LLVMGetElementType(type) : type;
    LLVMValueRef width = LLVMConstInt(element, LLVMGetIntTypeWidth(element), false);
    LLVMBuilderRef at = hgd_ir_before(shift);
    if (is_vector) {
        LLVMValueRef none = LLVMGetPoison(type);
        LLVMValueRef first = LLVMBuildInsertElement(at, none, width, hgd_ir_int(0), "");
        LLVMTypeRef picks = LLVMVectorType(LLVMInt32Type(), LLVMGetVectorSize(type));
        width = LLVMBuildShuffleVector(at, first, none, LLVMConstNull(picks), "");
    }
    LLVMSetOperand(shift, 1, LLVMBuildURem(at, LLVMGetOperand(shift, 1), width, ""));
}

/* Programs read arrays as vectors. AMD's GPUs do that at any address, and the others fault. */
static void align_for_vectors(LLVMModuleRef module, LLVMValueRef storage, LLVMTypeRef type)
{
    uint64_t n_bytes = LLVMABISizeOfType(LLVMGetModuleDataLayout(module), type);
    unsigned alignment = MAX_VECTOR_BYTES;
    while (alignment > n_bytes)
        alignment /= 2;
    if (alignment > LLVMGetAlignment(storage))
        LLVMSetAlignment(storage, alignment);
}

void hgd_portable_init(struct hgd_portable *portable, LLVMModuleRef module, const char *origin,
                       bool has_host)
{
    *portable = (struct hgd_portable){ .module = module, .origin = origin };
    struct hgd_list kernels = find_kernels(module);
    portable->image.n_kernels = kernels.n;
    portable->image.kernels = hgd_xcalloc(kernels.n, sizeof *portable->image.kernels);
    for (size_t i = 0; i < kernels.n; i++) {
        describe_kernel(&portable->image.kernels[i], kernels.items[i], origin);
        LLVMAddTargetDependentFunctionAttr(kernels.items[i], HGD_KERNEL_ATTRIBUTE, "");
    }
    read_launch_bounds(portable, &kernels);

    LLVMStripModuleDebugInfo(module);
    hgd_amd_assembly_translate(module);
    skip_unused_lengths(module);
    for (size_t i = 0; i < HGD_COUNT(replacements); i++) {
        LLVMValueRef function = LLVMGetNamedFunction(module, replacements[i].name);
        if (function)
            hgd_ir_redirect(function, replacements[i].replacement);
    }
    HGD_EACH_VARIABLE(variable, module)
        prepare_variable(variable, has_host);
    LLVMAttributeRef wanted =
        LLVMCreateStringAttribute(LLVMGetGlobalContext(), WANTED, strlen(WANTED), "", 0);
    HGD_EACH_FUNCTION(function, module) {
        if (!LLVMIsDeclaration(function))
            set_visible(function, hgd_list_has(&kernels, function));
        else if (!LLVMGetIntrinsicID(function))
            LLVMAddAttributeAtIndex(function, LLVMAttributeFunctionIndex, wanted);
    }
    HGD_EACH(LLVMValueRef, alias, LLVMGetFirstGlobalAlias(module), LLVMGetNextGlobalAlias)
        LLVMSetLinkage(alias, LLVMInternalLinkage);
    hgd_ir_run(module, "globaldce,function(sroa)", NULL);
    HGD_EACH_VARIABLE(variable, module) {
        prepare_for_segment(variable);
        if (hgd_ir_space(variable) == HGD_SPACE_SHARED)
            align_for_vectors(module, variable, LLVMGlobalGetValueType(variable));
    }
    HGD_EACH_FUNCTION(function, module) {
        HGD_EACH_INSTRUCTION(instruction, function) {
            wrap_shift_count(instruction);
            if (LLVMIsAAllocaInst(instruction))
                align_for_vectors(module, instruction, LLVMGetAllocatedType(instruction));
        }
    }
}

LLVMModuleRef hgd_portable_copy(const struct hgd_portable *portable)
{
    return LLVMCloneModule(portable->module);
}

void hgd_portable_link(LLVMModuleRef module, const char *const *libraries)
{
    while (*libraries)
        hgd_ir_link_library(module, *libraries++);

    /* The machine says which processor it is. Functions that differ in these are not inlined. */
    static const char *const keys[] = { "target-cpu", "target-features", "no-builtins" };
    HGD_EACH_FUNCTION(function, module) {
        if (LLVMGetLinkage(function) == LLVMLinkOnceODRLinkage)
            set_visible(function, false);
        for (size_t i = 0; i < HGD_COUNT(keys); i++)
            LLVMRemoveStringAttributeAtIndex(function, LLVMAttributeFunctionIndex, keys[i],
                                             (unsigned)strlen(keys[i]));
    }
}

static void report_missing(const struct hgd_portable *portable, LLVMValueRef missing,
                           const char *target)
{
    struct hgd_list users = { 0 };
    hgd_ir_add_transitive_users(&users, missing);
    const char *name = hgd_ir_source_name(missing);
    bool is_built_in = hgd_skip_prefix(name, "__") || hgd_skip_prefix(name, "llvm.");
    hgd_log("error: %s: %s uses %s, which %s", portable->origin,
            users.n ? hgd_ir_source_name(users.items[0]) : "a variable", name,
            is_built_in ? hgd_format("the %s target lacks", target)
                        : "is not defined (if it is in another file, build with -fgpu-rdc)");
}

void hgd_portable_check(const struct hgd_portable *portable, LLVMModuleRef module,
                        const char *target)
{
    struct hgd_list missing = { 0 };
    bool is_ptx = hgd_skip_prefix(LLVMGetTarget(module), "nvptx");
    HGD_EACH_FUNCTION(function, module) {
        const char *name = hgd_ir_name(function);
        if (LLVMIsDeclaration(function) && LLVMGetFirstUse(function) &&
            (LLVMGetStringAttributeAtIndex(function, LLVMAttributeFunctionIndex, WANTED,
                                           strlen(WANTED)) ||
             hgd_skip_prefix(name, "llvm.amdgcn.") ||
             (!is_ptx && hgd_skip_prefix(name, "llvm.nvvm."))))
            hgd_list_add(&missing, function);
    }
    HGD_EACH_VARIABLE(variable, module) {
        if (LLVMIsDeclaration(variable) && LLVMGetFirstUse(variable) &&
            hgd_ir_space(variable) != HGD_SPACE_SHARED)
            hgd_list_add(&missing, variable);
    }
    for (size_t i = 0; i < missing.n; i++)
        report_missing(portable, missing.items[i], target);
    if (missing.n > 0)
        exit(EXIT_FAILURE);
}
