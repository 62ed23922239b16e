#include "tools/bench/workloads/everyday.h"

#include "tools/bench/core/client.h"
#include "tools/bench/runtime/runtime.h"
#include "tools/bench/workloads/lcg.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#define MAX_COPY_BYTES (64 * HGD_MIB)
#define MAX_THREADS 8
#define LAUNCHES_PER_THREAD 2000
/* Taken in turn, so that nothing can be used again as it is. */
#define N_SIZES 16
#define HOST_BYTE 0x5a
#define DEVICE_BYTE 0xc3

/* A word on the device that every launch steps, and what it should be. */
struct tally {
    void *word;
    uint32_t expected, increment;
};

static struct {
    hipFunction_t kernel, other_kernel;
    struct tally tally;
    hipStream_t other;
    hipEvent_t timed[2], untimed;
    uint32_t *pinned;
    uint8_t *pageable;
    void *buffer;
    size_t n_bytes;                 /* Of those two. */
    uint8_t host_byte, device_byte; /* What they should be full of. */
    hipGraph_t graph;
    hipGraphExec_t exec;
    unsigned n_rounds;    /* Of the measures whose rounds differ. */
    unsigned n_calls_due; /* Of the host function. */
} day;

static void tally_init(struct tally *tally, hipStream_t stream)
{
    *tally = (struct tally){ .expected = 1 };
    HGD_CALL(hipMalloc, &tally->word, sizeof tally->expected);
    HGD_CALL(hipMemsetD32Async, tally->word, 1, 1, stream);
}

static void tally_check(struct tally *tally, hipStream_t stream)
{
    uint32_t found = ~tally->expected;
    HGD_CALL(hipMemcpyDtoHAsync, &found, tally->word, sizeof found, stream);
    HGD_CALL(hipStreamSynchronize, stream);
    if (found != tally->expected)
        hgd_client_fail("wrong result: the kernels left %#x, not %#x", found, tally->expected);
}

/* Both kernels step the word. The last argument is the other one's number of iterations. */
static void launch_one_of(hipFunction_t kernel, struct tally *tally, hipStream_t stream)
{
    tally->increment++;
    tally->expected = HGD_LCG_STEP(tally->expected, tally->increment);
    HGD_CALL(
        hipModuleLaunchKernel, kernel, 1, 1, 1, 1, 1, 1, 0, stream,
        (void *[]){ (void *)&tally->word, &tally->increment, &(uint32_t){ kernel != day.kernel } },
        NULL);
}

static void launch(struct tally *tally, hipStream_t stream)
{
    launch_one_of(day.kernel, tally, stream);
}

static hipStream_t stream_new(void)
{
    hipStream_t stream = NULL;
    HGD_CALL(hipStreamCreateWithFlags, &stream, hipStreamNonBlocking);
    return stream;
}

void hgd_everyday_launch(const struct hgd_job *job)
{
    for (unsigned i = 0; i < job->n_nodes; i++)
        launch(&day.tally, hgd_runtime.stream);
    hgd_runtime_wait();
}

void hgd_everyday_launch_in_turn(const struct hgd_job *job)
{
    (void)job;
    launch_one_of(day.n_rounds++ % 2 ? day.other_kernel : day.kernel, &day.tally,
                  hgd_runtime.stream);
    hgd_runtime_wait();
}

void hgd_everyday_launch_on_null(const struct hgd_job *job)
{
    (void)job;
    launch(&day.tally, NULL);
    HGD_CALL(hipDeviceSynchronize);
}

void hgd_everyday_round_trip(const struct hgd_job *job)
{
    (void)job;
    *day.pinned = ++day.tally.expected;
    HGD_CALL(hipMemcpyHtoDAsync, day.tally.word, day.pinned, sizeof *day.pinned,
             hgd_runtime.stream);
    launch(&day.tally, hgd_runtime.stream);
    hgd_runtime_download(day.pinned, day.tally.word, sizeof *day.pinned);
    if (*day.pinned != day.tally.expected)
        hgd_client_fail("wrong result: %#x came back, not %#x", *day.pinned, day.tally.expected);
}

void hgd_everyday_timed_kernel(const struct hgd_job *job)
{
    (void)job;
    float ms = -1;
    HGD_CALL(hipEventRecord, day.timed[0], hgd_runtime.stream);
    launch(&day.tally, hgd_runtime.stream);
    HGD_CALL(hipEventRecord, day.timed[1], hgd_runtime.stream);
    HGD_CALL(hipEventSynchronize, day.timed[1]);
    HGD_CALL(hipEventElapsedTime, &ms, day.timed[0], day.timed[1]);
    if (ms < 0)
        hgd_client_fail("wrong result: a kernel took %g ms", ms);
}

