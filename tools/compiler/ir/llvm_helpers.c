#include "tools/compiler/ir/llvm_helpers.h"

#include "common/cpu_kernel_abi.h"
#include "common/log.h"
#include "tools/compiler/util/alloc.h"
#include "tools/compiler/util/error.h"
#include "tools/compiler/util/text.h"

#include <llvm-c/Analysis.h>
#include <llvm-c/BitReader.h>
#include <llvm-c/BitWriter.h>
#include <llvm-c/Comdat.h>
#include <llvm-c/Linker.h>
#include <llvm-c/Target.h>
#include <llvm-c/Transforms/PassBuilder.h>
#include <stdlib.h>
#include <string.h>

char *__cxa_demangle(const char *name, char *buffer, size_t *n_bytes, int *status);

static LLVMBuilderRef the_builder;
static const char *subject = "device code";

static void on_diagnostic(LLVMDiagnosticInfoRef info, void *unused)
{
    (void)unused;
    if (LLVMGetDiagInfoSeverity(info) != LLVMDSError)
        return;
    char *text = LLVMGetDiagInfoDescription(info);
    text[strcspn(text, "\n")] = 0;
    hgd_die("%s: %s", subject, text);
}

static void on_fatal_error(const char *reason)
{
    hgd_die("%s: %.*s", subject, (int)strcspn(reason, "\n"), reason);
}

void hgd_ir_init(void)
{
    if (the_builder)
        return;
    the_builder = LLVMCreateBuilder();
    LLVMInstallFatalErrorHandler(on_fatal_error);
    LLVMContextSetDiagnosticHandler(LLVMGetGlobalContext(), on_diagnostic, NULL);
    LLVMInitializeX86TargetInfo();
    LLVMInitializeX86Target();
    LLVMInitializeX86TargetMC();
    LLVMInitializeX86AsmPrinter();
    LLVMInitializeX86AsmParser();
    LLVMInitializeNVPTXTargetInfo();
    LLVMInitializeNVPTXTarget();
    LLVMInitializeNVPTXTargetMC();
    LLVMInitializeNVPTXAsmPrinter();
}

static LLVMMemoryBufferRef buffer_of(struct hgd_blob blob)
{
    return LLVMCreateMemoryBufferWithMemoryRangeCopy(blob.bytes, blob.n_bytes, "");
}

LLVMModuleRef hgd_ir_parse(struct hgd_blob bitcode, const char *origin)
{
    hgd_ir_init();
    subject = hgd_format("the device code of %s", origin);
    LLVMModuleRef module;
    if (LLVMParseBitcode2(buffer_of(bitcode), &module))
        hgd_die("%s is damaged", subject);
    return module;
}

struct hgd_blob hgd_ir_bitcode(LLVMModuleRef module)
{
    LLVMMemoryBufferRef buffer = LLVMWriteBitcodeToMemoryBuffer(module);
    return (struct hgd_blob){ LLVMGetBufferStart(buffer), LLVMGetBufferSize(buffer) };
}

void hgd_ir_link(LLVMModuleRef into, LLVMModuleRef from)
{
    if (LLVMLinkModules2(into, from))
        hgd_die("%s cannot be linked", subject);
}

/* The linker leaves out link-once definitions that nothing uses, and never reads their bodies. */
void hgd_ir_link_library(LLVMModuleRef into, const char *path)
{
    LLVMModuleRef library;
    if (LLVMGetBitcodeModule2(buffer_of(hgd_file_read(path)), &library))
        hgd_die("%s is damaged", path);
    HGD_EACH_FUNCTION(function, library) {
        if (!LLVMIsDeclaration(function) && !hgd_ir_is_local(function))
            LLVMSetLinkage(function, LLVMLinkOnceODRLinkage);
    }
    HGD_EACH_VARIABLE(variable, library) {
        if (!LLVMIsDeclaration(variable) && !hgd_ir_is_local(variable))
            LLVMSetLinkage(variable, LLVMLinkOnceAnyLinkage);
    }
    LLVMSetTarget(library, LLVMGetTarget(into));
    LLVMSetDataLayout(library, LLVMGetDataLayoutStr(into));
    hgd_ir_link(into, library);
}

