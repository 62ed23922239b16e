/* The calls that add a node, or read or change its parameters. Each names a form
 * (client/graph/node_form.h) and one of four things to do with it. */
#include "client/api/entry.h"
#include "client/core/abi_version.h"
#include "client/core/unsupported.h"
#include "client/device/gpu.h"
#include "client/graph/copy_node.h"
#include "client/graph/exec_update.h"
#include "client/graph/hip_graph.h"
#include "client/graph/node_form.h"
#include "client/graph/node_kind.h"
#include "client/graph/node_params.h"
#include "client/graph/user_object.h"
#include "client/module/kernel.h"
#include "common/util.h"

#include "client/graph/batch_node.h"
#include <stdlib.h>
#include <string.h>

/* The arguments that hipGraphKernelNodeGetParams lends out. Programs keep these pointers, write
 * through them and hand them back, so they are a copy, which stays put while the kernel does. */
struct hgd_arg_view {
    uint32_t function;
    void **pointers;
    _Alignas(16) unsigned char bytes[];
};

static hipError_t add(hipGraphNode_t *out, hipGraph_t handle, const hipGraphNode_t *deps,
                      size_t n_deps, const struct hgd_form *form, const void *given)
{
    struct hgd_hip_graph *graph = hgd_hip_graph_get(handle);
    if (!out || !graph || (n_deps > 0 && !deps))
        return hipErrorInvalidValue;
    struct hgd_params *params = NULL;
    struct hgd_hip_node *node;
    hipError_t err = hgd_params_new(form, given, hgd_gpu_current(), graph, &params)
                         ?: hgd_hip_graph_add(graph, params, deps, n_deps, &node);
    if (!err) {
        *out = node->handle;
        if (form == HGD_FORM(ALLOC)) /* The one form that carries an answer. */
            // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): hgd_params_new refuses NULL.
            ((hipMemAllocNodeParams *)given)->dptr = params->alloc.dptr;
    }
    hgd_params_unref(params);
    return err;
}

/* NULL unless it is a live node of that kind. */
static struct hgd_hip_node *get_typed(hipGraphNode_t handle, enum hgd_op_kind kind)
{
    struct hgd_hip_node *node = hgd_hip_node_get(handle);
    return node && hgd_node_params(&node->base)->node_kind == kind ? node : NULL;
}

static hipError_t lend_arguments(struct hgd_hip_node *node, void ***out)
{
    const struct hgd_kernel_op *op = &node->base.op->kernel;
    struct hgd_kernel *kernel = hgd_kernel_from_id(op->function);
    const struct hgd_kernel_info *info;
    hipError_t err =
        kernel ? hgd_kernel_describe(kernel, hgd_gpu_from_ordinal(node->base.op->device), &info)
               : hipErrorInvalidDeviceFunction;
    if (err)
        return err;
    if (!node->view || node->view->function != op->function) {
        size_t n_bytes = hgd_align_up(op->n_arg_bytes, sizeof(void *));
        struct hgd_arg_view *view = malloc(sizeof *view + n_bytes + info->n_args * sizeof(void *));
        if (!view)
            return hipErrorOutOfMemory;
        view->function = op->function;
        view->pointers = (void **)(view->bytes + n_bytes);
        free(node->view);
        node->view = view;
    }
    if (op->n_arg_bytes > 0)
        memcpy(node->view->bytes, op->args, op->n_arg_bytes);
    for (uint32_t i = 0; i < info->n_args; i++)
        node->view->pointers[i] = node->view->bytes + info->args[i].offset;
    *out = info->n_args > 0 ? node->view->pointers : NULL;
    return hipSuccess;
}

