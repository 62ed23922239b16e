/* A graph survives its trip through protobuf, and whatever else arrives is refused or valid. */
#include "graph/wire.h"

#include "proto/protocol.h"
#include "proto/unpack_arena.h"
#include "tests/rig/rig.h"

#include <stdlib.h>
#include <string.h>

static uint32_t below(uint32_t n)
{
    return (uint32_t)random() % n;
}

static uint64_t any_word(void)
{
    return (uint64_t)random() << 33 ^ (uint64_t)random();
}

/* Holds up to 8 slices of 8 rows of 256 bytes, with addresses and pitches beyond 32 bits. */
static struct hgd_span any_span(void)
{
    uint64_t pitch = (256 + 4 * (uint64_t)below(64)) << below(30);
    return (struct hgd_span){ .address = any_word() / 8 * 4,
                              .pitch = pitch,
                              .slice_pitch = pitch * (8 + below(8)) };
}

static struct hgd_op any_op(void)
{
    static uint8_t args[64];
    struct hgd_op op;
    memset(&op, 0, sizeof op);
    do
        op.kind = below(HGD_OP_KIND_COUNT);
    while (hgd_op_class(&op) == HGD_CLASS_CLIENT);
    op.device = below(3);
    switch (op.kind) {
    case HGD_OP_KERNEL:
        for (size_t i = 0; i < sizeof args; i++)
            args[i] = (uint8_t)random();
        op.kernel = (struct hgd_kernel_op){ .function = below(HGD_MAX_FUNCTIONS),
                                            .n_shared_bytes = below(99999),
                                            .cooperative = below(2),
                                            .n_arg_bytes = below(sizeof args),
                                            .args = args };
        for (int axis = 0; axis < 3; axis++) {
            op.kernel.grid[axis] = 1 + below(INT32_MAX);
            op.kernel.block[axis] = 1 + below(1024);
            op.kernel.trim[axis] = below(4) ? 0 : below(op.kernel.block[axis]);
        }
        break;
    case HGD_OP_COPY:
        op.copy = (struct hgd_copy_op){ any_span(), any_span(), 1 + below(256), 1 + below(8),
                                        1 + below(8) };
        break;
    case HGD_OP_FILL:
        op.fill = (struct hgd_fill_op){ any_span(),   1 + below(64),        1 + below(8),
                                        1 + below(8), (uint32_t)any_word(), 1U << below(3) };
        break;
    case HGD_OP_BLAS:
        op.blas = (struct hgd_blas_op){ .alpha = any_word() / 8 * 8,
                                        .beta = any_word() / 8 * 8,
                                        .m = 1 + (int)below(99),
                                        .n = 1 + (int)below(99),
                                        .k = (int)below(99),
                                        .count = 1 + (int)below(99),
                                        .precision = (uint8_t)below(HGD_BLAS_PRECISION_COUNT),
                                        .flags = (uint16_t)below(HGD_BLAS_ALL_FLAGS + 1) };
        for (int i = 0; i < HGD_BLAS_OPERAND_COUNT; i++) {
            op.blas.address[i] = any_word() / 8 * 8;
            op.blas.stride[i] = (int64_t)any_word();
            op.blas.ld[i] = 99 + (int)below(99);
        }
        break;
    case HGD_OP_HOST:
        op.host = (struct hgd_host_op){ any_word(), below(HGD_HOST_CHANNEL_COUNT) };
        break;
    case HGD_OP_EVENT_RECORD:
    case HGD_OP_EVENT_WAIT:
        op.event.slot = below(2) * below(HGD_MAX_EVENTS);
        op.event.timed = op.kind == HGD_OP_EVENT_RECORD && below(2);
        break;
    case HGD_OP_STREAM_WAIT:
        op.awaited_stream = below(2) * below(HGD_MAX_STREAMS);
        break;
    case HGD_OP_VALUE_WAIT:
        op.value_wait = (struct hgd_value_wait_op){ { .address = any_word() / 8 * 8 },
                                                    any_word(),
                                                    any_word(),
                                                    4U << below(2),
                                                    below(4),
                                                    below(9) };
        break;
    default:
        break;
    }
    return op;
}

static struct hgd_flat any_graph(uint32_t n_nodes)
{
    struct hgd_flat graph = { 0 };
    for (uint32_t i = 0; i < n_nodes; i++) {
        uint32_t deps[4];
        size_t n_deps = i ? below(HGD_COUNT(deps) + 1) : 0;
        for (size_t d = 0; d < n_deps; d++)
            deps[d] = below(i);
        struct hgd_op op = any_op();
        ck_assert_int_eq(hgd_flat_append(&graph, &op, deps, n_deps), hipSuccess);
    }
    return graph;
}

