/* hipgraph_save. What only the library knows is copied out under the lock, and memory is then read
 * as a program would read it. */
#include "client/api/entry.h"
#include "client/api/error.h"
#include "client/device/gpu.h"
#include "client/graph/capture.h"
#include "client/graph/hip_graph.h"
#include "client/module/device_code.h"
#include "client/module/device_heap.h"
#include "client/module/kernel.h"
#include "client/module/loader.h"
#include "client/module/segment.h"
#include "client/module/symbol_table.h"
#include "client/module/variable.h"
#include "client/saved/heap_copy.h"
#include "client/saved/reachable_memory.h"
#include "client/saved/trial.h"
#include "client/stream/wait.h"
#include "common/code/container.h"
#include "common/log.h"
#include "graph/saved/file.h"
#include "graph/wire.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A variable's place, until its value has been written. */
struct variable {
    Hgd__SavedVariable *saved;
    struct hgd_range range;
    bool is_managed;
};

struct module {
    struct hgd_code *code; /* Only while the lock is held. */
    void *container;
    size_t n_bytes;
    struct variable *variables;
    size_t n_variables, capacity;
    /* Its data segment's variables, if a kernel of the graph takes that. */
    struct hgd_variable_info *places;
    size_t n_places;
    uint64_t n_data_bytes;
    bool has_constants;
};

struct save {
    struct hgd_reason why;
    hipgraph_buffer *buffers;
    size_t n_buffers;
    struct hgd_gpu *gpu; /* Of the kernels. */
    struct hgd_flat flat;
    struct module *modules;
    size_t module_capacity;
    uint32_t *functions; /* By a kernel's id: its index in the file plus one, or zero. */
    size_t function_capacity;
    uint64_t *used_variables; /* The addresses of those in data segments that its kernels use. */
    size_t n_used_variables, used_capacity;
    bool calls_malloc, loads_pointers, computes_pointers;
    uint64_t heap_address;
    struct hgd_heap_copy heap;
    struct hgd_reachable reach;
    struct hgd_file_writer writer;
    Hgd__SavedGraph *graph; /* It owns its parts, as if protobuf-c had unpacked it. */
};

static void *append(void *array, size_t *n, const ProtobufCMessageDescriptor *type)
{
    void ***elements = (void ***)array;
    /* There is room up to the next power of two. */
    if ((*n & (*n - 1)) == 0) {
        void **grown = (void **)reallocarray((void *)*elements, 2 * *n + 1, sizeof *grown);
        if (!grown)
            return NULL;
        *elements = grown;
    }
    void *element = malloc(type->sizeof_message);
    if (element) {
        protobuf_c_message_init(type, element);
        (*elements)[(*n)++] = element;
    }
    return element;
}

