/* Device, pinned and managed memory, symbols, and what a pointer says of itself. */
#include "tests/api/memory/support/kernels.h"
#include "tests/rig/gate.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static void *device_bytes(size_t n_bytes)
{
    void *memory = NULL;
    ck_hip(hipMalloc(&memory, n_bytes));
    return memory;
}

START_TEST(small_allocations_share_a_slab_and_need_no_request)
{
    char *first = device_bytes(1);
    uint64_t n_requests = rig_usage("requests");
    for (int i = 0; i < 1000; i++) {
        char *next = device_bytes(1000);
        ck_assert(next > first && hgd_address(next) % 256 == 0);
        first = next + 999;
    }
    ck_assert_uint_eq(rig_usage("requests"), n_requests);
    ck_assert_uint_eq(rig_usage("memory_bytes"), 2 * HGD_MIB);
}
END_TEST

START_TEST(freed_memory_goes_back_to_the_daemon)
{
    void *blocks[4];
    for (size_t i = 0; i < HGD_COUNT(blocks); i++)
        blocks[i] = device_bytes(48 * HGD_MIB);
    ck_assert_uint_eq(rig_usage("memory_bytes"), 192 * HGD_MIB);
    for (size_t i = 0; i < HGD_COUNT(blocks); i++)
        ck_hip(hipFree(blocks[i]));
    ck_assert_uint_eq(rig_usage("memory_bytes"), 48 * HGD_MIB);

    void *pinned = NULL;
    ck_hip(hipHostMalloc(&pinned, 100, 0));
    ck_hip(hipDeviceReset());
    ck_assert_uint_eq(rig_usage("memory_bytes") + rig_usage("host_bytes"), 0);
    ck_hip_eq(hipHostFree(pinned), hipErrorInvalidValue);
}
END_TEST

START_TEST(a_small_allocation_beside_a_large_one_takes_little)
{
    device_bytes(128 * HGD_MIB);
    device_bytes(1);
    ck_assert_uint_eq(rig_usage("memory_bytes"), 130 * HGD_MIB);
}
END_TEST

START_TEST(a_few_staged_words_pin_little)
{
    uint32_t *words = device_bytes(3 * sizeof *words);
    uint32_t seen[3];
    ck_hip(hipMemcpy(words, (uint32_t[]){ 1, 2, 3 }, sizeof seen, hipMemcpyHostToDevice));
    ck_hip(hipMemcpy(seen, words, sizeof seen, hipMemcpyDeviceToHost));
    for (uint32_t i = 0; i < 3; i++)
        ck_assert_uint_eq(seen[i], i + 1);
    ck_assert_uint_eq(rig_usage("host_bytes"), 64 * HGD_KIB);
}
END_TEST

START_TEST(wrong_allocations_and_frees_are_refused)
{
    size_t n_free = 0;
    size_t n_total = 0;
    ck_hip(hipMemGetInfo(&n_free, &n_total));
    ck_assert(n_free > 0 && n_free <= n_total);
    void *memory = &memory;
    ck_hip_eq(hipMalloc(&memory, n_total + 1), hipErrorOutOfMemory);
    ck_hip_eq(hipMalloc(&memory, SIZE_MAX), hipErrorOutOfMemory);
    ck_hip_eq(hipHostMalloc(&memory, SIZE_MAX, 0), hipErrorOutOfMemory);
    ck_hip_eq(hipMallocPitch(&memory, &n_free, SIZE_MAX / 2, 4), hipErrorOutOfMemory);
    ck_hip_eq(hipMalloc(NULL, 1), hipErrorInvalidValue);
    ck_hip(hipMalloc(&memory, 0));
    ck_assert_ptr_null(memory);

    char *bytes = device_bytes(100);
    ck_hip_eq(hipFree(bytes + 1), hipErrorInvalidValue);
    ck_hip_eq(hipFree(&n_free), hipErrorInvalidValue);
    ck_hip(hipFree(bytes));
    ck_hip_eq(hipFree(bytes), hipErrorInvalidValue);
    ck_hip_eq(hipMemcpy(&n_free, bytes, 1, hipMemcpyDefault), hipErrorInvalidValue);
    ck_hip(hipFree(NULL));
}
END_TEST

