/* Small copies to the device that count as done before they have run. Only later work of this
 * program could tell, and all of that follows them. So a program that writes its inputs one by one,
 * and waits for each, makes no round trips. */
#pragma once

#include "graph/op.h"

#include <stdbool.h>

/* Returns false, having sent nothing, unless the operation is such a copy and all streams are
 * idle. */
bool hgd_posted_write_try(const struct hgd_op *op);

/* Comes before pending work is skipped. The program has been told that they are done, so those that
 * are lost are sent again ahead of its next work. */
void hgd_posted_writes_note_loss(void);
