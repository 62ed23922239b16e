#include "daemon/worker/worker.h"

#include "common/log.h"
#include "common/util.h"
#include "daemon/config/worker_settings.h"
#include "daemon/sandbox/sandbox.h"
#include "daemon/worker/core/dispatcher.h"
#include "daemon/worker/core/thread_pool.h"
#include "daemon/worker/core/worker_response.h"
#include "daemon/worker/device/device.h"
#include "daemon/worker/loop.h"
#include "daemon/worker/scheduler/fault.h"
#include "daemon/worker/scheduler/late_fault.h"
#include "daemon/worker/tenant/ledger.h"
#include "daemon/worker/worker_request.h"
#include "proto/death_watch.h"
#include "proto/packet.h"
#include "proto/protocol.h"

#include "daemon/worker/scheduler/overdue.h"
#include "daemon/worker/scheduler/turn.h"
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* In the order that "auto" tries them. */
static const struct hgd_backend *const backends[] = { &hgd_backend_rocm, &hgd_backend_cuda,
                                                      &hgd_backend_cpu };

static hipError_t take_settings(const char *text, struct hgd_reason *why)
{
    char cause[HGD_CAUSE_BYTES];
    return hgd_config_init(&hgd_config, cause) &&
                   hgd_worker_settings_apply(&hgd_config, text, cause)
               ? hipSuccess
               : hgd_fail(why, hipErrorInvalidValue, "%s", cause);
}

static hipError_t start_backend(const Hgd__Start *start, struct hgd_reason *why)
{
    static struct hgd_backend_options options;
    options = (struct hgd_backend_options){
        .n_cpu_devices = (unsigned)hgd_config.n_cpu_devices,
        .n_cpu_bytes = hgd_config.n_cpu_bytes == HGD_AUTO ? 0 : hgd_config.n_cpu_bytes,
        .rocm_library = hgd_config.rocm_library,
        .plain_memory = hgd_config.plain_memory,
        .knows_placing_devices = start->knows_placing_devices,
        .placing_devices = start->placing_devices,
        .spins = hgd_config.spins,
        /* A GPU holds only so many for all its workers. */
        .n_queues = start->side_by_side ? 0 : 1,
        .counts_kernels = hgd_config.kernel_timeout_ms > 0,
        .wake = hgd_loop_wake,
    };
    if (hgd_config.spins)
        hgd_dispatcher_allow_spinning();
    hgd_fault_init();
    hgd_overdue_init(hgd_config.kernel_timeout_ms * HGD_NS_PER_MS);
    hgd_turns_init(start->side_by_side);
    bool any = strcmp(hgd_backend_names[hgd_config.backend], "auto") == 0;
    hipError_t err = hipErrorNoDevice;
    unsigned n_devices = 0;
    snprintf(why->text, sizeof why->text, "there is no such back end");
    /* Only a machine without the device moves on: a GPU that fails must not turn into a CPU. */
    for (size_t i = 0; i < HGD_COUNT(backends) && err == hipErrorNoDevice; i++) {
        if (any || strcmp(hgd_backend_names[hgd_config.backend], backends[i]->name) == 0) {
            hgd_backend = backends[i];
            err = hgd_backend->start(&options, &n_devices, why);
        }
    }
    if (err)
        return err;
    hgd_late_faults_init();
    if (hgd_backend->n_concurrent_processes > 1)
        hgd_dispatcher_share_cores(hgd_ledger_spinners());
    snprintf(why->text, sizeof why->text, "the driver could not describe its devices");
    return hgd_devices_init(HGD_MIN(n_devices, HGD_MAX_DEVICES));
}

static hipError_t confine(struct hgd_reason *why)
{
    int err = hgd_backend->is_native ? hgd_sandbox_native_worker() : hgd_sandbox_gpu_worker();
    return err ? hgd_fail(why, hipErrorNotInitialized, "it cannot be sandboxed: %s", strerror(-err))
               : hipSuccess;
}

static hipError_t start_threads(struct hgd_reason *why)
{
    int err = hgd_thread_pool_init();
    return err ? hgd_fail(why, hipErrorOutOfMemory, "it cannot start a thread: %s", strerror(-err))
               : hipSuccess;
}

