#include "common/code/manifest.h"

#include "common/util.h"

#include <ctype.h>
#include <inttypes.h>
#include <sodium.h>
#include <stdlib.h>
#include <string.h>

#define VERSION 3
#define OPENING "// hipgraph manifest "
#define VARIABLES "// variables\n"
#define ONLY_PRINTS "// only prints\n"
#define SEGMENT "// segment "
#define VARIABLE "// variable "
#define BYTES "// bytes "
#define POINTER "// pointer "
#define KERNEL "// kernel "
#define USES "// uses"
#define ADDRESSES "// addresses "
#define ONE_ROW "// one row\n"
#define SHARED "// shared "
#define CLOSING "// end\n"

#define MAX_SEGMENT_BYTES (UINT64_C(1) << 47)

struct reader {
    const char *at, *end;
    struct hgd_image found;
    size_t kernel_capacity;
};

static bool take(struct reader *reader, const char *word)
{
    size_t n = strlen(word);
    if ((size_t)(reader->end - reader->at) < n || memcmp(reader->at, word, n) != 0)
        return false;
    reader->at += n;
    return true;
}

static bool take_size(struct reader *reader, uint64_t limit, uint64_t *out)
{
    const char *start = reader->at;
    uint64_t value = 0;
    while (reader->at < reader->end && isdigit((unsigned char)*reader->at) && value <= limit)
        value = value * 10 + (uint64_t)(*reader->at++ - '0');
    *out = value;
    return reader->at > start && value <= limit;
}

static bool take_number(struct reader *reader, uint32_t limit, uint32_t *out)
{
    uint64_t value;
    bool is_there = take_size(reader, limit, &value);
    *out = (uint32_t)value;
    return is_there;
}

/* Gives its length. */
static size_t skip_word(struct reader *reader)
{
    const char *start = reader->at;
    while (reader->at < reader->end && (unsigned char)*reader->at > ' ')
        reader->at++;
    return (size_t)(reader->at - start);
}

static hipError_t take_name(struct reader *reader, char **out)
{
    const char *name = reader->at;
    *out = strndup(name, skip_word(reader));
    return !*out ? hipErrorOutOfMemory : **out ? hipSuccess : hipErrorInvalidImage;
}

static hipError_t take_line_end(struct reader *reader)
{
    return take(reader, "\n") ? hipSuccess : hipErrorInvalidImage;
}

/* An offset in the segment, not below `least`. */
static bool take_offset(struct reader *reader, uint64_t least, uint64_t *out)
{
    return take_size(reader, reader->found.segment.n_bytes, out) && *out >= least;
}

static hipError_t take_variables(struct reader *reader, struct hgd_segment_info *segment)
{
    size_t capacity = 0;
    hipError_t err = hipSuccess;
    for (uint64_t end = segment->n_constant_bytes; !err && take(reader, VARIABLE);) {
        if (!HGD_RESERVE(segment->variables, capacity, segment->n_variables + 1))
            return hipErrorOutOfMemory;
        struct hgd_variable_info *variable = &segment->variables[segment->n_variables++];
        if (!take_offset(reader, end, &variable->offset) || !take(reader, " ") ||
            !take_size(reader, segment->n_bytes - variable->offset, &variable->n_bytes))
            return hipErrorInvalidImage;
        end = variable->offset + variable->n_bytes;
        err = (take(reader, " ") ? take_name(reader, &variable->name) : hipSuccess)
                  ?: take_line_end(reader);
    }
    return err || hgd_segment_index_names(segment) ? err : hipErrorOutOfMemory;
}

static hipError_t take_initial(struct reader *reader, struct hgd_segment_info *segment)
{
    size_t capacity = 0;
    for (uint64_t end = 0; take(reader, BYTES);) {
        if (!HGD_RESERVE(segment->initial, capacity, segment->n_initial + 1))
            return hipErrorOutOfMemory;
        struct hgd_initial_bytes *run = &segment->initial[segment->n_initial++];
        if (!take_offset(reader, end, &run->offset) || !take(reader, " "))
            return hipErrorInvalidImage;
        const char *digits = reader->at;
        size_t n_digits = skip_word(reader);
        if (!(run->bytes = malloc(n_digits / 2 + 1)))
            return hipErrorOutOfMemory;
        if (sodium_hex2bin(run->bytes, n_digits / 2, digits, n_digits, NULL, &run->n_bytes, NULL) ||
            run->n_bytes > segment->n_bytes - run->offset || !take(reader, "\n"))
            return hipErrorInvalidImage;
        end = run->offset + run->n_bytes;
    }
    return hipSuccess;
}