static hipError_t get(hipGraphNode_t handle, const struct hgd_form *form, void *out)
{
    /* Programs that walk a graph know this answer from CUDA, for the kernels of its libraries. */
    if (form == HGD_FORM(KERNEL) && get_typed(handle, HGD_OP_BLAS))
        return hipErrorInvalidDeviceFunction;
    struct hgd_hip_node *node = get_typed(handle, form->node_kind);
    if (!node || !out)
        return hipErrorInvalidValue;
    form->describe(hgd_node_params(&node->base), out);
    if (form == HGD_FORM(KERNEL))
        return lend_arguments(node, &((hipKernelNodeParams *)out)->kernelParams);
    return hipSuccess;
}

/* The node takes over the caller's reference. */
static void replace(struct hgd_hip_node *node, struct hgd_params *params)
{
    hgd_params_unref(hgd_node_params(&node->base));
    node->base.op = &params->op;
    hgd_user_objects_reap();
}

static hipError_t set(hipGraphNode_t handle, const struct hgd_form *form, const void *given)
{
    struct hgd_hip_node *node = hgd_hip_node_get(handle);
    struct hgd_params *params;
    hipError_t err =
        node ? hgd_params_for_node(&node->base, form, given, &params) : hipErrorInvalidValue;
    if (!err)
        replace(node, params);
    return err;
}

static hipError_t get_type(hipGraphNode_t handle, hipGraphNodeType *out)
{
    const struct hgd_hip_node *node = hgd_hip_node_get(handle);
    if (!node || !out)
        return hipErrorInvalidValue;
    *out = hgd_node_kind_of(hgd_node_params(&node->base))->type;
    return hipSuccess;
}

/* Finds the form and the member that a hipGraphNodeParams stands for. */
static hipError_t open_generic(const hipGraphNodeParams *params, const struct hgd_form **form,
                               const void **given)
{
    if (!params)
        return hipErrorInvalidValue;
    if (params->type == hipGraphNodeTypeExtSemaphoreSignal ||
        params->type == hipGraphNodeTypeExtSemaphoreWait)
        return HGD_UNSUPPORTED("an external semaphore node");
    *given = params->type == hipGraphNodeTypeMemcpy ? (const void *)&params->memcpy.copyParams
                                                    : (const void *)params->reserved1;
    for (size_t i = 0; i < HGD_OP_KIND_COUNT; i++) {
        *form = hgd_node_kinds[i].form;
        if (*form && hgd_node_kinds[i].type == params->type)
            return hipSuccess;
    }
    return hipErrorInvalidValue;
}

static hipError_t set_attributes(struct hgd_hip_node *node,
                                 const struct hgd_kernel_attributes *attributes)
{
    struct hgd_params *params =
        hgd_params_with_attributes(hgd_node_params(&node->base), attributes);
    if (!params)
        return hipErrorOutOfMemory;
    replace(node, params);
    return hipSuccess;
}

/* NULL if there is no such attribute. Every member of a value starts where the union does. */
static void *find_attribute(struct hgd_kernel_attributes *attributes, hipKernelNodeAttrID id,
                            size_t *n_bytes)
{
    *n_bytes = sizeof(int);
    switch (id) {
    case hipKernelNodeAttributeAccessPolicyWindow:
        *n_bytes = sizeof attributes->window;
        return &attributes->window;
    case hipKernelNodeAttributeCooperative:
        return &attributes->cooperative;
    case hipKernelNodeAttributePriority:
        return &attributes->priority;
    default:
        return NULL;
    }
}

static hipError_t get_attribute(hipGraphNode_t handle, hipKernelNodeAttrID id,
                                hipKernelNodeAttrValue *out)
{
    const struct hgd_hip_node *node = get_typed(handle, HGD_OP_KERNEL);
    size_t n_bytes;
    const void *field =
        node ? find_attribute(&hgd_node_params(&node->base)->attributes, id, &n_bytes) : NULL;
    if (!field || !out)
        return hipErrorInvalidValue;
    memcpy(out, field, n_bytes);
    return hipSuccess;
}

