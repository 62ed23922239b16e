#include "daemon/supervisor/swap/scheduler.h"

#include "daemon/supervisor/base/machine.h"
#include "daemon/supervisor/client/doorbell.h"
#include "daemon/supervisor/client/migration.h"
#include "daemon/supervisor/memory/kept_allocation.h"
#include "daemon/supervisor/memory/room.h"
#include "daemon/supervisor/monitor/trace.h"
#include "daemon/supervisor/swap/admission.h"
#include "daemon/supervisor/swap/copy.h"
#include "daemon/supervisor/swap/survey.h"
#include "daemon/supervisor/swap/victim.h"
#include "daemon/supervisor/tenant/event_log.h"
#include "daemon/supervisor/tenant/quota.h"
#include "daemon/supervisor/worker/pool_worker.h"
#include "daemon/supervisor/worker/spare_worker.h"

#include <inttypes.h>
#include <stdlib.h>

#define SURVEY_MS 25
#define FIRST_BYTES_PER_MS (4 * HGD_MIB)
/* Each time that the driver has less room than it seemed, a piece more goes out. */
#define MAX_SHORTFALLS 4
#define AFTER_FAILURE_MS 1000
/* How long room that was made for an allocation is kept for the request to be made again. */
#define PROMISE_MS 2000
/* No request ends the promise to a driver. */
#define DRIVER_PROMISE_MS 300
/* A worker that is not answered asks again each second. */
#define MAX_UNANSWERED 3
#define ASKS_AGAIN_MS 1500

static uv_timer_t decision, next_survey;
static uint64_t n_tickets;
static uint64_t bytes_per_ms = FIRST_BYTES_PER_MS; /* Of the last large change. */
static bool is_at_work;
static struct promise {
    uint64_t client, n_bytes, until_ms;
} promises[HGD_MAX_DEVICES];

static void decide(uv_timer_t *timer);

static void decide_soon(void)
{
    if (is_at_work)
        uv_timer_start(&decision, decide, 0, 0);
}

static void survey(uv_timer_t *timer)
{
    (void)timer;
    hgd_survey_start(decide_soon);
}

void hgd_swap_reconsider(void)
{
    is_at_work = true;
    uv_timer_start(&next_survey, survey, 0, SURVEY_MS);
}

uint64_t hgd_swap_promised_bytes(uint32_t device)
{
    const struct promise *promise = &promises[device];
    const struct hgd_client *client =
        uv_now(uv_default_loop()) < promise->until_ms ? hgd_client_find(promise->client) : NULL;
    return client && client->socket >= 0 ? promise->n_bytes : 0;
}

void hgd_swap_end_promise(const struct hgd_client *client)
{
    for (uint32_t device = 0; device < hgd_machine->n_devices; device++)
        if (promises[device].client == client->info.id)
            promises[device] = (struct promise){ 0 };
}

/* What the driver of its next worker takes for the stack that it has raised. */
static uint64_t stack_room(const struct hgd_client *client, uint32_t device)
{
    const struct hgd_driver_memory *of_driver = client->memory.of_driver;
    if (!of_driver || client->worker || hgd_machine->is_native)
        return 0;
    return of_driver[device].stack_bytes * hgd_machine->devices[device]->n_stack_threads;
}

static void want_stack_room(struct hgd_client *client)
{
    for (uint32_t device = 0; device < hgd_machine->n_devices; device++) {
        uint64_t n_bytes = stack_room(client, device);
        if (n_bytes > 0) {
            client->swap.wanted_device = device;
            client->swap.n_wanted_bytes = n_bytes;
            return;
        }
    }
}

void hgd_swap_wake(struct hgd_client *client)
{
    struct hgd_client_swap *swap = &client->swap;
    if (swap->ticket)
        return;
    if (!swap->n_wanted_bytes && !swap->wanted_allocation)
        want_stack_room(client);
    swap->ticket = ++n_tickets;
    swap->survey = hgd_surveys.n_begun + 1;
    swap->asked_ns = hgd_now_ns();
    swap->first_ms = UINT64_MAX;
    swap->n_loaded_bytes = 0;
    hgd_swap_end_promise(client);
    swap->failure = swap->is_suspended ? swap->failure : NULL;
    hgd_client_listen(client);
    hgd_swap_reconsider();
}

static void on_told(struct hgd_worker_request *request, const Hgd__WorkerResponse *response,
                    struct hgd_fds *fds)
{
    (void)response, (void)fds;
    free(request);
}