void hgd_everyday_handovers(const struct hgd_job *job)
{
    const hipStream_t streams[] = { hgd_runtime.stream, day.other };
    for (unsigned i = 0; i < job->n_nodes; i++) {
        launch(&day.tally, streams[i % 2]);
        HGD_CALL(hipEventRecord, day.untimed, streams[i % 2]);
        HGD_CALL(hipStreamWaitEvent, streams[(i + 1) % 2], day.untimed, 0);
    }
    HGD_CALL(hipStreamSynchronize, streams[job->n_nodes % 2]);
}

static void count_call(void *n_calls_due)
{
    --*(unsigned *)n_calls_due;
}

void hgd_everyday_host_function(const struct hgd_job *job)
{
    (void)job;
    day.n_calls_due++;
    HGD_CALL(hipLaunchHostFunc, hgd_runtime.stream, count_call, &day.n_calls_due);
    hgd_runtime_wait();
    if (day.n_calls_due != 0)
        hgd_client_fail("wrong result: a host function did not run once");
}

void hgd_everyday_new_stream(const struct hgd_job *job)
{
    (void)job;
    hipStream_t stream = stream_new();
    launch(&day.tally, stream);
    HGD_CALL(hipStreamSynchronize, stream);
    HGD_CALL(hipStreamDestroy, stream);
}

static hipGraph_t capture(const struct hgd_job *job)
{
    hgd_runtime_begin_capture();
    for (unsigned i = 0; i < job->n_nodes; i++)
        launch(&day.tally, hgd_runtime.stream);
    return hgd_runtime_end_capture();
}

void hgd_everyday_instantiate(const struct hgd_job *job)
{
    for (uint32_t i = 1; day.graph && i <= job->n_nodes; i++)
        day.tally.expected = HGD_LCG_STEP(day.tally.expected, i);
    day.graph = day.graph ?: capture(job);
    hipGraphExec_t exec = NULL;
    HGD_CALL(hipGraphInstantiateWithFlags, &exec, day.graph, 0);
    hgd_runtime_replay(exec);
    HGD_CALL(hipGraphExecDestroy, exec);
}

void hgd_everyday_instantiate_new(const struct hgd_job *job)
{
    struct hgd_job longer = { .n_nodes = job->n_nodes + day.n_rounds++ % N_SIZES };
    hipGraphExec_t exec = hgd_runtime_instantiate(capture(&longer));
    hgd_runtime_replay(exec);
    HGD_CALL(hipGraphExecDestroy, exec);
}

void hgd_everyday_update(const struct hgd_job *job)
{
    hipGraph_t graph = capture(job);
    hipGraphNode_t failed_node = NULL;
    hipGraphExecUpdateResult result;
    if (day.exec)
        HGD_CALL(hipGraphExecUpdate, day.exec, graph, &failed_node, &result);
    else
        HGD_CALL(hipGraphInstantiateWithFlags, &day.exec, graph, 0);
    hgd_runtime_replay(day.exec);
    HGD_CALL(hipGraphDestroy, graph);
}

static void *launch_and_wait_often(void *arg)
{
    struct tally *tally = arg;
    hgd_runtime_enter_thread();
    hipStream_t stream = stream_new();
    tally_init(tally, stream);
    for (int i = 0; i < LAUNCHES_PER_THREAD; i++) {
        launch(tally, stream);
        HGD_CALL(hipStreamSynchronize, stream);
    }
    tally_check(tally, stream);
    HGD_CALL(hipStreamDestroy, stream);
    return NULL;
}

void hgd_everyday_threads(const struct hgd_job *job)
{
    struct {
        pthread_t id;
        _Alignas(128) struct tally tally; /* In a cache line of its own. */
    } threads[MAX_THREADS];
    size_t n_threads = HGD_MIN(job->n_nodes, MAX_THREADS);
    for (size_t i = 0; i < n_threads; i++)
        if (pthread_create(&threads[i].id, NULL, launch_and_wait_often, &threads[i].tally))
            hgd_client_fail("cannot start a thread");
    for (size_t i = 0; i < n_threads; i++)
        pthread_join(threads[i].id, NULL);
    for (size_t i = 0; i < n_threads; i++)
        HGD_CALL(hipFree, threads[i].tally.word);
}

void hgd_everyday_read(const struct hgd_job *job)
{
    HGD_CALL(hipMemcpyDtoH, day.pageable, day.buffer, job->n_bytes);
    day.host_byte = day.device_byte;
}

void hgd_everyday_write(const struct hgd_job *job)
{
    HGD_CALL(hipMemcpyHtoD, day.buffer, day.pageable, job->n_bytes);
    day.device_byte = day.host_byte;
}

