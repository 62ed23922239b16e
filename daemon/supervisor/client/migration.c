#include "daemon/supervisor/client/migration.h"

#include "daemon/supervisor/base/machine.h"
#include "daemon/supervisor/client/client_state.h"
#include "daemon/supervisor/client/doorbell.h"
#include "daemon/supervisor/client/map_request.h"
#include "daemon/supervisor/client/placement.h"
#include "daemon/supervisor/tenant/event_log.h"
#include "daemon/supervisor/tenant/tenant.h"

/* After the first number of workers has failed to take a client, it may be the cause, and is kept
 * from others. After the second it is given up. */
#define SUSPECT_FAILURES 2
#define MAX_FAILURES 8
/* How long a client waits for there to be room for a worker. */
#define MAX_UNPLACED_MS 60000
/* A program that has heard of its fault usually exits, and then needs no worker. */
#define FAULT_DELAY_MS 200
#define FIRST_PATIENCE_MS 100
#define MAX_DOUBLINGS 10
/* A second fault within this time is a client that keeps faulting. */
#define FAULTING_MS 60000
#define CANNOT_MOVE "its plain memory or device variables were there"

static void set_phase(struct hgd_client *client, enum hgd_migration_phase phase)
{
    client->migration.phase = phase;
    client->migration.cursor = 0;
    hgd_client_save(client);
    hgd_client_listen(client);
}

static void finish(struct hgd_client *client, hipError_t err, const char *reason)
{
    struct hgd_migration *migration = &client->migration;
    hgd_client_placed_fn *placed = migration->placed;
    hipError_t fault = migration->fault ?: hipErrorLaunchFailure;
    migration->placed = NULL;
    migration->fault = hipSuccess;
    migration->n_failures = 0;
    migration->unplaced_ms = migration->lost_ms = 0;
    set_phase(client, HGD_MIGRATION_NONE);
    if (placed) {
        placed(client, err, reason);
    } else if (err) {
        hgd_event_log_add(HGD_EVENT_FAULT, &client->info, "it ends with its worker: %s", reason);
        snprintf(client->session->error_reason, sizeof client->session->error_reason,
                 "its worker is lost, and %s", reason);
        hgd_client_end(client, fault);
    }
}

/* Returns whether there is still hope. */
static bool note_failure(struct hgd_client *client)
{
    client->migration.failed_pid = client->worker_pid;
    if (++client->migration.n_failures >= SUSPECT_FAILURES)
        hgd_placement_separate(client, HGD_SEPARATION_FAILED_MOVES);
    return client->migration.n_failures <= MAX_FAILURES;
}

static bool has_draining_worker(const struct hgd_pool *pool)
{
    const struct hgd_worker_process *worker;
    LIST_FOREACH(worker, &pool->workers, pool_link)
        if (worker->is_draining)
            return true;
    return false;
}

/* Of the lost workers where its kernels may still be running, the first; or NULL. One that was lost
 * before it last ran elsewhere has none of them. */
static const struct hgd_worker_process *find_stopping(const struct hgd_client *client)
{
    uint64_t since_ms = client->migration.lost_ms ?: UINT64_MAX;
    const struct hgd_worker_process *first = NULL;
    const struct hgd_worker_process *worker;
    LIST_FOREACH(worker, &hgd_worker_processes, link)
        if (worker->pool == client->pool && worker->is_lost && !worker->has_stopped &&
            worker->lost_ms >= since_ms && (!first || worker->lost_ms < first->lost_ms))
            first = worker;
    return first;
}

static void on_step(struct hgd_client *client, const Hgd__WorkerResponse *response,
                    struct hgd_fds *fds);

static void attach(struct hgd_client *client)
{
    struct hgd_migration *migration = &client->migration;
    uint64_t now_ms = uv_now(uv_default_loop());
    migration->unplaced_ms = migration->unplaced_ms ?: now_ms;
    const char *why = NULL;
    struct hgd_worker_process *worker = migration->destination;
    if (!worker || !hgd_worker_process_takes_work(worker))
        worker = hgd_placement_choose(client, &why);
    hgd_client_set_worker(client, worker);
    hgd_client_set_destination(client, NULL);
    set_phase(client, worker ? HGD_MIGRATION_DEVICES : HGD_MIGRATION_UNPLACED);
    if (worker) {
        Hgd__WorkerRequest *message =
            hgd_client_prepare_request(client, HGD__WORKER_REQUEST__KIND_ATTACH);
        message->attach = true;
        message->tenant = client->info.tenant->row;
        message->limits = &client->info.limits;
        message->ordinals = (ProtobufCBinaryData){ sizeof client->ordinals, client->ordinals };
        client->worker_request.fds = client->session_fds;
        hgd_client_ask_worker(client, on_step);
    } else if (!has_draining_worker(client->pool) &&
               (migration->placed || now_ms > migration->unplaced_ms + MAX_UNPLACED_MS)) {
        finish(client, why == client->info.refusal ? hipErrorOutOfMemory : hipErrorNotInitialized,
               why);
    }
}

