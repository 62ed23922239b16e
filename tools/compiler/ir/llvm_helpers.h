/* Conveniences over LLVM's C API. Everything lives in LLVM's global context. */
#pragma once

#include "tools/compiler/util/file.h"
#include "tools/compiler/util/list.h"

#include <llvm-c/Core.h>
#include <llvm-c/TargetMachine.h>

#define HGD_HOST_TRIPLE "x86_64-unknown-linux-gnu"
/* Marks the functions that the runtime calls. */
#define HGD_KERNEL_ATTRIBUTE "hipgraph-kernel"

/* The address spaces of the portable pass. */
enum {
    HGD_SPACE_GENERIC = 0,
    HGD_SPACE_GLOBAL = 1,
    HGD_SPACE_SHARED = 3,
    HGD_SPACE_CONSTANT = 4
};

/* The body may erase the element that it is given. */
#define HGD_EACH(type, name, first, next)                                                          \
    for (type name = first, name##_next; name && (name##_next = next(name), true);                 \
         name = name##_next)
#define HGD_EACH_FUNCTION(name, module)                                                            \
    HGD_EACH(LLVMValueRef, name, LLVMGetFirstFunction(module), LLVMGetNextFunction)
#define HGD_EACH_VARIABLE(name, module)                                                            \
    HGD_EACH(LLVMValueRef, name, LLVMGetFirstGlobal(module), LLVMGetNextGlobal)
#define HGD_EACH_INSTRUCTION(name, function)                                                       \
    HGD_EACH(LLVMValueRef, name, hgd_ir_first(function), hgd_ir_next)
#define HGD_EACH_USE(name, value) HGD_EACH(LLVMUseRef, name, LLVMGetFirstUse(value), LLVMGetNextUse)

void hgd_ir_init(void);
LLVMModuleRef hgd_ir_parse(struct hgd_blob bitcode, const char *origin);
struct hgd_blob hgd_ir_bitcode(LLVMModuleRef module);
/* Consumes `from`. */
void hgd_ir_link(LLVMModuleRef into, LLVMModuleRef from);
/* Takes from a bitcode file only what the module needs. */
void hgd_ir_link_library(LLVMModuleRef into, const char *path);
LLVMTargetMachineRef hgd_ir_machine(const char *triple, const char *cpu, const char *features);
/* `machine` may be NULL. */
void hgd_ir_run(LLVMModuleRef module, const char *passes, LLVMTargetMachineRef machine);
void hgd_ir_run_on(const struct hgd_list *functions, LLVMModuleRef module, const char *passes);
struct hgd_blob hgd_ir_emit(LLVMModuleRef module, LLVMTargetMachineRef machine,
                            LLVMCodeGenFileType kind);

const char *hgd_ir_name(LLVMValueRef value);
void hgd_ir_rename(LLVMValueRef value, const char *name);
/* The name as the source spells it. */
const char *hgd_ir_source_name(LLVMValueRef value);
bool hgd_ir_is_local(LLVMValueRef global);
/* Whether it is a kernel, or on the CPU its entry or the descriptor of that. */
bool hgd_ir_is_kernel(LLVMValueRef global);
unsigned hgd_ir_space(LLVMValueRef pointer);

/* A function's instructions, in the order of its blocks. */
LLVMValueRef hgd_ir_first(LLVMValueRef function);
LLVMValueRef hgd_ir_next(LLVMValueRef instruction);
LLVMValueRef hgd_ir_after_allocas(LLVMValueRef function);
LLVMValueRef hgd_ir_function_of(LLVMValueRef instruction);
bool hgd_ir_is_call_of(LLVMValueRef value, const char *name);
/* The instructions that use a value. `name` is a function's, and need not exist. */
struct hgd_list hgd_ir_calls(LLVMModuleRef module, const char *name);
/* Adds the functions from which `value` can be reached, by calls or by taking addresses. */
void hgd_ir_add_transitive_users(struct hgd_list *functions, LLVMValueRef value);

/* The one builder, placed before an instruction or at the end of a block. */
LLVMBuilderRef hgd_ir_before(LLVMValueRef instruction);
LLVMBuilderRef hgd_ir_at_end(LLVMBasicBlockRef block);
LLVMTypeRef hgd_ir_pointer_type(void);
LLVMValueRef hgd_ir_int(unsigned value);
/* A local constant in a section of its own. */
LLVMValueRef hgd_ir_add_bytes(LLVMModuleRef module, const char *name, struct hgd_blob bytes,
                              const char *section);
/* Declares the function unless the module has it. */
LLVMValueRef hgd_ir_declare(LLVMModuleRef module, const char *name, LLVMTypeRef type);
LLVMValueRef hgd_ir_call(LLVMBuilderRef builder, const char *name, LLVMTypeRef result,
                         LLVMValueRef *args, unsigned n_args);
void hgd_ir_replace(LLVMValueRef instruction, LLVMValueRef value);
/* Sends every use of a function to another of the same type, which need not be declared yet. */
void hgd_ir_redirect(LLVMValueRef function, const char *name);

unsigned hgd_ir_attribute(const char *name);
void hgd_ir_add_attribute(LLVMValueRef function, LLVMAttributeIndex index, const char *name,
                          uint64_t value);
/* Each is a function or a call. The indices from `first` to `last` are copied. */
void hgd_ir_copy_attributes(LLVMValueRef to, LLVMValueRef from, int first, unsigned last);
void hgd_ir_always_inline(LLVMValueRef function);
void hgd_ir_set_metadata(LLVMValueRef instruction, const char *kind, LLVMValueRef node);
/* For NVIDIA's code generator. */
void hgd_ir_annotate_kernel(LLVMValueRef kernel, const char *key, unsigned value);
/* A note of our own on an instruction. */
void hgd_ir_mark(LLVMValueRef instruction, const char *kind);
bool hgd_ir_has_mark(LLVMValueRef instruction, const char *kind);
