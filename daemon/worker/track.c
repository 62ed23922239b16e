#include "daemon/worker/track.h"

#include "daemon/worker/client.h"
#include "daemon/worker/fault.h"
#include "daemon/worker/loop.h"

#include <stdlib.h>

/* After a fault nothing progresses, so a track that is silent this long is asked about. */
#define HEALTH_INTERVAL_NS (20 * HGD_NS_PER_MS)

static TAILQ_HEAD(, hgd_track) busy = TAILQ_HEAD_INITIALIZER(busy);
static bool owes_signals;

static void check_health(struct hgd_track *track)
{
    track->checked_ns = hgd_pass_ns;
    hipError_t fault = hgd_backend->health(track->lane);
    if (fault)
        hgd_fault_abandon(track->unit, fault);
}

static void signal_end(struct hgd_track *track)
{
    if (track->n_signalled == track->n_submitted)
        return;
    track->n_signalled = track->n_submitted;
    hipError_t err = hgd_backend->signal(track->lane, track->n_submitted);
    if (err) /* We could never tell when its memory is safe to reuse. */
        hgd_fault_abandon(track->unit, err);
}

static void append(struct hgd_track *track, struct hgd_task *task)
{
    task->track = track;
    if (task->type->submit) {
        /* Refused work keeps its place too: part of it may have been queued. */
        hipError_t err = task->type->submit(task);
        if (err) {
            check_health(track);
            hgd_client_fail(task->client, err, "its work could not be launched");
        }
        track->n_submitted++;
        owes_signals = true;
    }
    task->sequence = track->n_submitted;
    task->is_listed = true;
    TAILQ_INSERT_TAIL(&track->tasks, task, link);
    hgd_task_advance(task);
}

void hgd_track_try_append(struct hgd_track *track, struct hgd_task *task)
{
    if (task->type->submit) {
        struct hgd_unit *unit = task->unit;
        if (track->unit != unit || track->priority != task->priority || unit->is_held ||
            unit->n_waiting > 0)
            return;
        const struct hgd_task *last = TAILQ_LAST(&track->tasks, hgd_task_list);
        const struct hgd_edge *edge = last->followers;
        if (!last->type->shares_signal || !edge || edge->after != task || edge->next)
            signal_end(track);
    }
    append(track, task);
}

static hipError_t track_new(struct hgd_unit *unit, enum hgd_priority priority)
{
    struct hgd_track *track = calloc(1, sizeof *track);
    hipError_t err =
        track ? hgd_backend->lane_new(unit->device, priority, &track->lane) : hipErrorOutOfMemory;
    if (err) {
        free(track);
        return err;
    }
    track->unit = unit;
    track->priority = priority;
    track->index = unit->n_tracks++;
    TAILQ_INIT(&track->tasks);
    TAILQ_INSERT_HEAD(&unit->idle_tracks[priority], track, link);
    return hipSuccess;
}

static void start_chain(struct hgd_task *task)
{
    struct hgd_unit *unit = task->unit;
    struct hgd_client *client = task->client;
    __auto_type idle = &unit->idle_tracks[task->priority];
    hipError_t err = TAILQ_EMPTY(idle) ? track_new(unit, task->priority) : hipSuccess;
    if (err)
        hgd_client_fail(client, err, "the device has no stream for it");
    if (client->has_ended) {
        hgd_task_end(task);
        return;
    }

    /* A driver does extra work to order a graph that moves from one stream to another. */
    struct hgd_track *track = client->last_track;
    if (!track || track->client || track->unit != unit || track->priority != task->priority)
        track = TAILQ_FIRST(idle);
    TAILQ_REMOVE(idle, track, link);
    TAILQ_INSERT_TAIL(&busy, track, link);
    unit->n_busy_tracks++;
    track->client = client;
    track->checked_ns = track->progressed_ns = hgd_pass_ns;
    client->last_track = track;
    if (client->n_tracks++ == 0)
        client->busy_since_ns = hgd_pass_ns;
    append(track, task);
}

static void release(struct hgd_track *track)
{
    struct hgd_client *client = track->client;
    if (--client->n_tracks == 0)
        client->usage.busy_ns += hgd_pass_ns - client->busy_since_ns;
    track->client = NULL;
    track->unit->n_busy_tracks--;
    TAILQ_REMOVE(&busy, track, link);
    TAILQ_INSERT_HEAD(&track->unit->idle_tracks[track->priority], track, link);
}

static bool has_room(const struct hgd_unit *unit)
{
    return !unit->is_held && unit->n_busy_tracks < unit->info.n_lanes;
}

static void admit(struct hgd_unit *unit)
{
    for (int priority = HGD_PRIORITY_HIGH; unit->n_waiting > 0 && priority >= 0; priority--) {
        for (struct hgd_task *task;
             has_room(unit) && (task = TAILQ_FIRST(&unit->waiting[priority]));) {
            TAILQ_REMOVE(&unit->waiting[priority], task, link);
            unit->n_waiting--;
            start_chain(task);
        }
    }
}

void hgd_track_find(struct hgd_task *task)
{
    struct hgd_unit *unit = task->unit;
    task->is_listed = true;
    TAILQ_INSERT_TAIL(&unit->waiting[task->priority], task, link);
    unit->n_waiting++;
    admit(unit);
}

void hgd_tracks_hold(struct hgd_unit *unit, bool hold)
{
    unit->is_held = hold;
    admit(unit);
}

static bool reap(struct hgd_track *track)
{
    uint32_t progress = hgd_backend->progress(track->lane);
    bool any = false;
    for (struct hgd_task *task;
         (task = TAILQ_FIRST(&track->tasks)) && (int32_t)(progress - task->sequence) >= 0;) {
        TAILQ_REMOVE(&track->tasks, task, link);
        if (TAILQ_EMPTY(&track->tasks)) /* First, as the last task may take its client with it. */
            release(track);
        hgd_task_end(task);
        any = true;
    }
    return any;
}

bool hgd_tracks_poll(void)
{
    bool any = false;
    for (struct hgd_track *track = TAILQ_FIRST(&busy), *next; track; track = next) {
        next = TAILQ_NEXT(track, link);
        if (reap(track)) {
            any = true;
            track->checked_ns = track->progressed_ns = hgd_pass_ns;
            admit(track->unit);
        } else if (hgd_backend->wakes || hgd_pass_ns - track->checked_ns >= HEALTH_INTERVAL_NS) {
            check_health(track);
            hgd_fault_check_time(track);
        }
    }
    return any;
}

void hgd_tracks_signal(void)
{
    if (!owes_signals)
        return;
    owes_signals = false;
    struct hgd_track *track;
    TAILQ_FOREACH(track, &busy, link)
        signal_end(track);
}

bool hgd_tracks_are_busy(void)
{
    return !TAILQ_EMPTY(&busy);
}

struct hgd_track *hgd_track_next_busy(const struct hgd_track *previous)
{
    return previous ? TAILQ_NEXT(previous, link) : TAILQ_FIRST(&busy);
}