/* Each of these fills in the next request of its phase, and returns false if there is none. */

static bool prepare_device(struct hgd_client *client, uint64_t *cursor)
{
    while (*cursor < HGD_MAX_DEVICES && !(client->devices_opened >> *cursor & 1))
        ++*cursor;
    if (*cursor == HGD_MAX_DEVICES)
        return false;
    hgd_client_prepare_request(client, HGD__WORKER_REQUEST__KIND_OPEN_DEVICE)->open_device =
        (uint32_t)(*cursor)++;
    return true;
}

static bool prepare_stack(struct hgd_client *client, uint64_t *cursor)
{
    const struct hgd_driver_memory *of_driver = client->memory.of_driver;
    while (of_driver && *cursor < hgd_machine->n_devices && of_driver[*cursor].stack_bytes == 0)
        ++*cursor;
    if (!of_driver || *cursor == hgd_machine->n_devices)
        return false;
    Hgd__DeviceBytes *stack =
        hgd_client_prepare_request(client, HGD__WORKER_REQUEST__KIND_SET_STACK)->set_stack;
    stack->device = (uint32_t)*cursor;
    stack->n_bytes = of_driver[(*cursor)++].stack_bytes;
    return true;
}

static bool prepare_code(struct hgd_client *client, uint64_t *cursor)
{
    return hgd_kept_codes_next_request(&client->codes, cursor, &client->worker_request,
                                       client->info.id);
}

/* A request of no kind fails. */
static bool prepare_map(struct hgd_client *client, struct hgd_allocation *allocation,
                        struct hgd_range range)
{
    if (!hgd_map_request_prepare(client, allocation, range))
        hgd_client_prepare_request(client, HGD__WORKER_REQUEST__KIND__NOT_SET);
    return true;
}

static bool prepare_handle(struct hgd_client *client, uint64_t *cursor)
{
    for (struct hgd_range *id; (id = hgd_ranges_next(&client->memory.handles, *cursor));) {
        struct hgd_allocation *allocation = ((struct hgd_client_handle *)id)->allocation;
        *cursor = id->address + 1;
        if (allocation->address)
            return prepare_map(client, allocation,
                               (struct hgd_range){ allocation->address, allocation->n_bytes });
    }
    return false;
}

static bool prepare_mapping(struct hgd_client *client, uint64_t *cursor)
{
    const struct hgd_client_mapping *mapping =
        (struct hgd_client_mapping *)hgd_ranges_next(&client->memory.mappings, *cursor);
    if (!mapping)
        return false;
    *cursor = mapping->range.address + mapping->range.n_bytes;
    return prepare_map(client, mapping->allocation, mapping->range);
}

// NOLINTNEXTLINE(readability-non-const-parameter): it is in a table with the others.
static bool prepare_resume(struct hgd_client *client, uint64_t *cursor)
{
    (void)cursor;
    Hgd__Resume *resume =
        hgd_client_prepare_request(client, HGD__WORKER_REQUEST__KIND_RESUME)->resume;
    resume->fault = client->migration.fault ?: hipErrorLaunchFailure;
    resume->has_stopped = !find_stopping(client);
    return true;
}

static void advance(struct hgd_client *client)
{
    static bool (*const prepare[])(struct hgd_client *client, uint64_t *cursor) = {
        [HGD_MIGRATION_DEVICES] = prepare_device,   [HGD_MIGRATION_STACKS] = prepare_stack,
        [HGD_MIGRATION_CODE] = prepare_code,        [HGD_MIGRATION_HANDLES] = prepare_handle,
        [HGD_MIGRATION_MAPPINGS] = prepare_mapping, [HGD_MIGRATION_RESUMING] = prepare_resume,
    };
    struct hgd_migration *migration = &client->migration;
    while (!prepare[migration->phase](client, &migration->cursor)) {
        migration->phase++;
        migration->cursor = 0;
    }
    hgd_client_ask_worker(client, on_step);
}

/* Otherwise its end, or its worker's, takes over from here. */
static bool goes_on(const struct hgd_client *client)
{
    return client->socket >= 0 && !client->worker->is_lost;
}

/* It then counts as having work, and so asks to come back. */
static void retry_with_room(struct hgd_client *client)
{
    client->migration.ring_position = UINT64_MAX;
    client->migration.unplaced_ms = 0;
}

