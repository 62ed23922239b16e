/* Prints how many devices it sees: through the runtime that it was linked with, if any, and through
 * each library that is named. All of them must be one runtime, so each selects the last device and
 * prints which was selected before. */
#include <dlfcn.h>
#include <hip/hip_runtime_api.h>
#include <stdio.h>

static void report(void *library, hipError_t (*get_count)(int *))
{
    hipError_t (*get_device)(int *) = dlsym(library, "hipGetDevice");
    hipError_t (*set_device)(int) = dlsym(library, "hipSetDevice");
    int count = -1, device = -1;
    if (get_count(&count) == hipSuccess && get_device && get_device(&device) == hipSuccess)
        (void)set_device(count - 1);
    printf("devices %d, current %d\n", count, device);
}

int main(int argc, char **argv)
{
#ifdef LINKED
    report(RTLD_DEFAULT, hipGetDeviceCount);
#endif
    for (int i = 1; i < argc; i++) {
        void *library = dlopen(argv[i], RTLD_NOW);
        if (library)
            report(library, dlsym(library, "hipGetDeviceCount"));
        else
            printf("refused: %s\n", dlerror());
    }
    return 0;
}
