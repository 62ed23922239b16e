#include "common/code/container.h"

#include "common/code/amdgpu.h"
#include "common/code/bundle.h"
#include "common/code/cubin.h"
#include "common/code/manifest.h"
#include "common/util.h"

#include <stdio.h>
#include <stdlib.h>

static hipError_t read_ptx(struct hgd_image *image, char target[HGD_MAX_TARGET_BYTES],
                           struct hgd_reason *why)
{
    const char *text = (const char *)image->bytes;
    image->format = HGD_IMAGE_PTX;
    hipError_t err = hgd_manifest_read(text, image->n_bytes, image, why);
    if (err)
        return err;
    const char *line = strstr(text, "\n.target sm_");
    if (!line)
        return hgd_fail(why, hipErrorInvalidImage, "the PTX names no target");
    line += strlen("\n.target ");
    snprintf(target, HGD_MAX_TARGET_BYTES, "%.*s",
             (int)HGD_MIN(strcspn(line, ", \t\r\n"), HGD_MAX_TARGET_BYTES - 1), line);
    return hipSuccess;
}

static hipError_t read_x86_64(const struct hgd_elf *object, struct hgd_image *image,
                              struct hgd_reason *why)
{
    struct hgd_bytes manifest = { object->bytes.data, 0 };
    for (unsigned i = 0; i < object->header->e_shnum; i++) {
        const Elf64_Shdr *section = &object->sections[i];
        if (strcmp(hgd_elf_section_name(object, section), HGD_MANIFEST_SECTION) == 0)
            manifest = hgd_elf_contents(object, section);
    }
    return hgd_manifest_read((const char *)manifest.data, manifest.n, image, why);
}

static hipError_t read_elf(struct hgd_image *image, char target[HGD_MAX_TARGET_BYTES],
                           struct hgd_reason *why)
{
    /* The original may have changed since it was measured, if someone else can write it. */
    size_t n_bytes = 0;
    hipError_t err =
        hgd_elf_measure((struct hgd_bytes){ image->bytes, image->n_bytes }, &n_bytes, why);
    if (err)
        return err;

    struct hgd_elf object;
    err = hgd_elf_open(&object, image->bytes, n_bytes, why);
    if (!err && object.header->e_machine == EM_AMDGPU) {
        image->format = HGD_IMAGE_AMDGPU;
        err = hgd_amdgpu_read(&object, image, target, why);
    } else if (!err && object.header->e_machine == EM_X86_64) {
        image->format = HGD_IMAGE_X86_64;
        snprintf(target, HGD_MAX_TARGET_BYTES, HGD_CPU_TARGET);
        err = read_x86_64(&object, image, why);
    } else if (!err) {
        err = hgd_fail(why, hipErrorInvalidImage, "ELF code for machine %u is not supported",
                       object.header->e_machine);
    }
    hgd_elf_close(&object);
    return err;
}

/* Code objects can be read, bundles can only be measured, and the rest are refused by name. */
static const struct format {
    const char *magic, *name;
    hipError_t (*measure)(struct hgd_bytes bytes, size_t *n_bytes, struct hgd_reason *why);
    hipError_t (*read)(struct hgd_image *image, char target[HGD_MAX_TARGET_BYTES],
                       struct hgd_reason *why);
} formats[] = {
    { ELFMAG, "ELF", hgd_elf_measure, read_elf },
    { "//", "PTX", hgd_ptx_measure, read_ptx },
    { HGD_BUNDLE_MAGIC, "an offload bundle", hgd_bundle_measure, NULL },
    { HGD_COMPRESSED_MAGIC, "a compressed offload bundle", hgd_compressed_measure, NULL },
    { .magic = "HIPK", .name = "a HIPK reference to a .kpack archive" },
    { .magic = "KPAK", .name = "a .kpack archive" },
    { .magic = "\x03\x02\x23\x07", .name = "SPIR-V" },
    { .magic = "BC\xc0\xde", .name = "LLVM bitcode" },
    { .magic = "\x10\xff\x10\xad", .name = "an LLVM offload binary" },
    { .magic = "\x50\xed\x55\xba", .name = "a CUDA fat binary" },
    { .magic = "!<arch>\n", .name = "a static archive" },
    { .magic = "", .name = "of an unknown format" },
};

