/* The kernel language. The checks are in language.hip. */
#include "tests/rig/rig.h"

RIG_HIP_TEST(arguments_of_every_shape_arrive)
RIG_HIP_TEST(functions_that_are_not_inlined_know_their_thread)
RIG_HIP_TEST(shared_memory_and_barriers_work)
RIG_HIP_TEST(warp_functions_work)
RIG_HIP_TEST(lanes_that_diverge_come_together_again)
RIG_HIP_TEST(volatile_memory_moves_in_step)
RIG_HIP_TEST(plain_shared_memory_moves_in_step)
RIG_HIP_TEST(a_thread_can_wait_for_a_later_one)
RIG_HIP_TEST(atomics_lose_no_update)
RIG_HIP_TEST(groups_within_a_block_work)
RIG_HIP_TEST(a_cooperative_grid_synchronises)
RIG_HIP_TEST(variables_are_shared_with_the_host)
RIG_HIP_TEST(impossible_division_is_no_fault)
RIG_HIP_TEST(a_shift_takes_its_count_modulo_the_width)
RIG_HIP_TEST(loops_that_count_down_run_as_often_as_they_should)
RIG_HIP_TEST(launch_bounds_limit_the_block)
RIG_HIP_TEST(lanes_can_wait_for_each_other)
RIG_HIP_TEST(lanes_that_have_waited_move_in_step)
RIG_HIP_TEST(rows_of_a_warp_that_race_are_refused)
RIG_HIP_TEST(arrays_are_aligned_as_vectors)
RIG_HIP_TEST(conversions_to_integers_saturate)
RIG_HIP_TEST(any_one_axis_of_a_grid_may_be_long)
RIG_HIP_TEST(loops_of_one_wavefront_run_as_often_as_they_should)

RIG_MAIN(arguments_of_every_shape_arrive, functions_that_are_not_inlined_know_their_thread,
         shared_memory_and_barriers_work, warp_functions_work,
         lanes_that_diverge_come_together_again, volatile_memory_moves_in_step,
         plain_shared_memory_moves_in_step, a_thread_can_wait_for_a_later_one,
         atomics_lose_no_update, groups_within_a_block_work, a_cooperative_grid_synchronises,
         variables_are_shared_with_the_host, impossible_division_is_no_fault,
         a_shift_takes_its_count_modulo_the_width,
         loops_that_count_down_run_as_often_as_they_should, launch_bounds_limit_the_block,
         lanes_can_wait_for_each_other, lanes_that_have_waited_move_in_step,
         rows_of_a_warp_that_race_are_refused, arrays_are_aligned_as_vectors,
         conversions_to_integers_saturate, any_one_axis_of_a_grid_may_be_long,
         loops_of_one_wavefront_run_as_often_as_they_should)
