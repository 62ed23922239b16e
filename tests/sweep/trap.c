#include "tests/sweep/trap.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static struct trap *trap;
static enum trap_place here;

struct trap *trap_join(enum trap_place place)
{
    int fd = open(getenv(TRAP_VARIABLE) ?: "", O_RDWR | O_CLOEXEC);
    void *memory = mmap(NULL, sizeof *trap, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (memory == MAP_FAILED)
        abort();
    close(fd);
    here = place;
    return trap = memory;
}

bool trap_springs(enum trap_place place)
{
    return trap && trap->place == place && atomic_fetch_sub(&trap->countdown, 1) == 1;
}

#define WRAP(name, parameters, arguments)                                                          \
    void *__real_##name parameters;                                                                \
    void *__wrap_##name parameters;                                                                \
    void *__wrap_##name parameters                                                                 \
    {                                                                                              \
        if (!trap_springs(here))                                                                   \
            return __real_##name arguments;                                                        \
        errno = ENOMEM;                                                                            \
        return NULL;                                                                               \
    }

WRAP(malloc, (size_t n), (n))
WRAP(calloc, (size_t n, size_t size), (n, size))
WRAP(realloc, (void *old, size_t n), (old, n))
WRAP(reallocarray, (void *old, size_t n, size_t size), (old, n, size))
WRAP(strdup, (const char *text), (text))
