/* Takes from a process, and all its threads, what it does not need from here on. Each returns 0 or
 * negative errno. docs/tenants.md says what that protects. */
#pragma once

/* Leaves the sockets that it listens on, and those that it accepts. */
int hgd_sandbox_gateway(void);
/* For a worker that is to run clients' native code. Leaves the descriptors that it has or is sent.
 * Of files, dlopen finds /proc/self/fd/N and what is already loaded. */
int hgd_sandbox_native_worker(void);
/* A GPU's driver needs files and calls that no one can list, so this one only loses the network,
 * new programs, and other processes. */
int hgd_sandbox_gpu_worker(void);
