#include "tests/fuzz/worker/seed.h"

#include "graph/op.h"
#include "proto/command.pb-c.h"
#include "proto/session.h"
#include "tests/fuzz/worker/device.h"

#include <sodium.h>
#include <stdlib.h>
#include <string.h>

#pragma GCC diagnostic ignored "-Wmissing-field-initializers"
#define MESSAGE(type, name, ...)                                                                   \
    (&(Hgd__##type){ PROTOBUF_C_MESSAGE_INIT(&hgd__##name##__descriptor), __VA_ARGS__ })
#define OP(kind, ...) MESSAGE(Op, op, .kind_case = HGD__OP__KIND_##kind, __VA_ARGS__)
#define ADD(kind, ...)                                                                             \
    add(MESSAGE(Command, command, .kind_case = HGD__COMMAND__KIND_##kind, __VA_ARGS__))

static const char code[] = "// hipgraph manifest 1\n// variables\n// kernel k 0 8 0:8\n// end\n"
                           ".version 7.0\n.target sm_70\n";

static uint8_t seed[4096];
static size_t n_seed_bytes;

static void add(const Hgd__Command *command)
{
    size_t n = hgd__command__pack(command, seed + n_seed_bytes + 2);
    if (n > UINT8_MAX)
        abort();
    seed[n_seed_bytes] = HGD_FRAME_COMMAND;
    seed[n_seed_bytes + 1] = (uint8_t)n;
    n_seed_bytes += 2 + n;
}

static void add_launch(uint16_t stream)
{
    struct hgd_launch launch = { .stream = stream };
    seed[n_seed_bytes++] = HGD_FRAME_LAUNCH;
    seed[n_seed_bytes++] = sizeof launch;
    memcpy(seed + n_seed_bytes, &launch, sizeof launch);
    n_seed_bytes += sizeof launch;
}

const uint8_t *seed_get(size_t *n_bytes)
{
    uint8_t hash[HGD_HASH_BYTES], args[8] = { 0 };
    crypto_generichash(hash, sizeof hash, (const uint8_t *)code, strlen(code), NULL, 0);
    uint32_t shape[] = { 2, 1, 1, 32, 1, 1 };
    Hgd__Op *ops[] = {
        OP(KERNEL, .kernel = MESSAGE(Kernel, kernel, .n_shape = 6, .shape = shape,
                                     .args = { sizeof args, args })),
        OP(FILL, .fill = MESSAGE(Fill, fill, OWN_DEVICE_MEMORY, 64, 128, 8, 2, 2, 7, 4)),
        OP(COPY, .copy = MESSAGE(Copy, copy, OWN_HOST_MEMORY, 64, 128,
                                 OWN_DEVICE_MEMORY + HGD_GRAIN - 256, 64, 128, 64, 2, 2)),
        OP(EVENT_RECORD, .event_record = MESSAGE(EventRecord, event_record, 1, true)),
        OP(EVENT_WAIT, .event_wait = 1),
        OP(EMPTY, .empty = true),
        OP(VALUE_WAIT, .value_wait = MESSAGE(ValueWait, value_wait, OWN_DEVICE_MEMORY, 0, 1, 4,
                                             hipStreamWaitValueEq)),
        OP(STREAM_WAIT, .stream_wait = 1),
    };
    Hgd__Op *host = OP(HOST_STEP, .host_step = MESSAGE(HostStep, host_step, 5));
    const size_t n_nodes = 6;

    n_seed_bytes = 0;
    ADD(LOAD_MODULE, .load_module = MESSAGE(LoadModule, load_module, .hash = { sizeof hash, hash },
                                            .code = { strlen(code), (uint8_t *)code }));
    ADD(GET_FUNCTION, .get_function = MESSAGE(GetFunction, get_function, .name = (char *)"k"));
    ADD(GET_VARIABLE, .get_variable = MESSAGE(GetVariable, get_variable, .name = (char *)"v"));
    ADD(GET_OCCUPANCY, .get_occupancy = MESSAGE(GetOccupancy, get_occupancy, .n_threads = 32));
    ADD(SUBMIT, .submit = MESSAGE(Submit, submit, .stream = 3, .op = host));
    ADD(HOST_STEP_DONE, .host_step_done = 0);
    for (uint32_t i = 0; i < HGD_COUNT(ops); i++)
        ADD(SUBMIT, .submit = MESSAGE(Submit, submit, i % 3, (int32_t)i % 2, ops[i]));
    uint32_t deps[] = { 0, 0, 1, 2, 3 };
    for (size_t i = 1; i < n_nodes; i++) {
        ops[i]->deps = &deps[i - 1];
        ops[i]->n_deps = 1;
    }
    ADD(INSTANTIATE,
        .instantiate = MESSAGE(Instantiate, instantiate, .n_nodes = n_nodes, .nodes = ops));
    add_launch(4);
    ADD(UPDATE, .update = MESSAGE(Update, update, .n_indices = 1, .indices = deps, .n_nodes = 1,
                                  .nodes = ops));
    add_launch(5);
    ADD(DESTROY_EXEC, .destroy_exec = 0);
    ADD(GET_OCCUPANCY, .get_occupancy = MESSAGE(GetOccupancy, get_occupancy, .n_threads = 64));
    *n_bytes = n_seed_bytes;
    return seed;
}
