/* What is still queued when the process exits. ROCm waits only where device code is unregistered,
 * but the rest of its work is on the device already, and short work ends there. Ours may not have
 * been read yet, so it gets a moment. */
#include "client/connection/session.h"
#include "client/core/lock.h"
#include "client/event/ipc_event.h"
#include "client/module/device_printf.h"
#include "client/remote/relay_loader.h"
#include "client/stream/host_step.h"
#include "client/stream/stream.h"
#include "common/util.h"

#define GRACE_NS (500 * HGD_NS_PER_MS)
#define POLL_NS (100 * HGD_NS_PER_US)

static bool can_progress(void)
{
    return !hgd_session_error() && !hgd_session_fault() && !hgd_host_step_is_caller();
}

/* The library is never unloaded, so this runs at exit only. */
__attribute__((destructor)) static void finish_work(void)
{
    hgd_lock();
    if (hgd_session_is_open()) {
        uint64_t until_ns = hgd_now_ns() + GRACE_NS;
        while (!hgd_streams_are_idle() && can_progress() && hgd_now_ns() < until_ns)
            hgd_sleep_unlocked(POLL_NS);
        if (!hgd_lock_is_nested()) {
            (void)hgd_device_printf_drain();
            hgd_ipc_events_fail_pending();
        }
        if (hgd_remote)
            hgd_remote->say_goodbye();
    }
    hgd_unlock();
}
