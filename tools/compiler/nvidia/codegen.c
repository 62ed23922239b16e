#include "tools/compiler/nvidia/codegen.h"

#include "common/code/manifest.h"
#include "common/util.h"
#include "tools/compiler/device/builtins.h"
#include "tools/compiler/ir/rewrite.h"
#include "tools/compiler/nvidia/large_shared.h"
#include "tools/compiler/nvidia/narrow_kernels.h"
#include "tools/compiler/nvidia/warp_mask.h"
#include "tools/compiler/segment/segment_access.h"
#include "tools/compiler/util/alloc.h"
#include "tools/compiler/util/install_paths.h"
#include "tools/compiler/util/list.h"
#include "tools/compiler/util/text.h"

#include <stdlib.h>
#include <string.h>

/* HIP's bound for a kernel that states none. Without one, NVIDIA's compiler may use more registers
 * than a block of this size can have. */
#define DEFAULT_MAX_THREADS 1024

/* LLVM has no NVPTX code for these intrinsics, so they become calls of the device library. */
static const char *const math_intrinsics[] = {
    "acos", "asin",  "atan", "cos", "cosh", "exp",  "exp10", "exp2",
    "log",  "log10", "log2", "pow", "sin",  "sinh", "tan",   "tanh",
};

static void redirect(LLVMModuleRef module, const char *intrinsic, const char *replacement)
{
    LLVMValueRef function = LLVMGetNamedFunction(module, intrinsic);
    if (function)
        hgd_ir_redirect(function, replacement);
}

static void lower_math(LLVMModuleRef module)
{
    for (unsigned bits = 16; bits <= 64; bits *= 2) {
        for (size_t i = 0; i < HGD_COUNT(math_intrinsics); i++)
            redirect(module, hgd_format("llvm.%s.f%u", math_intrinsics[i], bits),
                     hgd_format("__ocml_%s_f%u", math_intrinsics[i], bits));
        redirect(module, hgd_format("llvm.powi.f%u.i32", bits),
                 hgd_format("__ocml_pown_f%u", bits));
    }
    for (unsigned bits = 32; bits <= 64; bits *= 2)
        redirect(module, hgd_format("llvm.ldexp.f%u.i32", bits),
                 hgd_format("__ocml_scalbn_f%u", bits));
}

static void add_fence(LLVMValueRef before, int scope)
{
    LLVMValueRef args[] = { hgd_ir_int(__ATOMIC_SEQ_CST), hgd_ir_int((unsigned)scope) };
    hgd_ir_call(hgd_ir_before(before), "__hipgraph_order", LLVMVoidType(), args, HGD_COUNT(args));
}

/* LLVM's NVPTX code knows only relaxed atomics, so a stronger order becomes fences around one. */
static void lower_to_relaxed(LLVMValueRef access, LLVMAtomicOrdering order)
{
    if (order == LLVMAtomicOrderingRelease || order >= LLVMAtomicOrderingAcquireRelease)
        add_fence(access, __HIPGRAPH_SYSTEM);
    if (order == LLVMAtomicOrderingAcquire || order >= LLVMAtomicOrderingAcquireRelease)
        add_fence(LLVMGetNextInstruction(access), __HIPGRAPH_SYSTEM);
}

static void lower_instruction(LLVMValueRef instruction)
{
    switch (LLVMGetInstructionOpcode(instruction)) {
    case LLVMFence:
        if (!LLVMIsAtomicSingleThread(instruction))
            add_fence(instruction, __HIPGRAPH_SYSTEM);
        LLVMInstructionEraseFromParent(instruction);
        break;
    case LLVMLoad:
    case LLVMStore:
        if (LLVMGetOrdering(instruction) == LLVMAtomicOrderingNotAtomic)
            break;
        /* fall through */
    case LLVMAtomicRMW:
        lower_to_relaxed(instruction, LLVMGetOrdering(instruction));
        LLVMSetOrdering(instruction, LLVMAtomicOrderingMonotonic);
        break;
    case LLVMAtomicCmpXchg:
        lower_to_relaxed(instruction, LLVMGetCmpXchgSuccessOrdering(instruction));
        LLVMSetCmpXchgSuccessOrdering(instruction, LLVMAtomicOrderingMonotonic);
        LLVMSetCmpXchgFailureOrdering(instruction, LLVMAtomicOrderingMonotonic);
        break;
    case LLVMFRem: {
        /* LLVM's own is not exact. */
        LLVMTypeRef type = LLVMTypeOf(instruction);
        if (type != LLVMFloatType() && type != LLVMDoubleType())
            break;
        LLVMValueRef args[] = { LLVMGetOperand(instruction, 0), LLVMGetOperand(instruction, 1) };
        const char *name = type == LLVMFloatType() ? "__ocml_fmod_f32" : "__ocml_fmod_f64";
        hgd_ir_replace(instruction, hgd_ir_call(hgd_ir_before(instruction), name, type, args, 2));
        break;
    }
    default:
        break;
    }
}

