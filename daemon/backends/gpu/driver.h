/* The vendor's library, loaded at run time. A process uses one vendor. What the two have in common
 * is written once, in HIP's types, against `hgd_driver`; the rest is behind `hgd_vendor`. Both are
 * set by the back end's start and constant afterwards. */
#pragma once

#include "daemon/backends/backend.h"

#define HGD_DRIVER_CALL(name) __typeof__(name) *(name);

extern struct hgd_driver {
#define CALL(hip, cuda) HGD_DRIVER_CALL(hip)
#include "daemon/backends/gpu/driver.def"
#undef CALL
} hgd_driver;

struct hgd_function {
    hipFunction_t handle;
    const struct hgd_kernel_info *kernel;
    struct hgd_function_info info;
};

/* The start of a vendor's own struct. */
struct hgd_hostcall_server {
    uint64_t buffers[HGD_HOST_BUFFER_COUNT];
};

/* Where in a vendor graph a new node goes. */
struct hgd_node_site {
    hipGraph_t graph;
    const hipGraphNode_t *deps;
    size_t n_deps;
};

struct hgd_vendor_node {
    const struct hgd_backend_device *device;
    const struct hgd_op *op;
    void **args; /* Of a kernel: points to each argument. */
};

/* How a vendor does one kind of device work. An operation is a piece (split_copy.h). */
struct hgd_vendor_op {
    hipError_t (*submit)(hipStream_t stream, const struct hgd_op *op);
    /* Optional. hipErrorNotSupported if no node can hold the operation, and hipErrorNotReady if one
     * can once it has been submitted by itself. */
    hipError_t (*node_add)(const struct hgd_node_site *site, const struct hgd_vendor_node *node,
                           hipGraphNode_t *out);
    /* Optional. The node was added as the same kind. */
    hipError_t (*node_set)(hipGraphExec_t exec, hipGraphNode_t handle,
                           const struct hgd_vendor_node *node);
};

/* The calls give the driver's own codes, and are made with the device entered. */
struct hgd_vendor {
    const char *name;
    /* Addresses are reserved in aligned windows of this size, or for each mapping if it is 0. */
    uint64_t window_bytes;
    /* The limits of one call for several rows; split_copy.h keeps to them. */
    uint64_t max_pitch;
    uint32_t max_pitched_element_size;
    /* Updating a kernel node costs memory until the graph is destroyed. */
    bool leaks_on_update;
    /* Unmapping is slow, so memory stays where memory_clear has put it until memory_finish_clear.
     */
    bool keeps_scratch;
    uint64_t mapping_delay_ns;  /* As in struct hgd_backend. */
    bool launches_whole_graphs; /* A launch that fails has queued no node. */
    bool updates_cheaply;       /* See launch_batch.h and graph_cache.h. */
    bool queries_cheaply;       /* An event may stand for a signal; see queue.h. */
    /* Optional: a module with the kernels of completion_kernel.h and transfer_kernel.h, which are
     * named "complete" and "transfer". */
    const char *own_code;
    uint64_t max_stack_bytes;
    size_t max_nodes; /* In one of its graphs, or 0 for no limit. */
    /* By kind. One whose row is empty is refused, but for HGD_OP_EMPTY, which needs none. */
    const struct hgd_vendor_op *ops;

    const char *(*error_name)(hipError_t code);
    /* Optional: what a client may see for a code that HIP does not have. */
    hipError_t (*translate_error)(hipError_t code);
    /* Optional: makes the device's context, or sets it up. */
    hipError_t (*context_new)(unsigned ordinal, void **context);
    hipError_t (*enter)(const struct hgd_backend_device *dev);
    hipError_t (*enable_peer)(const struct hgd_backend_device *peer);
    /* Optional: whether importing takes the descriptor's address instead of its number. */
    bool (*imports_by_address)(void);
    /* `dev` has been entered, and is so afterwards. */
    hipError_t (*masked_stream_new)(const struct hgd_backend_device *dev,
                                    enum hgd_priority priority, const struct hgd_cu_mask *mask,
                                    hipStream_t *out);
    /* Optional: lets launches use all the shared memory that there is. */
    hipError_t (*allow_all_shared_memory)(const struct hgd_backend_device *dev,
                                          hipFunction_t function);
    /* Optional: takes the place of hipMemSetAccess. */
    hipError_t (*set_access)(const struct hgd_backend_device *dev, uint64_t address,
                             uint64_t n_bytes);
    /* Optional: waits until a new mapping works. What the memory holds may be overwritten. */
    hipError_t (*prove_mapping)(const struct hgd_backend_device *dev, uint64_t address,
                                uint64_t n_bytes);
    /* Optional: makes the driver let go of destroyed graphs. */
    void (*collect)(void);
};

extern const struct hgd_vendor *hgd_vendor;

/* What hgd_driver_configure has settled. */
extern struct hgd_driver_settings {
    bool counts_kernels;
    bool shares_hw_queues; /* Busy streams may outnumber the hardware queues. */
} hgd_driver_settings;

/* Comes before the driver starts. Unless `variable` is NULL or the operator has set it, sets it to
 * the number of hardware queues to take. `n_busy` is the device's info.n_queues. */
void hgd_driver_configure(const struct hgd_backend_options *options, const char *variable,
                          unsigned n_least, unsigned n_most, unsigned n_busy);

struct hgd_symbol {
    const char *name;
    void *slot; /* The address of a function pointer. */
};

/* Fills the slots, or gives hipErrorInsufficientDriver and names what is missing. */
hipError_t hgd_symbols_resolve(void *library, const struct hgd_symbol *symbols, size_t n_symbols,
                               struct hgd_reason *why);

/* Starts a driver whose symbols are resolved, as hgd_backend.start does. `has_hardware` says that
 * the machine shows a GPU of this vendor, so that a driver's failure is an error. */
hipError_t hgd_driver_start(const struct hgd_vendor *vendor, bool has_hardware, unsigned *n_devices,
                            struct hgd_reason *why);

/* Logs a driver's code and turns it into one that a client may see. */
hipError_t hgd_driver_failed(hipError_t code, const char *what);

/* For a failure after which the call cannot be made again, since some work is queued or lost. */
static inline hipError_t hgd_driver_final(hipError_t code)
{
    return code == hipErrorOutOfMemory ? hipErrorLaunchOutOfResources : code;
}

static inline hipError_t hgd_driver_check(hipError_t code, const char *what)
{
    return code ? hgd_driver_failed(code, what) : hipSuccess;
}
