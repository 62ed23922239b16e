/* The text by which hipgraph-cc's code objects describe themselves. PTX starts with it, and an
 * x86-64 shared object carries it in a section. Every line is a PTX comment:
 *
 *     // hipgraph manifest 3
 *     // segment N_BYTES ALIGNMENT N_CONSTANT_BYTES
 *     // variable OFFSET N_BYTES [NAME]
 *     // bytes OFFSET HEX
 *     // pointer OFFSET
 *     // kernel NAME MAX_THREADS N_ARG_BYTES OFFSET:N_BYTES OFFSET:N_BYTES ...
 *     // uses VARIABLE VARIABLE ...
 *     // addresses POINTER_SOURCE
 *     // shared N_MOVED_BYTES
 *     // one row
 *     // end
 *
 * `uses` follows a kernel whose last argument is the hidden one. Code of version 1 has no segment,
 * and the driver places its state: it says `// variables`, and perhaps then `// only prints`.
 *
 * The version also covers how the CPU back end calls x86-64 code, and how PTX is launched. NVIDIA's
 * grids are short in y and z, so a longer axis is exchanged with x. From version 3 on, a kernel
 * finds its number, or 0, in the two lowest bits of its dynamic shared memory's size.
 *
 * No shared state. */
#pragma once

#include "common/code/image.h"

#include <stdio.h>

#define HGD_MANIFEST_SECTION ".hipgraph"
/* Clang makes a __managed__ variable a pointer, and puts its first value in one with this suffix.
 */
#define HGD_MANAGED_SUFFIX ".managed"
/* No host code registers a --genco module's. In version 1, this has their names, each terminated.
 */
#define HGD_MANAGED_NAMES "__hipgraph_managed_names"

/* Fills all of the image but its format and bytes. The text may come from anyone and
 * needs no terminator; what follows its last line is not read. Gives hipErrorInvalidImage or
 * hipErrorOutOfMemory, and then leaves the image as it was. */
hipError_t hgd_manifest_read(const char *text, size_t n_bytes, struct hgd_image *image,
                             struct hgd_reason *why);
/* Describes the image's kernels and segment. The caller checks the stream for errors. */
void hgd_manifest_write(const struct hgd_image *image, FILE *to);

/* Turns a name as the host and the manifest spell it into PTX's, which cannot have a dot. */
void hgd_ptx_respell(char *name);
