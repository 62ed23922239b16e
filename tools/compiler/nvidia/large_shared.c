#include "tools/compiler/nvidia/large_shared.h"

#include "common/util.h"
#include "tools/compiler/ir/rewrite.h"
#include "tools/compiler/util/alloc.h"

#include <stdlib.h>

#define MAX_STATIC_BYTES (48 * HGD_KIB)
#define MIN_ALIGNMENT 16U

struct variable {
    LLVMValueRef global;
    struct hgd_list users;
    uint64_t n_bytes;
    unsigned alignment;
    bool is_movable; /* Only kernels name it. */
};

static struct hgd_list find_variables(LLVMModuleRef module)
{
    struct hgd_list variables = { 0 };
    HGD_EACH_VARIABLE(global, module) {
        if (hgd_ir_space(global) != HGD_SPACE_SHARED || LLVMIsDeclaration(global))
            continue;
        struct variable *variable = hgd_xcalloc(1, sizeof *variable);
        variable->global = global;
        variable->n_bytes =
            LLVMABISizeOfType(LLVMGetModuleDataLayout(module), LLVMGlobalGetValueType(global));
        variable->alignment = HGD_MAX(LLVMGetAlignment(global), MIN_ALIGNMENT);
        hgd_ir_add_transitive_users(&variable->users, global);
        variable->is_movable = true;
        for (size_t i = 0; i < variable->users.n; i++)
            variable->is_movable &= hgd_ir_is_kernel(variable->users.items[i]);
        hgd_list_add(&variables, variable);
    }
    return variables;
}

/* The address, rounded down, that is `n_bytes` before the end of the dynamic shared memory. */
static LLVMValueRef build_base(LLVMBuilderRef at, LLVMModuleRef module, uint64_t n_bytes,
                               unsigned alignment)
{
    static char read_size[] = "mov.u32 $0, %dynamic_smem_size;", output[] = "=r";
    LLVMTypeRef type = LLVMFunctionType(LLVMInt32Type(), NULL, 0, false);
    LLVMValueRef code = LLVMGetInlineAsm(type, read_size, sizeof read_size - 1, output,
                                         sizeof output - 1, false, false, 0, false);
    LLVMValueRef offset = LLVMBuildSub(at, LLVMBuildCall2(at, type, code, NULL, 0, ""),
                                       hgd_ir_int((unsigned)n_bytes), "");
    offset = LLVMBuildAnd(at, offset, hgd_ir_int(-alignment), "");
    LLVMValueRef array = hgd_dynamic_shared(module, alignment);
    return LLVMBuildGEP2(at, LLVMInt8Type(), array, &offset, 1, "");
}

static uint32_t move_for_kernel(LLVMValueRef kernel, const struct hgd_list *variables)
{
    struct hgd_list moved = { 0 };
    uint64_t n_static_bytes = 0, n_bytes = 0;
    unsigned alignment = MIN_ALIGNMENT;
    for (size_t i = 0; i < variables->n; i++) {
        const struct variable *variable = variables->items[i];
        if (!hgd_list_has(&variable->users, kernel))
            continue;
        n_static_bytes = hgd_align_up(n_static_bytes, variable->alignment) + variable->n_bytes;
        if (!variable->is_movable)
            continue;
        hgd_list_add(&moved, variable);
        n_bytes = hgd_align_up(n_bytes, variable->alignment) + variable->n_bytes;
        alignment = HGD_MAX(alignment, variable->alignment);
    }
    if (n_static_bytes <= MAX_STATIC_BYTES || n_bytes > INT32_MAX) {
        free(moved.items);
        return 0;
    }

    n_bytes = hgd_align_up(n_bytes, alignment);
    LLVMValueRef start = hgd_ir_after_allocas(kernel);
    LLVMValueRef base =
        build_base(hgd_ir_before(start), LLVMGetGlobalParent(kernel), n_bytes, alignment);
    for (uint64_t i = 0, end = 0; i < moved.n; i++) {
        const struct variable *variable = moved.items[i];
        end = hgd_align_up(end, variable->alignment);
        LLVMValueRef offset = hgd_ir_int((unsigned)end);
        LLVMValueRef address =
            LLVMBuildGEP2(hgd_ir_before(start), LLVMInt8Type(), base, &offset, 1, "");
        hgd_ir_substitute(LLVMGetNextInstruction(address), variable->global, address);
        start = LLVMGetNextInstruction(address);
        end += variable->n_bytes;
    }
    free(moved.items);
    return (uint32_t)n_bytes + alignment - 1;
}

void hgd_large_shared_move(LLVMModuleRef module, struct hgd_image *image)
{
    struct hgd_list variables = find_variables(module);
    bool has_moved = false;
    for (size_t i = 0; i < image->n_kernels; i++) {
        struct hgd_kernel_info *kernel = &image->kernels[i];
        kernel->n_moved_shared_bytes =
            move_for_kernel(LLVMGetNamedFunction(module, kernel->name), &variables);
        has_moved |= kernel->n_moved_shared_bytes > 0;
    }
    if (has_moved)
        hgd_ir_run(module, "globaldce", NULL);
}
