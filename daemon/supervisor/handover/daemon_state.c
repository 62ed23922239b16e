#include "daemon/supervisor/handover/daemon_state.h"

#include "daemon/supervisor/base/machine.h"
#include "daemon/supervisor/state/state.h"
#include "daemon/supervisor/worker/worker_process.h"

#include <string.h>

void hgd_daemon_state_save(void)
{
    Hgd__DaemonState state = HGD__DAEMON_STATE__INIT;
    state.generation = hgd_generation;
    state.backend = hgd_machine->backend;
    state.devices = hgd_machine->devices;
    state.n_devices = hgd_machine->n_devices;
    state.arena_address = hgd_config.arena.address;
    state.arena_bytes = hgd_config.arena.n_bytes;
    state.n_workers_lost = hgd_n_workers_lost;
    hgd_state_put(HGD_STATE_KEY(DAEMON, 0, 0), &state.base, NULL);
}

static bool is_same_device(const Hgd__Device *former, size_t index)
{
    hipDeviceProp_t own, other;
    hgd_machine_device_props(index, &own);
    if (former->props.len != sizeof other)
        return false;
    memcpy(&other, former->props.data, sizeof other);
    return own.totalGlobalMem == other.totalGlobalMem && own.pciDomainID == other.pciDomainID &&
           own.pciBusID == other.pciBusID && own.pciDeviceID == other.pciDeviceID &&
           strncmp(own.gcnArchName, other.gcnArchName, sizeof own.gcnArchName) == 0;
}

const char *hgd_daemon_state_compare(const Hgd__DaemonState *former)
{
    if (strcmp(former->backend, hgd_machine->backend) != 0)
        return "backend";
    if (former->arena_address != hgd_config.arena.address ||
        former->arena_bytes != hgd_config.arena.n_bytes)
        return "arena";
    if (former->n_devices != hgd_machine->n_devices)
        return hgd_machine->is_native ? "cpu-devices" : "the GPUs";
    for (size_t i = 0; i < former->n_devices; i++) {
        if (!is_same_device(former->devices[i], i))
            return hgd_machine->is_native ? "cpu-memory" : "the GPUs";
        if (former->devices[i]->places_memory != hgd_machine->devices[i]->places_memory)
            return "plain-memory";
    }
    return NULL;
}
