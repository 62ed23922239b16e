/* Gives up what a gateway that already listens does not need: root, files, new connections and
 * processes, and signals to others. */
#pragma once

/* For all threads, and for good. Returns 0 or negative errno. */
int hgd_gateway_confine(void);
