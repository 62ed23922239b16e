#include "daemon/backends/gpu/completion_kernel.h"

#include "common/util.h"
#include "daemon/backends/gpu/device.h"

#include <pthread.h>
#include <stdlib.h>

#define N_FENCES 4096

struct hgd_completion_kernels {
    struct hgd_function function;
    struct hgd_gpu_fence *fences;
    uint64_t address;
    pthread_mutex_t lock; /* For these two. */
    uint16_t free[N_FENCES];
    size_t n_free;
};

struct hgd_completion_kernels *hgd_completion_kernels_new(hipModule_t module)
{
    struct hgd_completion_kernels *kernels = calloc(1, sizeof *kernels);
    if (!kernels)
        return NULL;
    hipError_t code = hgd_driver.hipModuleGetFunction(&kernels->function.handle, module, "complete")
                          ?: hgd_gpu_fences_new(N_FENCES, &kernels->fences, &kernels->address);
    if (hgd_driver_check(code, "load the kernel that ends small graphs")) {
        free(kernels);
        return NULL;
    }
    pthread_mutex_init(&kernels->lock, NULL);
    for (; kernels->n_free < N_FENCES; kernels->n_free++)
        kernels->free[kernels->n_free] = (uint16_t)kernels->n_free;
    return kernels;
}

static hipError_t add_node(const struct hgd_backend_device *dev, const struct hgd_node_site *site,
                           uint64_t fence_address)
{
    struct hgd_op op = {
        .kind = HGD_OP_KERNEL,
        .kernel = { .code = &dev->completion_kernels->function,
                    .grid = { 1, 1, 1 },
                    .block = { 1, 1, 1 } },
    };
    struct hgd_vendor_node node = { dev, &op, (void *[]){ &fence_address } };
    hipGraphNode_t handle;
    return hgd_vendor->ops[HGD_OP_KERNEL].node_add(site, &node, &handle);
}

struct hgd_gpu_fence *hgd_completion_kernel_add(const struct hgd_backend_device *dev,
                                                const struct hgd_node_site *site)
{
    struct hgd_completion_kernels *kernels = dev->completion_kernels;
    if (!kernels)
        return NULL;
    pthread_mutex_lock(&kernels->lock);
    struct hgd_gpu_fence *fence =
        kernels->n_free > 0 ? &kernels->fences[kernels->free[--kernels->n_free]] : NULL;
    pthread_mutex_unlock(&kernels->lock);
    if (!fence)
        return NULL;

    uint64_t address = kernels->address + (hgd_address(fence) - hgd_address(kernels->fences));
    if (!add_node(dev, site, address))
        return fence;
    hgd_completion_kernel_free(dev, fence);
    return NULL;
}

void hgd_completion_kernel_free(const struct hgd_backend_device *dev, struct hgd_gpu_fence *fence)
{
    struct hgd_completion_kernels *kernels = dev->completion_kernels;
    if (!fence)
        return;
    pthread_mutex_lock(&kernels->lock);
    kernels->free[kernels->n_free++] = (uint16_t)(fence - kernels->fences);
    pthread_mutex_unlock(&kernels->lock);
}
