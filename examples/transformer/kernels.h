// The model's kernels.
#pragma once

#include <hip/hip_runtime.h>

#include "model.h"

extern "C" __global__ void embed(stage s)
{
    const unsigned at = s.state->n_steps % CONTEXT, i = threadIdx.x;
    s.state->x[i] = s.weights->token[s.state->tokens[at]][i] + s.weights->position[at][i];
}

extern "C" __global__ void normalize(stage s)
{
    __shared__ float sums[N_THREADS];
    const unsigned i = threadIdx.x;
    const float x = s.state->x[i];
    sums[i] = x * x;
    __syncthreads();
    for (unsigned half = N_THREADS / 2; half > 0; half /= 2) {
        if (i < half)
            sums[i] += sums[i + half];
        __syncthreads();
    }
    s.state->normal[i] = x / sqrtf(sums[0] / WIDTH + NORM_EPSILON);
}

// Neighbouring threads read neighbouring columns, and several threads share each column.
extern "C" __global__ void project(stage s)
{
    constexpr unsigned n_shares = N_THREADS / COLUMNS_PER_BLOCK;
    __shared__ float sums[n_shares][COLUMNS_PER_BLOCK];
    const unsigned lane = threadIdx.x % COLUMNS_PER_BLOCK, share = threadIdx.x / COLUMNS_PER_BLOCK;
    const unsigned column = blockIdx.x * COLUMNS_PER_BLOCK + lane;

    float sum = 0;
#pragma unroll 8
    for (unsigned row = share; row < s.n_in; row += n_shares)
        sum += s.in[row] * s.matrix[row * s.n_out + column];
    sums[share][lane] = sum;
    __syncthreads();
    if (share > 0)
        return;
    for (unsigned other = 1; other < n_shares; other++)
        sum += sums[other][lane];
    s.out[column] = s.ending == ADD ? s.out[column] + sum : s.ending == STORE ? sum : fmaxf(sum, 0);
}

// A block for each head. A thread first stands for a position, and then for a column.
extern "C" __global__ void attend(stage s)
{
    __shared__ float scores[CONTEXT];
    const unsigned at = s.state->n_steps % CONTEXT, i = threadIdx.x, head = blockIdx.x * HEAD_WIDTH;
    const float *qkv = s.state->qkv;
    float(*keys)[WIDTH] = s.state->keys[s.layer], (*values)[WIDTH] = s.state->values[s.layer];
    if (i < HEAD_WIDTH) {
        keys[at][head + i] = qkv[WIDTH + head + i];
        values[at][head + i] = qkv[2 * WIDTH + head + i];
    }
    __syncthreads();
    if (i <= at) {
        float dot = 0;
        for (unsigned j = head; j < head + HEAD_WIDTH; j++)
            dot += qkv[j] * keys[i][j];
        scores[i] = dot / sqrtf(HEAD_WIDTH);
    }
    __syncthreads();
    if (i >= HEAD_WIDTH)
        return;
    float most = scores[0], total = 0, sum = 0;
    for (unsigned past = 1; past <= at; past++)
        most = fmaxf(most, scores[past]);
    for (unsigned past = 0; past <= at; past++) {
        const float weight = expf(scores[past] - most);
        total += weight;
        sum += weight * values[past][head + i];
    }
    s.state->mixed[head + i] = sum / total;
}

extern "C" __global__ void pick(stage s)
{
    __shared__ unsigned best[N_THREADS];
    const unsigned at = s.state->n_steps % CONTEXT, i = threadIdx.x;
    const float *logits = s.state->logits;
    best[i] = i;
    for (unsigned token = i; token < VOCABULARY; token += N_THREADS) {
        s.state->past_logits[at][token] = logits[token];
        if (logits[token] > logits[best[i]])
            best[i] = token;
    }
    __syncthreads();
    for (unsigned half = N_THREADS / 2; half > 0; half /= 2) {
        if (i < half && logits[best[i + half]] > logits[best[i]])
            best[i] = best[i + half];
        __syncthreads();
    }
    if (i == 0) {
        s.state->tokens[at + 1] = s.state->latest_token = best[0];
        s.state->n_steps++;
    }
}
