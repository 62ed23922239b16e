#include "daemon/backends/gpu/memory.h"

#include "common/log.h"
#include "common/ranges.h"
#include "common/util.h"
#include "daemon/backends/gpu/device.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#define PAGE_BYTES 4096
#define HOST UINT_MAX

struct hgd_memory {
    hipMemGenericAllocationHandle_t handle;
    uint64_t n_cleared_bytes;
    struct scratch *scratch; /* Where it is mapped aside, or NULL. */
    uint64_t n_scratch_bytes;
};

struct block {
    struct hgd_range range; /* First, so that a set's range is its block. */
    unsigned owner;         /* A device's ordinal, or HOST. */
};

/* The dispatcher takes this lock, so no driver call is made under it. */
static pthread_mutex_t blocks_lock = PTHREAD_MUTEX_INITIALIZER;
static struct hgd_ranges blocks;

static pthread_mutex_t windows_lock = PTHREAD_MUTEX_INITIALIZER;
static struct hgd_ranges windows;

static bool remember(struct hgd_ranges *set, unsigned owner, uint64_t address, uint64_t n_bytes)
{
    struct block *block = malloc(sizeof *block);
    if (!block)
        return false;
    *block = (struct block){ { address, n_bytes }, owner };
    if (hgd_ranges_add(set, &block->range) == 0)
        return true;
    free(block);
    return false;
}

static hipError_t block_add(unsigned owner, uint64_t address, uint64_t n_bytes)
{
    pthread_mutex_lock(&blocks_lock);
    bool added = remember(&blocks, owner, address, n_bytes);
    pthread_mutex_unlock(&blocks_lock);
    return added ? hipSuccess : hipErrorOutOfMemory;
}

/* Before the driver gets the address back, as it may hand it to another thread at once. */
static void block_remove(uint64_t address)
{
    pthread_mutex_lock(&blocks_lock);
    struct hgd_range *range = hgd_ranges_find(&blocks, address, 1);
    if (range)
        hgd_ranges_remove(&blocks, range);
    pthread_mutex_unlock(&blocks_lock);
    free(range);
}

uint64_t hgd_gpu_contiguous_bytes(uint64_t address, uint64_t n_bytes)
{
    if (address % PAGE_BYTES + n_bytes <= PAGE_BYTES)
        return n_bytes;
    pthread_mutex_lock(&blocks_lock);
    const struct hgd_range *range = hgd_ranges_find(&blocks, address, 1);
    if (range)
        n_bytes = HGD_MIN(n_bytes, range->address + range->n_bytes - address);
    pthread_mutex_unlock(&blocks_lock);
    return n_bytes;
}

bool hgd_gpu_is_local(unsigned ordinal, uint64_t address, uint64_t n_bytes)
{
    uint64_t end = address + n_bytes;
    pthread_mutex_lock(&blocks_lock);
    while (address < end) {
        const struct block *block = (struct block *)hgd_ranges_find(&blocks, address, 1);
        if (!block || (block->owner != ordinal && block->owner != HOST))
            break;
        address = block->range.address + block->range.n_bytes;
    }
    pthread_mutex_unlock(&blocks_lock);
    return address >= end;
}

static hipError_t clear(const struct hgd_backend_device *dev, uint64_t address, uint64_t n_bytes)
{
    return hgd_driver.hipMemsetD8Async(hgd_pointer(address), 0, n_bytes, dev->own_stream)
               ?: hgd_driver.hipStreamSynchronize(dev->own_stream);
}

static hipError_t clear_new_mapping(const struct hgd_backend_device *dev, uint64_t address,
                                    uint64_t n_bytes)
{
    hipError_t code =
        hgd_vendor->prove_mapping ? hgd_vendor->prove_mapping(dev, address, n_bytes) : hipSuccess;
    return code ?: clear(dev, address, n_bytes);
}

static void describe_memory(unsigned ordinal, hipMemAllocationProp *prop)
{
    memset(prop, 0, sizeof *prop); /* HIP's padding is a reserved field of CUDA's. */
    prop->type = hipMemAllocationTypePinned;
    prop->requestedHandleType = hipMemHandleTypePosixFileDescriptor;
    prop->location = (hipMemLocation){ hipMemLocationTypeDevice, (int)ordinal };
}

