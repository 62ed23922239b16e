/* A worker process as the supervisor sees it: its start, the requests to it, and its end. */
#pragma once

#include "daemon/supervisor/tenant/pool.h"
#include "daemon/supervisor/worker/worker_request.h"

#include "common/charge.h"
#include "proto/state.pb-c.h"
#include <uv.h>

/* It is freed some time after it is lost, by when every request to it is done. */
struct hgd_worker_process {
    union {
        uv_process_t child;
        uv_poll_t exit_poll; /* Of `pidfd`, if it is a former daemon's. */
    };
    pid_t pid;
    uv_poll_t poll;
    int socket, log_pipe, pidfd;
    int lifeline; /* It is killed when the last copy of this is closed. */
    int n_handles;
    struct hgd_worker_log *log;
    struct hgd_death_watch *death_watch;
    bool side_by_side;
    bool is_former;  /* An earlier daemon started it. It gets no more clients. */
    bool is_ready;   /* Its back end has started. Requests wait until then. */
    bool is_retired; /* The supervisor has ended it, and that is no failure. */
    bool is_killed, is_lost, has_exited; /* In this order, though it need not be killed. */
    bool was_lost;                       /* Under that daemon. */
    bool has_faulted, has_stopped;       /* What its last response said. */
    uint64_t devices_opened;             /* A bit for each. */
    bool lacks_room;                     /* For a context on the last device that it tried. */
    TAILQ_HEAD(, hgd_worker_request) unsent, unanswered;
    uint64_t n_requests;
    struct hgd_worker_request usage_request, ping;
    uint64_t silent_ms; /* watchdog.c's. */
    LIST_ENTRY(hgd_worker_process) link;

    /* pool_worker.c's. */
    struct hgd_pool *pool; /* NULL for a spare. */
    struct hgd_charge charge;
    bool is_free;     /* It is the one of its pool that no tenant pays for. */
    size_t n_clients; /* With those that are about to arrive. */
    uint64_t idle_since_ms, lost_ms;
    LIST_ENTRY(hgd_worker_process) pool_link;

    /* The client layer's. */
    uint64_t owner; /* The one client that it is for, or 0. It ends with that client's stay. */
    /* For the work of clients that ended under a former daemon: whether any was evicted, whether
     * some is stuck, and by when that has to stop if there is a limit. */
    bool has_evicted, has_stuck_leftover;
    uint64_t leftover_kill_by_ms;
    bool is_draining; /* It is about to be killed. */
    struct hgd_worker_request recheck, opening;
    struct hgd_worker_survey {
        size_t n_clients;
        unsigned separations; /* A bit for each that its clients have. */
        uint64_t devices;
    } survey;
};

static inline bool hgd_worker_process_takes_work(const struct hgd_worker_process *worker)
{
    return !worker->is_draining && !worker->is_former && !worker->lacks_room;
}

/* What the layers above are told. */
struct hgd_worker_hooks {
    /* Once: whether hgd_machine is now known. If not, the cause has been logged. */
    void (*probed)(bool has_devices);
    /* Each response of a worker that is ready, before its request is done. */
    void (*responded)(const struct hgd_worker_process *worker, const Hgd__WorkerResponse *response);
    /* It may take descriptors. */
    void (*noticed)(struct hgd_worker_process *worker, const Hgd__Notice *notice,
                    struct hgd_fds *fds);
    /* A worker's end, in this order. The first comes only if it has named the suspects of a fault.
     * From `losing` on, it changes no journal. Its pending requests fail before `lost`. Its kernels
     * may run until `exited`, unless it `has_stopped`. */
    void (*faulted)(struct hgd_worker_process *worker, const Hgd__WorkerResponse *response);
    void (*losing)(struct hgd_worker_process *worker);
    void (*lost)(struct hgd_worker_process *worker);
    void (*exited)(struct hgd_worker_process *worker);
};

LIST_HEAD(hgd_worker_process_list, hgd_worker_process);
/* Those that have not exited. */
extern struct hgd_worker_process_list hgd_worker_processes;
extern uint64_t hgd_n_workers_lost;

/* Starts the first worker, which finds the machine's devices. Returns 0 or negative errno. */
int hgd_worker_processes_start(const struct hgd_worker_hooks *hooks);
/* Gives up every worker. Each has exited by the time the loop ends. */
void hgd_worker_processes_stop(void);

/* Starts one that has no pool. Returns 0 or negative errno. */
int hgd_worker_process_spawn(bool side_by_side, struct hgd_worker_process **out);
/* Puts one that is ready and has a pool into the daemon's state. */
void hgd_worker_process_save(const struct hgd_worker_process *worker);
/* Takes a former daemon's, with its descriptors. `*out` is NULL if it has exited. It has no pool
 * yet, and is neither sent nor asked anything before the second call. */
int hgd_worker_process_restore(pid_t pid, const Hgd__WorkerState *state, struct hgd_fds *fds,
                               struct hgd_worker_process **out);
void hgd_worker_processes_go_on(void);
/* NULL if there is none. */
struct hgd_worker_process *hgd_worker_process_find(uint64_t pid);
/* Ends one that has no client. */
void hgd_worker_process_retire(struct hgd_worker_process *worker);
/* It is lost once it has died. */
void hgd_worker_process_kill(struct hgd_worker_process *worker);
/* For one that was killed long ago, and so is stuck in the kernel. */
void hgd_worker_process_abandon(struct hgd_worker_process *worker);
/* Whether a lost worker may still hold device memory. */
bool hgd_worker_processes_are_exiting(void);
/* Whether a device has lately had no room for another context. */
bool hgd_worker_processes_lack_room(void);

void hgd_worker_process_send(struct hgd_worker_process *worker, struct hgd_worker_request *request,
                             hgd_worker_request_done_fn *done);

/* If this process was started as a worker, is one and exits. Otherwise returns. */
void hgd_worker_process_run_if_child(int argc, char **argv);
