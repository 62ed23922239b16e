#include "client/module/kernel.h"

#include "client/connection/command.h"
#include "client/core/handle.h"
#include "client/device/gpu.h"
#include "client/module/buffered_printf.h"
#include "client/module/device_code.h"
#include "client/module/device_printf.h"
#include "client/module/loader.h"
#include "client/module/symbol_table.h"
#include "common/device_heap.h"
#include "common/util.h"
#include "proto/protocol.h"

#include <stdlib.h>
#include <string.h>

/* A kernel on one device. */
struct instance {
    const struct hgd_kernel_info *info;
    bool is_loaded, calls_malloc;
    struct hipFuncAttributes attributes;
    /* The latest answer, since each cooperative launch asks. */
    struct {
        uint32_t n_threads, n_shared_bytes, n_blocks;
    } occupancy;
};

struct hgd_kernel {
    struct hgd_symbol symbol;
    /* These three are made on first use. */
    hipFunction_t handle;
    uint32_t id;
    struct instance *instances; /* By device. */
    bool is_hidden;
};

static struct hgd_ranges by_host;
/* Ids are given in turn, from 1, so that a graph that has outlived a module names no other kernel.
 */
static struct hgd_kernel **by_id;
static size_t id_capacity;
static uint32_t last_id;

struct hgd_kernel *hgd_kernel_new(struct hgd_code *code, const char *name, const void *host)
{
    return hgd_symbol_new(code, &code->kernels, sizeof(struct hgd_kernel), name, &by_host, host);
}

void hgd_kernels_hide(struct hgd_code *code)
{
    struct hgd_symbol *symbol;
    SLIST_FOREACH(symbol, &code->kernels.all, link) {
        struct hgd_kernel *kernel = (struct hgd_kernel *)symbol;
        hgd_symbol_hide(symbol, &by_host);
        hgd_handle_drop(kernel->handle);
        kernel->is_hidden = true;
    }
}

void hgd_kernels_free(struct hgd_code *code)
{
    for (struct hgd_symbol *symbol; (symbol = hgd_symbol_take(&code->kernels)); free(symbol)) {
        struct hgd_kernel *kernel = (struct hgd_kernel *)symbol;
        if (kernel->id)
            by_id[kernel->id] = NULL;
        free(kernel->instances);
    }
}

struct hgd_kernel *hgd_kernel_find(const void *function)
{
    return hgd_handle_get(HGD_HANDLE_FUNCTION, function) ?: hgd_symbol_by_host(&by_host, function);
}

struct hgd_kernel *hgd_kernel_from_id(uint32_t id)
{
    struct hgd_kernel *kernel = id < id_capacity ? by_id[id] : NULL;
    return kernel && !kernel->is_hidden ? kernel : NULL;
}

uint32_t hgd_kernel_id(const struct hgd_kernel *kernel)
{
    return kernel->id;
}

const char *hgd_kernel_name(const struct hgd_kernel *kernel)
{
    return kernel->symbol.name;
}

hipFunction_t hgd_kernel_handle(struct hgd_kernel *kernel)
{
    if (!kernel->handle)
        kernel->handle = hgd_handle_new(HGD_HANDLE_FUNCTION, kernel);
    return kernel->handle;
}

void *hgd_kernel_pointer(const struct hgd_kernel *kernel)
{
    return hgd_pointer(kernel->symbol.host.address) ?: (void *)kernel->handle;
}

static bool give_id(struct hgd_kernel *kernel)
{
    for (uint32_t n_tried = 1; n_tried < HGD_MAX_FUNCTIONS && !kernel->id; n_tried++) {
        last_id = last_id % (HGD_MAX_FUNCTIONS - 1) + 1;
        if (!HGD_RESERVE(by_id, id_capacity, (size_t)last_id + 1))
            return false;
        if (!by_id[last_id]) {
            by_id[last_id] = kernel;
            kernel->id = last_id;
        }
    }
    return kernel->id != 0;
}

static bool calls_malloc(const struct hgd_image *image, const struct hgd_kernel_info *info)
{
    for (size_t i = 0; i < info->n_variables; i++) {
        const char *name = image->segment.variables[info->variables[i]].name;
        if (name && strcmp(name, HGD_HEAP_VARIABLE) == 0)
            return true;
    }
    return false;
}

bool hgd_kernel_calls_malloc(const struct hgd_kernel *kernel, const struct hgd_gpu *gpu)
{
    return kernel->instances[gpu->id].calls_malloc;
}

