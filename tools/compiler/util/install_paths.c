#include "tools/compiler/util/install_paths.h"

#include "common/util.h"
#include "tools/compiler/util/error.h"
#include "tools/compiler/util/text.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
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

const char *hgd_resource_path(const char *name)
{
    return hgd_format("%s/lib/hipgraph-cc%s%s", prefix(), *name ? "/" : "", name);
}

const char *hgd_runtime_folder(void)
{
    return hgd_format("%s/lib/hipgraph", prefix());
}

const char *hgd_llvm_program(const char *name)
{
    return hgd_format("%s/%s", HGD_LLVM_PROGRAMS, name);
}

static char *find(const char *const *roots, size_t n_roots, const char *file)
{
    for (size_t i = 0; i < n_roots; i++) {
        char *path = roots[i] ? hgd_format("%s/%s", roots[i], file) : NULL;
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

const char *hgd_find_ptxas(const char *libdevice)
{
    return hgd_format("%s/../../bin/ptxas", dirname(hgd_format("%s", libdevice)));
}

/* Our own copy comes before an installed ROCm's, whose bitcode may be too new for this clang. */
const char *hgd_find_amd_libraries(const char *root)
{
    const char *roots[] = { root, hgd_resource_path(""), getenv("ROCM_PATH"), "/opt/rocm",
                            HGD_CLANG_RESOURCES };
    char *file = find(roots, HGD_COUNT(roots), "amdgcn/bitcode/ocml.bc");
    return file ? dirname(file) : NULL;
}

/* The driver writes gfx90a as 90010, and 0 for a CPU. */
void hgd_find_amd_gpus(struct hgd_list *targets)
{
    static const char key[] = "\ngfx_target_version ";
    glob_t nodes;
    if (access("/dev/kfd", R_OK) != 0 ||
        glob("/sys/class/kfd/kfd/topology/nodes/*/properties", 0, NULL, &nodes) != 0)
        return;
    for (size_t i = 0; i < nodes.gl_pathc; i++) {
        /* A container may not read those of the GPUs that it was not given. */
        char text[4096] = "";
        int fd = open(nodes.gl_pathv[i], O_RDONLY | O_CLOEXEC);
        if (fd < 0)
            continue;
        const char *line = read(fd, text, sizeof text - 1) > 0 ? strstr(text, key) : NULL;
        close(fd);
        unsigned long version = line ? strtoul(line + strlen(key), NULL, 10) : 0;
        if (version)
            hgd_list_add(targets, hgd_format("gfx%lu%lx%lx", version / 10000, version / 100 % 100,
                                             version % 100));
    }
    globfree(&nodes);
}
