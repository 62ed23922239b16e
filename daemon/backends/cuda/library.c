#include "daemon/backends/cuda/library.h"

#include "common/util.h"
#include "daemon/backends/gpu/driver.h"

#include <dlfcn.h>
#include <glob.h>

struct hgd_cuda hgd_cuda;

static const struct hgd_symbol symbols[] = {
#define CALL(hip, symbol) { #symbol, (void *)&hgd_driver.hip },
#include "daemon/backends/gpu/driver.def"
#define LIST(name, ...) { #name, (void *)&hgd_cuda.name },
    HGD_CUDA_CALLS(LIST)
#define LIST_LINKER(name, ...) { #name, (void *)&hgd_cuda.linker.name },
        HGD_PTX_LINKER_CALLS(LIST_LINKER)
};

bool hgd_cuda_has_hardware(void)
{
    glob_t found;
    if (glob("/dev/nvidia[0-9]*", 0, NULL, &found) != 0)
        return false;
    globfree(&found);
    return true;
}

hipError_t hgd_cuda_load(void **library, struct hgd_reason *why)
{
    *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
    if (!*library)
        return hgd_fail(why, hipErrorInsufficientDriver, "NVIDIA's driver cannot be loaded (%s)",
                        dlerror());
    return hgd_symbols_resolve(*library, symbols, HGD_COUNT(symbols), why);
}

unsigned hgd_cuda_version(void)
{
    int version = 0;
    (void)hgd_cuda.cuDriverGetVersion(&version);
    return (unsigned)version / 1000;
}