void hgd_everyday_fill(const struct hgd_job *job)
{
    HGD_CALL(hipMemsetD8Async, day.buffer, ++day.device_byte, job->n_bytes, hgd_runtime.stream);
    hgd_runtime_wait();
}

void hgd_everyday_malloc(const struct hgd_job *job)
{
    void *memory = NULL;
    HGD_CALL(hipMalloc, &memory, job->n_bytes);
    HGD_CALL(hipFree, memory);
}

void hgd_everyday_malloc_new(const struct hgd_job *job)
{
    hgd_everyday_malloc(
        &(struct hgd_job){ .n_bytes = job->n_bytes + day.n_rounds++ % N_SIZES * 2 * HGD_MIB });
}

void hgd_everyday_malloc_async(const struct hgd_job *job)
{
    void *memory = NULL;
    HGD_CALL(hipMallocAsync, &memory, job->n_bytes, hgd_runtime.stream);
    HGD_CALL(hipFreeAsync, memory, hgd_runtime.stream);
    hgd_runtime_wait();
}

void hgd_everyday_malloc_pinned(const struct hgd_job *job)
{
    void *memory = NULL;
    HGD_CALL(hipHostMalloc, &memory, job->n_bytes, 0);
    HGD_CALL(hipHostFree, memory);
}

void hgd_everyday_register(const struct hgd_job *job)
{
    HGD_CALL(hipHostRegister, day.pageable, job->n_bytes, 0);
    HGD_CALL(hipHostUnregister, day.pageable);
}

void hgd_everyday_memory_info(const struct hgd_job *job)
{
    (void)job;
    size_t n_free = 0, n_total = 0;
    HGD_CALL(hipMemGetInfo, &n_free, &n_total);
    if (n_free == 0 || n_free > n_total)
        hgd_client_fail("wrong result: %zu bytes of %zu are free", n_free, n_total);
}

static void prepare(const struct hgd_job *job)
{
    day.kernel = hgd_runtime_kernel("spin");
    day.other_kernel = hgd_runtime_kernel("compute");
    day.other = stream_new();
    tally_init(&day.tally, hgd_runtime.stream);
    HGD_CALL(hipEventCreateWithFlags, &day.timed[0], hipEventDefault);
    HGD_CALL(hipEventCreateWithFlags, &day.timed[1], hipEventDefault);
    HGD_CALL(hipEventCreateWithFlags, &day.untimed, hipEventDisableTiming);
    HGD_CALL(hipHostMalloc, (void **)&day.pinned, sizeof *day.pinned, 0);
    day.n_bytes = HGD_MIN(job->n_bytes ?: 1, MAX_COPY_BYTES);
    day.host_byte = HOST_BYTE;
    day.device_byte = DEVICE_BYTE;
    day.pageable = memset(hgd_client_alloc(day.n_bytes), HOST_BYTE, day.n_bytes);
    HGD_CALL(hipMalloc, &day.buffer, day.n_bytes);
    HGD_CALL(hipMemsetD8Async, day.buffer, DEVICE_BYTE, day.n_bytes, hgd_runtime.stream);
    hgd_runtime_wait();
}

static double make_calls(const struct hgd_job *job)
{
    uint64_t start_ns = hgd_now_ns();
    job->calls(job);
    return (double)(hgd_now_ns() - start_ns);
}

static void check_bytes(const char *where, uint8_t expected)
{
    for (size_t i = 0; i < day.n_bytes; i++)
        if (day.pageable[i] != expected)
            hgd_client_fail("wrong result: byte %zu on the %s is %#x, not %#x", i, where,
                            day.pageable[i], expected);
}

static void finish(const struct hgd_job *job)
{
    (void)job;
    HGD_CALL(hipDeviceSynchronize);
    tally_check(&day.tally, hgd_runtime.stream);
    check_bytes("host", day.host_byte);
    hgd_runtime_download(memset(day.pageable, ~day.device_byte, day.n_bytes), day.buffer,
                         day.n_bytes);
    check_bytes("device", day.device_byte);
    if (day.exec)
        HGD_CALL(hipGraphExecDestroy, day.exec);
    if (day.graph)
        HGD_CALL(hipGraphDestroy, day.graph);
    HGD_CALL(hipEventDestroy, day.timed[0]);
    HGD_CALL(hipEventDestroy, day.timed[1]);
    HGD_CALL(hipEventDestroy, day.untimed);
    HGD_CALL(hipStreamDestroy, day.other);
    HGD_CALL(hipHostFree, day.pinned);
    HGD_CALL(hipFree, day.buffer);
    HGD_CALL(hipFree, day.tally.word);
    free(day.pageable);
    day = (__typeof__(day)){ 0 };
}

const struct hgd_workload hgd_everyday = { NULL, prepare, make_calls, finish };
