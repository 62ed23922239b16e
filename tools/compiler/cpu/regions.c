#include "tools/compiler/cpu/regions.h"

#include "common/cpu_kernel_abi.h"
#include "common/util.h"
#include "tools/compiler/cpu/carried_values.h"
#include "tools/compiler/cpu/thread_loops.h"
#include "tools/compiler/cpu/uniformity.h"
#include "tools/compiler/cpu/yield_points.h"
#include "tools/compiler/device/builtins.h"
#include "tools/compiler/ir/block_order.h"
#include "tools/compiler/ir/indirect_call.h"
#include "tools/compiler/ir/lockstep.h"
#include "tools/compiler/ir/rewrite.h"
#include "tools/compiler/util/alloc.h"
#include "tools/compiler/util/text.h"

#include <stdlib.h>
#include <string.h>

#define WHOLE_BLOCK "hipgraph-whole-block"
/* A set of points is one word, in which bit 0 stands for the start and the end. */
#define MAX_POINTS 63
/* Regions may each have a copy of most of the kernel. */
#define MAX_COPIED_INSTRUCTIONS 100000
/* For each thread. All of it lies in what the stack has to spare. */
#define MAX_CARRIED_BYTES 512
/* Of struct schedule in device/cpu.c. */
#define SCHEDULE_WORDS 3

/* The step function has the kernel's parameters, these, and two addresses for each carried value:
 * to read it from, and to write it to. */
enum {
    POINT = HGD_N_AXES,
    N_STEP_PARAMETERS
};

struct kernel {
    LLVMValueRef function;
    LLVMValueRef step; /* Runs one thread from a point, and gives the next. */
    unsigned n_args;
    struct hgd_list points; /* The block that ends at each; first NULL. */
    uint64_t meetings;
    bool is_uniform; /* All threads are always at one point. */
    struct hgd_list carried;
};

static bool is_meeting(LLVMValueRef instruction)
{
    return hgd_ir_is_call_of(instruction, HGD_SYNC_WARP) &&
           LLVMIsNull(LLVMGetOperand(instruction, 0));
}

static bool is_point(LLVMValueRef instruction)
{
    return hgd_ir_is_call_of(instruction, HGD_BARRIER) || is_meeting(instruction);
}

/* `others` are the functions that suspend or ask for the thread's index. */
static bool is_suitable(LLVMValueRef kernel, const struct hgd_list *others)
{
    size_t n_points = 0, n_instructions = 0;
    HGD_EACH_INSTRUCTION(instruction, kernel) {
        n_instructions++;
        n_points += is_point(instruction);
        LLVMValueRef callee = LLVMIsACallInst(instruction) ? LLVMGetCalledValue(instruction) : NULL;
        if (callee && !is_point(instruction) &&
            !hgd_ir_is_call_of(instruction, HGD_THREAD_INTRINSIC) &&
            (LLVMIsAFunction(callee) ? hgd_list_has(others, callee)
                                     : LLVMGetInstructionCallConv(instruction) != HGD_NATIVE_CALL))
            return false;
        if (LLVMIsAAllocaInst(instruction) &&
            (LLVMGetInstructionParent(instruction) != LLVMGetEntryBasicBlock(kernel) ||
             LLVMGetOperand(instruction, 0) !=
                 LLVMConstInt(LLVMTypeOf(LLVMGetOperand(instruction, 0)), 1, false)))
            return false;
    }
    return n_points > 0 && n_points * n_instructions <= MAX_COPIED_INSTRUCTIONS;
}

static bool is_block_fence(LLVMValueRef instruction)
{
    LLVMValueRef scope = hgd_ir_is_call_of(instruction, "__hipgraph_order")
                             ? LLVMIsAConstantInt(LLVMGetOperand(instruction, 1))
                             : NULL;
    return scope && LLVMConstIntGetZExtValue(scope) < __HIPGRAPH_DEVICE;
}

/* What makes no difference to threads that run one after another, in rising order. */
static void drop_needless(LLVMValueRef kernel, bool keeps_meetings)
{
    HGD_EACH_INSTRUCTION(instruction, kernel) {
        const char *callee =
            LLVMIsACallInst(instruction) ? hgd_ir_name(LLVMGetCalledValue(instruction)) : "";
        if ((is_meeting(instruction) && !keeps_meetings) || is_block_fence(instruction) ||
            hgd_skip_prefix(callee, "llvm.lifetime"))
            LLVMInstructionEraseFromParent(instruction);
    }
}

/* Gives each a block of its own, and leaves the first block only the allocas. False if there are
 * too many. */