static bool window_fits(const hipAccessPolicyWindow *window, const struct hgd_gpu *gpu)
{
    return window->hitRatio >= 0 && window->hitRatio <= 1 &&
           window->missProp != hipAccessPropertyPersisting &&
           (window->num_bytes == 0 || window->hitRatio > 0) &&
           window->num_bytes <= (size_t)gpu->props.accessPolicyMaxWindowSize;
}

static hipError_t set_attribute(hipGraphNode_t handle, hipKernelNodeAttrID id,
                                const hipKernelNodeAttrValue *value)
{
    struct hgd_hip_node *node = get_typed(handle, HGD_OP_KERNEL);
    if (!node || !value)
        return hipErrorInvalidValue;
    struct hgd_kernel_attributes attributes = hgd_node_params(&node->base)->attributes;
    size_t n_bytes;
    void *field = find_attribute(&attributes, id, &n_bytes);
    if (!field)
        return hipErrorInvalidValue;
    memcpy(field, value, n_bytes);
    if (!window_fits(&attributes.window, hgd_gpu_from_ordinal(node->base.op->device)))
        return hipErrorInvalidValue;
    return set_attributes(node, &attributes);
}

static hipError_t copy_attributes(hipGraphNode_t from_handle, hipGraphNode_t to_handle)
{
    const struct hgd_hip_node *from = get_typed(from_handle, HGD_OP_KERNEL);
    struct hgd_hip_node *to = get_typed(to_handle, HGD_OP_KERNEL);
    if (!from || !to)
        return hipErrorInvalidValue;
    return set_attributes(to, &hgd_node_params(&from->base)->attributes);
}

hipError_t hipGraphAddEmptyNode(hipGraphNode_t *out, hipGraph_t graph, const hipGraphNode_t *deps,
                                size_t n_deps)
{
    return HGD_API(add(out, graph, deps, n_deps, HGD_FORM(EMPTY), NULL));
}

hipError_t hipGraphAddKernelNode(hipGraphNode_t *out, hipGraph_t graph, const hipGraphNode_t *deps,
                                 size_t n_deps, const hipKernelNodeParams *params)
{
    return HGD_API(add(out, graph, deps, n_deps, HGD_FORM(KERNEL), params));
}

hipError_t hipGraphKernelNodeGetParams(hipGraphNode_t node, hipKernelNodeParams *out)
{
    return HGD_API(get(node, HGD_FORM(KERNEL), out));
}

hipError_t hipGraphKernelNodeSetParams(hipGraphNode_t node, const hipKernelNodeParams *params)
{
    return HGD_API(set(node, HGD_FORM(KERNEL), params));
}

hipError_t hipGraphExecKernelNodeSetParams(hipGraphExec_t exec, hipGraphNode_t node,
                                           const hipKernelNodeParams *params)
{
    return HGD_API(hgd_exec_update_node(exec, node, HGD_FORM(KERNEL), params));
}

hipError_t hipGraphAddMemcpyNode(hipGraphNode_t *out, hipGraph_t graph, const hipGraphNode_t *deps,
                                 size_t n_deps, const hipMemcpy3DParms *params)
{
    return HGD_API(add(out, graph, deps, n_deps, &hgd_form_copy_3d, params));
}

hipError_t hipGraphMemcpyNodeGetParams(hipGraphNode_t node, hipMemcpy3DParms *out)
{
    return HGD_API(get(node, &hgd_form_copy_3d, out));
}

hipError_t hipGraphMemcpyNodeSetParams(hipGraphNode_t node, const hipMemcpy3DParms *params)
{
    return HGD_API(set(node, &hgd_form_copy_3d, params));
}

hipError_t hipGraphExecMemcpyNodeSetParams(hipGraphExec_t exec, hipGraphNode_t node,
                                           hipMemcpy3DParms *params)
{
    return HGD_API(hgd_exec_update_node(exec, node, &hgd_form_copy_3d, params));
}

