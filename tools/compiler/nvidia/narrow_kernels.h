/* Code that is tuned for AMD's GPUs often has blocks of one wavefront. NVIDIA's hold too few of
 * those to hide the memory's latency behind other warps, so each thread needs several loads in
 * flight. Such a kernel's loops are unrolled further, once their invariant branches are out. */
#pragma once

#include "tools/compiler/ir/portable_module.h"

/* After optimising. */
void hgd_narrow_kernels_unroll(const struct hgd_portable *portable, LLVMModuleRef module);
