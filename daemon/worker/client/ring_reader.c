#include "daemon/worker/client/ring_reader.h"

#include "daemon/worker/core/dispatcher.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>
#include <uv.h>

struct hgd_watched_clients hgd_watched_clients = TAILQ_HEAD_INITIALIZER(hgd_watched_clients);

static size_t n_watched;
static int doorbells;

void hgd_ring_reader_watch(struct hgd_worker_client *client)
{
    struct hgd_ring_reader *reader = &client->reader;
    if (reader->is_watched)
        reader->active_ns = HGD_MAX(reader->active_ns, hgd_pass_ns);
    if (reader->is_watched || reader->n_pauses > 0 || !reader->is_started || client->has_ended)
        return;
    reader->is_watched = true;
    reader->active_ns = hgd_now_ns();
    hgd_ring_watch(&reader->end);
    TAILQ_INSERT_TAIL(&hgd_watched_clients, client, reader.link);
    n_watched++;
    client->shares->n_programs++;
}

void hgd_ring_reader_unwatch(struct hgd_worker_client *client)
{
    if (!client->reader.is_watched)
        return;
    client->reader.is_watched = false;
    TAILQ_REMOVE(&hgd_watched_clients, client, reader.link);
    n_watched--;
    client->shares->n_programs--;
}

static void on_doorbells(uv_poll_t *poll, int status, int events)
{
    (void)poll, (void)status, (void)events;
    struct epoll_event rung[64];
    int n = epoll_wait(doorbells, rung, HGD_COUNT(rung), 0);
    for (int i = 0; i < n; i++)
        hgd_ring_reader_watch(rung[i].data.ptr);
}

int hgd_ring_readers_init(void)
{
    static uv_poll_t poll;
    doorbells = epoll_create1(EPOLL_CLOEXEC);
    if (doorbells < 0)
        return -errno;
    return uv_poll_init(uv_default_loop(), &poll, doorbells)
               ?: uv_poll_start(&poll, UV_READABLE, on_doorbells);
}

int hgd_ring_reader_init(struct hgd_worker_client *client, int doorbell)
{
    struct hgd_ring_reader *reader = &client->reader;
    reader->end.ring = &client->session->ring;
    reader->doorbell = fcntl(doorbell, F_DUPFD_CLOEXEC, 0);
    /* Edge-triggered, so that we never read it: the client could make that read block. */
    struct epoll_event event = { .events = EPOLLIN | EPOLLET, .data.ptr = client };
    if (reader->doorbell < 0 || epoll_ctl(doorbells, EPOLL_CTL_ADD, reader->doorbell, &event) < 0)
        return -errno;
    return 0;
}

void hgd_ring_reader_fini(struct hgd_worker_client *client)
{
    struct hgd_ring_reader *reader = &client->reader;
    hgd_ring_reader_unwatch(client);
    hgd_record_unref(reader->record);
    reader->record = NULL;
    for (struct hgd_record *record; (record = reader->to_replay); hgd_record_unref(record))
        reader->to_replay = record->next;
    if (reader->doorbell >= 0) {
        epoll_ctl(doorbells, EPOLL_CTL_DEL, reader->doorbell, NULL);
        close(reader->doorbell);
        reader->doorbell = -1;
    }
}

void hgd_ring_reader_pause(struct hgd_worker_client *client)
{
    hgd_worker_client_ref(client)->reader.n_pauses++;
    hgd_ring_reader_unwatch(client);
}

void hgd_ring_reader_resume(struct hgd_worker_client *client)
{
    if (--client->reader.n_pauses == 0) {
        hgd_ring_reader_end_frame(client);
        hgd_ring_reader_watch(client);
    }
    hgd_worker_client_unref(client);
}

int hgd_ring_reader_start(struct hgd_worker_client *client)
{
    struct hgd_ring_reader *reader = &client->reader;
    int err = hgd_journal_recover(&client->journal, &reader->to_replay);
    if (err)
        return err;
    uint64_t position = client->journal.header->n_taken;
    for (const struct hgd_record *record = reader->to_replay; record; record = record->next)
        if (record->entry->position == position)
            position += sizeof(struct hgd_frame) + record->entry->n_received;
    reader->end.position = reader->end.limit = reader->released = position;
    hgd_ring_release(&reader->end);
    hgd_worker_client_wake_soon(client);
    reader->is_started = true;
    hgd_ring_reader_watch(client);
    return 0;
}