hipError_t hipGraphAddMemsetNode(hipGraphNode_t *out, hipGraph_t graph, const hipGraphNode_t *deps,
                                 size_t n_deps, const hipMemsetParams *params)
{
    return HGD_API(add(out, graph, deps, n_deps, HGD_FORM(FILL), params));
}

hipError_t hipGraphMemsetNodeGetParams(hipGraphNode_t node, hipMemsetParams *out)
{
    return HGD_API(get(node, HGD_FORM(FILL), out));
}

hipError_t hipGraphMemsetNodeSetParams(hipGraphNode_t node, const hipMemsetParams *params)
{
    return HGD_API(set(node, HGD_FORM(FILL), params));
}

hipError_t hipGraphExecMemsetNodeSetParams(hipGraphExec_t exec, hipGraphNode_t node,
                                           const hipMemsetParams *params)
{
    return HGD_API(hgd_exec_update_node(exec, node, HGD_FORM(FILL), params));
}

hipError_t hipGraphAddHostNode(hipGraphNode_t *out, hipGraph_t graph, const hipGraphNode_t *deps,
                               size_t n_deps, const hipHostNodeParams *params)
{
    return HGD_API(add(out, graph, deps, n_deps, HGD_FORM(HOST), params));
}

hipError_t hipGraphHostNodeGetParams(hipGraphNode_t node, hipHostNodeParams *out)
{
    return HGD_API(get(node, HGD_FORM(HOST), out));
}

hipError_t hipGraphHostNodeSetParams(hipGraphNode_t node, const hipHostNodeParams *params)
{
    return HGD_API(set(node, HGD_FORM(HOST), params));
}

hipError_t hipGraphExecHostNodeSetParams(hipGraphExec_t exec, hipGraphNode_t node,
                                         const hipHostNodeParams *params)
{
    return HGD_API(hgd_exec_update_node(exec, node, HGD_FORM(HOST), params));
}

hipError_t hipGraphAddMemcpyNode1D(hipGraphNode_t *out, hipGraph_t graph,
                                   const hipGraphNode_t *deps, size_t n_deps, void *dst,
                                   const void *src, size_t n_bytes, hipMemcpyKind kind)
{
    struct hgd_linear_copy copy = { dst, src, n_bytes, 0, kind };
    return HGD_API(add(out, graph, deps, n_deps, &hgd_form_copy_1d, &copy));
}

hipError_t hipGraphMemcpyNodeSetParams1D(hipGraphNode_t node, void *dst, const void *src,
                                         size_t n_bytes, hipMemcpyKind kind)
{
    struct hgd_linear_copy copy = { dst, src, n_bytes, 0, kind };
    return HGD_API(set(node, &hgd_form_copy_1d, &copy));
}

hipError_t hipGraphExecMemcpyNodeSetParams1D(hipGraphExec_t exec, hipGraphNode_t node, void *dst,
                                             const void *src, size_t n_bytes, hipMemcpyKind kind)
{
    struct hgd_linear_copy copy = { dst, src, n_bytes, 0, kind };
    return HGD_API(hgd_exec_update_node(exec, node, &hgd_form_copy_1d, &copy));
}

hipError_t hipGraphAddMemcpyNodeToSymbol(hipGraphNode_t *out, hipGraph_t graph,
                                         const hipGraphNode_t *deps, size_t n_deps,
                                         const void *symbol, const void *src, size_t n_bytes,
                                         size_t offset, hipMemcpyKind kind)
{
    struct hgd_linear_copy copy = { symbol, src, n_bytes, offset, kind };
    return HGD_API(add(out, graph, deps, n_deps, &hgd_form_copy_to_symbol, &copy));
}

hipError_t hipGraphMemcpyNodeSetParamsToSymbol(hipGraphNode_t node, const void *symbol,
                                               const void *src, size_t n_bytes, size_t offset,
                                               hipMemcpyKind kind)
{
    struct hgd_linear_copy copy = { symbol, src, n_bytes, offset, kind };
    return HGD_API(set(node, &hgd_form_copy_to_symbol, &copy));
}

