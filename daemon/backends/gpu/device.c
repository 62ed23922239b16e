#include "daemon/backends/gpu/device.h"

#include "common/log.h"
#include "common/util.h"
#include "daemon/backends/gpu/completion_kernel.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static SLIST_HEAD(, hgd_backend_device) devices;
static _Thread_local const struct hgd_backend_device *entered;

hipError_t hgd_gpu_enter(const struct hgd_backend_device *dev)
{
    if (entered == dev)
        return hipSuccess;
    hipError_t code = hgd_vendor->enter(dev);
    entered = code ? NULL : dev;
    return code;
}

bool hgd_gpu_reaches(unsigned ordinal, unsigned peer)
{
    int can = 0;
    return !hgd_driver.hipDeviceCanAccessPeer(&can, (int)ordinal, (int)peer) && can;
}

static void reach(const struct hgd_backend_device *dev, const struct hgd_backend_device *peer)
{
    if (!hgd_gpu_reaches(dev->ordinal, peer->ordinal))
        return;
    hipError_t code = hgd_gpu_enter(dev) ?: hgd_vendor->enable_peer(peer);
    if (code != hipErrorPeerAccessAlreadyEnabled)
        (void)hgd_driver_check(code, "open one device's memory to another");
}

hipError_t hgd_gpu_fences_new(size_t n, struct hgd_gpu_fence **out, uint64_t *address)
{
    size_t n_bytes = n * sizeof **out;
    void *host, *on_device;
    hipError_t code =
        hgd_driver.hipHostMalloc(&host, n_bytes, hipHostMallocPortable | hipHostMallocMapped)
            ?: hgd_driver.hipHostGetDevicePointer(&on_device, host, 0);
    if (code)
        return code;
    *out = memset(host, 0, n_bytes);
    *address = hgd_address(on_device);
    return hipSuccess;
}

/* Makes what a partition cannot share with its device. */
static hipError_t prepare_queues(struct hgd_backend_device *dev)
{
    int priority = dev->priorities[HGD_PRIORITY_HIGHEST];
    hipError_t code = hgd_gpu_enter(dev);
    if (!code)
        code = hgd_driver.hipStreamCreateWithPriority(&dev->own_stream, hipStreamNonBlocking,
                                                      priority);
    code = code ?: hgd_gpu_fences_new(HGD_GPU_MAX_QUEUES, &dev->fences, &dev->fences_address);
    return code ?: hgd_gpu_clock_init(&dev->clock, dev->own_stream);
}

/* The device works without them, with more driver calls. */
static void load_own_kernels(struct hgd_backend_device *dev)
{
    hipModule_t module;
    if (!hgd_vendor->own_code ||
        hgd_driver_check(hgd_driver.hipModuleLoadData(&module, hgd_vendor->own_code),
                         "load the daemon's own kernels"))
        return;
    dev->completion_kernels = hgd_completion_kernels_new(module);
    hipFunction_t transfer;
    if (!hgd_driver_check(hgd_driver.hipModuleGetFunction(&transfer, module, "transfer"),
                          "find the kernel for strided copies"))
        dev->transfer_kernel = transfer;
}

static hipError_t device_init(struct hgd_backend_device *dev)
{
    int *priorities = dev->priorities;
    hipError_t code =
        hgd_vendor->context_new ? hgd_vendor->context_new(dev->ordinal, &dev->context) : hipSuccess;
    code = code ?: hgd_gpu_enter(dev) ?:
        hgd_driver.hipDeviceGetStreamPriorityRange(&priorities[HGD_PRIORITY_LOWEST],
                                                   &priorities[HGD_PRIORITY_HIGHEST]);
    if (code)
        return code;
    load_own_kernels(dev);
    /* CUDA's default is its lowest, which would leave no room below. */
    int normal = (priorities[HGD_PRIORITY_LOWEST] + priorities[HGD_PRIORITY_HIGHEST]) / 2;
    priorities[HGD_PRIORITY_NORMAL] = normal;
    priorities[HGD_PRIORITY_LOW] = HGD_MIN(normal + 1, priorities[HGD_PRIORITY_LOWEST]);
    priorities[HGD_PRIORITY_HIGH] = HGD_MAX(normal - 1, priorities[HGD_PRIORITY_HIGHEST]);
    return prepare_queues(dev);
}

