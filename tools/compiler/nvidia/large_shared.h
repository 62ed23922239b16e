/* AMD's GPUs give a kernel 64 KiB of static shared memory, and NVIDIA's 48. A kernel that has more
 * keeps its variables at the end of its dynamic shared memory, which each launch then enlarges. */
#pragma once

#include "tools/compiler/ir/portable_module.h"

/* After optimising. Sets each kernel's n_moved_shared_bytes. */
void hgd_large_shared_move(LLVMModuleRef module, struct hgd_image *image);
