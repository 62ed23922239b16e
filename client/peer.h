/* Peer access. The worker opens memory to every device that can reach it, so enabling it only
 * keeps HIP's books. */
#pragma once

#include "client/device.h"

void hgd_peers_reset(const struct hgd_gpu *gpu);
