/* malloc and free: the kernels' end of the heap in common/device_heap.h.
 *
 * No thread waits for another. A unit belongs to the thread whose atomic operation set its bit, so
 * only the bitmap has to be right. Each request first tries the place that the cursor gives it,
 * which keeps concurrent threads apart, and searches only if that is in use. */
#include "common/device_heap.h"
#include "tools/compiler/device/library.h"

#define WORD_BITS 64
#define NOWHERE UINT64_MAX
/* Larger blocks take the lowest place that fits, which leaves the longest runs free. */
#define MAX_SMALL_UNITS 2048
#define MIN_WINDOW_UNITS 4096
#define N_PROBES 128
#define MAX_SEARCHES 4
#define PROBE_UNITS (4 * WORD_BITS)

/* The client sets it. */
struct hgd_heap *__attribute__((address_space(1))) __hipgraph_heap;

static uint64_t load(const uint64_t *word)
{
    return *(const volatile uint64_t *)word;
}

static uint64_t add(uint64_t *counter, uint64_t n)
{
    return __atomic_fetch_add(counter, n, __ATOMIC_RELAXED);
}

static uint64_t min(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

/* The bits of one word of the bitmap that lie from `start` to before `end`. Some do. */
static uint64_t mask_of(uint64_t word, uint64_t start, uint64_t end)
{
    uint64_t mask = UINT64_MAX;
    if (word == start / WORD_BITS)
        mask <<= start % WORD_BITS;
    if (word == (end - 1) / WORD_BITS)
        mask &= UINT64_MAX >> (WORD_BITS - 1 - (end - 1) % WORD_BITS);
    return mask;
}

static void release(struct hgd_heap_arena *arena, uint64_t start, uint64_t end)
{
    for (uint64_t word = start / WORD_BITS; start < end && word * WORD_BITS < end; word++)
        __atomic_fetch_and(&arena->bitmap[word], ~mask_of(word, start, end), __ATOMIC_RELAXED);
}

/* The unit after the run of set bits that holds the highest of those in `mask`. */
static uint64_t unit_after(uint64_t word, uint64_t bits, uint64_t mask)
{
    uint64_t free_above = ~bits & UINT64_MAX << (WORD_BITS - 1 - __builtin_clzll(bits & mask));
    return word * WORD_BITS + (free_above ? (uint64_t)__builtin_ctzll(free_above) : WORD_BITS);
}

/* Gives `start` if the units are now this thread's, and otherwise the next place worth trying. Both
 * passes go downwards, so of two threads that want one place, the loser skips all of it. */
static uint64_t claim(struct hgd_heap_arena *arena, uint64_t start, uint64_t end)
{
    uint64_t first = start / WORD_BITS, last = (end - 1) / WORD_BITS;
    for (uint64_t word = last + 1; word-- > first;) {
        uint64_t mask = mask_of(word, start, end), bits = load(&arena->bitmap[word]);
        if (bits & mask)
            return unit_after(word, bits, mask);
    }
    for (uint64_t word = last + 1; word-- > first;) {
        uint64_t mask = mask_of(word, start, end);
        uint64_t bits = __atomic_fetch_or(&arena->bitmap[word], mask, __ATOMIC_RELAXED);
        if (bits & mask) {
            __atomic_fetch_and(&arena->bitmap[word], ~(mask & ~bits), __ATOMIC_RELAXED);
            release(arena, (word + 1) * WORD_BITS, end);
            return unit_after(word, bits, mask);
        }
    }
    return start;
}

static bool has_room(const struct hgd_heap_arena *arena, uint64_t n_units)
{
    return load(&arena->n_taken) + n_units <= arena->n_units;
}

/* Claims the first place that fits and starts from `start` to before `limit`. */
__attribute__((noinline)) static uint64_t search(struct hgd_heap_arena *arena, uint64_t n_units,
                                                 uint64_t start, uint64_t limit)
{
    limit = min(limit, arena->n_units - n_units + 1);
    for (unsigned n_steps = 1; start < limit; n_steps++) {
        uint64_t next = claim(arena, start, start + n_units);
        if (next == start)
            return start;
        if (n_steps % WORD_BITS == 0 && !has_room(arena, n_units))
            break;
        start = next;
    }
    return NOWHERE;
}

/* Small blocks keep to this low part of the arena, so that the rest stays whole. */
static uint64_t window_for(const struct hgd_heap_arena *arena, uint64_t n_wanted)
{
    uint64_t step = UINT64_C(1) << (WORD_BITS - 4 - __builtin_clzll(n_wanted | MIN_WINDOW_UNITS));
    return min((n_wanted + n_wanted / 4 + MIN_WINDOW_UNITS) / step * step, arena->n_units);
}

static uint64_t find_place(struct hgd_heap_arena *arena, uint64_t n_units)
{
    uint64_t ticket = add(&arena->cursor, n_units), n_wanted = load(&arena->n_wanted);
    uint64_t window = window_for(arena, n_wanted);
    /* Blocks of one size then lie end to end, also after the cursor has gone round. */
    uint64_t start = ticket % (window - window % n_units);
    if (n_units > MAX_SMALL_UNITS) {
        uint64_t found = ticket + n_units <= min(n_wanted, window)
                             ? search(arena, n_units, start, start + 1)
                             : NOWHERE;
        return found != NOWHERE ? found : search(arena, n_units, 0, NOWHERE);
    }
    /* Slowly, since a few strays would leave no long run free. */
    uint64_t growth = window / (2 * N_PROBES);
    for (unsigned i = 0; i < N_PROBES && has_room(arena, n_units); i++) {
        uint64_t found = search(arena, n_units, start, start + PROBE_UNITS);
        if (found != NOWHERE)
            return found;
        /* Knuth's linear congruential generator. */
        ticket = ticket * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
        window = min(window + growth, arena->n_units);
        start = (ticket >> 24) % (window / n_units) * n_units;
    }
    uint64_t found = search(arena, n_units, start, NOWHERE);
    return found != NOWHERE ? found : search(arena, n_units, 0, start);
}

/* A search passes over places that other threads claim only to give them up, or free behind it. */
static uint64_t find_place_among_others(struct hgd_heap_arena *arena, uint64_t n_units)
{
    for (unsigned i = 1;; i++) {
        uint64_t n_taken = load(&arena->n_taken);
        uint64_t found = find_place(arena, n_units);
        if (found != NOWHERE || i == MAX_SEARCHES || !has_room(arena, n_units))
            return found;
        if (load(&arena->n_taken) == n_taken && load(&arena->n_wanted) <= n_taken + n_units)
            return NOWHERE;
    }
}

static void stop_wanting(struct hgd_heap_arena *arena, uint64_t n_units)
{
    if (add(&arena->n_wanted, -n_units) == n_units)
        *(volatile uint64_t *)&arena->cursor = 0;
}

static struct hgd_heap_block *units_of(struct hgd_heap_arena *arena)
{
    return (struct hgd_heap_block *)((char *)arena + arena->units_offset);
}

static void *allocate(struct hgd_heap_arena *arena, uint64_t n_units)
{
    if (!has_room(arena, n_units))
        return NULL;
    add(&arena->n_wanted, n_units);
    uint64_t start = find_place_among_others(arena, n_units);
    if (start == NOWHERE) {
        stop_wanting(arena, n_units);
        return NULL;
    }
    add(&arena->n_taken, n_units);
    /* A large block beyond the window must not widen it, or small ones would spread after it. */
    bool is_beyond =
        n_units > MAX_SMALL_UNITS && start >= window_for(arena, load(&arena->n_wanted));
    if (is_beyond)
        stop_wanting(arena, n_units);
    /* Pairs with the fence of the thread that last freed these units. */
    __hipgraph_order(__ATOMIC_ACQUIRE, __HIPGRAPH_DEVICE);
    volatile struct hgd_heap_block *block =
        (void *)((char *)units_of(arena) + start * HGD_HEAP_UNIT_BYTES);
    block->arena = arena;
    block->n_units = n_units;
    block->is_beyond = is_beyond;
    return (void *)(block + 1);
}

__attribute__((noinline)) uint64_t __ockl_dm_alloc(uint64_t n_bytes)
{
    if (n_bytes == 0 || n_bytes > INT64_MAX)
        return 0;
    uint64_t n_units = (n_bytes + sizeof(struct hgd_heap_block) - 1) / HGD_HEAP_UNIT_BYTES + 1;
    void *memory = NULL;
    for (struct hgd_heap_arena *arena = ((volatile struct hgd_heap *)__hipgraph_heap)->newest;
         arena && !memory; arena = arena->older)
        memory = allocate(arena, n_units);
    return (uintptr_t)memory;
}

__attribute__((noinline)) void __ockl_dm_dealloc(uint64_t address)
{
    if (!address)
        return;
    volatile struct hgd_heap_block *block = (struct hgd_heap_block *)address - 1;
    struct hgd_heap_arena *arena = block->arena;
    uint64_t n_units = block->n_units;
    bool is_beyond = block->is_beyond;
    /* Freeing it again then faults, and does not give one block to two owners. */
    block->arena = NULL;
    uint64_t start = ((uintptr_t)block - (uintptr_t)units_of(arena)) / HGD_HEAP_UNIT_BYTES;
    __hipgraph_order(__ATOMIC_RELEASE, __HIPGRAPH_DEVICE);
    add(&arena->n_taken, -n_units);
    release(arena, start, start + n_units);
    if (!is_beyond)
        stop_wanting(arena, n_units);
}
