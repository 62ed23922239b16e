#include "tools/compiler/ir/lockstep.h"

#include "tools/compiler/ir/amd_assembly.h"
#include "tools/compiler/ir/block_order.h"
#include "tools/compiler/ir/indirect_call.h"
#include "tools/compiler/ir/spin_loop.h"
#include "tools/compiler/util/alloc.h"

#include <stdlib.h>

#define THREAD_INDEX "__ockl_get_local_id"
#define BLOCK_SIZE "__ockl_get_local_size"
#define ASCENDING "hgd.ascending"

/* Of one variable, over some stretch of code. */
struct accesses {
    bool reads;
    /* NULL, the one instruction that writes, or their function if several do or it is volatile. */
    LLVMValueRef writer;
    /* A bit for each size of which a thread's own element is accessed; all, for any other access.
     * For the last, reading a higher thread's counts as reading its own. */
    uint64_t read_sizes, write_sizes, ahead_sizes;
};

/* One shared variable in one function. With no variable, all its volatile accesses that are not to
 * its own locals. */
struct subject {
    LLVMValueRef function, variable;
    /* Its address is stored, passed on or made a number, so it may come back from anywhere. */
    bool escapes;
    /* Threads are told apart by threadIdx.x alone. */
    bool is_linear;
    /* Its lanes may wait for each other, as for a lock. */
    bool may_wait;
    const char *write_order;
    bool has_meetings, needs_one_row;
};

void hgd_sync_warp_before(LLVMValueRef instruction)
{
    LLVMValueRef active = hgd_ir_int(0);
    hgd_ir_call(hgd_ir_before(instruction), HGD_SYNC_WARP, LLVMVoidType(), &active, 1);
}

static bool is_pointer(LLVMValueRef value)
{
    return LLVMGetTypeKind(LLVMTypeOf(value)) == LLVMPointerTypeKind;
}

/* Whether it is a pointer that is computed from those among its operands. */
static bool is_derived(LLVMValueRef value)
{
    return is_pointer(value) &&
           (LLVMIsAConstantExpr(value) || LLVMIsAGetElementPtrInst(value) ||
            LLVMIsAAddrSpaceCastInst(value) || LLVMIsAPHINode(value) || LLVMIsASelectInst(value));
}

static bool may_point_into(const struct subject *subject, LLVMValueRef value, struct hgd_list *seen)
{
    if (!is_pointer(value) || !hgd_list_add_once(seen, value))
        return false;
    if (!is_derived(value))
        return value == subject->variable || (!subject->variable && !LLVMIsAAllocaInst(value)) ||
               (subject->escapes && LLVMIsAInstruction(value) && !LLVMIsAAllocaInst(value));
    for (int i = 0; i < LLVMGetNumOperands(value); i++) {
        if (may_point_into(subject, LLVMGetOperand(value, (unsigned)i), seen))
            return true;
    }
    return false;
}

static bool may_reach(const struct subject *subject, LLVMValueRef instruction, unsigned operand)
{
    struct hgd_list seen = { 0 };
    bool may = may_point_into(subject, LLVMGetOperand(instruction, operand), &seen);
    free(seen.items);
    return may;
}

static bool escapes_by(const struct subject *subject, LLVMValueRef instruction)
{
    if (LLVMIsAIntrinsicInst(instruction) || LLVMIsALoadInst(instruction) ||
        LLVMIsAICmpInst(instruction) || is_derived(instruction))
        return false;
    bool is_atomic = LLVMIsAAtomicRMWInst(instruction) || LLVMIsAAtomicCmpXchgInst(instruction);
    unsigned end = LLVMIsAStoreInst(instruction) ? 1 : (unsigned)LLVMGetNumOperands(instruction);
    for (unsigned i = is_atomic; i < end; i++) {
        /* A constant that is no pointer can hold one only as a number. */
        LLVMValueRef operand = LLVMGetOperand(instruction, i);
        if ((LLVMIsAConstantExpr(operand) && !is_pointer(operand)) ||
            may_reach(subject, instruction, i))
            return true;
    }
    return false;
}

static bool is_zero(LLVMValueRef value)
{
    return LLVMIsAConstant(value) && LLVMIsNull(value);
}

