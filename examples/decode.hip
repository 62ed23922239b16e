// A small transformer generates tokens. One decoding step, 32 kernels and a copy of the new token
// to the host, is captured as a graph and replayed for each token. The host checks every logit.
#include "example.h"
#include "transformer/kernels.h"

#include <memory>

#define KERNEL_ADDRESS(name) name,
static void (*const kernels[N_KERNELS])(stage) = { MODEL_KERNELS(KERNEL_ADDRESS) };

int main(int argc, char **argv)
{
    const Arguments arguments(argc, argv, "FIRST_TOKEN", 1, VOCABULARY - 1);
    const auto host_weights = std::make_unique<weights>();
    const auto host_state = std::make_unique<state>();
    model_make_weights(host_weights.get());
    host_state->tokens[0] = arguments.number;

    weights *device_weights;
    state *device_state;
    uint32_t *token;
    hipStream_t stream;
    CHECK(hipStreamCreate(&stream));
    CHECK(hipMalloc(&device_weights, sizeof(weights)));
    CHECK(hipMalloc(&device_state, sizeof(state)));
    CHECK(hipHostMalloc(&token, sizeof *token));
    CHECK(hipMemcpy(device_weights, host_weights.get(), sizeof(weights), hipMemcpyHostToDevice));
    CHECK(hipMemcpy(device_state, host_state.get(), sizeof(state), hipMemcpyHostToDevice));

    stage stages[N_STAGES];
    model_plan(device_weights, device_state, stages);
    hipGraphExec_t step = record(stream, [&] {
        for (const stage &s : stages)
            kernels[s.kernel]<<<s.n_blocks, N_THREADS, 0, stream>>>(s);
        CHECK(hipMemcpyAsync(token, &device_state->latest_token, sizeof *token,
                             hipMemcpyDeviceToHost, stream));
    });

    uint32_t tokens[CONTEXT];
    for (uint32_t &next : tokens) {
        CHECK(hipGraphLaunch(step, stream));
        CHECK(hipStreamSynchronize(stream));
        next = *token;
    }

    CHECK(hipMemcpy(host_state.get(), device_state, sizeof(state), hipMemcpyDeviceToHost));
    const bool right = memcmp(tokens, host_state->tokens + 1, sizeof tokens) == 0 &&
                       model_check(host_weights.get(), host_state.get(), arguments.number, CONTEXT);
    printf("decode: token %d leads to %u %u %u ..., %d tokens in as many launches: %s\n",
           arguments.number, tokens[0], tokens[1], tokens[2], CONTEXT,
           right ? "the host agrees" : "WRONG");
    arguments.linger();

    CHECK(hipGraphExecDestroy(step));
    CHECK(hipHostFree(token));
    CHECK(hipFree(device_state));
    CHECK(hipFree(device_weights));
    CHECK(hipStreamDestroy(stream));
    return !right;
}