hipError_t hgd_kernel_describe(struct hgd_kernel *kernel, const struct hgd_gpu *gpu,
                               const struct hgd_kernel_info **out)
{
    if (!kernel->instances && give_id(kernel))
        kernel->instances = calloc((size_t)hgd_gpu_count(), sizeof *kernel->instances);
    if (!kernel->instances)
        return hipErrorOutOfMemory;
    struct instance *instance = &kernel->instances[gpu->id];
    if (!instance->info) {
        const struct hgd_image *image;
        hipError_t err = hgd_code_image(kernel->symbol.code, gpu, &image);
        if (err)
            return err;
        instance->info = hgd_image_kernel(image, kernel->symbol.name);
        instance->calls_malloc = instance->info && calls_malloc(image, instance->info);
    }
    *out = instance->info;
    return instance->info ? hipSuccess : hipErrorInvalidDeviceFunction;
}

/* The worker says what memory it needs to serve a kernel that may print. */
static hipError_t look_up(const struct hgd_kernel *kernel, struct hgd_gpu *gpu, Hgd__Reply *reply)
{
    Hgd__GetFunction message = HGD__GET_FUNCTION__INIT;
    message.function = kernel->id;
    message.name = kernel->symbol.name;
    Hgd__Command command = HGD__COMMAND__INIT;
    command.kind_case = HGD__COMMAND__KIND_GET_FUNCTION;
    command.get_function = &message;
    message.print_buffer = hgd_device_printf_find(gpu);
    hipError_t err = hgd_loader_load(kernel->symbol.code, gpu, &message.module)
                         ?: hgd_command_call(&command, reply);
    if (err != hipErrorOutOfMemory || reply->n_bytes == 0 || message.print_buffer)
        return err;
    return hgd_device_printf_reserve(gpu, reply->n_bytes, &message.print_buffer)
               ?: hgd_command_call(&command, reply);
}

static hipError_t bind(struct hgd_kernel *kernel, struct hgd_gpu *gpu, struct instance *instance)
{
    struct hgd_code *code = kernel->symbol.code;
    Hgd__Reply reply = HGD__REPLY__INIT;
    hipError_t err = hgd_kernel_takes(instance->info, HGD_HOST_BUFFER_PRINTF)
                         ? hgd_buffered_printf_learn(code->instances[gpu->id].image)
                         : hipSuccess;
    err = err ?: look_up(kernel, gpu, &reply);
    if (err)
        return err;
    code->prints |= instance->info->n_host_buffers > 0;

    int version = 10 * gpu->presented.major + gpu->presented.minor;
    instance->is_loaded = true;
    instance->attributes = (struct hipFuncAttributes){
        .binaryVersion = version,
        .ptxVersion = version,
        .constSizeBytes = reply.n_constant_bytes,
        .localSizeBytes = reply.n_local_bytes,
        .sharedSizeBytes = reply.n_static_shared_bytes,
        .maxDynamicSharedSizeBytes = (int)reply.max_dynamic_shared_bytes,
        .maxThreadsPerBlock = (int)reply.max_threads,
        .numRegs = (int)reply.n_registers,
    };
    return hipSuccess;
}

hipError_t hgd_kernel_load(struct hgd_kernel *kernel, struct hgd_gpu *gpu,
                           const struct hipFuncAttributes **out)
{
    const struct hgd_kernel_info *info;
    hipError_t err = hgd_kernel_describe(kernel, gpu, &info);
    if (err)
        return err;
    struct instance *instance = &kernel->instances[gpu->id];
    *out = &instance->attributes;
    return instance->is_loaded ? hipSuccess : bind(kernel, gpu, instance);
}

hipError_t hgd_kernel_occupancy(struct hgd_kernel *kernel, struct hgd_gpu *gpu, uint32_t n_threads,
                                size_t n_shared_bytes, int *out)
{
    const struct hipFuncAttributes *limits;
    hipError_t err = hgd_kernel_load(kernel, gpu, &limits);
    if (err)
        return err;
    if (n_threads > (uint32_t)limits->maxThreadsPerBlock ||
        n_shared_bytes > (size_t)limits->maxDynamicSharedSizeBytes) {
        *out = 0;
        return hipSuccess;
    }

    __auto_type known = &kernel->instances[gpu->id].occupancy;
    if (known->n_threads != n_threads || known->n_shared_bytes != n_shared_bytes) {
        Hgd__GetOccupancy message = HGD__GET_OCCUPANCY__INIT;
        message.device = gpu->ordinal;
        message.function = kernel->id;
        message.n_threads = n_threads;
        message.n_shared_bytes = (uint32_t)n_shared_bytes;
        Hgd__Command command = HGD__COMMAND__INIT;
        command.kind_case = HGD__COMMAND__KIND_GET_OCCUPANCY;
        command.get_occupancy = &message;
        Hgd__Reply reply;
        err = hgd_command_call(&command, &reply);
        if (err)
            return err;
        *known = (__typeof__(*known)){ n_threads, message.n_shared_bytes, reply.n_blocks };
    }
    *out = (int)known->n_blocks;
    return hipSuccess;
}
