#include "client/graph/node_kind.h"

#include "client/copy/copy_op.h"
#include "client/core/unsupported.h"
#include "client/device/gpu.h"
#include "client/event/event.h"
#include "client/graph/copy_node.h"
#include "client/graph/dot_output.h"
#include "client/graph/graph_memory.h"
#include "client/graph/hip_graph.h"
#include "client/graph/node_form.h"
#include "client/graph/node_params.h"
#include "client/memory/allocation.h"
#include "client/module/kernel.h"
#include "client/module/kernel_op.h"
#include "common/util.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static hipError_t needs_only_op(struct hgd_params *draft)
{
    (void)draft;
    return hipSuccess;
}

static hipError_t read_kernel(const struct hgd_form_input *input, struct hgd_params *draft)
{
    const hipKernelNodeParams *kernel = input->given;
    if (!kernel->func)
        return hipErrorInvalidValue;
    return hgd_kernel_op_from_params(kernel, input->gpu, &draft->op);
}

static void describe_kernel(const struct hgd_params *params, void *out)
{
    const struct hgd_kernel_op *op = &params->op.kernel;
    const struct hgd_kernel *kernel = hgd_kernel_from_id(op->function);
    *(hipKernelNodeParams *)out = (hipKernelNodeParams){
        .func = kernel ? hgd_kernel_pointer(kernel) : NULL,
        .gridDim = { op->grid[0], op->grid[1], op->grid[2] },
        .blockDim = { op->block[0], op->block[1], op->block[2] },
        .sharedMemBytes = op->n_shared_bytes,
    };
}

static hipError_t kernel_from_op(struct hgd_params *draft)
{
    draft->attributes.cooperative = draft->op.kernel.cooperative;
    return hipSuccess;
}

/* Inside a quoted string. A kernel's name comes from a file, so it may hold anything. */
static void print_escaped(FILE *file, const char *text)
{
    for (; *text; text++) {
        if (*text == '"' || *text == '\\')
            fprintf(file, "\\%c", *text);
        else if (*text == '&')
            fputs("&amp;", file);
        else
            fputc(*text >= ' ' && *text <= '~' ? *text : '?', file);
    }
}

static void label_kernel(const struct hgd_dot_output *dot, const struct hgd_params *params)
{
    const struct hgd_kernel_op *op = &params->op.kernel;
    const struct hgd_kernel *kernel = hgd_kernel_from_id(op->function);
    fputs("\\n", dot->file);
    print_escaped(dot->file, kernel ? hgd_kernel_name(kernel) : "(unloaded)");
    if (hgd_dot_shows(dot, hipGraphDebugDotFlagsKernelNodeParams))
        fprintf(dot->file, "\\n<<<(%u,%u,%u),(%u,%u,%u),%u>>>", op->grid[0], op->grid[1],
                op->grid[2], op->block[0], op->block[1], op->block[2], op->n_shared_bytes);
    const hipAccessPolicyWindow *window = &params->attributes.window;
    if (hgd_dot_shows(dot, hipGraphDebugDotFlagsKernelNodeAttributes))
        fprintf(dot->file, "\\ncooperative %d, priority %d\\naccess window of %zu bytes at %p",
                params->attributes.cooperative, params->attributes.priority, window->num_bytes,
                window->base_ptr);
}

static hipGraphExecUpdateResult check_kernel_update(const struct hgd_params *old,
                                                    const struct hgd_params *new)
{
    return old->op.device == new->op.device ? hipGraphExecUpdateSuccess
                                            : hipGraphExecUpdateErrorUnsupportedFunctionChange;
}

static hipError_t copy_from_op(struct hgd_params *draft)
{
    draft->copy.kind = hipMemcpyDefault;
    return hipSuccess;
}

static hipError_t read_fill(const struct hgd_form_input *input, struct hgd_params *draft)
{
    memcpy(&draft->fill, input->given, sizeof draft->fill);
    if (draft->fill.width == 0 || draft->fill.height == 0)
        return hipErrorInvalidValue;
    return hgd_fill_op_from_params(input->given, input->gpu, &draft->op);
}

static hipError_t read_fill_driver(const struct hgd_form_input *input, struct hgd_params *draft)
{
    const struct {
        void *dst;
        size_t pitch;
        unsigned value, elementSize;
        size_t width, height;
    } *given = input->given;
    hipMemsetParams fill = {
        .dst = given->dst,
        .elementSize = given->elementSize,
        .height = given->height,
        .pitch = given->pitch,
        .value = given->value,
        .width = given->width,
    };
    return read_fill(&(struct hgd_form_input){ &fill, input->gpu, input->graph }, draft);
}

static void describe_fill(const struct hgd_params *params, void *out)
{
    memcpy(out, &params->fill, sizeof params->fill);
}

