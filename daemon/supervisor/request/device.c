#include "daemon/supervisor/request/device.h"

#include "daemon/supervisor/base/machine.h"
#include "daemon/supervisor/client/migration.h"
#include "daemon/supervisor/client/placement.h"
#include "daemon/supervisor/memory/room.h"
#include "daemon/supervisor/swap/admission.h"
#include "daemon/supervisor/swap/scheduler.h"
#include "daemon/supervisor/worker/pool_worker.h"
#include "daemon/supervisor/worker/spare_worker.h"

/* Returns false if it has answered. On a full device, only other workers can have a context. */
static bool note_opened(struct hgd_client *client, const Hgd__WorkerResponse *response)
{
    uint32_t device = client->worker_request.message.open_device;
    if (!response->error) {
        client->devices_opened |= UINT64_C(1) << device;
        hgd_swap_end_promise(client);
        return true;
    }
    if (response->error == hipErrorOutOfMemory && hgd_worker_processes_are_exiting() &&
        hgd_client_retry_when_freed(client))
        return false;
    struct hgd_worker_process *other =
        response->error == hipErrorOutOfMemory && hgd_migration_is_possible(client)
            ? hgd_placement_find_any(client)
            : NULL;
    if (other) {
        hgd_migration_insist(client, other);
        hgd_client_retry(client);
    } else if (response->error == hipErrorOutOfMemory && hgd_swap_could_help(client, device)) {
        hgd_swap_make_room(client, device, HGD_CONTEXT_BYTES);
    } else {
        hgd_client_finish(client, response->error, response->reason);
    }
    return false;
}

static void on_opened(struct hgd_client *client, const Hgd__WorkerResponse *response,
                      struct hgd_fds *fds)
{
    (void)fds;
    if (note_opened(client, response))
        hgd_client_finish(client, hipSuccess, NULL);
}

static void on_opened_first(struct hgd_client *client, const Hgd__WorkerResponse *response,
                            struct hgd_fds *fds)
{
    (void)fds;
    if (note_opened(client, response))
        hgd_client_retry(client);
}

static void open_device(struct hgd_client *client, uint32_t device, hgd_client_done_fn *done)
{
    hgd_client_use_device(client, device);
    hgd_client_prepare_request(client, HGD__WORKER_REQUEST__KIND_OPEN_DEVICE)->open_device = device;
    hgd_client_ask_worker(client, done);
    hgd_spare_worker_note_use(client->worker->side_by_side, UINT64_C(1) << device);
}

hipError_t hgd_request_open_device(struct hgd_client *client, uint32_t device)
{
    if (!hgd_client_has_device(client, device))
        return hipErrorInvalidDevice;
    open_device(client, device, on_opened);
    return hipSuccess;
}

void hgd_request_open_device_first(struct hgd_client *client, uint32_t device)
{
    open_device(client, device, on_opened_first);
}

static void answer_free_bytes(struct hgd_client *client, uint32_t device, hipError_t err,
                              uint64_t n_free)
{
    Hgd__Response answer = HGD__RESPONSE__INIT;
    answer.error = err;
    answer.n_total_bytes =
        HGD_MIN(hgd_machine_device_bytes(device), hgd_program_memory_limit(&client->info));
    answer.n_bytes = HGD_MIN(n_free, hgd_program_memory_left(&client->info, device));
    hgd_client_respond(client, &answer, NULL);
}

/* What it has swapped itself is not free. */
static uint64_t count_free(const struct hgd_client *client, uint32_t device)
{
    int64_t n_free = hgd_room_free(device);
    if (!client->worker) {
        HGD_EACH_HELD(allocation, &client->memory)
            n_free -= allocation->device == device ? (int64_t)allocation->n_swapped_bytes : 0;
    }
    return (uint64_t)HGD_MAX(n_free, 0);
}

static void on_free_bytes(struct hgd_client *client, const Hgd__WorkerResponse *response,
                          struct hgd_fds *fds)
{
    (void)fds;
    uint32_t device = client->worker_request.message.free_bytes;
    uint64_t n_free =
        response->n_bytes - HGD_MIN(response->n_bytes, hgd_spare_worker_headroom(device));
    if (!response->error)
        hgd_room_measure(device, response->n_bytes);
    answer_free_bytes(client, device, response->error,
                      hgd_machine->is_native ? HGD_MIN(n_free, count_free(client, device))
                                             : n_free);
}

hipError_t hgd_request_free_bytes(struct hgd_client *client, uint32_t device)
{
    if (!hgd_client_has_device(client, device))
        return hipErrorInvalidDevice;
    if (!client->worker) {
        answer_free_bytes(client, device, hipSuccess, count_free(client, device));
        return hipSuccess;
    }
    if (hgd_pieces_are_being_freed() && hgd_client_retry_when_freed(client))
        return hipSuccess;
    hgd_client_prepare_request(client, HGD__WORKER_REQUEST__KIND_FREE_BYTES)->free_bytes = device;
    hgd_client_ask_worker(client, on_free_bytes);
    return hipSuccess;
}

