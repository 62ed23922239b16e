#include "client/device/visible_devices.h"

#include "client/connection/session.h"
#include "client/device/gpu.h"
#include "client/remote/relay_loader.h"
#include "common/code/image.h"
#include "common/log.h"
#include "common/util.h"
#include "proto/protocol.h"

#include <ctype.h>
#include <sodium.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define UUID_PREFIX "GPU-"
#define N_UUID_BYTES sizeof(((hipUUID *)NULL)->bytes)

/* AMD's UUIDs are text already, and NVIDIA's are written in hexadecimal, with dashes. As with both
 * vendors, the first few digits will do. */
static bool has_uuid(const struct hgd_gpu *gpu, const char *name, size_t length)
{
    char digits[2 * N_UUID_BYTES];
    size_t n = 0;
    for (size_t i = strlen(UUID_PREFIX); i < length; i++) {
        if (n == sizeof digits)
            return false;
        if (name[i] != '-')
            digits[n++] = name[i];
    }
    const char *uuid = gpu->props.uuid.bytes;
    char hex[sizeof digits + 1];
    sodium_bin2hex(hex, sizeof hex, (const uint8_t *)uuid, N_UUID_BYTES);
    return n > 0 && (strncasecmp(hex, digits, n) == 0 ||
                     (n <= N_UUID_BYTES && strncasecmp(uuid, digits, n) == 0));
}

/* `gpu->id` is its place in the list that the variable chooses from. */
static bool is_named(const struct hgd_gpu *gpu, const char *name, size_t length)
{
    if (strncmp(name, UUID_PREFIX, strlen(UUID_PREFIX)) == 0)
        return has_uuid(gpu, name, length);
    char *end;
    return isdigit((unsigned char)*name) && strtol(name, &end, 10) == gpu->id &&
           end == name + length;
}

static int find(const struct hgd_gpu *gpus, int n_gpus, const char *name, size_t length)
{
    for (int i = 0; i < n_gpus; i++)
        if (is_named(&gpus[i], name, length))
            return i;
    return -1;
}

/* As with both vendors, the list ends at the first entry that names no device. */
static int choose(struct hgd_gpu *gpus, int n_gpus, const char *variable)
{
    const char *list = getenv(variable);
    if (!list)
        return n_gpus;
    for (int i = 0; i < n_gpus; i++)
        gpus[i].id = i;

    static const char separators[] = ", \t";
    int n_chosen = 0;
    for (const char *name = list; *(name += strspn(name, separators));) {
        size_t length = strcspn(name, separators);
        int found = find(gpus, n_gpus, name, length);
        if (found < 0) {
            if (*name != '-') /* -1 is the usual way to ask for none. */
                hgd_log("%s=%s: \"%.*s\" is none of the %d devices, so the list ends before it",
                        variable, list, (int)length, name, n_gpus);
            break;
        }
        if (found >= n_chosen) {
            struct hgd_gpu chosen = gpus[found];
            gpus[found] = gpus[n_chosen];
            gpus[n_chosen++] = chosen;
        }
        name += length;
    }
    return n_chosen;
}

/* Moves the chosen devices to the front, and returns how many they are. */
static int apply_variables(struct hgd_gpu *gpus, int n_gpus)
{
    n_gpus = choose(gpus, n_gpus, "ROCR_VISIBLE_DEVICES");
    return choose(gpus, n_gpus,
                  getenv("HIP_VISIBLE_DEVICES") ? "HIP_VISIBLE_DEVICES" : "CUDA_VISIBLE_DEVICES");
}

/* Arrays work without textures, and programs read their limits from these. */
static void add_array_limits(hipDeviceProp_t *props)
{
    if (props->maxTexture1D > 0)
        return;
    props->maxTexture1D = props->maxTexture2D[0] = props->maxTexture2D[1] = 65536;
    props->maxTexture3D[0] = props->maxTexture3D[1] = 16384;
    props->maxTexture3D[2] = 8192;
}

/* Takes out what a device cannot do for a network client. */
static void limit_for_remote(hipDeviceProp_t *props)
{
    props->canMapHostMemory = props->canUseHostPointerForRegisteredMem = 0;
    props->managedMemory = props->concurrentManagedAccess = 0;
    props->directManagedMemAccessFromHost = props->hostNativeAtomicSupported = 0;
    props->pageableMemoryAccess = props->pageableMemoryAccessUsesHostPageTables = 0;
    props->integrated = props->isLargeBar = props->ipcEventSupported = 0;
}

/* Libraries choose their launches by these, to suit the kernels that hipgraph-cc has made for that
 * architecture. */
static hipDeviceProp_t present(hipDeviceProp_t props)
{
    if (hgd_target_is_amd(props.gcnArchName))
        return props;
    strncpy(props.gcnArchName, HGD_PORTABLE_ARCH, sizeof props.gcnArchName);
    props.major = 10;
    props.minor = 3;
    props.sharedMemPerBlock = HGD_MIN(props.sharedMemPerBlockOptin, 64 * HGD_KIB);
    return props;
}

static void warn_of_misplaced_settings(void)
{
    static const char *const names[] = { HGD_DRIVER_VARIABLES };
    for (size_t i = 0; i < HGD_COUNT(names); i++)
        if (getenv(names[i]))
            hgd_log("%s has no effect on a client: it belongs on the daemon", names[i]);
}

hipError_t hgd_visible_devices_init(void)
{
    warn_of_misplaced_settings();
    const Hgd__Welcome *welcome = hgd_session_welcome();
    struct hgd_gpu *gpus = calloc(welcome->n_devices + 1, sizeof *gpus);
    if (!gpus)
        return hipErrorOutOfMemory;
    for (uint32_t i = 0; i < welcome->n_devices; i++) {
        const Hgd__Device *device = welcome->devices[i];
        gpus[i] = (struct hgd_gpu){ .ordinal = device->ordinal,
                                    .peers = device->peers,
                                    .n_peers = device->n_peers,
                                    .links = device->links,
                                    .n_links = device->n_links,
                                    .attribute_numbers = device->attribute_numbers,
                                    .attribute_values = device->attribute_values,
                                    .n_attributes = HGD_MIN(device->n_attribute_numbers,
                                                            device->n_attribute_values),
                                    .capacity_bytes = device->capacity_bytes,
                                    .max_stack_bytes = device->max_stack_bytes,
                                    .wall_clock_khz = device->wall_clock_khz,
                                    .places_memory = device->places_memory };
        memcpy(&gpus[i].props, device->props.data, HGD_MIN(device->props.len, sizeof gpus->props));
        add_array_limits(&gpus[i].props);
        if (hgd_remote)
            limit_for_remote(&gpus[i].props);
        gpus[i].presented = present(gpus[i].props);
    }
    int n_gpus = apply_variables(gpus, (int)welcome->n_devices);
    hgd_gpus_init(gpus, n_gpus);
    return n_gpus > 0 ? hipSuccess : hipErrorNoDevice;
}
