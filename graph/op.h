/* One operation: a graph node's parameters, or one piece of work on a stream. Plain data. Handles
 * are numbers that the client chose, and devices are the daemon's ordinals. */
#pragma once

#include "common/code/image.h"
#include "graph/blas_op.h"

#include <hip/hip_runtime_api.h>
#include <stdbool.h>
#include <stdint.h>

/* Each has a row in graph/op_kind.c. Their order means nothing. */
enum hgd_op_kind {
    HGD_OP_EMPTY,
    HGD_OP_KERNEL,
    HGD_OP_COPY,
    HGD_OP_FILL,
    HGD_OP_BLAS,
    HGD_OP_HOST,
    HGD_OP_EVENT_RECORD,
    HGD_OP_EVENT_WAIT,
    HGD_OP_STREAM_WAIT,
    HGD_OP_VALUE_WAIT,
    HGD_OP_CHILD,
    HGD_OP_ALLOC,
    HGD_OP_FREE,
    HGD_OP_KIND_COUNT
};

/* Who carries an operation out. */
enum hgd_op_class {
    HGD_CLASS_DEVICE, /* A back end, whose graphs hold nothing else. */
    HGD_CLASS_STEP,   /* The worker. Steps cut a graph into parts. */
    HGD_CLASS_CLIENT, /* The client, which resolves such a node before the graph travels. */
};

struct hgd_kernel_op {
    uint32_t function;
    uint32_t grid[3], block[3];
    uint32_t trim[3]; /* Threads that the last block lacks, by axis. Only AMD GPUs can do this. */
    uint32_t n_shared_bytes;
    bool cooperative;
    uint32_t n_arg_bytes;
    void *args; /* Laid out as the code's own description says; none of the driver's. */
    struct hgd_function *code; /* In the worker: the back end's object for `function`. */
    struct hgd_hostcall_server *hostcall_server; /* In the worker: its client's, or NULL. */
};

enum hgd_space {
    HGD_SPACE_DEVICE,
    HGD_SPACE_PINNED,
    HGD_SPACE_PAGEABLE, /* Only the client can reach it, so such a copy travels as a host step. */
};

/* One side of a copy or fill: its first byte, and the bytes from row to row and slice to slice.
 * A pitch matters only if there is more than one row or slice. */
struct hgd_span {
    uint64_t address, pitch, slice_pitch;
    /* Not sent: the worker looks these up. */
    enum hgd_space space;
    bool may_fault; /* It is a client's file, which may have shrunk. */
};

struct hgd_copy_op {
    struct hgd_span dst, src;
    uint64_t width, height, depth; /* Bytes, rows, slices; none is zero. */
};

struct hgd_fill_op {
    struct hgd_span dst;
    uint64_t width, height, depth; /* Elements, rows, slices; none is zero. */
    uint32_t value;
    uint32_t element_size; /* 1, 2 or 4; the address and the pitches are multiples of it. */
};

/* A client runs the steps of one channel one at a time. */
enum hgd_host_channel {
    HGD_HOST_FUNCTIONS,
    HGD_HOST_TRANSFERS,
    HGD_HOST_CHANNEL_COUNT
};

struct hgd_host_op {
    uint64_t token; /* Handed back to the client when the step is due. */
    enum hgd_host_channel channel;
};

struct hgd_event_op {
    uint32_t slot;
    int timed; /* As wide as it is on the wire. */
};

/* Waits until the masked word meets `condition`, one of hipStreamWaitValue{Gte,Eq,And,Nor}. */
struct hgd_value_wait_op {
    struct hgd_span word;
    uint64_t value, mask;
    uint32_t n_bytes; /* 4 or 8. */
    uint32_t condition;
    uint32_t lost_mask; /* If the word then has any of these bits, the awaited work was lost. */
};

struct hgd_op {
    enum hgd_op_kind kind;
    uint32_t device;
    union {
        struct hgd_kernel_op kernel;
        struct hgd_copy_op copy;
        struct hgd_fill_op fill;
        struct hgd_blas_op blas;
        struct hgd_host_op host;
        struct hgd_event_op event;
        uint32_t awaited_stream; /* Everything that this slot has been given so far. */
        struct hgd_value_wait_op value_wait;
        struct hgd_graph *child;
        struct {
            uint64_t address, n_bytes;
        } allocation;
    };
};

/* Memory that an operation names. What a kernel or a BLAS call reaches is not counted. */
struct hgd_access {
    struct hgd_span *span; /* In the operation. */
    uint64_t n_bytes;      /* Its extent, as hgd_span_extent gives it. */
    bool writes;
};

struct hgd_accesses {
    size_t n;
    struct hgd_access at[2];
};

/* For lists and labels: "memset". */
const char *hgd_op_name(const struct hgd_op *op);
/* For messages: "a memset node". */
const char *hgd_op_noun(const struct hgd_op *op);
enum hgd_op_class hgd_op_class(const struct hgd_op *op);
struct hgd_accesses hgd_op_accesses(const struct hgd_op *op);
bool hgd_op_names_space(const struct hgd_op *op, enum hgd_space space, bool for_writing);
bool hgd_op_may_fault(const struct hgd_op *op);
/* Whether `op->device` has to be open for it. */
bool hgd_op_uses_device(const struct hgd_op *op);

static inline bool hgd_op_is_step(const struct hgd_op *op)
{
    return hgd_op_class(op) == HGD_CLASS_STEP;
}

/* Whether it takes compute units, and so counts as a kernel. */
static inline bool hgd_op_computes(const struct hgd_op *op)
{
    return op->kind == HGD_OP_KERNEL || op->kind == HGD_OP_BLAS;
}

/* The checks that need nothing but the operation itself. */
hipError_t hgd_op_check(const struct hgd_op *op);
/* Off AMD's GPUs, y or z if that is longer than the device's, so that it has to take x's place.
 * Otherwise 0. */
int hgd_kernel_op_long_axis(const struct hgd_kernel_op *kernel, const hipDeviceProp_t *props);
/* Whether a device with these properties can launch this shape. */
hipError_t hgd_kernel_op_fits(const struct hgd_kernel_op *kernel, const hipDeviceProp_t *props);

/* A clone owns its kernel arguments, which hgd_op_fini frees. Nothing else is owned. */
hipError_t hgd_op_clone(struct hgd_op *to, const struct hgd_op *from);
void hgd_op_fini(struct hgd_op *op);
bool hgd_op_equal(const struct hgd_op *a, const struct hgd_op *b);

/* The distance from a span's first byte to just past its last, or 0 if its rows or slices overlap,
 * it is empty, or it wraps around. */
uint64_t hgd_span_extent(const struct hgd_span *span, uint64_t n_row_bytes, uint64_t height,
                         uint64_t depth);
