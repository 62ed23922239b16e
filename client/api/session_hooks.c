#include "client/api/session_hooks.h"

#include "client/api/serialize.h"
#include "client/connection/session.h"
#include "client/device/gpu.h"
#include "client/device/visible_devices.h"
#include "client/event/ipc_event.h"
#include "client/graph/graph_memory.h"
#include "client/memory/daemon_region.h"
#include "client/memory/pool.h"
#include "client/memory/suballocator.h"
#include "client/module/device_printf.h"
#include "client/stream/deferred.h"
#include "client/stream/host_step.h"
#include "client/stream/wait.h"

static void reclaim_memory(const struct hgd_gpu *gpu)
{
    (void)hgd_point_wait_locked(hgd_stream_leader_point());
    hgd_deferred_run();
    hgd_graph_memory_trim(gpu);
    hgd_pools_trim();
    hgd_suballocator_trim();
}

static void flush_output(void)
{
    (void)hgd_device_printf_flush();
}

static hipError_t on_open(void)
{
    hgd_serialize_init();
    hgd_wait_set_hook(hgd_device_printf_drain);
    hgd_host_step_set_hook(flush_output);
    hgd_region_set_reclaim_hook(reclaim_memory);
    return hgd_visible_devices_init();
}

static void on_loss(hipError_t err)
{
    flush_output(); /* It may say why. */
    hgd_ipc_events_fail_pending();
    hgd_host_step_cancel_calls(err);
}

const struct hgd_session_hooks hgd_hooks = {
    .on_open = on_open,
    .on_loss = on_loss,
};
