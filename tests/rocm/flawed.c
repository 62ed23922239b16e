/* A HIP runtime with ROCm's habits, and with the flaw that $FLAW names. Every other call comes from
 * our own library, on which this one depends. */
#include "tests/rocm/flawed.h"

#include "client/abi/identity.h"
#include "common/util.h"
#include "tests/rocm/traps.h"

#include <elf.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

struct traps *traps = &(struct traps){ 0 };

__attribute__((constructor)) static void share_traps(void)
{
    const char *path = getenv("FLAW_FILE");
    if (!path)
        return;
    int fd = open(path, O_RDWR | O_CLOEXEC);
    traps = mmap(NULL, sizeof *traps, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (traps == MAP_FAILED)
        abort();
    close(fd);
}

bool has_flaw(const char *name)
{
    return strcmp(getenv("FLAW") ?: "", name) == 0;
}

const char *hipgraph_client_version(void)
{
    return "flawed";
}

hipError_t hipInit(unsigned flags)
{
    traps->n_processes++;
    return SOUND(hipInit)(flags);
}

hipError_t hipRuntimeGetVersion(int *version)
{
    *version = has_flaw("too new") ? 80000000 : HIP_VERSION;
    return hipSuccess;
}

hipError_t hipMemGetInfo(size_t *free, size_t *total)
{
    hipError_t err = SOUND(hipMemGetInfo)(free, total);
    if (!err)
        *free -= HGD_MIN(*free, traps->n_hidden_bytes);
    return err;
}

hipError_t check_room(void)
{
    size_t n_free = 0, n_total, n_needed = traps->n_needed_bytes;
    hipError_t err = n_needed > 0 ? hipMemGetInfo(&n_free, &n_total) : hipSuccess;
    if (err || n_free >= n_needed)
        return err;
    traps->n_refusals++;
    return hipErrorOutOfMemory;
}

hipError_t hipGraphInstantiateWithFlags(hipGraphExec_t *pGraphExec, hipGraph_t graph,
                                        unsigned long long flags)
{
    return check_room() ?: SOUND(hipGraphInstantiateWithFlags)(pGraphExec, graph, flags);
}

void hang_if_told(void)
{
    if (atomic_exchange(&traps->hangs, false))
        for (;;)
            pause();
}

hipError_t hipDeviceSetLimit(enum hipLimit_t limit, size_t value)
{
    hang_if_told();
    return check_room() ?: SOUND(hipDeviceSetLimit)(limit, value);
}

/* ROCm passes a kernel the arguments that it is given, where our library would put a segment of its
 * own in the last. So the manifest's "8\n// uses ..." becomes "00...8". */
hipError_t hipModuleLoadData(hipModule_t *module, const void *image)
{
    static const char uses[] = "8\n// uses";
    const Elf64_Ehdr *header = image;
    if (check_room())
        return hipErrorOutOfMemory;
    if (memcmp(header->e_ident, ELFMAG, SELFMAG) != 0) /* A bundle, from a plain process. */
        return SOUND(hipModuleLoadData)(module, image);
    if (header->e_machine == EM_AMDGPU)
        return amd_module_load(module, image);
    size_t n_bytes = header->e_shoff + (size_t)header->e_shnum * header->e_shentsize;
    char *copy = malloc(n_bytes);
    if (!copy)
        return hipErrorOutOfMemory;
    memcpy(copy, image, n_bytes);
    for (char *found; (found = memmem(copy, n_bytes, uses, strlen(uses)));) {
        char *last = strchr(found + strlen(uses), '\n') - 1;
        memset(found, '0', (size_t)(last - found));
        *last = '8';
    }
    hipError_t err = SOUND(hipModuleLoadData)(module, copy);
    free(copy);
    return err;
}

hipError_t hipMemcpy3DAsync(const struct hipMemcpy3DParms *p, hipStream_t stream)
{
    return has_flaw("loses rows") ? hipSuccess : SOUND(hipMemcpy3DAsync)(p, stream);
}

hipError_t hipGraphAddMemsetNode(hipGraphNode_t *pGraphNode, hipGraph_t graph,
                                 const hipGraphNode_t *pDependencies, size_t numDependencies,
                                 const hipMemsetParams *pMemsetParams)
{
    if (has_flaw("no fill nodes"))
        return hipErrorInvalidValue;
    return SOUND(hipGraphAddMemsetNode)(pGraphNode, graph, pDependencies, numDependencies,
                                        pMemsetParams);
}

hipError_t hipEventElapsedTime(float *ms, hipEvent_t start, hipEvent_t stop)
{
    hipError_t err = SOUND(hipEventElapsedTime)(ms, start, stop);
    if (!err)
        *ms *= has_flaw("fast clock") ? 1.1F : has_flaw("slow clock") ? 0.9F : 1;
    return err;
}
