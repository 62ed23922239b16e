/* The CPU back end: kernels compiled for x86-64 run on the worker's own threads. */
#include "common/util.h"
#include "daemon/backends/cpu/device.h"
#include "daemon/backends/cpu/fault.h"
#include "daemon/backends/cpu/graph_exec.h"
#include "daemon/backends/cpu/memory.h"
#include "daemon/backends/cpu/module.h"
#include "daemon/backends/cpu/openblas.h"
#include "daemon/backends/cpu/queue.h"
#include "daemon/backends/cpu/thread_pool.h"

#include <string.h>

static hipError_t start(const struct hgd_backend_options *options, unsigned *n_devices,
                        struct hgd_reason *why)
{
    hipError_t err = hgd_cpu_devices_init(options, n_devices, why);
    if (err)
        return err;
    hgd_openblas_open();
    hgd_cpu_faults_catch();
    int failure = hgd_cpu_thread_pool_start();
    if (failure)
        return hgd_fail(why, hipErrorOutOfMemory, "no thread can be started: %s",
                        strerror(-failure));
    return hipSuccess;
}

const struct hgd_backend hgd_backend_cpu = {
    .name = "cpu",
    .wakes = true,
    .is_native = true,
    /* It follows NVIDIA's policy, with a slice that a busy machine's scheduling stays within. */
    .n_concurrent_processes = 1,
    .time_slice_ns = 20 * HGD_NS_PER_MS,
    .start = start,
    .describe = hgd_cpu_describe,
    .reaches = hgd_cpu_reaches,
    .open = hgd_cpu_open,
    .free_bytes = hgd_cpu_free_bytes,
    .set_stack = hgd_cpu_set_stack,
    .memory_create = hgd_cpu_memory_create,
    .memory_import = hgd_cpu_memory_import,
    .memory_destroy = hgd_cpu_memory_destroy,
    .memory_map = hgd_cpu_memory_map,
    .memory_unmap = hgd_cpu_memory_unmap,
    .memory_save = hgd_cpu_memory_save,
    .memory_load = hgd_cpu_memory_load,
    .plain_alloc = hgd_cpu_plain_alloc,
    .plain_free = hgd_cpu_plain_free,
    .host_register = hgd_cpu_host_register,
    .host_unregister = hgd_cpu_host_unregister,
    .module_load = hgd_cpu_module_load,
    .module_unload = hgd_cpu_module_unload,
    .function_get = hgd_cpu_function_get,
    .variable_get = hgd_cpu_variable_get,
    .occupancy = hgd_cpu_occupancy,
    .blas_load = hgd_openblas_status,
    .queue_new = hgd_cpu_queue_new,
    .masked_queue_new = hgd_cpu_masked_queue_new,
    .submit = hgd_cpu_submit,
    .signal = hgd_cpu_signal,
    .progress = hgd_cpu_progress,
    .kernels_ended = hgd_cpu_kernels_ended,
    .health = hgd_cpu_health,
    .timestamp = hgd_cpu_timestamp,
    .timestamp_take = hgd_cpu_timestamp_take,
    .graph_exec_new = hgd_cpu_graph_exec_new,
    .graph_exec_free = hgd_cpu_graph_exec_free,
    .graph_exec_update = hgd_cpu_graph_exec_update,
    .graph_exec_launch = hgd_cpu_graph_exec_launch,
};