static LLVMValueRef strip_casts(LLVMValueRef value, unsigned least_bits)
{
    while ((LLVMIsAZExtInst(value) || LLVMIsASExtInst(value) || LLVMIsATruncInst(value)) &&
           LLVMGetIntTypeWidth(LLVMTypeOf(value)) >= least_bits &&
           LLVMGetIntTypeWidth(LLVMTypeOf(LLVMGetOperand(value, 0))) >= least_bits)
        value = LLVMGetOperand(value, 0);
    return value;
}

static bool is_thread_index(LLVMValueRef value)
{
    return hgd_ir_is_call_of(strip_casts(value, 16), THREAD_INDEX);
}

/* Whether it is from 0 to 2^30. */
static bool is_small(LLVMValueRef value, struct hgd_list *seen)
{
    value = strip_casts(value, 32);
    if (LLVMIsAConstantInt(value))
        return LLVMConstIntGetZExtValue(value) <= 1U << 30;
    if (hgd_ir_is_call_of(value, BLOCK_SIZE) || !hgd_list_add_once(seen, value))
        return true;
    LLVMOpcode opcode = LLVMIsAInstruction(value) ? LLVMGetInstructionOpcode(value) : LLVMRet;
    bool is = opcode == LLVMPHI || opcode == LLVMUDiv || opcode == LLVMSDiv || opcode == LLVMLShr ||
              opcode == LLVMAShr;
    for (int i = 0; is && i < LLVMGetNumOperands(value); i++)
        is = is_small(LLVMGetOperand(value, (unsigned)i), seen);
    return is;
}

static bool is_own_or_higher(LLVMValueRef index)
{
    LLVMValueRef sum = strip_casts(index, 32);
    if (!LLVMIsAInstruction(sum) || LLVMGetInstructionOpcode(sum) != LLVMAdd ||
        LLVMGetIntTypeWidth(LLVMTypeOf(sum)) < 32)
        return is_thread_index(index);
    bool is_first = is_thread_index(LLVMGetOperand(sum, 0));
    struct hgd_list seen = { 0 };
    bool is = is_thread_index(LLVMGetOperand(sum, !is_first)) &&
              is_small(LLVMGetOperand(sum, is_first), &seen);
    free(seen.items);
    return is;
}

/* The bit for its size, if it loads or stores an element of the variable with such an index. */
static uint64_t own_size(const struct subject *subject, LLVMValueRef access,
                         bool (*is_index)(LLVMValueRef))
{
    bool stores = LLVMIsAStoreInst(access);
    if (!subject->is_linear || (!stores && !LLVMIsALoadInst(access)))
        return UINT64_MAX;
    LLVMValueRef element = LLVMGetOperand(access, stores);
    if (!LLVMIsAGetElementPtrInst(element))
        return UINT64_MAX;
    LLVMValueRef base = LLVMGetOperand(element, 0);
    if (LLVMIsAConstantExpr(base) && LLVMGetConstOpcode(base) == LLVMAddrSpaceCast)
        base = LLVMGetOperand(base, 0);
    LLVMTypeRef type = LLVMGetGEPSourceElementType(element);
    unsigned last = (unsigned)LLVMGetNumOperands(element) - 1;
    if (last == 2 && LLVMGetTypeKind(type) == LLVMArrayTypeKind &&
        is_zero(LLVMGetOperand(element, 1)))
        type = LLVMGetElementType(type);
    else if (last != 1)
        return UINT64_MAX;
    uint64_t n_bytes =
        LLVMABISizeOfType(LLVMGetModuleDataLayout(LLVMGetGlobalParent(subject->function)), type);
    bool is_own = base == subject->variable && is_index(LLVMGetOperand(element, last)) &&
                  type == LLVMTypeOf(stores ? LLVMGetOperand(access, 0) : access) && n_bytes < 64;
    return is_own ? UINT64_C(1) << n_bytes : UINT64_MAX;
}

static bool is_volatile_access(LLVMValueRef instruction)
{
    return (LLVMIsALoadInst(instruction) || LLVMIsAStoreInst(instruction)) &&
           LLVMGetVolatile(instruction) && !hgd_amd_assembly_made(instruction);
}