static bool find_points(struct kernel *kernel, bool keeps_meetings)
{
    if (keeps_meetings)
        hgd_yield_points_reconverge(kernel->function);
    hgd_blocks_order(kernel->function);
    struct hgd_list calls = { 0 };
    LLVMValueRef start = hgd_ir_after_allocas(kernel->function);
    HGD_EACH(LLVMValueRef, instruction, start, hgd_ir_next) {
        if (is_point(instruction) && (keeps_meetings || !is_meeting(instruction)))
            hgd_list_add(&calls, instruction);
        if (LLVMIsAAllocaInst(instruction)) {
            LLVMInstructionRemoveFromParent(instruction);
            LLVMInsertIntoBuilder(hgd_ir_before(start), instruction);
        }
    }
    hgd_ir_split_before(start);
    hgd_list_add(&kernel->points, NULL);
    for (size_t i = 0; i < calls.n && calls.n <= MAX_POINTS; i++) {
        kernel->meetings |= (uint64_t)is_meeting(calls.items[i]) << kernel->points.n;
        hgd_ir_split_before(calls.items[i]);
        hgd_list_add(&kernel->points, hgd_ir_split_before(LLVMGetNextInstruction(calls.items[i])));
    }
    free(calls.items);
    return calls.n <= MAX_POINTS;
}

static bool is_shared_by_all(const struct kernel *kernel, const struct hgd_carried_value *value)
{
    return kernel->is_uniform && !value->varies;
}

static uint64_t size_of(const struct hgd_carried_value *value)
{
    LLVMModuleRef module = LLVMGetGlobalParent(hgd_ir_function_of(value->slot));
    uint64_t n_bytes =
        LLVMABISizeOfType(LLVMGetModuleDataLayout(module), LLVMGetAllocatedType(value->slot));
    return hgd_align_up(n_bytes, LLVMGetAlignment(value->slot));
}

static bool fits(const struct kernel *kernel)
{
    uint64_t n_bytes = 0;
    for (size_t i = 0; i < kernel->carried.n; i++)
        n_bytes += is_shared_by_all(kernel, kernel->carried.items[i])
                       ? 0
                       : size_of(kernel->carried.items[i]);
    return n_bytes <= MAX_CARRIED_BYTES;
}

static LLVMValueRef step_parameter(const struct kernel *kernel, size_t index)
{
    return LLVMGetParam(kernel->step, kernel->n_args + (unsigned)index);
}

static void copy_value(LLVMBuilderRef builder, const struct hgd_carried_value *value,
                       LLVMValueRef from, LLVMValueRef to)
{
    LLVMBuildStore(builder, LLVMBuildLoad2(builder, LLVMGetAllocatedType(value->slot), from, ""),
                   to);
}

/* The thread saves what it will need and returns. Gives the block that takes it up again. */
static LLVMBasicBlockRef cut_at(const struct kernel *kernel, unsigned point)
{
    LLVMBasicBlockRef block = kernel->points.items[point];
    LLVMBasicBlockRef next = LLVMGetSuccessor(LLVMGetBasicBlockTerminator(block), 0);
    LLVMBasicBlockRef resume = LLVMAppendBasicBlock(kernel->step, "");
    for (LLVMValueRef last; (last = LLVMGetLastInstruction(block));)
        LLVMInstructionEraseFromParent(last);
    for (size_t i = 0; i < kernel->carried.n; i++) {
        const struct hgd_carried_value *value = kernel->carried.items[i];
        if (value->points >> point & 1) {
            copy_value(hgd_ir_at_end(block), value, value->slot,
                       step_parameter(kernel, N_STEP_PARAMETERS + 2 * i + 1));
            copy_value(hgd_ir_at_end(resume), value,
                       step_parameter(kernel, N_STEP_PARAMETERS + 2 * i), value->slot);
        }
    }
    LLVMBuildRet(hgd_ir_at_end(block), hgd_ir_int(point));
    LLVMBuildBr(hgd_ir_at_end(resume), next);
    return resume;
}

