/* Tasks: all work that has been asked for and has not ended, and the order between its pieces.
 *
 * A task is freed when it ends; whoever points to it clears that pointer in its type's `end`. The
 * tasks of a client that `skips_work` are skipped, in order, unless a device has them already. */
#pragma once

#include "daemon/worker/client/client.h"
#include "daemon/worker/core/forecast.h"
#include "daemon/worker/scheduler/room_wait.h"

struct hgd_task;
struct hgd_hw_queue;

/* With neither `submit` nor `start` it is a marker, which does nothing but keep its place. */
struct hgd_task_type {
    /* Device work: queues it on task->queue. */
    hipError_t (*submit)(struct hgd_task *task);
    /* Optional, for device work. It is called once all that the task follows is queued or has
     * ended, also if it is to be skipped, and again just before `submit`. If it needs time, it
     * suspends the task and returns false. */
    bool (*prepare)(struct hgd_task *task);
    /* The worker's own step, which calls hgd_task_end when it is over. */
    void (*start)(struct hgd_task *task);
    /* Optional. Also called for a task that was skipped. */
    void (*end)(struct hgd_task *task);
    /* If only the next device task follows it, one signal can do for both. */
    bool shares_signal;
    /* But only if that is of this type, since a thread may wait for this one alone. */
    bool shares_only_with_alike;
    /* If `submit` gives hipErrorOutOfMemory, it may be called again. */
    bool awaits_room;
    /* It is the client's own device work, and counts in the metrics. */
    bool is_launch;
    /* It only reads the device, so its loss costs nothing. */
    bool only_reads;
    /* For a step that uses the device. It is skipped if it would have to wait for a long turn. */
    bool starts_in_turn;
};

struct hgd_edge {
    struct hgd_task *before; /* NULL once that has ended. */
    struct hgd_task *after;
    struct hgd_edge *next; /* Among the edges from `before`. */
};

/* The first member of whatever its type needs. */
struct hgd_task {
    const struct hgd_task_type *type;
    struct hgd_worker_client *client;
    struct hgd_device *device;     /* Of device work. */
    int priority;                  /* Its stream's: -1 is high, and 1 low. */
    uint32_t width;                /* How much of a device its kernels fill. */
    uint32_t n_kernels;            /* Exact once it is submitted. */
    struct hgd_forecast *forecast; /* Of a graph's device work. */
    uint64_t created_ns;
    size_t n_bytes;
    /* Its command and its progress there, unless the worker made it for itself; and for a step of a
     * graph, the update that gave it its operation. */
    struct hgd_record *record, *update;
    struct hgd_progress *progress;
    bool is_repeatable; /* Doing it again is harmless, if nothing has followed it. */
    bool is_transfer;   /* Only a copy engine works on it, so it is never stuck behind a kernel. */
    bool holds_turn;
    struct hgd_room_need need;

    /* If it is the end of a command: the stream, and the command's number in it. Else 0. */
    uint32_t stream;
    uint64_t ticket;

    /* Set once it is on a queue: it has ended when that has progressed to `sequence`. */
    struct hgd_hw_queue *queue;
    uint32_t sequence;

    bool is_listed; /* `link` is in use. */
    TAILQ_ENTRY(hgd_task) link;
    struct hgd_edge *followers;
    struct hgd_edge *edges;
    uint32_t n_edges, n_unended, n_unqueued; /* Of the tasks that it follows. */
};

extern const struct hgd_task_type hgd_marker;

/* Allocates `n_bytes`, of which all but the leading task are left to the caller. The task is looked
 * at in the next hgd_scheduler_run, so it can be set up until then. NULL ends the client. */
void *hgd_task_new(struct hgd_worker_client *client, const struct hgd_task_type *type,
                   size_t n_bytes, size_t max_edges);
/* Makes it a task of the command in hand. */
void hgd_task_adopt(struct hgd_task *task, struct hgd_progress *progress);
/* Notes in the journal how far it has got. */
static inline void hgd_task_set_state(const struct hgd_task *task, enum hgd_task_state state)
{
    /* Partner: the next worker. */
    if (task->progress && !task->client->has_ended)
        atomic_store_explicit(&task->progress->state, state, memory_order_release);
}
/* `before` may be NULL. */
void hgd_task_follow(struct hgd_task *task, struct hgd_task *before);
/* Makes `task` the end of a stream's next command. */
void hgd_task_append_to_stream(struct hgd_task *task, uint32_t stream);
/* Tells those that follow it that it is on a queue. */
void hgd_task_note_queued(struct hgd_task *task);
/* Has those that follow it try its queue again. */
void hgd_task_retry_followers(const struct hgd_task *task);
static inline bool hgd_task_prepare(struct hgd_task *task)
{
    return !task->type->prepare || task->type->prepare(task);
}
/* Until it is resumed, the task is not looked at, and has no turn. */
void hgd_task_suspend(struct hgd_task *task);
/* The same for a task that is new, whose `link` is then the caller's to use. */
void hgd_task_suspend_new(struct hgd_task *task);
void hgd_task_resume(struct hgd_task *task);
/* It must be on no list. */
void hgd_task_end(struct hgd_task *task);

/* Takes a task that is new, or may have come nearer to starting. NULL if there is none. */
struct hgd_task *hgd_task_next_changed(void);