bool hgd_gpu_grain_fits(unsigned ordinal)
{
    hipMemAllocationProp prop;
    describe_memory(ordinal, &prop);
    size_t grain = 0;
    return !hgd_driver.hipMemGetAllocationGranularity(&grain, &prop,
                                                      hipMemAllocationGranularityMinimum) &&
           grain > 0 && HGD_BACKEND_GRAIN % grain == 0;
}

hipError_t hgd_gpu_memory_create(struct hgd_backend_device *dev, uint64_t n_bytes,
                                 struct hgd_memory **out, int *fd)
{
    struct hgd_memory *memory = calloc(1, sizeof *memory);
    if (!memory)
        return hipErrorOutOfMemory;
    hipMemAllocationProp prop;
    describe_memory(dev->ordinal, &prop);
    hipError_t code =
        hgd_gpu_enter(dev) ?: hgd_driver.hipMemCreate(&memory->handle, n_bytes, &prop, 0);
    if (code) {
        free(memory);
        return hgd_driver_failed(code, "make device memory");
    }
    code = hgd_driver.hipMemExportToShareableHandle(fd, memory->handle,
                                                    hipMemHandleTypePosixFileDescriptor, 0);
    if (code) {
        hgd_gpu_memory_destroy(dev, memory);
        return hgd_driver_failed(code, "export device memory");
    }
    fcntl(*fd, F_SETFD, FD_CLOEXEC);
    *out = memory;
    return hipSuccess;
}

hipError_t hgd_gpu_memory_import(struct hgd_backend_device *dev, int fd, uint64_t n_bytes,
                                 struct hgd_memory **out)
{
    struct hgd_memory *memory = malloc(sizeof *memory);
    if (!memory)
        return hipErrorOutOfMemory;
    *memory = (struct hgd_memory){ .n_cleared_bytes = n_bytes };
    bool by_address = hgd_vendor->imports_by_address && hgd_vendor->imports_by_address();
    void *descriptor = by_address ? &fd : hgd_pointer((uint64_t)fd);
    hipError_t code = hgd_gpu_enter(dev)
                          ?: hgd_driver.hipMemImportFromShareableHandle(
                                 &memory->handle, descriptor, hipMemHandleTypePosixFileDescriptor);
    if (code) {
        free(memory);
        return hgd_driver_failed(code, "take over device memory");
    }
    *out = memory;
    return hipSuccess;
}

void hgd_gpu_memory_destroy(struct hgd_backend_device *dev, struct hgd_memory *memory)
{
    (void)hgd_driver_check(hgd_gpu_enter(dev) ?: hgd_driver.hipMemRelease(memory->handle),
                           "release device memory");
    free(memory);
}

/* The address is only a hint to the driver. */
static hipError_t reserve_exactly(uint64_t address, uint64_t n_bytes)
{
    void *given;
    hipError_t code = hgd_driver.hipMemAddressReserve(&given, n_bytes, 0, hgd_pointer(address), 0);
    if (code || hgd_address(given) == address)
        return code;
    (void)hgd_driver.hipMemAddressFree(given, n_bytes);
    hgd_log("%s would not reserve %" PRIu64 " bytes at %#" PRIx64, hgd_vendor->name, n_bytes,
            address);
    return hipErrorOutOfMemory;
}

/* Windows are kept for good. Where none can be had, each mapping has a reservation of its own. */
static hipError_t reserve(uint64_t address, uint64_t n_bytes)
{
    static bool has_failed;
    uint64_t size = hgd_vendor->window_bytes;
    bool covered = size > 0 && address >= size; /* The lowest holds the driver's own. */
    pthread_mutex_lock(&windows_lock);
    for (uint64_t at = address & ~(size - 1); covered && at < address + n_bytes; at += size) {
        if (!hgd_ranges_find(&windows, at, 1)) {
            covered =
                !has_failed && !reserve_exactly(at, size) && remember(&windows, HOST, at, size);
            has_failed = !covered;
        }
    }
    pthread_mutex_unlock(&windows_lock);
    return covered ? hipSuccess : reserve_exactly(address, n_bytes);
}