static void make_step(struct kernel *kernel)
{
    size_t n = kernel->n_args + N_STEP_PARAMETERS + 2 * kernel->carried.n;
    LLVMTypeRef *types = hgd_xcalloc(n, sizeof *types);
    LLVMGetParamTypes(LLVMGlobalGetValueType(kernel->function), types);
    for (size_t i = kernel->n_args; i < n; i++)
        types[i] = i < kernel->n_args + N_STEP_PARAMETERS ? LLVMInt32Type() : hgd_ir_pointer_type();
    kernel->step = LLVMAddFunction(LLVMGetGlobalParent(kernel->function), "hgd.step",
                                   LLVMFunctionType(LLVMInt32Type(), types, (unsigned)n, false));
    free(types);
    LLVMSetLinkage(kernel->step, LLVMInternalLinkage);
    hgd_ir_always_inline(kernel->step);
    hgd_ir_move_body(kernel->function, kernel->step);

    LLVMValueRef index[HGD_N_AXES];
    for (size_t axis = 0; axis < HGD_N_AXES; axis++)
        index[axis] = step_parameter(kernel, axis);
    HGD_EACH_INSTRUCTION(instruction, kernel->step) {
        if (hgd_ir_is_call_of(instruction, HGD_THREAD_INTRINSIC)) {
            hgd_thread_intrinsic_lower(instruction, index);
        } else if (LLVMIsAReturnInst(instruction)) {
            LLVMBuildRet(hgd_ir_before(instruction), hgd_ir_int(0));
            LLVMInstructionEraseFromParent(instruction);
        }
    }
    for (size_t i = 0; i < kernel->carried.n; i++) {
        const struct hgd_carried_value *value = kernel->carried.items[i];
        if (!value->points)
            LLVMReplaceAllUsesWith(value->slot, step_parameter(kernel, N_STEP_PARAMETERS + 2 * i));
    }
    LLVMValueRef branch = LLVMGetBasicBlockTerminator(LLVMGetEntryBasicBlock(kernel->step));
    LLVMValueRef choice = LLVMBuildSwitch(hgd_ir_before(branch), step_parameter(kernel, POINT),
                                          LLVMGetSuccessor(branch, 0), (unsigned)kernel->points.n);
    LLVMInstructionEraseFromParent(branch);
    for (unsigned point = 1; point < kernel->points.n; point++)
        LLVMAddCase(choice, hgd_ir_int(point), cut_at(kernel, point));
}

/* The kernel's own variables. */
struct block {
    LLVMValueRef context;
    LLVMValueRef
        schedule;         /* The library's. It starts with the set of points that threads are at. */
    LLVMValueRef places;  /* A byte for each thread: its point, and the phase in which it came. */
    LLVMValueRef reached; /* The set that the running region's threads have come to. */
    LLVMValueRef *storage; /* Two for each carried value. */
};

static LLVMValueRef word(uint64_t value)
{
    return LLVMConstInt(LLVMInt64Type(), value, false);
}

static struct block open_block(const struct kernel *kernel)
{
    LLVMBuilderRef builder = hgd_ir_at_end(LLVMAppendBasicBlock(kernel->function, ""));
    LLVMTypeRef words = LLVMArrayType2(LLVMInt64Type(), SCHEDULE_WORDS);
    struct block block = {
        .schedule = LLVMBuildAlloca(builder, words, ""),
        .places = LLVMBuildAlloca(builder, LLVMArrayType2(LLVMInt8Type(), HGD_CPU_MAX_THREADS), ""),
        .reached = LLVMBuildAlloca(builder, LLVMInt64Type(), ""),
        .storage = hgd_xcalloc(2 * kernel->carried.n + 1, sizeof(LLVMValueRef)),
    };
    for (size_t i = 0; i < 2 * kernel->carried.n; i++) {
        const struct hgd_carried_value *value = kernel->carried.items[i / 2];
        bool is_one = is_shared_by_all(kernel, value);
        if (!is_one && i % 2) {
            block.storage[i] = block.storage[i - 1];
            continue;
        }
        block.storage[i] = LLVMBuildAlloca(
            builder,
            is_one ? LLVMGetAllocatedType(value->slot)
                   : LLVMArrayType2(LLVMInt8Type(), HGD_CPU_MAX_THREADS * size_of(value)),
            "");
        LLVMSetAlignment(block.storage[i], HGD_MAX(LLVMGetAlignment(value->slot), 32U));
        if (value->points)
            hgd_ir_mark(block.storage[i], HGD_CARRIED_MARK);
    }
    LLVMBuildStore(builder, LLVMConstNull(words), block.schedule);
    block.context = hgd_ir_call(builder, HGD_CONTEXT_INTRINSIC, hgd_ir_pointer_type(), NULL, 0);
    return block;
}

static LLVMValueRef element(LLVMBuilderRef builder, LLVMValueRef array, uint64_t n_bytes,
                            LLVMValueRef rank)
{
    return LLVMBuildInBoundsGEP2(builder, LLVMArrayType2(LLVMInt8Type(), n_bytes), array, &rank, 1,
                                 "");
}

