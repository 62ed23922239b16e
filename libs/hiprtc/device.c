#include "libs/hiprtc/device.h"

#include "common/code/image.h"
#include "include/hipgraph.h"

#include <dlfcn.h>
#include <string.h>

struct hgd_rtc_device hgd_rtc_device_find(void)
{
    struct hgd_rtc_device device = { 0 };
    int ordinal;
    hipDeviceProp_t props;
    if (hipGetDevice(&ordinal) || hipGetDeviceProperties(&props, ordinal))
        return device;
    /* The runtime may be ROCm's own. */
    __typeof__(hipgraph_device_target) *ask = dlsym(RTLD_DEFAULT, "hipgraph_device_target");
    const char *target = props.gcnArchName;
    device.is_amd = !ask || ask(&target, ordinal) || hgd_target_is_amd(target);
    memcpy(device.architecture, props.gcnArchName, sizeof device.architecture);
    return device;
}
