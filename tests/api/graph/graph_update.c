/* Changing a graph after it has been instantiated. */
#include "tests/api/graph/support/shorthand.h"

static hipGraphExecUpdateResult update(hipGraphExec_t exec, hipGraph_t graph,
                                       hipGraphNode_t expected_culprit)
{
    hipGraphNode_t culprit;
    hipGraphExecUpdateResult result;
    hipError_t err = hipGraphExecUpdate(exec, graph, &culprit, &result);
    ck_hip_eq(err, result ? hipErrorGraphExecUpdateFailure : hipSuccess);
    ck_assert_ptr_eq(culprit, expected_culprit);
    return result;
}

START_TEST(a_change_reaches_later_launches_only)
{
    uint32_t *cell = new_cell();
    hipGraph_t graph = new_chain(cell, "12");
    hipGraphExec_t exec = instantiate(graph);
    hipStream_t stream = new_stream();
    close_gate(stream);
    ck_hip(hipGraphLaunch(exec, stream));
    ck_hip(hipGraphExecKernelNodeSetParams(exec, node_at(graph, 1), APPEND(cell, 3)));
    ck_hip(hipGraphLaunch(exec, stream));
    ck_assert_int_eq(update(exec, new_chain(cell, "45"), NULL), hipGraphExecUpdateSuccess);
    ck_hip(hipGraphLaunch(exec, stream));
    ck_hip(hipGraphExecDestroy(exec));
    open_gate();
    ck_assert_uint_eq(take(cell), 121345);
    ck_assert_uint_eq(run_once(graph, cell), 12);
}
END_TEST

START_TEST(launches_of_one_graph_keep_their_order_across_streams)
{
    uint32_t *cell = new_cell();
    hipGraph_t graph = new_chain(cell, "1");
    hipGraphExec_t exec = instantiate(graph);
    hipStream_t held = new_stream();
    close_gate(held);
    ck_hip(hipGraphLaunch(exec, held));
    ck_hip(hipGraphExecKernelNodeSetParams(exec, node_at(graph, 0), APPEND(cell, 2)));
    ck_hip(hipGraphLaunch(exec, new_stream()));
    open_gate();
    ck_assert_uint_eq(take(cell), 12);
}
END_TEST

START_TEST(a_refused_update_says_why_and_changes_nothing)
{
    uint32_t *cell = new_cell();
    hipGraphExec_t exec = instantiate(new_chain(cell, "123"));
    ck_assert_int_eq(update(exec, new_chain(cell, "45"), NULL),
                     hipGraphExecUpdateErrorTopologyChanged);

    hipGraph_t graph = new_chain(cell, "45");
    hipGraphNode_t odd = add_empty(graph, node_at(graph, 1));
    ck_assert_int_eq(update(exec, graph, odd), hipGraphExecUpdateErrorNodeTypeChanged);
    ck_hip(hipGraphDestroyNode(odd));
    odd = add_append(graph, node_at(graph, 0), cell, 6);
    ck_assert_int_eq(update(exec, graph, odd), hipGraphExecUpdateErrorTopologyChanged);

    ck_hip_eq(hipGraphExecKernelNodeSetParams(exec, odd, APPEND(cell, 7)), hipErrorInvalidValue);
    ck_assert_uint_eq(run(exec, cell), 123);
}
END_TEST

START_TEST(a_copy_keeps_the_direction_that_it_stated)
{
    uint32_t *cell = new_cell();
    uint32_t words[] = { 5, 6 };
    hipGraph_t graphs[] = { new_graph(), new_graph() };
    hipGraphNode_t up;
    hipGraphNode_t down;
    ck_hip(hipGraphAddMemcpyNode1D(&up, graphs[0], NULL, 0, cell, words, 4, hipMemcpyHostToDevice));
    ck_hip(
        hipGraphAddMemcpyNode1D(&down, graphs[1], NULL, 0, words, cell, 4, hipMemcpyDeviceToHost));
    hipGraphExec_t exec = instantiate(graphs[0]);
    ck_assert_int_eq(update(exec, graphs[1], down), hipGraphExecUpdateErrorParametersChanged);
    ck_hip_eq(hipGraphExecMemcpyNodeSetParams1D(exec, up, words, cell, 4, hipMemcpyDeviceToHost),
              hipErrorInvalidValue);
    ck_hip_eq(hipGraphExecMemcpyNodeSetParams1D(exec, up, cell, words + 1, 4, hipMemcpyDefault),
              hipErrorInvalidValue);
    ck_hip_eq(hipGraphMemcpyNodeSetParams1D(up, cell, cell, 4, hipMemcpyDefault),
              hipErrorInvalidValue);
    ck_assert_uint_eq(run(exec, cell), 5);
    ck_hip(hipGraphExecMemcpyNodeSetParams1D(exec, up, cell, words + 1, 4, hipMemcpyHostToDevice));
    ck_assert_uint_eq(run(exec, cell), 6);
}
END_TEST

