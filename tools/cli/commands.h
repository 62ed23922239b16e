/* The commands of `hipgraph`. Each gets the arguments after its name, which end with NULL, and
 * returns the exit status. */
#pragma once

int hgd_cmd_run(char **args);
int hgd_cmd_status(char **args);
int hgd_cmd_top(char **args);
int hgd_cmd_events(char **args);
int hgd_cmd_evict(char **args);
int hgd_cmd_suspend(char **args);
int hgd_cmd_resume(char **args);
int hgd_cmd_reload(char **args);
int hgd_cmd_trace(char **args);
int hgd_cmd_submit(char **args);
int hgd_cmd_inspect(char **args);
int hgd_cmd_credentials(char **args);
int hgd_cmd_cdi(char **args);
int hgd_cmd_doctor(char **args);