hipError_t hipGraphExecMemcpyNodeSetParamsToSymbol(hipGraphExec_t exec, hipGraphNode_t node,
                                                   const void *symbol, const void *src,
                                                   size_t n_bytes, size_t offset,
                                                   hipMemcpyKind kind)
{
    struct hgd_linear_copy copy = { symbol, src, n_bytes, offset, kind };
    return HGD_API(hgd_exec_update_node(exec, node, &hgd_form_copy_to_symbol, &copy));
}

hipError_t hipGraphAddMemcpyNodeFromSymbol(hipGraphNode_t *out, hipGraph_t graph,
                                           const hipGraphNode_t *deps, size_t n_deps, void *dst,
                                           const void *symbol, size_t n_bytes, size_t offset,
                                           hipMemcpyKind kind)
{
    struct hgd_linear_copy copy = { dst, symbol, n_bytes, offset, kind };
    return HGD_API(add(out, graph, deps, n_deps, &hgd_form_copy_from_symbol, &copy));
}

hipError_t hipGraphMemcpyNodeSetParamsFromSymbol(hipGraphNode_t node, void *dst, const void *symbol,
                                                 size_t n_bytes, size_t offset, hipMemcpyKind kind)
{
    struct hgd_linear_copy copy = { dst, symbol, n_bytes, offset, kind };
    return HGD_API(set(node, &hgd_form_copy_from_symbol, &copy));
}

hipError_t hipGraphExecMemcpyNodeSetParamsFromSymbol(hipGraphExec_t exec, hipGraphNode_t node,
                                                     void *dst, const void *symbol, size_t n_bytes,
                                                     size_t offset, hipMemcpyKind kind)
{
    struct hgd_linear_copy copy = { dst, symbol, n_bytes, offset, kind };
    return HGD_API(hgd_exec_update_node(exec, node, &hgd_form_copy_from_symbol, &copy));
}

hipError_t hipGraphAddEventRecordNode(hipGraphNode_t *out, hipGraph_t graph,
                                      const hipGraphNode_t *deps, size_t n_deps, hipEvent_t event)
{
    return HGD_API(add(out, graph, deps, n_deps, HGD_FORM(EVENT_RECORD), (const void *)&event));
}

hipError_t hipGraphEventRecordNodeGetEvent(hipGraphNode_t node, hipEvent_t *out)
{
    return HGD_API(get(node, HGD_FORM(EVENT_RECORD), (void *)out));
}

hipError_t hipGraphEventRecordNodeSetEvent(hipGraphNode_t node, hipEvent_t event)
{
    return HGD_API(set(node, HGD_FORM(EVENT_RECORD), (const void *)&event));
}

hipError_t hipGraphExecEventRecordNodeSetEvent(hipGraphExec_t exec, hipGraphNode_t node,
                                               hipEvent_t event)
{
    return HGD_API(hgd_exec_update_node(exec, node, HGD_FORM(EVENT_RECORD), (const void *)&event));
}

hipError_t hipGraphAddEventWaitNode(hipGraphNode_t *out, hipGraph_t graph,
                                    const hipGraphNode_t *deps, size_t n_deps, hipEvent_t event)
{
    return HGD_API(add(out, graph, deps, n_deps, HGD_FORM(EVENT_WAIT), (const void *)&event));
}

hipError_t hipGraphEventWaitNodeGetEvent(hipGraphNode_t node, hipEvent_t *out)
{
    return HGD_API(get(node, HGD_FORM(EVENT_WAIT), (void *)out));
}

hipError_t hipGraphEventWaitNodeSetEvent(hipGraphNode_t node, hipEvent_t event)
{
    return HGD_API(set(node, HGD_FORM(EVENT_WAIT), (const void *)&event));
}

