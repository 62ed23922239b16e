#include "bench/method.h"

#include "bench/report.h"
#include "bench/runtime.h"

#include <math.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define WARM_UP_NS (50 * HGD_NS_PER_MS)
#define WAKE_UP_NS (2 * HGD_NS_PER_MS)
#define WAKE_UP_EACH_NS (100 * HGD_NS_PER_US)
#define SETTLE_US 100000

/* Times are counted in buckets that are 0.1% to 0.2% wide, from 1 ns to 18 minutes. */
#define BUCKETS_PER_OCTAVE 512
#define N_BUCKETS (40 * BUCKETS_PER_OCTAVE)

/* Members write it during a task, and we read it after. */
static struct board {
    struct hgd_device_facts device;
    struct {
        uint64_t n_rounds, end_ns;
        double spent_ns;
    } members[HGD_MAX_MEMBERS];
    _Atomic uint64_t buckets[N_BUCKETS];
} *board;

bool hgd_method_init(void)
{
    board = hgd_crew_share(sizeof *board);
    return board;
}

static size_t bucket_of(double ns)
{
    int octave;
    double fraction = frexp(HGD_MAX(ns, 1), &octave);
    size_t bucket = (size_t)((octave - 1 + 2 * fraction - 1) * BUCKETS_PER_OCTAVE);
    return HGD_MIN(bucket, N_BUCKETS - 1);
}

static double quantile_us(double share, uint64_t n_rounds)
{
    size_t bucket = 0;
    for (uint64_t n = board->buckets[0]; n < share * n_rounds && bucket < N_BUCKETS - 1;)
        n += board->buckets[++bucket];
    double fraction = (bucket % BUCKETS_PER_OCTAVE + 0.5) / BUCKETS_PER_OCTAVE;
    return ldexp(1 + fraction, (int)(bucket / BUCKETS_PER_OCTAVE)) / HGD_NS_PER_US;
}

/* Tasks, which run in members. */

static void describe(const struct hgd_task *task)
{
    (void)task;
    hipDeviceProp_t props;
    HGD_CALL(hipGetDevicePropertiesR0600, &props, 0);
    snprintf(board->device.name, sizeof board->device.name, "%s", props.name);
    snprintf(board->device.target, sizeof board->device.target, "%s", props.gcnArchName);
    board->device.clock_khz = props.clockRate;
}

static void prepare(const struct hgd_task *task)
{
    task->job->workload->prepare(task->job);
}

static void finish(const struct hgd_task *task)
{
    task->job->workload->finish(task->job);
}

static void one_round(const struct hgd_task *task)
{
    board->members[hgd_member_index].spent_ns = task->job->workload->round(task->job);
}

static void many_rounds(const struct hgd_task *task)
{
    for (unsigned i = 0; i < HGD_GROWTH_ROUNDS; i++)
        task->job->workload->round(task->job);
}

static void whole_job(const struct hgd_task *task)
{
    prepare(task);
    one_round(task);
    finish(task);
}

static void timed_rounds(const struct hgd_task *task)
{
    uint32_t *buckets = hgd_member_alloc(N_BUCKETS * sizeof *buckets);
    struct timespec start = hgd_timespec(task->start_ns);
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &start, NULL);

    uint64_t n_rounds = 0, now_ns;
    do {
        buckets[bucket_of(task->job->workload->round(task->job))]++;
        n_rounds++;
    } while ((now_ns = hgd_now_ns()) < task->end_ns);

    board->members[hgd_member_index].n_rounds = n_rounds;
    board->members[hgd_member_index].end_ns = now_ns;
    for (size_t i = 0; i < N_BUCKETS; i++)
        if (buckets[i])
            board->buckets[i] += buckets[i];
    free(buckets);
}

/* The rest runs in the benchmark's own process. */

static bool all_run(struct hgd_crew *crew, void (*run)(const struct hgd_task *),
                    const struct hgd_job *job)
{
    return hgd_crew_run(crew, 0, (struct hgd_task){ .run = run, .job = job });
}

/* A native client has no server, and so no figure. */
static double server_cpu_s(const struct hgd_processes *servers)
{
    return servers->n_pids > 0 ? hgd_processes_cpu_s(servers) : NAN;
}

static void report_cpu(const char *figure, double cpu_s, uint64_t elapsed_ns)
{
    hgd_report_add(figure, "% of a core", 100 * cpu_s * HGD_NS_PER_S / elapsed_ns);
}

