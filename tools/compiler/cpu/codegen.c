#include "tools/compiler/cpu/codegen.h"

#include "common/code/manifest.h"
#include "common/util.h"
#include "tools/compiler/cpu/kernel_entry.h"
#include "tools/compiler/cpu/masked_access.h"
#include "tools/compiler/cpu/regions.h"
#include "tools/compiler/cpu/thread_loops.h"
#include "tools/compiler/cpu/yield_points.h"
#include "tools/compiler/ir/indirect_call.h"
#include "tools/compiler/ir/lockstep.h"
#include "tools/compiler/ir/rewrite.h"
#include "tools/compiler/segment/segment_access.h"
#include "tools/compiler/util/install_paths.h"
#include "tools/compiler/util/list.h"

#include <string.h>

#define EXIT_MARK "__hipgraph_exit"

/* Each function finds the address once: from the library, or else that of `storage`. */
static void move_shared(LLVMValueRef variable, LLVMValueRef storage)
{
    struct hgd_list users = { 0 };
    hgd_ir_add_transitive_users(&users, variable);
    for (size_t i = 0; i < users.n; i++) {
        LLVMValueRef start = hgd_ir_after_allocas(users.items[i]);
        LLVMBuilderRef builder = hgd_ir_before(start);
        LLVMValueRef call = hgd_ir_call(
            builder, storage ? "llvm.threadlocal.address.p0" : "__hipgraph_dynamic_shared",
            hgd_ir_pointer_type(), &storage, storage ? 1 : 0);
        LLVMValueRef address = LLVMBuildAddrSpaceCast(builder, call, LLVMTypeOf(variable), "");
        hgd_ir_substitute(start, variable, address);
        if (!LLVMGetFirstUse(address)) {
            LLVMInstructionEraseFromParent(address);
            LLVMInstructionEraseFromParent(call);
        }
    }
}

/* A block stays on one system thread, so its static shared memory is that thread's. */
static void place_shared(LLVMModuleRef module)
{
    HGD_EACH_VARIABLE(variable, module) {
        if (hgd_ir_space(variable) != HGD_SPACE_SHARED)
            continue;
        LLVMValueRef storage = NULL;
        if (!LLVMIsDeclaration(variable)) {
            LLVMTypeRef type = LLVMGlobalGetValueType(variable);
            storage = LLVMAddGlobal(module, type, "shared");
            LLVMSetInitializer(storage, LLVMGetUndef(type));
            LLVMSetLinkage(storage, LLVMInternalLinkage);
            LLVMSetThreadLocal(storage, true);
            LLVMSetAlignment(storage, LLVMGetAlignment(variable));
        }
        move_shared(variable, storage);
    }
}

/* Whatever reads the thread's index is inlined into its kernel, where that is a loop's counter. */
static void inline_library(LLVMModuleRef module, const struct hgd_list *except)
{
    struct hgd_list users = { 0 };
    hgd_ir_add_transitive_users(&users, LLVMGetNamedFunction(module, HGD_CONTEXT_INTRINSIC));
    hgd_ir_add_transitive_users(&users, LLVMGetNamedFunction(module, HGD_THREAD_INTRINSIC));
    for (size_t i = 0; i < users.n; i++) {
        if (!hgd_list_has(except, users.items[i]))
            hgd_ir_always_inline(users.items[i]);
    }
    hgd_ir_run(module, "always-inline,function(sroa,sccp),globaldce", NULL);
}

/* A thread ends by returning from its kernel. From a function that is not inlined, it can only
 * fault the device. */
static void lower_exits(LLVMModuleRef module)
{
    struct hgd_list exits = hgd_ir_calls(module, EXIT_MARK);
    for (size_t i = 0; i < exits.n; i++) {
        LLVMValueRef call = exits.items[i], end = LLVMGetNextInstruction(call);
        if (hgd_ir_is_local(hgd_ir_function_of(call)) || !LLVMIsAUnreachableInst(end)) {
            hgd_ir_call(hgd_ir_before(call), "llvm.trap", LLVMVoidType(), NULL, 0);
        } else {
            LLVMBuildRetVoid(hgd_ir_before(end));
            LLVMInstructionEraseFromParent(end);
        }
        LLVMInstructionEraseFromParent(call);
    }
}

/* The calls that must stay together are numbered by now, and this would hinder the optimiser. A
 * large frame must touch its stack's guard page. */
