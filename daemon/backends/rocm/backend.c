/* The back end for AMD GPUs, through the HIP runtime of ROCm 6 or 7. */
#include "common/log.h"
#include "common/util.h"
#include "daemon/backends/gpu/common_entries.h"
#include "daemon/backends/rocm/cu_mask.h"
#include "daemon/backends/rocm/hostcall_server.h"
#include "daemon/backends/rocm/hsa.h"
#include "daemon/backends/rocm/library.h"
#include "daemon/backends/rocm/mapping_proof.h"
#include "daemon/backends/rocm/op.h"
#include "daemon/backends/rocm/placement_probe.h"

/* Hardware queues for each of the three priorities. With the one for cooperative launches that
 * stays under the 24 above which Instinct GPUs take turns between queues. */
#define N_QUEUES 7
/* What a program has by itself. Each runs one kernel at a time. */
#define N_DEFAULT_QUEUES 4
/* The device's own stream takes one. */
#define N_BUSY_QUEUES (N_QUEUES - 1)
#define MAJOR_VERSION_UNIT 10000000
#define HIP_MAJOR_OLDEST 6
#define HIP_MAJOR_NEWEST 7
#define VERSION_7_1 70100000

static uint64_t placing_devices; /* A bit for each. */

static const char *error_name(hipError_t code)
{
    return hgd_rocm.hipGetErrorName(code);
}

/* By default a thread that waits in ROCm spins, for as long as any client's kernel runs. */
static hipError_t prepare_device(unsigned ordinal, void **context)
{
    (void)context;
    return hgd_rocm.hipSetDevice((int)ordinal)
               ?: hgd_rocm.hipSetDeviceFlags(hipDeviceScheduleBlockingSync);
}

static hipError_t enter(const struct hgd_backend_device *dev)
{
    return hgd_rocm.hipSetDevice((int)dev->ordinal);
}

static hipError_t enable_peer(const struct hgd_backend_device *peer)
{
    return hgd_rocm.hipDeviceEnablePeerAccess((int)peer->ordinal, 0);
}

static bool imports_by_address(void)
{
    int version = 0;
    return !hgd_rocm.hipRuntimeGetVersion(&version) && version < VERSION_7_1;
}

/* The runtime keeps a destroyed graph until someone waits for a stream. The null stream has no work
 * and only masked queues block it. */
static void collect(void)
{
    (void)hgd_driver.hipStreamSynchronize(NULL);
}

/* In HIP 7.0 to 7.2, hipMemSetAccess compares the size with those of other mappings in the same
 * reservation, so it refuses most of ours. */
static hipError_t set_access(const struct hgd_backend_device *dev, uint64_t address,
                             uint64_t n_bytes)
{
    struct hgd_reason why;
    return hgd_hsa_check(&why) ? hipErrorNotSupported : hgd_hsa_set_access(dev, address, n_bytes);
}

static const struct hgd_vendor vendor = {
    .name = "ROCm",
    /* ROCm 6 crashes in hipMemAddressFree if an address has been freed and reserved again. */
    .window_bytes = 1024 * HGD_GIB,
    .max_pitch = INT32_MAX - 1,
    .max_pitched_element_size = 1,
    .leaks_on_update = true,
    .keeps_scratch = true,
    .mapping_delay_ns = HGD_MAPPING_DELAY_NS,
    .max_stack_bytes = 128 * HGD_KIB - 16, /* Every generation takes this much. */
    .max_nodes = 8192, /* It walks a graph by recursion, and a long chain overflows the stack. */
    .ops = hgd_rocm_ops,
    .error_name = error_name,
    .context_new = prepare_device,
    .enter = enter,
    .enable_peer = enable_peer,
    .imports_by_address = imports_by_address,
    .masked_stream_new = hgd_cu_mask_stream_new,
    .set_access = set_access,
    .prove_mapping = hgd_mapping_prove,
    .collect = collect,
};

static hipError_t check_version(struct hgd_reason *why)
{
    int version = 0;
    hipError_t code = hgd_rocm.hipRuntimeGetVersion(&version);
    int major = version / MAJOR_VERSION_UNIT;
    if (code || major < HIP_MAJOR_OLDEST || major > HIP_MAJOR_NEWEST)
        return hgd_fail(why, hipErrorInsufficientDriver,
                        "the HIP runtime is of version %d, and only %d and %d are known", major,
                        HIP_MAJOR_OLDEST, HIP_MAJOR_NEWEST);
    return hipSuccess;
}

static hipError_t start(const struct hgd_backend_options *options, unsigned *n_devices,
                        struct hgd_reason *why)
{
    bool is_present = hgd_rocm_has_hardware();
    if (!is_present && hgd_rocm_has_card("/sys/bus/pci/devices"))
        hgd_log("this machine has an AMD GPU, but there is no /dev/kfd to use it by: load amdgpu "
                "or give the container that device, and restart the daemon");
    void *library = NULL;
    hipError_t err = hgd_rocm_load(options->rocm_library, &library, why);
    if (err)
        return is_present || options->rocm_library ? err : hipErrorNoDevice;

