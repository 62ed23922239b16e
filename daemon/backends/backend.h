/* What the worker needs from a kind of device. Arguments arrive validated, and ordering, quotas and
 * scheduling sit above this table. A back end refuses a kind of operation that it does not know,
 * with hipErrorNotSupported, and logs the cause of a failure where it knows it.
 *
 * One thread, the dispatcher, makes the calls on queues, timestamps and health, and updates and
 * launches graphs. None of those may wait for the device. Every other call can come from any
 * thread, at the same time as others, though never two at once for one object. */
#pragma once

#include "common/code/image.h"
#include "common/cu_mask.h"
#include "graph/flat.h"

/* Addresses and sizes of placed memory are multiples of this. */
#define HGD_BACKEND_GRAIN (UINT64_C(2) << 20)

/* Each back end gives these its own meaning, and casts. */
struct hgd_backend_device;
struct hgd_memory;          /* Device memory that has no address until it is mapped. */
struct hgd_module;          /* Loaded code. */
struct hgd_function;        /* A kernel. It belongs to its module. */
struct hgd_hostcall_server; /* Serves what one client's kernels ask of the host. */
struct hgd_backend_queue;   /* A vendor stream: its work runs in order, and queues overlap. */
struct hgd_graph_exec;      /* An instantiated vendor graph. */
struct hgd_timestamp;       /* The device's time at some point of a queue. */

/* The outer two are for tenants, and the inner three for other tenants' streams. */
enum hgd_priority {
    HGD_PRIORITY_LOWEST,
    HGD_PRIORITY_LOW,
    HGD_PRIORITY_NORMAL,
    HGD_PRIORITY_HIGH,
    HGD_PRIORITY_HIGHEST,
    HGD_PRIORITY_COUNT
};

struct hgd_backend_options {
    unsigned n_cpu_devices;
    uint64_t n_cpu_bytes;     /* Of each, or 0 for a part of the machine's. */
    const char *rocm_library; /* NULL for the usual places. */
    bool plain_memory;        /* Report places_memory as false, whatever the device can do. */
    /* Whether an earlier worker has found out which devices place memory, and a bit for each. */
    bool knows_placing_devices;
    uint64_t placing_devices;
    bool spins; /* Threads may spin briefly before they sleep. */
    /* The most hardware queues worth taking; 0 for the back end's most. It never takes fewer than a
     * program has by itself, whose kernels may count on running side by side. */
    unsigned n_queues;
    bool counts_kernels; /* kernels_ended works, at some cost in speed. */
    /* Callable from any thread, and cheap while the dispatcher is awake. */
    void (*wake)(void);
};

#define HGD_MAX_NEW_ATTRIBUTES 64

struct hgd_device_info {
    hipDeviceProp_t props; /* gcnArchName is the target. */
    uint32_t wall_clock_khz;
    uint32_t n_queues;  /* How many queues may be busy at once, whatever options->n_queues. */
    bool places_memory; /* The memory_* calls work; otherwise only plain_* do. */
    /* Each byte of set_stack takes device memory for this many threads; and the most it accepts. */
    uint64_t n_stack_threads, max_stack_bytes;
    /* What the driver answers for the hipDeviceAttribute_t that are newer than HIP 6.4. */
    uint32_t attribute_numbers[HGD_MAX_NEW_ATTRIBUTES];
    int32_t attribute_values[HGD_MAX_NEW_ATTRIBUTES];
    size_t n_attributes;
};

/* Some of a device's compute units. Queues and graphs that are made on `device` keep to them. */
struct hgd_backend_partition {
    uint32_t n_units;
    struct hgd_backend_device *device;
};

/* HSA's numbers, which HIP passes on. */
enum hgd_link_type {
    HGD_LINK_PCIE = 2,
    HGD_LINK_XGMI = 4, /* Or any other direct link, such as NVLink. */
};

struct hgd_link {
    uint32_t type, n_hops;
    bool has_atomics;
};

