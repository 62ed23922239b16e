/* Turns PTX into machine code with the linker of NVIDIA's driver, which does not touch a context's
 * running work. The daemon and the benchmark's peers both come here, and so run the same code. */
#pragma once

#include "common/code/image.h"

/* HGD_X stands for the toolkit's X. */
#define HGD_PTX_LINKER_CONSTANTS(X)                                                                \
    X(CU_JIT_INPUT_PTX, 1)                                                                         \
    X(CU_JIT_ERROR_LOG_BUFFER, 5)                                                                  \
    X(CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES, 6)

/* X(symbol, parameters) */
#define HGD_PTX_LINKER_CALLS(X)                                                                    \
    X(cuLinkCreate_v2, unsigned, int *, void **, void **)                                          \
    X(cuLinkAddData_v2, void *, int, void *, size_t, const char *, unsigned, int *, void **)       \
    X(cuLinkComplete, void *, void **, size_t *)                                                   \
    X(cuLinkDestroy, void *)

/* The caller finds these in the driver. */
struct hgd_ptx_linker {
#define DECLARE(name, ...) hipError_t (*(name))(__VA_ARGS__);
    HGD_PTX_LINKER_CALLS(DECLARE)
#undef DECLARE
};

/* LLVM has unrolled what is worth it. NVIDIA's compiler (13.0) would unroll those loops again, and
 * gets the count wrong for one that runs down to zero. Gives the text to hand to it, which the
 * caller frees, or NULL if memory ran out. */
char *hgd_ptx_forbid_unrolling(const char *text);

/* Needs a current context, and gives the driver's code. The caller frees `*cubin`. `log` gets the
 * linker's complaints, or is left empty. */
hipError_t hgd_ptx_link(const struct hgd_ptx_linker *linker, const struct hgd_image *ptx,
                        void **cubin, size_t *n_bytes, struct hgd_reason *log);
