/* Holds a stream up for as long as a test likes, without using a device or the host functions'
 * thread. */
#pragma once

#include "tests/rig/rig.h"

#include <stdatomic.h>

/* What the stream is given after this waits for gate_open. */
static inline _Atomic uint32_t *gate_close(hipStream_t stream)
{
    void *word;
    ck_hip(hipHostMalloc(&word, sizeof(uint32_t), 0));
    *(uint32_t *)word = 0;
    ck_hip(hipStreamWaitValue32(stream, word, 1, hipStreamWaitValueEq, UINT32_MAX));
    return word;
}

static inline void gate_open(_Atomic uint32_t *gate)
{
    atomic_store(gate, 1);
}

static inline hipStream_t new_stream(unsigned flags)
{
    hipStream_t stream;
    ck_hip(hipStreamCreateWithFlags(&stream, flags));
    return stream;
}

static inline hipEvent_t new_event(unsigned flags)
{
    hipEvent_t event;
    ck_hip(hipEventCreateWithFlags(&event, flags));
    return event;
}