bool hgd_method_survey(struct hgd_crew *crew)
{
    if (!hgd_crew_resize(crew, 1) || !all_run(crew, describe, NULL))
        return false;
    hgd_setup.device = board->device;
    /* This member knows too little of the device to stay. */
    return hgd_crew_resize(crew, 0);
}

/* Returns when the members started, or 0. */
static uint64_t run_for(struct hgd_crew *crew, const struct hgd_job *job, uint64_t length_ns)
{
    memset((void *)board->buckets, 0, sizeof board->buckets);
    uint64_t start_ns = hgd_now_ns() + WAKE_UP_NS + WAKE_UP_EACH_NS * crew->members.n_pids;
    struct hgd_task task = { timed_rounds, job, start_ns, start_ns + length_ns };
    return hgd_crew_run(crew, 0, task) ? start_ns : 0;
}

static void run_trial(struct hgd_crew *crew, const struct hgd_job *job,
                      const struct hgd_processes *servers)
{
    double cpu_s = server_cpu_s(servers);
    uint64_t start_ns = run_for(crew, job, hgd_setup.trial_ns);
    if (!start_ns)
        return;
    cpu_s = server_cpu_s(servers) - cpu_s;

    size_t n_clients = crew->members.n_pids;
    uint64_t n_rounds = 0, n_fewest = UINT64_MAX, elapsed_ns = 1;
    for (size_t i = 0; i < n_clients; i++) {
        n_rounds += board->members[i].n_rounds;
        n_fewest = HGD_MIN(n_fewest, board->members[i].n_rounds);
        elapsed_ns = HGD_MAX(elapsed_ns, board->members[i].end_ns - start_ns);
    }
    if (job->workload->rate)
        hgd_report_add("rate", job->workload->rate, (double)n_rounds * HGD_NS_PER_S / elapsed_ns);
    hgd_report_add("p50", "us", quantile_us(0.5, n_rounds));
    hgd_report_add("p99", "us", quantile_us(0.99, n_rounds));
    if (n_clients > 1)
        hgd_report_add("slowest client", "% of the mean", 100.0 * n_fewest * n_clients / n_rounds);
    report_cpu("server CPU", cpu_s, elapsed_ns);
}

void hgd_method_loop(struct hgd_crew *crew, unsigned n_clients, const struct hgd_job *job)
{
    if (!hgd_crew_resize(crew, n_clients) || !all_run(crew, prepare, job) ||
        !run_for(crew, job, HGD_MIN(WARM_UP_NS, hgd_setup.trial_ns)))
        return;
    struct hgd_processes servers = hgd_processes_below(&crew->members);
    for (unsigned i = 0; i < hgd_setup.n_trials; i++)
        run_trial(crew, job, &servers);
    free(servers.pids);
    all_run(crew, finish, job);
}

void hgd_method_start(struct hgd_crew *crew, unsigned n_clients, const struct hgd_job *job)
{
    if (!hgd_crew_resize(crew, n_clients) || !all_run(crew, whole_job, job))
        return;
    for (unsigned i = 0; i < hgd_setup.n_trials; i++) {
        uint64_t start_ns = hgd_now_ns();
        if (!hgd_crew_resize(crew, n_clients + 1) ||
            !hgd_crew_run(crew, n_clients, (struct hgd_task){ .run = whole_job, .job = job }))
            return;
        hgd_report_add("time", "ms", (double)(hgd_now_ns() - start_ns) / HGD_NS_PER_MS);
        hgd_crew_resize(crew, n_clients);
    }
}

static bool settle_with(struct hgd_crew *crew, size_t n_clients, const struct hgd_job *job)
{
    size_t first = HGD_MIN(crew->members.n_pids, n_clients - 1);
    return hgd_crew_resize(crew, n_clients) &&
           hgd_crew_run(crew, first, (struct hgd_task){ .run = prepare, .job = job }) &&
           all_run(crew, one_round, job) && usleep(SETTLE_US) == 0;
}

