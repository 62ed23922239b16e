/* The commands of `hipgraph`. Each gets the arguments after its name, which end with NULL, and
 * returns the exit status. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

#define HGD_EXIT_USAGE 2

int hgd_run(char **args);
int hgd_status(char **args);
int hgd_credentials(char **args);
int hgd_cdi(char **args);
int hgd_doctor(char **args);

bool hgd_is_help(const char *arg);

/* The daemon's address, as clients would find it. */
const char *hgd_daemon_address(void);
/* The status of the daemon at `address`; or NULL, and why. */
json_t *hgd_status_fetch(const char *address, char why[static 256]);
/* The daemon and its devices. */
void hgd_status_print_summary(const json_t *status);
/* Prints text that a user chose, padded to `width` columns, so that it cannot steer a terminal. */
void hgd_print_text(const char *text, int width);
/* Makes the programs that this process executes load our library as HIP's runtime. */
bool hgd_run_prepare(void);
/* Unsets the drivers' variables, once a daemon of our own has them, so that they draw no warning.
 */
void hgd_run_leave_settings_to_daemon(void);