static const struct format *identify(struct hgd_bytes bytes)
{
    const struct format *format = formats;
    while (!hgd_bytes_start_with(bytes, format->magic))
        format++;
    return format;
}

static hipError_t refuse(const struct format *format, struct hgd_reason *why)
{
    return hgd_fail(why, hipErrorInvalidImage, "the device code is %s, which cannot be read",
                    format->name);
}

/* The copy is followed by a zero byte, which ends PTX. */
static hipError_t copy(struct hgd_bytes bytes, const struct format *format, uint8_t **out,
                       size_t *n_bytes, struct hgd_reason *why)
{
    size_t n = 0;
    hipError_t err = format->measure(bytes, &n, why);
    if (err)
        return err;
    *out = malloc(n + 1);
    if (!*out)
        return hgd_fail(why, hipErrorOutOfMemory, "there is no memory for a copy of the code");
    memcpy(*out, bytes.data, n);
    (*out)[n] = 0;
    *n_bytes = n;
    return hipSuccess;
}

static hipError_t read_code(struct hgd_bytes code, struct hgd_image *image,
                            char built_for[HGD_MAX_TARGET_BYTES], struct hgd_reason *why)
{
    const struct format *format = identify(code);
    if (!format->read)
        return refuse(format, why);
    return copy(code, format, &image->bytes, &image->n_bytes, why)
               ?: format->read(image, built_for, why);
}

static hipError_t open_code(struct hgd_bytes code, const char *target, struct hgd_image *image,
                            struct hgd_reason *why)
{
    char built_for[HGD_MAX_TARGET_BYTES];
    hipError_t err = read_code(code, image, built_for, why);
    if (!err && hgd_target_score(built_for, target) == 0)
        return hgd_fail(why, hipErrorNoBinaryForGpu, "there is no code for %s, only for %s", target,
                        built_for);
    return err;
}

/* The caller frees `*expanded`. */
static hipError_t expand(struct hgd_bytes *bytes, uint8_t **expanded, struct hgd_reason *why)
{
    if (!hgd_bytes_start_with(*bytes, HGD_COMPRESSED_MAGIC))
        return hipSuccess;
    hipError_t err = hgd_compressed_expand(*bytes, expanded, &bytes->n, why);
    bytes->data = *expanded;
    return err;
}

hipError_t hgd_image_open(const void *container, size_t n_bytes, const char *target,
                          struct hgd_image **out, struct hgd_reason *why)
{
    struct hgd_image *image = calloc(1, sizeof *image);
    if (!image)
        return hgd_fail(why, hipErrorOutOfMemory, "there is no memory to read the code");

    struct hgd_bytes bytes = { container, n_bytes };
    uint8_t *expanded = NULL;
    hipError_t err = expand(&bytes, &expanded, why);
    if (!err && hgd_bytes_start_with(bytes, HGD_BUNDLE_MAGIC))
        err = hgd_bundle_choose(bytes, target, &bytes, why);
    if (!err)
        err = open_code(bytes, target, image, why);
    free(expanded);
    if (err) {
        hgd_image_free(image);
        return err;
    }
    *out = image;
    return hipSuccess;
}

hipError_t hgd_container_copy(const void *container, void **out, size_t *n_bytes,
                              struct hgd_reason *why)
{
    struct hgd_bytes bytes = { container, HGD_LENGTH_UNKNOWN };
    const struct format *format = identify(bytes);
    if (!format->measure)
        return refuse(format, why);
    uint8_t *copied = NULL;
    hipError_t err = copy(bytes, format, &copied, n_bytes, why);
    if (!err)
        *out = copied;
    return err;
}

hipError_t hgd_container_targets(const void *container, size_t n_bytes, struct hgd_reason *out,
                                 struct hgd_reason *why)
{
    struct hgd_image *image = calloc(1, sizeof *image);
    if (!image)
        return hgd_fail(why, hipErrorOutOfMemory, "there is no memory to read the code");
    struct hgd_bytes bytes = { container, n_bytes };
    uint8_t *expanded = NULL;
    hipError_t err = expand(&bytes, &expanded, why);
    if (!err)
        err = hgd_bytes_start_with(bytes, HGD_BUNDLE_MAGIC)
                  ? hgd_bundle_targets(bytes, out, why)
                  : read_code(bytes, image, out->text, why);
    free(expanded);
    hgd_image_free(image);
    return err;
}
