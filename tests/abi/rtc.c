/* A program that makes the hiprtc call with the most arguments, or, with STAND_IN, the library that
 * should get it. */
#include <dlfcn.h>
#include <hip/hiprtc.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#ifdef STAND_IN

hiprtcResult hiprtcLinkAddData(hiprtcLinkState state, hiprtcJITInputType type, void *image,
                               size_t n_bytes, const char *name, unsigned n_options,
                               hiprtcJIT_option *options, void **values)
{
    sprintf(image, "%zu %d 3 %zu %s %u %zu %zu\n", (uintptr_t)state, (int)type, n_bytes, name,
            n_options, (uintptr_t)options, (uintptr_t)values);
    return HIPRTC_SUCCESS;
}

const char *hiprtcGetErrorString(hiprtcResult result)
{
    return result == HIPRTC_SUCCESS ? "their words" : "their complaint";
}

#else

int main(void)
{
    Dl_info place;
    if (!dladdr(dlsym(RTLD_DEFAULT, "hiprtcLinkAddData"), &place))
        return 1;
#ifndef LINKED
    if (dlopen("libhiprtc.so.6", RTLD_LAZY) || dlopen("libhiprtc.so.7", RTLD_LAZY) ||
        dlopen("libhiprtc.so", RTLD_LAZY))
        return puts("the system has libhiprtc") < 0;
#endif
    char seen[128] = "";
    hiprtcResult result = hiprtcLinkAddData((hiprtcLinkState)1, (hiprtcJITInputType)2, seen, 4, "5",
                                            6, (hiprtcJIT_option *)7, (void **)8);
    printf("bound to %s\nresult %d, %s\n%s", basename(place.dli_fname), (int)result,
           hiprtcGetErrorString(result), seen);
    return 0;
}

#endif
