#include "client/module/device_printf.h"

#include "client/device/gpu.h"
#include "client/memory/daemon_region.h"
#include "client/memory/malloc_buffer.h"
#include "client/module/buffered_printf.h"
#include "client/remote/relay_loader.h"
#include "client/stream/stream.h"
#include "common/log.h"
#include "common/printf_format.h"
#include "common/printf_ring.h"
#include "common/util.h"
#include "proto/protocol.h"

#include <inttypes.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A kernel cannot wake this process, so a thread looks, less often while it finds nothing. */
#define MIN_PAUSE_NS (200 * HGD_NS_PER_US)
#define MAX_PAUSE_NS (50 * HGD_NS_PER_MS)

/* One for each device, since only one device's own atomic operations exclude each other. */
struct ring {
    struct ring *next;
    const struct hgd_gpu *gpu;
    struct hgd_printf_ring *output;
    uint64_t address;               /* Where kernels write. */
    uint64_t n_dropped, n_failures; /* Those reported so far. */
};

/* The thread takes this lock, and never the library's. Rings are read, and added, under it. */
static pthread_mutex_t reading = PTHREAD_MUTEX_INITIALIZER;
static struct ring *rings;

static void print_record(uint64_t head, struct hgd_printf_call *record)
{
    FILE *to = head & HGD_PRINTF_ERROR ? stderr : stdout;
    if (to == stderr)
        fflush(stdout); /* They may be one file. */
    if (!(head & (HGD_PRINTF_TEXT | HGD_PRINTF_BUFFERED))) {
        hgd_printf_print(record, to);
        return;
    }
    uint64_t n_bytes;
    char *bytes = hgd_printf_take_string(record, &n_bytes);
    if (bytes && head & HGD_PRINTF_TEXT)
        fwrite(bytes, 1, n_bytes, to);
    else if (bytes)
        hgd_buffered_printf_print(bytes, n_bytes);
    free(bytes);
}

/* Lets kernels use the words before `position` again. */
static void release_words(const struct ring *ring, uint64_t position)
{
    /* Pairs with a kernel's load when it waits for room, and with hgd_device_printf_drain. */
    __atomic_store_n(&ring->output->n_read, position, __ATOMIC_RELEASE);
    if (hgd_remote)
        hgd_remote->release_output(ring->address, position);
}

/* Stops at a record that a running kernel has yet to finish. Gives whether there was any. */
static bool print_ring(const struct ring *ring)
{
    struct hgd_printf_ring *output = ring->output;
    uint64_t first = output->n_read, at = first;
    while (at - first < HGD_PRINTF_WORDS) {
        /* Pairs with the fence before a kernel writes the first word. */
        uint64_t head = __atomic_load_n(&output->words[at % HGD_PRINTF_WORDS], __ATOMIC_ACQUIRE);
        if (!head)
            break;
        struct hgd_printf_call record = { output->words, HGD_PRINTF_WORDS, .at = at + 1 };
        record.end = at + HGD_MAX(1, HGD_MIN((uint32_t)head, HGD_PRINTF_WORDS));
        print_record(head, &record);
        for (; at < record.end; at++)
            output->words[at % HGD_PRINTF_WORDS] = 0;
    }
    if (at == first)
        return false;
    fflush(stdout);
    release_words(ring, at);
    return true;
}

bool hgd_device_printf_flush(void)
{
    bool has_printed = false;
    pthread_mutex_lock(&reading);
    for (const struct ring *ring = rings; ring; ring = ring->next)
        has_printed |= print_ring(ring);
    pthread_mutex_unlock(&reading);
    return has_printed;
}

static void *keep_printing(void *unused)
{
    (void)unused;
    /* A closed pipe ends the program, as it would if the program wrote there itself. */
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGPIPE);
    pthread_sigmask(SIG_UNBLOCK, &signals, NULL);
    for (uint64_t pause_ns = MAX_PAUSE_NS;; pause_ns = HGD_MIN(2 * pause_ns, MAX_PAUSE_NS)) {
        if (hgd_device_printf_flush())
            pause_ns = MIN_PAUSE_NS;
        struct timespec pause = hgd_timespec(pause_ns);
        nanosleep(&pause, NULL);
    }
    return NULL;
}

