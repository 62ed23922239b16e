#include "daemon/worker/scheduler/async_job.h"

#include "common/util.h"
#include "daemon/worker/core/dispatcher.h"
#include "daemon/worker/scheduler/admission.h"

/* How long work flows before it is held, with and without a client waiting. */
#define URGENT_DELAY_NS (2 * HGD_NS_PER_MS)
#define DELAY_NS HGD_NS_PER_S
/* Tenants are no longer charged for garbage, so beyond this it is as urgent as a waiting client. */
#define MAX_GARBAGE_BYTES (4 * HGD_GIB)
#define LEAST_GARBAGE_BYTES HGD_MIB
/* How long a hold lasts at first. A running kernel may be waiting for held work, so a hold that
 * leaves the device busy is given up; for a waiting client, the next one is twice as long. */
#define URGENT_HOLD_NS (50 * HGD_NS_PER_MS)
#define HOLD_NS HGD_NS_PER_MS

static size_t n_waiting;
static uint64_t n_started;
static uint64_t
    ending_free; /* The number of the job whose `done` is running, if it frees memory. */
/* The jobs that free memory and have been started, in order of their numbers. */
static TAILQ_HEAD(job_list, hgd_async_job) frees = TAILQ_HEAD_INITIALIZER(frees);
static TAILQ_HEAD(, hgd_async_job) trailing = TAILQ_HEAD_INITIALIZER(trailing);

static void on_work(struct hgd_work *work)
{
    struct hgd_async_job *job = HGD_CONTAINER(work, struct hgd_async_job, work);
    job->run(job);
}

static void start_trailing(void)
{
    for (struct hgd_async_job *job; (job = TAILQ_FIRST(&trailing));) {
        if (!TAILQ_EMPTY(&frees) && TAILQ_FIRST(&frees)->number <= job->number)
            return;
        TAILQ_REMOVE(&trailing, job, link);
        hgd_async_job_start(job);
    }
}

static void on_done(struct hgd_work *work)
{
    struct hgd_async_job *job = HGD_CONTAINER(work, struct hgd_async_job, work);
    struct hgd_device *device = job->exclusive_device;
    job->exclusive_device = NULL;
    job->last_exclusive_device = device;
    if (job->n_garbage_bytes > 0) {
        TAILQ_REMOVE(&frees, job, link);
        ending_free = job->number;
    }
    if (device) {
        device->exclusive.running = NULL;
        device->exclusive.n_awaited -= job->is_awaited;
        device->exclusive.n_garbage_bytes -= job->n_garbage_bytes;
        if (device->exclusive.n_awaited == 0)
            device->exclusive.hold_ns = HOLD_NS;
        hgd_admission_hold(device, device->exclusive.n_awaited > 0);
    }
    job->done(job);
    ending_free = 0;
    start_trailing();
}

static void note_free(struct hgd_async_job *job)
{
    job->number = ending_free ?: ++n_started;
    struct hgd_async_job *before = TAILQ_LAST(&frees, job_list);
    while (before && before->number > job->number)
        before = TAILQ_PREV(before, job_list, link);
    if (before)
        TAILQ_INSERT_AFTER(&frees, before, job, link);
    else
        TAILQ_INSERT_HEAD(&frees, job, link);
}

void hgd_async_job_start(struct hgd_async_job *job)
{
    if (job->n_garbage_bytes > 0)
        note_free(job);
    job->work = (struct hgd_work){ .run = on_work, .done = on_done };
    /* The device is held for an exclusive job, and has only one at a time. */
    hgd_thread_pool_submit(&job->work, job->exclusive_device ? HGD_NO_LANE : job->lane);
}

void hgd_async_job_start_exclusive(struct hgd_async_job *job, struct hgd_device *device,
                                   bool is_awaited)
{
    if (!hgd_backend->stalls) {
        hgd_async_job_start(job);
        return;
    }
    struct hgd_exclusive_jobs *exclusive = &device->exclusive;
    job->n_garbage_bytes = HGD_MAX(job->n_garbage_bytes, LEAST_GARBAGE_BYTES);
    exclusive->n_garbage_bytes += job->n_garbage_bytes;
    job->has_waiter = is_awaited;
    is_awaited = is_awaited || exclusive->n_garbage_bytes > MAX_GARBAGE_BYTES;
    if (TAILQ_EMPTY(&exclusive->jobs) || (is_awaited && exclusive->n_awaited == 0)) {
        exclusive->since_ns = hgd_pass_ns;
        exclusive->hold_ns = is_awaited ? URGENT_HOLD_NS : HOLD_NS;
    }
    job->exclusive_device = device;
    job->is_awaited = is_awaited;
    exclusive->n_awaited += is_awaited;
    TAILQ_INSERT_TAIL(&exclusive->jobs, job, link);
    n_waiting++;
}

