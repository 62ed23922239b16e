/* A device's timestamps, which are the driver's events. The calls need the device entered.
 *
 * A driver tells only the time between two events, so each is measured from an anchor, whose time
 * on the host's clock is an estimate. The two clocks drift apart. But an event happens after it is
 * recorded and before it is taken, and the estimate is steered to keep it there. So a reading is
 * never earlier than one that any process had taken before it was recorded. */
#pragma once

#include "daemon/backends/backend.h"

#include <sys/queue.h>

struct hgd_timestamp {
    hipEvent_t event;
    uint64_t recorded_ns; /* Just before that. */
    SLIST_ENTRY(hgd_timestamp) link;
};

struct hgd_gpu_clock {
    SLIST_HEAD(, hgd_timestamp) spares;
    struct hgd_timestamp *anchor;
    uint64_t anchor_ns, steered_ns;
    hipStream_t idle_stream;
    /* Recorded now and then on that stream, where it happens at once. NULL once it is read. */
    struct hgd_timestamp *probe;
    uint64_t probed_ns;
};

/* These two give the driver's code. The first waits for `stream`, which is mostly idle. */
hipError_t hgd_gpu_clock_init(struct hgd_gpu_clock *clock, hipStream_t stream);
hipError_t hgd_gpu_clock_record(struct hgd_gpu_clock *clock, hipStream_t stream,
                                struct hgd_timestamp **out);
/* Frees a timestamp that has happened, and gives its time on CLOCK_MONOTONIC. */
uint64_t hgd_gpu_clock_take(struct hgd_gpu_clock *clock, struct hgd_timestamp *timestamp);
