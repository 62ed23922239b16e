#include "daemon/backends/gpu/swap_copy.h"

#include "common/log.h"
#include "common/util.h"
#include "daemon/backends/gpu/device.h"
#include "daemon/backends/gpu/memory.h"

#include <errno.h>
#include <linux/mman.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define HUGE_PAGE_BYTES (2 * HGD_MIB)
/* Smaller ones cost too many driver calls, and larger ones hold up launches while they are pinned.
 */
#define CHUNK_BYTES HGD_MIB
#define PINNING_PAUSE_US 500

/* Freeing pinned memory would stall the device, so these are kept for the next copy. */
struct staging {
    const struct hgd_backend_device *dev;
    char *buffers;
    hipStream_t stream;
    SLIST_ENTRY(staging) link;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static SLIST_HEAD(, staging) idle;

static void staging_give(struct staging *staging)
{
    pthread_mutex_lock(&lock);
    SLIST_INSERT_HEAD(&idle, staging, link);
    pthread_mutex_unlock(&lock);
}

/* NULL if memory ran out. It may lack its buffers or its stream. */
static struct staging *staging_take(const struct hgd_backend_device *dev)
{
    struct staging *staging;
    pthread_mutex_lock(&lock);
    SLIST_FOREACH(staging, &idle, link)
        if (staging->dev == dev)
            break;
    if (staging)
        SLIST_REMOVE(&idle, staging, staging, link);
    pthread_mutex_unlock(&lock);
    if (!staging && (staging = calloc(1, sizeof *staging)))
        staging->dev = dev;
    return staging;
}

/* Pinning holds up launches, so one thread does it at a time, and lets those through after. */
static hipError_t staging_complete(struct staging *staging)
{
    static pthread_mutex_t pinning = PTHREAD_MUTEX_INITIALIZER;
    if (staging->buffers && staging->stream)
        return hipSuccess;
    pthread_mutex_lock(&pinning);
    hipError_t code = hipSuccess;
    if (!staging->buffers)
        code = hgd_driver.hipHostMalloc((void **)&staging->buffers, 2 * CHUNK_BYTES, 0);
    if (!code && !staging->stream)
        code = hgd_driver.hipStreamCreateWithPriority(&staging->stream, hipStreamNonBlocking, 0);
    usleep(PINNING_PAUSE_US);
    pthread_mutex_unlock(&pinning);
    return code;
}

static char *buffer_for(const struct staging *staging, uint64_t offset)
{
    return staging->buffers + offset % (2 * CHUNK_BYTES);
}

static hipError_t check_chunk(ssize_t n_moved)
{
    if (n_moved == CHUNK_BYTES)
        return hipSuccess;
    hgd_log("cannot use a swap file: %s", strerror(n_moved < 0 ? errno : ENOSPC));
    return hipErrorOperatingSystem;
}

/* They are read twice as fast as small ones. A memfd gets them through an aligned mapping, where
 * each has some data already. If the kernel has none, the file keeps small pages. */
static void ask_for_huge_pages(int file, uint64_t n_bytes)
{
    uint64_t n_reserved = n_bytes + HUGE_PAGE_BYTES;
    void *reserved = mmap(NULL, n_reserved, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (reserved == MAP_FAILED)
        return;
    void *place = hgd_pointer(hgd_align_up(hgd_address(reserved), HUGE_PAGE_BYTES));
    bool is_ready = mmap(place, n_bytes, PROT_READ, MAP_SHARED | MAP_FIXED, file, 0) != MAP_FAILED;
    for (uint64_t offset = 0; offset < n_bytes && is_ready; offset += HUGE_PAGE_BYTES)
        is_ready = pwrite(file, "", 1, (off_t)offset) == 1;
    if (is_ready)
        (void)madvise(place, n_bytes, MADV_COLLAPSE);
    munmap(reserved, n_reserved);
}

/* In each round the bus has the chunk at `offset`, and the file the one before it. */
static hipError_t save(const struct staging *staging, uint64_t address, uint64_t n_bytes, int file)
{
    hipError_t code = hipSuccess;
    for (uint64_t offset = 0; offset <= n_bytes && !code; offset += CHUNK_BYTES) {
        uint64_t last = offset - CHUNK_BYTES;
        if (offset < n_bytes)
            code = hgd_driver.hipMemcpyDtoHAsync(buffer_for(staging, offset),
                                                 hgd_pointer(address + offset), CHUNK_BYTES,
                                                 staging->stream);
        if (offset > 0 && !code)
            code = check_chunk(pwrite(file, buffer_for(staging, last), CHUNK_BYTES, (off_t)last));
        code = hgd_driver.hipStreamSynchronize(staging->stream) ?: code;
    }
    return code;
}

static hipError_t load(const struct staging *staging, uint64_t address, uint64_t n_bytes, int file)
{
    hipError_t code = hipSuccess;
    for (uint64_t offset = 0; offset <= n_bytes && !code; offset += CHUNK_BYTES) {
        char *buffer = buffer_for(staging, offset);
        if (offset < n_bytes)
            code = check_chunk(pread(file, buffer, CHUNK_BYTES, (off_t)offset));
        code = hgd_driver.hipStreamSynchronize(staging->stream) ?: code;
        if (offset < n_bytes && !code)
            code = hgd_driver.hipMemcpyHtoDAsync(hgd_pointer(address + offset), buffer, CHUNK_BYTES,
                                                 staging->stream);
    }
    return code;
}

/* Takes `memory`. */
static hipError_t copy(struct hgd_backend_device *dev, struct hgd_memory *memory, uint64_t n_bytes,
                       int file, __typeof__(save) *way)
{
    struct staging *staging = staging_take(dev);
    uint64_t address = 0;
    hipError_t code = (staging ? staging_complete(staging) : hipErrorOutOfMemory)
                          ?: hgd_gpu_memory_map_aside(dev, memory, n_bytes, &address);
    if (!code) {
        usleep((useconds_t)(hgd_vendor->mapping_delay_ns / HGD_NS_PER_US));
        code = way(staging, address, n_bytes, file);
    }
    if (staging)
        staging_give(staging);
    hgd_gpu_memory_finish_clear(dev, memory);
    hgd_gpu_memory_destroy(dev, memory);
    return hgd_driver_check(code, "copy memory to or from swap");
}

hipError_t hgd_gpu_memory_save(struct hgd_backend_device *dev, int fd, uint64_t n_bytes, int file)
{
    struct hgd_memory *memory = NULL;
    ask_for_huge_pages(file, n_bytes);
    return hgd_gpu_memory_import(dev, fd, n_bytes, &memory)
               ?: copy(dev, memory, n_bytes, file, save);
}

hipError_t hgd_gpu_memory_load(struct hgd_backend_device *dev, int file, uint64_t n_bytes, int *fd)
{
    struct hgd_memory *memory;
    int made;
    hipError_t err = hgd_gpu_memory_create(dev, n_bytes, &memory, &made);
    if (err)
        return err;
    err = copy(dev, memory, n_bytes, file, load);
    if (err)
        close(made);
    else
        *fd = made;
    return err;
}
