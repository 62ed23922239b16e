/* An input is a row of frames, each a byte of type, a byte of length and the body. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* A valid one, with every kind of command and operation. */
const uint8_t *seed_get(size_t *n_bytes);