hipError_t hipGraphExecEventWaitNodeSetEvent(hipGraphExec_t exec, hipGraphNode_t node,
                                             hipEvent_t event)
{
    return HGD_API(hgd_exec_update_node(exec, node, HGD_FORM(EVENT_WAIT), (const void *)&event));
}

hipError_t hipGraphAddChildGraphNode(hipGraphNode_t *out, hipGraph_t graph,
                                     const hipGraphNode_t *deps, size_t n_deps, hipGraph_t child)
{
    return HGD_API(add(out, graph, deps, n_deps, HGD_FORM(CHILD), (const void *)&child));
}

hipError_t hipGraphChildGraphNodeGetGraph(hipGraphNode_t node, hipGraph_t *out)
{
    return HGD_API(get(node, HGD_FORM(CHILD), (void *)out));
}

hipError_t hipGraphExecChildGraphNodeSetParams(hipGraphExec_t exec, hipGraphNode_t node,
                                               hipGraph_t child)
{
    return HGD_API(hgd_exec_update_node(exec, node, HGD_FORM(CHILD), (const void *)&child));
}

hipError_t hipGraphAddMemAllocNode(hipGraphNode_t *out, hipGraph_t graph,
                                   const hipGraphNode_t *deps, size_t n_deps,
                                   hipMemAllocNodeParams *params)
{
    return HGD_API(add(out, graph, deps, n_deps, HGD_FORM(ALLOC), params));
}

hipError_t hipGraphMemAllocNodeGetParams(hipGraphNode_t node, hipMemAllocNodeParams *out)
{
    return HGD_API(get(node, HGD_FORM(ALLOC), out));
}

hipError_t hipGraphAddMemFreeNode(hipGraphNode_t *out, hipGraph_t graph, const hipGraphNode_t *deps,
                                  size_t n_deps, void *pointer)
{
    return HGD_API(add(out, graph, deps, n_deps, HGD_FORM(FREE), (const void *)&pointer));
}

hipError_t hipGraphMemFreeNodeGetParams(hipGraphNode_t node, void *out)
{
    return HGD_API(get(node, HGD_FORM(FREE), out));
}

hipError_t hipDrvGraphAddMemFreeNode(hipGraphNode_t *out, hipGraph_t graph,
                                     const hipGraphNode_t *deps, size_t n_deps,
                                     hipDeviceptr_t pointer)
{
    return HGD_API(add(out, graph, deps, n_deps, HGD_FORM(FREE), (const void *)&pointer));
}

hipError_t hipGraphAddBatchMemOpNode(hipGraphNode_t *out, hipGraph_t graph,
                                     const hipGraphNode_t *deps, size_t n_deps,
                                     const hipBatchMemOpNodeParams *params)
{
    struct hgd_word_batch batch = { params, UINT64_MAX };
    return HGD_API(add(out, graph, deps, n_deps, &hgd_form_batch, &batch));
}

hipError_t hipGraphBatchMemOpNodeGetParams(hipGraphNode_t node, hipBatchMemOpNodeParams *out)
{
    return HGD_API(get(node, &hgd_form_batch, out));
}

hipError_t hipGraphBatchMemOpNodeSetParams(hipGraphNode_t node, hipBatchMemOpNodeParams *params)
{
    struct hgd_word_batch batch = { params, UINT64_MAX };
    return HGD_API(set(node, &hgd_form_batch, &batch));
}

hipError_t hipGraphExecBatchMemOpNodeSetParams(hipGraphExec_t exec, hipGraphNode_t node,
                                               const hipBatchMemOpNodeParams *params)
{
    struct hgd_word_batch batch = { params, UINT64_MAX };
    return HGD_API(hgd_exec_update_node(exec, node, &hgd_form_batch, &batch));
}

/* The memory says which device does the work, so the driver's calls have no use for a context. */

hipError_t hipDrvGraphAddMemcpyNode(hipGraphNode_t *out, hipGraph_t graph,
                                    const hipGraphNode_t *deps, size_t n_deps,
                                    const HIP_MEMCPY3D *params, hipCtx_t context)
{
    return HGD_API(add(out, graph, deps, n_deps, &hgd_form_copy_driver, context ? params : NULL));
}

