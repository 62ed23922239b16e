/* The two calls whose binary interface ROCm 7 changed: they take hipMemsetParams, where ROCm 6 had
 * the same fields in another order. A program that asks for libamdhip64.so.7 finds these first. */
#include <hip/hip_runtime_api.h>

hipError_t hgd_add_memset_7(hipGraphNode_t *out, hipGraph_t graph, const hipGraphNode_t *deps,
                            size_t n_deps, const hipMemsetParams *fill,
                            hipCtx_t context) __asm__("hipDrvGraphAddMemsetNode");
hipError_t hgd_add_memset_7(hipGraphNode_t *out, hipGraph_t graph, const hipGraphNode_t *deps,
                            size_t n_deps, const hipMemsetParams *fill, hipCtx_t context)
{
    (void)context; /* The memory's address names the device. */
    return hipGraphAddMemsetNode(out, graph, deps, n_deps, fill);
}

hipError_t hgd_set_memset_7(hipGraphExec_t exec, hipGraphNode_t node, const hipMemsetParams *fill,
                            hipCtx_t context) __asm__("hipDrvGraphExecMemsetNodeSetParams");
hipError_t hgd_set_memset_7(hipGraphExec_t exec, hipGraphNode_t node, const hipMemsetParams *fill,
                            hipCtx_t context)
{
    (void)context;
    return hipGraphExecMemsetNodeSetParams(exec, node, fill);
}