static struct accesses accesses_of(const struct subject *subject, LLVMValueRef instruction)
{
    bool is_volatile = is_volatile_access(instruction);
    if (!subject->variable && !is_volatile)
        return (struct accesses){ 0 };
    bool reads = false, writes = false;
    if (LLVMIsALoadInst(instruction)) {
        reads = may_reach(subject, instruction, 0);
    } else if (LLVMIsAStoreInst(instruction)) {
        writes = may_reach(subject, instruction, 1);
    } else if (LLVMIsAAtomicRMWInst(instruction) || LLVMIsAAtomicCmpXchgInst(instruction)) {
        writes = may_reach(subject, instruction, 0);
    } else if (LLVMIsAMemIntrinsic(instruction)) {
        writes = may_reach(subject, instruction, 0);
        reads = may_reach(subject, instruction, 1);
    } else if (LLVMIsACallInst(instruction) && !LLVMIsAIntrinsicInst(instruction)) {
        for (unsigned i = 0; i < LLVMGetNumArgOperands(instruction) && !reads; i++)
            reads = writes = may_reach(subject, instruction, i);
    }
    LLVMValueRef writer = is_volatile ? subject->function : instruction;
    return (struct accesses){ reads, writes ? writer : NULL,
                              reads ? own_size(subject, instruction, is_thread_index) : 0,
                              writes ? own_size(subject, instruction, is_thread_index) : 0,
                              reads ? own_size(subject, instruction, is_own_or_higher) : 0 };
}

/* Gives whether `into` has changed. */
static bool merge(const struct subject *subject, struct accesses *into, struct accesses more)
{
    struct accesses before = *into;
    into->reads |= more.reads;
    into->read_sizes |= more.read_sizes;
    into->write_sizes |= more.write_sizes;
    into->ahead_sizes |= more.ahead_sizes;
    if (more.writer && more.writer != into->writer)
        into->writer = into->writer ? subject->function : more.writer;
    return into->reads != before.reads || into->writer != before.writer ||
           into->read_sizes != before.read_sizes || into->write_sizes != before.write_sizes ||
           into->ahead_sizes != before.ahead_sizes;
}

static bool overlap(uint64_t sizes, uint64_t other_sizes)
{
    return sizes && other_sizes && __builtin_popcountll(sizes | other_sizes) > 1;
}

/* A loop that only writes, by one instruction, fills an array or counts. It needs no order, and
 * AMD's compiler keeps none either. */
static bool conflict(struct accesses earlier, struct accesses later)
{
    bool is_one_write = earlier.writer == later.writer && LLVMIsAInstruction(later.writer);
    return overlap(earlier.write_sizes, later.read_sizes) ||
           overlap(earlier.read_sizes, later.write_sizes) ||
           (!is_one_write && overlap(earlier.write_sizes, later.write_sizes));
}

static void add_meeting(LLVMValueRef instruction, struct accesses earlier, struct accesses own)
{
    hgd_sync_warp_before(instruction);
    earlier.read_sizes = earlier.ahead_sizes;
    if (!conflict(earlier, own))
        hgd_ir_mark(LLVMGetPreviousInstruction(instruction), ASCENDING);
}

bool hgd_meeting_is_for_order(LLVMValueRef call)
{
    return hgd_ir_has_mark(call, ASCENDING);
}

/* Whether it is the read of `while (*flag != mine);` or of `*count += 1`. Lanes that take turns
 * cannot meet between that and their write. */
static bool is_read_in_turn(LLVMValueRef instruction)
{
    if (!LLVMIsALoadInst(instruction))
        return false;
    LLVMValueRef next = LLVMGetNextInstruction(instruction);
    while (next && !is_volatile_access(next))
        next = LLVMGetNextInstruction(next);
    if (!next)
        return hgd_is_bare_loop(LLVMGetInstructionParent(instruction));
    return LLVMIsAStoreInst(next) && LLVMGetOperand(next, 1) == LLVMGetOperand(instruction, 0);
}

/* Gives the accesses since the last barrier, at the block's end. A meeting counts only within its
 * block, since lanes that go round that block miss it. */
