#include "daemon/worker/command.h"

#include "daemon/worker/client/ring_reader.h"
#include "daemon/worker/client/timeline.h"
#include "daemon/worker/device/partition.h"
#include "daemon/worker/graph/instantiate.h"
#include "daemon/worker/graph/launch.h"
#include "daemon/worker/graph/update.h"
#include "daemon/worker/op/device_op.h"
#include "daemon/worker/op/host_step.h"
#include "daemon/worker/op/step.h"
#include "daemon/worker/resource/blas_library.h"
#include "daemon/worker/resource/module.h"
#include "graph/wire.h"
#include "proto/unpack_arena.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A longer command is decoded on another thread. No Submit is as long. */
#define MAX_SMALL_BYTES (64 * HGD_KIB)

/* A command, with as much of its work done as needs nothing of its client's. */
struct decoded {
    const Hgd__Command *command; /* NULL if it is malformed. */
    struct hgd_exec *exec;       /* These two until its handler takes them. */
    void *code;
    size_t n_nodes_updated;
};

struct large_command {
    struct hgd_async_job job;
    struct hgd_incremental running;
    struct hgd_worker_client *client;
    const uint8_t *body;
    size_t n_bytes;
    struct decoded decoded;
    struct hgd_unpack_arena arena;
};

/* These two may be called on any thread. */
static struct decoded decode(const struct hgd_worker_client *client, struct hgd_unpack_arena *arena,
                             const uint8_t *body, size_t n_bytes)
{
    const Hgd__Command *command =
        (Hgd__Command *)hgd_unpack_arena_read(arena, &hgd__command__descriptor, body, n_bytes);
    struct decoded decoded = { .command = command };
    if (command && command->kind_case == HGD__COMMAND__KIND_INSTANTIATE) {
        decoded.exec = hgd_exec_new(command->instantiate, client->ordinals);
    } else if (command && command->kind_case == HGD__COMMAND__KIND_LOAD_MODULE) {
        ProtobufCBinaryData code = command->load_module->code;
        if (code.len > 0 && (decoded.code = malloc(code.len)))
            memcpy(decoded.code, code.data, code.len);
    }
    return decoded;
}

static void discard(struct decoded *decoded, struct hgd_unpack_arena *arena)
{
    if (decoded->exec)
        hgd_exec_free(decoded->exec);
    if (decoded->code)
        free(decoded->code);
    hgd_unpack_arena_clear(arena);
}

static hipError_t take_cu_mask(struct hgd_worker_client *client, const uint8_t *bytes,
                               size_t n_bytes)
{
    struct hgd_cu_mask mask;
    if (n_bytes != sizeof mask)
        return n_bytes == 0 ? hipSuccess : hipErrorInvalidValue;
    memcpy(&mask, bytes, sizeof mask);
    hgd_worker_client_record(client)->cu_mask = hgd_partition_number_mask(&mask);
    return hipSuccess;
}

static hipError_t submit(struct hgd_worker_client *client, const Hgd__Submit *message)
{
    struct hgd_op op;
    hipError_t err = hgd_op_from_wire(message->op, &op)
                         ?: take_cu_mask(client, message->cu_mask.data, message->cu_mask.len);
    if (err || message->stream >= HGD_MAX_STREAMS)
        return err ?: hipErrorInvalidHandle;

    struct hgd_progress *progress = hgd_record_tasks(hgd_worker_client_record(client), 1, 1);
    if (progress->state == HGD_TASK_ENDED)
        op = (struct hgd_op){ .kind = HGD_OP_EMPTY };
    struct hgd_task *task;
    err = hgd_op_is_step(&op) ? hgd_step_new(client, &op, 1, progress, &task)
                              : hgd_device_op_new(client, &op, &task);
    if (err)
        return err;
    hgd_task_adopt(task, progress);
    task->priority = message->priority;
    hgd_task_follow(task, hgd_timeline_last(&client->streams, message->stream));
    hgd_task_append_to_stream(task, message->stream);
    return hipSuccess;
}

static hipError_t clear_fault(struct hgd_worker_client *client)
{
    Hgd__Reply reply = HGD__REPLY__INIT;
    reply.error = hgd_worker_client_clear_fault(client) ? hipSuccess : hipErrorNotReady;
    hgd_worker_client_reply(client, &reply);
    return hipSuccess;
}

static hipError_t instantiate(struct hgd_worker_client *client, struct decoded *decoded)
{
    struct hgd_exec *exec = decoded->exec;
    decoded->exec = NULL;
    return hgd_exec_instantiate(client, decoded->command->instantiate, exec);
}