static void on_released(struct hgd_client *client, const Hgd__WorkerResponse *response,
                        struct hgd_fds *fds)
{
    (void)fds;
    struct hgd_migration *migration = &client->migration;
    void (*parked)(struct hgd_client *client) = migration->parked;
    migration->parked = NULL;
    if (!goes_on(client))
        return;
    /* The last supervisor may have had it released. */
    bool stays = response->error && response->error != hipErrorInvalidContext;
    migration->n_refusals = stays ? migration->n_refusals + 1 : 0;
    if (migration->unplaced_ms && parked != retry_with_room) { /* It never arrived. */
        hgd_client_set_worker(client, NULL);
        set_phase(client, HGD_MIGRATION_UNPLACED);
        attach(client);
    } else if (stays) {
        hgd_client_set_destination(client, NULL);
        set_phase(client, HGD_MIGRATION_NONE);
    } else if (parked) {
        migration->ring_position = response->ring_position;
        hgd_client_set_destination(client, client->worker);
        hgd_client_set_worker(client, NULL);
        set_phase(client, HGD_MIGRATION_PARKED);
        parked(client);
        hgd_doorbell_watch(client);
    } else {
        migration->n_moves++;
        attach(client);
    }
}

static void release(struct hgd_client *client)
{
    if (!goes_on(client))
        return;
    if (!hgd_client_can_move(client)) { /* Its last request has changed that. */
        hgd_client_set_destination(client, NULL);
        set_phase(client, HGD_MIGRATION_NONE);
        return;
    }
    set_phase(client, HGD_MIGRATION_RELEASING);
    hgd_client_prepare_request(client, HGD__WORKER_REQUEST__KIND_RELEASE)->release =
        client->migration.patience_ms;
    hgd_client_ask_worker(client, on_released);
}

static void on_step(struct hgd_client *client, const Hgd__WorkerResponse *response,
                    struct hgd_fds *fds)
{
    (void)fds;
    bool is_resuming = client->migration.phase == HGD_MIGRATION_RESUMING;
    if (client->migration.placed && response->error &&
        (!client->worker->is_lost || !client->worker->is_ready)) {
        finish(client, response->error, response->reason);
    } else if (!goes_on(client)) {
        return;
    } else if (is_resuming && response->error == hipErrorNotReady) {
        set_phase(client, HGD_MIGRATION_AWAITS_EXIT);
        if (!find_stopping(client))
            hgd_migration_retry();
    } else if (client->migration.phase == HGD_MIGRATION_STACKS &&
               response->error == hipErrorOutOfMemory) {
        /* The worker has waited for room, which may be in use by another that waits too. */
        client->migration.parked = retry_with_room;
        release(client);
    } else if (response->error) {
        if (client->worker->lacks_room || note_failure(client))
            release(client);
        else
            finish(client, hipErrorOutOfMemory, "no other can take over its memory");
    } else if (is_resuming) {
        if (response->n_replays >= SUSPECT_FAILURES)
            hgd_placement_separate(client, HGD_SEPARATION_FAILED_MOVES);
        finish(client, hipSuccess, NULL);
    } else {
        advance(client);
    }
}

void hgd_migration_place(struct hgd_client *client, hgd_client_placed_fn *placed)
{
    client->migration.placed = placed;
    attach(client);
}

bool hgd_migration_is_possible(const struct hgd_client *client)
{
    return client->migration.phase == HGD_MIGRATION_NONE && client->is_admitted &&
           goes_on(client) && hgd_client_can_move(client);
}

void hgd_migration_start(struct hgd_client *client, struct hgd_worker_process *destination,
                         uint32_t patience_ms)
{
    client->migration.patience_ms = patience_ms;
    client->migration.parked = NULL;
    hgd_client_set_destination(client, destination);
    set_phase(client, HGD_MIGRATION_WANTED);
    if (client->worker_request.is_pending)
        client->after_request = release;
    else
        release(client);
}

void hgd_migration_insist(struct hgd_client *client, struct hgd_worker_process *destination)
{
    hgd_migration_start(client, destination,
                        FIRST_PATIENCE_MS << HGD_MIN(client->migration.n_refusals, MAX_DOUBLINGS));
}

void hgd_migration_park(struct hgd_client *client, void (*parked)(struct hgd_client *client))
{
    hgd_migration_insist(client, NULL);
    client->migration.parked = parked;
}

bool hgd_migration_is_parking(const struct hgd_client *client)
{
    enum hgd_migration_phase phase = client->migration.phase;
    return client->migration.parked &&
           (phase == HGD_MIGRATION_WANTED || phase == HGD_MIGRATION_RELEASING);
}

void hgd_migration_unpark(struct hgd_client *client)
{
    hgd_doorbell_unwatch(client);
    attach(client);
}

