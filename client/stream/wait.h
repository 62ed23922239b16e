/* Looks at, and waits for, the progress of streams. A wait covers only what had been sent when it
 * began, and applies none of the rules of capture. */
#pragma once

#include "client/stream/stream.h"

hipError_t hgd_point_wait(struct hgd_point point);
/* For the library's own work. It keeps the lock, and runs nothing that was deferred. */
hipError_t hgd_point_wait_locked(struct hgd_point point);
/* With what the stream implicitly follows. */
hipError_t hgd_stream_wait(struct hgd_stream *stream);
/* Takes NULL for all devices. */
hipError_t hgd_gpu_wait(const struct hgd_gpu *gpu);
/* hipSuccess, or hipErrorNotReady if hgd_stream_wait would wait. */
hipError_t hgd_stream_query(struct hgd_stream *stream);

/* How a call ends that has seen work complete: runs what was deferred, and gives what the hook
 * does. */
hipError_t hgd_wait_finish(void);
/* The hook runs on the program's threads only. It is set before the first wait. */
void hgd_wait_set_hook(hipError_t (*hook)(void));