static hipError_t take_pointers(struct reader *reader, struct hgd_segment_info *segment)
{
    size_t capacity = 0;
    for (uint64_t offset, end = 0; take(reader, POINTER);) {
        if (!take_offset(reader, end, &offset) || !take(reader, "\n") ||
            (end = offset + sizeof(uint64_t)) > segment->n_bytes)
            return hipErrorInvalidImage;
        if (!HGD_RESERVE(segment->pointers, capacity, segment->n_pointers + 1))
            return hipErrorOutOfMemory;
        segment->pointers[segment->n_pointers++] = offset;
    }
    return hipSuccess;
}

static hipError_t take_segment(struct reader *reader)
{
    struct hgd_segment_info *segment = &reader->found.segment;
    if (!take(reader, SEGMENT))
        return hipSuccess;
    if (!take_size(reader, MAX_SEGMENT_BYTES, &segment->n_bytes) || !take(reader, " ") ||
        !take_size(reader, HGD_MAX_SEGMENT_ALIGNMENT, &segment->alignment) ||
        __builtin_popcountll(segment->alignment) != 1 || !take(reader, " ") ||
        !take_offset(reader, 0, &segment->n_constant_bytes))
        return hipErrorInvalidImage;
    return take_line_end(reader) ?: take_variables(reader, segment) ?: take_initial(reader, segment) ?: take_pointers(reader, segment);
}

static hipError_t take_args(struct reader *reader, struct hgd_kernel_info *kernel)
{
    size_t capacity = 0;
    uint32_t n_used = 0;
    while (take(reader, " ")) {
        struct hgd_arg arg;
        if (!take_number(reader, kernel->n_arg_bytes, &arg.offset) || arg.offset < n_used ||
            !take(reader, ":") ||
            !take_number(reader, kernel->n_arg_bytes - arg.offset, &arg.n_bytes) ||
            kernel->n_args == HGD_MAX_ARG_BYTES)
            return hipErrorInvalidImage;
        if (!HGD_RESERVE(kernel->args, capacity, (size_t)kernel->n_args + 1))
            return hipErrorOutOfMemory;
        kernel->args[kernel->n_args++] = arg;
        n_used = arg.offset + arg.n_bytes;
    }
    return take_line_end(reader);
}

static hipError_t take_uses(struct reader *reader, struct hgd_kernel_info *kernel)
{
    const struct hgd_segment_info *segment = &reader->found.segment;
    if (!take(reader, USES))
        return hipSuccess;
    if (segment->n_bytes == 0 || kernel->n_args == 0 ||
        kernel->args[kernel->n_args - 1].n_bytes != sizeof(uint64_t))
        return hipErrorInvalidImage;
    kernel->n_args--;
    kernel->takes_segment = true;
    size_t capacity = 0;
    for (uint32_t index; take(reader, " ");) {
        if (!take_number(reader, UINT32_MAX, &index) || index >= segment->n_variables)
            return hipErrorInvalidImage;
        if (!HGD_RESERVE(kernel->variables, capacity, kernel->n_variables + 1))
            return hipErrorOutOfMemory;
        kernel->variables[kernel->n_variables++] = index;
    }
    return take_line_end(reader);
}

static hipError_t take_pointer_source(struct reader *reader, struct hgd_kernel_info *kernel)
{
    uint32_t source;
    if (!take(reader, ADDRESSES))
        return hipSuccess;
    if (!take_number(reader, HGD_POINTERS_COMPUTED, &source))
        return hipErrorInvalidImage;
    kernel->pointer_source = source;
    return take_line_end(reader);
}

static hipError_t take_moved_shared(struct reader *reader, struct hgd_kernel_info *kernel)
{
    if (!take(reader, SHARED))
        return hipSuccess;
    return take_number(reader, INT32_MAX, &kernel->n_moved_shared_bytes) ? take_line_end(reader)
                                                                         : hipErrorInvalidImage;
}

static hipError_t take_kernel(struct reader *reader)
{
    struct hgd_image *found = &reader->found;
    if (!HGD_RESERVE(found->kernels, reader->kernel_capacity, found->n_kernels + 1))
        return hipErrorOutOfMemory;
    struct hgd_kernel_info *kernel = &found->kernels[found->n_kernels++];

    hipError_t err = take_name(reader, &kernel->name);
    if (err)
        return err;
    if (!take(reader, " ") || !take_number(reader, UINT32_MAX, &kernel->max_threads) ||
        !take(reader, " ") || !take_number(reader, HGD_MAX_ARG_BYTES, &kernel->n_arg_bytes))
        return hipErrorInvalidImage;
    err = take_args(reader, kernel) ?: take_uses(reader, kernel) ?: take_pointer_source(reader, kernel) ?: take_moved_shared(reader, kernel);
    kernel->needs_one_row = !err && take(reader, ONE_ROW);
    return err;
}

static int compare_kernels(const void *a, const void *b)
{
    const struct hgd_kernel_info *left = a;
    const struct hgd_kernel_info *right = b;
    return strcmp(left->name, right->name);
}

