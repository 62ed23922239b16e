/* Threads, warps and barriers on the CPU, by the back end's services. */
#include "common/cpu_kernel_abi.h"
#include "tools/compiler/device/library.h"

/* hipgraph-cc's kernel_entry.c and yield_points.c replace the calls of these four. */
__attribute__((const)) const struct hgd_cpu_context *__hipgraph_context(void);
__attribute__((const)) uint32_t __hipgraph_thread(unsigned axis);
uint32_t __hipgraph_site(void);
void __hipgraph_suspends(void);

struct schedule;
unsigned __hipgraph_next_region(struct schedule *schedule, uint64_t meetings);

#define CONTEXT __hipgraph_context()

static const struct hgd_cpu_services *suspending(void)
{
    __hipgraph_suspends();
    return CONTEXT->services;
}

size_t __ockl_get_local_id(unsigned axis)
{
    return __hipgraph_thread(axis);
}

size_t __ockl_get_group_id(unsigned axis)
{
    return CONTEXT->block_index[axis];
}

size_t __ockl_get_local_size(unsigned axis)
{
    return CONTEXT->block_size[axis];
}

size_t __ockl_get_num_groups(unsigned axis)
{
    return CONTEXT->grid_size[axis];
}

void *__hipgraph_dynamic_shared(void)
{
    return CONTEXT->dynamic_shared;
}

unsigned __hipgraph_lane(void)
{
    const uint32_t *size = CONTEXT->block_size;
    uint32_t row = __hipgraph_thread(2) * size[1] + __hipgraph_thread(1);
    return (row * size[0] + __hipgraph_thread(0)) % WARP_SIZE;
}

static const struct hgd_cpu_exchange *exchange(unsigned lanes, uint64_t value)
{
    return suspending()->exchange(CONTEXT, value, __hipgraph_site(), lanes);
}

unsigned __hipgraph_ballot(unsigned lanes, bool vote)
{
    return exchange(lanes, vote)->ballot;
}

unsigned __hipgraph_shuffle(unsigned lanes, unsigned value, unsigned from)
{
    return (unsigned)exchange(lanes, value)->values[from % WARP_SIZE];
}

unsigned __hipgraph_match(unsigned lanes, unsigned long long value)
{
    const struct hgd_cpu_exchange *met = exchange(lanes, value);
    unsigned same = 0;
    for (unsigned lane = 0; lane < WARP_SIZE; lane++)
        same |= (unsigned)(met->values[lane] == value) << lane;
    return same & met->lanes;
}

void __hipgraph_sync_warp(unsigned lanes)
{
    exchange(lanes, 0);
}

/* x86-64 returns the two counts in one register, which this triple would not. */
static struct hgd_cpu_votes barrier(bool vote)
{
    typedef uint64_t packed_barrier(const struct hgd_cpu_context *, uint32_t);
    uint64_t votes = ((packed_barrier *)(void *)suspending()->barrier)(CONTEXT, vote);
    return (struct hgd_cpu_votes){ (uint32_t)votes, (uint32_t)(votes >> 32) };
}

void __hipgraph_barrier(void)
{
    barrier(false);
}

/* For a kernel of cpu/regions.h. These are sets of its points, and a bit that each barrier flips.
 */
struct schedule {
    uint64_t waiting, released, phase;
};

/* Gives the place of the threads that run next, or 0, and above that byte the phase. Meetings go as
 * the back end's do, the lowest first, and a barrier opens once there is none. */
unsigned __hipgraph_next_region(struct schedule *schedule, uint64_t meetings)
{
    const unsigned phase_bit = 128;
    schedule->waiting &= ~UINT64_C(1);
    if (!schedule->released && !(schedule->waiting & meetings)) {
        schedule->released = schedule->waiting;
        schedule->waiting = 0;
        schedule->phase ^= phase_bit;
    }
    uint64_t due = schedule->released ?: schedule->waiting & meetings;
    if (!due)
        return 0;
    unsigned point = (unsigned)__builtin_ctzll(due), phase = (unsigned)schedule->phase;
    unsigned place = point | (schedule->released ? phase ^ phase_bit : phase);
    if (schedule->released)
        schedule->released &= due - 1;
    else
        schedule->waiting &= ~(UINT64_C(1) << point);
    return place | phase << 8;
}

/* HIP's headers pass only 0 and 1 to these three. */
int __ockl_wgred_add_i32(int vote)
{
    return (int)barrier(vote).n_true;
}

int __ockl_wgred_and_i32(int vote)
{
    return barrier(vote).n_false == 0;
}

int __ockl_wgred_or_i32(int vote)
{
    return barrier(vote).n_true != 0;
}

int __ockl_grid_is_valid(void)
{
    return CONTEXT->cooperative != 0;
}

void __ockl_grid_sync(void)
{
    suspending()->grid_barrier(CONTEXT);
}

/* A block's threads share one system thread. */
void __hipgraph_order(int order, int scope)
{
    if (scope < __HIPGRAPH_DEVICE)
        __atomic_signal_fence(__ATOMIC_SEQ_CST);
    else if (order == __ATOMIC_SEQ_CST)
        __atomic_thread_fence(__ATOMIC_SEQ_CST);
    else
        __atomic_thread_fence(__ATOMIC_ACQ_REL);
}

unsigned __hipgraph_increment(volatile unsigned *at, unsigned limit)
{
    unsigned old = *at;
    while (!__atomic_compare_exchange_n(at, &old, old >= limit ? 0 : old + 1, true,
                                        __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
    }
    return old;
}

unsigned __hipgraph_decrement(volatile unsigned *at, unsigned limit)
{
    unsigned old = *at;
    while (!__atomic_compare_exchange_n(at, &old, old == 0 || old > limit ? limit : old - 1, true,
                                        __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
    }
    return old;
}

unsigned long long __hipgraph_cycles(void)
{
    return suspending()->clock(CONTEXT);
}

unsigned long long __ockl_steadyctr_u64(void)
{
    return __hipgraph_cycles();
}

void __hipgraph_poll(void)
{
    suspending()->poll(CONTEXT);
}

void __hipgraph_sleep(int n)
{
    (void)n;
    __hipgraph_poll();
}

int usleep(unsigned n_us);

void __hipgraph_pause(void)
{
    usleep(1000);
}

unsigned __hipgraph_hardware_id(int field)
{
    (void)field;
    return 0;
}

unsigned __hipgraph_pick_bytes(unsigned high, unsigned low, unsigned picks)
{
    uint64_t bytes = (uint64_t)high << 32 | low;
    unsigned result = 0;
    for (unsigned at = 0; at < 32; at += 8)
        result |= (unsigned)(uint8_t)(bytes >> (picks >> at & 7) * 8) << at;
    return result;
}

int __hipgraph_dot4(int a, int b, int sum)
{
    int products = 0;
    for (unsigned at = 0; at < 32; at += 8)
        products += (int8_t)(a >> at) * (int8_t)(b >> at);
    return (int)((unsigned)sum + (unsigned)products);
}

unsigned __hipgraph_dot4_unsigned(unsigned a, unsigned b, unsigned sum)
{
    for (unsigned at = 0; at < 32; at += 8)
        sum += (a >> at & 255) * (b >> at & 255);
    return sum;
}
