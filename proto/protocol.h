/* The numbers that both ends of a connection rely on. docs/protocol.md explains them. */
#pragma once

#include "common/util.h"

#define HGD_PROTOCOL_VERSION 2
/* A daemon serves clients of its version whose minor version is no later than its own. */
#define HGD_PROTOCOL_MINOR 0
#define HGD_RESUME_KEY_BYTES 32
#define HGD_DEFAULT_ADDRESS "/run/hipgraphd/hipgraphd.sock"

/* Variables that drivers read, which have an effect only on the daemon. */
#define HGD_DRIVER_VARIABLES                                                                       \
    "HSA_OVERRIDE_GFX_VERSION", "HSA_XNACK", "HSA_ENABLE_SDMA", "HSA_CU_MASK",                     \
        "GPU_MAX_HW_QUEUES", "ROC_GLOBAL_CU_MASK", "GPU_DEVICE_ORDINAL"

/* The unit of device memory and of reserved addresses. */
#define HGD_GRAIN (2 * HGD_MIB)

/* Every version of ThreadSanitizer lets a program map what is below this, and none the arena. */
#define HGD_LOW_ADDRESSES_END (512 * HGD_GIB)

/* A daemon serves no more of a machine's. */
#define HGD_MAX_DEVICES 64

#define HGD_MAX_WEIGHT 10000
/* A step of priority counts as so many times the weight. */
#define HGD_PRIORITY_FACTOR 16

/* A client's handles are indices below these. */
#define HGD_MAX_STREAMS (1U << 16)
#define HGD_MAX_EVENTS (1U << 20)
#define HGD_MAX_EXECS (1U << 20)
#define HGD_MAX_MODULES (1U << 16)
#define HGD_MAX_FUNCTIONS (1U << 22)

#define HGD_MAX_COMMAND_BYTES (1U << 30)
#define HGD_HASH_BYTES 32
/* So much of each client's `variable_room` on a device costs its tenant nothing. */
#define HGD_FREE_VARIABLE_BYTES HGD_MIB
/* A graph or an update counts as its nodes, or as its length in these if that is more. */
#define HGD_BYTES_PER_NODE 1024
/* Updates of so many nodes are not refused, whatever the client's tenant has. */
#define HGD_SPARE_UPDATE_NODES 16384
/* Each way, at once. One thread cannot fill the bus. */
#define HGD_MAX_SWAP_COPIES 16
/* A copy to the device whose signal would cost as much as itself. */
#define HGD_MAX_SMALL_WRITE_BYTES (16 * HGD_KIB)
/* The reservations that a hello can ask for. */
#define HGD_MAX_WANTED 64