static struct accesses follow(struct subject *subject, LLVMBasicBlockRef block,
                              struct accesses since_barrier, bool adds_meetings)
{
    struct accesses since_meeting = since_barrier;
    HGD_EACH(LLVMValueRef, instruction, LLVMGetFirstInstruction(block), LLVMGetNextInstruction) {
        struct accesses own = accesses_of(subject, instruction);
        /* Two lanes with one threadIdx.x would have to meet here. */
        if (adds_meetings && own.writer && since_meeting.reads &&
            !overlap(since_meeting.ahead_sizes, own.write_sizes))
            subject->needs_one_row = true;
        if (hgd_ir_is_call_of(instruction, HGD_BARRIER)) {
            since_barrier = since_meeting = (struct accesses){ 0 };
        } else if (hgd_ir_is_call_of(instruction, HGD_SYNC_WARP)) {
            if (!hgd_meeting_is_for_order(instruction))
                since_meeting = (struct accesses){ 0 };
        } else if (adds_meetings && conflict(since_meeting, own)) {
            subject->has_meetings = true;
            if (subject->write_order && !since_meeting.reads && !own.reads) {
                hgd_ir_call(hgd_ir_before(instruction), subject->write_order, LLVMVoidType(), NULL,
                            0);
            } else {
                add_meeting(instruction, since_meeting, own);
                since_meeting = (struct accesses){ 0 };
            }
        }
        if (subject->may_wait && own.reads && is_read_in_turn(instruction))
            continue;
        merge(subject, &since_barrier, own);
        merge(subject, &since_meeting, own);
    }
    return since_barrier;
}

/* Every lane reads its source before any writes its destination. */
static void split_copy(const struct subject *subject, LLVMValueRef copy)
{
    struct accesses own = accesses_of(subject, copy);
    LLVMValueRef length = LLVMGetOperand(copy, 2);
    if (!own.reads || !own.writer || !LLVMIsAConstantInt(length))
        return;
    LLVMTypeRef bytes = LLVMArrayType2(LLVMInt8Type(), LLVMConstIntGetZExtValue(length));
    LLVMValueRef between =
        LLVMBuildAlloca(hgd_ir_before(hgd_ir_first(subject->function)), bytes, "");
    LLVMBuilderRef at = hgd_ir_before(copy);
    LLVMBuildMemCpy(at, between, 1, LLVMGetOperand(copy, 1), 1, length);
    LLVMBuildMemCpy(at, LLVMGetOperand(copy, 0), 1, between, 1, length);
    LLVMInstructionEraseFromParent(copy);
}

/* Gives the accesses since the last barrier at the start of each block, by its number. */
static struct accesses *propagate(struct subject *subject, const struct hgd_list *index)
{
    struct accesses *at_start = hgd_xcalloc(index->n, sizeof *at_start);
    for (bool changed = true; changed;) {
        changed = false;
        HGD_EACH(LLVMBasicBlockRef, block, LLVMGetFirstBasicBlock(subject->function),
                 LLVMGetNextBasicBlock) {
            struct accesses at_end =
                follow(subject, block, at_start[hgd_block_number(index, block)], false);
            LLVMValueRef branch = LLVMGetBasicBlockTerminator(block);
            for (unsigned i = 0; i < LLVMGetNumSuccessors(branch); i++) {
                size_t next = hgd_block_number(index, LLVMGetSuccessor(branch, i));
                changed |= merge(subject, &at_start[next], at_end);
            }
        }
    }
    return at_start;
}

static void mark_one_row(LLVMValueRef function, const struct hgd_image *image)
{
    struct hgd_list callers = hgd_functions_reaching(function);
    for (size_t i = 0; i < image->n_kernels; i++) {
        struct hgd_kernel_info *kernel = &image->kernels[i];
        kernel->needs_one_row |= hgd_list_has(
            &callers, LLVMGetNamedFunction(LLVMGetGlobalParent(function), kernel->name));
    }
    free(callers.items);
}

/* Gives whether it has added a meeting. */
static bool order_accesses(struct subject subject, const struct hgd_image *image)
{
    LLVMValueRef function = subject.function;
    subject.is_linear = true;
    HGD_EACH_INSTRUCTION(instruction, function) {
        subject.escapes =
            subject.escapes || (subject.variable && escapes_by(&subject, instruction));
        if (hgd_ir_is_call_of(instruction, THREAD_INDEX) &&
            !is_zero(LLVMGetOperand(instruction, 0)))
            subject.is_linear = false;
    }
    HGD_EACH_INSTRUCTION(instruction, function) {
        if (LLVMIsAMemIntrinsic(instruction))
            split_copy(&subject, instruction);
    }

    struct hgd_list index = hgd_blocks_index(function);
    struct accesses *at_start = propagate(&subject, &index);
    for (size_t i = 0; i < index.n; i++)
        follow(&subject, index.items[i], at_start[i], true);
    free(at_start);
    free(index.items);
    if (subject.needs_one_row)
        mark_one_row(function, image);
    return subject.has_meetings;
}