START_TEST(kernels_reach_pinned_and_managed_memory)
{
    int *pinned = NULL;
    int *managed = NULL;
    ck_hip(hipHostMalloc((void **)&pinned, sizeof *pinned, hipHostMallocMapped));
    ck_hip(hipMallocManaged((void **)&managed, sizeof *managed, hipMemAttachGlobal));
    *pinned = 1;
    *managed = 2;
    ck_assert_ptr_eq(device_view(pinned), pinned);
    add_now(pinned, 1, 10);
    add_now(managed, 1, 10);
    ck_assert(*pinned == 11 && *managed == 12);
}
END_TEST

START_TEST(forked_child_gets_a_copy_of_pinned_and_managed_memory)
{
    volatile int *values[2];
    ck_hip(hipHostMalloc((void **)&values[0], HGD_MIB, 0));
    ck_hip(hipMallocManaged((void **)&values[1], HGD_MIB, hipMemAttachGlobal));
    *values[0] = *values[1] = 1;
    int changed[2];
    ck_assert_int_eq(pipe(changed), 0);
    pid_t child = fork();
    if (child == 0) {
        int seen = read(changed[0], &(char){ 0 }, 1) == 1 ? *values[0] * 10 + *values[1] : 0;
        *values[0] = *values[1] = 100;
        _exit(seen);
    }
    add_now((int *)values[0], 1, 1);
    add_now((int *)values[1], 1, 1);
    ck_assert_int_eq(write(changed[1], "", 1), 1);
    int status = 0;
    waitpid(child, &status, 0);
    ck_assert_int_eq(status, W_EXITCODE(11, 0));
    ck_assert(*values[0] == 2 && *values[1] == 2);
}
END_TEST

START_TEST(forked_child_faults_on_pinned_memory_that_is_too_large_to_copy)
{
    volatile int *small, *large;
    ck_hip(hipHostMalloc((void **)&large, HGD_GIB + 1, 0));
    ck_hip(hipHostMalloc((void **)&small, HGD_MIB, 0));
    *small = *large = 1;
    int changed[2];
    ck_assert_int_eq(pipe(changed), 0);
    pid_t child = fork();
    if (child == 0) {
        signal(SIGSEGV, _exit);
        _exit(read(changed[0], &(char){ 0 }, 1) == 1 && *small == 1 ? *large : 0);
    }
    *small = *large = 2;
    ck_assert_int_eq(write(changed[1], "", 1), 1);
    int status = 0;
    waitpid(child, &status, 0);
    ck_assert_int_eq(status, W_EXITCODE(SIGSEGV, 0));
}
END_TEST

START_TEST(symbols_are_copied_within_their_bounds)
{
    int two[2] = { 70, 80 };
    int all[8];
    const void *symbol = table_symbol();
    ck_hip(hipMemcpyToSymbol(symbol, two, sizeof two, 24, hipMemcpyHostToDevice));
    ck_hip_eq(hipMemcpyToSymbol(symbol, two, sizeof two, 28, hipMemcpyHostToDevice),
              hipErrorInvalidValue);
    ck_hip_eq(hipMemcpyToSymbol(symbol, two, 4, 0, hipMemcpyDeviceToHost),
              hipErrorInvalidMemcpyDirection);
    ck_hip_eq(hipMemcpyToSymbol(two, two, 4, 0, hipMemcpyHostToDevice), hipErrorInvalidSymbol);

    void *address = NULL;
    size_t n_bytes = 0;
    ck_hip(hipGetSymbolAddress(&address, symbol));
    ck_hip(hipGetSymbolSize(&n_bytes, symbol));
    ck_assert_uint_eq(n_bytes, sizeof all);
    ck_hip_eq(hipFree(address), hipErrorInvalidValue);
    add_now(address, 8, 1);
    ck_hip(hipMemcpyFromSymbol(all, symbol, sizeof all, 0, hipMemcpyDeviceToHost));
    ck_assert_int_eq(memcmp(all, ((int[]){ 2, 3, 4, 5, 6, 7, 71, 81 }), sizeof all), 0);
}
END_TEST

