#include "tools/compiler/ir/rewrite.h"

#include "tools/compiler/util/alloc.h"
#include "tools/compiler/util/text.h"

#include <stdlib.h>

static LLVMValueRef build_expression(LLVMBuilderRef builder, LLVMValueRef model,
                                     LLVMValueRef *operands, unsigned n)
{
    LLVMOpcode opcode = LLVMGetConstOpcode(model);
    if (opcode == LLVMGetElementPtr)
        return (LLVMIsInBounds(model) ? LLVMBuildInBoundsGEP2 : LLVMBuildGEP2)(
            builder, LLVMGetGEPSourceElementType(model), operands[0], operands + 1, n - 1, "");
    return n == 1 ? LLVMBuildCast(builder, opcode, operands[0], LLVMTypeOf(model), "")
                  : LLVMBuildBinOp(builder, opcode, operands[0], operands[1], "");
}

static LLVMValueRef build_aggregate(LLVMBuilderRef builder, LLVMValueRef model,
                                    const LLVMValueRef *elements, unsigned n)
{
    LLVMValueRef value = LLVMGetPoison(LLVMTypeOf(model));
    for (unsigned i = 0; i < n; i++)
        value = LLVMIsAConstantVector(model)
                    ? LLVMBuildInsertElement(builder, value, elements[i], hgd_ir_int(i), "")
                    : LLVMBuildInsertValue(builder, value, elements[i], i, "");
    return value;
}

/* Gives an instruction that computes the constant from `address` in place of `global`, or NULL if
 * the constant does not depend on it. */
static LLVMValueRef rebuild(LLVMBuilderRef builder, LLVMValueRef constant, LLVMValueRef global,
                            LLVMValueRef address)
{
    if (constant == global)
        return address;
    if (!LLVMIsAConstantExpr(constant) && !LLVMIsAConstantVector(constant) &&
        !LLVMIsAConstantStruct(constant) && !LLVMIsAConstantArray(constant))
        return NULL;
    unsigned n = (unsigned)LLVMGetNumOperands(constant);
    LLVMValueRef *operands = hgd_xcalloc(n, sizeof *operands), result = NULL;
    bool depends = false;
    for (unsigned i = 0; i < n; i++) {
        LLVMValueRef old = LLVMGetOperand(constant, i);
        LLVMValueRef built = rebuild(builder, old, global, address);
        operands[i] = built ? built : old;
        depends |= built != NULL;
    }
    if (depends)
        result = LLVMIsAConstantExpr(constant) ? build_expression(builder, constant, operands, n)
                                               : build_aggregate(builder, constant, operands, n);
    free(operands);
    return result;
}

void hgd_ir_substitute(LLVMValueRef start, LLVMValueRef global, LLVMValueRef address)
{
    LLVMBuilderRef builder = hgd_ir_before(start);
    for (LLVMValueRef user = start; user; user = hgd_ir_next(user)) {
        unsigned n = (unsigned)LLVMGetNumOperands(user);
        for (unsigned i = 0; i < n; i++) {
            LLVMValueRef old = LLVMGetOperand(user, i);
            LLVMValueRef built = rebuild(builder, old, global, address);
            /* A phi that lists one block twice must have one value for it. */
            for (unsigned j = i; built && j < n; j++) {
                if (LLVMGetOperand(user, j) == old)
                    LLVMSetOperand(user, j, built);
            }
        }
    }
}

LLVMTypeRef hgd_ir_extended_type(LLVMTypeRef type, LLVMTypeRef parameter)
{
    unsigned n = LLVMCountParamTypes(type);
    LLVMTypeRef *types = hgd_xcalloc(n + 1, sizeof *types);
    LLVMGetParamTypes(type, types);
    types[n] = parameter;
    type = LLVMFunctionType(LLVMGetReturnType(type), types, n + 1, LLVMIsFunctionVarArg(type));
    free(types);
    return type;
}

