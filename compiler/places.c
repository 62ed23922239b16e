#include "compiler/places.h"

#include "base/util.h"
#include "compiler/support.h"

#include <errno.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char *prefix(void)
{
    static char *path;
    if (!path) {
        path = realpath("/proc/self/exe", NULL);
        if (!path)
            hgd_die("cannot find this program's own path: %s", strerror(errno));
        path = dirname(dirname(path));
    }
    return path;
}

const char *hgd_home(const char *name)
{
    return hgd_text("%s/lib/hipgraph-cc%s%s", prefix(), *name ? "/" : "", name);
}

const char *hgd_runtime_folder(void)
{
    return hgd_text("%s/lib/hipgraph", prefix());
}

const char *hgd_llvm_program(const char *name)
{
    return hgd_text("%s/%s", HGD_LLVM_PROGRAMS, name);
}

static char *find(const char *const *roots, size_t n_roots, const char *file)
{
    for (size_t i = 0; i < n_roots; i++) {
        char *path = roots[i] ? hgd_text("%s/%s", roots[i], file) : NULL;
        if (path && access(path, R_OK) == 0)
            return path;
        free(path);
    }
    return NULL;
}

const char *hgd_find_libdevice(const char *root)
{
    const char *roots[] = {
        root,        getenv("CUDA_PATH"), getenv("CUDA_HOME"), "/usr/local/cuda",
        "/opt/cuda", "/usr/lib/cuda"
    };
    return find(roots, root ? 1 : HGD_COUNT(roots), "nvvm/libdevice/libdevice.10.bc");
}

/* Our own copy comes before an installed ROCm's, whose bitcode may be too new for this clang. */
const char *hgd_find_amd_libraries(const char *root)
{
    const char *roots[] = { root, hgd_home(""), getenv("ROCM_PATH"), "/opt/rocm",
                            HGD_CLANG_RESOURCES };
    char *file = find(roots, HGD_COUNT(roots), "amdgcn/bitcode/ocml.bc");
    return file ? dirname(file) : NULL;
}
