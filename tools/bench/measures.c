#include "tools/bench/measures.h"

#include "tools/bench/workloads/everyday.h"
#include "tools/bench/workloads/sized.h"

#define COPY_BYTES (256 * HGD_MIB)

/* clang-format off */
#define CHAIN { &hgd_replay, .n_nodes = 32, .kernel_ns = 5000 }
#define EMPTY(n) { &hgd_replay, .n_nodes = (n) }
#define LAUNCH(n) \
    { "launch.graph-" #n, "launch and wait, a chain of " #n " empty kernels", hgd_scenario_closed_loop, \
      { 1 }, .job = EMPTY(n) }
#define COPY(name, title, workload, is_pinned) \
    { "copies." name, "256 MiB " title, hgd_scenario_closed_loop, \
      { 1 }, .job = { workload, .n_bytes = COPY_BYTES, .pinned = (is_pinned) } }
#define EVERYDAY(name, title, what, ...) \
    { "everyday." name, title, hgd_scenario_closed_loop, \
      { 1 }, .job = { &hgd_everyday, .calls = hgd_everyday_##what, __VA_ARGS__ } }

#define FULL(workload) { &(workload), .n_nodes = 8, .n_bytes = 64 * HGD_MIB }
#define TENANCY(...) &(const struct hgd_tenancy){ __VA_ARGS__ }
#define JOB(...) &(const struct hgd_job){ __VA_ARGS__ }
#define ONE_POOL "pool = both\n"

static const struct hgd_tenancy in_one = {
    .settings = { ONE_POOL "weight = 1", ONE_POOL "weight = 3" }, .n_first = 1 };
static const struct hgd_tenancy in_two = {
    .settings = { "weight = 1", "weight = 3" }, .n_first = 1 };
#define WEIGHTS(name, title, workload, n, pools) \
    { "weights." name, "weights 1:3, kernels that fill the device, " title, hgd_scenario_share, { 2 }, \
      .job = { &(workload), .n_nodes = (n), .n_waves = 2, \
               .neighbour = JOB(&(workload), .n_nodes = (n), .n_waves = 2) }, \
      .alone = true, .tenancy = &(pools) }
#define OUTNUMBERED(name, title, ...) \
    { "weights." name, "equal weights, one client against eight, " title, hgd_scenario_share, { 9 }, \
      .job = { &hgd_replay, .n_nodes = 8, .n_waves = 2, \
               .neighbour = JOB(&hgd_replay, .n_nodes = 8, .n_waves = 2) }, \
      .alone = true, .tenancy = TENANCY(.settings = { __VA_ARGS__ }, .n_first = 1) }
#define BESIDE(name, title, ...) \
    { "neighbours." name, "a chain of 32 kernels of 5 us beside a device-filling one, " title, \
      hgd_scenario_interference, { 2 }, \
      .job = { &hgd_replay, .n_nodes = 32, .kernel_ns = 5000, \
               .neighbour = JOB(&hgd_replay, .n_nodes = 8, .n_waves = 15) }, __VA_ARGS__ }
#define SHARED_POOL(first_settings, ...) \
    .tenancy = TENANCY(.settings = { ONE_POOL first_settings, ONE_POOL }, .n_first = 1, \
                       .mps_variables = { __VA_ARGS__ })
#define FAULT(name, title, scenario) \
    { "faults." name, "an idle client's 1 GiB and graph, after " title, scenario, { 3 }, \
      .job = { &hgd_replay, .n_nodes = 2, .neighbour = JOB(&hgd_replay, .n_nodes = 2) }, \
      .alone = true, .needs_new_server = true, .tenancy = TENANCY(.n_first = 2, .has_spare = true) }
#define FAULTS(name, title, scenario) \
    { "faults." name, "busy, with device variables, while others fault " title, scenario, { 8 }, \
      .job = { &hgd_checked, .n_nodes = 8 }, .alone = true, .is_slow = true, .needs_new_server = true }
#define LATENCY(name, title, us) \
    { "latency." name, "a chain of 32 kernels of 5 us beside device-filling kernels of " title, \
      hgd_scenario_interference, { 2 }, \
      .job = { &hgd_replay, .n_nodes = 32, .kernel_ns = 5000, \
               .neighbour = JOB(&hgd_replay, .n_nodes = 1, .filling_us = (us)) } }
#define TENFOLD(name, title) \
    { "scaling." #name, "ten times as many " title, hgd_scenario_tenfold, { 1 }, \
      .job = { .cases = hgd_sized_##name }, .alone = true }
#define LONG_KERNEL .kills = true, .has_newcomers = true, .needs_new_server = true
/* A spare that starts meanwhile would count as growth. */
#define NO_SPARE .tenancy = TENANCY(.has_spare = false)
#define PER_CLIENT .settings = { NULL, "pool = per-client" }

const struct hgd_measure hgd_measures[] = {
    { "sharing.start", "a further process, from its start to its first result", hgd_scenario_startup,
      { 1 }, .job = EMPTY(1), .has_newcomers = true },
    { "sharing.idle", "connected and idle", hgd_scenario_idle,
      { 8 }, .job = EMPTY(1) },
    { "sharing.empty", "launch and wait, a graph of one empty kernel", hgd_scenario_closed_loop,
      { 1, 8 }, .job = EMPTY(1) },
    { "sharing.chain", "launch and wait, a chain of 32 kernels of 5 us", hgd_scenario_closed_loop,
      { 1, 8, 14 }, .job = CHAIN },

    LAUNCH(10), LAUNCH(100), LAUNCH(1000), LAUNCH(10000),
    { "launch.full", "a graph of 8 kernels that fill the device", hgd_scenario_closed_loop,
      { 1 }, .job = FULL(hgd_sweep) },
    { "launch.call", "one plain launch call, in bursts of 500", hgd_scenario_closed_loop,
      { 1 }, .job = { &hgd_call, .n_nodes = 500 } },
    { "launch.capture", "capturing one node, in graphs of 1000", hgd_scenario_closed_loop,
      { 1 }, .job = { &hgd_capture, .n_nodes = 1000 } },
    { "launch.plain", "100 plain launches of an empty kernel, and a wait", hgd_scenario_closed_loop,
      { 1 }, .job = { &hgd_plain, .n_nodes = 100 } },

    EVERYDAY("launch", "a plain launch and a wait", launch, .n_nodes = 1),
    EVERYDAY("two-kernels", "the same with two kernels in turn", launch_in_turn),
    EVERYDAY("null-stream", "a launch on the null stream, and a wait for the device", launch_on_null),
    EVERYDAY("launches", "1000 plain launches and a wait", launch, .n_nodes = 1000),
    EVERYDAY("thread", "a new thread that launches and waits 2000 times", threads, .n_nodes = 1),
    EVERYDAY("threads", "8 such threads at once", threads, .n_nodes = 8),
    EVERYDAY("read", "reading 4 bytes", read, .n_bytes = 4),
    EVERYDAY("write", "writing 4 bytes", write, .n_bytes = 4),
    EVERYDAY("read-512k", "reading 512 KiB to pageable memory", read, .n_bytes = 512 * HGD_KIB),
    EVERYDAY("write-512k", "writing 512 KiB from pageable memory", write, .n_bytes = 512 * HGD_KIB),
    EVERYDAY("round-trip", "a write, a launch and a read, through pinned memory", round_trip),
    EVERYDAY("fill", "filling 4 KiB and a wait", fill, .n_bytes = 4 * HGD_KIB),
    EVERYDAY("timing", "timing a kernel with two events", timed_kernel),
    EVERYDAY("handovers", "100 launches on two streams in turn, ordered by an event", handovers, .n_nodes = 100),
    EVERYDAY("host-function", "a host function and a wait", host_function),
    EVERYDAY("stream", "making, using and destroying a stream", new_stream),
    EVERYDAY("malloc-1m", "allocating and freeing 1 MiB", malloc, .n_bytes = HGD_MIB),
    EVERYDAY("malloc-64m", "allocating and freeing 64 MiB", malloc, .n_bytes = 64 * HGD_MIB),
    EVERYDAY("malloc-1g", "allocating and freeing 1 GiB", malloc, .n_bytes = HGD_GIB),
    EVERYDAY("malloc-new", "the same, with another size each time", malloc_new, .n_bytes = HGD_GIB),
    EVERYDAY("malloc-async", "64 MiB in stream order, and a wait", malloc_async, .n_bytes = 64 * HGD_MIB),
    EVERYDAY("malloc-pinned", "allocating and freeing 16 MiB of pinned memory", malloc_pinned, .n_bytes = 16 * HGD_MIB),
    EVERYDAY("register", "registering and unregistering 64 MiB", register, .n_bytes = 64 * HGD_MIB),
    EVERYDAY("memory-info", "hipMemGetInfo", memory_info),
    EVERYDAY("instantiate", "instantiating, launching and destroying 500 nodes", instantiate, .n_nodes = 500),
    EVERYDAY("instantiate-new", "the same after capturing them, with another shape each time", instantiate_new, .n_nodes = 500),
    EVERYDAY("update", "capturing 500 nodes again, updating and launching", update, .n_nodes = 500),
    { "everyday.managed", "a kernel that rewrites 256 MiB of managed memory", hgd_scenario_closed_loop,
      { 1 }, .job = { &hgd_sweep, .n_nodes = 1, .n_bytes = COPY_BYTES, .managed = true } },
    { "everyday.long-graph", "launch and wait, a graph of 2 ms", hgd_scenario_closed_loop,
      { 1 }, .job = { &hgd_replay, .n_nodes = 20, .kernel_ns = 100000 } },

    COPY("pinned-up", "to the device, pinned", &hgd_upload, true),
    COPY("pinned-down", "to the host, pinned", &hgd_download, true),
    COPY("pageable-up", "to the device, pageable", &hgd_upload, false),
    COPY("pageable-down", "to the host, pageable", &hgd_download, false),

    { "decode.step", "one token of a small transformer, 32 kernels and a copy", hgd_scenario_closed_loop,
      { 1, 8, 32 }, .job = { &hgd_decode } },

    { "graphs.update", "20000 times capture, update and replay 32 kernels", hgd_scenario_growth,
      { 1 }, .job = { &hgd_update, .n_nodes = 32 }, .alone = true, .needs_new_server = true, NO_SPARE },
    { "graphs.scale", "build, clone and instantiate a chain", hgd_scenario_scaling,
      { 1 }, .job = { &hgd_construct, .n_nodes = 10000 }, .alone = true, .needs_new_server = true, NO_SPARE },

    TENFOLD(streams, "streams, events and calls on them"), TENFOLD(memory, "allocations and copies"),
    TENFOLD(graphs, "nodes, edges and graphs"), TENFOLD(modules, "modules and names"),

    { "crowd.chain", "a crowd, each with a chain of 32 kernels of 5 us", hgd_scenario_closed_loop,
      { 14, 512 }, .job = CHAIN, .alone = true },
    { "crowd.thousands", "the same with thousands", hgd_scenario_closed_loop,
      { 4096 }, .job = CHAIN, .alone = true, .is_extra = true },

    { "pools.chain", "a worker each, and a chain of 32 kernels of 5 us", hgd_scenario_closed_loop,
      { 8 }, .job = CHAIN, .alone = true, .tenancy = TENANCY(PER_CLIENT) },
    { "pools.over-mps", "the same, with MPS beneath the workers", hgd_scenario_closed_loop,
      { 8 }, .job = CHAIN, .alone = true, .tenancy = TENANCY(PER_CLIENT, .is_over_mps = true) },

    WEIGHTS("one-pool-plain", "in one pool, 100 plain launches", hgd_plain, 100, in_one),
    WEIGHTS("one-pool-1", "in one pool, graphs of 1", hgd_replay, 1, in_one),
    WEIGHTS("one-pool-500", "in one pool, graphs of 500", hgd_replay, 500, in_one),
    WEIGHTS("two-pools-plain", "in no pool, 100 plain launches", hgd_plain, 100, in_two),
    WEIGHTS("two-pools-1", "in no pool, graphs of 1", hgd_replay, 1, in_two),
    WEIGHTS("two-pools-500", "in no pool, graphs of 500", hgd_replay, 500, in_two),
    { "weights.unlike", "weights 1:3, in one pool, graphs of 500 against graphs of 1",
      hgd_scenario_share, { 2 },
      .job = { &hgd_replay, .n_nodes = 500, .n_waves = 4,
               .neighbour = JOB(&hgd_replay, .n_nodes = 1, .n_waves = 4) },
      .alone = true, .tenancy = &in_one },
    OUTNUMBERED("one-pool-many", "in one pool", ONE_POOL, ONE_POOL),
    OUTNUMBERED("two-pools-many", "in two pools", "pool = a", "pool = b"),
    { "weights.one-user", "one user's programs, graphs of 500 against graphs of 1", hgd_scenario_share, { 2 },
      .job = { &hgd_replay, .n_nodes = 500, .n_waves = 4,
               .neighbour = JOB(&hgd_replay, .n_nodes = 1, .n_waves = 4) }, .alone = true },

    LATENCY("50us", "50 us", 50), LATENCY("500us", "500 us", 500), LATENCY("2ms", "2 ms", 2000),
    LATENCY("5ms", "5 ms", 5000), LATENCY("20ms", "20 ms", 20000), LATENCY("200ms", "200 ms", 200000),

    BESIDE("default", "one user with no settings", .tenancy = NULL),
    BESIDE("two-pools", "two tenants in no pool", .alone = true,
           .tenancy = TENANCY(.n_first = 1)),
    BESIDE("equal", "two tenants in one pool", SHARED_POOL("", NULL)),
    BESIDE("priority", "two tenants in one pool, the first with high priority",
           SHARED_POOL("priority = high",
                       "CUDA_MPS_CLIENT_PRIORITY=0", "CUDA_MPS_CLIENT_PRIORITY=1")),
    BESIDE("compute", "two tenants in one pool, the first with a tenth of the device",
           SHARED_POOL("compute = 10%", "CUDA_MPS_ACTIVE_THREAD_PERCENTAGE=10",
                       "CUDA_MPS_ACTIVE_THREAD_PERCENTAGE=90")),
    { "neighbours.churn", "that chain beside kernels of 200 ms, while clients come and go",
      hgd_scenario_churn, { 2 },
      .job = { &hgd_replay, .n_nodes = 32, .kernel_ns = 5000,
               .neighbour = JOB(&hgd_replay, .n_nodes = 1, .kernel_ns = 200000000) },
      .alone = true, SHARED_POOL("", NULL) },

    FAULT("access", "a neighbour's illegal access", hgd_scenario_fault),
    FAULT("kill", "SIGKILL of its worker", hgd_scenario_kill),
    FAULTS("burst", "back to back", hgd_scenario_fault_burst),
    FAULTS("full", "back to back, on a full device", hgd_scenario_fault_full),
    FAULTS("spaced", "2 s apart", hgd_scenario_fault_spaced),

    { "long.kernel", "the last has a kernel of 6 s, and any other replays a chain", hgd_scenario_long_kernel,
      { 1, 2 }, .job = CHAIN, LONG_KERNEL },
    { "long.new-code", "a kernel of 6 s, and a new program whose code is not yet loaded",
      hgd_scenario_long_kernel, { 1 }, .job = { &hgd_checked, .n_nodes = 1 }, .alone = true, LONG_KERNEL },
    { "long.ipc", "two kernels that wait for each other 20 times, through IPC memory",
      hgd_scenario_mutual_wait, { 2 }, .job = { &hgd_replay, .n_nodes = 1, .neighbour = JOB(&hgd_replay, .n_nodes = 1) },
      .needs_new_server = true },

    { "workers.most", "as many as the device holds, with a worker each", hgd_scenario_capacity,
      { 64 }, .job = EMPTY(1), .alone = true, .is_extra = true, .needs_new_server = true,
      .tenancy = TENANCY(PER_CLIENT) },

    { "cpu.stream", "8 kernels that each rewrite 64 MiB", hgd_scenario_closed_loop,
      { 1 }, .job = FULL(hgd_sweep), .on_cpu = true },
    { "cpu.openmp", "the same loops under OpenMP", hgd_scenario_closed_loop,
      { 1 }, .job = FULL(hgd_openmp), .on_cpu = true },
    { "cpu.spinning", "a graph of 4 empty kernels", hgd_scenario_closed_loop,
      { 8 }, .job = EMPTY(4), .on_cpu = true },
    { "cpu.sleeping", "the same with spin = no", hgd_scenario_closed_loop,
      { 8 }, .job = EMPTY(4), .on_cpu = true, .tenancy = TENANCY(.daemon = "spin = no") },
};
/* clang-format on */

const size_t hgd_n_measures = HGD_COUNT(hgd_measures);
