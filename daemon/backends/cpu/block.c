#include "daemon/backends/cpu/block.h"

#include "common/util.h"
#include "daemon/backends/cpu/context_switch.h"
#include "daemon/backends/cpu/device.h"
#include "daemon/backends/cpu/fault.h"
#include "daemon/backends/cpu/grid.h"
#include "daemon/backends/cpu/module.h"

#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

/* Beyond what a thread is promised, since the services and the C library use the same stack. */
#define SPARE_STACK_BYTES (3 * HGD_CPU_STACK_BYTES)

/* A thread is suspended when it has spent its budget on readings of the clock and polls. */
#define POLL_BUDGET 64
#define CLOCK_COST 16
/* A block that has done nothing else for so long lets other threads have its core. */
#define YIELD_AFTER_NS (100 * HGD_NS_PER_US)
/* After so long it lets another block start. Polls may be part of useful work, so that is later. */
#define CLOCK_BLOCKING_NS (200 * HGD_NS_PER_US)
#define POLL_BLOCKING_NS (5 * HGD_NS_PER_MS)
/* Readings that follow each other this closely are a delay, so the block naps between them, for a
 * small fraction of its wait so far. */
#define READING_NS 40
#define IDLE_READING_NS (10 * READING_NS)
#define NAP_DIVISOR 64
#define MIN_NAP_NS (20 * HGD_NS_PER_US)
#define MAX_NAP_NS (5 * HGD_NS_PER_MS)

/* For code on the kernels' stack, whose frames move behind a sanitizer's back. */
#define ON_KERNEL_STACK __attribute__((no_sanitize("address", "thread", "undefined")))

#define FOR_EACH_LANE(lane, lanes)                                                                 \
    for (uint32_t rest_ = (lanes), lane; rest_ && (lane = (uint32_t)__builtin_ctz(rest_), true);   \
         rest_ &= rest_ - 1)

struct thread {
    uint16_t index[3];
    uint32_t n_saved_bytes; /* 0 until it suspends. */
    uint32_t room;          /* Of its part of the block's `saved`, which is at `offset`. */
    size_t offset;
    uint32_t site, partners;
    uint64_t value;
};

/* A bit for each lane. */
struct warp {
    uint32_t live;
    uint32_t at_barrier, exchanging, polling;
};

struct hgd_cpu_block {
    struct hgd_cpu_context context; /* First, so that services find the block by it. */
    struct hgd_cpu_grid *grid;
    struct hgd_cpu_kernel kernel;
    const void *args;
    uint32_t n_threads, n_warps;

    char *top; /* Of the kernels' stack. */
    size_t n_stack_bytes;
    void *home; /* The scheduler's place while a thread runs. */
    char *saved;
    size_t n_saved_bytes, saved_capacity;
    int poll_budget; /* The running thread's. */

    struct hgd_cpu_votes votes;
    bool awaits_grid;
    struct hgd_cpu_exchange exchange;

    uint64_t waiting_since_ns, round_ns; /* 0 until the block waits. */
    uint64_t n_readings;                 /* Since round_ns. */
    bool is_blocking;

    struct warp warps[HGD_CPU_MAX_THREADS / HGD_CPU_WARP_SIZE];
    struct thread threads[HGD_CPU_MAX_THREADS];
    _Alignas(256) char dynamic_shared[HGD_CPU_MAX_SHARED_BYTES];
};

ON_KERNEL_STACK static struct hgd_cpu_votes barrier(const struct hgd_cpu_context *context,
                                                    uint32_t vote)
{
    struct hgd_cpu_block *block = (struct hgd_cpu_block *)context;
    block->warps[context->warp].at_barrier |= 1U << context->lane;
    block->votes.n_true += vote != 0;
    block->votes.n_false += vote == 0;
    return hgd_cpu_suspend_for_votes(block->home);
}

ON_KERNEL_STACK static const struct hgd_cpu_exchange *
exchange(const struct hgd_cpu_context *context, uint64_t value, uint32_t site, uint32_t lanes)
{
    struct hgd_cpu_block *block = (struct hgd_cpu_block *)context;
    struct thread *thread = &block->threads[context->warp * HGD_CPU_WARP_SIZE + context->lane];
    block->warps[context->warp].exchanging |= 1U << context->lane;
    thread->value = value;
    thread->site = site;
    thread->partners = lanes;
    return hgd_cpu_suspend(block->home);
}

