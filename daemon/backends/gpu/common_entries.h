/* The entries of hgd_backend that ROCm and CUDA share. backend.h says what each does, and which
 * thread may call it. */
#pragma once

#include "daemon/backends/gpu/device.h"
#include "daemon/backends/gpu/graph_exec.h"
#include "daemon/backends/gpu/memory.h"
#include "daemon/backends/gpu/module.h"
#include "daemon/backends/gpu/queue.h"
#include "daemon/backends/gpu/swap_copy.h"

#define HGD_GPU_ENTRIES                                                                            \
    .stalls = true, .reaches = hgd_gpu_reaches, .open = hgd_gpu_open,                              \
    .free_bytes = hgd_gpu_free_bytes, .set_stack = hgd_gpu_set_stack,                              \
    .kernels_ended = hgd_gpu_kernels_ended, .memory_create = hgd_gpu_memory_create,                \
    .memory_clear = hgd_gpu_memory_clear, .memory_import = hgd_gpu_memory_import,                  \
    .memory_destroy = hgd_gpu_memory_destroy, .memory_map = hgd_gpu_memory_map,                    \
    .memory_unmap = hgd_gpu_memory_unmap, .memory_share = hgd_gpu_memory_share,                    \
    .memory_save = hgd_gpu_memory_save, .memory_load = hgd_gpu_memory_load,                        \
    .plain_alloc = hgd_gpu_plain_alloc, .plain_free = hgd_gpu_plain_free,                          \
    .host_register = hgd_gpu_host_register, .host_unregister = hgd_gpu_host_unregister,            \
    .module_load = hgd_gpu_module_load, .module_unload = hgd_gpu_module_unload,                    \
    .function_get = hgd_gpu_function_get, .variable_get = hgd_gpu_variable_get,                    \
    .occupancy = hgd_gpu_occupancy, .queue_new = hgd_gpu_queue_new,                                \
    .masked_queue_new = hgd_gpu_masked_queue_new, .submit = hgd_gpu_submit,                        \
    .signal = hgd_gpu_signal, .progress = hgd_gpu_progress, .health = hgd_gpu_health,              \
    .timestamp = hgd_gpu_timestamp, .timestamp_take = hgd_gpu_timestamp_take,                      \
    .graph_exec_new = hgd_gpu_graph_exec_new, .graph_exec_free = hgd_gpu_graph_exec_free,          \
    .graph_exec_update = hgd_gpu_graph_exec_update, .graph_exec_launch = hgd_gpu_graph_exec_launch