static hipError_t dispatch(struct hgd_worker_client *client, struct decoded *decoded)
{
    const Hgd__Command *command = decoded->command;
    if (command->kind_case != HGD__COMMAND__KIND_SUBMIT && hgd_worker_client_was_refused(client))
        return hipSuccess;
    switch (command->kind_case) {
    case HGD__COMMAND__KIND_SUBMIT:
        return submit(client, command->submit);
    case HGD__COMMAND__KIND_HOST_STEP_DONE:
        return hgd_host_step_done(client, command->host_step_done);
    case HGD__COMMAND__KIND_INSTANTIATE:
        return instantiate(client, decoded);
    case HGD__COMMAND__KIND_UPDATE:
        return hgd_exec_update(client, command->update, &decoded->n_nodes_updated);
    case HGD__COMMAND__KIND_DESTROY_EXEC:
        return hgd_exec_destroy(client, command->destroy_exec);
    case HGD__COMMAND__KIND_LOAD_MODULE:
        return hgd_module_load(client, command->load_module, &decoded->code);
    case HGD__COMMAND__KIND_UNLOAD_MODULE:
        return hgd_module_unload(client, command->unload_module);
    case HGD__COMMAND__KIND_GET_FUNCTION:
        return hgd_module_get_function(client, command->get_function);
    case HGD__COMMAND__KIND_GET_VARIABLE:
        return hgd_module_get_variable(client, command->get_variable);
    case HGD__COMMAND__KIND_GET_OCCUPANCY:
        return hgd_module_get_occupancy(client, command->get_occupancy);
    case HGD__COMMAND__KIND_LOAD_BLAS:
        return hgd_blas_library_answer(client);
    case HGD__COMMAND__KIND_CLEAR_FAULT:
        return clear_fault(client);
    default:
        return hipErrorNotSupported;
    }
}

/* Returns false if it has to be called again. */
static bool run(struct hgd_worker_client *client, struct decoded *decoded)
{
    const Hgd__Command *command = decoded->command;
    if (client->has_ended)
        return true;
    hipError_t err = command ? dispatch(client, decoded) : hipErrorInvalidValue;
    if (err == hipErrorNotReady)
        return false;
    if (err) {
        const ProtobufCFieldDescriptor *field =
            command ? protobuf_c_message_descriptor_get_field(&hgd__command__descriptor,
                                                              command->kind_case)
                    : NULL;
        char cause[80];
        snprintf(cause, sizeof cause, "its %s command was refused",
                 field ? field->name : "malformed");
        hgd_worker_client_fail(client, err, cause);
    }
    return true;
}

static void run_small(struct hgd_worker_client *client, const uint8_t *body, size_t n_bytes)
{
    static struct hgd_unpack_arena arena;
    struct decoded decoded = decode(client, &arena, body, n_bytes);
    while (!run(client, &decoded))
        continue;
    discard(&decoded, &arena);
}

static void discard_run(struct hgd_async_job *job)
{
    struct large_command *large = (struct large_command *)job;
    discard(&large->decoded, &large->arena);
}

static void discard_done(struct hgd_async_job *job)
{
    free(job);
}

static void run_piece(struct hgd_incremental *work)
{
    struct large_command *large = HGD_CONTAINER(work, struct large_command, running);
    if (!run(large->client, &large->decoded)) {
        hgd_incremental_schedule(work);
        return;
    }
    hgd_ring_reader_resume(large->client);
    /* In the same lane, so that such memory cannot pile up. */
    large->job.run = discard_run;
    large->job.done = discard_done;
    hgd_async_job_start(&large->job);
}

/* From a copy: if the client moves meanwhile, the next worker may write to the journal. */
static void decode_run(struct hgd_async_job *job)
{
    struct large_command *large = (struct large_command *)job;
    uint8_t *body = malloc(large->n_bytes);
    if (body)
        large->decoded = decode(large->client, &large->arena,
                                memcpy(body, large->body, large->n_bytes), large->n_bytes);
    free(body);
}

static void decode_done(struct hgd_async_job *job)
{
    run_piece(&((struct large_command *)job)->running);
}

static void start_large(struct hgd_worker_client *client, const uint8_t *body, size_t n_bytes)
{
    struct large_command *large = calloc(1, sizeof *large);
    if (!large) {
        hgd_worker_client_fail(client, hipErrorOutOfMemory, "there is no memory for its command");
        return;
    }
    large->job = (struct hgd_async_job){ .run = decode_run,
                                         .done = decode_done,
                                         .lane = hgd_worker_client_lane(client, HGD_LANE_COMMAND) };
    large->running.run = run_piece;
    large->client = client;
    large->body = body;
    large->n_bytes = n_bytes;
    hgd_ring_reader_pause(client);
    hgd_async_job_start(&large->job);
}

void hgd_command_run(struct hgd_worker_client *client)
{
    const struct hgd_frame *frame = &hgd_worker_client_record(client)->entry->frame;
    const uint8_t *body = hgd_worker_client_record(client)->entry->body;
    struct hgd_launch launch;
    _Static_assert(HGD_MAX_STREAMS > UINT16_MAX, "any launch names a possible stream");
    if (frame->type == HGD_FRAME_LAUNCH && frame->n_bytes >= sizeof launch) {
        memcpy(&launch, body, sizeof launch);
        hipError_t err =
            take_cu_mask(client, body + sizeof launch, frame->n_bytes - sizeof launch)
                ?: hgd_exec_launch(client, launch.exec, launch.stream, launch.priority);
        if (err)
            hgd_worker_client_fail(client, err, "its graph launch was refused");
    } else if (frame->type == HGD_FRAME_COMMAND && frame->n_bytes <= MAX_SMALL_BYTES) {
        run_small(client, body, frame->n_bytes);
    } else if (frame->type == HGD_FRAME_COMMAND) {
        start_large(client, body, frame->n_bytes);
    } else {
        hgd_worker_client_fail(client, hipErrorInvalidValue, "it sent a frame of no known type");
    }
}