/* A fill node has no depth, so slices read back as further rows. */
static hipError_t fill_from_op(struct hgd_params *draft)
{
    const struct hgd_fill_op *fill = &draft->op.fill;
    draft->fill = (hipMemsetParams){
        .dst = hgd_pointer(fill->dst.address),
        .elementSize = fill->element_size,
        .height = fill->height * fill->depth,
        .pitch = fill->dst.pitch,
        .value = fill->value,
        .width = fill->width,
    };
    return hipSuccess;
}

static void label_fill(const struct hgd_dot_output *dot, const struct hgd_params *params)
{
    const hipMemsetParams *fill = &params->fill;
    fprintf(dot->file, "\\n%#x, %zu bytes", fill->value,
            fill->width * fill->elementSize * fill->height);
    if (hgd_dot_shows(dot, hipGraphDebugDotFlagsMemsetNodeParams))
        fprintf(dot->file, "\\n%zu x %zu elements of %u bytes\\nat %p, pitch %zu", fill->width,
                fill->height, fill->elementSize, fill->dst, fill->pitch);
}

static bool may_resize(const hipMemsetParams *from, const hipMemsetParams *to)
{
    return to->height == 1 || (to->height == from->height &&
                               to->width * to->elementSize == from->width * from->elementSize);
}

static bool fill_may_become(const struct hgd_params *old, const struct hgd_params *new)
{
    return hgd_spans_share_device(&old->op.fill.dst, &new->op.fill.dst) &&
           may_resize(&old->fill, &new->fill);
}

static void label_blas(const struct hgd_dot_output *dot, const struct hgd_params *params)
{
    char label[HGD_BLAS_LABEL_BYTES];
    hgd_blas_op_label(&params->op.blas, label);
    fprintf(dot->file, "\\n%s", label);
}

static hipError_t read_host(const struct hgd_form_input *input, struct hgd_params *draft)
{
    draft->op.kind = HGD_OP_HOST;
    draft->host = *(const hipHostNodeParams *)input->given;
    return draft->host.fn ? hipSuccess : hipErrorInvalidValue;
}

static void describe_host(const struct hgd_params *params, void *out)
{
    *(hipHostNodeParams *)out = params->host;
}

static void label_host(const struct hgd_dot_output *dot, const struct hgd_params *params)
{
    if (hgd_dot_shows(dot, hipGraphDebugDotFlagsHostNodeParams))
        fprintf(dot->file, "\\n%p(%p)", (void *)params->host.fn, params->host.userData);
}

static bool same_host(const struct hgd_params *a, const struct hgd_params *b)
{
    return a->host.fn == b->host.fn && a->host.userData == b->host.userData;
}

static hipError_t read_child(const struct hgd_form_input *input, struct hgd_params *draft)
{
    struct hgd_hip_graph *child = hgd_hip_graph_get(*(const hipGraph_t *)input->given);
    return child ? hgd_hip_graph_as_child(child, input->graph, draft) : hipErrorInvalidValue;
}

static void describe_child(const struct hgd_params *params, void *out)
{
    *(hipGraph_t *)out = hgd_hip_graph_of(params->op.child)->handle;
}

static void label_child(const struct hgd_dot_output *dot, const struct hgd_params *params)
{
    fprintf(dot->file, "\\ngraph %p", (void *)hgd_hip_graph_of(params->op.child)->handle);
}

static void release_event(const struct hgd_params *params)
{
    hgd_event_unref(params->event);
}

static hipError_t take_event(struct hgd_event *event, struct hgd_params *draft)
{
    if (!event)
        return hipErrorInvalidValue;
    if (event->ipc)
        return HGD_UNSUPPORTED("an interprocess event in a graph");
    draft->op = hgd_event_op(event, draft->node_kind);
    draft->event = event;
    draft->release = release_event;
    hgd_event_ref(event);
    return hipSuccess;
}

static hipError_t read_event(const struct hgd_form_input *input, struct hgd_params *draft)
{
    return take_event(hgd_event_get(*(const hipEvent_t *)input->given), draft);
}

static void describe_event(const struct hgd_params *params, void *out)
{
    *(hipEvent_t *)out = params->event->handle;
}

static hipError_t event_from_op(struct hgd_params *draft)
{
    return take_event(hgd_event_from_slot(draft->op.event.slot), draft);
}

static void label_event(const struct hgd_dot_output *dot, const struct hgd_params *params)
{
    if (hgd_dot_shows(dot, hipGraphDebugDotFlagsEventNodeParams))
        fprintf(dot->file, "\\nevent %p", (void *)params->event->handle);
}

static void release_memory(const struct hgd_params *params)
{
    if (params->node_kind == HGD_OP_FREE)
        params->memory->has_free_node = false;
    hgd_graph_memory_unref(params->memory);
}