static LLVMValueRef rank_of(LLVMBuilderRef builder, const struct hgd_thread_loops *loops)
{
    LLVMValueRef rank = word(0);
    for (size_t axis = HGD_N_AXES; axis-- > 0;)
        rank = LLVMBuildNSWAdd(
            builder,
            LLVMBuildNSWMul(builder, rank,
                            LLVMBuildZExt(builder, loops->sizes[axis], LLVMInt64Type(), ""), ""),
            LLVMBuildZExt(builder, loops->index[axis], LLVMInt64Type(), ""), "");
    return rank;
}

static LLVMValueRef call_step(const struct kernel *kernel, const struct block *block,
                              LLVMBuilderRef builder, const struct hgd_thread_loops *loops,
                              unsigned point)
{
    LLVMValueRef *args = hgd_xcalloc(LLVMCountParams(kernel->step), sizeof *args),
                 *own = args + kernel->n_args;
    LLVMGetParams(kernel->function, args);
    memcpy((void *)own, (const void *)loops->index, sizeof loops->index);
    own[POINT] = hgd_ir_int(point);
    LLVMValueRef rank = rank_of(builder, loops);
    for (size_t i = 0; i < 2 * kernel->carried.n; i++) {
        const struct hgd_carried_value *value = kernel->carried.items[i / 2];
        own[N_STEP_PARAMETERS + i] =
            is_shared_by_all(kernel, value)
                ? block->storage[i]
                : element(builder, block->storage[i], size_of(value), rank);
    }
    LLVMValueRef next = LLVMBuildCall2(builder, LLVMGlobalGetValueType(kernel->step), kernel->step,
                                       args, LLVMCountParams(kernel->step), "");
    free((void *)args);
    return next;
}

static void add_to_set(LLVMBuilderRef builder, LLVMValueRef set, LLVMValueRef more)
{
    LLVMBuildStore(
        builder, LLVMBuildOr(builder, LLVMBuildLoad2(builder, LLVMInt64Type(), set, ""), more, ""),
        set);
}

/* `turn` is what the library has given: the place of the threads to run, and above it the phase. */
static void run_region(const struct kernel *kernel, const struct block *block,
                       LLVMBuilderRef builder, unsigned point, LLVMValueRef turn)
{
    LLVMValueRef wanted = LLVMBuildTrunc(builder, turn, LLVMInt8Type(), "");
    LLVMValueRef phase = LLVMBuildLShr(builder, turn, hgd_ir_int(8), "");
    LLVMBuildStore(builder, word(0), block->reached);
    struct hgd_thread_loops loops = hgd_thread_loops_open(builder, block->context);
    LLVMValueRef place = element(builder, block->places, 1, rank_of(builder, &loops));
    LLVMBasicBlockRef runs = LLVMAppendBasicBlock(kernel->function, ""),
                      after = LLVMAppendBasicBlock(kernel->function, "");
    if (kernel->is_uniform || point == 0)
        LLVMBuildBr(builder, runs);
    else
        LLVMBuildCondBr(builder,
                        LLVMBuildICmp(builder, LLVMIntEQ,
                                      LLVMBuildLoad2(builder, LLVMInt8Type(), place, ""), wanted,
                                      ""),
                        runs, after);

    LLVMValueRef next = call_step(kernel, block, hgd_ir_at_end(runs), &loops, point);
    LLVMValueRef bit =
        LLVMBuildShl(builder, word(1), LLVMBuildZExt(builder, next, LLVMInt64Type(), ""), "");
    if (kernel->is_uniform) {
        LLVMBuildStore(builder, bit, block->reached);
    } else {
        add_to_set(builder, block->reached, bit);
        LLVMBuildStore(
            builder,
            LLVMBuildTrunc(builder, LLVMBuildOr(builder, next, phase, ""), LLVMInt8Type(), ""),
            place);
    }
    LLVMBuildBr(builder, after);
    hgd_thread_loops_close(&loops, hgd_ir_at_end(after));
    add_to_set(builder, block->schedule,
               LLVMBuildLoad2(builder, LLVMInt64Type(), block->reached, ""));
    for (size_t i = 0; i < kernel->carried.n; i++)
        if (is_shared_by_all(kernel, kernel->carried.items[i]))
            copy_value(builder, kernel->carried.items[i], block->storage[2 * i + 1],
                       block->storage[2 * i]);
}

