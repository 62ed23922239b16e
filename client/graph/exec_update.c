#include "client/graph/exec_update.h"

#include "client/graph/exec.h"
#include "client/graph/hip_graph.h"
#include "client/graph/node_form.h"
#include "client/graph/node_kind.h"
#include "client/graph/node_params.h"
#include "common/util.h"

#include <stdlib.h>

/* A change that has been checked. Nothing changes until all have been. */
struct change {
    struct hgd_hip_node *node;
    struct hgd_params *params;
};

struct changes {
    struct change *at;
    size_t n, capacity;
};

static hipGraphExecUpdateResult judge_pair(struct hgd_node *old_node, struct hgd_node *new_node,
                                           void *arg)
{
    struct changes *changes = arg;
    const struct hgd_params *old = hgd_node_params(old_node);
    struct hgd_params *new = hgd_node_params(new_node);
    if (hgd_node_kind_of(old)->type != hgd_node_kind_of(new)->type)
        return hipGraphExecUpdateErrorNodeTypeChanged;
    if (old == new || new->op.kind == HGD_OP_CHILD)
        return hipGraphExecUpdateSuccess;
    const struct hgd_node_kind *kind = hgd_node_kind_of(new);
    hipGraphExecUpdateResult result =
        kind->check_update ? kind->check_update(old, new) : hipGraphExecUpdateSuccess;
    if (result)
        return result;
    if (hgd_exec_prepare(new))
        return hipGraphExecUpdateErrorUnsupportedFunctionChange;
    if (!HGD_RESERVE(changes->at, changes->capacity, changes->n + 1))
        return hipGraphExecUpdateError;
    changes->at[changes->n++] = (struct change){ hgd_hip_node_of(old_node), new };
    return hipGraphExecUpdateSuccess;
}

/* Makes `old`, which is the executable graph's clone or a child in it, do what `new` does. */
static hipGraphExecUpdateResult update(struct hgd_exec *exec, struct hgd_graph *old,
                                       struct hgd_hip_graph *new, struct hgd_node **culprit)
{
    struct changes changes = { 0 };
    hipGraphExecUpdateResult result =
        hgd_graph_match(old, &new->base, judge_pair, &changes, culprit);
    if (!result && hgd_exec_ref_user_objects(exec, new, old == &hgd_exec_graph(exec)->base))
        result = hipGraphExecUpdateError;
    for (size_t i = 0; !result && i < changes.n; i++)
        hgd_exec_set(exec, changes.at[i].node, changes.at[i].params);
    free(changes.at);
    return result;
}

hipGraphExecUpdateResult hgd_exec_update(struct hgd_exec *exec, struct hgd_hip_graph *graph,
                                         struct hgd_node **culprit)
{
    return update(exec, &hgd_exec_graph(exec)->base, graph, culprit);
}

static hipError_t update_child(struct hgd_exec *exec, const struct hgd_hip_node *node,
                               hipGraph_t handle)
{
    struct hgd_hip_graph *graph = hgd_hip_graph_get(handle);
    if (!graph)
        return hipErrorInvalidValue;
    struct hgd_node *culprit;
    hipGraphExecUpdateResult result = update(exec, node->base.op->child, graph, &culprit);
    if (result == hipGraphExecUpdateErrorTopologyChanged ||
        result == hipGraphExecUpdateErrorNodeTypeChanged)
        return hipErrorUnknown;
    return result ? hipErrorInvalidValue : hipSuccess;
}

/* A batch with the same kinds of operation needs no new graph in the worker. */
static bool updates_in_place(struct hgd_exec *exec, const struct hgd_params *old,
                             const struct hgd_params *new)
{
    struct hgd_node *culprit;
    return hgd_params_are_batch(old) && update(exec, old->op.child, hgd_hip_graph_of(new->op.child),
                                               &culprit) == hipGraphExecUpdateSuccess;
}

static bool may_become(const struct hgd_params *old, const struct hgd_params *new)
{
    const struct hgd_node_kind *kind = hgd_node_kind_of(old);
    return !kind->may_become || kind->may_become(old, new);
}

hipError_t hgd_exec_find_node(hipGraphExec_t handle, hipGraphNode_t source, struct hgd_exec **exec,
                              struct hgd_hip_node **node)
{
    *exec = hgd_exec_get(handle);
    if (!*exec || !hgd_hip_node_get(source))
        return hipErrorInvalidValue;
    return hgd_hip_graph_find(hgd_exec_graph(*exec), source, node);
}

hipError_t hgd_exec_update_node(hipGraphExec_t handle, hipGraphNode_t source,
                                const struct hgd_form *form, const void *given)
{
    struct hgd_exec *exec;
    struct hgd_hip_node *node;
    hipError_t err = hgd_exec_find_node(handle, source, &exec, &node);
    if (err)
        return err;
    const struct hgd_params *old = hgd_node_params(&node->base);
    if (form == HGD_FORM(CHILD) && old->node_kind == HGD_OP_CHILD)
        return update_child(exec, node, *(const hipGraph_t *)given);

    struct hgd_params *params = NULL;
    err = hgd_params_for_node(&node->base, form, given, &params);
    if (!err)
        err = may_become(old, params) ? hgd_exec_prepare(params) : hipErrorInvalidValue;
    if (!err && !updates_in_place(exec, old, params))
        hgd_exec_set(exec, node, params);
    hgd_params_unref(params);
    /* A wrong kind is another kind than the node's, which is what HIP reports. */
    return err == hipErrorInvalidMemcpyDirection ? hipErrorInvalidValue : err;
}
