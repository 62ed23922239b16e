/* Kernels that are written for an RDNA 2 GPU. The checks are in amd_code.hip. */
#include "tests/rig/rig.h"

RIG_HIP_TEST(host_and_kernels_see_one_architecture)
RIG_HIP_TEST(byte_builtins_give_the_hardware_answers)
RIG_HIP_TEST(lanes_move_within_rows)
RIG_HIP_TEST(assembly_of_the_libraries_works)
RIG_HIP_TEST(assembly_can_clobber_memory)
RIG_HIP_TEST(static_shared_memory_holds_64_kib)
RIG_HIP_TEST(a_lane_that_is_not_there_gives_zero)
RIG_HIP_TEST(votes_count_the_lanes_that_took_any_way_there)

RIG_MAIN(host_and_kernels_see_one_architecture, byte_builtins_give_the_hardware_answers,
         lanes_move_within_rows, assembly_of_the_libraries_works, assembly_can_clobber_memory,
         static_shared_memory_holds_64_kib, a_lane_that_is_not_there_gives_zero,
         votes_count_the_lanes_that_took_any_way_there)
