#include "daemon/backends/cpu/memory.h"

#include "common/log.h"
#include "common/util.h"
#include "daemon/backends/cpu/device.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

struct hgd_memory {
    int fd;
    uint64_t n_bytes;
};

static bool charge(struct hgd_backend_device *dev, uint64_t n_bytes)
{
    uint64_t n_free = dev->n_free_bytes;
    while (n_free >= n_bytes)
        if (atomic_compare_exchange_weak(&dev->n_free_bytes, &n_free, n_free - n_bytes))
            return true;
    return false;
}

static hipError_t refused(const char *verb, uint64_t n_bytes)
{
    hgd_log("cannot %s %lu bytes of device memory: %s", verb, n_bytes,
            errno == EFBIG ? "that is over the daemon's limit on file size (ulimit -f)"
                           : strerror(errno));
    return hipErrorOutOfMemory;
}

hipError_t hgd_cpu_free_bytes(struct hgd_backend_device *dev, uint64_t *out)
{
    *out = dev->n_free_bytes;
    return hipSuccess;
}

hipError_t hgd_cpu_memory_import(struct hgd_backend_device *dev, int fd, uint64_t n_bytes,
                                 struct hgd_memory **out)
{
    struct hgd_memory *memory = malloc(sizeof *memory);
    if (!memory || !charge(dev, n_bytes)) {
        free(memory);
        return hipErrorOutOfMemory;
    }
    *memory = (struct hgd_memory){ fcntl(fd, F_DUPFD_CLOEXEC, 0), n_bytes };
    if (memory->fd < 0) {
        hipError_t err = refused("keep", n_bytes);
        hgd_cpu_memory_destroy(dev, memory);
        return err;
    }
    *out = memory;
    return hipSuccess;
}

hipError_t hgd_cpu_memory_create(struct hgd_backend_device *dev, uint64_t n_bytes,
                                 struct hgd_memory **out, int *fd)
{
    if (n_bytes > dev->n_free_bytes)
        return hipErrorOutOfMemory;
    int made = hgd_sealed_memfd("hipgraph-device", n_bytes);
    if (made < 0)
        return refused("make", n_bytes);
    hipError_t err = hgd_cpu_memory_import(dev, made, n_bytes, out);
    if (err)
        close(made);
    else
        *fd = made;
    return err;
}

void hgd_cpu_memory_destroy(struct hgd_backend_device *dev, struct hgd_memory *memory)
{
    if (memory->fd >= 0)
        close(memory->fd);
    dev->n_free_bytes += memory->n_bytes;
    free(memory);
}

hipError_t hgd_cpu_memory_map(struct hgd_backend_device *dev, struct hgd_memory *memory,
                              uint64_t address, uint64_t n_bytes)
{
    (void)dev;
    if (mmap(hgd_pointer(address), n_bytes, PROT_READ | PROT_WRITE,
             MAP_SHARED | MAP_FIXED_NOREPLACE, memory->fd, 0) == MAP_FAILED)
        return refused("map", n_bytes);
    madvise(hgd_pointer(address), n_bytes, MADV_HUGEPAGE);
    return hipSuccess;
}

void hgd_cpu_memory_unmap(struct hgd_backend_device *dev, uint64_t address, uint64_t n_bytes)
{
    (void)dev;
    munmap(hgd_pointer(address), n_bytes);
}

/* Pages that were never written stay so. */
static hipError_t copy_file(int from, int to, uint64_t n_bytes)
{
    const char *bytes = mmap(NULL, n_bytes, PROT_READ, MAP_SHARED, from, 0);
    if (bytes == MAP_FAILED)
        return refused("map", n_bytes);
    ssize_t n = 0;
    for (off_t at = 0; n >= 0 && (at = lseek(from, at, SEEK_DATA)) >= 0; at += n)
        n = pwrite(to, bytes + at, (size_t)(lseek(from, at, SEEK_HOLE) - at), at);
    hipError_t err = n < 0 || errno != ENXIO ? refused("copy", n_bytes) : hipSuccess;
    munmap((void *)bytes, n_bytes);
    return err;
}

hipError_t hgd_cpu_memory_save(struct hgd_backend_device *dev, int fd, uint64_t n_bytes, int file)
{
    (void)dev;
    return copy_file(fd, file, n_bytes);
}

hipError_t hgd_cpu_memory_load(struct hgd_backend_device *dev, int file, uint64_t n_bytes, int *fd)
{
    (void)dev;
    int made = hgd_sealed_memfd("hipgraph-device", n_bytes);
    hipError_t err = made < 0 ? refused("make", n_bytes) : copy_file(file, made, n_bytes);
    if (!err)
        *fd = made;
    else if (made >= 0)
        close(made);
    return err;
}

hipError_t hgd_cpu_plain_alloc(struct hgd_backend_device *dev, uint64_t n_bytes, uint64_t *address)
{
    if (!charge(dev, n_bytes))
        return hipErrorOutOfMemory;
    void *memory = mmap(NULL, n_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) {
        dev->n_free_bytes += n_bytes;
        return refused("make", n_bytes);
    }
    madvise(memory, n_bytes, MADV_HUGEPAGE);
    *address = hgd_address(memory);
    return hipSuccess;
}

void hgd_cpu_plain_free(struct hgd_backend_device *dev, uint64_t address, uint64_t n_bytes)
{
    munmap(hgd_pointer(address), n_bytes);
    dev->n_free_bytes += n_bytes;
}

/* Kernels run in this process, so they reach its mappings as they are. */
hipError_t hgd_cpu_host_register(struct hgd_backend_device *dev, void *host, uint64_t n_bytes,
                                 bool is_writable, uint64_t *address)
{
    (void)dev, (void)n_bytes, (void)is_writable;
    *address = hgd_address(host);
    return hipSuccess;
}

void hgd_cpu_host_unregister(struct hgd_backend_device *dev, void *host)
{
    (void)dev, (void)host;
}