static hipError_t find_or_open(unsigned ordinal, struct hgd_backend_device **out)
{
    SLIST_FOREACH(*out, &devices, link)
        if ((*out)->ordinal == ordinal)
            return hipSuccess;

    struct hgd_backend_device *dev = calloc(1, sizeof *dev), *peer;
    if (!dev)
        return hipErrorOutOfMemory;
    dev->ordinal = ordinal;
    hipError_t code = device_init(dev);
    if (code) {
        entered = NULL;
        free(dev);
        if (code == hipErrorOutOfMemory)
            hgd_log("%s has no memory or queues left for another worker on device %u",
                    hgd_vendor->name, ordinal);
        return hgd_driver_failed(code, "open a device");
    }
    SLIST_FOREACH(peer, &devices, link) {
        reach(dev, peer);
        reach(peer, dev);
    }
    SLIST_INSERT_HEAD(&devices, dev, link);
    *out = dev;
    return hipSuccess;
}

hipError_t hgd_gpu_open(unsigned ordinal, struct hgd_backend_device **out)
{
    pthread_mutex_lock(&lock);
    hipError_t err = find_or_open(ordinal, out);
    pthread_mutex_unlock(&lock);
    return err;
}

hipError_t hgd_gpu_device_copy(const struct hgd_backend_device *dev, void *context,
                               struct hgd_backend_device **out)
{
    struct hgd_backend_device *copy = malloc(sizeof *copy);
    if (!copy)
        return hipErrorOutOfMemory;
    *copy = (struct hgd_backend_device){ .ordinal = dev->ordinal,
                                         .context = context,
                                         .completion_kernels = dev->completion_kernels,
                                         .transfer_kernel = dev->transfer_kernel };
    memcpy(copy->priorities, dev->priorities, sizeof copy->priorities);
    hipError_t code = prepare_queues(copy);
    hipError_t back = hgd_gpu_enter(dev); /* The caller goes on to make other partitions. */
    if (code || back)
        free(copy);
    else
        *out = copy;
    return code ?: back;
}

hipError_t hgd_gpu_free_bytes(struct hgd_backend_device *dev, uint64_t *out)
{
    size_t n_free = 0, n_total;
    hipError_t code = hgd_gpu_enter(dev) ?: hgd_driver.hipMemGetInfo(&n_free, &n_total);
    *out = n_free;
    return hgd_driver_check(code, "measure free memory");
}

void hgd_gpu_info_complete(struct hgd_device_info *info)
{
    hipDeviceProp_t *props = &info->props;
    info->n_stack_threads =
        (uint64_t)props->multiProcessorCount * (uint64_t)props->maxThreadsPerMultiProcessor;
    info->max_stack_bytes = hgd_vendor->max_stack_bytes;

    /* Managed memory is pinned host memory, and kernels never see a client's heap. */
    props->managedMemory = props->concurrentManagedAccess = 1;
    props->directManagedMemAccessFromHost = 1;
    props->canMapHostMemory = props->unifiedAddressing = props->hostRegisterSupported = 1;
    props->memoryPoolsSupported = 1;
    props->pageableMemoryAccess = props->pageableMemoryAccessUsesHostPageTables = 0;
    props->canUseHostPointerForRegisteredMem = 0;
    props->cooperativeMultiDeviceLaunch = 0;
    props->computeMode = hipComputeModeDefault;
    /* These mean something only in the worker. */
    props->isLargeBar = 0;
    props->hdpMemFlushCntl = props->hdpRegFlushCntl = NULL;
}