LLVMTargetMachineRef hgd_ir_machine(const char *triple, const char *cpu, const char *features)
{
    LLVMTargetRef target;
    char *why;
    if (LLVMGetTargetFromTriple(triple, &target, &why))
        hgd_die("%s", why);
    return LLVMCreateTargetMachine(target, triple, cpu, features, LLVMCodeGenLevelDefault,
                                   LLVMRelocPIC, LLVMCodeModelDefault);
}

void hgd_ir_run(LLVMModuleRef module, const char *passes, LLVMTargetMachineRef machine)
{
    LLVMPassBuilderOptionsRef options = LLVMCreatePassBuilderOptions();
    LLVMPassBuilderOptionsSetSLPVectorization(options, true);
    LLVMErrorRef err = LLVMRunPasses(module, passes, machine, options);
    if (err)
        hgd_die("%s", LLVMGetErrorMessage(err));
    LLVMDisposePassBuilderOptions(options);
}

/* LLVM's C API runs passes on a whole module, but they leave out what is not to be optimised. */
void hgd_ir_run_on(const struct hgd_list *functions, LLVMModuleRef module, const char *passes)
{
    struct hgd_list others = { 0 };
    unsigned skipped = hgd_ir_attribute("optnone");
    HGD_EACH_FUNCTION(function, module) {
        if (!LLVMIsDeclaration(function) && !hgd_list_has(functions, function) &&
            !LLVMGetEnumAttributeAtIndex(function, LLVMAttributeFunctionIndex, skipped)) {
            hgd_ir_add_attribute(function, LLVMAttributeFunctionIndex, "optnone", 0);
            hgd_list_add(&others, function);
        }
    }
    hgd_ir_run(module, passes, NULL);
    for (size_t i = 0; i < others.n; i++)
        LLVMRemoveEnumAttributeAtIndex(others.items[i], LLVMAttributeFunctionIndex, skipped);
    free(others.items);
}

struct hgd_blob hgd_ir_emit(LLVMModuleRef module, LLVMTargetMachineRef machine,
                            LLVMCodeGenFileType kind)
{
    char *why;
    LLVMMemoryBufferRef code;
    if (LLVMVerifyModule(module, LLVMReturnStatusAction, &why) ||
        LLVMTargetMachineEmitToMemoryBuffer(machine, module, kind, &why, &code))
        hgd_die("%s: %s", subject, why);
    return (struct hgd_blob){ LLVMGetBufferStart(code), LLVMGetBufferSize(code) };
}

const char *hgd_ir_name(LLVMValueRef value)
{
    size_t n;
    const char *name = LLVMGetValueName2(value, &n);
    return n ? name : "";
}

void hgd_ir_rename(LLVMValueRef value, const char *name)
{
    LLVMSetValueName2(value, name, strlen(name));
}

const char *hgd_ir_source_name(LLVMValueRef value)
{
    const char *name = hgd_ir_name(value);
    if (!hgd_skip_prefix(name, "_Z"))
        return name;
    const char *plain =
        __cxa_demangle(hgd_format("%.*s", (int)strcspn(name, "."), name), NULL, NULL, NULL);
    return plain ? plain : name;
}

bool hgd_ir_is_local(LLVMValueRef global)
{
    LLVMLinkage linkage = LLVMGetLinkage(global);
    return linkage == LLVMInternalLinkage || linkage == LLVMPrivateLinkage;
}

bool hgd_ir_is_kernel(LLVMValueRef global)
{
    if (LLVMIsAGlobalVariable(global))
        return hgd_skip_prefix(hgd_ir_name(global), HGD_CPU_KERNEL_PREFIX);
    return LLVMGetStringAttributeAtIndex(global, LLVMAttributeFunctionIndex, HGD_KERNEL_ATTRIBUTE,
                                         strlen(HGD_KERNEL_ATTRIBUTE));
}