/* A worker that hears nothing asks again. */
static void tell_worker(const struct hgd_client *client, bool has_room)
{
    struct hgd_worker_request *request = client->worker ? calloc(1, sizeof *request) : NULL;
    if (!request)
        return;
    hgd_worker_request_init(request, HGD__WORKER_REQUEST__KIND_HAS_ROOM, client->info.id)
        ->has_room = has_room;
    hgd_worker_process_send(client->worker, request, on_told);
}

static void leave_queue(struct hgd_client *client)
{
    struct hgd_client_swap *swap = &client->swap;
    swap->ticket = swap->n_wanted_bytes = swap->wanted_allocation = 0;
    swap->is_served = swap->awaits_answer = swap->worker_waits = false;
    hgd_client_listen(client);
}

static void refuse(struct hgd_client *client, const char *reason)
{
    client->swap.n_shortfalls = 0;
    client->swap.failure = NULL;
    leave_queue(client);
    if (*reason)
        hgd_quota_refuse(&client->info, HGD_LIMIT_MEMORY, reason);
    client->info.refusal = reason;
    hgd_client_finish(client, hipErrorOutOfMemory, reason);
}

static bool has_neighbours(const struct hgd_client *client, uint32_t device)
{
    const struct hgd_client *other;
    TAILQ_FOREACH(other, &hgd_clients, link)
        if (other != client && other->devices_opened >> device & 1)
            return true;
    return hgd_n_swap_bytes > 0;
}

bool hgd_swap_could_help(const struct hgd_client *client, uint32_t device)
{
    return hgd_swap_limit() > 0 && hgd_machine->devices[device]->places_memory &&
           client->swap.n_shortfalls < MAX_SHORTFALLS && client->socket >= 0 &&
           !client->worker->is_lost && has_neighbours(client, device);
}

void hgd_swap_make_room(struct hgd_client *client, uint32_t device, uint64_t n_bytes)
{
    struct hgd_client_swap *swap = &client->swap;
    if (!hgd_swap_could_help(client, device)) {
        refuse(client, "");
        return;
    }
    swap->wanted_device = device;
    swap->n_wanted_bytes = n_bytes;
    swap->awaits_answer = true;
    swap->worker_waits = false;
    hgd_swap_wake(client);
}

static bool may_wait_for_frees(struct hgd_client_swap *swap)
{
    uint64_t now_ms = uv_now(uv_default_loop());
    swap->n_unanswered = now_ms < swap->unanswered_ms + ASKS_AGAIN_MS ? swap->n_unanswered + 1 : 1;
    swap->unanswered_ms = now_ms;
    return swap->n_unanswered <= MAX_UNANSWERED;
}

void hgd_swap_make_room_for_driver(struct hgd_client *client, uint32_t device, uint64_t n_bytes)
{
    struct hgd_client_swap *swap = &client->swap;
    hgd_kept_allocation_drop();
    /* No one is charged for it, but it is not to drive out more than an allocation could. */
    bool could_help =
        hgd_swap_could_help(client, device) &&
        n_bytes <= HGD_MAX(hgd_program_memory_left(&client->info, device), HGD_CONTEXT_BYTES);
    bool is_coming = hgd_worker_processes_are_exiting() || hgd_pieces_are_being_freed() ||
                     (!could_help && hgd_rooms[device].n_leaving_bytes > 0);
    if (swap->ticket || (is_coming && may_wait_for_frees(swap)))
        return;
    if (!could_help) {
        tell_worker(client, false);
        return;
    }
    swap->wanted_device = device;
    swap->n_wanted_bytes = n_bytes;
    swap->worker_waits = true;
    hgd_swap_wake(client);
}

void hgd_swap_wake_with_room(struct hgd_client *client, uint32_t device, uint64_t n_bytes)
{
    client->swap.wanted_device = device;
    if (n_bytes <= hgd_program_memory_left(&client->info, device))
        client->swap.n_wanted_bytes =
            HGD_MIN(n_bytes, hgd_machine_device_bytes(device)) + stack_room(client, device);
    hgd_swap_wake(client);
    hgd_client_retry(client);
}

void hgd_swap_fetch(struct hgd_client *client, const struct hgd_allocation *allocation)
{
    client->swap.wanted_allocation = allocation->id;
    client->swap.wanted_device = allocation->device;
    client->swap.awaits_answer = true;
    client->swap.worker_waits = false;
    hgd_swap_wake(client);
}

/* One that waited for an answer keeps its place, and asks again once it is back. */
static void on_parked(struct hgd_client *client)
{
    hgd_event_log_add(HGD_EVENT_SWAP, &client->info, "%s",
                      client->swap.is_suspended
                          ? "it is suspended"
                          : "it makes way, and its memory may be swapped out");
    client->swap.is_served = false;
    if (client->swap.awaits_answer) {
        client->swap.awaits_answer = false;
        hgd_client_retry(client);
    }
    is_at_work = true;
    decide_soon();
}