START_TEST(a_disabled_node_keeps_its_place_and_its_changes)
{
    uint32_t *cell = new_cell();
    hipGraph_t graph = new_chain(cell, "123");
    hipGraphNode_t middle = node_at(graph, 1);
    hipGraphNode_t empty = add_empty(graph, NULL);
    hipGraphExec_t exec = instantiate(graph);
    ck_hip_eq(hipGraphNodeSetEnabled(exec, empty, false), hipErrorInvalidValue);
    ck_hip(hipGraphNodeSetEnabled(exec, middle, false));
    ck_hip(hipGraphKernelNodeSetParams(middle, APPEND(cell, 9)));
    ck_assert_int_eq(update(exec, graph, NULL), hipGraphExecUpdateSuccess);
    unsigned is_enabled;
    ck_hip(hipGraphNodeGetEnabled(exec, middle, &is_enabled));
    ck_assert(!is_enabled);
    ck_assert_uint_eq(run(exec, cell), 13);
    ck_hip(hipGraphNodeSetEnabled(exec, middle, true));
    ck_hip(hipGraphDestroyNode(middle));
    ck_hip_eq(hipGraphNodeSetEnabled(exec, middle, false), hipErrorInvalidValue);
    ck_assert_uint_eq(run(exec, cell), 193);
}
END_TEST

START_TEST(a_child_is_replaced_by_one_of_its_shape)
{
    uint32_t *cell = new_cell();
    hipGraph_t graph = new_graph();
    hipGraphNode_t node;
    ck_hip(hipGraphAddChildGraphNode(&node, graph, NULL, 0, new_chain(cell, "12")));
    add_append(graph, node, cell, 3);
    hipGraphExec_t exec = instantiate(graph);
    ck_hip(hipGraphExecChildGraphNodeSetParams(exec, node, new_chain(cell, "45")));
    ck_assert_int_ne(hipGraphExecChildGraphNodeSetParams(exec, node, new_chain(cell, "6")),
                     hipSuccess);
    ck_assert_uint_eq(run(exec, cell), 453);
}
END_TEST

static void increment(void *counter)
{
    ++*(int *)counter;
}

START_TEST(a_pending_launch_keeps_its_host_function)
{
    int counters[2] = { 0 };
    hipGraph_t graph = new_graph();
    hipGraphNode_t node;
    ck_hip(hipGraphAddHostNode(&node, graph, NULL, 0, &(hipHostNodeParams){ increment, counters }));
    hipGraphExec_t exec = instantiate(graph);
    hipStream_t stream = new_stream();
    close_gate(stream);
    ck_hip(hipGraphLaunch(exec, stream));
    ck_hip(
        hipGraphExecHostNodeSetParams(exec, node, &(hipHostNodeParams){ increment, counters + 1 }));
    ck_hip(hipGraphDestroy(graph));
    ck_hip(hipGraphLaunch(exec, stream));
    ck_hip(hipGraphLaunch(exec, stream));
    ck_hip(hipGraphExecDestroy(exec));
    open_gate();
    ck_hip(hipStreamSynchronize(stream));
    ck_assert(counters[0] == 1 && counters[1] == 2);
}
END_TEST

/* A back end may make a new graph of one that was destroyed. */
START_TEST(a_new_graph_has_nothing_of_an_earlier_one)
{
    uint32_t *cell = new_cell(), *other = new_cell();
    for (int round = 0; round < 20; round++) {
        hipGraph_t apart = new_graph();
        add_append(apart, add_append(apart, NULL, cell, 1), cell, 2);
        add_append(apart, NULL, other, 3);
        ck_assert_uint_eq(run_once(apart, cell), 12);
        ck_assert_uint_eq(take(other), 3);
        ck_assert_uint_eq(run_once(new_chain(cell, "456"), cell), 456);

        hipGraph_t graph = new_chain(other, "789");
        hipGraphExec_t exec = instantiate(graph);
        ck_assert_uint_eq(run(exec, other), 789);
        ck_hip(hipGraphExecKernelNodeSetParams(exec, node_at(graph, 1), APPEND(cell, 5)));
        ck_assert_uint_eq(run(exec, other), 79);
        ck_assert_uint_eq(take(cell), 5);
        ck_hip(hipGraphExecDestroy(exec));
    }
}
END_TEST

RIG_MAIN(a_new_graph_has_nothing_of_an_earlier_one, a_change_reaches_later_launches_only,
         launches_of_one_graph_keep_their_order_across_streams,
         a_refused_update_says_why_and_changes_nothing, a_copy_keeps_the_direction_that_it_stated,
         a_disabled_node_keeps_its_place_and_its_changes, a_child_is_replaced_by_one_of_its_shape,
         a_pending_launch_keeps_its_host_function)