ON_KERNEL_STACK static void grid_barrier(const struct hgd_cpu_context *context)
{
    ((struct hgd_cpu_block *)context)->awaits_grid = true;
    barrier(context, 0);
}

ON_KERNEL_STACK static void spend_poll_budget(const struct hgd_cpu_context *context, int cost)
{
    struct hgd_cpu_block *block = (struct hgd_cpu_block *)context;
    block->poll_budget -= cost;
    if (block->poll_budget < 0) {
        block->warps[context->warp].polling |= 1U << context->lane;
        hgd_cpu_suspend(block->home);
    }
}

ON_KERNEL_STACK static uint64_t read_clock(const struct hgd_cpu_context *context)
{
    ((struct hgd_cpu_block *)context)->n_readings++;
    spend_poll_budget(context, CLOCK_COST);
    return hgd_now_ns();
}

ON_KERNEL_STACK static void poll(const struct hgd_cpu_context *context)
{
    spend_poll_budget(context, 1);
}

ON_KERNEL_STACK static void trap(const struct hgd_cpu_context *context)
{
    (void)context;
    /* Called through a pointer, since a sanitizer inspects the stack before a call that is known
     * not to return. */
    void (*volatile fault)(hipError_t, const char *) = hgd_cpu_fault;
    fault(hipErrorLaunchFailure, "trapped, as a failed assertion does");
}

static void make_room(struct hgd_cpu_block *block, struct thread *thread)
{
    thread->offset = block->n_saved_bytes;
    thread->room =
        HGD_MAX(thread->n_saved_bytes, HGD_MIN(2 * thread->room, (uint32_t)block->n_stack_bytes));
    block->n_saved_bytes += thread->room;
    if (!HGD_RESERVE(block->saved, block->saved_capacity, block->n_saved_bytes))
        hgd_cpu_fault(hipErrorLaunchOutOfResources, "found no memory for its threads' stacks");
}

/* Runs each lane until it ends or suspends. One that had suspended gets `answer`. Gives the least
 * that any has left of its budget. */
static inline int run_lanes(struct hgd_cpu_block *block, uint32_t warp, uint32_t lanes,
                            uint64_t answer, int poll_budget)
{
    int left = poll_budget;
    struct hgd_cpu_context *context = &block->context;
    context->warp = warp;
    FOR_EACH_LANE(lane, lanes) {
        struct thread *thread = &block->threads[warp * HGD_CPU_WARP_SIZE + lane];
        context->lane = lane;
        for (int axis = 0; axis < 3; axis++)
            context->thread_index[axis] = thread->index[axis];
        block->poll_budget = poll_budget;

        char *place;
        if (thread->n_saved_bytes > 0) {
            place = block->top - thread->n_saved_bytes;
            memcpy(place, block->saved + thread->offset, thread->n_saved_bytes);
            place = hgd_cpu_resume(place, answer, &block->home);
        } else {
            place =
                hgd_cpu_enter(block->args, context, block->kernel.entry, block->top, &block->home);
        }
        left = HGD_MIN(left, block->poll_budget);

        if (place) {
            thread->n_saved_bytes = (uint32_t)(block->top - place);
            if (thread->n_saved_bytes > thread->room)
                make_room(block, thread);
            memcpy(block->saved + thread->offset, place, thread->n_saved_bytes);
        } else {
            thread->n_saved_bytes = 0;
            block->warps[warp].live &= ~(1U << lane);
        }
    }
    return left;
}

/* The lanes whose exchange is next, or 0 if all have to wait for some that are polling. */
static uint32_t next_exchange(const struct warp *warp, const struct thread *threads)
{
    uint32_t earliest = 0;
    uint32_t site = UINT32_MAX;
    uint32_t masked = 0;
    FOR_EACH_LANE(lane, warp->exchanging) {
        if (threads[lane].site < site) {
            site = threads[lane].site;
            earliest = 0;
        }
        earliest |= (uint32_t)(threads[lane].site == site) << lane;
        masked |= (uint32_t)(threads[lane].partners != 0) << lane;
    }
    while (masked) {
        uint32_t partners = threads[__builtin_ctz(masked)].partners;
        uint32_t present = 0;
        FOR_EACH_LANE(lane, masked)
            present |= (uint32_t)(threads[lane].partners == partners) << lane;
        if ((partners & warp->live & ~present) == 0)
            return present;
        masked &= ~present;
    }
    return warp->polling ? 0 : earliest;
}

