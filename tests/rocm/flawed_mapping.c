/* The stand-in runtime's addresses and mappings. */
#include "common/util.h"
#include "tests/rocm/flawed.h"
#include "tests/rocm/traps.h"

#include <stdlib.h>
#include <unistd.h>

static struct {
    _Atomic uint64_t address, n_bytes;
} wishes[256];
static atomic_size_t n_wishes;

/* In ROCm each process has addresses of its own, while our library's are the machine's. So a wish
 * for an address is granted at once, and passed on only for what is mapped. */
hipError_t hipMemAddressReserve(void **ptr, size_t size, size_t alignment, void *addr,
                                unsigned long long flags)
{
    if (has_flaw("aborts"))
        abort();
    if (has_flaw("few addresses") && size > HGD_GIB)
        return hipErrorOutOfMemory;
    if (!addr)
        return SOUND(hipMemAddressReserve)(ptr, size, alignment, NULL, flags);
    *ptr = (char *)addr + (has_flaw("no hints") ? HGD_GIB : 0);
    size_t slot = n_wishes++ % HGD_COUNT(wishes);
    wishes[slot].address = hgd_address(*ptr);
    wishes[slot].n_bytes = size;
    return hipSuccess;
}

static bool is_wished(void *ptr)
{
    for (size_t i = 0; i < HGD_COUNT(wishes); i++)
        if (hgd_address(ptr) - wishes[i].address < wishes[i].n_bytes)
            return true;
    return false;
}

/* Another worker may have the address until its kernels have ended. */
static hipError_t take_address(void *ptr, size_t size)
{
    for (;; usleep(1000)) {
        void *given;
        hipError_t err = SOUND(hipMemAddressReserve)(&given, size, 0, ptr, 0);
        if (err || given == ptr)
            return err;
        (void)SOUND(hipMemAddressFree)(given, size);
    }
}

hipError_t hipMemMap(void *ptr, size_t size, size_t offset, hipMemGenericAllocationHandle_t handle,
                     unsigned long long flags)
{
    static atomic_uint n_maps;
    if (has_flaw("crashes in time") && ++n_maps == 100)
        abort();
    hipError_t err = is_wished(ptr) ? take_address(ptr, size) : hipSuccess;
    return err ?: SOUND(hipMemMap)(ptr, size, offset, handle, flags);
}

hipError_t hipHostGetDevicePointer(void **devPtr, void *hstPtr, unsigned flags)
{
    hipError_t err = SOUND(hipHostGetDevicePointer)(devPtr, hstPtr, flags);
    if (!err && traps->pins_in_place)
        *devPtr = hstPtr;
    return err;
}

hipError_t hipHostUnregister(void *hostPtr)
{
    hang_if_told();
    return SOUND(hipHostUnregister)(hostPtr);
}

/* The last mappings that are late. */
static struct {
    _Atomic uint64_t address, n_bytes, until_ns;
} late[64];

static bool is_late(void *ptr)
{
    for (size_t i = 0; i < HGD_COUNT(late); i++)
        if (hgd_address(ptr) - late[i].address < late[i].n_bytes && hgd_now_ns() < late[i].until_ns)
            return true;
    return false;
}

/* Whatever alarm is set goes off at once, which spares the tests its time. */
static _Noreturn void hang(void)
{
    if (alarm(0) > 0)
        ualarm(1, 0);
    for (;;)
        pause();
}

/* As in HIP 7.0 to 7.2, the size has to be that of another mapping. */
hipError_t hipMemSetAccess(void *ptr, size_t size, const hipMemAccessDesc *desc, size_t count)
{
    static size_t first_size;
    first_size = first_size ?: size;
    return size == first_size && count == 1 ? mapping_set_access(ptr, size, desc->location.id)
                                            : hipErrorInvalidValue;
}

hipError_t mapping_set_access(void *ptr, size_t size, int ordinal)
{
    static atomic_size_t n_mappings;
    if (has_flaw("mapping hangs"))
        hang();
    const hipMemAccessDesc access = { { hipMemLocationTypeDevice, ordinal },
                                      hipMemAccessFlagsProtReadWrite };
    hipError_t err = SOUND(hipMemSetAccess)(ptr, size, &access, 1);
    size_t number = ++n_mappings, slot = number % HGD_COUNT(late);
    bool is_rare_one = has_flaw("some mappings are late") && number % 10 == 0;
    late[slot].address = hgd_address(ptr);
    late[slot].n_bytes = size;
    late[slot].until_ns = is_rare_one ? UINT64_MAX : hgd_now_ns() + traps->mapping_delay_ns;
    return err;
}

/* It waits for all streams. */
hipError_t hipMemUnmap(void *ptr, size_t size)
{
    traps->n_waiting_unmaps++;
    (void)hipDeviceSynchronize();
    traps->n_waiting_unmaps--;
    return SOUND(hipMemUnmap)(ptr, size)
               ?: is_wished(ptr) ? SOUND(hipMemAddressFree)(ptr, size)
                                 : hipSuccess;
}

/* As ROCm 6 does, it crashes on an address that has been freed before. */
hipError_t hipMemAddressFree(void *devPtr, size_t size)
{
    static _Atomic(void *) freed[64];
    static atomic_size_t n_freed;
    for (size_t i = 0; i < HGD_COUNT(freed); i++)
        if (freed[i] == devPtr && !has_flaw("few addresses"))
            abort();
    freed[n_freed++ % HGD_COUNT(freed)] = devPtr;
    return is_wished(devPtr) ? hipSuccess : SOUND(hipMemAddressFree)(devPtr, size);
}

hipError_t hipMemExportToShareableHandle(void *shareableHandle,
                                         hipMemGenericAllocationHandle_t handle,
                                         hipMemAllocationHandleType handleType,
                                         unsigned long long flags)
{
    if (has_flaw("no export"))
        return hipErrorNotSupported;
    return SOUND(hipMemExportToShareableHandle)(shareableHandle, handle, handleType, flags);
}

hipError_t hipMemsetD32Async(hipDeviceptr_t dst, int value, size_t count, hipStream_t stream)
{
    return has_flaw("loses writes") || is_late(dst)
               ? hipSuccess
               : SOUND(hipMemsetD32Async)(dst, value, count, stream);
}
