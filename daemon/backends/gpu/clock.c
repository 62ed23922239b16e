#include "daemon/backends/gpu/clock.h"

#include "common/util.h"
#include "daemon/backends/gpu/driver.h"

#include <stdlib.h>

/* Drivers give times as a float of milliseconds, which is exact to 60 ns up to here. */
#define ANCHOR_REACH_MS 1000.0F
#define PROBE_INTERVAL_NS (100 * HGD_NS_PER_MS)
/* Steering keeps readings this far inside their bounds, so that they seldom have to jump. */
#define MARGIN_NS 10000
/* It is by at most one part in this many of the time that passes: faster than crystals drift, and
 * too slow to show in what a program measures. */
#define STEERING_DIVISOR 5000

static hipError_t add_spare(struct hgd_gpu_clock *clock)
{
    struct hgd_timestamp *timestamp = malloc(sizeof *timestamp);
    hipError_t code = timestamp
                          ? hgd_driver.hipEventCreateWithFlags(&timestamp->event, hipEventDefault)
                          : hipErrorOutOfMemory;
    if (code)
        free(timestamp);
    else
        SLIST_INSERT_HEAD(&clock->spares, timestamp, link);
    return code;
}

static hipError_t record(struct hgd_gpu_clock *clock, hipStream_t stream,
                         struct hgd_timestamp **out)
{
    hipError_t code = SLIST_EMPTY(&clock->spares) ? add_spare(clock) : hipSuccess;
    if (code)
        return code;
    struct hgd_timestamp *timestamp = SLIST_FIRST(&clock->spares);
    timestamp->recorded_ns = hgd_now_ns();
    code = hgd_driver.hipEventRecord(timestamp->event, stream);
    if (code)
        return code;
    SLIST_REMOVE_HEAD(&clock->spares, link);
    *out = timestamp;
    return hipSuccess;
}

/* The event may have to wait for another process's turn, but its end is noticed at once. */
hipError_t hgd_gpu_clock_init(struct hgd_gpu_clock *clock, hipStream_t stream)
{
    clock->idle_stream = stream;
    hipError_t code = record(clock, stream, &clock->anchor);
    if (code)
        return code;
    code = hgd_driver.hipEventSynchronize(clock->anchor->event);
    clock->steered_ns = hgd_now_ns();
    clock->anchor_ns = clock->steered_ns -
                       HGD_MIN((clock->steered_ns - clock->anchor->recorded_ns) / 2, MARGIN_NS);
    return code;
}

hipError_t hgd_gpu_clock_record(struct hgd_gpu_clock *clock, hipStream_t stream,
                                struct hgd_timestamp **out)
{
    hipError_t code = hipSuccess;
    uint64_t now_ns = hgd_now_ns();
    if (!clock->probe && now_ns - clock->probed_ns > PROBE_INTERVAL_NS) {
        clock->probed_ns = now_ns;
        code = record(clock, clock->idle_stream, &clock->probe);
    }
    return code ?: record(clock, stream, out);
}

static float ms_between(hipEvent_t from, hipEvent_t to)
{
    float ms = 0;
    hipError_t code = hgd_driver.hipEventElapsedTime(&ms, from, to);
    if (code == hipErrorNotReady) /* The device is past it; the driver has yet to notice. */
        code = hgd_driver.hipEventSynchronize(to) ?: hgd_driver.hipEventElapsedTime(&ms, from, to);
    return hgd_driver_check(code, "read the time") ? 0 : ms;
}

static uint64_t estimate_ns(const struct hgd_gpu_clock *clock, float ms_from_anchor)
{
    return clock->anchor_ns + (uint64_t)(int64_t)((double)ms_from_anchor * HGD_NS_PER_MS);
}

/* The least correction that the probe calls for, if there is one and it has happened. */
static int64_t read_probe(struct hgd_gpu_clock *clock)
{
    struct hgd_timestamp *probe = clock->probe;
    float ms = 0;
    if (!probe || hgd_driver.hipEventElapsedTime(&ms, clock->anchor->event, probe->event))
        return INT64_MIN;
    clock->probe = NULL;
    SLIST_INSERT_HEAD(&clock->spares, probe, link);
    return (int64_t)(probe->recorded_ns - estimate_ns(clock, ms));
}

static int64_t clamp(int64_t value, int64_t least, int64_t most)
{
    return HGD_MIN(HGD_MAX(value, least), most);
}

/* Corrects the anchor's time by the bounds of a timestamp that is `ms` from it. */
static void steer(struct hgd_gpu_clock *clock, const struct hgd_timestamp *timestamp, float ms)
{
    uint64_t now_ns = hgd_now_ns();
    int64_t most = (int64_t)(now_ns - estimate_ns(clock, ms));
    int64_t least =
        clamp(read_probe(clock), (int64_t)(timestamp->recorded_ns - estimate_ns(clock, ms)), most);
    int64_t margin = HGD_MIN((most - least) / 2, MARGIN_NS);
    int64_t reach = (int64_t)((now_ns - clock->steered_ns) / STEERING_DIVISOR);
    int64_t wanted = clamp(0, least + margin, most - margin);
    clock->anchor_ns += (uint64_t)clamp(clamp(wanted, -reach, reach), least, most);
    clock->steered_ns = now_ns;
}

uint64_t hgd_gpu_clock_take(struct hgd_gpu_clock *clock, struct hgd_timestamp *timestamp)
{
    float ms = ms_between(clock->anchor->event, timestamp->event);
    steer(clock, timestamp, ms);
    uint64_t ns = estimate_ns(clock, ms);
    struct hgd_timestamp *spare = timestamp;
    if (ms > ANCHOR_REACH_MS) {
        spare = clock->anchor;
        clock->anchor = timestamp;
        clock->anchor_ns = ns;
    }
    SLIST_INSERT_HEAD(&clock->spares, spare, link);
    return ns;
}
