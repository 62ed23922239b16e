#include "daemon/worker/loop.h"

#include "common/util.h"
#include "daemon/worker/client/ring_reader.h"
#include "daemon/worker/command_poll.h"
#include "daemon/worker/core/dispatcher.h"
#include "daemon/worker/core/incremental.h"
#include "daemon/worker/op/value_wait.h"
#include "daemon/worker/scheduler/admission.h"
#include "daemon/worker/scheduler/async_job.h"
#include "daemon/worker/scheduler/late_fault.h"
#include "daemon/worker/scheduler/scheduler.h"

#include "daemon/worker/client_lifecycle.h"
#include "daemon/worker/core/thread_pool.h"
#include "daemon/worker/scheduler/overdue.h"
#include "daemon/worker/scheduler/room_wait.h"
#include "daemon/worker/scheduler/turn.h"
#include <errno.h>
#include <stdlib.h>
#include <sys/timerfd.h>
#include <unistd.h>
#include <uv.h>

/* The dispatcher looks at its descriptors this often; and all the time once it has spun for so long
 * with nothing on the device. */
#define IO_INTERVAL_NS (20 * HGD_NS_PER_US)
/* While a GPU is at work, a nap that ends late would show in its client's time. */
#define BUSY_SPIN_FACTOR 10
/* What cannot wake us is polled, in naps that lengthen the wait by at most this fraction. */
#define NAP_DIVISOR 128
#define MIN_NAP_NS (20 * HGD_NS_PER_US)
#define MAX_NAP_NS HGD_NS_PER_MS
/* A sleep through most of a graph begins once the commands that come with a launch are in. */
#define PLAN_AFTER_NS (25 * HGD_NS_PER_US)
/* The launch after a sleep is some 15 to 40 us slower, which shorter graphs would feel. */
#define MIN_PLANNED_NS (1400 * HGD_NS_PER_US)
#define MAX_PLANNED_NS (10 * HGD_NS_PER_MS)
/* A command that has to wake the dispatcher is late, so after one it plans no sleep for this long.
 */
#define PLAN_PAUSE_NS (100 * HGD_NS_PER_MS)

static atomic_bool asleep;
static uv_async_t waker;
static uv_poll_t alarm_poll;
static int alarm_fd;

static void on_alarm(uv_poll_t *poll, int status, int events)
{
    (void)poll, (void)status, (void)events;
    timerfd_settime(alarm_fd, 0, &(struct itimerspec){ 0 }, NULL);
}

int hgd_loop_init(void)
{
    /* libuv's own timers count whole milliseconds. */
    alarm_fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
    if (alarm_fd < 0)
        return -errno;
    return uv_async_init(uv_default_loop(), &waker, NULL) ?:
           uv_poll_init(uv_default_loop(), &alarm_poll, alarm_fd) ?:
           uv_poll_start(&alarm_poll, UV_READABLE, on_alarm) ?: hgd_ring_readers_init();
}

void hgd_loop_wake(void)
{
    /* Partner: the fence in sleep_if_idle. Either it sees the caller's progress, or this sees it
     * asleep. */
    atomic_thread_fence(memory_order_seq_cst);
    if (atomic_load_explicit(&asleep, memory_order_relaxed))
        uv_async_send(&waker);
}

/* Returns whether anything happened. */
static bool pass(void)
{
    hgd_pass_ns = hgd_now_ns();
    bool worked = hgd_scheduler_reap();
    worked |= hgd_thread_pool_poll();
    worked |= hgd_value_waits_poll();
    worked |= hgd_room_waits_poll();
    worked |= hgd_command_poll();
    hgd_async_jobs_poll();
    hgd_worker_clients_poll();
    worked |= hgd_incremental_poll();
    worked |= hgd_scheduler_run();
    hgd_admission_poll();
    worked |= hgd_scheduler_run();
    hgd_hw_queues_signal();
    hgd_turns_poll();
    hgd_worker_clients_wake();
    hgd_pass_follows_sleep = false;
    return worked || hgd_incremental_is_pending();
}

static bool must_poll(void)
{
    return hgd_value_waits_are_pending() || hgd_async_jobs_are_waiting() ||
           hgd_room_waits_are_pending();
}

