#include "common/util.h"

#include "common/file_limit.h"

#include <fcntl.h>
#include <ftw.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define PRESIZED_FDS 16384

bool hgd_grow(void *array, size_t *capacity, size_t n, size_t element_size)
{
    void *old;
    memcpy((void *)&old, array, sizeof old);
    size_t grown = HGD_MAX(n, *capacity * 2);
    char *items = reallocarray(old, grown, element_size);
    if (!items)
        return false;
    memset(items + *capacity * element_size, 0, (grown - *capacity) * element_size);
    memcpy(array, (void *)&items, sizeof items);
    *capacity = grown;
    return true;
}

unsigned hgd_n_cores(void)
{
    cpu_set_t set;
    if (sched_getaffinity(0, sizeof set, &set) < 0) /* More cores than the set has bits. */
        return (unsigned)sysconf(_SC_NPROCESSORS_ONLN);
    return (unsigned)CPU_COUNT(&set);
}

int hgd_thread_start(const char *name, void *(*run)(void *), void *arg)
{
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    /* A blocked fault kills the process without running the program's handler. */
    static const int faults[] = { SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGSYS };
    for (size_t i = 0; i < HGD_COUNT(faults); i++)
        sigdelset(&all, faults[i]);

    pthread_t thread;
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int err = pthread_create(&thread, NULL, run, arg);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (err)
        return -err;
    pthread_setname_np(thread, name);
    pthread_detach(thread);
    return 0;
}

int hgd_fd_protection(int fd)
{
    return (fcntl(fd, F_GETFL) & O_ACCMODE) == O_RDONLY ? PROT_READ : PROT_READ | PROT_WRITE;
}

void hgd_fd_table_presize(void)
{
    int highest = HGD_MIN(getdtablesize(), PRESIZED_FDS) - 1;
    int fd = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, highest);
    if (fd >= 0)
        close(fd);
}

int hgd_sealed_memfd(const char *name, uint64_t n_bytes)
{
    if (!hgd_file_limit_check(name, n_bytes))
        return -1;
    int fd = memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (fd >= 0 && (ftruncate(fd, (off_t)n_bytes) < 0 ||
                    fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) < 0)) {
        close(fd);
        return -1;
    }
    return fd;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status, (void)kind, (void)place;
    remove(path);
    return 0;
}

void hgd_remove_tree(const char *folder)
{
    nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}
