#include "tools/compiler/ir/amd_assembly.h"

#include "common/util.h"
#include "tools/compiler/device/builtins.h"
#include "tools/compiler/util/text.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#define MAX_OPERANDS 30
#define MAX_ARGS 4
#define MADE "hgd.assembly"

enum action {
    LOAD,
    LOAD_SIGNED,
    STORE,
    CALL,
    WAIT,
};

/* A load or store moves `size` bits. A call has a result and `size` arguments, of 32 bits each. */
static const struct instruction {
    const char *names;
    enum action action;
    unsigned size;
    const char *function;
} instructions[] = {
    { "*_load_ubyte ds_read_u8", LOAD, 8, NULL },
    { "*_load_sbyte ds_read_i8", LOAD_SIGNED, 8, NULL },
    { "*_load_ushort ds_read_u16", LOAD, 16, NULL },
    { "*_load_sshort ds_read_i16", LOAD_SIGNED, 16, NULL },
    { "*_load_dword ds_read_b32", LOAD, 32, NULL },
    { "*_load_dwordx2 ds_read_b64", LOAD, 64, NULL },
    { "*_load_dwordx4 ds_read_b128", LOAD, 128, NULL },
    { "*_store_byte ds_write_b8", STORE, 8, NULL },
    { "*_store_short ds_write_b16", STORE, 16, NULL },
    { "*_store_dword ds_write_b32", STORE, 32, NULL },
    { "*_store_dwordx2 ds_write_b64", STORE, 64, NULL },
    { "*_store_dwordx4 ds_write_b128", STORE, 128, NULL },
    { "v_dot2_f32_f16", CALL, 3, "__hipgraph_dot2" },
    { "v_dot4_i32_i8", CALL, 3, "__hipgraph_dot4" },
    { "v_dot4_u32_u8", CALL, 3, "__hipgraph_dot4_unsigned" },
    { "v_perm_b32", CALL, 3, "__hipgraph_permute" },
    { "s_waitcnt s_waitcnt_*", WAIT, 0, NULL },
};

/* The values of its operands, by the numbers that its text gives them. The outputs come first. */
struct statement {
    LLVMValueRef call, values[MAX_OPERANDS];
    unsigned n_outputs, n_operands;
    bool has_loaded;
};

static LLVMTypeRef output_type(const struct statement *statement, unsigned number)
{
    LLVMTypeRef type = LLVMTypeOf(statement->call);
    return statement->n_outputs == 1 ? type : LLVMStructGetTypeAtIndex(type, number);
}

static unsigned n_bits_of(const struct statement *statement, LLVMTypeRef type)
{
    LLVMModuleRef module = LLVMGetGlobalParent(hgd_ir_function_of(statement->call));
    return (unsigned)LLVMSizeOfTypeInBits(LLVMGetModuleDataLayout(module), type);
}

/* Keeps the low bits, as a register does. */
static LLVMValueRef convert(const struct statement *statement, LLVMValueRef value, LLVMTypeRef to,
                            bool is_signed)
{
    LLVMBuilderRef at = hgd_ir_before(statement->call);
    LLVMTypeRef from = LLVMTypeOf(value);
    bool from_pointer = LLVMGetTypeKind(from) == LLVMPointerTypeKind;
    bool to_pointer = LLVMGetTypeKind(to) == LLVMPointerTypeKind;
    if (from_pointer && to_pointer)
        return LLVMBuildPointerCast(at, value, to, "");
    value = LLVMBuildCast(at, from_pointer ? LLVMPtrToInt : LLVMBitCast, value,
                          LLVMIntType(n_bits_of(statement, from)), "");
    value = LLVMBuildIntCast2(at, value, LLVMIntType(n_bits_of(statement, to)), is_signed, "");
    return LLVMBuildCast(at, to_pointer ? LLVMIntToPtr : LLVMBitCast, value, to, "");
}