static void make_block_function(const struct kernel *kernel)
{
    struct block block = open_block(kernel);
    LLVMBuilderRef builder = hgd_ir_at_end(LLVMGetEntryBasicBlock(kernel->function));
    LLVMBasicBlockRef choose = LLVMAppendBasicBlock(kernel->function, ""),
                      end = LLVMAppendBasicBlock(kernel->function, "");
    run_region(kernel, &block, builder, 0, hgd_ir_int(0));
    LLVMBuildBr(builder, choose);
    LLVMValueRef turn = hgd_ir_call(hgd_ir_at_end(choose), HGD_NEXT_REGION, LLVMInt32Type(),
                                    (LLVMValueRef[]){ block.schedule, word(kernel->meetings) }, 2);
    LLVMValueRef choice =
        LLVMBuildSwitch(builder, LLVMBuildAnd(builder, turn, hgd_ir_int(MAX_POINTS), ""), end,
                        (unsigned)kernel->points.n);
    LLVMBuildRetVoid(hgd_ir_at_end(end));
    for (unsigned point = 1; point < kernel->points.n; point++) {
        LLVMBasicBlockRef region = LLVMAppendBasicBlock(kernel->function, "");
        LLVMAddCase(choice, hgd_ir_int(point), region);
        run_region(kernel, &block, hgd_ir_at_end(region), point, turn);
        LLVMBuildBr(builder, choose);
    }
    free((void *)block.storage);
    LLVMAddTargetDependentFunctionAttr(kernel->function, WHOLE_BLOCK, "");
}

static bool is_only_read(LLVMValueRef pointer)
{
    bool is = true;
    HGD_EACH_USE(use, pointer) {
        LLVMValueRef user = LLVMGetUser(use);
        is &= LLVMIsALoadInst(user) || (LLVMIsAGetElementPtrInst(user) && is_only_read(user)) ||
              (LLVMIsAMemCpyInst(user) && LLVMGetOperand(user, 0) != pointer);
    }
    return is;
}

/* All threads share the arguments, so each gets a variable for those that it may write. */
static void copy_written_arguments(LLVMValueRef kernel)
{
    for (unsigned i = 0; i < LLVMCountParams(kernel); i++) {
        LLVMTypeRef type = hgd_copied_type(kernel, i);
        LLVMValueRef argument = LLVMGetParam(kernel, i);
        if (!type || is_only_read(argument))
            continue;
        unsigned alignment = hgd_parameter_alignment(kernel, i);
        LLVMBuilderRef builder = hgd_ir_before(hgd_ir_after_allocas(kernel));
        LLVMValueRef copy = LLVMBuildAlloca(builder, type, "");
        LLVMSetAlignment(copy, alignment);
        LLVMReplaceAllUsesWith(argument, copy);
        LLVMBuildMemCpy(builder, copy, alignment, argument, alignment,
                        hgd_ir_int((unsigned)LLVMABISizeOfType(
                            LLVMGetModuleDataLayout(LLVMGetGlobalParent(kernel)), type)));
    }
}

/* One that is given up still means what it did. */
static bool form(LLVMValueRef function)
{
    bool keeps_meetings = false;
    HGD_EACH_INSTRUCTION(instruction, function)
        keeps_meetings |= is_meeting(instruction) && !hgd_meeting_is_for_order(instruction);
    struct kernel kernel = { .function = function,
                             .n_args = LLVMCountParams(function),
                             .is_uniform = true };
    copy_written_arguments(function);
    if (!find_points(&kernel, keeps_meetings))
        return false;
    hgd_uniformity_find(function);
    for (size_t i = 1; i < kernel.points.n; i++)
        kernel.is_uniform &= !hgd_block_may_diverge(kernel.points.items[i]);
    kernel.carried = hgd_carried_values_find(function, &kernel.points);
    if (!fits(&kernel))
        return false;
    drop_needless(function, keeps_meetings);
    make_step(&kernel);
    make_block_function(&kernel);
    return true;
}

bool hgd_regions_form(LLVMModuleRef module, const struct hgd_image *image)
{
    if (hgd_ir_calls(module, HGD_BARRIER).n + hgd_ir_calls(module, HGD_SYNC_WARP).n == 0)
        return false;
    struct hgd_list others =
        hgd_functions_reaching(LLVMGetNamedFunction(module, HGD_SUSPENDS_INTRINSIC));
    hgd_ir_add_transitive_users(&others, LLVMGetNamedFunction(module, HGD_THREAD_INTRINSIC));
    bool has_changed = false;
    for (size_t i = 0; i < image->n_kernels; i++) {
        LLVMValueRef kernel = LLVMGetNamedFunction(module, image->kernels[i].name);
        has_changed |= is_suitable(kernel, &others) && form(kernel);
    }
    free(others.items);
    return has_changed;
}

bool hgd_regions_run_whole_block(LLVMValueRef kernel)
{
    return LLVMGetStringAttributeAtIndex(kernel, LLVMAttributeFunctionIndex, WHOLE_BLOCK,
                                         strlen(WHOLE_BLOCK));
}