START_TEST(pointers_say_what_they_are)
{
    rig_need_devices(2);
    ck_hip(hipSetDevice(1));
    char *device = device_bytes(1000);
    ck_hip(hipSetDevice(0));
    char *managed = NULL;
    ck_hip(hipMallocManaged((void **)&managed, 10, hipMemAttachGlobal));

    hipPointerAttribute_t found;
    ck_hip(hipPointerGetAttributes(&found, device + 999));
    ck_assert(found.type == hipMemoryTypeDevice && found.device == 1 && !found.hostPointer);
    ck_assert_ptr_eq(found.devicePointer, device + 999);
    ck_hip(hipPointerGetAttributes(&found, managed));
    ck_assert(found.type == hipMemoryTypeManaged && found.isManaged);
    ck_hip(hipPointerGetAttributes(&found, &found));
    ck_assert_int_eq(found.type, hipMemoryTypeUnregistered);

    void *base = NULL;
    size_t n_bytes = 0;
    ck_hip(hipMemGetAddressRange(&base, &n_bytes, device + 5));
    ck_assert(base == device && n_bytes == 1000);
    ck_hip_eq(hipMemGetAddressRange(&base, &n_bytes, device + 1000), hipErrorNotFound);
    int ordinal = 0;
    ck_hip(hipPointerGetAttribute(&ordinal, HIP_POINTER_ATTRIBUTE_DEVICE_ORDINAL, device));
    ck_assert_int_eq(ordinal, 1);
    ck_hip_eq(hipPointerGetAttribute(&base, HIP_POINTER_ATTRIBUTE_MEMPOOL_HANDLE, device),
              hipErrorNotSupported);
}
END_TEST

static int range_attribute(hipMemRangeAttribute attribute, const void *pointer, size_t n_bytes)
{
    int value = 0;
    ck_hip(hipMemRangeGetAttribute(&value, sizeof value, attribute, pointer, n_bytes));
    return value;
}

START_TEST(advice_is_remembered_by_page)
{
    const size_t page = (size_t)getpagesize();
    char *managed = NULL;
    ck_hip(hipMallocManaged((void **)&managed, 2 * page, hipMemAttachGlobal));
    ck_hip(hipMemAdvise(managed + page, 1, hipMemAdviseSetReadMostly, 0));
    ck_hip(hipMemAdvise(managed, 2 * page, hipMemAdviseSetAccessedBy, hipCpuDeviceId));
    ck_hip(hipMemPrefetchAsync(managed, page, 0, NULL));
    ck_hip_eq(hipMemPrefetchAsync(managed, 2 * page + 1, 0, NULL), hipErrorInvalidValue);
    ck_hip_eq(hipMemPrefetchAsync(managed, page, 99, NULL), hipErrorInvalidDevice);

    ck_assert_int_eq(range_attribute(hipMemRangeAttributeReadMostly, managed + page, page), 1);
    ck_assert_int_eq(range_attribute(hipMemRangeAttributeReadMostly, managed, 2 * page), 0);
    ck_assert_int_eq(range_attribute(hipMemRangeAttributeAccessedBy, managed, 1), hipCpuDeviceId);
    ck_assert_int_eq(range_attribute(hipMemRangeAttributeLastPrefetchLocation, managed, page), 0);
    ck_assert_int_eq(range_attribute(hipMemRangeAttributeLastPrefetchLocation, managed, page + 1),
                     hipInvalidDeviceId);

    void *device = device_bytes(page);
    ck_hip_eq(hipMemAdvise(device, page, hipMemAdviseSetReadMostly, 0), hipErrorInvalidValue);
    ck_assert_int_eq(range_attribute(hipMemRangeAttributeCoherencyMode, device, page),
                     hipMemRangeCoherencyModeCoarseGrain);
}
END_TEST