void hgd_migration_recover(struct hgd_client *client)
{
    enum hgd_migration_phase phase = client->migration.phase;
    hgd_client_listen(client);
    if (phase == HGD_MIGRATION_WANTED)
        hgd_migration_insist(client, NULL);
    else if (phase == HGD_MIGRATION_PARKED)
        hgd_doorbell_watch(client);
    else if (phase == HGD_MIGRATION_UNPLACED && !hgd_client_can_move(client))
        finish(client, hipErrorLaunchFailure, CANNOT_MOVE);
}

static void on_deferred(uv_timer_t *timer)
{
    (void)timer;
    hgd_migration_retry();
}

static void defer(struct hgd_client *client)
{
    static uv_timer_t timer;
    if (!timer.loop) {
        uv_timer_init(uv_default_loop(), &timer);
        uv_unref((uv_handle_t *)&timer);
    }
    client->migration.not_before_ms = uv_now(timer.loop) + FAULT_DELAY_MS;
    uv_timer_start(&timer, on_deferred, FAULT_DELAY_MS, 0);
}

void hgd_migration_note_fault(struct hgd_worker_process *worker,
                              const Hgd__WorkerResponse *response)
{
    uint64_t now_ms = uv_now(uv_default_loop());
    bool is_certain = response->n_suspects == 1;
    for (size_t i = 0; i < response->n_suspects; i++) {
        struct hgd_client *client = hgd_client_find(response->suspects[i]);
        if (!client || client->worker != worker)
            continue;
        client->migration.fault = response->error;
        client->info.tenant->n_faults++;
        hgd_event_log_add(HGD_EVENT_FAULT, &client->info, "%s of the fault in worker %d",
                          is_certain ? "the cause" : "a suspect", worker->pid);
        if (is_certain && client->faulted_ms && now_ms < client->faulted_ms + FAULTING_MS)
            hgd_placement_separate(client, HGD_SEPARATION_FAULTS);
        if (response->has_stopped)
            defer(client);
        client->faulted_ms = is_certain ? now_ms : client->faulted_ms;
    }
    if (worker->pool) {
        hgd_placement_excuse_long_turns(worker->pool);
        worker->pool->fault_ms = now_ms;
    }
}

static void strand(struct hgd_client *client)
{
    struct hgd_migration *migration = &client->migration;
    bool is_its_doing = migration->phase >= HGD_MIGRATION_DEVICES && !client->worker->has_faulted;
    migration->lost_ms = migration->lost_ms ?: client->worker->lost_ms;
    migration->n_losses += client->is_admitted;
    hgd_client_set_worker(client, NULL);
    set_phase(client, HGD_MIGRATION_UNPLACED);
    if (!hgd_client_can_move(client))
        finish(client, hipErrorLaunchFailure, CANNOT_MOVE);
    else if (is_its_doing && !note_failure(client))
        finish(client, hipErrorLaunchFailure, "its successors keep ending too");
}

/* Those that can share go first, so that the spare is theirs. */
static void attach_unplaced(void)
{
    for (int is_separate = 0; is_separate <= 1; is_separate++) {
        for (struct hgd_client *client = TAILQ_FIRST(&hgd_clients), *next; client; client = next) {
            next = TAILQ_NEXT(client, link);
            if (client->socket >= 0 && client->migration.phase == HGD_MIGRATION_UNPLACED &&
                uv_now(uv_default_loop()) >= client->migration.not_before_ms &&
                (hgd_placement_separation(client) != HGD_SEPARATION_NONE) == is_separate)
                attach(client);
        }
    }
}

void hgd_migration_note_loss(struct hgd_worker_process *worker)
{
    for (struct hgd_client *client = TAILQ_FIRST(&hgd_clients), *next; client; client = next) {
        next = TAILQ_NEXT(client, link);
        if (client->migration.destination == worker)
            hgd_client_set_destination(client, NULL);
        if (client->worker == worker && client->socket >= 0)
            strand(client);
    }
    attach_unplaced();
}

/* Its work can be neither run again nor called over while it may be running, so the session ends.
 */
static void await_exit(struct hgd_client *client)
{
    const struct hgd_worker_process *stopping = find_stopping(client);
    uint64_t limit_ms = hgd_config.worker_timeout_ms;
    if (!stopping) {
        set_phase(client, HGD_MIGRATION_RESUMING);
        advance(client);
    } else if (limit_ms > 0 && uv_now(uv_default_loop()) - stopping->lost_ms >= limit_ms) {
        finish(
            client, hipErrorLaunchFailure,
            "that process does not exit within worker-timeout, so its work may still be running");
    }
}

void hgd_migration_retry(void)
{
    attach_unplaced();
    for (struct hgd_client *client = TAILQ_FIRST(&hgd_clients), *next; client; client = next) {
        next = TAILQ_NEXT(client, link);
        if (client->migration.phase == HGD_MIGRATION_AWAITS_EXIT && goes_on(client))
            await_exit(client);
    }
}