/* The draft takes over a reference. */
static void take_memory(struct hgd_graph_memory *memory, struct hgd_params *draft)
{
    const struct hgd_allocation *allocation = &memory->allocation;
    draft->op = (struct hgd_op){
        .kind = draft->node_kind,
        .device = allocation->gpu->ordinal,
        .allocation = { allocation->range.address, allocation->range.n_bytes },
    };
    draft->memory = memory;
    draft->release = release_memory;
    draft->alloc.dptr = hgd_pointer(allocation->range.address);
    memory->has_free_node = draft->node_kind == HGD_OP_FREE;
}

static hipError_t check_access(const hipMemAllocNodeParams *alloc, const struct hgd_gpu *gpu)
{
    if (alloc->accessDescCount > (alloc->accessDescs ? (size_t)hgd_gpu_count() : 0))
        return hipErrorInvalidValue;
    for (size_t i = 0; i < alloc->accessDescCount; i++) {
        const struct hgd_gpu *peer = hgd_gpu_at(&alloc->accessDescs[i].location);
        if (!peer)
            return hipErrorInvalidValue;
        if (peer != gpu && !hgd_gpu_reaches(peer, gpu))
            return hipErrorPeerAccessUnsupported;
    }
    return hipSuccess;
}

static hipError_t read_alloc(const struct hgd_form_input *input, struct hgd_params *draft)
{
    const hipMemAllocNodeParams *alloc = input->given;
    struct hgd_gpu *gpu = hgd_gpu_at(&alloc->poolProps.location);
    if (!gpu || alloc->bytesize == 0 || alloc->poolProps.allocType != hipMemAllocationTypePinned)
        return hipErrorInvalidValue;
    struct hgd_graph_memory *memory;
    hipError_t err =
        check_access(alloc, gpu) ?: hgd_graph_memory_new(gpu, alloc->bytesize, &memory);
    if (err)
        return err;
    memcpy(&draft->alloc, alloc, sizeof *alloc);
    take_memory(memory, draft);
    return hipSuccess;
}

static hipError_t read_free(const struct hgd_form_input *input, struct hgd_params *draft)
{
    struct hgd_graph_memory *memory = hgd_graph_memory_find(*(void *const *)input->given);
    if (!memory || memory->has_free_node)
        return hipErrorInvalidValue;
    hgd_graph_memory_ref(memory);
    take_memory(memory, draft);
    return hipSuccess;
}

static void describe_alloc(const struct hgd_params *params, void *out)
{
    memcpy(out, &params->alloc, sizeof params->alloc);
}

static void describe_free(const struct hgd_params *params, void *out)
{
    memcpy(out, (const void *)&params->alloc.dptr, sizeof params->alloc.dptr);
}

static void label_memory(const struct hgd_dot_output *dot, const struct hgd_params *params)
{
    fprintf(dot->file, "\\n%" PRIu64 " bytes at %p", params->op.allocation.n_bytes,
            params->alloc.dptr);
}

const struct hgd_form hgd_form_fill_driver = { HGD_OP_FILL, read_fill_driver, NULL };

#define FORM(kind, read, describe)                                                                 \
    &(const struct hgd_form)                                                                       \
    {                                                                                              \
        kind, read, describe                                                                       \
    }

