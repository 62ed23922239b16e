/* Turns the code between a kernel's barriers into loops over the block's threads, so that no thread
 * needs a stack of its own. A *point* is a barrier, or a place where a warp's lanes only meet. A
 * *region* is all that a thread can run from one point until the next. Kernels that wait in other
 * ways are left to the back end's services. */
#pragma once

#include "tools/compiler/ir/portable_module.h"

/* The library's, which gives the next region's point. */
#define HGD_NEXT_REGION "__hipgraph_next_region"
/* On the allocas that hold a value for each thread. */
#define HGD_CARRIED_MARK "hgd.carried"

/* Once the library is inlined, but for HGD_BARRIER and HGD_SYNC_WARP, and dead blocks are gone.
 * Gives whether it has changed any kernel. */
bool hgd_regions_form(LLVMModuleRef module, const struct hgd_image *image);
/* Whether it has changed this one. */
bool hgd_regions_run_whole_block(LLVMValueRef kernel);
