/* Threads, warps and barriers on NVIDIA GPUs, from sm_70 on. */
#include "tools/compiler/device/library.h"

#define BY_AXIS(name)                                                                              \
    pick(axis, __nvvm_read_ptx_sreg_##name##_x(), __nvvm_read_ptx_sreg_##name##_y(),               \
         __nvvm_read_ptx_sreg_##name##_z())

static unsigned pick(unsigned axis, int x, int y, int z)
{
    return (unsigned)(axis == 0 ? x : axis == 1 ? y : z);
}

size_t __ockl_get_local_id(unsigned axis)
{
    return BY_AXIS(tid);
}

/* The hardware's axis that stands for this one (common/code/manifest.h). */
static unsigned grid_axis(unsigned axis)
{
    unsigned n_shared_bytes;
    __asm__("mov.u32 %0, %%dynamic_smem_size;" : "=r"(n_shared_bytes));
    unsigned exchanged = n_shared_bytes % 4;
    return axis == 0 ? exchanged : axis == exchanged ? 0 : axis;
}

size_t __ockl_get_group_id(unsigned axis)
{
    axis = grid_axis(axis);
    return BY_AXIS(ctaid);
}

size_t __ockl_get_local_size(unsigned axis)
{
    return BY_AXIS(ntid);
}

size_t __ockl_get_num_groups(unsigned axis)
{
    axis = grid_axis(axis);
    return BY_AXIS(nctaid);
}

unsigned __hipgraph_lane(void)
{
    return (unsigned)__nvvm_read_ptx_sreg_laneid();
}

/* nvidia/warp_mask.h turns the hardware's mask into the lanes that AMD's would have together. */
static unsigned or_active(unsigned lanes)
{
    return lanes ? lanes : __nvvm_activemask();
}

unsigned __hipgraph_ballot(unsigned lanes, bool vote)
{
    return __nvvm_vote_ballot_sync(or_active(lanes), vote);
}

/* On AMD's GPUs a lane that is not there gives 0. */
unsigned __hipgraph_shuffle(unsigned lanes, unsigned value, unsigned from)
{
    unsigned there = lanes ? lanes : __hipgraph_ballot(0, true);
    int got = __nvvm_shfl_sync_idx_i32(or_active(lanes), (int)value, (int)from, WARP_SIZE - 1);
    return there >> from % WARP_SIZE & 1 ? (unsigned)got : 0;
}

unsigned __hipgraph_match(unsigned lanes, unsigned long long value)
{
    return __nvvm_match_any_sync_i64(or_active(lanes), (int64_t)value);
}

void __hipgraph_sync_warp(unsigned lanes)
{
    __nvvm_bar_warp_sync(or_active(lanes));
}

void __hipgraph_barrier(void)
{
    __syncthreads();
}

/* HIP's headers pass only 0 and 1 to these three. */
int __ockl_wgred_add_i32(int vote)
{
    return __nvvm_bar0_popc(vote);
}

int __ockl_wgred_and_i32(int vote)
{
    return __nvvm_bar0_and(vote);
}

int __ockl_wgred_or_i32(int vote)
{
    return __nvvm_bar0_or(vote);
}

void __hipgraph_order(int order, int scope)
{
    (void)order;
    if (scope == __HIPGRAPH_SYSTEM)
        __nvvm_membar_sys();
    else if (scope == __HIPGRAPH_DEVICE)
        __nvvm_membar_gl();
    else
        __nvvm_membar_cta();
}

/* For a cooperative launch, the driver puts the address of two words in two registers. The second
 * word is the grid's to count with. */
static unsigned *grid_words(void)
{
    uint32_t high, low;
    __asm__("mov.u32 %0, %%envreg1;" : "=r"(high));
    __asm__("mov.u32 %0, %%envreg2;" : "=r"(low));
    return (unsigned *)((uint64_t)high << 32 | low);
}

int __ockl_grid_is_valid(void)
{
    return grid_words() != NULL;
}

/* The blocks together add exactly 2^31, so the top bit turns over as the last one arrives. */
void __ockl_grid_sync(void)
{
    const unsigned top = 1U << 31;
    if (!grid_words())
        __hipgraph_assert_fail("the launch is cooperative", "grid_group", 0, "sync");
    unsigned *count = grid_words() + 1;
    size_t thread = 0, block = 0, n_blocks = 1;
    for (unsigned axis = 0; axis < 3; axis++) {
        thread |= __ockl_get_local_id(axis);
        block |= __ockl_get_group_id(axis);
        n_blocks *= __ockl_get_num_groups(axis);
    }
    __syncthreads();
    if (thread == 0) {
        __nvvm_membar_gl();
        unsigned share = block == 0 ? top - (unsigned)(n_blocks - 1) : 1;
        unsigned before = __atomic_fetch_add(count, share, __ATOMIC_RELAXED);
        while (!((before ^ *(volatile unsigned *)count) & top)) {
        }
        __nvvm_membar_gl();
    }
    __syncthreads();
}

unsigned __hipgraph_increment(volatile unsigned *at, unsigned limit)
{
    return __nvvm_atom_inc_gen_ui(at, limit);
}

unsigned __hipgraph_decrement(volatile unsigned *at, unsigned limit)
{
    return __nvvm_atom_dec_gen_ui(at, limit);
}

bool __hipgraph_is_shared(const void *pointer)
{
    return __nvvm_isspacep_shared(pointer);
}

unsigned long long __hipgraph_cycles(void)
{
    return (unsigned long long)__nvvm_read_ptx_sreg_clock64();
}

/* Nanoseconds. */
unsigned long long __ockl_steadyctr_u64(void)
{
    unsigned long long now;
    __asm__ volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    return now;
}

/* AMD's unit is 64 cycles. */
void __hipgraph_sleep(int n)
{
    __asm__ volatile("nanosleep.u32 %0;" : : "r"(n * 32));
}

void __hipgraph_pause(void)
{
    __asm__ volatile("nanosleep.u32 1000000;");
}

/* __smid puts three fields of AMD's register together: four bits, then one, and then the rest. */
unsigned __hipgraph_hardware_id(int field)
{
    unsigned id = (unsigned)__nvvm_read_ptx_sreg_smid(), first_bit = field >> 6 & 31;
    return first_bit == 10 ? id & 15 : first_bit == 16 ? id >> 4 & 1 : id >> 5;
}

/* NVIDIA's instruction has four bits for each pick. */
unsigned __hipgraph_pick_bytes(unsigned high, unsigned low, unsigned picks)
{
    int packed = __nvvm_prmt((int)(picks | picks >> 4), 0, 0x4420);
    return (unsigned)__nvvm_prmt((int)low, (int)high, packed);
}

int __hipgraph_dot4(int a, int b, int sum)
{
    __asm__("dp4a.s32.s32 %0, %1, %2, %0;" : "+r"(sum) : "r"(a), "r"(b));
    return sum;
}

unsigned __hipgraph_dot4_unsigned(unsigned a, unsigned b, unsigned sum)
{
    __asm__("dp4a.u32.u32 %0, %1, %2, %0;" : "+r"(sum) : "r"(a), "r"(b));
    return sum;
}

void __hipgraph_exit(void)
{
    __asm__ volatile("exit;" : : : "memory");
}