void hgd_async_job_start_load(struct hgd_async_job *job, struct hgd_device *device, bool is_awaited)
{
    if (hgd_backend->loads_freely)
        hgd_async_job_start(job);
    else
        hgd_async_job_start_exclusive(job, device, is_awaited);
}

void hgd_async_job_set_awaited(struct hgd_async_job *job, bool is_awaited)
{
    struct hgd_device *device = job->exclusive_device;
    job->has_waiter = is_awaited;
    if (!device || job->is_awaited == is_awaited)
        return;
    struct hgd_exclusive_jobs *exclusive = &device->exclusive;
    job->is_awaited = is_awaited;
    exclusive->n_awaited += is_awaited ? 1 : -1;
    if (exclusive->n_awaited == is_awaited)
        exclusive->hold_ns = is_awaited ? URGENT_HOLD_NS : HOLD_NS;
}

void hgd_async_job_start_after_frees(struct hgd_async_job *job)
{
    job->number = n_started;
    TAILQ_INSERT_TAIL(&trailing, job, link);
    start_trailing();
}

void hgd_async_job_start_last(struct hgd_async_job *job, struct hgd_device *device)
{
    if (TAILQ_EMPTY(&device->exclusive.jobs))
        hgd_async_job_start_after_frees(job);
    else
        hgd_async_job_start_exclusive(job, device, true);
}

static void start_again(struct hgd_room_need *need)
{
    struct hgd_async_job *job = HGD_CONTAINER(need, struct hgd_async_job, need);
    if (job->last_exclusive_device)
        hgd_async_job_start_exclusive(job, job->last_exclusive_device, true);
    else
        hgd_async_job_start(job);
}

bool hgd_async_job_retry_with_room(struct hgd_async_job *job, const struct hgd_device *device,
                                   hipError_t err)
{
    return err == hipErrorOutOfMemory &&
           hgd_room_await(&job->need, hgd_lane_client(job->lane), device, start_again);
}

static void poll_exclusive(struct hgd_device *device)
{
    struct hgd_exclusive_jobs *exclusive = &device->exclusive;
    struct hgd_async_job *job = TAILQ_FIRST(&exclusive->jobs);
    if (!job || exclusive->running)
        return;

    uint64_t waited_ns = hgd_pass_ns - exclusive->since_ns;
    if (device->n_busy_hw_queues == 0) {
        TAILQ_REMOVE(&exclusive->jobs, job, link);
        n_waiting--;
        exclusive->running = job;
        exclusive->started_ns = hgd_pass_ns;
        hgd_admission_hold(device, true);
        hgd_async_job_start(job);
    } else if (device->is_held && waited_ns >= exclusive->hold_ns) {
        exclusive->since_ns = hgd_pass_ns;
        if (exclusive->n_awaited > 0)
            exclusive->hold_ns *= 2;
        hgd_admission_hold(device, false);
    } else if (!device->is_held &&
               waited_ns >= (exclusive->n_awaited ? URGENT_DELAY_NS : DELAY_NS)) {
        exclusive->since_ns = hgd_pass_ns;
        hgd_admission_hold(device, true);
    }
}

void hgd_async_jobs_poll(void)
{
    for (size_t i = 0; n_waiting > 0 && i < hgd_n_devices; i++)
        poll_exclusive(&hgd_devices[i]);
}

const struct hgd_async_job *hgd_async_job_find_stuck(uint64_t limit_ns)
{
    for (size_t i = 0; i < hgd_n_devices; i++) {
        const struct hgd_exclusive_jobs *exclusive = &hgd_devices[i].exclusive;
        if (exclusive->running && hgd_now_ns() - exclusive->started_ns > limit_ns)
            return exclusive->running;
    }
    return NULL;
}

bool hgd_async_jobs_are_waiting(void)
{
    return n_waiting > 0;
}
