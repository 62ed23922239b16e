/* What ROCm does to a worker that several programs share, through the stand-in runtime. */
#include "tests/rocm/traps.h"

#include "tests/rig/calls.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#define POOL "[tenant *]\npool = per-tenant\n"
#define SLAB_BYTES (64 * HGD_MIB)
#define PIECE_BYTES (2 * HGD_MIB)

static struct rig *start(const char *settings)
{
    traps_share();
    return RIG_START_WITH("%s", settings);
}

static hipError_t call(struct rig_client client, int64_t (*function)(int64_t), int64_t argument)
{
    return (hipError_t)rig_client_call(client, function, argument);
}

static void finish(struct rig *rig, struct rig_client other)
{
    rig_client_stop(other);
    rig_stop(rig);
}

static bool shares_worker(struct rig_client other)
{
    return rig_client_number(other.pid, "worker") == rig_client_number(getpid(), "worker");
}

static void check_keeps_a_store(void *memory)
{
    unsigned found = 0;
    ck_hip(hipMemsetD32(memory, 77, 1));
    ck_hip(hipMemcpy(&found, memory, sizeof found, hipMemcpyDeviceToHost));
    ck_assert_uint_eq(found, 77);
}

static const hipMemAllocationProp on_device = { .type = hipMemAllocationTypePinned,
                                                .location = { hipMemLocationTypeDevice, 0 } };

static hipMemGenericAllocationHandle_t new_piece(void)
{
    hipMemGenericAllocationHandle_t piece;
    ck_hip(hipMemCreate(&piece, PIECE_BYTES, &on_device, 0));
    return piece;
}

static void *new_place(void)
{
    void *place;
    ck_hip(hipMemAddressReserve(&place, PIECE_BYTES, 0, NULL, 0));
    return place;
}

static void map(void *place, hipMemGenericAllocationHandle_t piece)
{
    const hipMemAccessDesc access = { { hipMemLocationTypeDevice, 0 },
                                      hipMemAccessFlagsProtReadWrite };
    ck_hip(hipMemMap(place, PIECE_BYTES, 0, piece, 0));
    ck_hip(hipMemSetAccess(place, PIECE_BYTES, &access, 1));
}

START_TEST(new_memory_is_given_out_only_once_its_mapping_works)
{
    struct rig *rig = start("");
    void *memory;
    ck_hip((hipError_t)do_work(1));
    traps->mapping_delay_ns = 100 * HGD_NS_PER_MS;
    ck_hip(hipMalloc(&memory, SLAB_BYTES));
    check_keeps_a_store(memory);
    traps->mapping_delay_ns = 1000 * HGD_NS_PER_S;
    ck_assert_int_ne(hipMalloc(&memory, 2 * SLAB_BYTES), hipSuccess);
    rig_stop(rig);
}
END_TEST

START_TEST(work_waits_for_a_mapping_of_memory_that_holds_data)
{
    struct rig *rig = start("");
    hipMemGenericAllocationHandle_t piece = new_piece();
    traps->mapping_delay_ns = 3 * HGD_NS_PER_MS;
    for (int i = 0; i < 20; i++) {
        char *place = new_place();
        map(place, piece);
        check_keeps_a_store(place + i * sizeof(unsigned));
        ck_hip(hipMemUnmap(place, PIECE_BYTES));
    }
    rig_stop(rig);
}
END_TEST

START_TEST(a_mapping_that_hangs_means_plain_memory_and_is_tried_once)
{
    setenv("FLAW", "mapping hangs", true);
    struct rig *rig = start("[daemon]\nspare-worker = no\n");
    struct rig_client other = rig_client_start(NULL);
    ck_assert(!rig_has_placed_memory());
    ck_hip(call(other, do_work, 1));
    unsigned n_before = traps->n_processes;
    ck_hip((hipError_t)do_work(2));
    ck_assert(!shares_worker(other));
    ck_assert_uint_eq(traps->n_processes, n_before + 1);
    finish(rig, other);
}
END_TEST

static int64_t count_free_bytes(void)
{
    size_t n_free, n_total;
    ck_hip(hipMemGetInfo(&n_free, &n_total));
    return (int64_t)n_free;
}

START_TEST(memory_comes_and_goes_beside_a_neighbours_long_kernel)
{
    struct rig *rig = start(POOL "memory = 32M\n");
    struct rig_client slow = rig_client_start(NULL);
    ck_hip((hipError_t)do_work(1));
    ck_hip(call(slow, do_spin, 0));
    int64_t n_free = count_free_bytes();
    for (int i = 0; i < 12; i++) {
        hipMemGenericAllocationHandle_t piece = new_piece();
        void *place = new_place();
        map(place, piece);
        check_keeps_a_store(place);
        ck_hip(hipMemUnmap(place, PIECE_BYTES));
        ck_hip(hipMemRelease(piece));
    }
    ck_eventually(traps->n_waiting_unmaps > 0);
    ck_assert_int_eq(count_free_bytes(), n_free);
    ck_hip((hipError_t)do_work(2));
    ck_assert(shares_worker(slow));
    ck_hip(call(slow, do_finish, 0));
    finish(rig, slow);
}
END_TEST

