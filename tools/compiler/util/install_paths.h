/* Where things are. Our own files are found from the program's path, so the tree can be moved. */
#pragma once

#include "tools/compiler/util/list.h"

/* A file in lib/hipgraph-cc, or with "" that folder. */
const char *hgd_resource_path(const char *name);
/* The folder of libamdhip64.so. */
const char *hgd_runtime_folder(void);
const char *hgd_llvm_program(const char *name);

/* NVIDIA's math library, from the CUDA toolkit in `root`, or if that is NULL from the usual places.
 * NULL if there is none. */
const char *hgd_find_libdevice(const char *root);
/* Where the same toolkit would have it. */
const char *hgd_find_ptxas(const char *libdevice);
/* The folder of AMD's device libraries, from ROCm in `root`, and likewise. */
const char *hgd_find_amd_libraries(const char *root);
/* Adds the target of each AMD GPU that the kernel's driver lists. */
void hgd_find_amd_gpus(struct hgd_list *targets);