static void set_attributes(LLVMModuleRef module)
{
    unsigned convergent = hgd_ir_attribute("convergent");
    HGD_EACH_FUNCTION(function, module) {
        if (LLVMGetIntrinsicID(function))
            continue;
        LLVMRemoveEnumAttributeAtIndex(function, LLVMAttributeFunctionIndex, convergent);
        LLVMAddTargetDependentFunctionAttr(function, "probe-stack", "inline-asm");
        HGD_EACH_INSTRUCTION(instruction, function) {
            if (LLVMIsACallInst(instruction))
                LLVMRemoveCallSiteEnumAttribute(instruction, LLVMAttributeFunctionIndex,
                                                convergent);
        }
    }
}

/* On a GPU, dividing by zero or overflowing gives some number. Here it would end the worker. */
static void guard_divisions(LLVMModuleRef module)
{
    HGD_EACH_FUNCTION(function, module) {
        HGD_EACH_INSTRUCTION(division, function) {
            LLVMOpcode opcode = LLVMGetInstructionOpcode(division);
            bool is_signed = opcode == LLVMSDiv || opcode == LLVMSRem;
            if (!is_signed && opcode != LLVMUDiv && opcode != LLVMURem)
                continue;
            LLVMValueRef top = LLVMGetOperand(division, 0), bottom = LLVMGetOperand(division, 1);
            if (LLVMIsAConstantInt(bottom) && LLVMGetIntTypeWidth(LLVMTypeOf(bottom)) <= 64 &&
                LLVMConstIntGetSExtValue(bottom) > 0)
                continue;
            LLVMValueRef zero = LLVMConstNull(LLVMTypeOf(top));
            LLVMValueRef minus_one = LLVMConstAllOnes(LLVMTypeOf(top));
            LLVMBuilderRef at = hgd_ir_before(division);
            LLVMValueRef traps = LLVMBuildICmp(at, LLVMIntEQ, bottom, zero, "");
            if (is_signed) {
                LLVMValueRef negates = LLVMBuildICmp(at, LLVMIntEQ, bottom, minus_one, "");
                LLVMValueRef stays =
                    LLVMBuildICmp(at, LLVMIntEQ, top, LLVMBuildNeg(at, top, ""), "");
                traps = LLVMBuildOr(at, traps, LLVMBuildAnd(at, negates, stays, ""), "");
            }
            LLVMSetOperand(division, 1,
                           LLVMBuildSelect(at, traps, LLVMConstNeg(minus_one), bottom, ""));
        }
    }
}

/* A GPU gives the nearest integer for a number that is out of range, and 0 for NaN. */
static void saturate_conversions(LLVMModuleRef module)
{
    HGD_EACH_FUNCTION(function, module) {
        HGD_EACH_INSTRUCTION(conversion, function) {
            LLVMOpcode opcode = LLVMGetInstructionOpcode(conversion);
            if (opcode != LLVMFPToSI && opcode != LLVMFPToUI)
                continue;
            LLVMValueRef number = LLVMGetOperand(conversion, 0);
            LLVMTypeRef types[] = { LLVMTypeOf(conversion), LLVMTypeOf(number) };
            bool is_vector = LLVMGetTypeKind(types[0]) == LLVMVectorTypeKind;
            if (LLVMGetIntTypeWidth(is_vector ? LLVMGetElementType(types[0]) : types[0]) < 32)
                continue;
            const char *name = opcode == LLVMFPToSI ? "llvm.fptosi.sat" : "llvm.fptoui.sat";
            LLVMValueRef callee = LLVMGetIntrinsicDeclaration(
                module, LLVMLookupIntrinsicID(name, strlen(name)), types, 2);
            hgd_ir_replace(conversion,
                           LLVMBuildCall2(hgd_ir_before(conversion), LLVMGlobalGetValueType(callee),
                                          callee, &number, 1, ""));
        }
    }
}

/* The library's calls through pointers go to the back end's services. */
static void link_library(LLVMModuleRef module)
{
    struct hgd_list own = hgd_indirect_calls(module);
    hgd_portable_link(module, (const char *const[]){ hgd_resource_path("portable/cpu.bc"), NULL });
    struct hgd_list all = hgd_indirect_calls(module);
    for (size_t i = 0; i < all.n; i++) {
        if (!hgd_list_has(&own, all.items[i]))
            LLVMSetInstructionCallConv(all.items[i], HGD_NATIVE_CALL);
    }
}