static Hgd__Link *describe_link(unsigned ordinal, unsigned peer, Hgd__Link *out)
{
    struct hgd_link link = { HGD_LINK_XGMI, 1, true };
    if (ordinal != peer && hgd_backend->link)
        link = hgd_backend->link(ordinal, peer);
    hgd__link__init(out);
    out->type = link.type;
    out->n_hops = link.n_hops;
    out->has_atomics = link.has_atomics;
    return out;
}

static hipError_t send_devices(void)
{
    size_t n = hgd_n_devices;
    Hgd__Device *devices = calloc(n, sizeof *devices);
    Hgd__Device **list = (Hgd__Device **)calloc(n, sizeof *list);
    uint32_t *peers = calloc(n * n, sizeof *peers);
    Hgd__Link *links = calloc(n * n, sizeof *links);
    Hgd__Link **link_list = (Hgd__Link **)calloc(n * n, sizeof *link_list);
    bool allocated = devices && list && peers && links && link_list;
    for (unsigned i = 0; i < n && allocated; i++) {
        struct hgd_device_info *info = &hgd_devices[i].info;
        Hgd__Device *device = list[i] = &devices[i];
        hgd__device__init(device);
        device->props = (ProtobufCBinaryData){ sizeof info->props, (uint8_t *)&info->props };
        device->wall_clock_khz = info->wall_clock_khz;
        device->attribute_numbers = (uint32_t *)info->attribute_numbers;
        device->attribute_values = (int32_t *)info->attribute_values;
        device->n_attribute_numbers = device->n_attribute_values = info->n_attributes;
        device->places_memory = info->places_memory;
        device->n_stack_threads = info->n_stack_threads;
        device->max_stack_bytes = info->max_stack_bytes;
        device->peers = peers + i * n;
        for (unsigned peer = 0; peer < n; peer++)
            if (peer != i && hgd_backend->reaches(i, peer))
                device->peers[device->n_peers++] = peer;
        device->links = link_list + i * n;
        for (unsigned peer = 0; peer < n; peer++)
            device->links[device->n_links++] = describe_link(i, peer, &links[i * n + peer]);
    }
    if (allocated) {
        Hgd__WorkerResponse response = HGD__WORKER_RESPONSE__INIT;
        response.backend = (char *)hgd_backend->name;
        response.is_native = hgd_backend->is_native;
        response.n_concurrent_processes = hgd_backend->n_concurrent_processes;
        response.unmap_waits = hgd_backend->unmap_waits;
        if (hgd_backend->rocm_library)
            response.rocm_library = (char *)hgd_backend->rocm_library();
        response.devices = list;
        response.n_devices = n;
        struct hgd_fds death_watch = { { hgd_death_watch_offer() }, 1 };
        hgd_worker_respond(&response, death_watch.fd[0]);
        hgd_fds_close(&death_watch);
    }
    free((void *)link_list);
    free(links);
    free(peers);
    free((void *)list);
    free(devices);
    return allocated ? hipSuccess : hipErrorOutOfMemory;
}

int hgd_worker_main(int socket)
{
    Hgd__WorkerRequest *first;
    struct hgd_fds fds = { 0 };
    hgd_fd_table_presize();
    fcntl(socket, F_SETFL, 0);
    hgd_worker_responses_init(socket);
    int failure =
        hgd_packet_receive(socket, &hgd__worker_request__descriptor, (ProtobufCMessage **)&first, &fds) ?:
        hgd_ledger_map(&fds) ?: hgd_loop_init() ?: hgd_worker_requests_listen(socket);
    hgd_fds_close(&fds);
    if (failure || first->kind_case != HGD__WORKER_REQUEST__KIND_START) {
        hgd_log("a worker could not start: %s",
                failure ? strerror(-failure) : "it was not asked to");
        return EXIT_FAILURE;
    }

    struct hgd_reason why;
    hipError_t err = take_settings(first->start->settings, &why) ?: start_backend(first->start, &why) ?: confine(&why) ?: start_threads(&why) ?: send_devices();
    hgd__worker_request__free_unpacked(first, NULL);
    if (!err)
        hgd_loop_run();

    Hgd__WorkerResponse response = HGD__WORKER_RESPONSE__INIT;
    response.error = err;
    response.reason = why.text;
    response.backend =
        hgd_backend ? (char *)hgd_backend->name : (char *)hgd_backend_names[hgd_config.backend];
    hgd_worker_respond(&response, -1);
    return EXIT_FAILURE;
}