START_TEST(memory_that_waits_to_be_unmapped_is_bounded_by_the_limit)
{
    struct rig *rig = start("[tenant *]\nmemory = 8M\n");
    hipMemGenericAllocationHandle_t piece;
    ck_hip((hipError_t)do_spin(0));
    int n_made = 0;
    for (; n_made < 20 && hipMemCreate(&piece, PIECE_BYTES, &on_device, 0) == hipSuccess; n_made++)
        ck_hip(hipMemRelease(piece));
    ck_assert_int_eq(n_made, 5);
    ck_hip((hipError_t)do_finish(0));
    new_piece();
    rig_stop(rig);
}
END_TEST

static unsigned *reused_place;

static int64_t do_use_address(int64_t unused)
{
    (void)unused;
    reused_place = new_place();
    map(reused_place, new_piece());
    check_keeps_a_store(reused_place);
    return hipSuccess;
}

static int64_t do_use_address_again(int64_t unused)
{
    (void)unused;
    unsigned found = 1;
    ck_hip(hipMemUnmap(reused_place, PIECE_BYTES));
    map(reused_place, new_piece());
    ck_hip(hipMemcpy(&found, reused_place, sizeof found, hipMemcpyDeviceToHost));
    return found;
}

static void *use_address_again(void *mover)
{
    ck_assert_int_eq(rig_client_call(*(struct rig_client *)mover, do_use_address_again, 0), 0);
    return NULL;
}

static void check_address_is_used_again(const char *settings)
{
    struct rig *rig = start(settings);
    traps->pins_in_place = true;
    struct rig_client mover = rig_client_start(NULL);
    ck_hip(call(mover, do_use_address, 0));
    ck_hip((hipError_t)do_spin(0));
    ck_assert(shares_worker(mover));
    pthread_t thread;
    ck_assert_int_eq(pthread_create(&thread, NULL, use_address_again, &mover), 0);
    ck_eventually(!shares_worker(mover));
    /* The stand-in's workers have one address space between them, so the kernel has to end. */
    ck_hip((hipError_t)do_finish(0));
    pthread_join(thread, NULL);
    finish(rig, mover);
}

START_TEST(a_client_moves_to_use_an_address_that_a_long_kernel_keeps_mapped)
{
    check_address_is_used_again("");
}
END_TEST

START_TEST(a_client_of_a_pool_moves_for_that_too)
{
    check_address_is_used_again(POOL);
}
END_TEST

START_TEST(code_loads_beside_a_neighbours_long_kernel)
{
    struct rig *rig = start(POOL);
    struct rig_client slow = rig_client_start(NULL);
    void *word;
    hipModule_t module;
    hipFunction_t function;
    ck_hip(hipMalloc(&word, sizeof(unsigned)));
    ck_hip(call(slow, do_spin, 0));
    ck_hip(hipModuleLoad(&module, rig_path("tests/bin/fault.hipfb")));
    ck_hip(hipModuleGetFunction(&function, module, "fault_increment"));
    ck_hip(hipModuleLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, NULL, (void *[]){ (void *)&word },
                                 NULL));
    ck_hip(hipDeviceSynchronize());
    ck_assert(shares_worker(slow));
    ck_hip(call(slow, do_finish, 0));
    finish(rig, slow);
}
END_TEST

static void check_fault(enum fault_habit habit, hipError_t expected)
{
    struct rig *rig = start("");
    struct rig_client offender = rig_client_start(NULL);
    ck_hip((hipError_t)do_work(1));
    ck_hip(call(offender, do_work, 2));
    traps->fault_habit = habit;
    ck_hip_eq(call(offender, do_increment, 8), expected);
    ck_hip((hipError_t)do_work(3));
    ck_hip_eq(call(offender, do_work, 4), expected);
    finish(rig, offender);
}

START_TEST(a_fault_that_fails_all_calls_is_only_its_programs)
{
    check_fault(FAULT_FAILS_CALLS, hipErrorIllegalAddress);
}
END_TEST

START_TEST(a_fault_that_aborts_is_only_its_programs)
{
    check_fault(FAULT_ABORTS, hipErrorLaunchFailure);
}
END_TEST

START_TEST(a_kernel_that_signals_despite_its_fault_has_failed)
{
    check_fault(FAULT_SIGNALS, hipErrorIllegalAddress);
}
END_TEST

START_TEST(a_fault_that_shows_late_goes_to_the_last_program_that_ran)
{
    struct rig *rig = start("");
    struct rig_client offender = rig_client_start(NULL);
    ck_hip((hipError_t)do_work(1));
    ck_hip(call(offender, do_work, 2));
    traps->fault_habit = FAULT_SIGNALS;
    traps->hides_fault = true;
    ck_hip(call(offender, do_increment, 8));
    traps->hides_fault = false;
    ck_hip((hipError_t)do_work(3));
    ck_hip_eq(call(offender, do_work, 4), hipErrorIllegalAddress);
    finish(rig, offender);
}
END_TEST