    hgd_hsa_init(library);
    /* Our own library would tell us to give the variable to the daemon. */
    hgd_driver_configure(options, hgd_rocm_is_own(library) ? NULL : "GPU_MAX_HW_QUEUES",
                         N_DEFAULT_QUEUES + 1, N_QUEUES, N_BUSY_QUEUES);
    struct hgd_placement_probe probe = { 0 };
    if (!options->plain_memory && !options->knows_placing_devices)
        probe = hgd_placement_probe_begin(&vendor);
    err = hgd_driver_start(&vendor, is_present, n_devices, why) ?: check_version(why);
    placing_devices = options->knows_placing_devices
                          ? options->placing_devices
                          : hgd_placement_probe_end(probe, err ? 0 : *n_devices);
    return err;
}

/* HIP adds attributes at the ends of two ranges, and refuses the numbers that it does not have. */
static void read_new_attributes(unsigned ordinal, struct hgd_device_info *out)
{
    const uint32_t last_known[] = { hipDeviceAttributeMemoryPoolSupportedHandleTypes,
                                    hipDeviceAttributeWallClockRate };
    for (uint32_t i = 0; i < HGD_MAX_NEW_ATTRIBUTES; i++) {
        uint32_t number = last_known[i % HGD_COUNT(last_known)] + 1 + i / HGD_COUNT(last_known);
        _Alignas(void *) int answer[16] = { 0 }; /* Some older ones give more than an int. */
        if (!hgd_rocm.hipDeviceGetAttribute(answer, (hipDeviceAttribute_t)number, (int)ordinal)) {
            out->attribute_numbers[out->n_attributes] = number;
            out->attribute_values[out->n_attributes++] = answer[0];
        }
    }
}

static hipError_t describe(unsigned ordinal, struct hgd_device_info *out)
{
    *out = (struct hgd_device_info){
        .n_queues = N_BUSY_QUEUES,
        .places_memory = ordinal < HGD_ROCM_MAX_DEVICES && (placing_devices >> ordinal & 1),
    };
    int khz = 0;
    hipError_t code =
        hgd_rocm.hipGetDevicePropertiesR0600(&out->props, (int)ordinal)
            ?: hgd_rocm.hipDeviceGetAttribute(&khz, hipDeviceAttributeWallClockRate, (int)ordinal);
    out->wall_clock_khz = (uint32_t)khz;
    read_new_attributes(ordinal, out);
    hgd_gpu_info_complete(out);
    return hgd_driver_check(code, "describe a device");
}

/* ROCm fails where it knows of no link, and leaves what is set here. */
static struct hgd_link describe_link(unsigned ordinal, unsigned peer)
{
    struct hgd_link link = { 0 };
    int has_atomics = 0;
    (void)hgd_rocm.hipExtGetLinkTypeAndHopCount((int)ordinal, (int)peer, &link.type, &link.n_hops);
    (void)hgd_rocm.hipDeviceGetP2PAttribute(&has_atomics, hipDevP2PAttrNativeAtomicSupported,
                                            (int)ordinal, (int)peer);
    link.has_atomics = has_atomics;
    return link;
}

/* ROCm 6 aborts instead. From 7 on every call gives the fault, and this one does least besides. */
static hipError_t process_fault(void)
{
    int ordinal;
    return hgd_driver_check(hgd_rocm.hipGetDevice(&ordinal), "finish its work");
}

const struct hgd_backend hgd_backend_rocm = {
    .name = "rocm",
    .loads_freely = true,
    .unmap_waits = true, /* For all streams from HIP 7.14, and before that for masked ones. */
    .mapping_delay_ns = HGD_MAPPING_DELAY_NS,
    /* A graph's parallel branches have no priority, and from HIP 7.17 no stream has. */
    .ignores_priority = true,
    .n_concurrent_processes = 8,
    .time_slice_ns = 2 * HGD_NS_PER_MS,
    .start = start,
    .rocm_library = hgd_rocm_library_path,
    .describe = describe,
    .link = describe_link,
    .hostcall_server_size = hgd_rocm_hostcall_server_size,
    .hostcall_server_prepare = hgd_rocm_hostcall_server_prepare,
    .hostcall_server_abandon = hgd_rocm_hostcall_server_abandon,
    .hostcall_server_stop = hgd_rocm_hostcall_server_stop,
    .hostcall_server_free = hgd_rocm_hostcall_server_free,
    .process_fault = process_fault,
    /* An interrupt has to wake a thread of ROCm's. No card has been timed. */
    .fault_delay_ns = 2 * HGD_NS_PER_MS,
    .memory_finish_clear = hgd_gpu_memory_finish_clear,
    HGD_GPU_ENTRIES,
};