struct hgd_function_info {
    uint32_t max_threads;
    uint32_t n_registers;
    uint32_t n_static_shared_bytes, max_dynamic_shared_bytes;
    uint32_t n_local_bytes, n_constant_bytes;
};

struct hgd_backend {
    const char *name;
    /* It calls options->wake after each signal takes effect and after a fault, and `health` is a
     * load. Otherwise the worker polls. */
    bool wakes;
    /* The calls marked "stalls" wait for all running kernels and freeze launches meanwhile, so the
     * worker makes them when the device is idle. */
    bool stalls;
    bool loads_freely; /* module_load does not stall, though the others do. */
    /* memory_unmap and memory_finish_clear wait for the work that is on the device, whoever's it
     * is. They hold up no launch. */
    bool unmap_waits;
    /* A mapping may not work until this long after memory_map or memory_share has returned, but for
     * the first of memory from memory_create. */
    uint64_t mapping_delay_ns;
    /* Work on a queue of a higher priority may not go first. */
    bool ignores_priority;
    /* The device runs one process's work at a time. */
    bool takes_turns;
    /* Kernels are native code that runs in this process. */
    bool is_native;
    /* The device runs this many processes' work at once, and beyond that gives each this long. */
    unsigned n_concurrent_processes;
    uint64_t time_slice_ns;

    /* Loads the driver. hipErrorNoDevice means that the machine has no such device; any other
     * error, that it has one which cannot be used. `options` outlives the back end. */
    hipError_t (*start)(const struct hgd_backend_options *options, unsigned *n_devices,
                        struct hgd_reason *why);
    /* Only ROCm's: the file that `start` has loaded. */
    const char *(*rocm_library)(void);
    /* These three leave no context behind. */
    hipError_t (*describe)(unsigned ordinal, struct hgd_device_info *out);
    bool (*reaches)(unsigned ordinal, unsigned peer);
    /* Optional: without it, all devices are one hop apart, with atomics. */
    struct hgd_link (*link)(unsigned ordinal, unsigned peer);
    /* A device stays open until the process ends. */
    hipError_t (*open)(unsigned ordinal, struct hgd_backend_device **out);
    hipError_t (*free_bytes)(struct hgd_backend_device *dev, uint64_t *out);
    /* Raises or lowers the stack that each of a kernel's threads gets. It stalls, and nothing is
     * running. A failure leaves the stack as it was. */
    hipError_t (*set_stack)(struct hgd_backend_device *dev, uint64_t n_thread_bytes);
    /* Optional: sets about `n_units` aside for each partition but the last, which gets the rest,
     * and fills in what each got. The device has no queues yet. */
    hipError_t (*partition)(struct hgd_backend_device *dev,
                            struct hgd_backend_partition *partitions, size_t n);

    /* Placed memory. It is zeroed by the time its first mapping is made. The caller owns `*fd`,
     * which keeps the memory alive if this process dies. One memory may be mapped many times. */
    hipError_t (*memory_create)(struct hgd_backend_device *dev, uint64_t n_bytes,
                                struct hgd_memory **out, int *fd);
    /* Optional: zeroes new memory that is not mapped at once, as an import would keep it. */
    hipError_t (*memory_clear)(struct hgd_backend_device *dev, struct hgd_memory *memory,
                               uint64_t n_bytes);
    /* Optional: undoes the mapping that memory_clear has left, if any. It comes before
     * memory_destroy. */
    void (*memory_finish_clear)(struct hgd_backend_device *dev, struct hgd_memory *memory);
    /* Takes over, as it is, memory that another process made. Borrows `fd`. */
    hipError_t (*memory_import)(struct hgd_backend_device *dev, int fd, uint64_t n_bytes,
                                struct hgd_memory **out);
    void (*memory_destroy)(struct hgd_backend_device *dev, struct hgd_memory *memory);
    hipError_t (*memory_map)(struct hgd_backend_device *dev, struct hgd_memory *memory,
                             uint64_t address, uint64_t n_bytes);
    void (*memory_unmap)(struct hgd_backend_device *dev, uint64_t address, uint64_t n_bytes);
    /* Opens another device's mapping to `peer`, which reaches that device. Optional. Plain memory
     * is open to all open peers from the start. */
    hipError_t (*memory_share)(struct hgd_backend_device *peer, uint64_t address, uint64_t n_bytes);

