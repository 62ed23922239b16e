/* The device library: what AMD's headers call, for the CPU and NVIDIA targets. It is compiled to
 * bitcode with the NVPTX triple for both, as programs are, so that calls to it agree with them.
 * cpu.c and nvidia.c define what is declared here and is not common to the two. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "tools/compiler/device/builtins.h"

#define WARP_SIZE 32

size_t __ockl_get_local_id(unsigned axis);
size_t __ockl_get_group_id(unsigned axis);
size_t __ockl_get_local_size(unsigned axis);
size_t __ockl_get_num_groups(unsigned axis);

/* Each byte of `picks` is the number, below 8, of a byte of the other two. */
unsigned __hipgraph_pick_bytes(unsigned high, unsigned low, unsigned picks);

/* For about a millisecond. On the CPU, the block's other threads do not run meanwhile. */
void __hipgraph_pause(void);
/* Ends the calling thread alone. Barriers no longer wait for it. */
void __hipgraph_exit(void);
_Noreturn void __hipgraph_assert_fail(const char *condition, const char *file, unsigned line,
                                      const char *function);