/* These return 0 once they have it all, -EAGAIN before that, or another negative errno. */

static int receive_header(struct hgd_worker_client *client)
{
    struct hgd_ring_reader *reader = &client->reader;
    ssize_t n = hgd_ring_read(&reader->end, (char *)&reader->header + reader->n_header_bytes,
                              sizeof reader->header - reader->n_header_bytes);
    if (n < 0)
        return (int)n;
    reader->n_header_bytes += (size_t)n;
    if (reader->n_header_bytes < sizeof reader->header)
        return -EAGAIN;
    reader->n_header_bytes = 0;
    if (reader->header.n_bytes > HGD_MAX_COMMAND_BYTES)
        return -EBADMSG;
    /* Its pages cost nothing until the body arrives. */
    reader->record = hgd_record_new(&client->journal, reader->end.position - sizeof reader->header,
                                    reader->header);
    return reader->record ? 0 : -ENOMEM;
}

static int receive_body(struct hgd_worker_client *client)
{
    struct hgd_ring_reader *reader = &client->reader;
    struct hgd_journal_entry *entry = reader->record->entry;
    _Atomic uint64_t *n_taken = &client->journal.header->n_taken;
    if (entry->position < atomic_load_explicit(n_taken, memory_order_relaxed))
        return 0; /* An earlier worker has read it. */
    ssize_t n = hgd_ring_read(&reader->end, entry->body + entry->n_received,
                              entry->frame.n_bytes - entry->n_received);
    if (n < 0)
        return (int)n;
    atomic_signal_fence(memory_order_release);
    entry->n_received += (uint32_t)n;
    if (entry->n_received < entry->frame.n_bytes)
        return -EAGAIN;
    client->usage.n_commands++;
    client->usage.n_command_bytes += sizeof entry->frame + entry->frame.n_bytes;
    atomic_store_explicit(n_taken, reader->end.position, memory_order_release);
    return 0;
}

bool hgd_ring_reader_next_frame(struct hgd_worker_client *client)
{
    struct hgd_ring_reader *reader = &client->reader;
    if (!reader->record && reader->to_replay) {
        reader->record = reader->to_replay;
        reader->to_replay = reader->record->next;
    }
    int err = (reader->record ? 0 : receive_header(client)) ?: receive_body(client);
    if (err == -ENOMEM)
        hgd_worker_client_fail(client, hipErrorOutOfMemory, "there is no memory for its command");
    else if (err == -EBADMSG)
        hgd_worker_client_fail(client, hipErrorInvalidValue, "its ring is damaged");
    return !err;
}

void hgd_ring_reader_end_frame(struct hgd_worker_client *client)
{
    struct hgd_record *record = client->reader.record;
    client->reader.record = NULL;
    if (record && record->n_refs > 1)
        hgd_record_commit(record);
    hgd_record_unref(record);
}

void hgd_ring_reader_rewrite(struct hgd_worker_client *client, const Hgd__Command *command)
{
    struct hgd_record *old = client->reader.record;
    struct hgd_record *record = hgd_record_rewrite(old, &command->base);
    if (record) {
        client->reader.record = record;
        hgd_record_unref(old);
    }
}

void hgd_ring_reader_end_turn(struct hgd_worker_client *client)
{
    struct hgd_ring_reader *reader = &client->reader;
    /* The journal does not have a part of a header, so that stays in the ring. */
    struct hgd_ring_end journaled = reader->end;
    journaled.position -= reader->n_header_bytes;
    /* Room is announced in large steps: a writer that waits has filled the ring, and one that waits
     * for anything else is not woken for nothing. */
    if (journaled.position - reader->released >= HGD_RING_BYTES / 4) {
        reader->released = journaled.position;
        hgd_ring_release(&journaled);
        hgd_worker_client_wake_soon(client);
    }
    reader->active_ns = hgd_pass_ns;
    if (!hgd_ring_is_empty(&reader->end))
        reader->backlog_ns = hgd_pass_ns;
    uint32_t spin_ns = hgd_dispatcher_client_spin_ns(n_watched);
    if (reader->spin_ns != spin_ns) {
        reader->spin_ns = spin_ns;
        atomic_store_explicit(&client->session->spin_ns, spin_ns, memory_order_relaxed);
    }
}
