/* HIP's warp functions act on the lanes that AMD's hardware would have together. NVIDIA's promises
 * to keep none together unless an instruction names them, so the code works those lanes out. */
#pragma once

#include "tools/compiler/ir/portable_module.h"

/* Before the device library is linked: adds the meetings of ir/lockstep.h. */
void hgd_warp_masks_add_meetings(LLVMModuleRef module, const struct hgd_image *image);
/* After that, and before optimising. */
void hgd_warp_masks_inline(LLVMModuleRef module);
/* Until they are finished: whether the instruction depends on which lanes are together. */
bool hgd_warp_mask_is_needed(LLVMValueRef instruction);
/* After optimising: replaces each use of the hardware's active mask. */
void hgd_warp_masks_finish(const struct hgd_portable *portable, LLVMModuleRef module);
