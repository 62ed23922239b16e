#include "daemon/worker/command_poll.h"

#include "daemon/worker/client/ring_reader.h"
#include "daemon/worker/command.h"
#include "daemon/worker/core/dispatcher.h"
#include "daemon/worker/op/host_step.h"
#include "daemon/worker/resource/module.h"
#include "daemon/worker/scheduler/hw_queue.h"
#include "daemon/worker/scheduler/scheduler.h"

/* Then the other clients, and finished work, get a turn. */
#define FRAMES_PER_TURN 16
/* A ring is no longer polled once its client has neither written nor had work end for this long. */
#define WATCH_NS (5 * HGD_NS_PER_MS)

static void finish_catching_up(struct hgd_worker_client *client)
{
    client->is_catching_up = false;
    client->journal.header->n_replays = 0;
    hgd_module_drop_brought_code(client);
    hgd_host_steps_post(client);
    hgd_worker_client_note_load(client); /* What the last worker was loading is forgotten. */
}

static void serve(struct hgd_worker_client *client)
{
    const struct hgd_ring_reader *reader = &client->reader;
    for (int i = 0; i < FRAMES_PER_TURN && !reader->n_pauses && !client->has_ended; i++) {
        if (client->is_catching_up && !reader->to_replay && !reader->record)
            finish_catching_up(client);
        if (!hgd_ring_reader_next_frame(client))
            break;
        hgd_command_run(client);
        /* The host step that the client is running has to be found before any other is posted, and
         * none is while a replayed command is in hand. */
        if (hgd_ring_reader_is_replaying(client))
            hgd_scheduler_settle();
        if (!reader->n_pauses)
            hgd_ring_reader_end_frame(client);
        if (client->is_catching_up) {
            hgd_scheduler_settle();
            hgd_host_steps_post(client);
        } else {
            hgd_scheduler_run();
        }
    }
    hgd_ring_reader_end_turn(client);
}

static bool has_input(const struct hgd_worker_client *client)
{
    const struct hgd_ring_reader *reader = &client->reader;
    return !client->has_ended &&
           (!hgd_ring_is_empty(&reader->end) ||
            (client->is_catching_up && (reader->to_replay || !reader->record)));
}

static bool try_unwatch(struct hgd_worker_client *client)
{
    if (!client->has_ended && (has_input(client) || !hgd_ring_unwatch(&client->reader.end)))
        return false;
    hgd_ring_reader_unwatch(client);
    return true;
}

bool hgd_command_poll(void)
{
    bool any = false;
    for (struct hgd_worker_client *client = TAILQ_FIRST(&hgd_watched_clients), *next; client;
         client = next) {
        next = TAILQ_NEXT(client, reader.link);
        if (has_input(client)) {
            serve(client);
            hgd_hw_queues_signal();
            any = true;
        } else if (client->reader.active_ns + WATCH_NS <= hgd_pass_ns) {
            try_unwatch(client);
        }
    }
    return any;
}

bool hgd_command_poll_stop(void)
{
    while (!TAILQ_EMPTY(&hgd_watched_clients))
        if (!try_unwatch(TAILQ_FIRST(&hgd_watched_clients)))
            return false;
    return true;
}