LLVMValueRef hgd_ir_extended_call(LLVMValueRef call, LLVMValueRef callee, LLVMValueRef argument)
{
    unsigned n = LLVMGetNumArgOperands(call);
    unsigned n_fixed = LLVMCountParamTypes(LLVMGetCalledFunctionType(call));
    LLVMValueRef *args = hgd_xcalloc(n + 1, sizeof *args);
    for (unsigned i = 0; i < n; i++)
        args[i + (i >= n_fixed)] = LLVMGetOperand(call, i);
    args[n_fixed] = argument;
    LLVMValueRef built =
        LLVMBuildCall2(hgd_ir_before(call),
                       hgd_ir_extended_type(LLVMGetCalledFunctionType(call), LLVMTypeOf(argument)),
                       callee, args, n + 1, "");
    LLVMSetInstructionCallConv(built, LLVMGetFunctionCallConv(callee));
    free(args);
    return built;
}

void hgd_ir_move_body(LLVMValueRef from, LLVMValueRef to)
{
    HGD_EACH(LLVMBasicBlockRef, block, LLVMGetFirstBasicBlock(from), LLVMGetNextBasicBlock) {
        LLVMRemoveBasicBlockFromParent(block);
        LLVMAppendExistingBasicBlock(to, block);
    }
    for (unsigned i = 0; i < LLVMCountParams(from); i++)
        LLVMReplaceAllUsesWith(LLVMGetParam(from, i), LLVMGetParam(to, i));
}

/* The old block keeps the terminator, so the phis that name it stay right. */
LLVMBasicBlockRef hgd_ir_split_before(LLVMValueRef instruction)
{
    LLVMBasicBlockRef tail = LLVMGetInstructionParent(instruction);
    LLVMBasicBlockRef head = LLVMInsertBasicBlock(tail, "");
    for (LLVMUseRef use; (use = LLVMGetFirstUse(LLVMBasicBlockAsValue(tail)));) {
        LLVMValueRef branch = LLVMGetUser(use);
        for (unsigned i = 0; i < LLVMGetNumSuccessors(branch); i++)
            if (LLVMGetSuccessor(branch, i) == tail)
                LLVMSetSuccessor(branch, i, head);
    }
    LLVMBuilderRef builder = hgd_ir_at_end(head);
    for (LLVMValueRef first; (first = LLVMGetFirstInstruction(tail)) != instruction;) {
        LLVMInstructionRemoveFromParent(first);
        LLVMInsertIntoBuilder(builder, first);
    }
    LLVMBuildBr(builder, tail);
    return head;
}

LLVMValueRef hgd_ir_add_parameter(LLVMValueRef function, LLVMTypeRef type, LLVMValueRef argument)
{
    const char *name = hgd_format("%s", hgd_ir_name(function));
    unsigned n = LLVMCountParams(function);
    LLVMValueRef extended =
        LLVMAddFunction(LLVMGetGlobalParent(function), "",
                        hgd_ir_extended_type(LLVMGlobalGetValueType(function), type));
    LLVMSetLinkage(extended, LLVMGetLinkage(function));
    LLVMSetFunctionCallConv(extended, LLVMGetFunctionCallConv(function));
    hgd_ir_copy_attributes(extended, function, LLVMAttributeFunctionIndex, n);
    hgd_ir_move_body(function, extended);

    HGD_EACH_USE(use, function) {
        LLVMValueRef call = LLVMGetUser(use);
        if (!argument || !LLVMIsACallInst(call))
            continue;
        LLVMValueRef built = hgd_ir_extended_call(call, extended, argument);
        hgd_ir_copy_attributes(built, call, LLVMAttributeReturnIndex,
                               LLVMCountParamTypes(LLVMGetCalledFunctionType(call)));
        hgd_ir_replace(call, built);
    }
    /* Metadata follows. */
    LLVMReplaceAllUsesWith(function, extended);
    LLVMDeleteFunction(function);
    hgd_ir_rename(extended, name);
    return LLVMGetParam(extended, n);
}