static void on_copied(uint64_t id, enum hgd_copy_outcome outcome, const char *reason)
{
    struct hgd_client *client = id ? hgd_client_find(id) : NULL;
    if (client && outcome == HGD_COPY_NO_ROOM && client->swap.survey <= hgd_surveys.n_ended) {
        client->swap.n_shortfalls = HGD_MIN(client->swap.n_shortfalls + 1, MAX_SHORTFALLS);
        client->swap.survey = hgd_surveys.n_begun + 1;
    } else if (client && outcome == HGD_COPY_FAILED && !client->swap.failure) {
        hgd_event_log_add(HGD_EVENT_FAULT, &client->info, "swapping for it fails: %s", reason);
        client->swap.failure = reason;
        client->swap.served_ms = uv_now(uv_default_loop());
    }
    decide_soon();
}

void hgd_swap_init(void)
{
    uv_timer_init(uv_default_loop(), &decision);
    uv_timer_init(uv_default_loop(), &next_survey);
    uv_unref((uv_handle_t *)&decision);
    uv_unref((uv_handle_t *)&next_survey);
    hgd_doorbells_init(hgd_swap_wake);
    hgd_copies_init(on_copied);
    hgd_on_more_room = decide_soon;
}

static void unpark(struct hgd_client *client, const struct hgd_client_swap *waiter)
{
    struct hgd_client_swap *swap = &client->swap;
    swap->wake_ns = hgd_now_ns() - waiter->asked_ns;
    swap->n_wakes++;
    client->info.tenant->n_wakes++;
    client->info.tenant->wake_ns += swap->wake_ns;
    hgd_event_log_add(HGD_EVENT_SWAP, &client->info,
                      "it is back after %" PRIu64 " ms, with %" PRIu64 " MiB from the host",
                      swap->wake_ns / HGD_NS_PER_MS, waiter->n_loaded_bytes / HGD_MIB);
    hgd_trace_add_wake(client, waiter->asked_ns, swap->wake_ns);
    if (!swap->n_wanted_bytes && !swap->wanted_allocation)
        swap->n_shortfalls = 0;
    leave_queue(client);
    hgd_migration_unpark(client);
}

static void admit(struct hgd_client *waiter)
{
    struct hgd_client_swap asked = waiter->swap;
    uint64_t now_ms = uv_now(uv_default_loop());
    if (asked.n_loaded_bytes >= HGD_GIB && now_ms > asked.served_ms)
        bytes_per_ms = asked.n_loaded_bytes / (now_ms - asked.served_ms) + 1;
    if (asked.n_wanted_bytes)
        promises[asked.wanted_device] =
            (struct promise){ waiter->info.id, asked.n_wanted_bytes,
                              now_ms + (asked.worker_waits ? DRIVER_PROMISE_MS : PROMISE_MS) };
    HGD_EACH_MEMBER(member, asked.leader)
        member->swap.turn_ms = member->usage.active_ms = now_ms;
    /* A client that gets no worker may be freed, so these go by their ids. */
    for (uint64_t id = asked.leader->info.id; id;) {
        struct hgd_client *member = hgd_client_find(id);
        id = member->swap.next_member ? member->swap.next_member->info.id : 0;
        if (member->migration.phase == HGD_MIGRATION_PARKED) {
            unpark(member, &asked);
        } else if (member == waiter && asked.worker_waits) {
            leave_queue(waiter);
            tell_worker(waiter, true);
        } else if (member == waiter) {
            waiter->swap.n_shortfalls += asked.n_wanted_bytes > 0 && !hgd_machine->is_native;
            leave_queue(waiter);
            hgd_client_retry(waiter);
        }
    }
}

/* Starts to load what fits. Gives what the group then lacks of that device, and whether it has all
 * that it needs there. */
