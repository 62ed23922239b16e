/* A back end that does nothing, and aborts if it is asked to touch what the fuzzed client lacks. */
#pragma once

#include "proto/protocol.h"

/* A grain of each. Another client has the device memory that follows. */
#define OWN_DEVICE_MEMORY UINT64_C(0x200000000000)
#define OWN_HOST_MEMORY UINT64_C(0x210000000000)
