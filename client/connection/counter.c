#include "client/connection/counter.h"

#include "client/connection/session.h"
#include "client/core/lock.h"
#include "common/util.h"

#define SPINS_PER_CLOCK_READ 32

struct goal {
    const _Atomic uint64_t *counter;
    uint64_t value;
    bool ignores_faults;
    hipError_t known_fault;
    uint64_t interruption; /* The one that ends the wait, or 0. */
};

static _Atomic uint64_t n_interruptions;

static bool is_reached(const struct goal *goal)
{
    return atomic_load_explicit(goal->counter, memory_order_acquire) >= goal->value;
}

static bool is_over(const void *arg)
{
    const struct goal *goal = arg;
    return is_reached(goal) || hgd_session_error() ||
           (goal->interruption && n_interruptions >= goal->interruption) ||
           (!goal->ignores_faults && hgd_session_fault() != goal->known_fault);
}

static bool spin(const struct goal *goal)
{
    uint64_t spin_ns = atomic_load_explicit(&hgd_session->spin_ns, memory_order_relaxed);
    if (spin_ns == 0)
        return false;
    for (uint64_t until_ns = hgd_now_ns() + spin_ns; hgd_now_ns() < until_ns;) {
        for (int i = 0; i < SPINS_PER_CLOCK_READ; i++) {
            if (is_over(goal))
                return true;
            __builtin_ia32_pause();
        }
    }
    return false;
}

static void block(struct hgd_futex *futex, const struct goal *goal)
{
    if (is_over(goal) || spin(goal))
        return;
    while (!is_over(goal))
        if (!hgd_futex_wait(futex, is_over, goal, HGD_LIVENESS_NS))
            (void)hgd_session_poll();
}

hipError_t hgd_counter_wait_locked(const _Atomic uint64_t *counter, uint64_t value)
{
    block(&hgd_session->futex, &(struct goal){ counter, value, .ignores_faults = true });
    return hgd_session_error();
}

/* An error counts even if the counter is there: that work may be what failed. */
hipError_t hgd_counter_wait(const _Atomic uint64_t *counter, uint64_t value)
{
    struct goal goal = { .counter = counter, .value = value };
    if (!is_over(&goal)) {
        hgd_unlock();
        block(&hgd_session->futex, &goal);
        hgd_lock();
    }
    return hgd_session_refresh();
}

hipError_t hgd_counter_wait_for_own_work(const _Atomic uint64_t *counter, uint64_t value)
{
    block(&hgd_session->futex, &(struct goal){ .counter = counter, .value = value });
    return hgd_session_error() ?: hgd_session_fault();
}

void hgd_counter_wait_mailbox(struct hgd_mailbox *mailbox, uint64_t number, hipError_t fault)
{
    struct goal goal = { &mailbox->n_posted, number, false, fault, n_interruptions + 1 };
    hgd_unlock();
    block(&mailbox->futex, &goal);
    hgd_lock();
}

void hgd_counter_interrupt_mailbox_waits(void)
{
    n_interruptions++;
    if (hgd_session)
        hgd_session_wake(hgd_session);
}
