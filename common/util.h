/* Small helpers that every folder uses. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <time.h>

#define HGD_KIB (UINT64_C(1) << 10)
#define HGD_MIB (UINT64_C(1) << 20)
#define HGD_GIB (UINT64_C(1) << 30)
#define HGD_NS_PER_US UINT64_C(1000)
#define HGD_NS_PER_MS UINT64_C(1000000)
#define HGD_NS_PER_S UINT64_C(1000000000)

#define HGD_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define HGD_MIN(a, b) ((a) < (b) ? (a) : (b))
#define HGD_MAX(a, b) ((a) > (b) ? (a) : (b))
#define HGD_CONTAINER(pointer, type, member) ((type *)((char *)(pointer) - offsetof(type, member)))

/* Makes room for `n` elements in a growable array; new room is zeroed. False if memory ran out. */
#define HGD_RESERVE(array, capacity, n)                                                            \
    ((n) <= (capacity) || hgd_grow((void *)&(array), &(capacity), (n), sizeof(*(array))))
bool hgd_grow(void *array, size_t *capacity, size_t n, size_t element_size);

/* `alignment` is a power of two. */
static inline uint64_t hgd_align_up(uint64_t n, uint64_t alignment)
{
    return (n + alignment - 1) & ~(alignment - 1);
}

static inline void *hgd_pointer(uint64_t address)
{
    return (void *)(uintptr_t)address;
}

static inline uint64_t hgd_address(const void *pointer)
{
    return (uintptr_t)pointer;
}

static inline uint64_t hgd_now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * HGD_NS_PER_S + (uint64_t)now.tv_nsec;
}

static inline struct timespec hgd_timespec(uint64_t ns)
{
    return (struct timespec){ (time_t)(ns / HGD_NS_PER_S), (long)(ns % HGD_NS_PER_S) };
}

/* The number of cores that this process may run on. */
unsigned hgd_n_cores(void);

/* Starts a detached thread that takes no signals. Returns 0 or negative errno. */
int hgd_thread_start(const char *name, void *(*run)(void *), void *arg);

/* Makes the table of descriptors large, before there are threads. With them, the call that has to
 * grow it blocks for some 20 ms. */
void hgd_fd_table_presize(void);

/* Removes a folder with all that it can of its contents, and follows no link. */
void hgd_remove_tree(const char *folder);

/* PROT_READ, with PROT_WRITE unless `fd` is open only for reading. */
int hgd_fd_protection(int fd);

/* Zeroed, and of a size that no one can change. -1 on failure; it logs one due to ulimit -f. */
int hgd_sealed_memfd(const char *name, uint64_t n_bytes);