static struct hgd_need fill(struct hgd_client *waiter, uint32_t device, uint64_t n_extra_bytes,
                            bool *is_ready)
{
    struct hgd_client_swap *swap = &waiter->swap;
    HGD_EACH_OF_GROUP(allocation, swap->leader) {
        for (size_t i = 0; i < allocation->n_pieces && allocation->device == device; i++) {
            struct hgd_piece *piece = &allocation->pieces[i];
            uint64_t n_needed = piece->n_bytes + n_extra_bytes + hgd_rooms[device].n_leaving_bytes;
            if (swap->is_served && piece->state == HGD_PIECE_SWAPPED &&
                (int64_t)n_needed <= hgd_room_free(device) && hgd_copy_in(piece, waiter->info.id))
                swap->n_loaded_bytes += piece->n_bytes;
        }
    }
    struct hgd_group_bytes own = hgd_group_count(swap->leader, device);
    uint64_t n_wanted = device == swap->wanted_device ? swap->n_wanted_bytes : 0;
    uint64_t n_missing = own.in[HGD_PIECE_LEAVING] + own.in[HGD_PIECE_SWAPPED] + n_wanted;
    int64_t n_short = (int64_t)(n_missing + n_extra_bytes) - hgd_room_free(device);
    if (n_missing == 0 && n_extra_bytes < HGD_CONTEXT_BYTES)
        n_short = 0;
    *is_ready &= own.n_all == own.in[HGD_PIECE_NEW] + own.in[HGD_PIECE_RESIDENT] && n_short <= 0 &&
                 (!n_wanted || -n_short >= (int64_t)hgd_rooms[device].n_leaving_bytes);

    struct hgd_client *other;
    TAILQ_FOREACH(other, &hgd_clients, link)
        if (n_short > 0 && hgd_is_leader(other) && other != swap->leader)
            n_short -= (int64_t)hgd_group_count(other, device).in[HGD_PIECE_SAVING];
    return (struct hgd_need){ .waiter = waiter,
                              .device = device,
                              .n_bytes = n_short > 0 ? (uint64_t)n_short : 0,
                              .change_ms = (n_missing + swap->n_loaded_bytes) / bytes_per_ms };
}

/* Whether each that is parked has a worker to go on in. If there is no room for one, that is made.
 */
static bool find_workers(const struct hgd_client *group, bool *lacks_room)
{
    bool has_all = true;
    HGD_EACH_MEMBER(member, group) {
        if (member->migration.phase == HGD_MIGRATION_PARKED)
            has_all &= hgd_copy_worker(member, member->devices_opened, lacks_room) != NULL;
        else
            has_all &= !hgd_migration_is_parking(member);
    }
    return has_all;
}

/* Returns false if it has been refused. One that is parked comes back, and is refused then. */
static bool may_go_on(struct hgd_client *waiter)
{
    struct hgd_client_swap *swap = &waiter->swap;
    const char *refusal = swap->failure;
    if (!refusal && (swap->n_wanted_bytes || swap->wanted_allocation))
        refusal = hgd_admission_refusal(waiter, swap->wanted_device, swap->n_wanted_bytes, false);
    if (refusal && swap->worker_waits && waiter->worker) {
        swap->failure = NULL;
        leave_queue(waiter);
        tell_worker(waiter, false);
        return false;
    }
    if (refusal && swap->awaits_answer) {
        refuse(waiter, refusal);
        return false;
    }
    if (refusal)
        swap->n_wanted_bytes = swap->wanted_allocation = 0;
    if (swap->failure && uv_now(uv_default_loop()) >= swap->served_ms + AFTER_FAILURE_MS)
        swap->failure = NULL;
    return true;
}

/* Workers that have started since may have taken the room that a parked group had. Those without
 * clients then end, and idle clients go out so that theirs can. Returns whether it fits. */
static bool reclaim_contexts(struct hgd_client *waiter, uint64_t devices)
{
    for (uint32_t device = 0; device < hgd_machine->n_devices; device++) {
        if (!(devices >> device & 1))
            continue;
        struct hgd_group_bytes own = hgd_group_count(waiter->swap.leader, device);
        uint64_t n_bytes = own.n_all, capacity = hgd_room_capacity(device);
        if (n_bytes <= capacity || own.in[HGD_PIECE_SWAPPED] == 0)
            continue;
        if (n_bytes + HGD_CONTEXT_BYTES <=
                capacity + hgd_pool_workers_count() * HGD_CONTEXT_BYTES &&
            !hgd_worker_processes_are_exiting() && !hgd_pool_workers_end_idlest())
            hgd_victims_evict(&(struct hgd_need){ waiter, device, .n_bytes = UINT64_MAX },
                              on_parked);
        return false;
    }
    return true;
}

/* The devices on which a waiter is being served, and those on which one waits for a turn to end. */
struct claims {
    uint64_t served, awaited;
};