// clang-format off
const struct hgd_node_kind hgd_node_kinds[HGD_OP_KIND_COUNT] = {
    [HGD_OP_EMPTY] = {
        hipGraphNodeTypeEmpty, FORM(HGD_OP_EMPTY, NULL, NULL), needs_only_op,
        .dot = { "EMPTY", "box", NULL },
    },
    [HGD_OP_KERNEL] = {
        hipGraphNodeTypeKernel, FORM(HGD_OP_KERNEL, read_kernel, describe_kernel), kernel_from_op,
        .dot = { "KERNEL", "octagon", label_kernel },
        .can_disable = true, .check_update = check_kernel_update,
    },
    [HGD_OP_COPY] = {
        hipGraphNodeTypeMemcpy, &hgd_form_copy_3d, copy_from_op,
        .dot = { "MEMCPY", "trapezium", hgd_copy_node_label },
        .can_disable = true, .check_update = hgd_copy_node_check_update,
        .may_become = hgd_copy_node_may_become,
    },
    [HGD_OP_FILL] = {
        hipGraphNodeTypeMemset, FORM(HGD_OP_FILL, read_fill, describe_fill), fill_from_op,
        .dot = { "MEMSET", "invtrapezium", label_fill },
        .can_disable = true, .may_become = fill_may_become,
    },
    [HGD_OP_BLAS] = { /* On ROCm such a call is captured as kernels. */
        hipGraphNodeTypeKernel, NULL, needs_only_op,
        .dot = { "BLAS", "octagon", label_blas },
        .can_disable = true, .check_update = check_kernel_update,
    },
    [HGD_OP_HOST] = {
        hipGraphNodeTypeHost, FORM(HGD_OP_HOST, read_host, describe_host),
        .dot = { "HOST", "box", label_host },
        .does_the_same = same_host,
    },
    [HGD_OP_EVENT_RECORD] = {
        hipGraphNodeTypeEventRecord, FORM(HGD_OP_EVENT_RECORD, read_event, describe_event),
        event_from_op,
        .dot = { "EVENT_RECORD", "box", label_event },
    },
    [HGD_OP_EVENT_WAIT] = {
        hipGraphNodeTypeWaitEvent, FORM(HGD_OP_EVENT_WAIT, read_event, describe_event),
        event_from_op,
        .dot = { "EVENT_WAIT", "box", label_event },
    },
    [HGD_OP_VALUE_WAIT] = {
        hipGraphNodeTypeBatchMemOp, NULL, needs_only_op,
        .dot = { "BATCH_MEM_OP", "box", NULL },
    },
    [HGD_OP_CHILD] = {
        hipGraphNodeTypeGraph, FORM(HGD_OP_CHILD, read_child, describe_child),
        .dot = { "CHILD", "box3d", label_child },
    },
    [HGD_OP_ALLOC] = {
        hipGraphNodeTypeMemAlloc, FORM(HGD_OP_ALLOC, read_alloc, describe_alloc),
        .dot = { "MEM_ALLOC", "box", label_memory },
    },
    [HGD_OP_FREE] = {
        hipGraphNodeTypeMemFree, FORM(HGD_OP_FREE, read_free, describe_free),
        .dot = { "MEM_FREE", "box", label_memory },
    },
};
// clang-format on

hipError_t hgd_params_new(const struct hgd_form *form, const void *given, struct hgd_gpu *gpu,
                          const struct hgd_hip_graph *graph, struct hgd_params **out)
{
    struct hgd_params draft = { .node_kind = form->node_kind, .op.device = gpu->ordinal };
    if (!form->read)
        return hgd_params_finish(&draft, out);
    if (!given)
        return hipErrorInvalidValue;
    return form->read(&(struct hgd_form_input){ given, gpu, graph }, &draft)
               ?: hgd_params_finish(&draft, out);
}

static void set_attributes(struct hgd_params *kernel,
                           const struct hgd_kernel_attributes *attributes)
{
    kernel->attributes = *attributes;
    kernel->op.kernel.cooperative = attributes->cooperative != 0;
}

hipError_t hgd_params_for_node(const struct hgd_node *node, const struct hgd_form *form,
                               const void *given, struct hgd_params **out)
{
    const struct hgd_params *old = hgd_node_params(node);
    if (old->node_kind != form->node_kind)
        return hipErrorInvalidValue;
    const struct hgd_linear_copy *copy = given;
    if (form == &hgd_form_copy_1d && copy->dst == copy->src) /* Only a new node may do that. */
        return hipErrorInvalidValue;
    if (hgd_params_use_memory(old))
        return hipErrorNotSupported;
    bool is_kernel = old->node_kind == HGD_OP_KERNEL;
    struct hgd_gpu *gpu = is_kernel ? hgd_gpu_from_ordinal(old->op.device) : hgd_gpu_current();
    hipError_t err = hgd_params_new(form, given, gpu, hgd_hip_graph_of(node->graph), out);
    if (!err && is_kernel)
        set_attributes(*out, &old->attributes);
    return err;
}

hipError_t hgd_params_from_op(const struct hgd_op *op, struct hgd_params **out)
{
    const struct hgd_node_kind *kind = &hgd_node_kinds[op->kind];
    if (!kind->from_op)
        return hipErrorStreamCaptureUnsupported;
    struct hgd_params draft = { .node_kind = op->kind, .op = *op };
    return kind->from_op(&draft) ?: hgd_params_finish(&draft, out);
}

hipError_t hgd_params_from_memory(struct hgd_graph_memory *memory, size_t n_bytes,
                                  struct hgd_params **out)
{
    struct hgd_params draft = { .node_kind = HGD_OP_ALLOC };
    draft.alloc.bytesize = n_bytes;
    draft.alloc.poolProps.allocType = hipMemAllocationTypePinned;
    draft.alloc.poolProps.location =
        (hipMemLocation){ hipMemLocationTypeDevice, memory->allocation.gpu->id };
    hgd_graph_memory_ref(memory);
    take_memory(memory, &draft);
    return hgd_params_finish(&draft, out);
}

struct hgd_params *hgd_params_with_attributes(const struct hgd_params *kernel,
                                              const struct hgd_kernel_attributes *attributes)
{
    struct hgd_params draft = *kernel;
    set_attributes(&draft, attributes);
    struct hgd_params *params;
    return hgd_params_finish(&draft, &params) ? NULL : params;
}