    /* These two copy placed memory, which nothing is using, to and from a file of its size that
     * started as zeros. The first borrows the memory's descriptor. The second makes the memory. */
    hipError_t (*memory_save)(struct hgd_backend_device *dev, int fd, uint64_t n_bytes, int file);
    hipError_t (*memory_load)(struct hgd_backend_device *dev, int file, uint64_t n_bytes, int *fd);

    /* Plain memory: zeroed, at an address of the driver's choice. Freeing stalls. */
    hipError_t (*plain_alloc)(struct hgd_backend_device *dev, uint64_t n_bytes, uint64_t *address);
    void (*plain_free)(struct hgd_backend_device *dev, uint64_t address, uint64_t n_bytes);

    /* Opens a shared mapping of the worker's to every device. Kernels and copies reach it at
     * `*address`, which is `host` unless the driver insists. Unregistering stalls. */
    hipError_t (*host_register)(struct hgd_backend_device *dev, void *host, uint64_t n_bytes,
                                bool is_writable, uint64_t *address);
    void (*host_unregister)(struct hgd_backend_device *dev, void *host);

    /* Optional: the slow half of loading, which disturbs no other work. The caller frees `*binary`,
     * an ELF file, once no module is loaded from it. */
    hipError_t (*compile)(struct hgd_backend_device *dev, const struct hgd_image *image,
                          void **binary, size_t *n_bytes, struct hgd_reason *why);
    /* Each load has device variables of its own. `image` and `binary` (NULL without `compile`)
     * outlive the module. Loading and unloading stall. */
    hipError_t (*module_load)(struct hgd_backend_device *dev, const struct hgd_image *image,
                              const void *binary, struct hgd_module **out, struct hgd_reason *why);
    void (*module_unload)(struct hgd_backend_device *dev, struct hgd_module *module);
    /* `kernel` is one of the image's. Asking again gives the same function. */
    hipError_t (*function_get)(struct hgd_backend_device *dev, struct hgd_module *module,
                               const struct hgd_kernel_info *kernel, struct hgd_function **out,
                               struct hgd_function_info *info);
    /* hipErrorNotFound if there is no such variable. */
    hipError_t (*variable_get)(struct hgd_backend_device *dev, struct hgd_module *module,
                               const char *name, uint64_t *address, uint64_t *n_bytes);
    /* How many such blocks one multiprocessor holds at once. */
    hipError_t (*occupancy)(struct hgd_backend_device *dev, struct hgd_function *function,
                            uint32_t n_threads, uint32_t n_shared_bytes, uint32_t *n_blocks);

    /* Optional, for kernels that take host buffers; the dispatcher calls these.
     * `hostcall_server_prepare` readies
     * `*server` for a kernel, and makes it if it is NULL. That takes hostcall_server_size bytes of
     * the client's pinned memory, which is at `host` here and starts with the ring that gets the
     * output (common/printf_ring.h). All of a kernel's output is there before its end is signalled.
     */
    uint64_t (*hostcall_server_size)(const hipDeviceProp_t *props);
    hipError_t (*hostcall_server_prepare)(struct hgd_backend_device *dev,
                                          const hipDeviceProp_t *props,
                                          const struct hgd_kernel_info *kernel, void *host,
                                          uint64_t address, struct hgd_hostcall_server **server,
                                          struct hgd_reason *why);
    /* Its client has gone, so kernels no longer wait for their output to be read. */
    void (*hostcall_server_abandon)(struct hgd_hostcall_server *server);
    /* None of its kernels is running. After either, another worker may take the memory over. */
    void (*hostcall_server_stop)(struct hgd_hostcall_server *server);
    void (*hostcall_server_free)(struct hgd_hostcall_server *server);

