#include "daemon/worker/core/thread_pool.h"

#include "common/ranges.h"
#include "common/util.h"
#include "daemon/worker/core/dispatcher.h"
#include "proto/protocol.h"

#include <pthread.h>
#include <stdlib.h>
#include <uv.h>

/* So many threads stay when they have nothing to do. */
#define MAX_IDLE 4
/* One job often brings the next, and waking a thread takes longer than most jobs. */
#define SPIN_NS (200 * HGD_NS_PER_US)

TAILQ_HEAD(work_list, hgd_work);

/* It exists while it has work. Only the dispatcher uses it. */
struct hgd_lane {
    struct hgd_range id; /* As a range of one. */
    unsigned n_running;
    struct work_list waiting;
};

static const unsigned max_running[HGD_LANE_KIND_COUNT] = {
    [HGD_LANE_SWAP_IN] = HGD_MAX_SWAP_COPIES,
    [HGD_LANE_SWAP_OUT] = HGD_MAX_SWAP_COPIES,
    [HGD_LANE_MEMORY] = 4,
    [HGD_LANE_CODE] = 2,
    [HGD_LANE_COMMAND] = 2,
    [HGD_LANE_CLEANUP] = 1,
    [HGD_LANE_UNMAP] = 8,
};

static struct hgd_ranges lanes;
static uv_async_t on_finish;  /* It only wakes the dispatcher. */
static bool has_started_work; /* Since the last poll. */
/* Hints, which pass no data: the lists themselves are read under the lock. */
static atomic_bool may_spin, has_ready, has_finished;

/* Guards the rest. */
static pthread_mutex_t lock = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP;
static pthread_cond_t has_work = PTHREAD_COND_INITIALIZER;
static struct work_list ready = TAILQ_HEAD_INITIALIZER(ready);
static struct work_list finished = TAILQ_HEAD_INITIALIZER(finished);
static size_t n_idle;    /* With those that are starting. */
static bool has_spinner; /* One of those will look at `ready` without being woken. */

static void *serve(void *unused);

static int add_thread(void)
{
    pthread_mutex_lock(&lock);
    n_idle++;
    pthread_mutex_unlock(&lock);
    int err = hgd_thread_start("hgd-job", serve, NULL);
    if (err) {
        pthread_mutex_lock(&lock);
        n_idle--;
        pthread_mutex_unlock(&lock);
    }
    return err;
}

/* Lets go of the lock meanwhile. */
static void spin_for_work(void)
{
    has_spinner = true;
    pthread_mutex_unlock(&lock);
    for (uint64_t until_ns = hgd_now_ns() + SPIN_NS; !has_ready && hgd_now_ns() < until_ns;)
        __builtin_ia32_pause();
    pthread_mutex_lock(&lock);
    has_spinner = false;
}

/* The last idle thread starts the next, which spares the dispatcher that. If the system refuses,
 * further work waits for a thread to come free. */
static void *serve(void *unused)
{
    (void)unused;
    for (bool stays = true; stays;) {
        pthread_mutex_lock(&lock);
        if (TAILQ_EMPTY(&ready) && may_spin && !has_spinner)
            spin_for_work();
        while (TAILQ_EMPTY(&ready))
            pthread_cond_wait(&has_work, &lock);
        struct hgd_work *work = TAILQ_FIRST(&ready);
        TAILQ_REMOVE(&ready, work, link);
        has_ready = !TAILQ_EMPTY(&ready);
        bool was_last = --n_idle == 0;
        pthread_mutex_unlock(&lock);
        if (was_last)
            (void)add_thread();

        work->run(work);

        pthread_mutex_lock(&lock);
        TAILQ_INSERT_TAIL(&finished, work, link);
        stays = n_idle < MAX_IDLE;
        n_idle += stays;
        pthread_mutex_unlock(&lock);
        has_finished = true;
        uv_async_send(&on_finish);
    }
    return NULL;
}

static void start(struct hgd_work *work)
{
    work->waits_in_lane = false;
    has_started_work = true;
    may_spin = hgd_dispatcher_has_core_to_spare();
    pthread_mutex_lock(&lock);
    bool needs_waking = !has_spinner || !TAILQ_EMPTY(&ready);
    TAILQ_INSERT_TAIL(&ready, work, link);
    has_ready = true;
    pthread_mutex_unlock(&lock);
    if (needs_waking)
        pthread_cond_signal(&has_work);
}

static void leave_lane(struct hgd_lane *lane)
{
    struct hgd_work *next = TAILQ_FIRST(&lane->waiting);
    if (next) {
        TAILQ_REMOVE(&lane->waiting, next, link);
        start(next);
    } else if (--lane->n_running == 0) {
        hgd_ranges_remove(&lanes, &lane->id);
        free(lane);
    }
}

bool hgd_thread_pool_poll(void)
{
    bool has_started = has_started_work;
    has_started_work = false;
    if (!has_finished)
        return has_started;
    has_finished = false;
    struct work_list taken = TAILQ_HEAD_INITIALIZER(taken);
    pthread_mutex_lock(&lock);
    TAILQ_CONCAT(&taken, &finished, link);
    pthread_mutex_unlock(&lock);
    for (struct hgd_work *work = TAILQ_FIRST(&taken), *next; work; work = next) {
        next = TAILQ_NEXT(work, link);
        if (work->lane)
            leave_lane(work->lane);
        work->done(work);
    }
    return true;
}

int hgd_thread_pool_init(void)
{
    return uv_async_init(uv_default_loop(), &on_finish, NULL) ?: add_thread();
}

/* NULL if memory ran out. */
static struct hgd_lane *lane_get(uint64_t id)
{
    struct hgd_lane *lane = (struct hgd_lane *)hgd_ranges_find(&lanes, id, 1);
    if (lane || !(lane = malloc(sizeof *lane)))
        return lane;
    *lane = (struct hgd_lane){ .id = { id, 1 } };
    TAILQ_INIT(&lane->waiting);
    if (hgd_ranges_add(&lanes, &lane->id) == 0)
        return lane;
    free(lane);
    return NULL;
}

void hgd_thread_pool_submit(struct hgd_work *work, uint64_t lane)
{
    work->lane = lane == HGD_NO_LANE ? NULL : lane_get(lane);
    if (work->lane && work->lane->n_running == max_running[lane % HGD_LANE_KIND_COUNT]) {
        work->waits_in_lane = true;
        TAILQ_INSERT_TAIL(&work->lane->waiting, work, link);
        return;
    }
    if (work->lane)
        work->lane->n_running++;
    start(work);
}

void hgd_thread_pool_move(struct hgd_work *work, uint64_t lane)
{
    if (!work->waits_in_lane || work->lane->id.address == lane)
        return;
    TAILQ_REMOVE(&work->lane->waiting, work, link);
    hgd_thread_pool_submit(work, lane);
}
