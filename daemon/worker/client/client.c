#include "daemon/worker/client/client.h"

#include "common/log.h"
#include "daemon/worker/core/dispatcher.h"

#include <assert.h>
#include <inttypes.h>
#include <stdlib.h>

struct hgd_worker_client_list hgd_worker_clients;
static SLIST_HEAD(, hgd_worker_client) to_wake;

static void skip_work(struct hgd_worker_client *client)
{
    if (!client->skips_work)
        client->skips_since_ns = hgd_now_ns();
    client->skips_work = true;
    client->ops->stopped(client);
}

void hgd_worker_client_end(struct hgd_worker_client *client)
{
    client->has_ended = true;
    hgd_journal_freeze(&client->journal);
    skip_work(client);
}

void hgd_worker_client_lose_work(struct hgd_worker_client *client, hipError_t err)
{
    if (client->skips_work)
        return;
    client->journal.header->fault = err;
    /* Partner: the client's hgd_session_fault. */
    atomic_store_explicit(&client->session->fault, err, memory_order_release);
    hgd_session_wake(client->session);
    skip_work(client);
}

static void forget_timelines(struct hgd_timelines *timelines)
{
    free(timelines->slots);
    *timelines = (struct hgd_timelines){ 0 };
}

bool hgd_worker_client_clear_fault(struct hgd_worker_client *client)
{
    if (hgd_worker_client_has_work(client))
        return false;
    forget_timelines(&client->streams);
    forget_timelines(&client->events);
    client->skips_work = false;
    client->journal.header->fault = hipSuccess;
    client->session->fault = hipSuccess;
    return true;
}

void hgd_worker_client_unref(struct hgd_worker_client *client)
{
    if (--client->n_refs == 0)
        client->ops->unreferenced(client);
}

void hgd_worker_client_fail(struct hgd_worker_client *client, hipError_t err, const char *cause)
{
    if (client->has_ended)
        return;
    hgd_dispatcher_check_devices();
    hgd_log("client %" PRIu64 " ends with HIP error %d: %s", client->id.address, err, cause);
    hgd_session_fail(client->session, err);
    hgd_worker_client_end(client);
}

bool hgd_worker_client_has_work(const struct hgd_worker_client *client)
{
    return client->n_task_bytes > 0 || client->reader.n_pauses > 0 || client->n_loading > 0;
}

struct hgd_device *hgd_worker_client_device(const struct hgd_worker_client *client,
                                            uint32_t ordinal)
{
    return ordinal < hgd_n_devices
               ? hgd_worker_client_open_device(client, client->ordinals[ordinal])
               : NULL;
}

struct hgd_device *hgd_worker_client_open_device(const struct hgd_worker_client *client,
                                                 uint32_t ordinal)
{
    return ordinal < hgd_n_devices && client->per_device[ordinal].is_open ? &hgd_devices[ordinal]
                                                                          : NULL;
}

void hgd_worker_client_note_removal(struct hgd_worker_client *client)
{
    client->removal_epoch = ++client->epoch;
}

bool hgd_worker_client_is_answered(const struct hgd_worker_client *client)
{
    const struct hgd_record *record = hgd_worker_client_record(client);
    return record->is_replayed ||
           (record->entry->number > 0 && record->entry->number <= client->n_replies);
}

bool hgd_worker_client_was_refused(const struct hgd_worker_client *client)
{
    return hgd_worker_client_is_answered(client) &&
           hgd_worker_client_record(client)->entry->progress.number != 0;
}

void hgd_worker_client_reply(struct hgd_worker_client *client, const Hgd__Reply *reply)
{
    if (client->has_ended)
        return;
    if (hgd_worker_client_is_answered(client)) {
        if (reply->error)
            hgd_worker_client_fail(client, reply->error,
                                   "this worker cannot take over its code or graphs");
        return;
    }
    if (reply->error && reply->error != hipErrorNotFound)
        hgd_dispatcher_check_devices();
    struct hgd_session *session = client->session;
    struct hgd_journal_entry *entry = hgd_worker_client_record(client)->entry;
    entry->number = client->n_replies + 1;
    entry->progress.number = reply->error;
    assert(hgd__reply__get_packed_size(reply) <= sizeof session->reply);
    session->n_reply_bytes = (uint32_t)hgd__reply__pack(reply, session->reply);
    /* Partner: the client's wait for the reply. */
    atomic_store_explicit(&session->n_replies, ++client->n_replies, memory_order_release);
    hgd_worker_client_wake_soon(client);
}

void hgd_worker_client_note_load(struct hgd_worker_client *client)
{
    if (client->has_ended)
        return;
    atomic_fetch_add(&client->session->n_load_changes, 1); /* Partner: hgd_loader_await. */
    hgd_worker_client_wake_soon(client);
}

void hgd_worker_client_wake_soon(struct hgd_worker_client *client)
{
    if (client->needs_wake)
        return;
    client->needs_wake = true;
    hgd_worker_client_ref(client);
    SLIST_INSERT_HEAD(&to_wake, client, wake_link);
}

void hgd_worker_clients_wake(void)
{
    for (struct hgd_worker_client *client; (client = SLIST_FIRST(&to_wake));) {
        SLIST_REMOVE_HEAD(&to_wake, wake_link);
        client->needs_wake = false;
        hgd_futex_wake(&client->session->futex);
        hgd_worker_client_unref(client);
    }
}
