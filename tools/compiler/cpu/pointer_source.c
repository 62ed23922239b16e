#include "tools/compiler/cpu/pointer_source.h"

#include "common/util.h"
#include "tools/compiler/cpu/regions.h"
#include "tools/compiler/ir/indirect_call.h"
#include "tools/compiler/ir/portable_module.h"
#include "tools/compiler/util/text.h"

#include <stdlib.h>
#include <string.h>

static bool holds_pointer(LLVMTypeRef type)
{
    bool holds = LLVMGetTypeKind(type) == LLVMPointerTypeKind;
    unsigned n = LLVMGetNumContainedTypes(type);
    for (unsigned i = 0; i < n && !holds; i++)
        holds = holds_pointer(LLVMGetTypeKind(type) == LLVMStructTypeKind
                                  ? LLVMStructGetTypeAtIndex(type, i)
                                  : LLVMGetElementType(type));
    return holds;
}

/* On the CPU an entry's parameters point to the kernel's arguments and to the context. On NVIDIA
 * they are the arguments, and only those that are passed as copies are read through pointers. What
 * a thread carries past a barrier has had its source already. */
static bool is_in_parameter(LLVMValueRef pointer)
{
    while (LLVMIsAGetElementPtrInst(pointer) || LLVMIsAFreezeInst(pointer))
        pointer = LLVMGetOperand(pointer, 0);
    if (LLVMIsAAllocaInst(pointer))
        return hgd_ir_has_mark(pointer, HGD_CARRIED_MARK);
    LLVMValueRef kernel = LLVMIsAArgument(pointer) ? LLVMGetParamParent(pointer) : NULL;
    if (!kernel || !hgd_ir_is_kernel(kernel))
        return false;
    unsigned parameter = 0;
    while (LLVMGetParam(kernel, parameter) != pointer)
        parameter++;
    return strcmp(LLVMGetTarget(LLVMGetGlobalParent(kernel)), HGD_HOST_TRIPLE) == 0 ||
           hgd_copied_type(kernel, parameter);
}

/* One of the back end's functions. */
static bool is_service(LLVMValueRef pointer)
{
    HGD_EACH_USE(use, pointer) {
        if (!hgd_is_callee(use) || LLVMGetInstructionCallConv(LLVMGetUser(use)) != HGD_NATIVE_CALL)
            return false;
    }
    return true;
}

static enum hgd_pointer_source source_of(LLVMValueRef instruction)
{
    if (LLVMIsAIntToPtrInst(instruction))
        return HGD_POINTERS_COMPUTED;
    if (!holds_pointer(LLVMTypeOf(instruction)))
        return HGD_POINTERS_GIVEN;
    bool reads = LLVMIsAAtomicRMWInst(instruction) || LLVMIsAAtomicCmpXchgInst(instruction);
    if (LLVMIsALoadInst(instruction))
        reads = !is_in_parameter(LLVMGetOperand(instruction, 0)) && !is_service(instruction);
    else if (LLVMIsAIntrinsicInst(instruction))
        reads = !hgd_skip_prefix(hgd_ir_name(LLVMGetCalledValue(instruction)), "llvm.threadlocal");
    else if (LLVMIsACallInst(instruction))
        reads = LLVMIsAInlineAsm(LLVMGetCalledValue(instruction));
    return reads ? HGD_POINTERS_LOADED : HGD_POINTERS_GIVEN;
}

void hgd_pointer_sources_find(LLVMModuleRef module, struct hgd_image *image)
{
    for (size_t i = 0; i < image->n_kernels; i++)
        image->kernels[i].pointer_source = HGD_POINTERS_GIVEN;
    struct hgd_list callers[HGD_POINTERS_COMPUTED + 1] = { 0 };
    HGD_EACH_FUNCTION(function, module) {
        enum hgd_pointer_source source = HGD_POINTERS_GIVEN;
        HGD_EACH_INSTRUCTION(instruction, function) {
            enum hgd_pointer_source own = source_of(instruction);
            source = HGD_MAX(source, own);
        }
        if (source == HGD_POINTERS_GIVEN)
            continue;
        struct hgd_list more = hgd_functions_reaching(function);
        hgd_list_extend(&callers[source], &more);
        free((void *)more.items);
    }
    for (size_t i = 0; i < image->n_kernels; i++) {
        LLVMValueRef entry = LLVMGetNamedFunction(module, image->kernels[i].name);
        for (int source = HGD_POINTERS_LOADED; source <= HGD_POINTERS_COMPUTED; source++) {
            if (hgd_list_has(&callers[source], entry))
                image->kernels[i].pointer_source = source;
        }
    }
}
