#include "daemon/worker/client_lifecycle.h"

#include "daemon/worker/client/ring_reader.h"
#include "daemon/worker/core/worker_response.h"
#include "daemon/worker/graph/exec.h"
#include "daemon/worker/op/host_step.h"
#include "daemon/worker/resource/hostcall_server.h"
#include "daemon/worker/resource/memory.h"
#include "daemon/worker/resource/module.h"
#include "daemon/worker/scheduler/hw_queue.h"
#include "daemon/worker/scheduler/late_fault.h"
#include "daemon/worker/scheduler/overdue.h"
#include "daemon/worker/scheduler/usage_report.h"

#include "daemon/worker/core/dispatcher.h"
#include "daemon/worker/scheduler/turn.h"
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

/* Then it may be this client's commands that end each worker. */
#define MAX_REPLAYS 8

static struct hgd_ranges attached;
static LIST_HEAD(, hgd_worker_client) releasing;

static void client_free(struct hgd_worker_client *client)
{
    hgd_hw_queues_forget(client);
    hgd_turn_forget(client);
    hgd_late_fault_forget(client);
    free(client->execs);
    hgd_modules_free(client);
    hgd_hostcall_servers_free(client);
    hgd_memory_unmap_all(client);
    hgd_ring_reader_fini(client);
    hgd_journal_fini(&client->journal);
    if (client->session)
        munmap(client->session, sizeof *client->session);
    free(client->streams.slots);
    free(client->events.slots);
    free(client->per_device);
    free(client);
}

static void on_stopped(struct hgd_worker_client *client)
{
    hgd_host_steps_cancel(client);
    hgd_turn_cancel(client);
    hgd_room_answer(client->id.address, false);
    if (client->has_ended) {
        hgd_hostcall_servers_abandon(client);
        hgd_module_cancel_loading(client);
        hgd_execs_destroy(client);
    }
}

static void on_unreferenced(struct hgd_worker_client *client)
{
    Hgd__WorkerResponse response = HGD__WORKER_RESPONSE__INIT;
    response.id = client->detach_request;
    if (response.id)
        hgd_usage_report_fill(&response, client);
    LIST_REMOVE(client, link);
    client_free(client);
    if (response.id)
        hgd_worker_respond(&response, -1);
}

static const struct hgd_worker_client_ops ops = { on_stopped, on_unreferenced };

hipError_t hgd_worker_client_attach(const Hgd__WorkerRequest *request, const struct hgd_fds *fds)
{
    if (fds->n != 3 || request->ordinals.len != HGD_MAX_DEVICES || !request->limits)
        return hipErrorInvalidValue;
    struct hgd_worker_client *client = malloc(sizeof *client);
    if (!client)
        return hipErrorOutOfMemory;
    *client = (struct hgd_worker_client){ .id = { request->client, 1 },
                                          .ops = &ops,
                                          .n_refs = 1,
                                          .reader.doorbell = -1,
                                          .journal.fd = -1,
                                          .tenant = request->tenant };
    memcpy(client->ordinals, request->ordinals.data, HGD_MAX_DEVICES);
    TAILQ_INIT(&client->turn.waiting);
    for (int channel = 0; channel < HGD_HOST_CHANNEL_COUNT; channel++)
        TAILQ_INIT(&client->channels[channel].due);

    void *session =
        mmap(NULL, sizeof *client->session, PROT_READ | PROT_WRITE, MAP_SHARED, fds->fd[0], 0);
    client->session = session == MAP_FAILED ? NULL : session;
    client->shares = hgd_fair_shares_of(request->tenant, request->limits->weight ?: 1,
                                        request->limits->priority);
    client->per_device = calloc(hgd_n_devices, sizeof *client->per_device);
    if (!client->session || !client->shares || !client->per_device ||
        hgd_ring_reader_init(client, fds->fd[1]) < 0 ||
        hgd_journal_init(&client->journal, fds->fd[2]) < 0 ||
        hgd_ranges_add(&attached, &client->id) < 0) {
        client_free(client);
        return hipErrorOutOfMemory;
    }
    LIST_INSERT_HEAD(&hgd_worker_clients, client, link);
    hgd_worker_respond_status(request->id, hipSuccess);
    return hipSuccess;
}

struct hgd_worker_client *hgd_worker_client_find(uint64_t id)
{
    struct hgd_range *found = hgd_ranges_find(&attached, id, 1);
    return found ? HGD_CONTAINER(found, struct hgd_worker_client, id) : NULL;
}

