/* One client of this worker. The supervisor, each task and each async job hold a reference;
 * client_lifecycle.c makes it, and frees it when the last has gone. */
#pragma once

#include "common/ranges.h"
#include "daemon/worker/client/journal.h"
#include "daemon/worker/core/thread_pool.h"
#include "daemon/worker/device/fair_share.h"
#include "proto/command.pb-c.h"
#include "proto/packet.h"
#include "proto/session.h"
#include "proto/work_stats.h"

struct hgd_worker_client;

/* timeline.c's: what a stream or an event slot has been given. */
struct hgd_timeline {
    struct hgd_task *last; /* NULL once that has ended. */
    uint64_t n_given;
    uint64_t n_published, last_number; /* Events only. The second is that of `last`. */
};

struct hgd_timelines {
    struct hgd_timeline *slots;
    size_t capacity;
};

/* ring_reader.c's: the reading end of the ring. */
struct hgd_ring_reader {
    struct hgd_ring_end end;
    uint64_t released; /* The position that the client last heard of. */
    int doorbell;
    /* The frame that is arriving or whose command is running, and its header until it has one. */
    struct hgd_record *record;
    struct hgd_frame header;
    size_t n_header_bytes;
    struct hgd_record *to_replay; /* Earlier workers' records come before the ring. */
    bool is_started, is_watched;
    unsigned n_pauses;
    uint64_t active_ns;
    uint64_t backlog_ns; /* The last pass that left frames for the next. */
    uint32_t spin_ns;
    TAILQ_ENTRY(hgd_worker_client) link;
};

/* host_step.c's: the host steps that are due, and the one that the client is running. */
struct hgd_host_steps {
    struct hgd_task_list due;
    struct hgd_task *posted;
    uint64_t n_posted;
};

/* A request of the supervisor's for a client, which waits for the work that is running. */
struct hgd_stalled_request {
    /* Answers it with hipErrorNotReady, so that the client can move and ask again. */
    void (*refuse)(struct hgd_stalled_request *request);
};

/* turn.c's. */
struct hgd_turn_state {
    struct hgd_task_list waiting;
    size_t n_turn_tasks; /* Device work of its turn that has yet to end. */
    uint64_t used_ns;    /* Over its weight. Who has had least goes next. */
    bool is_held;        /* It is about to move. */
    bool is_queued;
    uint64_t delayed_until_ns;           /* Or 0. */
    struct hgd_stalled_request *stalled; /* Or NULL. Whoever makes one keeps this. */
    TAILQ_ENTRY(hgd_worker_client) link, delay_link;
};

/* graph/exec.c's: the graphs that nothing uses any more, while it lets go of their records. */
struct hgd_exec_disposal {
    struct hgd_incremental work;
    struct hgd_exec *first, *last;
    size_t n_slots_emptied; /* Once the client has ended. */
};

/* What a client has on one device. */
struct hgd_per_device {
    bool is_open;
    uint64_t n_variable_bytes, variable_room;
    struct hgd_hostcall_server *hostcall_server;
    struct hgd_work_stats stats; /* Since it was last reported. */
};

/* What the higher layers have to hear of. */
struct hgd_worker_client_ops {
    /* From now on its waiting work is skipped. */
    void (*stopped)(struct hgd_worker_client *client);
    /* Its last reference has gone. */
    void (*unreferenced)(struct hgd_worker_client *client);
};

struct hgd_worker_client {
    struct hgd_range id; /* As a range of one. */
    const struct hgd_worker_client_ops *ops;
    size_t n_refs;
    bool has_ended;  /* It failed, left or moved: nothing more is read, started or published. */
    bool skips_work; /* It has ended, or it has lost work and has yet to clear the error. */
    bool is_reported_stuck;
    bool is_catching_up;  /* With the commands that earlier workers have read. */
    bool has_lacked_room; /* To move in. */
    uint64_t skips_since_ns;
    uint64_t detach_request;
    /* client_lifecycle.c's, while the supervisor waits for it to be released. */
    uint64_t release_request, release_until_ns;
    LIST_ENTRY(hgd_worker_client) release_link;
    struct hgd_journal journal;
    struct hgd_turn_state turn;
    struct hgd_session *session;
    struct hgd_ring_reader reader;
    uint64_t n_replies;
    uint32_t tenant;               /* Its row of hgd_tenant_policy. */
    struct hgd_fair_share *shares; /* These two go by ordinal. */
    struct hgd_per_device *per_device;
    uint8_t ordinals[HGD_MAX_DEVICES]; /* The machine's, by the client's. */
    size_t n_task_bytes;
    size_t n_file_reads; /* value_wait.c's. */

