/* Exported calls that describe the library, for which C has no header of HIP's. */
#pragma once

#include <stddef.h>

/* The project's version. Its presence tells this library from ROCm's. */
const char *hipgraph_client_version(void);

const char *amd_dbgapi_get_build_name(void);
const char *amd_dbgapi_get_git_hash(void);
size_t amd_dbgapi_get_build_id(void);