void hgd_method_rest(struct hgd_crew *crew, unsigned n_clients, const struct hgd_job *job)
{
    /* New clients, which earlier measures have not made larger. */
    if (!hgd_crew_resize(crew, 0) || !settle_with(crew, 1, job))
        return;
    double gpu_mib = hgd_peer_gpu_memory_mib();
    if (n_clients > 1 && !settle_with(crew, n_clients, job))
        return;
    hgd_report_add("GPU memory, a further client", "MiB",
                   (hgd_peer_gpu_memory_mib() - gpu_mib) / (n_clients - 1));
    hgd_report_add("resident memory, a client", "MiB",
                   hgd_processes_resident_mib(&crew->members) / n_clients);

    struct hgd_processes servers = hgd_processes_below(&crew->members);
    for (unsigned i = 0; i < hgd_setup.n_trials && servers.n_pids > 0 && !hgd_interruption; i++) {
        struct timespec length = hgd_timespec(hgd_setup.trial_ns);
        double cpu_s = server_cpu_s(&servers);
        nanosleep(&length, NULL);
        report_cpu("server CPU", server_cpu_s(&servers) - cpu_s, hgd_setup.trial_ns);
    }
    free(servers.pids);
    all_run(crew, finish, job);
}

struct footprint {
    double client_mib, server_mib;
};

/* What both sides hold now, beyond what they held `before`. */
static struct footprint weigh(const struct hgd_crew *crew, struct footprint before)
{
    struct hgd_processes servers = hgd_processes_below(&crew->members);
    struct footprint now = { hgd_processes_resident_mib(&crew->members) - before.client_mib,
                             hgd_processes_resident_mib(&servers) - before.server_mib };
    free(servers.pids);
    return now;
}

/* Memory that earlier work freed would hide growth, so both sides start anew. They run one small
 * graph first, which loads the code and whatever the driver loads late. */
static bool start_afresh(struct hgd_crew *crew, unsigned n_clients)
{
    static const struct hgd_job small = { &hgd_replay, .n_nodes = 2 };
    if (crew->error[0])
        return false;
    hgd_crew_stop(crew);
    return hgd_crew_resize(crew, n_clients) && all_run(crew, whole_job, &small);
}

void hgd_method_growth(struct hgd_crew *crew, unsigned n_clients, const struct hgd_job *job)
{
    if (!start_afresh(crew, n_clients) || !all_run(crew, prepare, job) ||
        !all_run(crew, one_round, job))
        return;
    struct footprint before = weigh(crew, (struct footprint){ 0 });
    uint64_t start_ns = hgd_now_ns();
    if (!all_run(crew, many_rounds, job))
        return;
    hgd_report_add("a round", "us",
                   (double)(hgd_now_ns() - start_ns) / HGD_GROWTH_ROUNDS / HGD_NS_PER_US);
    struct footprint growth = weigh(crew, before);
    hgd_report_add("the client grew", "MiB", growth.client_mib);
    hgd_report_add("the daemon grew", "MiB", growth.server_mib);
    all_run(crew, finish, job);
}

struct cost {
    double ms, mib;
};

static void report_sized(const struct hgd_job *job, const char *what, const char *unit,
                         double value)
{
    char figure[64];
    snprintf(figure, sizeof figure, "%u nodes, %s", job->n_nodes, what);
    hgd_report_add(figure, unit, value);
}

/* Returns the cost of the steps before the launch. */
static struct cost run_steps(struct hgd_crew *crew, const struct hgd_job *job)
{
    static const char *const steps[HGD_STEP_COUNT] = { "build", "clone", "instantiate",
                                                       "first launch" };
    struct cost cost = { 0 };
    if (!start_afresh(crew, 1) || !all_run(crew, prepare, job))
        return cost;
    struct footprint before = weigh(crew, (struct footprint){ 0 }), growth = { 0 };
    for (int step = 0; step < HGD_STEP_COUNT && all_run(crew, one_round, job); step++) {
        double ms = board->members[0].spent_ns / HGD_NS_PER_MS;
        report_sized(job, steps[step], "ms", ms);
        if (step <= HGD_STEP_INSTANTIATE)
            cost.ms += ms;
        if (step == HGD_STEP_INSTANTIATE)
            growth = weigh(crew, before);
    }
    report_sized(job, "in the client", "MiB", growth.client_mib);
    report_sized(job, "in the daemon", "MiB", growth.server_mib);
    cost.mib = growth.client_mib + growth.server_mib;
    all_run(crew, finish, job);
    return cost;
}

void hgd_method_scale(struct hgd_crew *crew, unsigned n_clients, const struct hgd_job *job)
{
    (void)n_clients;
    /* Members that start after this line find it at the same address. */
    static struct hgd_job tenfold;
    tenfold = *job;
    tenfold.n_nodes *= 10;
    for (unsigned i = 0; i < hgd_setup.n_trials; i++) {
        struct cost small = run_steps(crew, job), large = run_steps(crew, &tenfold);
        hgd_report_add("time, large over small", "", large.ms / small.ms);
        hgd_report_add("memory, large over small", "", large.mib / small.mib);
    }
}
