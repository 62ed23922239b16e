/* Slow calls, made on other threads so that the dispatcher keeps launching. */
#pragma once

#include "daemon/worker/core/thread_pool.h"
#include "daemon/worker/device/device.h"
#include "daemon/worker/scheduler/room_wait.h"

/* A member of whatever the job needs. */
struct hgd_async_job {
    /* The first is called on another thread. Then the second is, on the dispatcher, and may free or
     * reuse the job. */
    void (*run)(struct hgd_async_job *job);
    void (*done)(struct hgd_async_job *job);
    uint64_t lane;            /* Of core/thread_pool.h. */
    uint64_t n_garbage_bytes; /* What it frees, if that is known. */

    struct hgd_work work;
    struct hgd_device *exclusive_device;
    struct hgd_device *last_exclusive_device; /* Of the run that has just ended. */
    struct hgd_room_need need;
    bool has_waiter;
    bool is_awaited; /* The same, or much garbage has gathered. */
    uint64_t number; /* In order of starting. */
    TAILQ_ENTRY(hgd_async_job) link;
};

void hgd_async_job_start(struct hgd_async_job *job);
/* For a call that stalls: it runs while the device has nothing running, after such jobs that came
 * earlier, and new work is held meanwhile. If no such moment comes, work is held to bring one
 * about: soon and at length if a client `is_awaited` on it or much garbage has gathered, and
 * otherwise seldom and too briefly to notice. */
void hgd_async_job_start_exclusive(struct hgd_async_job *job, struct hgd_device *device,
                                   bool is_awaited);
/* The same for loading code, if that stalls. */
void hgd_async_job_start_load(struct hgd_async_job *job, struct hgd_device *device,
                              bool is_awaited);
/* For an exclusive job whose client has come or gone. It does nothing to any other. */
void hgd_async_job_set_awaited(struct hgd_async_job *job, bool is_awaited);
/* Runs it after the running jobs that free memory, and the further ones that their ends start. */
void hgd_async_job_start_after_frees(struct hgd_async_job *job);
/* The same, or after the exclusive jobs if some wait on `device`. */
void hgd_async_job_start_last(struct hgd_async_job *job, struct hgd_device *device);
/* From `done`. If `err` says that the device is full, and room may be made for the client of the
 * job's lane, returns true and later runs the job again as it last ran. */
bool hgd_async_job_retry_with_room(struct hgd_async_job *job, const struct hgd_device *device,
                                   hipError_t err);

void hgd_async_jobs_poll(void);
/* An exclusive job that has run for longer, or NULL. */
const struct hgd_async_job *hgd_async_job_find_stuck(uint64_t limit_ns);
bool hgd_async_jobs_are_waiting(void);
