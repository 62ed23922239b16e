/* The module that the portable device pass makes, from which the CPU's and NVIDIA's code both come.
 * It has the NVPTX triple and calls the device library. */
#pragma once

#include "common/code/image.h"
#include "tools/compiler/ir/llvm_helpers.h"

struct hgd_portable {
    LLVMModuleRef module;   /* Only kernels and the host's variables have external linkage. */
    struct hgd_image image; /* Its kernels. */
    const char *origin;     /* For messages. */
};

/* One target's copy, once it is optimised. */
struct hgd_target {
    LLVMModuleRef module;
    LLVMTargetMachineRef machine;
};

/* Takes the module. With no host code to place its __managed__ variables, it keeps their first
 * values. */
void hgd_portable_init(struct hgd_portable *portable, LLVMModuleRef module, const char *origin,
                       bool has_host);

/* The steps that each target takes with its own copy, in this order. */
LLVMModuleRef hgd_portable_copy(const struct hgd_portable *portable);
/* Links the libraries in turn, and keeps what they add out of the module's interface. */
void hgd_portable_link(LLVMModuleRef module, const char *const *libraries);
/* After optimising: ends the program if the code uses something that nothing defines. */
void hgd_portable_check(const struct hgd_portable *portable, LLVMModuleRef module,
                        const char *target);

/* The name of the one array that stands for every extern __shared__ declaration. */
#define HGD_DYNAMIC_SHARED "__hipgraph_shared"
/* That array, declared if need be, and now with at least this alignment. */
LLVMValueRef hgd_dynamic_shared(LLVMModuleRef module, unsigned alignment);

/* The type of a kernel's parameter that is passed as a pointer to a copy, or else NULL. */
LLVMTypeRef hgd_copied_type(LLVMValueRef kernel, unsigned parameter);
unsigned hgd_parameter_alignment(LLVMValueRef kernel, unsigned parameter);
