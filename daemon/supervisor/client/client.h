/* A client as the supervisor sees it: its connection, its responses and its end. It is kept, with
 * all that it holds, until its worker has finished with it. */
#pragma once

#include "daemon/supervisor/memory/client_memory.h"
#include "daemon/supervisor/memory/kept_code.h"
#include "proto/session.h"

struct hgd_client;

/* Answers a request of proto/request.proto, now or later. May take descriptors. */
typedef void hgd_client_serve_fn(struct hgd_client *client, Hgd__Request *request,
                                 struct hgd_fds *fds);
/* As hgd_worker_request_done_fn, for the client's `worker_request`. */
typedef void hgd_client_done_fn(struct hgd_client *client, const Hgd__WorkerResponse *response,
                                struct hgd_fds *fds);

/* A new client has a worker, or else cannot have one, and why. */
typedef void hgd_client_placed_fn(struct hgd_client *client, hipError_t err, const char *reason);

/* How far a client has got in moving to another worker. migration.c keeps it. */
struct hgd_migration {
    enum hgd_migration_phase {
        HGD_MIGRATION_NONE,
        HGD_MIGRATION_WANTED, /* Once the worker has answered the client's own request. */
        HGD_MIGRATION_RELEASING,
        HGD_MIGRATION_PARKED, /* It has no worker and needs none, so its memory may be swapped. */
        HGD_MIGRATION_UNPLACED,
        /* The next worker is given these, in order. */
        HGD_MIGRATION_DEVICES,
        HGD_MIGRATION_STACKS,
        HGD_MIGRATION_CODE,
        HGD_MIGRATION_HANDLES,
        HGD_MIGRATION_MAPPINGS,
        HGD_MIGRATION_RESUMING,
        HGD_MIGRATION_AWAITS_EXIT, /* Of a worker where its kernels may still be running. */
    } phase;
    uint64_t cursor; /* What lies below it in this phase's set has been moved. */
    /* If one was chosen before the release. A parked client's copies its memory. */
    struct hgd_worker_process *destination;
    uint32_t patience_ms;
    unsigned n_refusals; /* Releases in a row that ran out of patience. */
    unsigned n_failures; /* Workers in a row that could not take it. */
    uint64_t not_before_ms,
        unplaced_ms;  /* When it may have a worker, and since when it has had none. */
    uint64_t lost_ms; /* When it first lost a worker since it last ran in one, or 0. */
    pid_t failed_pid; /* The last of those. */
    hipError_t fault; /* What to say of work that is lost with its worker, if that is known. */
    hgd_client_placed_fn *placed;              /* Until it has its first worker. */
    void (*parked)(struct hgd_client *client); /* While it is released in order to be parked. */
    uint64_t ring_position;                    /* As the worker that parked it has answered. */
    uint64_t upgrade_ms;                       /* upgrade.c's: when it may try again, or 0. */
    uint64_t preload_cursor;                   /* upgrade.c's too. */
    uint64_t n_losses, n_moves;
};

/* Why a client does not share a worker with its pool's others. */
enum hgd_separation {
    HGD_SEPARATION_NONE,
    HGD_SEPARATION_NEW, /* It came soon after a fault. It shares with others that did. */
    HGD_SEPARATION_OTHER_DEVICE,
    HGD_SEPARATION_LONG_TURNS,
    HGD_SEPARATION_BUSY, /* And the device runs several workers at once. */
    HGD_SEPARATION_FAULTS,
    HGD_SEPARATION_FAILED_MOVES,
    /* From here on they last, and the worker ends with the client. */
    HGD_SEPARATION_STACK,
    HGD_SEPARATION_VARIABLES,
    HGD_SEPARATION_PLAIN_MEMORY,
};

/* swap/ keeps it. */
struct hgd_client_swap {
    uint64_t ticket; /* Its place among those that wait for room, or 0. */
    /* What it waits for besides its own memory: room for more, or another's that it is to open. */
    uint64_t n_wanted_bytes, wanted_allocation;
    uint32_t wanted_device;
    bool awaits_answer; /* To the request that wanted that. */
    bool worker_waits;  /* Its worker has asked for that room. */
    bool is_served;     /* Others are going out for it. */
    bool is_suspended;
    unsigned n_shortfalls; /* How often the driver has had less room than there seemed to be. */
    unsigned n_unanswered; /* Its worker's requests in a row that waited for frees. */
    uint64_t unanswered_ms;
    const char *failure;         /* Of a copy that was made for its sake. */
    uint64_t survey;             /* The first that is sure to be later than its asking. */
    uint64_t asked_ns, first_ms; /* The second is since when no one has been ahead of it. */
    uint64_t served_ms, turn_ms; /* The second is when its turn began. */
    uint64_t n_loaded_bytes, n_wakes, wake_ns;
    /* group.c's. */
    struct hgd_client *leader, *next_member;
    struct hgd_allocation *allocations;
};

/* answer.c keeps it. */
struct hgd_client_answer {
    uint64_t n_taken, n_answered; /* The numbers of its latest request, and of the last answered. */
    uint8_t *bytes;               /* That answer. */
    size_t n_bytes, capacity;
    bool has_fds, was_unasked;
};

struct hgd_client {
    struct hgd_range key; /* Its id, as a range of one. */
    struct hgd_client_info info;
    struct hgd_client_memory memory;

