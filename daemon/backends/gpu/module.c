#include "daemon/backends/gpu/module.h"

#include "common/code/manifest.h"
#include "common/log.h"
#include "common/util.h"
#include "daemon/backends/gpu/device.h"
#include "daemon/backends/gpu/graph_cache.h"
#include "daemon/backends/gpu/op.h"

#include <stdlib.h>
#include <string.h>

struct hgd_module {
    hipModule_t handle;
    const struct hgd_image *image;
    struct hgd_function functions[]; /* In the order of the image's kernels; filled on demand. */
};

/* The caller frees it. NULL if memory ran out. */
static char *driver_name(const struct hgd_module *module, const char *name)
{
    char *copy = strdup(name);
    if (copy && module->image->format == HGD_IMAGE_PTX)
        hgd_ptx_respell(copy);
    return copy;
}

static hipError_t find_kernel(struct hgd_module *module, size_t index)
{
    char *name = driver_name(module, module->image->kernels[index].name);
    hipError_t code = name ? hgd_driver.hipModuleGetFunction(&module->functions[index].handle,
                                                             module->handle, name)
                           : hipErrorOutOfMemory;
    free(name);
    return code;
}

/* CUDA loads a kernel when it is first found, which would stop the dispatcher until the device is
 * idle. */
static hipError_t load(struct hgd_module *module, const void *bytes)
{
    hipError_t code = hgd_driver.hipModuleLoadData(&module->handle, bytes);
    if (code || module->image->format != HGD_IMAGE_PTX)
        return code;
    for (size_t i = 0; i < module->image->n_kernels && !code; i++)
        code = find_kernel(module, i);
    if (code)
        (void)hgd_driver.hipModuleUnload(module->handle);
    return code;
}

hipError_t hgd_gpu_module_load(struct hgd_backend_device *dev, const struct hgd_image *image,
                               const void *binary, struct hgd_module **out, struct hgd_reason *why)
{
    struct hgd_module *module =
        calloc(1, sizeof *module + image->n_kernels * sizeof module->functions[0]);
    if (!module)
        return hgd_fail(why, hipErrorOutOfMemory, "there is no memory for the code");
    module->image = image;
    hipError_t code = hgd_gpu_enter(dev) ?: load(module, binary ?: image->bytes);
    if (code) {
        free(module);
        return hgd_fail(why, hgd_driver_failed(code, "load code"), "%s refused the code (%s)",
                        hgd_vendor->name, hgd_vendor->error_name(code));
    }
    *out = module;
    return hipSuccess;
}

void hgd_gpu_module_unload(struct hgd_backend_device *dev, struct hgd_module *module)
{
    hgd_graph_cache_invalidate();
    (void)hgd_driver_check(hgd_gpu_enter(dev) ?: hgd_driver.hipModuleUnload(module->handle),
                           "unload code");
    free(module);
}

static hipError_t read_info(hipFunction_t handle, struct hgd_function_info *info)
{
    const struct {
        hipFunction_attribute attribute;
        uint32_t *value;
    } fields[] = {
        { HIP_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, &info->max_threads },
        { HIP_FUNC_ATTRIBUTE_NUM_REGS, &info->n_registers },
        { HIP_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, &info->n_static_shared_bytes },
        { HIP_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, &info->max_dynamic_shared_bytes },
        { HIP_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES, &info->n_local_bytes },
        { HIP_FUNC_ATTRIBUTE_CONST_SIZE_BYTES, &info->n_constant_bytes },
    };
    hipError_t code = hipSuccess;
    for (size_t i = 0; i < HGD_COUNT(fields) && !code; i++)
        code = hgd_driver.hipFuncGetAttribute((int *)fields[i].value, fields[i].attribute, handle);
    return code;
}

hipError_t hgd_gpu_function_get(struct hgd_backend_device *dev, struct hgd_module *module,
                                const struct hgd_kernel_info *kernel, struct hgd_function **out,
                                struct hgd_function_info *info)
{
    if (kernel->n_args + kernel->takes_segment + kernel->n_host_buffers > HGD_GPU_MAX_ARGS) {
        hgd_log("the kernel %s has more than %d arguments", kernel->name, HGD_GPU_MAX_ARGS);
        return hipErrorNotSupported;
    }
    struct hgd_function *function = &module->functions[kernel - module->image->kernels];
    if (!function->kernel) {
        hipError_t code = hgd_gpu_enter(dev);
        if (!code && !function->handle)
            code = find_kernel(module, (size_t)(function - module->functions));
        if (!code && hgd_vendor->allow_all_shared_memory)
            code = hgd_vendor->allow_all_shared_memory(dev, function->handle);
        code = code ?: read_info(function->handle, &function->info);
        if (code)
            return hgd_driver_failed(code, "find a kernel");
        function->info.max_dynamic_shared_bytes &= ~3U; /* As hgd_gpu_launch_shape rounds. */
        function->info.n_static_shared_bytes += kernel->n_moved_shared_bytes;
        function->info.max_dynamic_shared_bytes -=
            HGD_MIN(kernel->n_moved_shared_bytes, function->info.max_dynamic_shared_bytes);
        function->kernel = kernel;
    }
    *out = function;
    *info = function->info;
    return hipSuccess;
}

hipError_t hgd_gpu_variable_get(struct hgd_backend_device *dev, struct hgd_module *module,
                                const char *name, uint64_t *address, uint64_t *n_bytes)
{
    void *pointer = NULL;
    size_t size = 0;
    char *spelt = driver_name(module, name);
    if (!spelt)
        return hipErrorOutOfMemory;
    hipError_t code =
        hgd_gpu_enter(dev) ?: hgd_driver.hipModuleGetGlobal(&pointer, &size, module->handle, spelt);
    free(spelt);
    *address = hgd_address(pointer);
    *n_bytes = size;
    return code == hipErrorNotFound ? code : hgd_driver_check(code, "find a variable");
}

hipError_t hgd_gpu_occupancy(struct hgd_backend_device *dev, struct hgd_function *function,
                             uint32_t n_threads, uint32_t n_shared_bytes, uint32_t *n_blocks)
{
    int count = 0;
    hipError_t code = hgd_gpu_enter(dev)
                          ?: hgd_driver.hipModuleOccupancyMaxActiveBlocksPerMultiprocessor(
                                 &count, function->handle, (int)n_threads,
                                 (size_t)n_shared_bytes + function->kernel->n_moved_shared_bytes);
    *n_blocks = (uint32_t)count;
    return hgd_driver_check(code, "work out a kernel's occupancy");
}

hipError_t hgd_gpu_set_stack(struct hgd_backend_device *dev, uint64_t n_thread_bytes)
{
    if (n_thread_bytes > hgd_vendor->max_stack_bytes)
        return hipErrorInvalidValue;
    hgd_graph_cache_invalidate();
    hipError_t code =
        hgd_gpu_enter(dev) ?: hgd_driver.hipDeviceSetLimit(hipLimitStackSize, n_thread_bytes);
    return hgd_driver_check(code, "resize the kernels' stacks");
}
