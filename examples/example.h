// What the examples share.
#pragma once

#include <hip/hip_runtime.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>

#define CHECK(call) check(call, #call)

inline void check(hipError_t err, const char *call)
{
    if (err == hipSuccess)
        return;
    fprintf(stderr, "%s: %s\n", call, hipGetErrorString(err));
    exit(1);
}

// Every example takes [--hold] [NUMBER].
struct Arguments {
    bool hold;
    int number;

    Arguments(int argc, char **argv, const char *meaning, int usual, int most)
        : hold(argc > 1 && strcmp(argv[1], "--hold") == 0), number(usual)
    {
        const int n_left = argc - 1 - hold;
        if (n_left <= 0)
            return;
        char *end = nullptr;
        const long value = strtol(argv[argc - 1], &end, 10);
        if (n_left > 1 || *end || value < 1 || value > most) {
            fprintf(stderr, "usage: %s [--hold] [%s, from 1 to %d]\n", argv[0], meaning, most);
            exit(2);
        }
        number = static_cast<int>(value);
    }

    // With --hold, keeps the program's memory until stdin ends, so that `hipgraph status` shows it.
    void linger() const
    {
        fflush(stdout);
        while (hold && getchar() != EOF) {
        }
    }
};

// Records what `enqueue` puts on the stream, as a graph that is ready to launch.
template <typename Enqueue> hipGraphExec_t record(hipStream_t stream, Enqueue enqueue)
{
    hipGraph_t graph;
    hipGraphExec_t exec;
    CHECK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
    enqueue();
    CHECK(hipGetLastError());
    CHECK(hipStreamEndCapture(stream, &graph));
    CHECK(hipGraphInstantiateWithFlags(&exec, graph, 0));
    CHECK(hipGraphDestroy(graph));
    return exec;
}