/* Clang takes all assembly to depend on other lanes, which keeps its loops from being unrolled. */
static void free_pure_assembly(LLVMModuleRef module)
{
    HGD_EACH_FUNCTION(function, module) {
        HGD_EACH_INSTRUCTION(call, function) {
            LLVMValueRef code = LLVMIsACallInst(call) ? LLVMGetCalledValue(call) : NULL;
            if (code && LLVMIsAInlineAsm(code) && !LLVMGetInlineAsmHasSideEffects(code))
                LLVMRemoveCallSiteEnumAttribute(call, LLVMAttributeFunctionIndex,
                                                hgd_ir_attribute("convergent"));
        }
    }
}

static void respell_names(LLVMModuleRef module)
{
    struct hgd_list globals = { 0 };
    HGD_EACH_FUNCTION(function, module)
        hgd_list_add(&globals, function);
    HGD_EACH_VARIABLE(variable, module)
        hgd_list_add(&globals, variable);
    for (size_t i = 0; i < globals.n; i++) {
        LLVMValueRef global = globals.items[i];
        if (LLVMIsDeclaration(global) || !strchr(hgd_ir_name(global), '.'))
            continue;
        char *name = hgd_format("%s", hgd_ir_name(global));
        hgd_ptx_respell(name);
        hgd_ir_rename(global, name);
        free(name);
    }
}

/* LLVM drops an atomic's scope, and PTX then assumes the device's. The widest is right for all. */
static struct hgd_blob finish_text(const char *manifest, struct hgd_blob code)
{
    static const char atomic[] = "\tatom.", scope[] = "sys.";
    char *text = hgd_xcalloc(strlen(manifest) + 2 * code.n_bytes, 1);
    char *to = stpcpy(text, manifest);
    for (char *rest = hgd_format("%.*s", (int)code.n_bytes, code.bytes); rest;) {
        const char *line = strsep(&rest, "\n");
        const char *operation = hgd_skip_prefix(line, atomic);
        if (operation && !hgd_skip_prefix(operation, "shared") && !strstr(operation, scope) &&
            !strstr(operation, "gpu.") && !strstr(operation, "cta.")) {
            to = stpcpy(stpcpy(to, atomic), scope);
            line = operation;
        }
        to = stpcpy(stpcpy(to, line), "\n");
    }
    return (struct hgd_blob){ text, (size_t)(to - text) };
}

struct hgd_target hgd_nvidia_optimise(const struct hgd_portable *portable, const char *target,
                                      const char *libdevice)
{
    LLVMModuleRef module = hgd_portable_copy(portable);
    /* 8.1 has room for more than 4 KiB of arguments, the hidden one included. */
    bool is_large = false;
    for (size_t i = 0; i < portable->image.n_kernels; i++) {
        const struct hgd_kernel_info *kernel = &portable->image.kernels[i];
        is_large |= kernel->n_arg_bytes + sizeof(uint64_t) > 4 * HGD_KIB;
        hgd_ir_annotate_kernel(LLVMGetNamedFunction(module, kernel->name), "maxntidx",
                               kernel->max_threads ?: DEFAULT_MAX_THREADS);
    }
    LLVMTargetMachineRef machine =
        hgd_ir_machine(LLVMGetTarget(module), target, is_large ? "+ptx81" : "+ptx78");

    hgd_warp_masks_add_meetings(module, &portable->image);
    lower_math(module);
    HGD_EACH_FUNCTION(function, module) {
        HGD_EACH_INSTRUCTION(instruction, function)
            lower_instruction(instruction);
    }
    hgd_portable_link(
        module, (const char *const[]){ hgd_resource_path("portable/nvidia.bc"), libdevice, NULL });
    free_pure_assembly(module);
    hgd_warp_masks_inline(module);
    hgd_ir_run(module, "default<O3>", machine);
    hgd_portable_check(portable, module, "NVIDIA");
    hgd_narrow_kernels_unroll(portable, module);
    hgd_warp_masks_finish(portable, module);
    return (struct hgd_target){ module, machine };
}

static LLVMValueRef add_segment_parameter(LLVMValueRef kernel, uint32_t offset)
{
    (void)offset;
    return hgd_ir_add_parameter(kernel, LLVMPointerType(LLVMInt8Type(), HGD_SPACE_GLOBAL), NULL);
}

struct hgd_blob hgd_nvidia_emit(const struct hgd_portable *portable, struct hgd_target target,
                                const struct hgd_segment *segment)
{
    struct hgd_portable own = *portable;
    size_t n_bytes = own.image.n_kernels * sizeof *own.image.kernels;
    own.image.kernels = memcpy(hgd_xcalloc(n_bytes + 1, 1), own.image.kernels, n_bytes);
    hgd_large_shared_move(target.module, &own.image);
    const char *manifest =
        hgd_segment_access_lower(&own, segment, target.module, add_segment_parameter);
    /* LLVM remembers a module's kernels by their addresses, which other functions may have now. */
    LLVMModuleRef module = LLVMCloneModule(target.module);
    respell_names(module);
    return finish_text(manifest, hgd_ir_emit(module, target.machine, LLVMAssemblyFile));
}
