/* The devices that this program sees, and each thread's current one. */
#pragma once

#include <hip/hip_runtime_api.h>
#include <stdbool.h>
#include <stdint.h>

struct hgd_gpu {
    int id;                    /* The program's number for it, after HIP_VISIBLE_DEVICES. */
    uint32_t ordinal;          /* The daemon's, which operations and requests carry. */
    hipDeviceProp_t props;     /* As the daemon has them: gcnArchName is the target of its code. */
    hipDeviceProp_t presented; /* As the program is told. */
    uint64_t capacity_bytes; /* The properties have the tenant's limit, which a reload can raise. */
    uint32_t wall_clock_khz;
    bool places_memory;
    const uint32_t *peers; /* The ordinals of those whose memory it reaches. */
    size_t n_peers;
    struct Hgd__Link *const *links; /* By ordinal. */
    size_t n_links;
    const uint32_t *attribute_numbers; /* Those that the driver has beyond `props`. */
    const int32_t *attribute_values;
    size_t n_attributes;
    bool is_open;
    uint64_t stack_bytes; /* Of each thread, if the program has raised that. */
    uint64_t max_stack_bytes;
    unsigned flags;
    /* Both are made on first use. */
    struct hgd_stream *null_stream;
    hipCtx_t context;
};

/* Takes the list, and numbers its devices. */
void hgd_gpus_init(struct hgd_gpu *list, int n);
int hgd_gpu_count(void);
/* NULL if the program sees no such device. */
struct hgd_gpu *hgd_gpu_get(int id);
struct hgd_gpu *hgd_gpu_from_ordinal(uint32_t ordinal);
struct hgd_gpu *hgd_gpu_at(const hipMemLocation *location);
struct hgd_gpu *hgd_gpu_current(void);
void hgd_gpu_set_current(struct hgd_gpu *gpu);
/* The same, unless this thread has chosen one. */
void hgd_gpu_set_default(const struct hgd_gpu *gpu);
/* Has the worker open it, once. Needed before a request or command names it. */
hipError_t hgd_gpu_open(struct hgd_gpu *gpu);
bool hgd_gpu_reaches(const struct hgd_gpu *gpu, const struct hgd_gpu *peer);
hipError_t hgd_gpu_set_flags(struct hgd_gpu *gpu, unsigned flags);
