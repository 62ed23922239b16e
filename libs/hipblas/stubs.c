/* A weak definition of each call in AMD's header, which gives way to a real one at link time. */
#include "common/log.h"

#include <hipblas-common/hipblas-common.h>
#include <stdatomic.h>

static hipblasStatus_t refuse(atomic_flag *said, const char *name)
{
    if (!atomic_flag_test_and_set(said))
        hgd_log("%s is not supported", name);
    return HIPBLAS_STATUS_NOT_SUPPORTED;
}

#define CALL(name)                                                                                 \
    __attribute__((weak)) hipblasStatus_t name(void);                                              \
    hipblasStatus_t name(void)                                                                     \
    {                                                                                              \
        static atomic_flag said = ATOMIC_FLAG_INIT;                                                \
        return refuse(&said, #name);                                                               \
    }
#include <hipblas_calls.def>
