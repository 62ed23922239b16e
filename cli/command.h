/* The commands of `hipgraph`. Each gets the arguments after its name, which end with NULL, and
 * returns the exit status. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

#define HGD_EXIT_USAGE 2

int hgd_run(char **args);
int hgd_status(char **args);
int hgd_doctor(char **args);

bool hgd_is_help(const char *arg);

/* The daemon's address, as clients would find it. */
const char *hgd_daemon_address(void);
/* The status of the daemon at `address`; or NULL, and why. */
json_t *hgd_status_fetch(const char *address, char why[static 256]);
void hgd_status_print_devices(const json_t *status);
/* Makes the programs that this process executes load our library as HIP's runtime. */
bool hgd_run_prepare(void);