/* False if an operand is in memory. An input that names an output is that one's first value. */
static bool bind_operands(struct statement *statement)
{
    size_t n;
    const char *text = LLVMGetInlineAsmConstraintString(LLVMGetCalledValue(statement->call), &n);
    char *rest = hgd_format("%.*s", (int)n, text);
    unsigned n_inputs = 0;
    for (const char *constraint; (constraint = strsep(&rest, ","));) {
        if (!*constraint || *constraint == '~')
            continue;
        if (strchr(constraint, '*') || statement->n_operands == MAX_OPERANDS)
            return false;
        LLVMValueRef input =
            *constraint == '=' ? NULL : LLVMGetOperand(statement->call, n_inputs++);
        statement->n_outputs += !input;
        statement->values[statement->n_operands++] = input;
        if (isdigit((unsigned char)*constraint))
            statement->values[strtoul(constraint, NULL, 10)] = input;
    }
    return true;
}

/* Reads operands such as $1, and passes over the words that only say how to use the caches. Gives
 * how many there are, or more than MAX_ARGS for anything else. */
static unsigned read_args(const struct statement *statement, char *rest, unsigned args[MAX_ARGS])
{
    unsigned n = 0;
    for (const char *word; (word = strsep(&rest, " \t,"));) {
        if (!*word || hgd_matches(word, "off glc slc dlc"))
            continue;
        if (n == MAX_ARGS || !hgd_matches(word, "$[0-9] $[1-9][0-9]"))
            return MAX_ARGS + 1;
        args[n] = (unsigned)strtoul(word + 1, NULL, 10);
        if (args[n++] >= statement->n_operands)
            return MAX_ARGS + 1;
    }
    return n;
}

/* Programs use these to pass values between threads, so each is one volatile access. */
static LLVMValueRef access_memory(const struct statement *statement, unsigned n_bits,
                                  LLVMValueRef address, LLVMValueRef stored)
{
    LLVMTypeRef type = n_bits > 64 ? LLVMVectorType(LLVMInt64Type(), 2) : LLVMIntType(n_bits);
    address = convert(statement, address, hgd_ir_pointer_type(), false);
    stored = stored ? convert(statement, stored, type, false) : NULL;
    LLVMBuilderRef at = hgd_ir_before(statement->call);
    LLVMValueRef access =
        stored ? LLVMBuildStore(at, stored, address) : LLVMBuildLoad2(at, type, address, "");
    LLVMSetAlignment(access, n_bits / 8);
    LLVMSetVolatile(access, true);
    hgd_ir_mark(access, MADE);
    return access;
}

bool hgd_amd_assembly_made(LLVMValueRef access)
{
    return hgd_ir_has_mark(access, MADE);
}

static void add_fence(const struct statement *statement, unsigned scope)
{
    LLVMValueRef args[] = { hgd_ir_int(__ATOMIC_ACQ_REL), hgd_ir_int(scope) };
    hgd_ir_call(hgd_ir_before(statement->call), "__hipgraph_order", LLVMVoidType(), args, 2);
}

static bool run(struct statement *statement, const struct instruction *instruction, char *text)
{
    unsigned args[MAX_ARGS] = { 0 }, n = read_args(statement, text, args);
    bool stores = instruction->action == STORE;
    if (n != (instruction->action == CALL ? instruction->size + 1 : 2) ||
        (!stores && args[0] >= statement->n_outputs))
        return false;
    LLVMValueRef inputs[MAX_ARGS] = { 0 };
    for (unsigned i = !stores; i < n; i++) {
        if (!(inputs[i] = statement->values[args[i]]))
            return false;
        if (instruction->action == CALL)
            inputs[i] = convert(statement, inputs[i], LLVMInt32Type(), false);
    }
    /* An offset in shared memory, as AMD's GPUs have them, is no address here. */
    if (instruction->action != CALL && n_bits_of(statement, LLVMTypeOf(inputs[!stores])) < 64)
        return false;
    if (stores)
        return access_memory(statement, instruction->size, inputs[0], inputs[1]);
    statement->has_loaded |= instruction->action != CALL;
    LLVMValueRef result = instruction->action == CALL
                              ? hgd_ir_call(hgd_ir_before(statement->call), instruction->function,
                                            LLVMInt32Type(), inputs + 1, n - 1)
                              : access_memory(statement, instruction->size, inputs[1], NULL);
    statement->values[args[0]] = convert(statement, result, output_type(statement, args[0]),
                                         instruction->action == LOAD_SIGNED);
    return true;
}