    /* Optional, but needed for BLAS operations: loads their library, or says what is missing. */
    hipError_t (*blas_load)(struct hgd_reason *why);
    /* Optional. Submitting a BLAS operation that is cold, or building a graph with it, might stall.
     * Warming it stalls instead, and runs nothing. It may come without blas_load. Its failure
     * matters only if it is for lack of memory. */
    bool (*blas_is_cold)(unsigned ordinal, const struct hgd_op *op);
    hipError_t (*blas_warm)(struct hgd_backend_device *dev, const struct hgd_op *op);

    /* A queue lasts as long as its device. */
    hipError_t (*queue_new)(struct hgd_backend_device *dev, enum hgd_priority priority,
                            struct hgd_backend_queue **out);
    /* Optional: one whose kernels keep to those units, or as near as the device allows. `dev` is no
     * partition. */
    hipError_t (*masked_queue_new)(struct hgd_backend_device *dev, enum hgd_priority priority,
                                   const struct hgd_cu_mask *mask, struct hgd_backend_queue **out);
    /* Queues device work. `op` is borrowed for the call only. It may not start before the next
     * signal. After hipErrorOutOfMemory, here for a kernel or from graph_exec_launch, none of the
     * work is queued, and all earlier work is. */
    hipError_t (*submit)(struct hgd_backend_queue *queue, const struct hgd_op *op);
    /* Queues a signal: once the work before it has ended and its writes are visible to the host and
     * to other queues, `progress` gives `value`. Progress starts at 0. Reading it is a load,
     * or a question to the driver where there are fewer hardware queues than info.n_queues. One
     * reading may not show all the signals that have taken effect. */
    hipError_t (*signal)(struct hgd_backend_queue *queue, uint32_t value);
    /* Optional: a signal that more work follows at once. Reading its progress may cost more. */
    hipError_t (*signal_midway)(struct hgd_backend_queue *queue, uint32_t value);
    uint32_t (*progress)(struct hgd_backend_queue *queue);
    /* With options->counts_kernels, a number that changes whenever a kernel, copy or fill ahead of
     * a signal ends, inside a graph too. Only its changes mean anything. It costs as `progress`. */
    uint64_t (*kernels_ended)(struct hgd_backend_queue *queue);
    /* hipSuccess, or the fault that has ended all work on the queue's device. */
    hipError_t (*health)(struct hgd_backend_queue *queue);
    /* Optional, and cheap. For a driver whose fault is the whole process's: hipSuccess, or that
     * fault. There the kernel that caused it may signal its end all the same, even before the fault
     * shows, and other work may run on until the process has exited. */
    hipError_t (*process_fault)(void);
    uint64_t fault_delay_ns; /* How long after that signal it may show. */
    /* Queues a reading of the clock. After a later signal has taken effect, timestamp_take frees it
     * and gives nanoseconds on CLOCK_MONOTONIC, so that two processes' readings can be compared. */
    hipError_t (*timestamp)(struct hgd_backend_queue *queue, struct hgd_timestamp **out);
    uint64_t (*timestamp_take)(struct hgd_backend_queue *queue, struct hgd_timestamp *timestamp);

    /* `graph` holds only device work, and at least one node. It is borrowed for the call only. */
    hipError_t (*graph_exec_new)(struct hgd_backend_device *dev, const struct hgd_flat *graph,
                                 struct hgd_graph_exec **out);
    /* No launch of it is running. */
    void (*graph_exec_free)(struct hgd_backend_device *dev, struct hgd_graph_exec *exec);
    /* Changes a node for later launches; those already queued are not affected. Any error, such as
     * for another kind of operation, makes the worker build a new graph instead. */
    hipError_t (*graph_exec_update)(struct hgd_backend_device *dev, struct hgd_graph_exec *exec,
                                    uint32_t node, const struct hgd_op *op);
    /* A launch is queued behind the graph's last one, or after that has ended. */
    hipError_t (*graph_exec_launch)(struct hgd_backend_queue *queue, struct hgd_graph_exec *exec);
};

extern const struct hgd_backend hgd_backend_rocm;
extern const struct hgd_backend hgd_backend_cuda;
extern const struct hgd_backend hgd_backend_cpu;
