#include "client/api/device/fault.h"

#include "client/api/entry.h"
#include "client/connection/command.h"
#include "client/connection/counter.h"
#include "client/connection/session.h"
#include "client/copy/posted_write.h"
#include "client/core/lock.h"
#include "client/event/event.h"
#include "client/event/ipc_event.h"
#include "client/module/device_printf.h"
#include "client/stream/host_step.h"
#include "client/stream/stream.h"
#include "include/hipgraph.h"

/* Gives hipErrorNotReady while anything is under way that would take lost work for complete. */
static hipError_t try_to_clear(hipError_t fault)
{
    hgd_ipc_events_fail_pending();
    hgd_host_step_cancel_calls(fault);
    if (hgd_api_has_other_callers() || hgd_host_step_is_busy())
        return hipErrorNotReady;
    hgd_posted_writes_note_loss();
    hgd_streams_skip_pending();
    hgd_events_skip_pending();
    hgd_host_steps_skip_pending();
    Hgd__Command command = HGD__COMMAND__INIT;
    command.kind_case = HGD__COMMAND__KIND_CLEAR_FAULT;
    command.clear_fault = true;
    hipError_t err = hgd_command_call(&command, &(Hgd__Reply){ 0 });
    if (!err) {
        hgd_session_note_cleared();
        hgd_counter_interrupt_mailbox_waits();
        hgd_device_printf_reset();
    }
    return err;
}

hipError_t hgd_fault_clear(void)
{
    for (;;) {
        hipError_t fault = hgd_session_refresh();
        if (!fault || !hgd_session_is_open() || hgd_host_step_is_caller())
            return fault;
        hipError_t err = try_to_clear(fault);
        if (err != hipErrorNotReady)
            return err;
        hgd_api_sleep(HGD_NS_PER_MS);
    }
}

hipError_t hipgraph_clear_error(void)
{
    hipError_t err = HGD_API_DESPITE_FAULT(hgd_fault_clear());
    if (!err)
        (void)hipGetLastError();
    return err;
}
