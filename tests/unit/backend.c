/* What backend.h promises, on the back end that HIPGRAPH_TEST_BACKEND names, in this process. */
#include "daemon/backends/backend.h"

#include "common/code/container.h"
#include "graph/strided.h"
#include "tests/rig/rig.h"

#include <fcntl.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>

#define PINNED_BYTES (16 * HGD_MIB)
#define N_STREAMS 32
#define N_STEPS 20 /* More than a batch of launches. */
#define ck_ok(call) ck_assert_int_eq(call, hipSuccess)

/* Nothing here is freed: a device stays open until the process ends. */
static const struct hgd_backend *backend;
static struct hgd_backend_options options = { .plain_memory = true };
static struct hgd_device_info info;
static struct hgd_backend_device *dev;
static struct hgd_image *image;
static void *binary;
static struct hgd_module *module;
static struct hgd_backend_queue *queues[N_STREAMS];
static struct rig *rig;
static uint32_t n_signals;
static _Atomic uint32_t *words; /* Pinned. */
static uint64_t words_address;

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#include <sanitizer/lsan_interface.h>

/* The leak check misjudges where a loaded module's thread-local storage lies, and crashes. */
const char *__asan_default_options(void)
{
    return "intercept_tls_get_addr=0";
}

/* Nor does it look into the mapping where a CPU thread's block holds this pointer. */
const char *__lsan_default_suppressions(void)
{
    return "leak:make_room";
}
#endif

static void wake(void)
{
}