bool hgd_gpu_is_in_window(uint64_t address)
{
    pthread_mutex_lock(&windows_lock);
    bool covered = hgd_ranges_find(&windows, address, 1);
    pthread_mutex_unlock(&windows_lock);
    return covered;
}

static hipError_t unreserve(uint64_t address, uint64_t n_bytes)
{
    return hgd_gpu_is_in_window(address)
               ? hipSuccess
               : hgd_driver.hipMemAddressFree(hgd_pointer(address), n_bytes);
}

static hipError_t allow(const struct hgd_backend_device *dev, uint64_t address, uint64_t n_bytes)
{
    if (hgd_vendor->set_access)
        return hgd_vendor->set_access(dev, address, n_bytes);
    hipMemAccessDesc access = { { hipMemLocationTypeDevice, (int)dev->ordinal },
                                hipMemAccessFlagsProtReadWrite };
    return hgd_driver.hipMemSetAccess(hgd_pointer(address), n_bytes, &access, 1);
}

/* Addresses at which memory is cleared or copied while it has no place. Like windows, they are kept
 * for good, so they come in powers of two. */
struct scratch {
    void *place;
    uint64_t n_bytes;
    SLIST_ENTRY(scratch) link;
};
static SLIST_HEAD(, scratch) idle_scratches; /* Under windows_lock. */

static hipError_t scratch_take(uint64_t n_bytes, struct scratch **out)
{
    uint64_t size = HGD_BACKEND_GRAIN;
    while (size < n_bytes && size <= UINT64_MAX / 2)
        size *= 2;
    struct scratch *scratch;
    pthread_mutex_lock(&windows_lock);
    SLIST_FOREACH(scratch, &idle_scratches, link)
        if (scratch->n_bytes >= size)
            break;
    if (scratch)
        SLIST_REMOVE(&idle_scratches, scratch, scratch, link);
    pthread_mutex_unlock(&windows_lock);
    if (!scratch) {
        scratch = calloc(1, sizeof *scratch);
        hipError_t code = scratch
                              ? hgd_driver.hipMemAddressReserve(&scratch->place, size, 0, NULL, 0)
                              : hipErrorOutOfMemory;
        if (code) {
            free(scratch);
            return code;
        }
        scratch->n_bytes = size;
    }
    *out = scratch;
    return hipSuccess;
}

static void scratch_give(struct scratch *scratch)
{
    pthread_mutex_lock(&windows_lock);
    SLIST_INSERT_HEAD(&idle_scratches, scratch, link);
    pthread_mutex_unlock(&windows_lock);
}

hipError_t hgd_gpu_memory_map_aside(struct hgd_backend_device *dev, struct hgd_memory *memory,
                                    uint64_t n_bytes, uint64_t *address)
{
    struct scratch *scratch;
    hipError_t code = scratch_take(n_bytes, &scratch);
    if (code)
        return code;
    code = hgd_driver.hipMemMap(scratch->place, n_bytes, 0, memory->handle, 0);
    if (code) {
        scratch_give(scratch);
        return code;
    }
    memory->scratch = scratch;
    memory->n_scratch_bytes = n_bytes;
    *address = hgd_address(scratch->place);
    return allow(dev, *address, n_bytes);
}

hipError_t hgd_gpu_memory_clear(struct hgd_backend_device *dev, struct hgd_memory *memory,
                                uint64_t n_bytes)
{
    uint64_t address = 0;
    hipError_t code = hgd_gpu_enter(dev)
                          ?: hgd_gpu_memory_map_aside(dev, memory, n_bytes, &address)
                          ?: clear_new_mapping(dev, address, n_bytes);
    if (code || !hgd_vendor->keeps_scratch)
        hgd_gpu_memory_finish_clear(dev, memory);
    if (!code)
        memory->n_cleared_bytes = n_bytes;
    return hgd_driver_check(code, "clear device memory");
}

void hgd_gpu_memory_finish_clear(struct hgd_backend_device *dev, struct hgd_memory *memory)
{
    if (!memory->scratch)
        return;
    hipError_t code =
        hgd_gpu_enter(dev)
            ?: hgd_driver.hipMemUnmap(memory->scratch->place, memory->n_scratch_bytes);
    (void)hgd_driver_check(code, "unmap device memory");
    scratch_give(memory->scratch);
    memory->scratch = NULL;
}

