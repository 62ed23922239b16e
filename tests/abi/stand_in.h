/* What tells the stand-ins' answers from ours. */
#pragma once

#include <hip/hip_runtime_api.h>

#define STAND_IN_DEVICES 99
