/* Kernels whose barriers become loops on the CPU device, in each of their forms. */
#include "tests/rig/rig.h"

RIG_HIP_TEST(a_reduction_by_halves_is_right_at_every_size)
RIG_HIP_TEST(lanes_read_before_any_writes_in_either_direction)
RIG_HIP_TEST(threads_may_end_before_later_barriers)
RIG_HIP_TEST(threads_keep_their_own_variables_and_arguments)
RIG_HIP_TEST(loops_of_unlike_lengths_lie_between_barriers)
RIG_HIP_TEST(a_tiled_product_is_right)

RIG_MAIN(a_reduction_by_halves_is_right_at_every_size,
         lanes_read_before_any_writes_in_either_direction, threads_may_end_before_later_barriers,
         threads_keep_their_own_variables_and_arguments,
         loops_of_unlike_lengths_lie_between_barriers, a_tiled_product_is_right)
