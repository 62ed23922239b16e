/* The lanes of an AMD wavefront move in step, and libraries pass values between them through shared
 * memory with no barrier. On the CPU and NVIDIA's GPUs a lane may run ahead, so the lanes must meet
 * between any two accesses to a shared variable, one of them a write, that no barrier parts. So
 * they must between a function's volatile accesses, to any memory. */
#pragma once

#include "common/code/image.h"
#include "tools/compiler/ir/llvm_helpers.h"

#define HGD_BARRIER "__hipgraph_barrier"
#define HGD_SYNC_WARP "__hipgraph_sync_warp"
/* Makes the lanes that reach the instruction meet there. */
void hgd_sync_warp_before(LLVMValueRef instruction);

/* Before shared variables are placed and the device library is linked. Between two writes it calls
 * the function `write_order`, if that is given, in a meeting's place. Sets each kernel's
 * needs_one_row. Gives the functions that it has changed. */
struct hgd_list hgd_lockstep_add(LLVMModuleRef module, const struct hgd_image *image,
                                 const char *write_order);
/* Whether this meeting only keeps a thread's write behind the reads of lower threads, as in a
 * reduction by halves. Threads that run from barrier to barrier in rising order need none. */
bool hgd_meeting_is_for_order(LLVMValueRef call);
