#include "tools/bench/harness/tasks.h"

#include "common/code/image.h"
#include "include/hipgraph.h"
#include "tools/bench/runtime/cubin.h"
#include "tools/bench/runtime/runtime.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define WAKE_UP_NS (2 * HGD_NS_PER_MS)
#define WAKE_UP_EACH_NS (100 * HGD_NS_PER_US)

struct hgd_results *hgd_results;

bool hgd_results_init(void)
{
    hgd_results =
        mmap(NULL, sizeof *hgd_results, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    return hgd_results != MAP_FAILED;
}

double hgd_quantile_us(double share, uint64_t n_rounds)
{
    return hgd_histogram_quantile_us(hgd_results->buckets, share, n_rounds);
}

static const struct hgd_job *job_of(const struct hgd_task *task)
{
    return hgd_client_index > 0 && task->job->neighbour ? task->job->neighbour : task->job;
}

void hgd_task_describe(const struct hgd_task *task)
{
    (void)task;
    hipDeviceProp_t props;
    HGD_CALL(hipGetDevicePropertiesR0600, &props, 0);
    snprintf(hgd_results->device.name, sizeof hgd_results->device.name, "%s", props.name);
    __typeof__(hipgraph_device_target) *ask = hgd_runtime_symbol("hipgraph_device_target");
    const char *target;
    hgd_runtime_check("hipgraph_device_target", ask(&target, 0));
    snprintf(hgd_results->device.target, sizeof hgd_results->device.target, "%s", target);
    hgd_results->device.n_units = props.multiProcessorCount;
    int khz = props.clockRate;
    if (hgd_target_is_amd(target))
        HGD_CALL(hipDeviceGetAttribute, &khz, hipDeviceAttributeWallClockRate, 0);
    hgd_results->device.clock_khz = khz;
    hgd_cubin_describe(&hgd_results->device);
}

void hgd_task_prepare(const struct hgd_task *task)
{
    job_of(task)->workload->prepare(job_of(task));
}

void hgd_task_finish(const struct hgd_task *task)
{
    job_of(task)->workload->finish(job_of(task));
}

void hgd_task_one_round(const struct hgd_task *task)
{
    hgd_results->clients[hgd_client_index].spent_ns = job_of(task)->workload->round(job_of(task));
}

void hgd_task_many_rounds(const struct hgd_task *task)
{
    for (unsigned i = 0; i < HGD_GROWTH_ROUNDS; i++)
        job_of(task)->workload->round(job_of(task));
}

void hgd_task_whole_job(const struct hgd_task *task)
{
    hgd_task_prepare(task);
    hgd_task_one_round(task);
    hgd_task_finish(task);
}

static void timed_rounds(const struct hgd_task *task)
{
    uint32_t *buckets = hgd_client_alloc(HGD_N_BUCKETS * sizeof *buckets);
    hgd_sleep_until(task->start_ns);

    uint64_t n_rounds = 0, now_ns;
    do {
        buckets[hgd_histogram_bucket(job_of(task)->workload->round(job_of(task)))]++;
        n_rounds++;
    } while ((now_ns = hgd_now_ns()) < task->end_ns);

    hgd_results->clients[hgd_client_index].n_rounds = n_rounds;
    hgd_results->clients[hgd_client_index].end_ns = now_ns;
    for (size_t i = 0; i < HGD_N_BUCKETS; i++)
        if (buckets[i] && job_of(task) == task->job)
            hgd_results->buckets[i] += buckets[i];
    free(buckets);
}

bool hgd_run_on_all(struct hgd_group *group, hgd_task_run *run, const struct hgd_job *job)
{
    return hgd_group_run(group, 0, (struct hgd_task){ .run = run, .job = job });
}

struct hgd_task hgd_timed_task(const struct hgd_group *group, const struct hgd_job *job,
                               uint64_t length_ns)
{
    memset((void *)hgd_results->buckets, 0, sizeof hgd_results->buckets);
    uint64_t start_ns = hgd_now_ns() + WAKE_UP_NS + WAKE_UP_EACH_NS * group->clients.n_pids;
    return (struct hgd_task){ timed_rounds, job, start_ns, start_ns + length_ns };
}

uint64_t hgd_run_for(struct hgd_group *group, const struct hgd_job *job, uint64_t length_ns)
{
    struct hgd_task task = hgd_timed_task(group, job, length_ns);
    return hgd_group_run(group, 0, task) ? task.start_ns : 0;
}