static uint8_t *pack(const struct hgd_flat *graph, size_t *n_bytes)
{
    Hgd__Instantiate message = HGD__INSTANTIATE__INIT;
    message.nodes = hgd_flat_to_wire(graph, NULL, graph->n_nodes);
    message.n_nodes = graph->n_nodes;
    ck_assert_ptr_nonnull(message.nodes);
    *n_bytes = hgd__instantiate__get_packed_size(&message);
    uint8_t *bytes = malloc(*n_bytes + 1);
    hgd__instantiate__pack(&message, bytes);
    free((void *)message.nodes);
    return bytes;
}

static hipError_t unpack(const uint8_t *bytes, size_t n_bytes, struct hgd_flat *out)
{
    static struct hgd_unpack_arena arena;
    *out = (struct hgd_flat){ 0 };
    const Hgd__Instantiate *message = (Hgd__Instantiate *)hgd_unpack_arena_read(
        &arena, &hgd__instantiate__descriptor, bytes, n_bytes);
    hipError_t err =
        message ? hgd_flat_from_wire(message->nodes, message->n_nodes, out) : hipErrorInvalidValue;
    hgd_unpack_arena_clear(&arena);
    return err;
}

START_TEST(every_field_and_edge_survives_the_trip)
{
    srandom(1);
    for (uint32_t n_nodes = 0; n_nodes < 1000; n_nodes = 2 * n_nodes + 1) {
        struct hgd_flat sent = any_graph(n_nodes);
        struct hgd_flat got;
        size_t n_bytes;
        uint8_t *bytes = pack(&sent, &n_bytes);
        ck_assert_int_eq(unpack(bytes, n_bytes, &got), hipSuccess);
        free(bytes);

        ck_assert_uint_eq(got.n_nodes, n_nodes);
        for (uint32_t i = 0; i < n_nodes; i++) {
            ck_assert_msg(hgd_op_equal(&got.nodes[i].op, &sent.nodes[i].op),
                          "node %u, of kind %d, has changed", i, sent.nodes[i].op.kind);
            ck_assert_uint_eq(got.nodes[i].n_deps, sent.nodes[i].n_deps);
            for (uint32_t d = 0; d < got.nodes[i].n_deps; d++)
                ck_assert_uint_eq(hgd_flat_deps(&got, i)[d], hgd_flat_deps(&sent, i)[d]);
        }
        hgd_flat_fini(&sent);
        hgd_flat_fini(&got);
    }
}
END_TEST

START_TEST(damaged_bytes_give_an_error_or_a_valid_graph)
{
    srandom(1);
    int n_accepted = 0;
    const int n_tries = 3000;
    for (int try = 0; try < n_tries; try++) {
        struct hgd_flat graph = any_graph(4);
        size_t n_bytes;
        uint8_t *bytes = pack(&graph, &n_bytes);
        hgd_flat_fini(&graph);
        for (uint32_t n = 1 + below(3); n > 0; n--)
            bytes[below((uint32_t)n_bytes)] = (uint8_t)(below(2) ? random() : below(3));
        n_bytes -= below(4) ? 0 : below((uint32_t)n_bytes);

        if (unpack(bytes, n_bytes, &graph) == hipSuccess)
            n_accepted++;
        else
            ck_assert_uint_eq(graph.n_nodes, 0);
        for (size_t i = 0; i < graph.n_nodes; i++) {
            ck_assert(graph.nodes[i].op.kind <= HGD_OP_VALUE_WAIT &&
                      hgd_op_check(&graph.nodes[i].op) == hipSuccess);
            for (uint32_t d = 0; d < graph.nodes[i].n_deps; d++)
                ck_assert_uint_lt(hgd_flat_deps(&graph, i)[d], i);
        }
        hgd_flat_fini(&graph);
        free(bytes);
    }
    ck_assert(n_accepted > 0 && n_accepted < n_tries);
}
END_TEST

static hipError_t trip(struct hgd_op op)
{
    struct hgd_wire_op wire;
    hgd_op_to_wire(&op, &wire);
    return hgd_op_from_wire(&wire.message, &op);
}