/* A new element of a repeated field, or NULL. */
#define APPEND(message, field, type)                                                               \
    append((void *)&(message)->field, &(message)->n_##field, &hgd__saved_##type##__descriptor)

static hipError_t note_variable(struct save *save, Hgd__SavedModule *saved, struct module *module,
                                struct hgd_symbol *symbol)
{
    struct variable variable;
    hipError_t err = hgd_loader_locate_variable(symbol, save->gpu, &variable.range);
    /* The compiler drops what no kernel uses. */
    if (err)
        return err == hipErrorNotFound ? hipSuccess : err;
    variable.is_managed = ((struct hgd_variable *)symbol)->managed != NULL;
    if (!HGD_RESERVE(module->variables, module->capacity, module->n_variables + 1) ||
        !(variable.saved = APPEND(saved, variables, variable)) ||
        !(variable.saved->name = strdup(symbol->name)))
        return hipErrorOutOfMemory;
    module->variables[module->n_variables++] = variable;
    return hipSuccess;
}

static hipError_t note_module(struct save *save, struct hgd_code *code, uint32_t *index)
{
    for (*index = 0; *index < save->graph->n_modules; ++*index)
        if (save->modules[*index].code == code)
            return hipSuccess;
    Hgd__SavedModule *saved;
    if (!HGD_RESERVE(save->modules, save->module_capacity, *index + 1) ||
        !(saved = APPEND(save->graph, modules, module)))
        return hipErrorOutOfMemory;
    struct module *module = &save->modules[*index];
    module->code = code;
    hipError_t err =
        hgd_code_copy(code, save->gpu, &module->container, &module->n_bytes, &save->why);
    const struct hgd_image *image = code->instances[save->gpu->id].image;
    /* No host code registers a loaded module's variables. */
    for (size_t i = 0; i < image->n_variable_names && code->handle && !err; i++)
        err = hgd_variable_named(code, image->variable_names[i]) ? hipSuccess : hipErrorOutOfMemory;
    struct hgd_symbol *symbol;
    if (image->has_variables)
        SLIST_FOREACH(symbol, &code->variables.all, link)
            err = err ?: note_variable(save, saved, module, symbol);
    return err;
}

static hipError_t note_segment(struct save *save, uint32_t index,
                               const struct hgd_segment_info *info)
{
    struct module *module = &save->modules[index];
    module->n_data_bytes = info->n_bytes;
    module->has_constants = info->n_constant_bytes > 0;
    if (!(module->places = calloc(info->n_variables + 1, sizeof *module->places)))
        return hipErrorOutOfMemory;
    for (size_t i = 0; i < info->n_variables; i++) {
        struct hgd_variable_info *place = &module->places[module->n_places++];
        *place = info->variables[i];
        if (!(place->name = strdup(place->name ?: "")))
            return hipErrorOutOfMemory;
    }
    return hgd_segment_get(module->code, save->gpu, &save->graph->modules[index]->data_address);
}

static hipError_t note_used_variables(struct save *save, uint32_t index,
                                      const struct hgd_kernel_info *kernel)
{
    const struct module *module = &save->modules[index];
    const struct hgd_segment_info *info = &module->code->instances[save->gpu->id].image->segment;
    hipError_t err = module->places ? hipSuccess : note_segment(save, index, info);
    if (!err && !HGD_RESERVE(save->used_variables, save->used_capacity,
                             save->n_used_variables + kernel->n_variables))
        err = hipErrorOutOfMemory;
    for (size_t i = 0; i < kernel->n_variables && !err; i++)
        save->used_variables[save->n_used_variables++] =
            save->graph->modules[index]->data_address +
            info->variables[kernel->variables[i]].offset;
    return err;
}

static hipError_t note_function(struct save *save, struct hgd_kernel *kernel)
{
    const struct hgd_kernel_info *info;
    hipError_t err = hgd_kernel_describe(kernel, save->gpu, &info);
    if (err)
        return err;
    Hgd__SavedFunction *saved = APPEND(save->graph, functions, function);
    if (!saved || !(saved->name = strdup(hgd_kernel_name(kernel))) ||
        !(saved->offsets = calloc(info->n_args + 1, sizeof *saved->offsets)) ||
        !(saved->sizes = calloc(info->n_args + 1, sizeof *saved->sizes)))
        return hipErrorOutOfMemory;
    saved->n_offsets = saved->n_sizes = info->n_args;
    for (size_t i = 0; i < info->n_args; i++) {
        saved->offsets[i] = info->args[i].offset;
        saved->sizes[i] = info->args[i].n_bytes;
    }
    save->loads_pointers |= info->pointer_source != HGD_POINTERS_GIVEN;
    save->computes_pointers |= info->pointer_source == HGD_POINTERS_COMPUTED;
    const struct hgd_image *image =
        ((struct hgd_symbol *)kernel)->code->instances[save->gpu->id].image;
    if (image->hides_variables)
        return hgd_fail(&save->why, hipErrorNotSupported, "the code of %s has %s", saved->name,
                        image->format == HGD_IMAGE_AMDGPU
                            ? "a static variable, which ROCm does not show"
                            : "variables that it does not list; rebuild it with this hipgraph-cc");
    save->calls_malloc |= hgd_kernel_calls_malloc(kernel, save->gpu);
    err = note_module(save, ((struct hgd_symbol *)kernel)->code, &saved->module);
    return err || !info->takes_segment ? err : note_used_variables(save, saved->module, info);
}

static hipError_t note_device(struct save *save, uint32_t device)
{
    save->gpu = save->gpu ?: hgd_gpu_from_ordinal(device);
    if (save->gpu->ordinal != device)
        return hgd_fail(&save->why, hipErrorNotSupported, "its kernels are on several devices");
    return hipSuccess;
}

static hipError_t lower_kernel(struct save *save, struct hgd_kernel_op *op)
{
    struct hgd_kernel *kernel = hgd_kernel_from_id(op->function);
    if (!kernel)
        return hgd_fail(&save->why, hipErrorInvalidDeviceFunction,
                        "the module of one of its kernels has been unloaded");
    if (!HGD_RESERVE(save->functions, save->function_capacity, (size_t)op->function + 1))
        return hipErrorOutOfMemory;
    uint32_t *known = &save->functions[op->function];
    hipError_t err = *known ? hipSuccess : note_function(save, kernel);
    *known = *known ?: (uint32_t)save->graph->n_functions;
    op->function = *known - 1;
    return err;
}

static hipError_t lower(struct hgd_node *node, void *arg, struct hgd_op *out)
{
    struct save *save = arg;
    const struct hgd_op *op = node->op;
    if (hgd_op_is_step(op))
        return hgd_fail(&save->why, hipErrorNotSupported, "it has %s, which needs this program",
                        hgd_op_noun(op));
    /* An allocation node's memory is simply there, for as long as the file is loaded. */
    *out = hgd_op_class(op) == HGD_CLASS_CLIENT ? (struct hgd_op){ .kind = HGD_OP_EMPTY } : *op;
    out->device = 0;
    save->loads_pointers |= op->kind == HGD_OP_BLAS && op->blas.flags & HGD_BLAS_ARRAYS;
    hipError_t err = hgd_op_computes(op) ? note_device(save, op->device) : hipSuccess;
    return err || op->kind != HGD_OP_KERNEL ? err : lower_kernel(save, &out->kernel);
}

static hipError_t note_graph(struct save *save, hipGraph_t handle)
{
    hipError_t err = hgd_capture_check_unsafe() ?: hgd_gpu_wait(NULL);
    if (err)
        return err;
    struct hgd_hip_graph *graph = hgd_hip_graph_get(handle);
    if (!graph || graph->is_capturing)
        return hgd_fail(&save->why, hipErrorInvalidValue, "%s",
                        graph ? "the graph is still being captured" : "that is not a graph");
    err = hgd_graph_flatten(&graph->base, lower, save, &save->flat);
    if (err == hipErrorInvalidValue && !*save->why.text)
        return hgd_fail(&save->why, err, "the graph has a cycle");
    if (!err && !(save->gpu ?: hgd_gpu_current())->places_memory)
        return hgd_fail(&save->why, hipErrorNotSupported,
                        "the device uses plain allocations, whose addresses cannot be had again");
    if (!err && save->calls_malloc)
        err = hgd_device_heap_reserve(save->gpu);
    save->heap_address = hgd_device_heap_find(save->gpu ?: hgd_gpu_current());
    return err ?: hgd_reachable_init(&save->reach, &save->why);
}

static bool keep_for_blas(uint64_t address, uint64_t n_bytes, void *reach)
{
    return hgd_reachable_keep(reach, address, n_bytes, "a BLAS call") == hipSuccess;
}

static hipError_t keep_for_op(struct save *save, const struct hgd_op *op)
{
    if (op->kind == HGD_OP_BLAS) {
        if (!hgd_blas_op_each_range(&op->blas, keep_for_blas, &save->reach))
            return hipErrorNotSupported;
        *save->why.text = '\0'; /* A batch may have been refused as a whole. */
    }
    struct hgd_accesses accesses = hgd_op_accesses(op);
    hipError_t err = hipSuccess;
    for (size_t i = 0; i < accesses.n && !err; i++)
        err = hgd_reachable_keep(&save->reach, accesses.at[i].span->address, accesses.at[i].n_bytes,
                                 hgd_op_noun(op));
    if (err || op->kind != HGD_OP_KERNEL)
        return err;
    const Hgd__SavedFunction *function = save->graph->functions[op->kernel.function];
    char user[256];
    snprintf(user, sizeof user, "an argument of %s", function->name);
    /* Not the hidden one. */
    size_t n_bytes = 0;
    for (size_t i = 0; i < function->n_offsets; i++)
        n_bytes = HGD_MAX(n_bytes, function->offsets[i] + function->sizes[i]);
    return hgd_reachable_scan(&save->reach, op->kernel.args, n_bytes, user);
}

static hipError_t note_buffer(struct save *save, size_t index)
{
    const hipgraph_buffer *buffer = &save->buffers[index];
    char user[256];
    snprintf(user, sizeof user, "buffer %zu ('%s')", index, buffer->name ?: "");
    hipError_t err = hgd_buffer_check(save->buffers, index + 1, &save->why)
                         ?: hgd_reachable_keep(&save->reach, hgd_address(buffer->address),
                                               buffer->n_bytes, user);
    if (err || !hgd_buffer_is_named(buffer))
        return err;
    Hgd__SavedBuffer *saved = APPEND(save->graph, buffers, buffer);
    if (!saved || !(saved->name = strdup(buffer->name)) ||
        !(saved->shape = calloc(buffer->rank, sizeof *saved->shape)))
        return hipErrorOutOfMemory;
    saved->roles = buffer->roles;
    saved->address = hgd_address(buffer->address);
    saved->n_bytes = buffer->n_bytes;
    saved->type = buffer->type;
    for (; saved->n_shape < buffer->rank; saved->n_shape++)
        saved->shape[saved->n_shape] = buffer->shape[saved->n_shape];
    return hipSuccess;
}

/* What memory holds leads further only if some kernel takes addresses from memory. */
static hipError_t scan_contents(struct save *save, const void *bytes, size_t n_bytes,
                                const char *user)
{
    return save->loads_pointers ? hgd_reachable_scan(&save->reach, bytes, n_bytes, user)
                                : hipSuccess;
}

/* On the device, a managed variable is a pointer to its storage. */
static hipError_t write_variable(struct save *save, const struct variable *variable)
{
    const struct hgd_range *range = &variable->range;
    size_t n_bytes = variable->is_managed ? sizeof range->address : range->n_bytes;
    void *value = malloc(n_bytes);
    if (!value)
        return hipErrorOutOfMemory;
    const void *from = variable->is_managed ? &range->address : hgd_pointer(range->address);
    char user[256];
    snprintf(user, sizeof user, "the variable %s", variable->saved->name);
    hipError_t err = hipMemcpy(value, from, n_bytes, hipMemcpyDefault)
                         ?: scan_contents(save, value, n_bytes, user);
    err = err ?: hgd_file_add(&save->writer, value, n_bytes, &variable->saved->value, &save->why);
    free(value);
    return err;
}

static hipError_t write_module(struct save *save, size_t index)
{
    const struct module *module = &save->modules[index];
    hipError_t err = hgd_file_add(&save->writer, module->container, module->n_bytes,
                                  &save->graph->modules[index]->code, &save->why);
    for (size_t i = 0; i < module->n_variables && !err; i++)
        err = write_variable(save, &module->variables[i]);
    return err;
}

static void blank_unsaved(const struct save *save, uint8_t *bytes, uint64_t address, size_t n_bytes)
{
    for (size_t i = 0; i < save->n_buffers; i++) {
        const hipgraph_buffer *buffer = &save->buffers[i];
        uint64_t start = HGD_MAX(address, hgd_address(buffer->address));
        uint64_t end = HGD_MIN(address + n_bytes, hgd_address(buffer->address) + buffer->n_bytes);
        if (buffer->roles & (HIPGRAPH_INPUT | HIPGRAPH_SCRATCH) && start < end)
            memset(bytes + (start - address), 0, end - start);
    }
}

/* Zeros at either end are left out. */
static hipError_t write_content(struct save *save, uint64_t address, const uint8_t *bytes,
                                size_t n_bytes)
{
    size_t first = 0;
    while (first < n_bytes && !bytes[first])
        first++;
    while (n_bytes > first && !bytes[n_bytes - 1])
        n_bytes--;
    if (first == n_bytes)
        return hipSuccess;
    Hgd__SavedContent *content = APPEND(save->graph, contents, content);
    if (!content)
        return hipErrorOutOfMemory;
    content->address = address + first;
    return hgd_file_add(&save->writer, bytes + first, n_bytes - first, &content->bytes, &save->why);
}

static hipError_t write_area(struct save *save, const struct hgd_range *range)
{
    /* A pointer may lie across the end of a piece. */
    const size_t max_read_bytes = HGD_MAX_CONTENT_BYTES + sizeof(uint64_t) - 1;
    uint8_t *bytes = malloc(HGD_MIN(range->n_bytes, max_read_bytes));
    char user[128];
    snprintf(user, sizeof user, "a pointer in the %" PRIu64 " bytes at %p", range->n_bytes,
             hgd_pointer(range->address));
    hipError_t err = bytes ? hipSuccess : hipErrorOutOfMemory;
    for (uint64_t at = 0; at < range->n_bytes && !err; at += HGD_MAX_CONTENT_BYTES) {
        uint64_t address = range->address + at;
        size_t n_bytes = HGD_MIN(range->n_bytes - at, max_read_bytes);
        err = hipMemcpy(bytes, hgd_pointer(address), n_bytes, hipMemcpyDefault);
        blank_unsaved(save, bytes, address, n_bytes);
        err = err ?: scan_contents(save, bytes, n_bytes, user);
        err = err ?: write_content(save, address, bytes, HGD_MIN(n_bytes, HGD_MAX_CONTENT_BYTES));
    }
    free(bytes);
    return err;
}

static hipError_t scan_block(struct save *save, const struct hgd_area *area)
{
    blank_unsaved(save, area->block, area->range.address, area->range.n_bytes);
    return scan_contents(save, area->block, area->range.n_bytes, "a pointer in the device heap");
}

static hipError_t write_heap(struct save *save)
{
    bool has_blocks = hgd_heap_copy_prune(&save->reach);
    if (!has_blocks && !save->calls_malloc)
        return hipSuccess;
    save->graph->heap_address = save->heap_address;
    save->graph->needs_data_segments |= has_blocks;
    hipError_t err = hipSuccess;
    for (size_t i = 0; i < save->heap.n_parts; i++) {
        const struct hgd_heap_part *part = &save->heap.parts[i];
        for (uint64_t at = 0; at < part->n_copied_bytes && !err; at += HGD_MAX_CONTENT_BYTES)
            err = write_content(save, part->range.address + at, part->bytes + at,
                                HGD_MIN(part->n_copied_bytes - at, HGD_MAX_CONTENT_BYTES));
    }
    return err;
}

static hipError_t note_places(struct save *save, size_t index)
{
    const struct module *module = &save->modules[index];
    Hgd__SavedModule *saved = save->graph->modules[index];
    if (module->has_constants)
        hgd_reachable_find(&save->reach, saved->data_address)->is_in_code = true;
    for (size_t i = 0; i < module->n_places; i++) {
        const struct hgd_variable_info *info = &module->places[i];
        const struct hgd_area *area =
            hgd_reachable_find(&save->reach, saved->data_address + info->offset);
        if (!area || !area->is_kept || info->n_bytes == 0)
            continue;
        Hgd__SavedPlace *place = APPEND(saved, places, place);
        if (!place || !(place->name = strdup(info->name)))
            return hipErrorOutOfMemory;
        place->address = area->range.address;
        place->n_bytes = area->range.n_bytes;
        save->graph->needs_data_segments |= !*info->name;
    }
    return hipSuccess;
}

/* Loaded, two mappings of the same memory would be two copies. */
static hipError_t check_mappings(struct save *save)
{
    void **handles = (void **)calloc(save->reach.n_kept + 1, sizeof *handles);
    hipError_t err = handles ? hipSuccess : hipErrorOutOfMemory;
    for (size_t n = 0, i = 0; i < save->reach.n_kept && !err; i++) {
        const struct hgd_area *area = save->reach.kept[i];
        hipMemGenericAllocationHandle_t handle = NULL;
        if (area->kind != HGD_ALLOCATION_VIRTUAL)
            continue;
        err = hipMemRetainAllocationHandle(&handle, hgd_pointer(area->range.address))
                  ?: hipMemRelease(handle);
        for (size_t other = 0; other < n && !err; other++)
            if (handles[other] == handle)
                err = hgd_fail(&save->why, hipErrorNotSupported,
                               "the memory at %p is mapped at two addresses",
                               hgd_pointer(area->range.address));
        handles[n++] = handle;
    }
    free((void *)handles);
    return err;
}

static int compare_ranges(const void *a, const void *b)
{
    const struct hgd_range *left = a, *right = b;
    return (left->address > right->address) - (left->address < right->address);
}

/* All that has to be at its address, in ascending order. The caller frees it. */
static struct hgd_range *list_ranges(const struct save *save, size_t *n_ranges)
{
    const Hgd__SavedGraph *graph = save->graph;
    struct hgd_range *ranges =
        calloc(save->reach.n_kept + graph->n_modules + save->heap.n_parts + 1, sizeof *ranges);
    if (!ranges)
        return NULL;
    size_t n = 0;
    for (size_t i = 0; i < save->reach.n_kept; i++)
        ranges[n++] = save->reach.kept[i]->range;
    for (size_t i = 0; i < graph->n_modules; i++)
        if (graph->modules[i]->data_address)
            ranges[n++] = (struct hgd_range){ graph->modules[i]->data_address,
                                              save->modules[i].n_data_bytes };
    for (size_t i = 0; i < save->heap.n_parts && graph->heap_address; i++)
        ranges[n++] = save->heap.parts[i].range;
    qsort(ranges, n, sizeof *ranges, compare_ranges);
    *n_ranges = n;
    return ranges;
}

static hipError_t note_segments(struct save *save)
{
    size_t n_ranges = 0;
    struct hgd_range *ranges = list_ranges(save, &n_ranges);
    hipError_t err = ranges ? hipSuccess : hipErrorOutOfMemory;
    Hgd__SavedSegment *last = NULL;
    for (size_t i = 0; ranges && i < n_ranges; i++) {
        uint64_t start = ranges[i].address / HGD_GRAIN * HGD_GRAIN;
        uint64_t end = hgd_align_up(ranges[i].address + ranges[i].n_bytes, HGD_GRAIN);
        if (!last || start > last->address + last->n_bytes) {
            if (!(last = APPEND(save->graph, segments, segment))) {
                err = hipErrorOutOfMemory;
                break;
            }
            last->address = start;
        }
        last->n_bytes = HGD_MAX(last->n_bytes, end - last->address);
    }
    free(ranges);
    return err;
}

static hipError_t write_description(struct save *save)
{
    Hgd__SavedGraph whole = *save->graph;
    whole.n_nodes = save->flat.n_nodes;
    whole.nodes = hgd_flat_to_wire(&save->flat, NULL, whole.n_nodes);
    hipError_t err = whole.nodes || whole.n_nodes == 0
                         ? hgd_file_end(&save->writer, &whole, &save->why)
                         : hipErrorOutOfMemory;
    free((void *)whole.nodes);
    return err;
}

static hipError_t write_all(struct save *save, const char *path, unsigned flags)
{
    save->reach.follows_tags = save->computes_pointers;
    hipError_t err = hgd_heap_copy_init(&save->heap, save->heap_address, &save->reach);
    for (size_t i = 0; i < save->n_used_variables && !err; i++)
        hgd_reachable_keep_variable(&save->reach, save->used_variables[i]);
    for (size_t i = 0; i < save->n_buffers && !err; i++)
        err = note_buffer(save, i);
    for (size_t i = 0; i < save->flat.n_nodes && !err; i++)
        err = keep_for_op(save, &save->flat.nodes[i].op);
    if (!err && flags & HIPGRAPH_SAVE_ALL)
        hgd_reachable_keep_all(&save->reach);
    err = err ?: hgd_file_begin(&save->writer, path, &save->why);
    for (size_t i = 0; i < save->graph->n_modules && !err; i++)
        err = write_module(save, i);
    /* The list grows as its members are read. */
    for (size_t i = 0; i < save->reach.n_kept && !err; i++) {
        const struct hgd_area *area = save->reach.kept[i];
        if (area->has_contents)
            err = area->block ? scan_block(save, area) : write_area(save, &area->range);
    }
    for (size_t i = 0; i < save->reach.n_kept; i++)
        save->graph->needs_data_segments |=
            save->reach.kept[i]->is_in_segment && save->reach.kept[i]->is_pointed_to;
    for (size_t i = 0; i < save->graph->n_modules && !err; i++)
        err = note_places(save, i);
    err = err ?: write_heap(save);
    return err ?: check_mappings(save) ?: note_segments(save) ?: write_description(save);
}

static void save_fini(struct save *save)
{
    for (size_t i = 0; i < save->module_capacity; i++) {
        free(save->modules[i].container);
        free(save->modules[i].variables);
        for (size_t j = 0; j < save->modules[i].n_places; j++)
            free(save->modules[i].places[j].name);
        free(save->modules[i].places);
    }
    free(save->used_variables);
    hgd_heap_copy_fini(&save->heap);
    free(save->modules);
    free(save->functions);
    free(save->buffers);
    hgd_flat_fini(&save->flat);
    hgd_reachable_fini(&save->reach);
    hgd_atomic_file_fini(&save->writer.draft);
    hgd__saved_graph__free_unpacked(save->graph, NULL);
}

static hipError_t save_init(struct save *save, const hipgraph_buffer *buffers, size_t n_buffers)
{
    if (n_buffers > HGD_MAX_BUFFERS)
        return hgd_fail(&save->why, hipErrorInvalidValue, "more than %d buffers are listed",
                        HGD_MAX_BUFFERS);
    save->buffers = calloc(n_buffers + 1, sizeof *buffers);
    save->graph = save->buffers ? malloc(sizeof *save->graph) : NULL;
    if (!save->graph)
        return hipErrorOutOfMemory;
    hgd__saved_graph__init(save->graph);
    for (; save->n_buffers < n_buffers; save->n_buffers++)
        save->buffers[save->n_buffers] = buffers[save->n_buffers];
    return hipSuccess;
}

/* HGD_API may call it again. */
static hipError_t start_afresh(struct save *save, hipGraph_t graph, const hipgraph_buffer *buffers,
                               size_t n_buffers)
{
    save_fini(save);
    *save = (struct save){ 0 };
    return save_init(save, buffers, n_buffers) ?: note_graph(save, graph);
}

hipError_t hipgraph_save(hipGraph_t graph, const char *path, const hipgraph_buffer *buffers,
                         size_t n_buffers, unsigned flags)
{
    if (!path || (n_buffers > 0 && !buffers) ||
        flags & ~(HIPGRAPH_SAVE_ALL | HIPGRAPH_SAVE_UNTRIED))
        return hgd_api_return(hipErrorInvalidValue);
    struct save save = { 0 };
    hipError_t err = HGD_API(start_afresh(&save, graph, buffers, n_buffers));
    err = err ?: write_all(&save, path, flags);
    if (!err && save.gpu && !flags)
        err = hgd_trial_run(save.writer.draft.temporary, save.gpu->id, &save.reach, &save.why);
    err = err ?: hgd_file_publish(&save.writer, &save.why);
    if (err)
        hgd_log("cannot save %s: %s", path,
                *save.why.text ? save.why.text : hipGetErrorString(err));
    save_fini(&save);
    return hgd_api_return(err);
}
