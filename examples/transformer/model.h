/* A small decoder-only transformer with seeded random weights, in C that is also C++. One step
 * takes the latest token and picks the next, with a cache of keys and values. The position lives on
 * the device, so one graph serves every step. After CONTEXT steps it starts again from the first
 * token. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
    N_LAYERS = 4,
    WIDTH = 256,
    N_HEADS = 8,
    HEAD_WIDTH = WIDTH / N_HEADS,
    HIDDEN = 4 * WIDTH,
    VOCABULARY = 1024,
    CONTEXT = 32,
    N_THREADS = WIDTH, /* In each block of every kernel. */
    COLUMNS_PER_BLOCK = 32,
    N_STAGES = 7 * N_LAYERS + 4,
};

#define NORM_EPSILON 1e-5f

/* Matrices are [input][output]. */
struct weights {
    float token[VOCABULARY][WIDTH], position[CONTEXT][WIDTH];
    struct layer {
        float qkv[WIDTH * 3 * WIDTH], out[WIDTH * WIDTH], up[WIDTH * HIDDEN], down[HIDDEN * WIDTH];
    } layers[N_LAYERS];
    float head[WIDTH * VOCABULARY];
};

struct state {
    uint32_t n_steps, latest_token;
    uint32_t tokens[CONTEXT + 1];
    float x[WIDTH], normal[WIDTH], qkv[3 * WIDTH], mixed[WIDTH], hidden[HIDDEN];
    float keys[N_LAYERS][CONTEXT][WIDTH], values[N_LAYERS][CONTEXT][WIDTH];
    float logits[VOCABULARY], past_logits[CONTEXT][VOCABULARY];
};

#define MODEL_KERNELS(X) X(embed) X(normalize) X(project) X(attend) X(pick)
#define KERNEL_NUMBER(name) KERNEL_##name,
enum {
    MODEL_KERNELS(KERNEL_NUMBER) N_KERNELS
};

enum ending {
    STORE,
    ADD,
    RECTIFY
};

/* One launch, and that kernel's only argument. */
struct stage {
    unsigned kernel, n_blocks, layer;
    struct state *state;
    const struct weights *weights;
    /* For `project`: out = in times matrix. */
    const float *in, *matrix;
    float *out;
    unsigned n_in, n_out;
    enum ending ending;
};

#ifdef __cplusplus
extern "C" {
#endif

void model_make_weights(struct weights *weights);
/* The launches of one step. Both pointers are the device's. */
void model_plan(const struct weights *weights, struct state *state, struct stage stages[N_STAGES]);
/* Repeats the steps on the host, and says if the device's logits and choices were right. */
bool model_check(const struct weights *weights, const struct state *found, uint32_t first_token,
                 uint32_t n_steps);

#ifdef __cplusplus
}
#endif
