#include "daemon/supervisor/base/machine.h"

#include <string.h>

const Hgd__WorkerResponse *hgd_machine;

void hgd_machine_device_props(size_t index, hipDeviceProp_t *out)
{
    const Hgd__Device *device = hgd_machine->devices[index];
    memset(out, 0, sizeof *out);
    if (device->props.len == sizeof *out)
        memcpy(out, device->props.data, sizeof *out);
    out->name[sizeof out->name - 1] = '\0';
    out->gcnArchName[sizeof out->gcnArchName - 1] = '\0';
}

uint64_t hgd_machine_device_bytes(size_t index)
{
    hipDeviceProp_t props;
    hgd_machine_device_props(index, &props);
    return props.totalGlobalMem;
}