START_TEST(peers_reach_and_copy_each_others_memory)
{
    rig_need_devices(2);
    int *near = device_bytes(sizeof *near);
    ck_hip(hipSetDevice(1));
    int *far = device_bytes(sizeof *far);
    ck_hip(hipMemsetD32(far, 40, 1));
    ck_hip(hipSetDevice(0));
    ck_hip(hipMemcpyPeer(near, 0, far, 1, sizeof *far));
    int value = 0;
    ck_hip(hipMemcpyDtoH(&value, near, sizeof value));
    ck_assert_int_eq(value, 40);

    int can_access = 0;
    ck_hip(hipDeviceCanAccessPeer(&can_access, 0, 1));
    if (!can_access)
        rig_skip("the devices cannot reach each other");
    ck_hip_eq(hipDeviceDisablePeerAccess(1), hipErrorPeerAccessNotEnabled);
    ck_hip(hipDeviceEnablePeerAccess(1, 0));
    ck_hip_eq(hipDeviceEnablePeerAccess(1, 0), hipErrorPeerAccessAlreadyEnabled);
    ck_hip_eq(hipDeviceEnablePeerAccess(0, 0), hipErrorInvalidDevice);
    add_now(far, 1, 2);
    ck_hip(hipMemcpyDtoH(&value, far, sizeof value));
    ck_assert_int_eq(value, 42);
}
END_TEST

/* Holds up a blocking stream of device 1, behind which `*far` becomes 42. */
static _Atomic uint32_t *write_late_on_second_device(int **far)
{
    ck_hip(hipSetDevice(1));
    *far = device_bytes(sizeof **far);
    hipStream_t stream = new_stream(hipStreamDefault);
    _Atomic uint32_t *gate = gate_close(stream);
    ck_hip(hipMemsetD32Async(*far, 42, 1, stream));
    ck_hip(hipSetDevice(0));
    return gate;
}

static void open_gate(void *gate)
{
    gate_open(gate);
}

START_TEST(copy_of_another_devices_memory_is_ordered_with_its_null_stream)
{
    rig_need_devices(2);
    int *pinned = NULL;
    ck_hip(hipHostMalloc((void **)&pinned, sizeof *pinned, 0));
    int *far = NULL;
    _Atomic uint32_t *gate = write_late_on_second_device(&far);
    hipStream_t stream = new_stream(hipStreamNonBlocking);
    ck_hip(hipMemcpyDtoHAsync(pinned, far, sizeof *far, stream));
    hipStream_t opener = new_stream(hipStreamNonBlocking);
    ck_hip(hipMemsetAsync(device_bytes(HGD_MIB), 0, HGD_MIB, opener));
    ck_hip(hipLaunchHostFunc(opener, open_gate, (void *)gate));
    int value = 0;
    ck_hip(hipMemcpy(&value, far, sizeof value, hipMemcpyDeviceToHost));
    ck_hip(hipStreamSynchronize(stream));
    ck_assert(value == 42 && *pinned == 42);
}
END_TEST

START_TEST(peer_copy_returns_at_once_and_is_ordered_with_both_devices)
{
    rig_need_devices(2);
    int *near = device_bytes(sizeof *near);
    int *far = NULL;
    _Atomic uint32_t *far_gate = write_late_on_second_device(&far);
    _Atomic uint32_t *near_gate = gate_close(NULL);
    ck_hip(hipMemcpyPeer(near, 0, far, 1, sizeof *far));
    ck_hip(hipSetDevice(1));
    ck_hip(hipMemsetD32Async(far, 7, 1, NULL));
    gate_open(far_gate);
    for (int i = 0; i < 10; i++) {
        rig_usage("requests"); /* Time for the fill to run, if it could. */
        ck_hip_eq(hipStreamQuery(NULL), hipErrorNotReady);
    }
    gate_open(near_gate);
    int value = 0;
    ck_hip(hipMemcpyDtoH(&value, near, sizeof value));
    ck_assert_int_eq(value, 42);
}
END_TEST