    struct hgd_timelines streams, events;
    struct hgd_host_steps channels[HGD_HOST_CHANNEL_COUNT];
    struct hgd_exec_slot *execs;
    size_t exec_capacity;
    struct hgd_exec_disposal disposal;
    uint64_t update_room; /* How many nodes its updates may hold, whatever its tenant's limit. */
    struct hgd_module_binding **modules;
    size_t module_capacity;
    size_t n_loading, n_module_pins;
    SLIST_HEAD(, hgd_module_binding) pinned_modules; /* Those that have been unloaded meanwhile. */
    struct hgd_code **brought_code; /* What the supervisor has handed over for the replay. */
    size_t n_brought_code, brought_code_capacity;
    struct hgd_module_function **functions;
    size_t function_capacity;
    struct hgd_ranges mappings;
    /* Rises whenever memory or code comes or goes, so that earlier checks can be told stale. */
    uint64_t epoch;
    uint64_t removal_epoch; /* Its value when something last went. */

    struct hgd_hw_queue *last_queue;
    uint32_t n_busy_hw_queues;
    struct {
        uint64_t n_commands, n_command_bytes, n_graph_launches;
    } usage; /* Since it was last reported. */

    bool needs_wake;
    SLIST_ENTRY(hgd_worker_client) wake_link;
    LIST_ENTRY(hgd_worker_client) link;
};

LIST_HEAD(hgd_worker_client_list, hgd_worker_client);
extern struct hgd_worker_client_list hgd_worker_clients;

static inline struct hgd_worker_client *hgd_worker_client_ref(struct hgd_worker_client *client)
{
    client->n_refs++;
    return client;
}

void hgd_worker_client_unref(struct hgd_worker_client *client);

/* Sets `has_ended`. The caller holds a reference. */
void hgd_worker_client_end(struct hgd_worker_client *client);
/* Ends the session with `err`, and logs the cause. The caller holds a reference. */
void hgd_worker_client_fail(struct hgd_worker_client *client, hipError_t err, const char *cause);

/* Tells the client that work of its is lost. Nothing more of its work runs or signals until it has
 * cleared the error. */
void hgd_worker_client_lose_work(struct hgd_worker_client *client, hipError_t err);

/* Lets its work run again. Returns false if some that it has lost has yet to end. */
bool hgd_worker_client_clear_fault(struct hgd_worker_client *client);

/* NULL unless the client has opened that device. The first takes the machine's ordinal, as the
 * supervisor's requests have it, and the second the client's own. */
struct hgd_device *hgd_worker_client_open_device(const struct hgd_worker_client *client,
                                                 uint32_t ordinal);
struct hgd_device *hgd_worker_client_device(const struct hgd_worker_client *client,
                                            uint32_t ordinal);

static inline struct hgd_fair_share *hgd_worker_client_share(const struct hgd_worker_client *client,
                                                             const struct hgd_device *device)
{
    return &client->shares[device->ordinal];
}

static inline uint64_t hgd_worker_client_lane(const struct hgd_worker_client *client,
                                              enum hgd_lane_kind kind)
{
    return hgd_lane(client->id.address, kind);
}

/* Whether any of its streams has something waiting or running, or it waits for code. */
bool hgd_worker_client_has_work(const struct hgd_worker_client *client);
/* Notes that memory or code has gone. */
void hgd_worker_client_note_removal(struct hgd_worker_client *client);

/* The record of the command in hand. */
static inline struct hgd_record *hgd_worker_client_record(const struct hgd_worker_client *client)
{
    return client->reader.record;
}

/* Answers the command in hand, unless an earlier worker has. */
void hgd_worker_client_reply(struct hgd_worker_client *client, const Hgd__Reply *reply);
/* Whether an earlier worker has run the command in hand, or has got as far as answering it. */
bool hgd_worker_client_is_answered(const struct hgd_worker_client *client);
/* For a command that is answered: whether an earlier worker has refused it, and was cut short. */
bool hgd_worker_client_was_refused(const struct hgd_worker_client *client);
/* Has a client that waits for code ask again. */
void hgd_worker_client_note_load(struct hgd_worker_client *client);
/* The session has changed; hgd_worker_clients_wake wakes its futex, once for all changes. */
void hgd_worker_client_wake_soon(struct hgd_worker_client *client);
void hgd_worker_clients_wake(void);
