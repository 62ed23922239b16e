/* Machine code for NVIDIA's GPUs, made ahead by the toolkit's ptxas so that no program waits for
 * the driver to compile its PTX. */
#pragma once

#include "tools/compiler/options.h"
#include "tools/compiler/util/file.h"

/* Gives the PTX with the code of each wanted GPU that the toolkit knows (common/code/cubin.h). */
struct hgd_blob hgd_ptxas_add_code(const struct hgd_options *options, struct hgd_blob ptx);