/* Gives the library's functions that are to stay as they are for now. */
static struct hgd_list link_with_later_calls(LLVMModuleRef module)
{
    static const char *const names[] = { HGD_BARRIER, HGD_SYNC_WARP, HGD_NEXT_REGION };
    LLVMTypeRef lanes = LLVMInt32Type(), schedule[] = { hgd_ir_pointer_type(), LLVMInt64Type() };
    hgd_ir_declare(module, HGD_BARRIER, LLVMFunctionType(LLVMVoidType(), NULL, 0, false));
    hgd_ir_declare(module, HGD_SYNC_WARP, LLVMFunctionType(LLVMVoidType(), &lanes, 1, false));
    hgd_ir_declare(module, HGD_NEXT_REGION, LLVMFunctionType(LLVMInt32Type(), schedule, 2, false));
    link_library(module);
    struct hgd_list functions = { 0 };
    for (size_t i = 0; i < HGD_COUNT(names); i++) {
        hgd_list_add(&functions, LLVMGetNamedFunction(module, names[i]));
        LLVMSetLinkage(functions.items[i], LLVMExternalLinkage);
        LLVMRemoveEnumAttributeAtIndex(functions.items[i], LLVMAttributeFunctionIndex,
                                       hgd_ir_attribute("alwaysinline"));
    }
    return functions;
}

/* LLVM's code for bfloat16 calls these, and GCC's run-time library has them only from version 13.
 */
static const char *const bfloat_helpers[] = { "__truncsfbf2", "__truncdfbf2" };

static bool uses_bfloat(LLVMModuleRef module)
{
    HGD_EACH_FUNCTION(function, module) {
        HGD_EACH_INSTRUCTION(instruction, function) {
            LLVMTypeRef type = LLVMTypeOf(instruction);
            if (LLVMGetTypeKind(type) == LLVMVectorTypeKind)
                type = LLVMGetElementType(type);
            if (LLVMGetTypeKind(type) == LLVMBFloatTypeKind)
                return true;
        }
    }
    return false;
}

static void add_bfloat_helpers(LLVMModuleRef module)
{
    LLVMTypeRef from[] = { LLVMFloatType(), LLVMDoubleType() };
    for (size_t i = 0; i < HGD_COUNT(bfloat_helpers); i++)
        hgd_ir_declare(module, bfloat_helpers[i],
                       LLVMFunctionType(LLVMBFloatType(), &from[i], 1, false));
    link_library(module);
}

struct hgd_target hgd_cpu_optimise(const struct hgd_portable *portable, const char *cpu)
{
    LLVMModuleRef module = hgd_portable_copy(portable);
    bool native = strcmp(cpu, "native") == 0;
    LLVMTargetMachineRef machine =
        hgd_ir_machine(HGD_HOST_TRIPLE, native ? LLVMGetHostCPUName() : cpu,
                       native ? LLVMGetHostCPUFeatures() : "");
    LLVMSetTarget(module, HGD_HOST_TRIPLE);
    LLVMSetModuleDataLayout(module, LLVMCreateTargetDataLayout(machine));

    guard_divisions(module);
    saturate_conversions(module);
    hgd_yield_points_add(module, &portable->image);
    place_shared(module);
    struct hgd_list called_later = link_with_later_calls(module);
    inline_library(module, &called_later);
    lower_exits(module);
    bool has_regions = hgd_regions_form(module, &portable->image);
    for (size_t i = 0; i < called_later.n; i++)
        hgd_ir_always_inline(called_later.items[i]);
    hgd_ir_run(module, "always-inline,function(sroa,sccp)", NULL);
    struct hgd_list suspending = hgd_yield_points_finish(module);
    for (size_t i = 0; i < called_later.n; i++)
        LLVMSetLinkage(called_later.items[i], LLVMInternalLinkage);

    hgd_kernel_entries_add(module, &portable->image, &suspending);
    set_attributes(module);
    /* Only the higher level takes a region's choice of its next point out of its loop. */
    hgd_ir_run(module, has_regions ? "default<O3>" : "default<O2>", machine);
    hgd_masked_access_add_fast_paths(module);
    hgd_portable_check(portable, module, "CPU");
    hgd_kernel_entries_count_shared(module, portable);
    return (struct hgd_target){ module, machine };
}

struct hgd_blob hgd_cpu_emit(const struct hgd_portable *portable, struct hgd_target target,
                             const struct hgd_segment *segment)
{
    LLVMModuleRef module = target.module;
    const char *manifest =
        hgd_segment_access_lower(portable, segment, module, hgd_kernel_entry_load_segment);
    hgd_ir_add_bytes(module, "hgd.manifest", (struct hgd_blob){ manifest, strlen(manifest) },
                     HGD_MANIFEST_SECTION);
    if (uses_bfloat(module))
        add_bfloat_helpers(module);
    return hgd_ir_emit(module, target.machine, LLVMObjectFile);
}
