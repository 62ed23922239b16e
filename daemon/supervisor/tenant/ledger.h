/* The supervisor's side of proto/ledger.h: it makes the shared memory and writes the policies. */
#pragma once

#include "daemon/config/config.h"
#include "proto/packet.h"

/* For each worker: the policies, which cannot be written through it, and the ledger's slots. */
extern struct hgd_fds hgd_ledger_fds;

/* These return 0 or negative errno. The second takes the last daemon's. */
int hgd_ledger_create(void);
int hgd_ledger_adopt(const struct hgd_fds *fds);
void hgd_ledger_publish_policy(uint32_t tenant_row, const struct hgd_policy *policy);
