/* Making, clearing and destroying device memory takes ten times as long as mapping it, and programs
 * free a buffer only to ask for the same again. So the last one that was freed is kept for a
 * moment, unmapped, for the client that had it. It goes before anyone could find it in the way. */
#pragma once

#include "daemon/supervisor/memory/allocation.h"

/* For one that this client is about to let go of. Takes a reference, if it is worth keeping. */
void hgd_kept_allocation_offer(struct hgd_allocation *allocation, uint64_t client);
/* Whether it is what the client asks for. */
bool hgd_kept_allocation_suits(uint64_t client, const Hgd__CreateMemory *args);
/* The caller gets the reference. */
struct hgd_allocation *hgd_kept_allocation_take(void);
void hgd_kept_allocation_drop(void);
