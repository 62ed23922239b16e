/* Where a thread on the CPU device lets the others of its block run. A GPU gets for free what is
 * added here: lanes that come together again, and progress while a thread waits for another. */
#pragma once

#include "common/code/image.h"
#include "tools/compiler/ir/llvm_helpers.h"
#include "tools/compiler/util/list.h"

/* Before the device library is linked: adds calls to it wherever the program's own code relies on
 * other threads' progress. */
void hgd_yield_points_add(LLVMModuleRef module, const struct hgd_image *image);
/* Adds a meeting to each loop that a lane could otherwise go round ahead of the others. */
void hgd_yield_points_reconverge(LLVMValueRef function);
/* Once the library is inlined: numbers the warp functions' call sites (common/cpu_kernel_abi.h),
 * and gives the functions that may suspend. It calls HGD_SYNC_WARP, which must still be there. */
struct hgd_list hgd_yield_points_finish(LLVMModuleRef module);
