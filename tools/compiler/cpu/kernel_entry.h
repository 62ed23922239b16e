/* The function by which the CPU back end runs a kernel (common/cpu_kernel_abi.h). */
#pragma once

#include "tools/compiler/ir/portable_module.h"
#include "tools/compiler/util/list.h"

/* Gives each kernel its entry and its exported descriptor, and lowers the intrinsics for the
 * context and the thread's index. Kernels that are not among `suspending`
 * become loops over the block. */
void hgd_kernel_entries_add(LLVMModuleRef module, const struct hgd_image *image,
                            const struct hgd_list *suspending);
/* After optimising: enters in each descriptor how much static shared memory its kernel uses. */
void hgd_kernel_entries_count_shared(LLVMModuleRef module, const struct hgd_portable *portable);
/* Reads the hidden argument, at the start of an entry. */
LLVMValueRef hgd_kernel_entry_load_segment(LLVMValueRef entry, uint32_t offset);
