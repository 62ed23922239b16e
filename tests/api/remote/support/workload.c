#include "tests/api/remote/support/workload.h"

#include "tests/rig/gate.h"

#include <stdlib.h>

#define N_WORDS 4096
/* It gets a slab of its own, and so costs requests. */
#define LARGE_BYTES (66 * HGD_MIB)
#define GRAPH_TERM 7

extern const char workload_mix[], workload_say[];

static const dim3 one = { 1, 1, 1 };
static unsigned seed, n_steps, n_launches, n_calls, n_called, n_lines;
static bool is_local;
static hipStream_t stream;
static hipGraphExec_t exec;
/* The first word is the kernels'. */
static unsigned *words, model[N_WORDS];

static void mix(unsigned *word, unsigned term)
{
    ck_hip(hipLaunchKernel(workload_mix, one, one, (void *[]){ (void *)&word, &term }, 0, stream));
}

static void expect(unsigned *word, unsigned term)
{
    *word = *word * 31 + term + ++n_launches;
}

void workload_start(unsigned first, bool local)
{
    seed = first;
    is_local = local;
    stream = new_stream(hipStreamDefault);
    ck_hip(hipMalloc((void **)&words, sizeof model));
    ck_hip(hipMemset(words, 0, sizeof model));
    hipGraph_t graph;
    ck_hip(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
    mix(words, GRAPH_TERM);
    ck_hip(hipStreamEndCapture(stream, &graph));
    ck_hip(hipGraphInstantiateWithFlags(&exec, graph, 0));
}

void workload_check(void)
{
    static unsigned found[N_WORDS];
    ck_hip(hipMemcpy(found, words, sizeof found, hipMemcpyDeviceToHost));
    ck_assert(memcmp(found, model, sizeof model) == 0);
    ck_assert_uint_eq(n_called, n_calls);
}

static void launch(void)
{
    for (unsigned i = rand_r(&seed) % 20; i > 0; i--) {
        mix(words, i);
        expect(model, i);
        ck_hip(hipGraphLaunch(exec, stream));
        expect(model, GRAPH_TERM);
    }
}

static void upload(void)
{
    size_t n = 1 + rand_r(&seed) % (N_WORDS - 1);
    for (size_t i = 0; i < n; i++)
        model[i] = (unsigned)rand_r(&seed);
    ck_hip(hipMemcpy(words, model, n * sizeof *model, hipMemcpyHostToDevice));
}

static void count_call(void *unused)
{
    (void)unused;
    n_called++;
}

static void call_host(void)
{
    ck_hip(hipLaunchHostFunc(stream, count_call, NULL));
    n_calls++;
}

static void pass_through(unsigned *word)
{
    ck_hip(hipMemcpyAsync(word, words, sizeof *word, hipMemcpyDefault, stream));
    mix(word, n_steps);
    expect(model, n_steps);
    ck_hip(hipMemcpyAsync(words, word, sizeof *word, hipMemcpyDefault, stream));
    ck_hip(hipStreamSynchronize(stream));
}

static void allocate(void)
{
    unsigned *large;
    ck_hip(hipMalloc((void **)&large, LARGE_BYTES));
    pass_through(large + LARGE_BYTES / sizeof *large - 1);
    ck_hip(hipFree(large));
}

static void pin(void)
{
    unsigned *pinned;
    ck_hip(hipHostMalloc((void **)&pinned, LARGE_BYTES, 0));
    pass_through(pinned);
    ck_hip(hipHostFree(pinned));
}

static void map(void)
{
    const size_t n_bytes = 2 * HGD_MIB;
    const hipMemAllocationProp kind = { .type = hipMemAllocationTypePinned,
                                        .location.type = hipMemLocationTypeDevice };
    hipMemGenericAllocationHandle_t handle;
    hipError_t err = hipMemCreate(&handle, n_bytes, &kind, 0);
    if (err == hipErrorNotSupported) { /* Plain memory. */
        is_local = false;
        return;
    }
    ck_hip(err);
    void *address;
    ck_hip(hipMemAddressReserve(&address, n_bytes, 0, NULL, 0));
    ck_hip(hipMemMap(address, n_bytes, 0, handle, 0));
    ck_hip(hipMemSetAccess(
        address, n_bytes, &(hipMemAccessDesc){ kind.location, hipMemAccessFlagsProtReadWrite }, 1));
    ck_hip(hipMemRelease(handle));
    pass_through(address);
    ck_hip(hipMemUnmap(address, n_bytes));
    ck_hip(hipMemAddressFree(address, n_bytes));
}

void workload_step(void)
{
    static void (*const steps[])(void) = { launch,         launch,   upload, call_host,
                                           workload_check, allocate, pin,    map };
    n_steps++;
    steps[(size_t)rand_r(&seed) % (HGD_COUNT(steps) - (is_local ? 0 : 2))]();
}

unsigned workload_print(void)
{
    ck_hip(hipLaunchKernel(workload_say, one, one, (void *[]){ &n_lines }, 0, stream));
    return ++n_lines;
}
