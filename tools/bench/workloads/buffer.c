/* Workloads on a large buffer, in which every word is different and every word is checked. */
#include "tools/bench/core/client.h"
#include "tools/bench/runtime/runtime.h"
#include "tools/bench/workloads/lcg.h"
#include "tools/bench/workloads/workload.h"

#include <stdlib.h>
#include <string.h>

#define N_THREADS 256

static struct {
    uint32_t *host;
    void *device;
    size_t n_words;
    uint32_t factor, term; /* Word i should be i * factor + term. */
    hipGraphExec_t exec;
} buffer;

static void prepare(const struct hgd_job *job)
{
    buffer.n_words = job->n_bytes / sizeof *buffer.host;
    buffer.factor = HGD_LCG_MULTIPLIER;
    buffer.term = hgd_client_index + 1;
    if (job->managed)
        HGD_CALL(hipMallocManaged, &buffer.device, job->n_bytes, hipMemAttachGlobal);
    else
        HGD_CALL(hipMalloc, &buffer.device, job->n_bytes);
    if (job->pinned)
        HGD_CALL(hipHostMalloc, (void **)&buffer.host, job->n_bytes, 0);
    else
        buffer.host = hgd_client_alloc(job->n_bytes);
    for (size_t i = 0; i < buffer.n_words; i++)
        buffer.host[i] = (uint32_t)i * buffer.factor + buffer.term;
}

static double upload(const struct hgd_job *job)
{
    uint64_t start_ns = hgd_now_ns();
    hgd_runtime_upload(buffer.device, buffer.host, job->n_bytes);
    return hgd_now_ns() - start_ns;
}

static double download(const struct hgd_job *job)
{
    uint64_t start_ns = hgd_now_ns();
    hgd_runtime_download(buffer.host, buffer.device, job->n_bytes);
    return hgd_now_ns() - start_ns;
}

static void prepare_on_device(const struct hgd_job *job)
{
    prepare(job);
    upload(job);
    memset(buffer.host, 0, job->n_bytes);
}

static void finish_on_host(const struct hgd_job *job)
{
    for (size_t i = 0; i < buffer.n_words; i++) {
        uint32_t expected = (uint32_t)i * buffer.factor + buffer.term;
        if (buffer.host[i] != expected)
            hgd_client_fail("wrong result: word %zu is %#x, not %#x", i, buffer.host[i], expected);
    }
    if (buffer.exec)
        HGD_CALL(hipGraphExecDestroy, buffer.exec);
    HGD_CALL(hipFree, buffer.device);
    if (job->pinned)
        HGD_CALL(hipHostFree, buffer.host);
    else
        free(buffer.host);
    buffer = (__typeof__(buffer)){ 0 };
}

static void finish_on_device(const struct hgd_job *job)
{
    memset(buffer.host, 0, job->n_bytes);
    download(job);
    finish_on_host(job);
}

static void prepare_sweep(const struct hgd_job *job)
{
    prepare_on_device(job);
    hipFunction_t kernel = hgd_runtime_kernel("sweep");
    hgd_runtime_begin_capture();
    for (uint32_t increment = 1; increment <= job->n_nodes; increment++)
        hgd_runtime_launch(kernel, buffer.n_words / N_THREADS, N_THREADS,
                           (void *[]){ &buffer.device, &increment });
    buffer.exec = hgd_runtime_instantiate(hgd_runtime_end_capture());
}

static double sweep(const struct hgd_job *job)
{
    for (uint32_t increment = 1; increment <= job->n_nodes; increment++) {
        buffer.factor *= HGD_LCG_MULTIPLIER;
        buffer.term = HGD_LCG_STEP(buffer.term, increment);
    }
    uint64_t start_ns = hgd_now_ns();
    hgd_runtime_replay(buffer.exec);
    return hgd_now_ns() - start_ns;
}

const struct hgd_workload hgd_sweep = { "graphs/s", prepare_sweep, sweep, finish_on_device };
const struct hgd_workload hgd_upload = { "copies/s", prepare, upload, finish_on_device };
const struct hgd_workload hgd_download = { "copies/s", prepare_on_device, download,
                                           finish_on_host };
