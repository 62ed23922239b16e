/* One code object, and what it says about itself.
 *
 * A device's target is its gcnArchName: an AMD target id ("gfx942:sramecc+:xnack-"), "sm_90" or
 * "x86-64". A code object describes itself: AMD's by its metadata note, hipgraph-cc's PTX and
 * x86-64 code by a manifest (common/code/manifest.h). */
#pragma once

#include "common/reason.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define HGD_MAX_ARG_BYTES 32764
#define HGD_MIN_SEGMENT_ALIGNMENT 256
#define HGD_MAX_SEGMENT_ALIGNMENT (2U << 20)
#define HGD_CPU_TARGET "x86-64"
/* The AMD architecture that the CPU and NVIDIA devices present to programs and their builds. */
#define HGD_PORTABLE_ARCH "gfx1030"
/* For containers that a program passes as a bare pointer: their headers give their length. */
#define HGD_LENGTH_UNKNOWN SIZE_MAX

enum hgd_image_format {
    HGD_IMAGE_AMDGPU,
    HGD_IMAGE_PTX,
    HGD_IMAGE_X86_64,
};

struct hgd_arg {
    uint32_t offset, n_bytes;
};

/* Where a kernel may get the addresses that it uses. Each includes those before it. */
enum hgd_pointer_source {
    HGD_POINTERS_UNKNOWN, /* The code does not say. */
    HGD_POINTERS_GIVEN,   /* Its arguments, and the variables that it names. */
    HGD_POINTERS_LOADED,
    HGD_POINTERS_COMPUTED, /* From integers. */
};

/* The buffers through which AMD's code reaches the host, whose addresses are hidden arguments. */
enum hgd_host_buffer {
    HGD_HOST_BUFFER_CALLS,  /* For hostcalls: printf, assert and malloc. */
    HGD_HOST_BUFFER_PRINTF, /* For -mprintf-kind=buffered. */
    HGD_HOST_BUFFER_COUNT
};

struct hgd_kernel_info {
    char *name;
    struct hgd_arg *args; /* The explicit ones; each lies within n_arg_bytes. */
    uint32_t n_args;
    uint32_t n_arg_bytes;
    uint32_t max_threads; /* From __launch_bounds__; 0 if the code sets none. */
    /* NVIDIA only: its static shared memory, where each launch has to add that to the dynamic. */
    uint32_t n_moved_shared_bytes;
    /* Not AMD's: no two lanes of a warp may have one threadIdx.x (docs/compiler.md). */
    bool needs_one_row;
    bool exchanges_axes; /* Not AMD's: its y or z may be as long as x (common/code/manifest.h). */
    bool uses_heap;      /* AMD only: it calls malloc, on a heap that the driver places. */
    /* AMD only, in the order of their arguments. */
    enum hgd_host_buffer host_buffers[HGD_HOST_BUFFER_COUNT];
    uint32_t n_host_buffers;
    enum hgd_pointer_source pointer_source;
    /* args[n_args] is a hidden argument, the address of the data segment. */
    bool takes_segment;
    uint32_t *variables; /* The segment's variables that it may use, by their indices. */
    size_t n_variables;
};

struct hgd_variable_info {
    uint64_t offset, n_bytes;
    char *name; /* NULL if the host cannot name it. */
};

struct hgd_initial_bytes {
    uint64_t offset;
    size_t n_bytes;
    uint8_t *bytes;
};

/* The data segment: all the state of hipgraph-cc's code, which each client keeps in its own device
 * memory. The targets of one container agree on it. Each list ascends, and lies within it. */
struct hgd_segment_info {
    uint64_t n_bytes; /* 0 if the code has none. */
    uint64_t alignment;
    /* It starts with what never changes: constants and functions whose addresses are taken. */
    uint64_t n_constant_bytes;
    struct hgd_variable_info *variables;
    size_t n_variables;
    const struct hgd_variable_info **named; /* Those with a name, sorted by it. */
    size_t n_named;
    struct hgd_initial_bytes *initial; /* The rest starts as zeros. */
    size_t n_initial;
    uint64_t *pointers; /* The segment's address is to be added to the eight bytes at each. */
    size_t n_pointers;
};

/* A symbol that holds the initial value of one of AMD's __managed__ variables. */
struct hgd_managed_symbol {
    char *variable;
    size_t suffix_offset; /* Where in the image's bytes its name has HGD_MANAGED_SUFFIX. */
};

/* A change to an image's bytes. */
struct hgd_image_edit {
    size_t offset, n_bytes;
    uint8_t bytes[24];
};

/* A format that code built with -mprintf-kind=buffered names by its hash. */
struct hgd_printf_format {
    uint64_t hash;
    char *text;
};

struct hgd_image {
    enum hgd_image_format format;
    uint8_t *bytes; /* A private copy of the code object, followed by one zero byte. */
    size_t n_bytes;
    struct hgd_kernel_info *kernels; /* Sorted by name. */
    size_t n_kernels;
    struct hgd_segment_info segment;
    /* It has state that the driver places, so two clients cannot share one loaded copy. */
    bool has_variables;
    /* AMD only: the names of the variables that the host can name. They point into `bytes`. */
    const char **variable_names;
    size_t n_variable_names;
    bool hides_variables;               /* The driver may place some that are not among those. */
    struct hgd_managed_symbol *managed; /* From each symbol table, so a variable may be repeated. */
    size_t n_managed;
    struct hgd_image_edit *edits; /* What hgd_amdgpu_claim_host_buffers has yet to do. */
    size_t n_edits;
    struct hgd_printf_format *formats;
    size_t n_formats;
};

/* Its code is AMD's own, whose variables and heap ROCm places. */
bool hgd_target_is_amd(const char *target);

void hgd_image_fini(struct hgd_image *image);
void hgd_image_free(struct hgd_image *image);
/* NULL if there is no such kernel. */
const struct hgd_kernel_info *hgd_image_kernel(const struct hgd_image *image, const char *name);
bool hgd_kernel_takes(const struct hgd_kernel_info *kernel, enum hgd_host_buffer buffer);
/* Makes `named`. False if memory ran out. */
bool hgd_segment_index_names(struct hgd_segment_info *segment);
/* A variable of the data segment, or NULL. */
const struct hgd_variable_info *hgd_image_variable(const struct hgd_image *image, const char *name);
