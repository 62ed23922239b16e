/* Votes, shuffles and fences, in terms of what each target provides. */
#include "tools/compiler/device/library.h"

bool __ockl_wfany_i32(int vote)
{
    return __hipgraph_ballot(0, vote) != 0;
}

bool __ockl_wfall_i32(int vote)
{
    return __hipgraph_ballot(0, !vote) == 0;
}

unsigned __ockl_lane_u32(void)
{
    return __hipgraph_lane();
}

unsigned __hipgraph_count_below(unsigned mask, unsigned base)
{
    return base + (unsigned)__builtin_popcount(mask & ((1U << __hipgraph_lane()) - 1));
}

unsigned __ockl_activelane_u32(void)
{
    return __hipgraph_count_below(__hipgraph_ballot(0, true), 0);
}

int __hipgraph_first_lane(int value)
{
    unsigned lanes = __hipgraph_ballot(0, true);
    return (int)__hipgraph_shuffle(lanes, (unsigned)value, (unsigned)__builtin_ctz(lanes));
}

int __hipgraph_pull(int byte, int value)
{
    return (int)__hipgraph_shuffle(0, (unsigned)value, (unsigned)byte / 4);
}

/* Of several lanes that write to one, the highest wins. A lane that none writes to gets 0. */
int __hipgraph_push(int byte, int value)
{
    unsigned lanes = __hipgraph_ballot(0, true);
    unsigned writers = lanes;
    for (unsigned bit = 1; bit < WARP_SIZE; bit *= 2) {
        unsigned set = __hipgraph_ballot(lanes, (unsigned)byte / 4 & bit);
        writers &= __hipgraph_lane() & bit ? set : ~set;
    }
    unsigned from = 31 - (unsigned)__builtin_clz(writers | 1);
    unsigned got = __hipgraph_shuffle(lanes, (unsigned)value, from);
    return writers ? (int)got : 0;
}

/* With the top bit, the pattern picks within four lanes. Without, it has masks for and, or, xor. */
int __hipgraph_swizzle(int value, int pattern)
{
    unsigned lane = __hipgraph_lane(), bits = (unsigned)pattern;
    unsigned from = bits & 0x8000 ? (lane & ~3U) | (bits >> (lane % 4 * 2) & 3)
                                  : ((lane & bits) | bits >> 5) ^ bits >> 10;
    return (int)__hipgraph_shuffle(0, (unsigned)value, from);
}

/* The lane that a DPP control names, counted within its row of 16. It may lie outside that. */
static unsigned source_in_row(unsigned control, unsigned own)
{
    unsigned n = control % 16;
    switch (control / 16) {
    case 0x10:
        return own + n;
    case 0x11:
        return own - n;
    case 0x12:
        return (own - n) % 16;
    case 0x14:
        return own ^ (n == 0 ? 15 : 7);
    case 0x15:
        return n;
    case 0x16:
        return own ^ n;
    default:
        return (own & ~3U) | (control >> (own % 4 * 2) & 3);
    }
}

int __hipgraph_move_in_row(int old, int value, int control, int rows, int banks,
                           bool fills_with_zero)
{
    unsigned lane = __hipgraph_lane(), source = source_in_row((unsigned)control, lane % 16);
    unsigned from = (lane & 16) | source % 16;
    bool is_there = __hipgraph_ballot(0, true) >> from & 1 && source < 16;
    int got = (int)__hipgraph_shuffle(0, (unsigned)value, from);
    if (!(rows >> lane / 16 & banks >> lane / 4 % 4 & 1))
        return old;
    return is_there ? got : fills_with_zero ? 0 : old;
}

/* An AMD wave moves in step, so HIP's tiles synchronise with this one fence and nothing else. */
void __hipgraph_fence(int order, int scope)
{
    __hipgraph_order(order, scope);
    if (order == __ATOMIC_ACQ_REL && (scope == __HIPGRAPH_DEVICE || scope == __HIPGRAPH_WARP))
        __hipgraph_sync_warp(0);
}
