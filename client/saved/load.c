#include "client/saved/load.h"

#include "client/api/entry.h"
#include "client/connection/handshake.h"
#include "client/core/handle.h"
#include "client/device/gpu.h"
#include "client/graph/hip_graph.h"
#include "client/graph/node_kind.h"
#include "client/graph/node_params.h"
#include "client/memory/allocation.h"
#include "client/memory/daemon_region.h"
#include "client/module/device_heap.h"
#include "client/module/kernel_op.h"
#include "client/module/segment.h"
#include "common/code/container.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

struct load {
    const struct hgd_file *file;
    struct hgd_reason *why;
    struct hgd_gpu *gpu;
    hipModule_t *modules;
    hipFunction_t *functions;
    hipGraph_t graph;
    hipGraphNode_t *nodes;
};

/* Runs of segments, which are cut at every gap wider than `max_gap`. Returns how many there are. */
static size_t cover(const Hgd__SavedGraph *graph, uint64_t max_gap,
                    struct hgd_range out[static HGD_MAX_WANTED])
{
    size_t n = 0;
    uint64_t end = 0;
    for (size_t i = 0; i < graph->n_segments; i++) {
        const Hgd__SavedSegment *segment = graph->segments[i];
        if (n == 0 || segment->address - end > max_gap) {
            if (n == HGD_MAX_WANTED)
                return n + 1;
            out[n++].address = segment->address;
        }
        end = segment->address + segment->n_bytes;
        out[n - 1].n_bytes = end - out[n - 1].address;
    }
    return n;
}

static hipError_t want_addresses(const struct load *load)
{
    static struct hgd_range ranges[HGD_MAX_WANTED];
    size_t n;
    for (uint64_t max_gap = HGD_GRAIN / 2;
         (n = cover(load->file->graph, max_gap, ranges)) > HGD_MAX_WANTED;)
        max_gap *= 2;
    for (size_t i = 0; i < n; i++) {
        void *place = hgd_pointer(ranges[i].address);
        if (mmap(place, ranges[i].n_bytes, PROT_NONE,
                 MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED_NOREPLACE, -1, 0) != place)
            return hgd_fail(load->why, hipErrorMapFailed, "its addresses at %p cannot be had: %s",
                            place, strerror(errno));
    }
    hgd_handshake_want_addresses(ranges, n);
    return hipSuccess;
}

static hipError_t choose_gpu(struct load *load, int device)
{
    load->gpu = hgd_gpu_get(device);
    if (!load->gpu)
        return hgd_fail(load->why, hipErrorInvalidDevice, "there is no device %d", device);
    if (!load->gpu->places_memory)
        return hgd_fail(
            load->why, hipErrorNotSupported,
            "the device uses plain allocations, so it cannot give the file's addresses");
    hgd_gpu_set_current(load->gpu);
    return hipSuccess;
}

static hipError_t check_function(const struct load *load, const Hgd__SavedFunction *function,
                                 const struct hgd_image *image)
{
    const struct hgd_kernel_info *info = hgd_image_kernel(image, function->name);
    bool is_same = info && info->n_args == function->n_sizes;
    for (size_t i = 0; is_same && i < function->n_sizes; i++)
        is_same = info->args[i].n_bytes == function->sizes[i];
    if (is_same)
        return hipSuccess;
    return hgd_fail(load->why, hipErrorInvalidDeviceFunction, "its code for %s %s %s",
                    load->gpu->props.gcnArchName,
                    info ? "takes other arguments in the kernel" : "lacks the kernel",
                    function->name);
}

/* Sends nothing. */
static hipError_t open_module(struct load *load, size_t index)
{
    const Hgd__SavedGraph *graph = load->file->graph;
    const Hgd__Blob *blob = graph->modules[index]->code;
    void *code;
    struct hgd_image *image = NULL;
    hipError_t err =
        hgd_file_read(load->file, blob, &code, load->why)
            ?: hgd_image_open(code, blob->n_bytes, load->gpu->props.gcnArchName, &image, load->why);
    /* That has also shown that the code ends within the blob. */
    err = err ?: hipModuleLoadData(&load->modules[index], code);
    for (size_t i = 0; i < graph->n_functions && !err; i++)
        if (graph->functions[i]->module == index)
            err = check_function(load, graph->functions[i], image)
                      ?: hipModuleGetFunction(&load->functions[i], load->modules[index],
                                              graph->functions[i]->name);
    hgd_image_free(image);
    free(code);
    return err;
}

