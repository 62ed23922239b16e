#include "client/module/blas_library.h"

#include "client/connection/command.h"

hipError_t hgd_blas_library_load(struct hgd_gpu *gpu)
{
    static bool is_loaded; /* A daemon's devices are all of one kind. */
    hipError_t err = hgd_gpu_open(gpu);
    if (err || is_loaded)
        return err;
    Hgd__Command command = HGD__COMMAND__INIT;
    command.kind_case = HGD__COMMAND__KIND_LOAD_BLAS;
    command.load_blas = true;
    err = hgd_command_call(&command, &(Hgd__Reply){ 0 });
    is_loaded = !err;
    return err;
}