START_TEST(fine_grained_and_uncached_memory_is_coherent_device_memory)
{
    const unsigned flags[] = { hipDeviceMallocFinegrained, hipDeviceMallocUncached };
    for (size_t i = 0; i < HGD_COUNT(flags); i++) {
        int *value = NULL;
        ck_hip(hipExtMallocWithFlags((void **)&value, sizeof *value, flags[i]));
        hipPointerAttribute_t found;
        ck_hip(hipPointerGetAttributes(&found, value));
        ck_assert(found.type == hipMemoryTypeDevice && found.allocationFlags == flags[i]);
        ck_assert_int_eq(range_attribute(hipMemRangeAttributeCoherencyMode, value, 1),
                         hipMemRangeCoherencyModeFineGrain);
        ck_hip(hipMemsetD32(value, 41, 1));
        add_now(value, 1, 1);
        int seen = 0;
        ck_hip(hipMemcpyDtoH(&seen, value, sizeof seen));
        ck_assert(seen == 42 && (rig_backend_is("cuda") || *value == 42));
        ck_hip(hipFree(value));
    }
}
END_TEST

START_TEST(streams_wait_for_and_write_values)
{
    const uint64_t big = UINT64_C(0x500000001);
    hipStream_t waiter = new_stream(hipStreamNonBlocking);
    hipStream_t writer = new_stream(hipStreamNonBlocking);
    uint64_t *word = device_bytes(sizeof *word);
    uint64_t *signal = NULL;
    ck_hip(hipExtMallocWithFlags((void **)&signal, sizeof *signal, hipMallocSignalMemory));
    *signal = 0;
    ck_hip(hipMemsetAsync(word, 0, sizeof *word, waiter));
    ck_hip(hipStreamSynchronize(waiter));

    ck_hip(hipStreamWaitValue64(waiter, word, big, hipStreamWaitValueGte, UINT64_MAX));
    ck_hip(hipStreamWriteValue64(waiter, signal, big + 1, 0));
    ck_hip(hipStreamWriteValue32(writer, word, UINT32_MAX, 0));
    ck_hip(hipStreamSynchronize(writer));
    ck_hip_eq(hipStreamQuery(waiter), hipErrorNotReady);
    ck_hip(hipStreamWriteValue64(writer, word, big, 0));
    ck_hip(hipStreamSynchronize(waiter));
    ck_assert_uint_eq(*signal, big + 1);

    ck_hip_eq(hipStreamWaitValue32(waiter, word, 0, 4, 0), hipErrorInvalidValue);
    ck_hip_eq(hipStreamWriteValue64(waiter, (char *)word + 4, 0, 0), hipErrorInvalidValue);
}
END_TEST

RIG_MAIN(a_few_staged_words_pin_little, small_allocations_share_a_slab_and_need_no_request,
         freed_memory_goes_back_to_the_daemon, a_small_allocation_beside_a_large_one_takes_little,
         wrong_allocations_and_frees_are_refused, kernels_reach_pinned_and_managed_memory,
         forked_child_gets_a_copy_of_pinned_and_managed_memory,
         forked_child_faults_on_pinned_memory_that_is_too_large_to_copy,
         symbols_are_copied_within_their_bounds, pointers_say_what_they_are,
         advice_is_remembered_by_page, peers_reach_and_copy_each_others_memory,
         copy_of_another_devices_memory_is_ordered_with_its_null_stream,
         peer_copy_returns_at_once_and_is_ordered_with_both_devices,
         fine_grained_and_uncached_memory_is_coherent_device_memory,
         streams_wait_for_and_write_values)