unsigned hgd_ir_space(LLVMValueRef pointer)
{
    return LLVMGetPointerAddressSpace(LLVMTypeOf(pointer));
}

static LLVMValueRef first_from(LLVMBasicBlockRef block)
{
    return block ? LLVMGetFirstInstruction(block) : NULL;
}

LLVMValueRef hgd_ir_first(LLVMValueRef function)
{
    return first_from(LLVMGetFirstBasicBlock(function));
}

LLVMValueRef hgd_ir_next(LLVMValueRef instruction)
{
    LLVMValueRef next = LLVMGetNextInstruction(instruction);
    return next ? next : first_from(LLVMGetNextBasicBlock(LLVMGetInstructionParent(instruction)));
}

LLVMValueRef hgd_ir_after_allocas(LLVMValueRef function)
{
    LLVMValueRef instruction = hgd_ir_first(function);
    while (LLVMIsAAllocaInst(instruction))
        instruction = LLVMGetNextInstruction(instruction);
    return instruction;
}

LLVMValueRef hgd_ir_function_of(LLVMValueRef instruction)
{
    return LLVMGetBasicBlockParent(LLVMGetInstructionParent(instruction));
}

bool hgd_ir_is_call_of(LLVMValueRef value, const char *name)
{
    return LLVMIsACallInst(value) && strcmp(hgd_ir_name(LLVMGetCalledValue(value)), name) == 0;
}

struct hgd_list hgd_ir_calls(LLVMModuleRef module, const char *name)
{
    struct hgd_list calls = { 0 };
    LLVMValueRef function = LLVMGetNamedFunction(module, name);
    if (function) {
        HGD_EACH_USE(use, function)
            hgd_list_add(&calls, LLVMGetUser(use));
    }
    return calls;
}

static void add_transitive_users(struct hgd_list *functions, struct hgd_list *variables,
                                 LLVMValueRef value)
{
    HGD_EACH_USE(use, value) {
        LLVMValueRef user = LLVMGetUser(use);
        struct hgd_list *seen = LLVMIsAGlobalVariable(user) ? variables : NULL;
        if (LLVMIsAInstruction(user)) {
            user = hgd_ir_function_of(user);
            seen = functions;
        }
        if (!seen || hgd_list_add_once(seen, user))
            add_transitive_users(functions, variables, user);
    }
}

void hgd_ir_add_transitive_users(struct hgd_list *functions, LLVMValueRef value)
{
    if (value)
        add_transitive_users(functions, &(struct hgd_list){ 0 }, value);
}

LLVMBuilderRef hgd_ir_before(LLVMValueRef instruction)
{
    LLVMPositionBuilderBefore(the_builder, instruction);
    return the_builder;
}

LLVMBuilderRef hgd_ir_at_end(LLVMBasicBlockRef block)
{
    LLVMPositionBuilderAtEnd(the_builder, block);
    return the_builder;
}

LLVMTypeRef hgd_ir_pointer_type(void)
{
    return LLVMPointerTypeInContext(LLVMGetGlobalContext(), HGD_SPACE_GENERIC);
}

LLVMValueRef hgd_ir_int(unsigned value)
{
    return LLVMConstInt(LLVMInt32Type(), value, false);
}

LLVMValueRef hgd_ir_add_bytes(LLVMModuleRef module, const char *name, struct hgd_blob bytes,
                              const char *section)
{
    LLVMValueRef value =
        LLVMConstStringInContext2(LLVMGetGlobalContext(), bytes.bytes, bytes.n_bytes, false);
    LLVMValueRef variable = LLVMAddGlobal(module, LLVMTypeOf(value), name);
    LLVMSetInitializer(variable, value);
    LLVMSetGlobalConstant(variable, true);
    LLVMSetLinkage(variable, LLVMInternalLinkage);
    LLVMSetSection(variable, section);
    return variable;
}

LLVMValueRef hgd_ir_declare(LLVMModuleRef module, const char *name, LLVMTypeRef type)
{
    LLVMValueRef function = LLVMGetNamedFunction(module, name);
    return function ? function : LLVMAddFunction(module, name, type);
}

