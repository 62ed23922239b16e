/* What hipgraphd's libamdhip64 has beyond HIP. A function that fails says why on stderr. */
#ifndef HIPGRAPH_H
#define HIPGRAPH_H

#include <hip/hip_runtime_api.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Once work has faulted or is lost, every HIP call gives its error. This ends that, as
 * hipDeviceReset does, but keeps memory, streams and graphs. All work that was pending is dropped,
 * and what it was to write is undefined. docs/tenants.md has more. */
hipError_t hipgraph_clear_error(void);

/* The kind of code that a device runs: an AMD target, "sm_90" or "x86-64". The last two give
 * "gfx1030" as their gcnArchName. The text lasts as long as the program. */
hipError_t hipgraph_device_target(const char **target, int device);

/* Saved graphs: a graph with its code and memory in one file, which runs without the program that
 * made it. docs/saved-graphs.md is the manual. */

/* Files hold these numbers. */
typedef enum hipgraph_type {
    HIPGRAPH_BYTES, /* Of no particular type. */
    HIPGRAPH_BOOL,
    HIPGRAPH_INT8,
    HIPGRAPH_UINT8,
    HIPGRAPH_INT16,
    HIPGRAPH_UINT16,
    HIPGRAPH_INT32,
    HIPGRAPH_UINT32,
    HIPGRAPH_INT64,
    HIPGRAPH_UINT64,
    HIPGRAPH_FLOAT16,
    HIPGRAPH_FLOAT32,
    HIPGRAPH_FLOAT64,
    HIPGRAPH_COMPLEX64,
    HIPGRAPH_COMPLEX128
} hipgraph_type;

/* A buffer's roles, which can be combined. A buffer with none is only saved, even if no pointer to
 * it is found. */
#define HIPGRAPH_INPUT 1U   /* Given for each run. What it holds now is not saved. */
#define HIPGRAPH_OUTPUT 2U  /* Read after each run. */
#define HIPGRAPH_SCRATCH 4U /* What it holds now is not saved, so it starts as zeros. */

#define HIPGRAPH_MAX_RANK 8

typedef struct hipgraph_buffer {
    /* Of an input or output: up to 64 letters, digits, dots, hyphens and underscores. */
    const char *name;
    unsigned roles;
    void *address; /* Anywhere in device, pinned or managed memory. */
    size_t n_bytes;
    hipgraph_type type;
    unsigned rank; /* 0 stands for one axis that fills the buffer. */
    size_t shape[HIPGRAPH_MAX_RANK];
} hipgraph_buffer;

/* Saves all of the program's memory, and not only what the graph's pointers lead to. */
#define HIPGRAPH_SAVE_ALL 1U
/* Unless all memory is saved, the file is first tried with the present inputs, to see that it needs
 * none that was left out. That takes a second copy of the graph's memory. This skips the trial. */
#define HIPGRAPH_SAVE_UNTRIED 2U

/* Waits for the program's devices, and writes the file whole or not at all. No other thread may
 * change or free the graph's memory meanwhile. What cannot be saved gives hipErrorNotSupported. */
hipError_t hipgraph_save(hipGraph_t graph, const char *path, const hipgraph_buffer *buffers,
                         size_t n_buffers, unsigned flags);

/* A loaded file, with memory of its own. One thread at a time may use a job. */
typedef struct hipgraph_job hipgraph_job;

typedef struct hipgraph_options {
    int device;
    /* Unless it is NULL, hipgraph_load and hipgraph_run call it as they move data. */
    void (*progress)(void *context, const char *what, uint64_t n_done_bytes, uint64_t n_bytes);
    void *context;
} hipgraph_options;

/* Loads a file onto the daemon at HIPGRAPH_URL. `options` may be NULL. */
hipError_t hipgraph_load(hipgraph_job **job, const char *path, const hipgraph_options *options);
/* The inputs and outputs. Here each `address` is host memory: write the inputs there before a run,
 * and read the outputs after it. They last as long as the job. */
const hipgraph_buffer *hipgraph_buffers(const hipgraph_job *job, size_t *n_buffers);
/* NULL if there is none of that name. */
const hipgraph_buffer *hipgraph_find(const hipgraph_job *job, const char *name);
/* Uploads the inputs, launches the graph that many times, and downloads the outputs. The rest of
 * the job's memory is kept from run to run. After a failure, every run fails. */
hipError_t hipgraph_run(hipgraph_job *job, uint64_t n_launches);
/* Accepts NULL. */
void hipgraph_unload(hipgraph_job *job);

#ifdef __cplusplus
}
#endif

#endif