/* Returns true if it has left the queue, and so the groups may have changed. */
static bool serve(struct hgd_client *waiter, struct claims *claims)
{
    struct hgd_client_swap *swap = &waiter->swap;
    uint64_t devices = hgd_group_devices(swap->leader);
    if (hgd_group_is_suspended(swap->leader)) {
        swap->is_served = false;
        return false;
    }
    if (swap->survey > hgd_surveys.n_ended || devices & claims->served) {
        claims->served |= swap->is_served ? devices : 0;
        return false;
    }
    if (!may_go_on(waiter))
        return true;
    if (swap->failure || !reclaim_contexts(waiter, devices)) {
        swap->is_served = false;
        return false;
    }

    /* Those ahead may be waiting for this one to get on, so that it can be parked. */
    bool is_first = swap->worker_waits || !(devices & claims->awaited), lacks_room = false;
    if (is_first)
        swap->first_ms = HGD_MIN(swap->first_ms, uv_now(uv_default_loop()));
    bool is_ready = swap->is_served && find_workers(swap->leader, &lacks_room), can_start = true;
    for (uint32_t device = 0; device < hgd_machine->n_devices; device++) {
        if (!(devices >> device & 1))
            continue;
        uint64_t n_extra = swap->n_shortfalls * hgd_piece_max_bytes(device) / MAX_SHORTFALLS;
        struct hgd_need need =
            fill(waiter, device, n_extra + (lacks_room ? HGD_CONTEXT_BYTES : 0), &is_ready);
        need.is_first = is_first;
        enum hgd_supply supply = hgd_victims_supply(&need);
        if (supply == HGD_SUPPLY_RESISTS)
            hgd_victims_press(&need, on_parked);
        else if (swap->is_served)
            hgd_victims_evict(&need, on_parked);
        swap->is_served &= supply != HGD_SUPPLY_RESISTS;
        can_start &= supply == HGD_SUPPLY_ENOUGH;
    }
    if (is_ready) {
        admit(waiter);
        return true;
    }
    if (!swap->is_served && can_start) {
        swap->is_served = true;
        swap->served_ms = uv_now(uv_default_loop());
        decide_soon();
    }
    *(swap->is_served ? &claims->served : &claims->awaited) |= devices;
    return false;
}

/* Those that are being served first, and then by ticket. NULL after the last. */
static struct hgd_client *next_waiter(uint64_t *rank)
{
    struct hgd_client *next = NULL, *client;
    uint64_t best = UINT64_MAX;
    TAILQ_FOREACH(client, &hgd_clients, link) {
        uint64_t own = client->swap.ticket + (client->swap.is_served ? 0 : n_tickets);
        if (client->swap.ticket && client->socket >= 0 && own > *rank && own < best) {
            next = client;
            best = own;
        }
    }
    *rank = best;
    return next;
}

/* Returns whether there is more to do for it. */
static bool tend(struct hgd_client *group)
{
    bool is_resident = false, waits = false; /* The one that is suspended may end meanwhile. */
    HGD_EACH_OF_GROUP(allocation, group)
        is_resident |= allocation->n_swapped_bytes < allocation->n_bytes;
    bool is_suspended = hgd_group_is_suspended(group);
    HGD_EACH_MEMBER(member, group)
        waits |= member->swap.ticket && !member->swap.is_suspended;
    /* Its worker need not stay for it. */
    HGD_EACH_MEMBER(member, group)
        if (!is_resident && (!waits || is_suspended) &&
            member->migration.phase == HGD_MIGRATION_PARKED)
            hgd_client_set_destination(member, NULL);
    if (!is_suspended || group->swap.failure)
        return waits;
    bool is_parked = hgd_group_is_parked(group);
    if (is_parked)
        hgd_group_copy_out(group, UINT64_MAX, UINT64_MAX, group->info.id);
    else
        hgd_group_park(group, on_parked);
    return waits || is_resident || !is_parked;
}

static void decide(uv_timer_t *timer)
{
    (void)timer;
    hgd_kept_allocation_drop();
    hgd_groups_form();
    struct claims claims = { 0 };
    for (uint32_t device = 0; device < hgd_machine->n_devices; device++)
        claims.served |= (uint64_t)(hgd_swap_promised_bytes(device) > 0) << device;
    struct hgd_client *client;
    for (uint64_t rank = 0; (client = next_waiter(&rank));) {
        if (serve(client, &claims)) {
            decide_soon();
            return;
        }
    }
    is_at_work = false;
    TAILQ_FOREACH(client, &hgd_clients, link)
        is_at_work |= hgd_is_leader(client) && tend(client);
    if (!is_at_work)
        uv_timer_stop(&next_survey);
    else if (!uv_is_active((uv_handle_t *)&next_survey))
        uv_timer_start(&next_survey, survey, SURVEY_MS, SURVEY_MS);
}
