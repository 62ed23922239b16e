/* NVIDIA's machine code, where it travels with the PTX that it was made from. The PTX then ends
 * with a line for each GPU, and after its terminator come the ELF files, in that order:
 *
 *     // cubin GPU TOOLKIT N_BYTES
 *
 * A driver that cannot use any of them compiles the PTX. */
#pragma once

#include "common/code/bytes.h"

#include <stdio.h>

struct hgd_cubin {
    unsigned gpu;     /* 90 for sm_90. */
    unsigned toolkit; /* The major version of CUDA that made it. */
    struct hgd_bytes code;
};

/* The caller checks the stream for errors. */
void hgd_cubins_write(const char *ptx, const struct hgd_cubin *cubins, size_t n, FILE *to);
/* The length of PTX and whatever machine code follows it. Errors are those of hgd_image_open. */
hipError_t hgd_ptx_measure(struct hgd_bytes bytes, size_t *n_bytes, struct hgd_reason *why);
/* Gives a copy of the best code for that GPU and a driver of that major version, which the caller
 * frees. False if there is none that is whole. */
bool hgd_cubin_choose(const struct hgd_image *ptx, unsigned gpu, unsigned driver, void **code,
                      size_t *n_bytes);