/* Runs the lanes, and then the warp's exchanges for as long as any can take place. They share one
 * budget of polls, or a loop that has both would keep the other warps from running. */
static void run_warp(struct hgd_cpu_block *block, uint32_t number, uint32_t lanes, uint64_t answer)
{
    struct warp *warp = &block->warps[number];
    const struct thread *threads = &block->threads[number * HGD_CPU_WARP_SIZE];
    for (int poll_budget = POLL_BUDGET;;) {
        poll_budget = run_lanes(block, number, lanes, answer, poll_budget);
        if (!warp->exchanging || !(lanes = next_exchange(warp, threads)))
            return;
        warp->exchanging &= ~lanes;
        struct hgd_cpu_exchange *result = &block->exchange;
        *result = (struct hgd_cpu_exchange){ .lanes = lanes };
        FOR_EACH_LANE(lane, lanes) {
            result->values[lane] = threads[lane].value;
            result->ballot |= (uint32_t)(threads[lane].value != 0) << lane;
        }
        answer = hgd_address(result);
    }
}

static void begin_blocking(struct hgd_cpu_block *block)
{
    if (!block->is_blocking)
        hgd_cpu_grid_begin_blocking(block->grid);
    block->is_blocking = true;
}

/* Long enough to leave the cores mostly free, however many blocks wait like this one. */
static uint64_t choose_nap_ns(const struct hgd_cpu_block *block, uint64_t waited_ns)
{
    uint64_t round_ns = MIN_NAP_NS + block->n_readings * READING_NS;
    uint64_t all_rounds_ns = round_ns * block->grid->job.n_helpers / hgd_cpu_n_cores;
    return HGD_MAX(HGD_MIN(waited_ns / NAP_DIVISOR, MAX_NAP_NS),
                   HGD_MIN(4 * all_rounds_ns, waited_ns / 2));
}

/* For a block in which no thread can do anything but poll. */
static void back_off(struct hgd_cpu_block *block)
{
    uint64_t now_ns = hgd_now_ns();
    if (!block->waiting_since_ns)
        block->waiting_since_ns = block->round_ns = now_ns;
    uint64_t waited_ns = now_ns - block->waiting_since_ns;
    bool only_reads_clock = now_ns - block->round_ns < block->n_readings * IDLE_READING_NS;
    if (waited_ns >= (only_reads_clock ? CLOCK_BLOCKING_NS : POLL_BLOCKING_NS))
        begin_blocking(block);

    uint64_t nap_ns = only_reads_clock && block->is_blocking ? choose_nap_ns(block, waited_ns) : 0;
    struct timespec nap = hgd_timespec(nap_ns);
    if (nap_ns >= MIN_NAP_NS)
        nanosleep(&nap, NULL);
    else if (block->is_blocking || (waited_ns >= YIELD_AFTER_NS && !only_reads_clock))
        sched_yield();
    block->round_ns = hgd_now_ns();
    block->n_readings = 0;
}

static void resume_pollers(struct hgd_cpu_block *block)
{
    back_off(block);
    for (uint32_t i = 0; i < block->n_warps; i++) {
        uint32_t lanes = block->warps[i].polling;
        block->warps[i].polling = 0;
        run_warp(block, i, lanes, 0);
    }
}

static void pass_barrier(struct hgd_cpu_block *block)
{
    if (block->awaits_grid) {
        if (!block->context.cooperative)
            hgd_cpu_fault(hipErrorLaunchFailure, "synchronized a grid that is not cooperative");
        begin_blocking(block);
        hgd_cpu_grid_sync(block->grid);
    }
    uint64_t answer = block->votes.n_true | (uint64_t)block->votes.n_false << 32;
    block->votes = (struct hgd_cpu_votes){ 0 };
    block->awaits_grid = false;
    for (uint32_t i = 0; i < block->n_warps; i++) {
        uint32_t lanes = block->warps[i].at_barrier;
        block->warps[i].at_barrier = 0;
        run_warp(block, i, lanes, answer);
    }
}