static hipError_t map_segment(const struct load *load, const Hgd__SavedSegment *segment)
{
    struct hgd_allocation *allocation = malloc(sizeof *allocation);
    if (!allocation)
        return hipErrorOutOfMemory;
    *allocation = (struct hgd_allocation){ .range = { segment->address, segment->n_bytes },
                                           .kind = HGD_ALLOCATION_DEVICE,
                                           .gpu = load->gpu };
    struct hgd_region region;
    hipError_t err = hgd_region_create(load->gpu, segment->n_bytes, false, &region)
                         ?: hgd_region_map(&region, segment->address, segment->n_bytes);
    err = err ?: hgd_allocation_add(allocation);
    if (err)
        free(allocation);
    return err;
}

static hipError_t upload(const struct load *load, const Hgd__Blob *blob, void *to)
{
    void *bytes;
    hipError_t err = hgd_file_read(load->file, blob, &bytes, load->why)
                         ?: hipMemcpyAsync(to, bytes, blob->n_bytes, hipMemcpyHostToDevice, NULL);
    free(bytes);
    return err;
}

/* `*out` is NULL if the code lacks it: the compiler drops what no kernel uses. */
static hipError_t find_variable(const struct load *load, hipModule_t module, const char *name,
                                uint64_t n_saved_bytes, void **out)
{
    size_t n_bytes;
    *out = NULL;
    hipError_t err = hipModuleGetGlobal(out, &n_bytes, module, name);
    if (err)
        return err == hipErrorNotFound ? hipSuccess : err;
    if (n_bytes != n_saved_bytes)
        return hgd_fail(load->why, hipErrorInvalidSymbol, "the variable %s has another size on %s",
                        name, load->gpu->props.gcnArchName);
    return hipSuccess;
}

/* For variables that are not where they were when they were saved. */
static hipError_t set_variables(const struct load *load, size_t index)
{
    const Hgd__SavedModule *module = load->file->graph->modules[index];
    hipError_t err = hipSuccess;
    void *to;
    for (size_t i = 0; i < module->n_variables && !err; i++) {
        const Hgd__SavedVariable *saved = module->variables[i];
        err = find_variable(load, load->modules[index], saved->name, saved->value->n_bytes, &to);
        if (!err && to)
            err = upload(load, saved->value, to);
    }
    for (size_t i = 0;
         i < module->n_places && hgd_target_is_amd(load->gpu->props.gcnArchName) && !err; i++) {
        const Hgd__SavedPlace *saved = module->places[i];
        err = find_variable(load, load->modules[index], saved->name, saved->n_bytes, &to);
        if (!err && to)
            err = hipMemcpyAsync(to, hgd_pointer(saved->address), saved->n_bytes, hipMemcpyDefault,
                                 NULL);
    }
    return err;
}

static hipError_t adopt_segment(const struct load *load, size_t index)
{
    const Hgd__SavedGraph *graph = load->file->graph;
    uint64_t address = graph->modules[index]->data_address;
    struct hgd_code *code = hgd_handle_get(HGD_HANDLE_MODULE, load->modules[index]);
    const struct hgd_image *image;
    code->is_restored = true;
    hipError_t err = hgd_code_image(code, load->gpu, &image);
    if (err || !address || hgd_target_is_amd(load->gpu->props.gcnArchName))
        return err;
    if (image->segment.n_bytes == 0 || address % image->segment.alignment != 0 ||
        !hgd_file_maps(load->file, address, image->segment.n_bytes))
        return hgd_fail(load->why, hipErrorInvalidImage, "its variables are not valid");
    return hgd_segment_create(code, load->gpu, address);
}

static hipError_t map_memory(const struct load *load)
{
    const Hgd__SavedGraph *graph = load->file->graph;
    if (graph->needs_data_segments && hgd_target_is_amd(load->gpu->props.gcnArchName))
        return hgd_fail(load->why, hipErrorNotSupported,
                        "it holds a static, a block of the heap, or the address of a variable or "
                        "function, which ROCm places for itself");
    hipError_t err =
        graph->heap_address ? hgd_device_heap_adopt(load->gpu, graph->heap_address) : hipSuccess;
    for (size_t i = 0; i < graph->n_segments && !err; i++)
        err = map_segment(load, graph->segments[i]);
    for (size_t i = 0; i < graph->n_modules && !err; i++)
        err = adopt_segment(load, i);
    return err;
}

static hipError_t fill_memory(const struct load *load, void (*report)(uint64_t, uint64_t))
{
    const Hgd__SavedGraph *graph = load->file->graph;
    hipError_t err = hipSuccess;
    /* The contents leave out zeros, and these have their initial values so far. */
    for (size_t i = 0; i < graph->n_modules; i++)
        for (size_t v = 0; v < graph->modules[i]->n_places && !err; v++) {
            const Hgd__SavedPlace *place = graph->modules[i]->places[v];
            err = hipMemsetAsync(hgd_pointer(place->address), 0, place->n_bytes, NULL);
        }
    for (size_t i = 0; i < graph->n_contents && !err; i++) {
        const Hgd__Blob *blob = graph->contents[i]->bytes;
        err = upload(load, blob, hgd_pointer(graph->contents[i]->address));
        if (!err)
            report(blob->offset + blob->n_bytes, load->file->header.description_offset);
    }
    for (size_t i = 0; i < graph->n_modules && !err; i++)
        err = set_variables(load, i);
    return err;
}