static hipError_t take_body(struct reader *reader)
{
    struct hgd_image *found = &reader->found;
    found->has_variables = take(reader, VARIABLES);
    found->hides_variables = found->has_variables && !take(reader, ONLY_PRINTS);
    hipError_t err = found->has_variables ? hipSuccess : take_segment(reader);
    while (!err && !take(reader, CLOSING))
        err = take(reader, KERNEL) ? take_kernel(reader) : hipErrorInvalidImage;
    if (err)
        return err;
    if (found->n_kernels > 1)
        qsort(found->kernels, found->n_kernels, sizeof *found->kernels, compare_kernels);
    for (size_t i = 1; i < found->n_kernels; i++) {
        if (compare_kernels(&found->kernels[i - 1], &found->kernels[i]) == 0)
            return hipErrorInvalidImage;
    }
    return hipSuccess;
}

hipError_t hgd_manifest_read(const char *text, size_t n_bytes, struct hgd_image *image,
                             struct hgd_reason *why)
{
    struct reader reader = { .at = text, .end = text + n_bytes };
    uint32_t version = 0;
    if (!take(&reader, OPENING) || !take_number(&reader, UINT32_MAX, &version) ||
        !take(&reader, "\n")) {
        snprintf(why->text, sizeof why->text,
                 "the code has no manifest; build it with hipgraph-cc");
        return hipErrorInvalidImage;
    }
    if (version == 0 || version > VERSION) {
        snprintf(why->text, sizeof why->text,
                 "the code's manifest has version %u, not %d; rebuild it with this hipgraph-cc",
                 version, VERSION);
        return hipErrorInvalidImage;
    }

    hipError_t err = take_body(&reader);
    if (err) {
        snprintf(why->text, sizeof why->text, "%s at byte %td of the code's manifest",
                 err == hipErrorOutOfMemory ? "memory ran out" : "there is damage",
                 reader.at - text);
        hgd_image_fini(&reader.found);
        return err;
    }
    for (size_t i = 0; i < reader.found.n_kernels; i++)
        reader.found.kernels[i].exchanges_axes = version >= 3;
    image->kernels = reader.found.kernels;
    image->n_kernels = reader.found.n_kernels;
    image->segment = reader.found.segment;
    image->has_variables = reader.found.has_variables;
    image->hides_variables = reader.found.hides_variables;
    return hipSuccess;
}

static void write_segment(const struct hgd_segment_info *segment, FILE *to)
{
    fprintf(to, SEGMENT "%" PRIu64 " %" PRIu64 " %" PRIu64 "\n", segment->n_bytes,
            segment->alignment, segment->n_constant_bytes);
    for (size_t i = 0; i < segment->n_variables; i++) {
        const struct hgd_variable_info *variable = &segment->variables[i];
        fprintf(to, VARIABLE "%" PRIu64 " %" PRIu64 "%s%s\n", variable->offset, variable->n_bytes,
                variable->name ? " " : "", variable->name ?: "");
    }
    for (size_t i = 0; i < segment->n_initial; i++) {
        const struct hgd_initial_bytes *run = &segment->initial[i];
        fprintf(to, BYTES "%" PRIu64 " ", run->offset);
        for (size_t j = 0; j < run->n_bytes; j++)
            fprintf(to, "%02x", run->bytes[j]);
        fputc('\n', to);
    }
    for (size_t i = 0; i < segment->n_pointers; i++)
        fprintf(to, POINTER "%" PRIu64 "\n", segment->pointers[i]);
}

static void write_kernel(const struct hgd_kernel_info *kernel, FILE *to)
{
    fprintf(to, KERNEL "%s %u %u", kernel->name, kernel->max_threads, kernel->n_arg_bytes);
    for (uint32_t i = 0; i < kernel->n_args + kernel->takes_segment; i++)
        fprintf(to, " %u:%u", kernel->args[i].offset, kernel->args[i].n_bytes);
    fputs(kernel->takes_segment ? "\n" USES : "", to);
    for (size_t i = 0; i < kernel->n_variables; i++)
        fprintf(to, " %u", kernel->variables[i]);
    fprintf(to, "\n" ADDRESSES "%u\n", kernel->pointer_source);
    if (kernel->n_moved_shared_bytes > 0)
        fprintf(to, SHARED "%u\n", kernel->n_moved_shared_bytes);
    fputs(kernel->needs_one_row ? ONE_ROW : "", to);
}

void hgd_manifest_write(const struct hgd_image *image, FILE *to)
{
    fprintf(to, OPENING "%d\n", VERSION);
    if (image->segment.n_bytes > 0)
        write_segment(&image->segment, to);
    for (size_t i = 0; i < image->n_kernels; i++)
        write_kernel(&image->kernels[i], to);
    fputs(CLOSING, to);
}

void hgd_ptx_respell(char *name)
{
    while ((name = strchr(name, '.')))
        *name = '$';
}
