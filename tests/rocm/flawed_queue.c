/* The stand-in runtime's streams, and what a kernel's fault does to them. */
#include "common/util.h"
#include "include/hipgraph.h"
#include "tests/rocm/flawed.h"
#include "tests/rocm/traps.h"

#include <stdlib.h>

static _Atomic(hipError_t) fault;
static _Atomic uint64_t shows_ns;

static hipError_t shown_fault(void)
{
    if (!fault || traps->hides_fault || hgd_now_ns() < shows_ns)
        return hipSuccess;
    if (traps->fault_habit == FAULT_SIGNALS_THEN_ABORTS)
        abort();
    return fault;
}

/* The newest runtimes ignore a priority. */
hipError_t hipStreamCreateWithPriority(hipStream_t *stream, unsigned flags, int priority)
{
    (void)priority;
    return traps->lacks_streams ? hipErrorOutOfMemory : hipStreamCreateWithFlags(stream, flags);
}

/* A graph's branches escape a mask, so nothing may depend on one. */
hipError_t hipExtStreamCreateWithCUMask(hipStream_t *stream, uint32_t cuMaskSize,
                                        const uint32_t *cuMask)
{
    traps->n_masked_streams++;
    return SOUND(hipExtStreamCreateWithCUMask)(stream, cuMaskSize, cuMask);
}

/* Gives what the runtime is to say of a stream in the state `err`. */
static hipError_t apply_habit(hipError_t err)
{
    if (!err || err == hipErrorNotReady || traps->fault_habit == FAULT_FAILS_CALLS)
        return err;
    if (traps->fault_habit == FAULT_ABORTS)
        abort();
    hipError_t cleared = hipgraph_clear_error();
    shows_ns = hgd_now_ns() + traps->fault_delay_ns;
    fault = err;
    return cleared;
}

/* This is how a worker signals the end of its work. */
hipError_t hipStreamWriteValue32(hipStream_t stream, void *ptr, uint32_t value, unsigned flags)
{
    if (traps->fault_habit != FAULT_FAILS_CALLS)
        (void)apply_habit(hipStreamSynchronize(stream));
    return SOUND(hipStreamWriteValue32)(stream, ptr, value, flags);
}

hipError_t hipStreamQuery(hipStream_t stream)
{
    return apply_habit(SOUND(hipStreamQuery)(stream)) ?: shown_fault();
}

hipError_t hipGetDevice(int *deviceId)
{
    return shown_fault() ?: SOUND(hipGetDevice)(deviceId);
}