hipError_t hipDrvGraphMemcpyNodeGetParams(hipGraphNode_t node, HIP_MEMCPY3D *out)
{
    return HGD_API(get(node, &hgd_form_copy_driver, out));
}

hipError_t hipDrvGraphMemcpyNodeSetParams(hipGraphNode_t node, const HIP_MEMCPY3D *params)
{
    return HGD_API(set(node, &hgd_form_copy_driver, params));
}

hipError_t hipDrvGraphExecMemcpyNodeSetParams(hipGraphExec_t exec, hipGraphNode_t node,
                                              const HIP_MEMCPY3D *params, hipCtx_t context)
{
    (void)context;
    return HGD_API(hgd_exec_update_node(exec, node, &hgd_form_copy_driver, params));
}

#if HIP_VERSION_MAJOR >= 7
typedef hipMemsetParams driver_fill;
#else
typedef HIP_MEMSET_NODE_PARAMS driver_fill;
#endif

/* ROCm 7 changed these two calls to take the same fields in another order. */
static const struct hgd_form *driver_fill_form(void)
{
    return hgd_abi_is_7() ? HGD_FORM(FILL) : &hgd_form_fill_driver;
}

hipError_t hipDrvGraphAddMemsetNode(hipGraphNode_t *out, hipGraph_t graph,
                                    const hipGraphNode_t *deps, size_t n_deps,
                                    const driver_fill *params, hipCtx_t context)
{
    (void)context;
    const struct hgd_form *form = driver_fill_form();
    return HGD_API(add(out, graph, deps, n_deps, form, params));
}

hipError_t hipDrvGraphExecMemsetNodeSetParams(hipGraphExec_t exec, hipGraphNode_t node,
                                              const driver_fill *params, hipCtx_t context)
{
    (void)context;
    const struct hgd_form *form = driver_fill_form();
    return HGD_API(hgd_exec_update_node(exec, node, form, params));
}

hipError_t hipGraphAddNode(hipGraphNode_t *out, hipGraph_t graph, const hipGraphNode_t *deps,
                           size_t n_deps, hipGraphNodeParams *params)
{
    const struct hgd_form *form = NULL;
    const void *given = NULL;
    return HGD_API(open_generic(params, &form, &given)
                       ?: add(out, graph, deps, n_deps, form, given));
}

hipError_t hipGraphNodeSetParams(hipGraphNode_t node, hipGraphNodeParams *params)
{
    const struct hgd_form *form = NULL;
    const void *given = NULL;
    return HGD_API(open_generic(params, &form, &given) ?: set(node, form, given));
}

hipError_t hipGraphExecNodeSetParams(hipGraphExec_t exec, hipGraphNode_t node,
                                     hipGraphNodeParams *params)
{
    const struct hgd_form *form = NULL;
    const void *given = NULL;
    return HGD_API(open_generic(params, &form, &given)
                       ?: hgd_exec_update_node(exec, node, form, given));
}

hipError_t hipGraphNodeGetType(hipGraphNode_t node, hipGraphNodeType *out)
{
    return HGD_API(get_type(node, out));
}

hipError_t hipGraphKernelNodeGetAttribute(hipGraphNode_t node, hipKernelNodeAttrID id,
                                          hipKernelNodeAttrValue *out)
{
    return HGD_API(get_attribute(node, id, out));
}

hipError_t hipGraphKernelNodeSetAttribute(hipGraphNode_t node, hipKernelNodeAttrID id,
                                          const hipKernelNodeAttrValue *value)
{
    return HGD_API(set_attribute(node, id, value));
}

hipError_t hipGraphKernelNodeCopyAttributes(hipGraphNode_t from, hipGraphNode_t to)
{
    return HGD_API(copy_attributes(from, to));
}