static bool translate_line(struct statement *statement, const char *line)
{
    char *rest = hgd_format("%s ", line);
    const char *name = strsep(&rest, " \t(");
    if (!*name)
        return true;
    for (size_t i = 0; i < HGD_COUNT(instructions); i++) {
        if (!hgd_matches(name, instructions[i].names))
            continue;
        if (instructions[i].action != WAIT)
            return hgd_matches(name, "flat_* global_* ds_* v_*") &&
                   run(statement, &instructions[i], rest);
        /* After a load it waits for that. Otherwise it is there to make stores visible. */
        add_fence(statement, statement->has_loaded ? __HIPGRAPH_BLOCK : __HIPGRAPH_DEVICE);
        return true;
    }
    return false;
}

static void replace_call(const struct statement *statement)
{
    LLVMValueRef result = statement->n_outputs ? LLVMGetPoison(LLVMTypeOf(statement->call)) : NULL;
    for (unsigned i = 0; i < statement->n_outputs; i++) {
        LLVMTypeRef type = output_type(statement, i);
        LLVMValueRef value = statement->values[i] ?: LLVMConstNull(type);
        value = convert(statement, value, type, false);
        result = statement->n_outputs == 1
                     ? value
                     : LLVMBuildInsertValue(hgd_ir_before(statement->call), result, value, i, "");
    }
    if (result)
        LLVMReplaceAllUsesWith(statement->call, result);
    LLVMInstructionEraseFromParent(statement->call);
}

static void refuse(const struct statement *statement, const char *text)
{
    hgd_ir_call(hgd_ir_before(statement->call), hgd_format("__asm__(\"%s\")", text), LLVMVoidType(),
                NULL, 0);
}

/* What it says of memory holds on any target. */
static void keep_clobber(LLVMValueRef call)
{
    static const char clobber[] = "~{memory}";
    size_t n;
    const char *text = LLVMGetInlineAsmConstraintString(LLVMGetCalledValue(call), &n);
    if (!memmem(text, n, clobber, sizeof clobber - 1))
        return;
    LLVMTypeRef type = LLVMFunctionType(LLVMVoidType(), NULL, 0, false);
    LLVMValueRef code =
        LLVMGetInlineAsm(type, "", 0, clobber, sizeof clobber - 1, true, false, 0, false);
    LLVMBuildCall2(hgd_ir_before(call), type, code, NULL, 0, "");
}

static void translate(LLVMValueRef call)
{
    size_t n;
    const char *text = LLVMGetInlineAsmAsmString(LLVMGetCalledValue(call), &n);
    char *rest = hgd_format("%.*s", (int)n, text);
    /* With nothing in it, it only holds the optimiser back, and does so on any target. */
    if (n == 0 && LLVMGetNumArgOperands(call) == 0 && LLVMTypeOf(call) == LLVMVoidType())
        return;
    struct statement statement = { .call = call };
    if (!bind_operands(&statement)) {
        refuse(&statement, "an operand in memory");
        return;
    }
    keep_clobber(call);
    for (const char *line; (line = strsep(&rest, "\n"));) {
        line += strspn(line, " \t");
        if (*line != ';' && !translate_line(&statement, line))
            refuse(&statement, line);
    }
    replace_call(&statement);
}

void hgd_amd_assembly_translate(LLVMModuleRef module)
{
    HGD_EACH_FUNCTION(function, module) {
        HGD_EACH_INSTRUCTION(call, function) {
            if (LLVMIsACallInst(call) && LLVMIsAInlineAsm(LLVMGetCalledValue(call)))
                translate(call);
        }
    }
}