/* 0 for as long as nothing wakes the dispatcher. */
static uint64_t nap_ns(uint64_t idle_ns)
{
    if ((hgd_hw_queues_are_busy() && !hgd_backend->wakes) || must_poll())
        return HGD_MIN(HGD_MAX(idle_ns / NAP_DIVISOR, MIN_NAP_NS), MAX_NAP_NS);
    if (hgd_turns_are_contested() || hgd_late_fault_is_possible())
        return MAX_NAP_NS;
    return hgd_fair_shares_timeout_ns() ?: hgd_hw_queues_are_busy() ? HGD_OVERDUE_INTERVAL_NS : 0;
}

/* Sleeps until something may have happened, or until `until_ns` if that is not 0. Returns true if
 * something had happened already. */
static bool sleep_if_idle(uint64_t idle_ns, uint64_t until_ns)
{
    atomic_store(&asleep, true);
    atomic_thread_fence(memory_order_seq_cst);
    bool worked = pass();
    if (!worked && hgd_command_poll_stop()) {
        uint64_t alarm_ns = until_ns ?: nap_ns(idle_ns);
        if (alarm_ns > 0)
            timerfd_settime(alarm_fd, until_ns ? TFD_TIMER_ABSTIME : 0,
                            &(struct itimerspec){ .it_value = hgd_timespec(alarm_ns) }, NULL);
        uv_run(uv_default_loop(), UV_RUN_ONCE);
        hgd_pass_follows_sleep = true;
    }
    atomic_store(&asleep, false);
    return worked;
}

/* Sleeps until shortly before the running graphs usually end, if that is worth it. Returns whether
 * it did, or found work instead. */
static bool sleep_as_forecast(void)
{
    static struct hgd_lateness lateness;
    static uint64_t paused_until_ns;
    uint64_t quiet_until_ns = hgd_hw_queues_quiet_until_ns();
    if (quiet_until_ns < hgd_pass_ns + lateness.ns + MIN_PLANNED_NS || hgd_backend->wakes ||
        hgd_pass_ns < paused_until_ns || must_poll() || hgd_turns_are_contested() ||
        hgd_fair_shares_timeout_ns() < MAX_PLANNED_NS)
        return false;
    uint64_t until_ns = HGD_MIN(quiet_until_ns - lateness.ns, hgd_pass_ns + MAX_PLANNED_NS);
    if (sleep_if_idle(0, until_ns))
        return true;
    uint64_t woken_ns = hgd_now_ns();
    if (woken_ns >= until_ns)
        hgd_lateness_learn(&lateness, woken_ns - until_ns);
    else if (pass())
        paused_until_ns = woken_ns + PLAN_PAUSE_NS;
    return true;
}

void hgd_loop_run(void)
{
    const uint64_t busy_factor = hgd_backend->wakes ? 1 : BUSY_SPIN_FACTOR;
    uint64_t spin_ns = 0;
    uint64_t worked_ns = 0;
    uint64_t looked_ns = 0;
    for (;;) {
        bool worked = pass();
        uint64_t idle_ns = worked ? 0 : hgd_pass_ns - worked_ns;
        if (idle_ns >= PLAN_AFTER_NS && sleep_as_forecast()) {
            worked_ns = looked_ns = hgd_now_ns();
        } else if (!worked && idle_ns >= spin_ns * (hgd_hw_queues_are_busy() ? busy_factor : 1)) {
            worked = sleep_if_idle(idle_ns, 0);
            if (!worked)
                looked_ns = hgd_now_ns();
        } else if (hgd_pass_ns - looked_ns >= IO_INTERVAL_NS ||
                   (idle_ns >= IO_INTERVAL_NS && !hgd_hw_queues_are_busy())) {
            uv_run(uv_default_loop(), UV_RUN_NOWAIT);
            looked_ns = hgd_pass_ns;
        } else if (!worked) {
            __builtin_ia32_pause();
        }
        if (worked) {
            worked_ns = hgd_pass_ns;
            spin_ns = hgd_dispatcher_spin_ns();
        }
    }
}