static void run_threads(struct hgd_cpu_block *block)
{
    block->waiting_since_ns = 0;
    block->n_readings = 0;
    for (uint32_t i = 0; i < block->n_warps; i++) {
        uint32_t n_lanes = HGD_MIN(block->n_threads - i * HGD_CPU_WARP_SIZE, HGD_CPU_WARP_SIZE);
        block->warps[i].live = UINT32_MAX >> (HGD_CPU_WARP_SIZE - n_lanes);
        run_warp(block, i, block->warps[i].live, 0);
    }
    for (;;) {
        uint32_t live = 0;
        uint32_t polling = 0;
        for (uint32_t i = 0; i < block->n_warps; i++) {
            live |= block->warps[i].live;
            polling |= block->warps[i].polling;
        }
        if (!live)
            break;
        if (polling)
            resume_pollers(block);
        else
            pass_barrier(block);
    }
    if (block->is_blocking)
        hgd_cpu_job_end_blocking();
    block->is_blocking = false;
}

void hgd_cpu_block_run(struct hgd_cpu_block *block, uint64_t first, uint64_t n)
{
    uint32_t *index = block->context.block_index;
    const uint32_t *size = block->context.grid_size;
    index[0] = (uint32_t)(first % size[0]);
    index[1] = (uint32_t)(first / size[0] % size[1]);
    index[2] = (uint32_t)(first / size[0] / size[1]);
    for (; n > 0; n--) {
        if (block->kernel.suspends)
            run_threads(block);
        else
            block->kernel.entry(block->args, &block->context);
        for (int axis = 0; axis < 3 && ++index[axis] == size[axis]; axis++)
            index[axis] = 0;
    }
}

static pthread_key_t block_key;

/* A guard, the stack, and the block. One frame can be as large as the stack, and must not reach
 * past the guard. */
static size_t mapping_bytes(size_t n_stack_bytes)
{
    return 2 * n_stack_bytes + sizeof(struct hgd_cpu_block);
}

static void block_free(void *pointer)
{
    struct hgd_cpu_block *block = pointer;
    free(block->saved);
    munmap(block->top - 2 * block->n_stack_bytes, mapping_bytes(block->n_stack_bytes));
}

static void make_key(void)
{
    pthread_key_create(&block_key, block_free);
}

static struct hgd_cpu_block *block_new(size_t n_stack_bytes)
{
    static const struct hgd_cpu_services services = { .barrier = barrier,
                                                      .exchange = exchange,
                                                      .grid_barrier = grid_barrier,
                                                      .clock = read_clock,
                                                      .poll = poll,
                                                      .trap = trap };
    char *mapping = mmap(NULL, mapping_bytes(n_stack_bytes), PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
    if (mapping == MAP_FAILED || mprotect(mapping, n_stack_bytes, PROT_NONE) < 0)
        hgd_cpu_fault(hipErrorLaunchOutOfResources, "found no memory for its stack");
    char *top = mapping + 2 * n_stack_bytes;
    struct hgd_cpu_block *block = (struct hgd_cpu_block *)top;
    block->top = top;
    block->n_stack_bytes = n_stack_bytes;
    block->context.dynamic_shared = block->dynamic_shared;
    block->context.services = &services;

    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_key);
    pthread_setspecific(block_key, block);
    return block;
}

static void number_threads(struct hgd_cpu_block *block)
{
    const uint32_t *size = block->context.block_size;
    struct thread *thread = block->threads;
    for (uint32_t z = 0; z < size[2]; z++)
        for (uint32_t y = 0; y < size[1]; y++)
            for (uint32_t x = 0; x < size[0]; x++)
                *thread++ = (struct thread){ .index = { x, y, z } };
    block->n_threads = (uint32_t)(thread - block->threads);
    block->n_warps = (block->n_threads + HGD_CPU_WARP_SIZE - 1) / HGD_CPU_WARP_SIZE;
    block->n_saved_bytes = 0;
}

struct hgd_cpu_block *hgd_cpu_block_prepare(struct hgd_cpu_grid *grid)
{
    static _Thread_local struct hgd_cpu_block *block;
    size_t n_stack_bytes = grid->job.device->n_stack_bytes + SPARE_STACK_BYTES;
    if (!block || block->n_stack_bytes != n_stack_bytes) {
        if (block)
            block_free(block);
        block = block_new(n_stack_bytes);
    }
    const struct hgd_kernel_op *op = grid->op;
    block->grid = grid;
    block->kernel = op->code->kernel;
    block->args = op->args;
    memcpy(block->context.block_size, op->block, sizeof op->block);
    memcpy(block->context.grid_size, op->grid, sizeof op->grid);
    block->context.cooperative = op->cooperative;
    block->context.n_dynamic_shared_bytes = op->n_shared_bytes;
    if (block->kernel.suspends)
        number_threads(block);
    return block;
}