/* Packs the arguments as this device's code has them. */
static hipError_t adapt_kernel(const struct load *load, const struct hgd_kernel_op *saved,
                               struct hgd_op *out)
{
    const Hgd__SavedFunction *function = load->file->graph->functions[saved->function];
    void **args = (void **)calloc(function->n_offsets + 1, sizeof *args);
    if (!args)
        return hipErrorOutOfMemory;
    for (size_t i = 0; i < function->n_offsets; i++)
        args[i] = hgd_pointer(hgd_address(saved->args) + function->offsets[i]);
    hipKernelNodeParams params = {
        .func = load->functions[saved->function],
        .gridDim = { saved->grid[0], saved->grid[1], saved->grid[2] },
        .blockDim = { saved->block[0], saved->block[1], saved->block[2] },
        .sharedMemBytes = saved->n_shared_bytes,
        .kernelParams = args,
    };
    hipError_t err = hgd_kernel_op_from_params(&params, load->gpu, out);
    free((void *)args);
    out->kernel.cooperative = saved->cooperative;
    memcpy(out->kernel.trim, saved->trim, sizeof saved->trim);
    err = err ?: hgd_kernel_op_fits(&out->kernel, &load->gpu->props);
    err = err ?: hgd_kernel_op_prepare(&out->kernel, load->gpu);
    if (!err)
        return hipSuccess;
    return hgd_fail(load->why, err, "the device cannot launch %s as it was saved: %s",
                    function->name, hipGetErrorString(err));
}

static hipError_t add_node(struct load *load, size_t index)
{
    const struct hgd_flat *flat = &load->file->flat;
    const struct hgd_flat_node *saved = &flat->nodes[index];
    hipGraphNode_t *deps = (hipGraphNode_t *)calloc(saved->n_deps + 1, sizeof *deps);
    if (!deps)
        return hipErrorOutOfMemory;
    for (size_t i = 0; i < saved->n_deps; i++)
        deps[i] = load->nodes[hgd_flat_deps(flat, index)[i]];

    struct hgd_op op = saved->op;
    op.device = load->gpu->ordinal;
    struct hgd_params *params = NULL;
    struct hgd_hip_node *node;
    hipError_t err =
        op.kind == HGD_OP_KERNEL ? adapt_kernel(load, &saved->op.kernel, &op) : hipSuccess;
    if (op.kind == HGD_OP_BLAS && (err = hgd_op_prepare(&op)))
        err =
            hgd_fail(load->why, err, "it has a BLAS call, and the daemon has no library for that");
    err = err ?: hgd_params_from_op(&op, &params);
    err = err
              ?: hgd_hip_graph_add(hgd_hip_graph_get(load->graph), params, deps, saved->n_deps,
                                   &node);
    if (!err)
        load->nodes[index] = node->handle;
    hgd_params_unref(params);
    free((void *)deps);
    return err;
}

hipError_t hgd_saved_load(const struct hgd_file *file, int device,
                          void (*report)(uint64_t n_done_bytes, uint64_t n_bytes),
                          hipGraphExec_t *out, struct hgd_reason *why)
{
    const Hgd__SavedGraph *graph = file->graph;
    struct load load = {
        .file = file,
        .why = why,
        .modules = (hipModule_t *)calloc(graph->n_modules + 1, sizeof *load.modules),
        .functions = (hipFunction_t *)calloc(graph->n_functions + 1, sizeof *load.functions),
        .nodes = (hipGraphNode_t *)calloc(graph->n_nodes + 1, sizeof *load.nodes),
    };
    hipError_t err =
        load.modules && load.functions && load.nodes ? want_addresses(&load) : hipErrorOutOfMemory;
    err = err ?: HGD_API(choose_gpu(&load, device)) ?: hipGraphCreate(&load.graph, 0);
    /* Whether the device can run it is known before any of its memory is sent. */
    for (size_t i = 0; i < graph->n_modules && !err; i++)
        err = open_module(&load, i);
    err = err ?: HGD_API(map_memory(&load));
    for (size_t i = 0; i < graph->n_nodes && !err; i++)
        err = HGD_API(add_node(&load, i));
    err = err ?: fill_memory(&load, report);
    err = err ?: hipGraphInstantiate(out, load.graph, NULL, NULL, 0) ?: hipDeviceSynchronize();
    if (load.graph)
        (void)hipGraphDestroy(load.graph);
    free((void *)load.modules);
    free((void *)load.functions);
    free((void *)load.nodes);
    return err;
}