LLVMValueRef hgd_ir_call(LLVMBuilderRef builder, const char *name, LLVMTypeRef result,
                         LLVMValueRef *args, unsigned n_args)
{
    LLVMTypeRef *types = hgd_xcalloc(n_args, sizeof *types);
    for (unsigned i = 0; i < n_args; i++)
        types[i] = LLVMTypeOf(args[i]);
    LLVMTypeRef type = LLVMFunctionType(result, types, n_args, false);
    LLVMModuleRef module =
        LLVMGetGlobalParent(LLVMGetBasicBlockParent(LLVMGetInsertBlock(builder)));
    return LLVMBuildCall2(builder, type, hgd_ir_declare(module, name, type), args, n_args, "");
}

void hgd_ir_replace(LLVMValueRef instruction, LLVMValueRef value)
{
    LLVMReplaceAllUsesWith(instruction, value);
    LLVMInstructionEraseFromParent(instruction);
}

void hgd_ir_redirect(LLVMValueRef function, const char *name)
{
    LLVMReplaceAllUsesWith(function, hgd_ir_declare(LLVMGetGlobalParent(function), name,
                                                    LLVMGlobalGetValueType(function)));
    LLVMDeleteFunction(function);
}

unsigned hgd_ir_attribute(const char *name)
{
    return LLVMGetEnumAttributeKindForName(name, strlen(name));
}

void hgd_ir_add_attribute(LLVMValueRef function, LLVMAttributeIndex index, const char *name,
                          uint64_t value)
{
    LLVMAddAttributeAtIndex(
        function, index,
        LLVMCreateEnumAttribute(LLVMGetGlobalContext(), hgd_ir_attribute(name), value));
}

void hgd_ir_copy_attributes(LLVMValueRef to, LLVMValueRef from, int first, unsigned last)
{
    bool is_call = LLVMIsACallInst(from);
    for (int i = first; i <= (int)last; i++) {
        LLVMAttributeIndex index = (LLVMAttributeIndex)i;
        unsigned n =
            (is_call ? LLVMGetCallSiteAttributeCount : LLVMGetAttributeCountAtIndex)(from, index);
        LLVMAttributeRef *attributes = hgd_xcalloc(n, sizeof *attributes);
        (is_call ? LLVMGetCallSiteAttributes : LLVMGetAttributesAtIndex)(from, index, attributes);
        for (unsigned j = 0; j < n; j++)
            (LLVMIsACallInst(to) ? LLVMAddCallSiteAttribute
                                 : LLVMAddAttributeAtIndex)(to, index, attributes[j]);
        free(attributes);
    }
}

void hgd_ir_set_metadata(LLVMValueRef instruction, const char *kind, LLVMValueRef node)
{
    LLVMSetMetadata(instruction, LLVMGetMDKindID(kind, (unsigned)strlen(kind)), node);
}

void hgd_ir_always_inline(LLVMValueRef function)
{
    LLVMAttributeIndex index = LLVMAttributeFunctionIndex;
    LLVMRemoveEnumAttributeAtIndex(function, index, hgd_ir_attribute("noinline"));
    LLVMRemoveEnumAttributeAtIndex(function, index, hgd_ir_attribute("optnone"));
    hgd_ir_add_attribute(function, index, "alwaysinline", 0);
}

void hgd_ir_annotate_kernel(LLVMValueRef kernel, const char *key, unsigned value)
{
    LLVMValueRef fields[] = { kernel, LLVMMDString(key, (unsigned)strlen(key)), hgd_ir_int(value) };
    LLVMAddNamedMetadataOperand(LLVMGetGlobalParent(kernel), "nvvm.annotations",
                                LLVMMDNode(fields, 3));
}

void hgd_ir_mark(LLVMValueRef instruction, const char *kind)
{
    hgd_ir_set_metadata(instruction, kind, LLVMMDNode(NULL, 0));
}

bool hgd_ir_has_mark(LLVMValueRef instruction, const char *kind)
{
    return LLVMGetMetadata(instruction, LLVMGetMDKindID(kind, (unsigned)strlen(kind)));
}