hipError_t hgd_gpu_memory_map(struct hgd_backend_device *dev, struct hgd_memory *memory,
                              uint64_t address, uint64_t n_bytes)
{
    hipError_t code = hgd_gpu_enter(dev) ?: reserve(address, n_bytes);
    if (code)
        return hgd_driver_failed(code, "reserve addresses");
    code = hgd_driver.hipMemMap(hgd_pointer(address), n_bytes, 0, memory->handle, 0);
    if (code) {
        (void)unreserve(address, n_bytes);
        return hgd_driver_failed(code, "map device memory");
    }

    code = allow(dev, address, n_bytes) ?: block_add(dev->ordinal, address, n_bytes);
    uint64_t n_cleared = memory->n_cleared_bytes;
    if (!code && n_bytes > n_cleared)
        code = clear_new_mapping(dev, address + n_cleared, n_bytes - n_cleared);
    if (code) {
        hgd_gpu_memory_unmap(dev, address, n_bytes);
        return hgd_driver_failed(code, "open and clear device memory");
    }
    memory->n_cleared_bytes = HGD_MAX(n_cleared, n_bytes);
    return hipSuccess;
}

void hgd_gpu_memory_unmap(struct hgd_backend_device *dev, uint64_t address, uint64_t n_bytes)
{
    block_remove(address);
    hipError_t code = hgd_gpu_enter(dev) ?: hgd_driver.hipMemUnmap(hgd_pointer(address), n_bytes) ?:
                                                                  unreserve(address, n_bytes);
    (void)hgd_driver_check(code, "unmap device memory");
}

hipError_t hgd_gpu_memory_share(struct hgd_backend_device *peer, uint64_t address, uint64_t n_bytes)
{
    return hgd_driver_check(hgd_gpu_enter(peer) ?: allow(peer, address, n_bytes),
                            "open memory to another device");
}

hipError_t hgd_gpu_plain_alloc(struct hgd_backend_device *dev, uint64_t n_bytes, uint64_t *address)
{
    void *pointer;
    hipError_t code = hgd_gpu_enter(dev) ?: hgd_driver.hipMalloc(&pointer, n_bytes);
    if (code)
        return hgd_driver_failed(code, "allocate device memory");
    *address = hgd_address(pointer);
    code = block_add(dev->ordinal, *address, n_bytes) ?: clear(dev, *address, n_bytes);
    if (code)
        hgd_gpu_plain_free(dev, *address, n_bytes);
    return hgd_driver_check(code, "clear device memory");
}

void hgd_gpu_plain_free(struct hgd_backend_device *dev, uint64_t address, uint64_t n_bytes)
{
    (void)n_bytes;
    block_remove(address);
    (void)hgd_driver_check(hgd_gpu_enter(dev) ?: hgd_driver.hipFree(hgd_pointer(address)),
                           "free device memory");
}

hipError_t hgd_gpu_host_register(struct hgd_backend_device *dev, void *host, uint64_t n_bytes,
                                 bool is_writable, uint64_t *address)
{
    hipError_t code =
        hgd_gpu_enter(dev)
            ?: hgd_driver.hipHostRegister(host, n_bytes,
                                          hipHostRegisterPortable | hipHostRegisterMapped |
                                              (is_writable ? 0 : hipHostRegisterReadOnly));
    if (code)
        return hgd_driver_failed(code, "pin host memory");
    void *mapped;
    code = hgd_driver.hipHostGetDevicePointer(&mapped, host, 0)
               ?: block_add(HOST, hgd_address(mapped), n_bytes);
    if (code) {
        (void)hgd_driver.hipHostUnregister(host);
        return hgd_driver_failed(code, "map host memory");
    }
    *address = hgd_address(mapped);
    return hipSuccess;
}

void hgd_gpu_host_unregister(struct hgd_backend_device *dev, void *host)
{
    void *mapped;
    hipError_t code = hgd_gpu_enter(dev) ?: hgd_driver.hipHostGetDevicePointer(&mapped, host, 0);
    if (!code) {
        block_remove(hgd_address(mapped));
        code = hgd_driver.hipHostUnregister(host);
    }
    (void)hgd_driver_check(code, "unpin host memory");
}
