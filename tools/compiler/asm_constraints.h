/* The portable pass has the NVPTX triple, under which clang refuses the constraints of AMD's inline
 * assembly. This respells them in preprocessed source, and ir/amd_assembly.h does the rest. */
#pragma once

#include <stdbool.h>

/* Changes the text in place, and gives whether it had to. */
bool hgd_asm_constraints_respell(char *source);