static void load_kernels(void)
{
    int fd = open(rig_path("tests/bin/backend.hipfb"), O_RDONLY | O_CLOEXEC);
    struct stat file;
    ck_assert(fd >= 0 && fstat(fd, &file) == 0);
    const void *bytes = mmap(NULL, (size_t)file.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
    struct hgd_reason why;
    size_t n_bytes;
    hipError_t err =
        hgd_image_open(bytes, (size_t)file.st_size, info.props.gcnArchName, &image, &why);
    if (!err && backend->compile)
        err = backend->compile(dev, image, &binary, &n_bytes, &why);
    err = err ?: backend->module_load(dev, image, binary, &module, &why);
    ck_assert_msg(!err, "%s", why.text);
}

static void start(void)
{
    backend = rig_backend_is("cuda")   ? &hgd_backend_cuda
              : rig_backend_is("rocm") ? &hgd_backend_rocm
                                       : &hgd_backend_cpu;
    const char *option = strstr(getenv("HIPGRAPH_TEST_DAEMON_ARGS") ?: "", "--rocm-library ");
    if (option) {
        option = strchr(option, ' ') + 1;
        options.rocm_library = strndup(option, strcspn(option, " "));
        rig = rig_start(RIG_ARGS("--backend", "cpu")); /* In case that library is our own. */
    }
    options.wake = wake;
    unsigned n_devices;
    struct hgd_reason why;
    ck_assert_msg(!backend->start(&options, &n_devices, &why), "%s", why.text);
    ck_ok(backend->describe(0, &info) ?: backend->open(0, &dev));
    load_kernels();
    words = mmap(NULL, PINNED_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED,
                 hgd_sealed_memfd("words", PINNED_BYTES), 0);
    ck_ok(backend->host_register(dev, (void *)words, PINNED_BYTES, true, &words_address));
    for (size_t i = 0; i < N_STREAMS; i++)
        ck_ok(backend->queue_new(dev, HGD_PRIORITY_NORMAL, &queues[i]));
}

static void stop(void)
{
    if (rig)
        rig_stop(rig);
}

/* A launch on the words from `first` on. It holds until the next call. */
static struct hgd_op *launch_of(const char *name, size_t first, uint32_t n_threads)
{
    static uint64_t address;
    static struct hgd_op op;
    address = words_address + first * sizeof *words;
    op = (struct hgd_op){ .kind = HGD_OP_KERNEL,
                          .kernel = { .grid = { 1, 1, 1 },
                                      .block = { n_threads, 1, 1 },
                                      .n_arg_bytes = sizeof address,
                                      .args = &address } };
    struct hgd_function_info unused;
    ck_ok(backend->function_get(dev, module, hgd_image_kernel(image, name), &op.kernel.code,
                                &unused));
    return &op;
}

static void finish(struct hgd_backend_queue *queue)
{
    ck_ok(backend->signal(queue, ++n_signals));
    ck_eventually(backend->progress(queue) == n_signals || backend->health(queue));
    ck_ok(backend->health(queue));
}

static void run(const struct hgd_op *op)
{
    ck_ok(backend->submit(queues[0], op));
    finish(queues[0]);
}

static void check_connections(unsigned n_queues, const char *expected)
{
    options.n_queues = n_queues;
    (void)hgd_backend_cuda.start(&options, &(unsigned){ 0 }, &(struct hgd_reason){ 0 });
    ck_assert_pstr_eq(getenv("CUDA_DEVICE_MAX_CONNECTIONS"), expected);
    unsetenv("CUDA_DEVICE_MAX_CONNECTIONS");
}

START_TEST(cuda_is_asked_for_hardware_queues_unless_the_operator_has)
{
    setenv("CUDA_DEVICE_MAX_CONNECTIONS", "3", true);
    check_connections(8, "3");
    check_connections(12, "12");
    check_connections(1, "8");
    check_connections(0, "32");
    check_connections(33, "32");
}
END_TEST

static void check_run_at_once(size_t n, uint32_t signal)
{
    for (size_t i = 0; i < n; i++)
        ck_ok(backend->submit(queues[i], launch_of("hold", i, 1))
                  ?: backend->signal(queues[i], signal));
    for (size_t i = 0; i < n; i++)
        ck_eventually(words[i] == 1);
}

START_TEST(kernels_on_many_streams_run_at_once_with_few_hardware_queues)
{
    /* ROCm's own programs have four at once, and CUDA's have eight hardware queues. */
    size_t n = rig_backend_is("rocm") ? 4 : N_STREAMS;
    options.n_queues = 1;
    start();
    ck_assert_uint_ge(info.n_queues, n);
    /* A kernel that comes again may be launched in another way. */
    for (uint32_t round = 1; round <= 2; round++) {
        check_run_at_once(n, round);
        for (size_t i = 0; i < n; i++)
            words[i] = 0;
        for (size_t i = 0; i < n; i++)
            ck_eventually(backend->progress(queues[i]) == round);
    }
    check_run_at_once(n, 3);

    /* One of them gets more work, which must not hide the signal before it. */
    ck_ok(backend->submit(queues[0], launch_of("hold", n, 1)) ?: backend->signal(queues[0], 4));
    for (size_t i = 0; i < n; i++) {
        ck_assert_uint_eq(backend->progress(queues[i]), 2);
        words[i] = 0;
    }
    for (size_t i = 0; i < n; i++)
        ck_eventually(backend->progress(queues[i]) == 3);
    ck_eventually(words[n] == 1);
    words[n] = 0;
    ck_eventually(backend->progress(queues[0]) == 4);
    stop();
}
END_TEST

START_TEST(each_block_runs_once_while_other_queues_come_and_go)
{
    const uint32_t n_blocks = 4099, n_launches = 10;
    start();
    struct hgd_op *op = launch_of("count_block", 0, 1);
    op->kernel.grid[0] = n_blocks;
    for (uint32_t i = 0; i < n_launches; i++)
        ck_ok(backend->submit(queues[1], op));
    ck_ok(backend->signal(queues[1], 1));
    uint32_t n_short = 0;
    for (; backend->progress(queues[1]) != 1; n_short++)
        run(launch_of("count_block", n_blocks, 1));
    for (uint32_t i = 0; i < n_blocks; i++)
        ck_assert_uint_eq(words[i], n_launches);
    ck_assert_uint_eq(words[n_blocks], n_short);
    stop();
}
END_TEST

/* The queue has been given a `hold` on each of the first words, in order. */
static void check_each_end_shows(struct hgd_backend_queue *queue)
{
    ck_ok(backend->signal(queue, ++n_signals));
    for (size_t i = 0; i < N_STEPS; i++) {
        ck_eventually(words[i] == 1);
        uint64_t before = backend->kernels_ended(queue);
        ck_assert_uint_eq(backend->kernels_ended(queue), before);
        words[i] = 0;
        ck_eventually(backend->kernels_ended(queue) != before);
    }
    ck_eventually(backend->progress(queue) == n_signals);
}

START_TEST(each_kernel_of_a_stream_is_counted)
{
    options.counts_kernels = true;
    options.n_queues = 1;
    start();
    for (size_t i = 0; i < N_STEPS; i++)
        ck_ok(backend->submit(queues[0], launch_of("hold", i, 1)));
    check_each_end_shows(queues[0]);
    stop();
}
END_TEST

START_TEST(each_kernel_of_a_graph_is_counted_on_the_queue_that_runs_it)
{
    options.counts_kernels = true;
    start();
    struct hgd_flat graph = { 0 };
    for (uint32_t i = 0; i < N_STEPS; i++)
        ck_ok(hgd_flat_append(&graph, launch_of("hold", i, 1), &(uint32_t){ i - 1 }, i > 0));
    struct hgd_graph_exec *exec;
    ck_ok(backend->graph_exec_new(dev, &graph, &exec));
    for (size_t i = 0; i < 4; i++) {
        uint64_t of_other = backend->kernels_ended(queues[1 - i / 2]);
        ck_ok(backend->graph_exec_launch(queues[i / 2], exec));
        check_each_end_shows(queues[i / 2]);
        ck_assert_uint_eq(backend->kernels_ended(queues[1 - i / 2]), of_other);
    }
    backend->graph_exec_free(dev, exec);
    hgd_flat_fini(&graph);
    stop();
}
END_TEST

static uint64_t free_bytes(void)
{
    uint64_t n_bytes;
    ck_ok(backend->free_bytes(dev, &n_bytes));
    return n_bytes;
}

static void recurse(uint64_t n_stack_bytes)
{
    words[0] = (uint32_t)(n_stack_bytes / 512 * 3 / 4);
    run(launch_of("recurse", 0, 2));
    ck_assert_uint_eq(words[1], words[0]);
    ck_assert_uint_eq(words[2], words[0]);
}

START_TEST(a_raised_stack_is_there_and_costs_no_more_than_is_said)
{
    start();
    if (rig) {
        stop();
        rig_skip("the stack would be that of the runtime that stands in for ROCm");
    }
    ck_assert_int_eq(backend->set_stack(dev, info.max_stack_bytes + 1), hipErrorInvalidValue);
    recurse(0);
    uint64_t n_bytes = backend->is_native ? info.max_stack_bytes : 32 * HGD_KIB;
    uint64_t n_free = free_bytes(), cost = n_bytes * info.n_stack_threads;
    ck_ok(backend->set_stack(dev, n_bytes));
    recurse(n_bytes);
    ck_assert_uint_ge(free_bytes() + cost, n_free);
    ck_ok(backend->set_stack(dev, HGD_KIB));
    ck_assert_uint_ge(free_bytes() + cost / 16, n_free);
    recurse(0);

    hipError_t err = backend->set_stack(dev, info.max_stack_bytes);
    ck_assert(!err || err == hipErrorOutOfMemory);
    recurse(0);
    stop();
}
END_TEST

/* A GPU's clock is known as well as the shortest time from recording a timestamp to taking it. */
static uint64_t calibrate_clock(void)
{
    uint64_t error_ns = UINT64_MAX;
    for (int round = 0; round < 10; round++) {
        struct hgd_timestamp *timestamp;
        uint64_t start_ns = hgd_now_ns();
        ck_ok(backend->timestamp(queues[0], &timestamp));
        ck_ok(backend->signal(queues[0], ++n_signals));
        while (backend->progress(queues[0]) != n_signals)
            sched_yield();
        (void)backend->timestamp_take(queues[0], timestamp);
        error_ns = HGD_MIN(error_ns, hgd_now_ns() - start_ns);
    }
    return error_ns;
}

START_TEST(timestamps_are_on_the_monotonic_clock)
{
    start();
    uint64_t error_ns = (backend->is_native ? 0 : calibrate_clock()) + 50 * HGD_NS_PER_US;
    for (int round = 0; round < 10; round++) {
        struct hgd_timestamp *first, *second;
        uint64_t recorded_ns = hgd_now_ns();
        ck_ok(backend->timestamp(queues[0], &first));
        ck_ok(backend->submit(queues[0], launch_of("hold", 0, 1)));
        ck_ok(backend->timestamp(queues[0], &second) ?: backend->signal(queues[0], ++n_signals));
        ck_eventually(words[0] == 1);
        uint64_t held_ns = hgd_now_ns();
        nanosleep(&(struct timespec){ .tv_nsec = 20 * HGD_NS_PER_MS }, NULL);
        uint64_t released_ns = hgd_now_ns();
        words[0] = 0;
        finish(queues[0]);
        uint64_t first_ns = backend->timestamp_take(queues[0], first);
        uint64_t second_ns = backend->timestamp_take(queues[0], second);
        ck_assert_uint_ge(first_ns, recorded_ns);
        ck_assert_uint_le(second_ns, hgd_now_ns());
        ck_assert_uint_le(first_ns, held_ns + error_ns);
        ck_assert_uint_ge(second_ns, released_ns - error_ns);
    }
    stop();
}
END_TEST

START_TEST(the_cpu_devices_kernels_read_the_monotonic_clock)
{
    if (!rig_backend_is("cpu"))
        rig_skip("a GPU's kernels read its own clocks");
    start();
    uint64_t before_ns = hgd_now_ns(), readings[2];
    run(launch_of("read_clocks", 0, 1));
    memcpy(readings, (const void *)words, sizeof readings);
    ck_assert_uint_ge(readings[0], before_ns);
    ck_assert_uint_ge(readings[1], readings[0]);
    ck_assert_uint_le(readings[1], hgd_now_ns());
    stop();
}
END_TEST

/* Does `op`, whose addresses are offsets, in device memory and in a model of that. */
static void check_transfer(struct hgd_op op, bool in_graph)
{
    static uint64_t memory;
    static uint8_t model[PINNED_BYTES];
    if (!memory)
        ck_ok(backend->plain_alloc(dev, PINNED_BYTES, &memory));
    struct hgd_op modelled = op;
    uint64_t n_bytes = 0;
    struct hgd_accesses real = hgd_op_accesses(&op), imagined = hgd_op_accesses(&modelled);
    for (size_t i = 0; i < real.n; i++) {
        n_bytes = HGD_MAX(n_bytes, real.at[i].span->address + real.at[i].n_bytes + 64);
        real.at[i].span->address += memory;
        imagined.at[i].span->address += hgd_address(model);
    }
    for (size_t i = 0; i < n_bytes; i++)
        model[i] = (uint8_t)(i % 251);
    memcpy((void *)words, model, n_bytes);
    struct hgd_copy_op shape = hgd_op_shape(&op);
    if (op.kind == HGD_OP_COPY)
        hgd_copy_run(&modelled.copy, 0, hgd_copy_volume(&shape));
    else
        hgd_fill_run(&modelled.fill, 0, hgd_copy_volume(&shape));

    struct hgd_span host = { .address = words_address, .space = HGD_SPACE_PINNED },
                    device = { .address = memory };
    run(&(struct hgd_op){ .kind = HGD_OP_COPY, .copy = { device, host, n_bytes, 1, 1 } });
    if (in_graph) {
        struct hgd_flat graph = { 0 };
        struct hgd_graph_exec *exec = NULL;
        ck_ok(hgd_flat_append(&graph, &op, NULL, 0));
        ck_ok(backend->graph_exec_new(dev, &graph, &exec));
        ck_ok(backend->graph_exec_launch(queues[0], exec));
        finish(queues[0]);
        backend->graph_exec_free(dev, exec);
        hgd_flat_fini(&graph);
    } else {
        run(&op);
    }
    run(&(struct hgd_op){ .kind = HGD_OP_COPY, .copy = { host, device, n_bytes, 1, 1 } });
    ck_assert(memcmp((const void *)words, model, n_bytes) == 0);
}

static struct hgd_op fill_of(struct hgd_span dst, uint32_t element_size, uint64_t width,
                             uint64_t height, uint64_t depth)
{
    return (struct hgd_op){ .kind = HGD_OP_FILL,
                            .fill = { dst, width, height, depth, 0xa1b2c3d4, element_size } };
}

/* No driver has a call for a slice pitch that is not a multiple of the pitch. */
START_TEST(strided_work_of_every_alignment_keeps_to_its_rows)
{
    start();
    for (uint64_t unit = 1; unit <= 16; unit *= 2) {
        struct hgd_span dst = { unit, 5 * unit, 211 * unit, .space = HGD_SPACE_DEVICE };
        struct hgd_span src = { 10001 * unit, 4 * unit, 163 * unit, .space = HGD_SPACE_DEVICE };
        for (int in_graph = 0; in_graph < 2; in_graph++) {
            check_transfer(
                (struct hgd_op){ .kind = HGD_OP_COPY, .copy = { dst, src, 3 * unit, 40, 37 } },
                in_graph);
            for (uint32_t size = 1; size <= HGD_MIN(unit, 4); size *= 2)
                check_transfer(fill_of(dst, size, 3 * unit / size, 40, 37), in_graph);
        }
    }
    check_transfer(
        fill_of((struct hgd_span){ 1, 2, 6, .space = HGD_SPACE_DEVICE }, 1, 1, 2, 2000000), false);
    stop();
}
END_TEST

RIG_UNIT_MAIN(cuda_is_asked_for_hardware_queues_unless_the_operator_has,
              kernels_on_many_streams_run_at_once_with_few_hardware_queues,
              each_block_runs_once_while_other_queues_come_and_go,
              each_kernel_of_a_stream_is_counted,
              each_kernel_of_a_graph_is_counted_on_the_queue_that_runs_it,
              a_raised_stack_is_there_and_costs_no_more_than_is_said,
              timestamps_are_on_the_monotonic_clock,
              the_cpu_devices_kernels_read_the_monotonic_clock,
              strided_work_of_every_alignment_keeps_to_its_rows)