static bool takes_pointer(LLVMValueRef function)
{
    HGD_EACH(LLVMValueRef, parameter, LLVMGetFirstParam(function), LLVMGetNextParam) {
        if (is_pointer(parameter))
            return true;
    }
    return false;
}

/* Brings each kernel's accesses to shared memory, its barriers and its indices into the kernel
 * itself. */
static void inline_accesses(LLVMModuleRef module)
{
    struct hgd_list functions = { 0 };
    HGD_EACH_VARIABLE(variable, module) {
        if (hgd_ir_space(variable) == HGD_SPACE_SHARED)
            hgd_ir_add_transitive_users(&functions, variable);
    }
    if (functions.n == 0)
        return;
    for (size_t i = 0; i < functions.n; i++) {
        HGD_EACH_INSTRUCTION(call, functions.items[i]) {
            LLVMValueRef callee =
                LLVMIsACallInst(call) ? LLVMIsAFunction(LLVMGetCalledValue(call)) : NULL;
            if (callee && !LLVMIsDeclaration(callee) && takes_pointer(callee))
                hgd_list_add_once(&functions, callee);
        }
    }
    hgd_ir_add_transitive_users(&functions, LLVMGetNamedFunction(module, HGD_BARRIER));
    hgd_ir_add_transitive_users(&functions, LLVMGetNamedFunction(module, THREAD_INDEX));
    hgd_ir_add_transitive_users(&functions, LLVMGetNamedFunction(module, BLOCK_SIZE));
    for (size_t i = 0; i < functions.n; i++)
        hgd_ir_always_inline(functions.items[i]);
    hgd_ir_run(module, "always-inline,function(sroa)", NULL);
    free(functions.items);
}

static bool has_volatile_store(LLVMValueRef function)
{
    HGD_EACH_INSTRUCTION(instruction, function) {
        if (LLVMIsAStoreInst(instruction) && LLVMGetVolatile(instruction))
            return true;
    }
    return false;
}

static void order_volatile_accesses(LLVMModuleRef module, const struct hgd_image *image,
                                    const char *write_order, struct hgd_list *changed)
{
    struct hgd_list writers = { 0 };
    HGD_EACH_FUNCTION(function, module) {
        if (has_volatile_store(function))
            hgd_list_add(&writers, function);
    }
    if (writers.n == 0)
        return;
    struct hgd_list spinning = hgd_spinning_functions(module);
    for (size_t i = 0; i < writers.n; i++) {
        struct hgd_list users = { 0 };
        hgd_ir_add_transitive_users(&users, writers.items[i]);
        struct subject subject = { .function = writers.items[i],
                                   .may_wait = hgd_list_has(&spinning, writers.items[i]),
                                   .write_order = write_order };
        for (size_t j = 0; j < users.n; j++)
            subject.may_wait |= hgd_list_has(&spinning, users.items[j]);
        if (order_accesses(subject, image))
            hgd_list_add_once(changed, writers.items[i]);
        free(users.items);
    }
    free(spinning.items);
    free(writers.items);
}

struct hgd_list hgd_lockstep_add(LLVMModuleRef module, const struct hgd_image *image,
                                 const char *write_order)
{
    inline_accesses(module);
    struct hgd_list changed = { 0 };
    HGD_EACH_VARIABLE(variable, module) {
        if (hgd_ir_space(variable) != HGD_SPACE_SHARED)
            continue;
        struct hgd_list users = { 0 };
        hgd_ir_add_transitive_users(&users, variable);
        for (size_t i = 0; i < users.n; i++) {
            struct subject subject = { .function = users.items[i],
                                       .variable = variable,
                                       .write_order = write_order };
            if (order_accesses(subject, image))
                hgd_list_add_once(&changed, users.items[i]);
        }
        free(users.items);
    }
    order_volatile_accesses(module, image, write_order, &changed);
    return changed;
}
