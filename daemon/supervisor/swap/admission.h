/* What may be granted while memory is swapped: only so much that every group can still come back,
 * beside those that cannot be swapped, and that the host has room for all that does not fit. */
#pragma once

#include "daemon/supervisor/swap/group.h"

/* After hgd_groups_form: NULL if the client may have that much more of the device, and else why
 * not. The reason is empty if the device is simply too small. With `is_fixed`, as if the client
 * could not be swapped. */
const char *hgd_admission_refusal(const struct hgd_client *client, uint32_t device,
                                  uint64_t n_bytes, bool is_fixed);
/* The same for memory that is swapped already, and so needs no more of the host. */
const char *hgd_admission_fit(const struct hgd_client *group, uint32_t device, uint64_t n_bytes);
/* As the first, for what needs no swapping now. It forms the groups itself, if it has to. */
const char *hgd_admission_check(const struct hgd_client *client, uint32_t device, uint64_t n_bytes,
                                bool is_fixed);
/* What has to stay free of the swap limit, since one piece goes out before another comes in. */
uint64_t hgd_admission_swap_reserve(void);

#define HGD_SWAP_IS_FULL "the host has no room to swap: see the daemon's setting swap"