hipError_t hgd_worker_client_resume(struct hgd_worker_client *client,
                                    const Hgd__WorkerRequest *request)
{
    struct hgd_journal *journal = &client->journal;
    bool has_lost_work = hgd_journal_has_task_in(journal, HGD_TASK_BEGUN);
    if (!request->resume->has_stopped &&
        (has_lost_work || hgd_journal_has_task_in(journal, HGD_TASK_REPEATABLE)))
        return hipErrorNotReady;

    struct hgd_session *session = client->session;
    client->n_replies = session->n_replies;
    for (int channel = 0; channel < HGD_HOST_CHANNEL_COUNT; channel++)
        client->channels[channel].n_posted = session->mailboxes[channel].n_posted;
    if (session->error)
        hgd_worker_client_end(client);
    else if (journal->header->fault || has_lost_work)
        hgd_worker_client_lose_work(client, journal->header->fault ?: request->resume->fault);
    if (hgd_ring_reader_start(client) < 0)
        return hipErrorOutOfMemory;
    /* The last worker may have ended before it could say what it had done. */
    hgd_session_wake(session);

    Hgd__WorkerResponse response = HGD__WORKER_RESPONSE__INIT;
    response.id = request->id;
    response.n_replays = journal->header->n_replays;
    journal->header->n_replays += client->reader.to_replay != NULL;
    client->is_catching_up = true;
    if (response.n_replays > MAX_REPLAYS)
        hgd_worker_client_fail(client, hipErrorLaunchFailure, "its commands keep ending workers");
    hgd_worker_respond(&response, -1);
    return hipSuccess;
}

static void end_release(struct hgd_worker_client *client, hipError_t err, uint64_t ring_position)
{
    Hgd__WorkerResponse response = HGD__WORKER_RESPONSE__INIT;
    response.id = client->release_request;
    response.error = err;
    response.ring_position = ring_position;
    client->release_request = 0;
    LIST_REMOVE(client, release_link);
    hgd_usage_report_fill(&response, client);
    hgd_worker_respond(&response, -1);
}

static void let_go(struct hgd_worker_client *client)
{
    hgd_ranges_remove(&attached, &client->id);
    hgd_worker_client_end(client);
    hgd_ring_reader_fini(client);
}

void hgd_worker_client_detach(struct hgd_worker_client *client, uint64_t request)
{
    if (client->release_request)
        end_release(client, hipErrorNotReady, 0);
    client->detach_request = request;
    let_go(client);
    hgd_worker_client_unref(client);
}

void hgd_worker_client_release(struct hgd_worker_client *client, const Hgd__WorkerRequest *request)
{
    if (client->release_request) /* The last supervisor's. */
        end_release(client, hipErrorNotReady, 0);
    client->release_request = request->id;
    client->release_until_ns = hgd_now_ns() + request->release * HGD_NS_PER_MS;
    hgd_turn_hold(client, true);
    LIST_INSERT_HEAD(&releasing, client, release_link);
}

static bool has_work_left(const struct hgd_worker_client *client)
{
    const struct hgd_ring_reader *reader = &client->reader;
    return hgd_worker_client_has_work(client) || reader->record || reader->to_replay ||
           reader->n_header_bytes > 0;
}

void hgd_worker_clients_poll(void)
{
    for (struct hgd_worker_client *client = LIST_FIRST(&releasing), *next; client; client = next) {
        next = LIST_NEXT(client, release_link);
        if (client->n_busy_hw_queues == 0) {
            if (hgd_late_fault_is_possible() && client == hgd_late_fault_suspect())
                continue;
            hgd_late_fault_forget(client);
            if (client->reader.is_started)
                client->journal.header->n_replays = 0;
            uint64_t position = has_work_left(client) ? UINT64_MAX : client->reader.end.position;
            let_go(client);
            hgd_hostcall_servers_stop(client);
            hgd_memory_unmap_all(client);
            end_release(client, hipSuccess, position);
            hgd_worker_client_unref(client);
        } else if (hgd_pass_ns >= client->release_until_ns) {
            hgd_turn_hold(client, false);
            end_release(client, hipErrorNotReady, 0);
        }
    }
}

static void recheck(struct hgd_worker_client *client)
{
    client->is_reported_stuck = false;
    struct hgd_hw_queue *queue;
    TAILQ_FOREACH(queue, &hgd_busy_hw_queues, link)
        if (queue->client == client)
            hgd_overdue_check(queue);
    if (client->is_reported_stuck)
        return;
    Hgd__Notice notice = HGD__NOTICE__INIT;
    notice.kind = HGD__NOTICE__KIND__UNSTUCK;
    notice.client = client->id.address;
    hgd_worker_notify(&notice, -1);
}

void hgd_worker_clients_recheck(uint64_t request)
{
    hgd_pass_ns = hgd_now_ns();
    struct hgd_worker_client *client;
    LIST_FOREACH(client, &hgd_worker_clients, link)
        if (client->is_reported_stuck)
            recheck(client);
    hgd_worker_respond_status(request, hipSuccess);
}