/* Gives the address that remote kernels are to print to, so that it appears in `output`. */
static hipError_t watch_remotely(struct hgd_printf_ring *output, uint64_t n_bytes,
                                 uint64_t *address)
{
    /* New memory is zeroed, and a suballocated block may not be. It lasts as long as the session.
     */
    struct hgd_region region;
    hipError_t err = hgd_region_create_staging(hgd_align_up(n_bytes, HGD_GRAIN), &region);
    if (err)
        return err;
    hgd_remote->watch(region.address, output);
    *address = region.address;
    return hipSuccess;
}

static hipError_t add_ring(const struct hgd_gpu *gpu, uint64_t n_bytes)
{
    static bool has_thread;
    has_thread = has_thread || hgd_thread_start("hip-printf", keep_printing, NULL) == 0;
    struct ring *ring = has_thread ? malloc(sizeof *ring) : NULL;
    void *output = NULL;
    uint64_t n_local_bytes = hgd_remote ? sizeof(struct hgd_printf_ring) : n_bytes;
    hipError_t err = ring ? hgd_buffer_new_pinned(n_local_bytes, (size_t)getpagesize(), &output)
                          : hipErrorOutOfMemory;
    uint64_t address = hgd_address(output);
    if (!err && hgd_remote)
        err = watch_remotely(output, n_bytes, &address);
    if (err) {
        hgd_buffer_free(output);
        free(ring);
        return err;
    }
    *ring = (struct ring){ .next = rings, .gpu = gpu, .output = output, .address = address };
    pthread_mutex_lock(&reading);
    rings = ring;
    pthread_mutex_unlock(&reading);
    return hipSuccess;
}

uint64_t hgd_device_printf_find(const struct hgd_gpu *gpu)
{
    const struct ring *ring = rings;
    while (ring && ring->gpu != gpu)
        ring = ring->next;
    return ring ? ring->address : 0;
}

hipError_t hgd_device_printf_reserve(const struct hgd_gpu *gpu, uint64_t n_bytes, uint64_t *address)
{
    hipError_t err = hgd_device_printf_find(gpu)
                         ? hipSuccess
                         : add_ring(gpu, HGD_MAX(n_bytes, sizeof(struct hgd_printf_ring)));
    *address = hgd_device_printf_find(gpu);
    return err;
}

hipError_t hgd_device_printf_buffer(struct hgd_gpu *gpu, uint64_t *address)
{
    return hgd_device_printf_reserve(gpu, 0, address);
}

/* A kernel that ended with its worker may have left a record unfinished, which would hold up the
 * rest for ever. No kernel is running. */
static void drop_unfinished(const struct ring *ring)
{
    struct hgd_printf_ring *output = ring->output;
    if (hgd_remote || output->n_read == output->n_placed)
        return;
    memset(output->words, 0, sizeof output->words);
    output->n_claimed = output->n_placed;
    release_words(ring, output->n_placed);
}

static void catch_up(const struct ring *ring, bool is_idle)
{
    pthread_mutex_lock(&reading);
    print_ring(ring);
    if (is_idle)
        drop_unfinished(ring);
    pthread_mutex_unlock(&reading);
}

hipError_t hgd_device_printf_drain(void)
{
    hipError_t err = hipSuccess;
    for (struct ring *ring = rings; ring; ring = ring->next) {
        /* Both are counters alone, and order nothing. */
        uint64_t n_failures = __atomic_load_n(&ring->output->n_failures, __ATOMIC_RELAXED);
        uint64_t n_dropped = __atomic_load_n(&ring->output->n_dropped, __ATOMIC_RELAXED);
        if (__atomic_load_n(&ring->output->n_read, __ATOMIC_ACQUIRE) !=
            __atomic_load_n(&ring->output->n_placed, __ATOMIC_RELAXED))
            catch_up(ring, !hgd_stream_next_busy(NULL));
        if (n_dropped != ring->n_dropped)
            hgd_log("%" PRIu64 " printf calls on device %d were lost: one call may print %" PRIu64
                    " MiB",
                    n_dropped - ring->n_dropped, ring->gpu->id,
                    sizeof ring->output->words / HGD_MIB);
        if (n_failures != ring->n_failures)
            err = hipErrorAssert;
        ring->n_dropped = n_dropped;
        ring->n_failures = n_failures;
    }
    return err;
}

void hgd_device_printf_reset(void)
{
    for (const struct ring *ring = rings; ring; ring = ring->next)
        catch_up(ring, true);
    (void)hgd_device_printf_drain();
}
