#include "model.h"

#include <math.h>
#include <stddef.h>
#include <string.h>

#define TOLERANCE 2e-3f

/* Uniform, with the variance that keeps a sum of `n_inputs` products near 1. */
static void fill(void *array, size_t n_bytes, unsigned n_inputs, uint64_t *seed)
{
    float *numbers = array, range = sqrtf(12.0f / n_inputs);
    for (size_t i = 0; i < n_bytes / sizeof *numbers; i++) {
        *seed = *seed * 6364136223846793005U + 1442695040888963407U;
        numbers[i] = range * ((float)(*seed >> 40) * 0x1p-24f - 0.5f);
    }
}

#define FILL(array, n_inputs) fill(array, sizeof(array), n_inputs, &seed)

void model_make_weights(struct weights *weights)
{
    uint64_t seed = 1;
    FILL(weights->token, 1);
    FILL(weights->position, 1);
    for (struct layer *layer = weights->layers; layer < weights->layers + N_LAYERS; layer++) {
        FILL(layer->qkv, WIDTH);
        FILL(layer->out, WIDTH);
        FILL(layer->up, WIDTH);
        FILL(layer->down, HIDDEN);
    }
    FILL(weights->head, WIDTH);
}

#define LENGTH(array) (sizeof(array) / sizeof(float))
#define STAGE(name, blocks, ...)                                                                   \
    (struct stage)                                                                                 \
    {                                                                                              \
        KERNEL_##name, blocks, .state = state, .weights = weights, __VA_ARGS__                     \
    }
#define PROJECT(from, by, to, how)                                                                 \
    STAGE(project, LENGTH(state->to) / COLUMNS_PER_BLOCK, .in = state->from, .matrix = by,         \
          .out = state->to, .n_in = LENGTH(state->from), .n_out = LENGTH(state->to),               \
          .ending = how)

void model_plan(const struct weights *weights, struct state *state, struct stage stages[N_STAGES])
{
    struct stage *next = stages;
    *next++ = STAGE(embed, 1);
    for (unsigned i = 0; i < N_LAYERS; i++) {
        const struct layer *layer = &weights->layers[i];
        *next++ = STAGE(normalize, 1);
        *next++ = PROJECT(normal, layer->qkv, qkv, STORE);
        *next++ = STAGE(attend, N_HEADS, .layer = i);
        *next++ = PROJECT(mixed, layer->out, x, ADD);
        *next++ = STAGE(normalize, 1);
        *next++ = PROJECT(normal, layer->up, hidden, RECTIFY);
        *next++ = PROJECT(hidden, layer->down, x, ADD);
    }
    *next++ = STAGE(normalize, 1);
    *next++ = PROJECT(normal, weights->head, logits, STORE);
    *next = STAGE(pick, 1);
}

/* The host's version, which shares no code with the kernels. */

static void add_product(float *restrict out, size_t n_out, const float *in, size_t n_in,
                        const float *restrict matrix)
{
    for (size_t row = 0; row < n_in; row++)
        for (size_t column = 0; column < n_out; column++)
            out[column] += in[row] * matrix[row * n_out + column];
}

static void add_normal_product(float *out, size_t n_out, const float *x, const float *matrix)
{
    float normal[WIDTH], squares = 0;
    for (int i = 0; i < WIDTH; i++)
        squares += x[i] * x[i];
    for (int i = 0; i < WIDTH; i++)
        normal[i] = x[i] / sqrtf(squares / WIDTH + NORM_EPSILON);
    add_product(out, n_out, normal, WIDTH, matrix);
}

/* `qkv` has a row for each position up to `at`. */
static void run_layer(float *x, const struct layer *layer, float (*qkv)[3 * WIDTH], unsigned at)
{
    memset(qkv[at], 0, sizeof qkv[at]);
    add_normal_product(qkv[at], 3 * WIDTH, x, layer->qkv);

    float mixed[WIDTH] = { 0 }, hidden[HIDDEN] = { 0 };
    for (int head = 0; head < WIDTH; head += HEAD_WIDTH) {
        double shares[CONTEXT], total = 0;
        for (unsigned past = 0; past <= at; past++) {
            double dot = 0;
            for (int i = head; i < head + HEAD_WIDTH; i++)
                dot += qkv[at][i] * qkv[past][WIDTH + i];
            total += shares[past] = exp(dot / sqrt(HEAD_WIDTH));
        }
        for (unsigned past = 0; past <= at; past++)
            for (int i = head; i < head + HEAD_WIDTH; i++)
                mixed[i] += shares[past] / total * qkv[past][2 * WIDTH + i];
    }
    add_product(x, WIDTH, mixed, WIDTH, layer->out);

    add_normal_product(hidden, HIDDEN, x, layer->up);
    for (int i = 0; i < HIDDEN; i++)
        hidden[i] = fmaxf(hidden[i], 0);
    add_product(x, WIDTH, hidden, HIDDEN, layer->down);
}

/* Rounding may decide a near tie either way, so the host follows the device's choices. */
bool model_check(const struct weights *weights, const struct state *found, uint32_t first_token,
                 uint32_t n_steps)
{
    static float qkv[N_LAYERS][CONTEXT][3 * WIDTH];
    if (found->n_steps != n_steps || found->tokens[0] != first_token)
        return false;
    for (unsigned at = 0; at < n_steps && at < CONTEXT; at++) {
        float x[WIDTH], logits[VOCABULARY] = { 0 };
        for (int i = 0; i < WIDTH; i++)
            x[i] = weights->token[found->tokens[at]][i] + weights->position[at][i];
        for (int i = 0; i < N_LAYERS; i++)
            run_layer(x, &weights->layers[i], qkv[i], at);
        add_normal_product(logits, VOCABULARY, x, weights->head);

        uint32_t chosen = found->tokens[at + 1];
        for (int i = 0; i < VOCABULARY; i++)
            if (!(fabsf(found->past_logits[at][i] - logits[i]) <= TOLERANCE) ||
                chosen >= VOCABULARY || logits[i] > logits[chosen] + TOLERANCE)
                return false;
    }
    return true;
}
