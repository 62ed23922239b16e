/* With FLAW=amd, the stand-in runtime's devices call themselves gfx942 and gfx1201, and it loads
 * AMD's code objects as ROCm does. It cannot run them: of the kernels in
 * tests/unit/code/layouts.hip it acts out `increment` and those of flawed_hostcall.c, and the
 * others do nothing. */
#include "client/core/hip7.h"
#include "common/util.h"
#include "include/hipgraph.h"
#include "tests/rocm/flawed.h"

#include <elf.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MAX_VARIABLES 32

struct variable {
    const char *name;
    void *address;
    size_t n_bytes;
};

struct module {
    const void *image;
    struct variable variables[MAX_VARIABLES];
    size_t n_variables;
};

hipError_t hipGetDevicePropertiesR0600(hipDeviceProp_t *prop, int deviceId)
{
    hipError_t err = SOUND(hipGetDevicePropertiesR0600)(prop, deviceId);
    /* The daemon picks code by this name, and the devices beneath run no AMD code. */
    const char *target;
    if (!err && SOUND(hipgraph_device_target)(&target, deviceId) == hipSuccess)
        snprintf(prop->gcnArchName, sizeof prop->gcnArchName, "%s", target);
    if (!err && has_flaw("amd")) {
        snprintf(prop->gcnArchName, sizeof prop->gcnArchName, deviceId ? "gfx1201" : "gfx942");
        prop->major = deviceId ? 12 : 9;
    }
    return err;
}

/* It has ROCm 7's first new attributes, and one that no version has yet. */
hipError_t hipDeviceGetAttribute(int *pi, hipDeviceAttribute_t attr, int deviceId)
{
    int number = (int)attr;
    if (!has_flaw("amd") || (number != HGD_ATTRIBUTE_N_XCCS && number != HGD_ATTRIBUTE_DMA_BUF &&
                             number != HGD_ATTRIBUTE_N_XCCS + 20))
        return SOUND(hipDeviceGetAttribute)(pi, attr, deviceId);
    *pi = 8 + deviceId;
    return hipSuccess;
}

static struct variable *find(struct module *module, const char *name, const char *suffix)
{
    for (size_t i = 0; i < module->n_variables; i++) {
        const char *own = module->variables[i].name;
        if (strncmp(own, name, strlen(name)) == 0 && strcmp(own + strlen(name), suffix) == 0)
            return &module->variables[i];
    }
    return NULL;
}

static hipError_t place(struct module *module, const char *image, const Elf64_Shdr *sections,
                        const Elf64_Shdr *table)
{
    const Elf64_Sym *symbols = (const void *)(image + table->sh_offset);
    hipError_t err = hipSuccess;
    for (size_t i = 0; i < table->sh_size / sizeof *symbols && !err; i++) {
        if (ELF64_ST_TYPE(symbols[i].st_info) != STT_OBJECT)
            continue;
        if (module->n_variables == MAX_VARIABLES)
            return hipErrorOutOfMemory;
        const Elf64_Shdr *section = &sections[symbols[i].st_shndx];
        struct variable *variable = &module->variables[module->n_variables++];
        variable->name = image + sections[table->sh_link].sh_offset + symbols[i].st_name;
        variable->n_bytes = symbols[i].st_size;
        err = hipMalloc(&variable->address, variable->n_bytes);
        if (!err && section->sh_type != SHT_NOBITS)
            err = hipMemcpy(variable->address,
                            image + section->sh_offset + symbols[i].st_value - section->sh_addr,
                            variable->n_bytes, hipMemcpyDefault);
    }
    return err;
}

/* ROCm points each managed variable at storage of its own. */
static hipError_t adopt_managed(struct module *module)
{
    hipError_t err = hipSuccess;
    for (size_t i = 0; i < module->n_variables && !err; i++) {
        const struct variable *storage = find(module, module->variables[i].name, ".managed");
        if (storage)
            err = hipMemcpy(module->variables[i].address, (const void *)&storage->address,
                            sizeof storage->address, hipMemcpyDefault);
    }
    return err;
}

