/* Small copies to the device that count as done before they have run. Only later work of this
 * program could tell, and all of that follows them. So a program that writes its inputs one by one,
 * and waits for each, makes no round trips. */
#pragma once

#include "graph/op.h"

#include <stdbool.h>

/* Returns false, having sent nothing, unless the operation is such a copy and all streams are
 * idle. */
bool hgd_posted_write_try(const struct hgd_op *op);

/* The program has been told that they are done, so they outlive lost work. The first comes before
 * pending work is skipped, and the second once work runs again. */
void hgd_posted_writes_note_loss(void);
hipError_t hgd_posted_writes_redo(void);