    /* From its hello on. */
    struct hgd_charge charge;                    /* Against its tenant's limit of clients. */
    char pool_name[HGD_MAX_POOL_NAME_BYTES + 1]; /* What it asked for, or empty. */
    struct hgd_numbers devices;
    uint64_t devices_in_use, devices_opened; /* A bit for each. */
    /* The machine's, by those that the client uses. They differ once it has changed devices. */
    uint8_t ordinals[HGD_MAX_DEVICES];
    struct hgd_pool *pool;
    LIST_ENTRY(hgd_client) pool_link;
    struct hgd_worker_process *worker; /* NULL between two. */
    pid_t worker_pid;                  /* Of the latest. */
    struct hgd_migration migration;
    struct hgd_client_swap swap;
    struct hgd_kept_codes codes;
    enum hgd_separation separation; /* placement.c's. */
    uint64_t separate_until_ms, faulted_ms;
    /* drain.c's: its worker has to be killed to stop its work, and by when if there is a limit. */
    bool is_stuck;
    uint64_t kill_by_ms;

    int socket;        /* -1 once the connection has ended. */
    uint64_t ended_ms; /* When that was. */
    uv_poll_t *poll;   /* It outlives the client until libuv has closed it. */
    hgd_client_serve_fn *serve;
    struct hgd_session *session;
    struct hgd_fds session_fds; /* The session, the doorbell, and the journal for workers only. */
    bool is_admitted;
    struct hgd_client_answer answer;
    uint8_t resume_key[HGD_RESUME_KEY_BYTES]; /* A network client's, */
    uint64_t cut_until_ms;                    /* which has until then to come back; or 0. */
    uint64_t paused_until_ms; /* Its next request waits for memory to come back; or 0. */
    unsigned n_retries;       /* Of the request in hand. */
    size_t n_refs;            /* The connection, and each pending request to its worker. */

    struct hgd_worker_request worker_request; /* For the request that is being answered. */
    hgd_client_done_fn *done;
    void (*after_request)(struct hgd_client *client); /* Called once, when none is pending. */
    /* What `worker_request` maps or unmaps, */
    struct hgd_client_map {
        struct hgd_allocation *allocation;
        struct hgd_range range;
        size_t n_done; /* Pieces. */
        hipError_t err;
    } map;
    uint64_t former_bytes; /* or the room or stack that it changes. */
    struct hgd_worker_request detach;

    uint64_t n_requests;
    struct {
        uint64_t n_commands, n_command_bytes, n_graph_launches, n_kernels, device_ns;
        uint64_t active_ms; /* When its worker last reported it at work. */
    } usage;
    TAILQ_ENTRY(hgd_client) link;
};

TAILQ_HEAD(hgd_client_list, hgd_client);
extern struct hgd_client_list hgd_clients;

/* These take `socket`, and give its requests to `serve`. `path` is where it was accepted. */
void hgd_client_accept(int socket, const char *path, hgd_client_serve_fn *serve);
void hgd_client_accept_remote(int socket, const char *origin, hgd_client_serve_fn *serve);
/* The same for a former daemon's. NULL if memory ran out. */
struct hgd_client *hgd_client_new(int socket, const struct hgd_client_info *info,
                                  hgd_client_serve_fn *serve);
/* The id of the latest. */
extern uint64_t hgd_n_clients_accepted;
struct hgd_client *hgd_client_find(uint64_t id);
/* Takes the session's three descriptors, and maps its memory. */
bool hgd_client_set_session(struct hgd_client *client, struct hgd_fds fds);
/* Gives a network client the connection of `newcomer`, which is not admitted, and so ends. */
void hgd_client_reconnect(struct hgd_client *client, struct hgd_client *newcomer);

/* A request is answered by exactly one of these three. The last sends the client's
 * `worker_request`, and `done` is to call one of the three in turn. If a worker's end has made the
 * request fail, the client is told to make it again. */
void hgd_client_respond(struct hgd_client *client, const Hgd__Response *response,
                        const struct hgd_fds *fds);
void hgd_client_finish(struct hgd_client *client, hipError_t err, const char *reason);
void hgd_client_ask_worker(struct hgd_client *client, hgd_client_done_fn *done);
/* The same, for a request that has to wait for the client to move. */
void hgd_client_retry(struct hgd_client *client);
/* The same, once the memory is free that other workers are giving back. False if the request has
 * waited long enough already. */
bool hgd_client_retry_when_freed(struct hgd_client *client);
/* Whether they are giving any back. */
bool hgd_memory_is_coming_back(void);
/* Clears its `worker_request`, and returns the message for the caller to complete. */
Hgd__WorkerRequest *hgd_client_prepare_request(struct hgd_client *client,
                                               Hgd__WorkerRequest__KindCase kind);

/* These keep the workers' counts of clients, and accept NULL. */
void hgd_client_set_worker(struct hgd_client *client, struct hgd_worker_process *worker);
void hgd_client_set_destination(struct hgd_client *client, struct hgd_worker_process *worker);
/* Whether another worker could take over all that it has. */
bool hgd_client_can_move(const struct hgd_client *client);

/* Whether its tenant had this device when it said hello. */
bool hgd_client_has_device(const struct hgd_client *client, uint32_t device);
/* The client's own number for one of the machine's devices. */
uint32_t hgd_client_ordinal(const struct hgd_client *client, uint32_t device);
/* Counts it in that device's load. */
void hgd_client_use_device(struct hgd_client *client, uint32_t device);
/* While it moves, is paused or waits for room, its requests wait in its socket. For when that has
 * changed. */
void hgd_client_listen(struct hgd_client *client);

/* Makes every client's requests wait, or no longer. */
void hgd_clients_hold(bool holds);
/* Ends the network clients that have not come back in time. */
void hgd_clients_expire(void);

/* These end sessions with an error. The first three may free the client. */
void hgd_client_end(struct hgd_client *client, hipError_t err);
/* For one that has broken the protocol. Logs the cause. */
void hgd_client_disconnect(struct hgd_client *client, const char *cause);
/* It also stops the client's running kernels, if they do not end soon. */
void hgd_client_evict(struct hgd_client *client);
void hgd_clients_stop(void);