static void check_late_fault(enum fault_habit habit, hipError_t expected)
{
    struct rig *rig = start("");
    struct rig_client offender = rig_client_start(NULL);
    void *word;
    ck_hip(hipMalloc(&word, sizeof(unsigned)));
    ck_hip((hipError_t)do_increment((int64_t)hgd_address(word)));
    ck_hip(call(offender, do_work, 2));
    traps->fault_habit = habit;
    traps->fault_delay_ns = 1900 * HGD_NS_PER_US;
    (void)call(offender, do_increment, 8);
    ck_hip((hipError_t)do_increment((int64_t)hgd_address(word)));
    ck_hip((hipError_t)do_work(3));
    ck_hip_eq(call(offender, do_work, 4), expected);
    finish(rig, offender);
}

START_TEST(a_late_fault_is_not_that_of_the_program_that_comes_next)
{
    check_late_fault(FAULT_SIGNALS, hipErrorIllegalAddress);
}
END_TEST

START_TEST(a_late_abort_fails_its_program_and_no_other)
{
    check_late_fault(FAULT_SIGNALS_THEN_ABORTS, hipErrorLaunchFailure);
}
END_TEST

START_TEST(compute_is_not_left_to_masks)
{
    struct rig *rig = start("[tenant a]\nlisten = @/a\npool = p\ncompute = 50%\n"
                            "[tenant b]\nlisten = @/b\npool = p\npriority = high\n");
    struct rig_client capped = rig_client_start("a"), other = rig_client_start("b");
    ck_hip(call(capped, do_work, 1));
    ck_hip(call(other, do_work, 2));
    ck_assert_uint_eq(traps->n_masked_streams, 0);
    rig_client_stop(capped);
    finish(rig, other);
}
END_TEST

/* Returns before the kernels have run. */
static int64_t do_keep_busy(int64_t n_kernels)
{
    static void *word;
    const dim3 one = { 1, 1, 1 };
    hipError_t err = word ? hipDeviceSynchronize() : hipMalloc(&word, sizeof(unsigned));
    for (int64_t i = 0; i < n_kernels && !err; i++)
        err = hipLaunchKernel(fault_increment, one, one, (void *[]){ (void *)&word }, 0, NULL);
    return err;
}

START_TEST(busy_programs_get_workers_of_their_own)
{
    struct rig *rig = start("");
    traps->pins_in_place = true;
    struct rig_client other = rig_client_start(NULL);
    ck_hip((hipError_t)do_work(1));
    ck_hip(call(other, do_work, 2));
    ck_assert(shares_worker(other));
    ck_eventually(!call(other, do_keep_busy, 200) && !do_keep_busy(200) && !shares_worker(other));
    ck_hip((hipError_t)do_work(3));
    ck_hip(call(other, do_work, 4));
    ck_assert(!shares_worker(other));
    finish(rig, other);
}
END_TEST

START_TEST(a_call_that_never_returns_does_not_hold_the_device_for_good)
{
    struct rig *rig = start("[daemon]\nworker-timeout = 0.25\n");
    traps->pins_in_place = true;
    struct rig_client other = rig_client_start(NULL);
    void *pinned, *memory;
    ck_hip(hipMalloc(&memory, sizeof(unsigned)));
    ck_hip(hipHostMalloc(&pinned, 4 * SLAB_BYTES, 0));
    ck_hip(call(other, do_work, 1));
    traps->hangs = true;
    ck_hip(hipHostFree(pinned));
    ck_eventually(!traps->hangs);
    ck_hip(call(other, do_work, 2));
    check_keeps_a_store(memory);
    ck_assert_uint_eq(rig_usage("worker_losses"), 1);
    finish(rig, other);
}
END_TEST

RIG_UNIT_MAIN(a_call_that_never_returns_does_not_hold_the_device_for_good,
              busy_programs_get_workers_of_their_own,
              new_memory_is_given_out_only_once_its_mapping_works,
              work_waits_for_a_mapping_of_memory_that_holds_data,
              a_mapping_that_hangs_means_plain_memory_and_is_tried_once,
              memory_comes_and_goes_beside_a_neighbours_long_kernel,
              memory_that_waits_to_be_unmapped_is_bounded_by_the_limit,
              a_client_moves_to_use_an_address_that_a_long_kernel_keeps_mapped,
              a_client_of_a_pool_moves_for_that_too, code_loads_beside_a_neighbours_long_kernel,
              a_fault_that_fails_all_calls_is_only_its_programs,
              a_fault_that_aborts_is_only_its_programs,
              a_kernel_that_signals_despite_its_fault_has_failed,
              a_fault_that_shows_late_goes_to_the_last_program_that_ran,
              a_late_fault_is_not_that_of_the_program_that_comes_next,
              a_late_abort_fails_its_program_and_no_other, compute_is_not_left_to_masks)
