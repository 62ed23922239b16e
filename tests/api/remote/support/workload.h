/* A client that makes random calls, and checks every result against a model. */
#pragma once

#include <stdbool.h>

/* A local one also uses pinned and virtual memory. */
void workload_start(unsigned seed, bool is_local);
void workload_step(void);
/* Waits for all its work, and checks all that it holds. */
void workload_check(void);
/* Has a kernel print the next number, from 0 on. Returns how many that makes. */
unsigned workload_print(void);