#define KERNEL(...)                                                                                \
    trip((struct hgd_op){ HGD_OP_KERNEL, .kernel = { .block = { 2, 1, 1 }, __VA_ARGS__ } })
#define COPY(...) trip((struct hgd_op){ HGD_OP_COPY, .copy = { __VA_ARGS__ } })
#define FILL(...) trip((struct hgd_op){ HGD_OP_FILL, .fill = { __VA_ARGS__ } })

START_TEST(each_limit_of_an_operation_holds_on_both_sides)
{
    static char args[HGD_MAX_ARG_BYTES + 1];
    ck_assert(!KERNEL(.grid = { 1, 1, 1 }, .n_arg_bytes = HGD_MAX_ARG_BYTES, .args = args));
    ck_assert(KERNEL(.grid = { 1, 1, 1 }, .n_arg_bytes = sizeof args, .args = args));
    ck_assert(KERNEL(.grid = { 1, 0, 1 }));
    ck_assert(!KERNEL(.grid = { 1, 1, 1 }, .trim = { 1 }));
    ck_assert(KERNEL(.grid = { 1, 1, 1 }, .trim = { 2 }));
    ck_assert(KERNEL(.grid = { 1, 1, 1 }, .function = HGD_MAX_FUNCTIONS));

    const struct hgd_span tight = { .pitch = 8, .slice_pitch = 16 };
    const struct hgd_span high = { .address = UINT64_MAX - 8 };
    const struct hgd_span vast = { .pitch = UINT64_C(1) << 63 };
    ck_assert(!COPY(tight, tight, 8, 2, 2));
    ck_assert(COPY(tight, tight, 9, 2, 1));
    ck_assert(COPY(tight, tight, 8, 3, 2));
    ck_assert(COPY(tight, tight, 0, 1, 1));
    ck_assert(!COPY(tight, high, 8, 1, 1));
    ck_assert(COPY(tight, high, 9, 1, 1));
    ck_assert(COPY(vast, tight, 1, 3, 1));

    ck_assert(!FILL(tight, 2, 2, 2, 0, 4));
    ck_assert(FILL(tight, 2, 2, 2, 0, 3));
    ck_assert(FILL(tight, 2, 2, 2, 0, 0));
    ck_assert(FILL(high, 1, 1, 1, 0, 2));
    ck_assert(FILL(tight, (UINT64_C(1) << 62) + 1, 1, 1, 0, 4));

    ck_assert(!trip((struct hgd_op){ HGD_OP_EVENT_WAIT, .event.slot = HGD_MAX_EVENTS - 1 }));
    ck_assert(trip((struct hgd_op){ HGD_OP_EVENT_WAIT, .event.slot = HGD_MAX_EVENTS }));
    ck_assert(trip((struct hgd_op){ HGD_OP_STREAM_WAIT, .awaited_stream = HGD_MAX_STREAMS }));
    ck_assert(trip((struct hgd_op){ HGD_OP_HOST, .host.channel = HGD_HOST_CHANNEL_COUNT }));
    ck_assert(!trip(
        (struct hgd_op){ HGD_OP_VALUE_WAIT, .value_wait = { .word.address = 4, .n_bytes = 4 } }));
    ck_assert(trip(
        (struct hgd_op){ HGD_OP_VALUE_WAIT, .value_wait = { .word.address = 4, .n_bytes = 8 } }));
    ck_assert(trip((struct hgd_op){ .kind = HGD_OP_ALLOC }));
}
END_TEST

START_TEST(a_node_depends_only_on_earlier_ones)
{
    struct hgd_wire_op wires[2];
    Hgd__Op *nodes[] = { &wires[0].message, &wires[1].message };
    for (uint32_t dep = 0; dep < 3; dep++) {
        hgd_op_to_wire(&(struct hgd_op){ 0 }, &wires[0]);
        hgd_op_to_wire(&(struct hgd_op){ 0 }, &wires[1]);
        nodes[1]->deps = &dep;
        nodes[1]->n_deps = 1;
        struct hgd_flat graph;
        ck_assert_int_eq(hgd_flat_from_wire(nodes, 2, &graph),
                         dep == 0 ? hipSuccess : hipErrorInvalidValue);
        hgd_flat_fini(&graph);
    }
}
END_TEST

RIG_UNIT_MAIN(every_field_and_edge_survives_the_trip, damaged_bytes_give_an_error_or_a_valid_graph,
              each_limit_of_an_operation_holds_on_both_sides, a_node_depends_only_on_earlier_ones)
