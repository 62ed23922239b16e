/* Moves clients out of former daemons' workers, each at an idle moment and to a worker that is
 * ready. */
#pragma once

/* It goes on for as long as any is left there. */
void hgd_upgrade_start(void);