hipError_t amd_module_load(hipModule_t *out, const void *image)
{
    const Elf64_Ehdr *header = image;
    const Elf64_Shdr *sections = (const void *)((const char *)image + header->e_shoff);
    struct module *module = calloc(1, sizeof *module);
    hipError_t err = module ? hipSuccess : hipErrorOutOfMemory;
    *out = (hipModule_t)module;
    if (module)
        module->image = image;
    for (unsigned i = 0; i < header->e_shnum && !err; i++)
        if (sections[i].sh_type == SHT_DYNSYM)
            err = place(module, image, sections, &sections[i]);
    return err ?: adopt_managed(module);
}

hipError_t hipModuleUnload(hipModule_t module)
{
    if (!has_flaw("amd"))
        return SOUND(hipModuleUnload)(module);
    struct module *own = (struct module *)module;
    for (size_t i = 0; i < own->n_variables; i++)
        (void)hipFree(own->variables[i].address);
    free(own);
    return hipSuccess;
}

/* For a managed variable ROCm gives that storage, and not the pointer to it. */
hipError_t hipModuleGetGlobal(hipDeviceptr_t *dptr, size_t *bytes, hipModule_t hmod,
                              const char *name)
{
    if (!has_flaw("amd"))
        return SOUND(hipModuleGetGlobal)(dptr, bytes, hmod, name);
    struct module *module = (struct module *)hmod;
    const struct variable *variable = find(module, name, ".managed") ?: find(module, name, "");
    if (!variable)
        return hipErrorNotFound;
    *dptr = variable->address;
    *bytes = variable->n_bytes;
    return hipSuccess;
}

/* The handle of `increment` is its module's, and all other kernels have this one. */
static char idle;

hipError_t hipModuleGetFunction(hipFunction_t *function, hipModule_t module, const char *kname)
{
    if (!has_flaw("amd"))
        return SOUND(hipModuleGetFunction)(function, module, kname);
    *function = hostcall_kernel(((struct module *)module)->image, kname)
                    ?: (strcmp(kname, "increment") == 0 ? (void *)module : &idle);
    return hipSuccess;
}

hipError_t hipFuncGetAttribute(int *value, hipFunction_attribute attrib, hipFunction_t hfunc)
{
    if (!has_flaw("amd"))
        return SOUND(hipFuncGetAttribute)(value, attrib, hfunc);
    *value = attrib == HIP_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK ? 1024 : 0;
    return hipSuccess;
}

static hipError_t increment(struct module *module, const char *name)
{
    void *target = NULL;
    int low_half = 0;
    hipError_t err =
        hipMemcpy((void *)&target, find(module, name, "")->address, sizeof target, hipMemcpyDefault)
            ?: hipMemcpy(&low_half, target, sizeof low_half, hipMemcpyDefault);
    return err ?: hipMemsetD32(target, low_half + 1, 1) ?: hipStreamSynchronize(NULL);
}

hipError_t hipModuleLaunchKernel(hipFunction_t f, unsigned gridDimX, unsigned gridDimY,
                                 unsigned gridDimZ, unsigned blockDimX, unsigned blockDimY,
                                 unsigned blockDimZ, unsigned sharedMemBytes, hipStream_t stream,
                                 void **kernelParams, void **extra)
{
    if (!has_flaw("amd"))
        return check_room()
                   ?: SOUND(hipModuleLaunchKernel)(f, gridDimX, gridDimY, gridDimZ, blockDimX,
                                                   blockDimY, blockDimZ, sharedMemBytes, stream,
                                                   kernelParams, extra);
    if ((uint64_t)gridDimX * blockDimX > UINT32_MAX ||
        (uint64_t)gridDimY * blockDimY > UINT32_MAX || (uint64_t)gridDimZ * blockDimZ > UINT32_MAX)
        return hipErrorInvalidValue;
    hipError_t err = (void *)f == &idle ? hipSuccess : hostcall_launch(f, stream, kernelParams);
    if (err != hipErrorNotFound)
        return err;
    return hipStreamSynchronize(stream) ?: increment((struct module *)f, "narrow") ?: increment((struct module *)f, "wide");
}

/* So graphs run node by node, through the call above. */
hipError_t hipGraphAddKernelNode(hipGraphNode_t *pGraphNode, hipGraph_t graph,
                                 const hipGraphNode_t *pDependencies, size_t numDependencies,
                                 const hipKernelNodeParams *pNodeParams)
{
    if (has_flaw("amd"))
        return hipErrorNotSupported;
    return SOUND(hipGraphAddKernelNode)(pGraphNode, graph, pDependencies, numDependencies,
                                        pNodeParams);
}