/* Sets `*has_it` if the client has its worker to itself. Otherwise, unless it fails, it has started
 * a move and asked the client to try again. */
static hipError_t isolate(struct hgd_client *client, enum hgd_separation separation, bool *has_it)
{
    /* Those with plain memory are in a pool only because they have chosen to share its fate. */
    *has_it = hgd_placement_claim_worker(client, separation) ||
              (separation == HGD_SEPARATION_VARIABLES &&
               !hgd_machine->devices[client->devices.at[0]]->places_memory);
    if (*has_it)
        return hipSuccess;
    if (!hgd_migration_is_possible(client)) {
        client->info.refusal =
            "that needs a worker of its own, and this program cannot move to one";
        return hipErrorNotSupported;
    }
    struct hgd_worker_process *own =
        hgd_placement_find_own(client, separation, &client->info.refusal);
    if (!own)
        return hipErrorOutOfMemory;
    hgd_migration_insist(client, own);
    hgd_client_retry(client);
    return hipSuccess;
}

static bool is_open(const struct hgd_client *client, uint32_t device)
{
    return device < HGD_MAX_DEVICES && client->devices_opened >> device & 1;
}

static void on_variable_room(struct hgd_client *client, const Hgd__WorkerResponse *response,
                             struct hgd_fds *fds)
{
    (void)fds;
    /* No variable is there before the first room is. */
    struct hgd_driver_memory *own =
        &client->memory.of_driver[client->worker_request.device_bytes.device];
    if (response->error && client->former_bytes == 0)
        own->variable_room = 0;
    hgd_client_finish(client, response->error, NULL);
}

hipError_t hgd_request_variable_room(struct hgd_client *client, const Hgd__DeviceBytes *args)
{
    bool is_alone = false;
    hipError_t err = is_open(client, args->device)
                         ? isolate(client, HGD_SEPARATION_VARIABLES, &is_alone)
                         : hipErrorInvalidDevice;
    if (err || !is_alone)
        return err;
    for (uint32_t device = 0; device < hgd_machine->n_devices; device++)
        if (is_open(client, device) &&
            (client->info.refusal = hgd_admission_check(client, device, 0, true)))
            return hipErrorOutOfMemory;
    struct hgd_client_memory *memory = &client->memory;
    client->former_bytes = memory->of_driver ? memory->of_driver[args->device].variable_room : 0;
    err = hgd_client_memory_charge_variables(memory, args);
    if (err)
        return err;
    Hgd__DeviceBytes *room =
        hgd_client_prepare_request(client, HGD__WORKER_REQUEST__KIND_VARIABLE_ROOM)->variable_room;
    room->device = args->device;
    room->n_bytes = memory->of_driver[args->device].variable_room;
    hgd_client_ask_worker(client, on_variable_room);
    return hipSuccess;
}

static void on_stack_set(struct hgd_client *client, const Hgd__WorkerResponse *response,
                         struct hgd_fds *fds)
{
    (void)fds;
    Hgd__DeviceBytes former = client->worker_request.device_bytes;
    former.n_bytes = client->former_bytes;
    if (response->error)
        (void)hgd_client_memory_charge_stack(&client->memory, &former);
    uint64_t n_bytes = client->worker_request.device_bytes.n_bytes *
                       hgd_machine->devices[former.device]->n_stack_threads;
    hgd_swap_end_promise(client);
    if (response->error == hipErrorOutOfMemory) {
        hgd_swap_make_room(client, former.device, n_bytes);
        return;
    }
    client->swap.n_shortfalls = 0;
    hgd_client_finish(client, response->error, NULL);
}

hipError_t hgd_request_set_stack(struct hgd_client *client, const Hgd__DeviceBytes *args)
{
    if (!is_open(client, args->device))
        return hipErrorInvalidDevice;
    if (args->n_bytes == 0 || args->n_bytes > hgd_machine->devices[args->device]->max_stack_bytes)
        return hipErrorInvalidValue;
    bool is_alone = false;
    hipError_t err = isolate(client, HGD_SEPARATION_STACK, &is_alone);
    if (err || !is_alone)
        return err;
    struct hgd_client_memory *memory = &client->memory;
    client->former_bytes = memory->of_driver ? memory->of_driver[args->device].stack_bytes : 0;
    err = hgd_client_memory_charge_stack(memory, args);
    if (err)
        return err;
    Hgd__DeviceBytes *stack =
        hgd_client_prepare_request(client, HGD__WORKER_REQUEST__KIND_SET_STACK)->set_stack;
    stack->device = args->device;
    stack->n_bytes = args->n_bytes;
    hgd_client_ask_worker(client, on_stack_set);
    return hipSuccess;
}
