/* Reading what stock clang builds for AMD GPUs. The samples come from code/build. */
#include "common/code/container.h"
#include "common/code/cubin.h"
#include "common/code/target.h"
#include "common/code/variable_bytes.h"
#include "tests/rig/rig.h"

#include <elf.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>
#include <zstd.h>

#define MI300 "gfx942:sramecc+:xnack-"
#define N_KERNELS 6

struct sample {
    uint8_t *bytes;
    size_t n;
};

static struct hgd_reason why;

static FILE *open_sample(const char *name)
{
    char path[128];
    snprintf(path, sizeof path, "tests/bin/code/%s", name);
    FILE *file = fopen(rig_path(path), "re");
    ck_assert_msg(file, "there is no %s", path);
    return file;
}

/* It lasts until the next call. */
static struct sample load(const char *name)
{
    static _Alignas(16) uint8_t bytes[1 << 17];
    FILE *file = open_sample(name);
    size_t n = fread(bytes, 1, sizeof bytes, file);
    ck_assert(feof(file));
    fclose(file);
    return (struct sample){ bytes, n };
}

static struct hgd_image *open_image(struct sample sample, const char *target)
{
    struct hgd_image *image;
    ck_assert_msg(!hgd_image_open(sample.bytes, sample.n, target, &image, &why), "%s", why.text);
    return image;
}

/* Reads from a copy of just that size, so that a sanitizer sees any step past the end. */
static hipError_t try_open(const void *bytes, size_t n, const char *target)
{
    void *copy = memcpy(malloc(HGD_MAX(n, 1)), bytes, n);
    struct hgd_image *image = NULL;
    why.text[0] = '\0';
    hipError_t err = hgd_image_open(copy, n, target, &image, &why);
    if (err && (image || !why.text[0]))
        ck_abort_msg("a failure left an image, or gave no reason");
    hgd_image_free(image);
    free(copy);
    return err;
}

static void assert_refused(struct sample sample, hipError_t expected, const char *words)
{
    ck_assert_int_eq(try_open(sample.bytes, sample.n, MI300), expected);
    ck_assert_msg(strstr(why.text, words), "'%s' lacks '%s'", why.text, words);
}

static bool read_number(const char *line, const char *key, uint32_t *out)
{
    const char *at = strstr(line, key);
    if (at)
        *out = (uint32_t)strtoul(at + strlen(key), NULL, 10);
    return at;
}

/* The listing's keys are sorted, so an argument ends with its kind, and of what we compare a kernel
 * ends with its name. */
static void assert_as_listed(const struct hgd_image *image, const char *listing)
{
    struct hgd_arg args[32], arg = { 0 };
    uint32_t n_args = 0, max_threads = 0;
    size_t n_kernels = 0;
    bool uses_heap = false;
    FILE *file = open_sample(listing);
    for (char line[256], name[256]; fgets(line, sizeof line, file);) {
        read_number(line, ".offset:", &arg.offset);
        read_number(line, ".size:", &arg.n_bytes);
        read_number(line, ".max_flat_workgroup_size:", &max_threads);
        uses_heap |= strstr(line, "hidden_heap_v1") != NULL;
        if (strstr(line, ".value_kind:") && !strstr(line, "hidden_"))
            args[n_args++] = arg;
        if (strncmp(line, "    .name:", 10) != 0 || sscanf(line + 10, "%255s", name) != 1)
            continue;

        const struct hgd_kernel_info *kernel = hgd_image_kernel(image, name);
        ck_assert_msg(kernel, "%s is missing", name);
        ck_assert_uint_eq(kernel->n_args, n_args);
        ck_assert_uint_eq(kernel->n_arg_bytes,
                          n_args ? args[n_args - 1].offset + args[n_args - 1].n_bytes : 0);
        if (n_args > 0)
            ck_assert_int_eq(memcmp(kernel->args, args, n_args * sizeof *args), 0);
        ck_assert_uint_eq(kernel->max_threads, max_threads);
        ck_assert(kernel->uses_heap == uses_heap);
        n_kernels++;
        n_args = 0;
        uses_heap = false;
    }
    fclose(file);
    ck_assert_uint_eq(n_kernels, N_KERNELS);
    ck_assert_uint_eq(image->n_kernels, N_KERNELS);
}

START_TEST(layouts_are_those_that_readelf_shows)
{
    static const char *const devices[][3] = {
        { "gfx90a:sramecc+:xnack-", "gfx90a.co", "gfx90a.txt" },
        { MI300, "gfx942.co", "gfx942.txt" },
        { "gfx1100", "gfx1100.co", "gfx1100.txt" },
    };
    ck_assert_mem_eq(load("compressed.bundle").bytes, "CCOB", 4);
    for (size_t d = 0; d < HGD_COUNT(devices); d++) {
        const char *const containers[] = { "plain.bundle", "compressed.bundle", devices[d][1] };
        for (size_t c = 0; c < HGD_COUNT(containers); c++) {
            struct hgd_image *image = open_image(load(containers[c]), devices[d][0]);
            ck_assert_int_eq(image->format, HGD_IMAGE_AMDGPU);
            assert_as_listed(image, devices[d][2]);
            ck_assert(hgd_image_kernel(image, "indirect")->uses_heap);
            ck_assert_uint_eq(hgd_image_kernel(image, "bounded")->max_threads, 128);
            ck_assert_ptr_null(hgd_image_kernel(image, "absent"));
            ck_assert(!image->has_variables);
            struct sample unbundled = load(devices[d][1]);
            ck_assert_uint_eq(image->n_bytes, unbundled.n);
            ck_assert_int_eq(memcmp(image->bytes, unbundled.bytes, unbundled.n), 0);
            hgd_image_free(image);
        }
    }
}
END_TEST

START_TEST(older_and_generic_code_objects_are_read)
{
    struct hgd_image *image = open_image(load("version4.co"), MI300);
    assert_as_listed(image, "version4.txt");
    hgd_image_free(image);

    struct sample generic = load("generic.co");
    ck_assert_int_eq(try_open(generic.bytes, generic.n, "gfx1102"), hipSuccess);
    assert_refused(generic, hipErrorNoBinaryForGpu, "only for gfx11-generic");
}
END_TEST

START_TEST(any_variable_makes_code_private)
{
    const char *const names[] = { "device_variable.co", "constant_variable.co",
                                  "static_variable.co" };
    for (size_t i = 0; i < HGD_COUNT(names); i++) {
        struct hgd_image *image = open_image(load(names[i]), MI300);
        ck_assert_msg(image->has_variables, "%s", names[i]);
        ck_assert_msg(image->hides_variables == (i == 2), "%s", names[i]);
        ck_assert_uint_eq(image->n_variable_names, !image->hides_variables);
        hgd_image_free(image);
    }
}
END_TEST

START_TEST(manifest_of_version_1_may_say_that_it_only_prints)
{
    static char ptx[] = "// hipgraph manifest 1\n// variables\n// only prints\n"
                        "// kernel k 0 8 0:8\n// end\n.version 7.0\n.target sm_70\n";
    struct hgd_image *image;
    ck_assert_int_eq(hgd_image_open(ptx, sizeof ptx, "sm_90", &image, &why), hipSuccess);
    ck_assert(image->has_variables && hgd_image_kernel(image, "k"));
    hgd_image_free(image);
}
END_TEST

START_TEST(features_choose_between_code_objects)
{
    const char *const devices[] = { "gfx90a:sramecc+:xnack-", "gfx90a:sramecc+:xnack+" };
    for (unsigned on = 0; on < 2; on++) {
        struct hgd_image *image = open_image(load("features.bundle"), devices[on]);
        ck_assert_uint_eq(((const Elf64_Ehdr *)image->bytes)->e_flags >> 8 & 3, 2 + on);
        hgd_image_free(image);
    }
    assert_refused(load("features.bundle"), hipErrorNoBinaryForGpu, "gfx90a:xnack+");
}
END_TEST

START_TEST(the_closest_target_scores_highest)
{
    const char *const better_first[] = { "gfx942:sramecc+:xnack-", "gfx942:xnack-", "gfx942",
                                         "gfx9-4-generic:xnack-", "gfx9-4-generic" };
    for (size_t i = 1; i < HGD_COUNT(better_first); i++)
        ck_assert_uint_gt(hgd_target_score(better_first[i - 1], MI300),
                          hgd_target_score(better_first[i], MI300));
    ck_assert_uint_gt(hgd_target_score("gfx9-4-generic", MI300), 0);
    ck_assert_uint_gt(hgd_target_score("sm_80", "sm_90"), hgd_target_score("sm_70", "sm_90"));
    ck_assert_uint_gt(hgd_target_score("sm_70", "sm_100"), 0);

    const char *const never[][2] = {
        { "gfx942:xnack+", MI300 }, { "gfx94", MI300 },     { "gfx9-generic", MI300 },
        { "gfx90a", MI300 },        { "sm_90", "sm_80" },   { "sm_90a", "sm_100" },
        { "x86-64", MI300 },        { "gfx942", "x86-64" }, { "gfx1100:xnack-", "gfx1100" },
    };
    for (size_t i = 0; i < HGD_COUNT(never); i++)
        ck_assert_msg(hgd_target_score(never[i][0], never[i][1]) == 0, "%s", never[i][0]);
}
END_TEST

/* Other versions of clang write these; ours writes version 2 with zstd. */
START_TEST(every_compressed_header_and_method_is_read)
{
    struct sample plain = load("plain.bundle");
    static uint8_t packed[1 << 17];
    for (uint16_t version = 1; version <= 3; version++) {
        for (uint16_t method = 0; method <= 1; method++) {
            size_t width = version == 3 ? 8 : 4;
            size_t n_head = 16 + width * (version == 1 ? 1 : 2);
            uLongf n = sizeof packed - n_head;
            if (method == 0)
                ck_assert_int_eq(compress(packed + n_head, &n, plain.bytes, plain.n), Z_OK);
            else
                n = ZSTD_compress(packed + n_head, n, plain.bytes, plain.n, 1);
            n += n_head;
            memcpy(packed, (const uint16_t[]){ 'C' | 'C' << 8, 'O' | 'B' << 8, version, method },
                   8);
            memcpy(packed + 8, &n, width);
            memcpy(packed + n_head - 8 - width, &plain.n, width);
            ck_assert_int_eq(try_open(packed, n, MI300), hipSuccess);
            ck_assert_int_eq(try_open(packed, n - 1, MI300), hipErrorInvalidImage);

            void *copy;
            size_t n_copied;
            ck_assert_int_eq(hgd_container_copy(packed, &copy, &n_copied, &why), hipSuccess);
            ck_assert_uint_eq(n_copied, n);
            free(copy);
        }
    }
    packed[4] = 9;
    assert_refused((struct sample){ packed, 64 }, hipErrorInvalidImage, "version 9");
}
END_TEST

START_TEST(every_truncation_is_refused)
{
    const char *const names[] = { "gfx942.co", "compressed.bundle", "plain.bundle" };
    for (size_t i = 0; i < HGD_COUNT(names); i++) {
        struct sample sample = load(names[i]);
        void *copy;
        size_t n_whole;
        ck_assert_int_eq(hgd_container_copy(sample.bytes, &copy, &n_whole, &why), hipSuccess);
        ck_assert_int_eq(try_open(copy, n_whole, MI300), hipSuccess);
        for (size_t n = 0; n < n_whole; n++)
            if (try_open(copy, n, MI300) != hipErrorInvalidImage)
                ck_abort_msg("%s was taken with %zu of %zu bytes", names[i], n, n_whole);
        free(copy);
    }
}
END_TEST

static Elf64_Shdr *section_of(struct sample sample, uint32_t type)
{
    Elf64_Shdr *section = (Elf64_Shdr *)(sample.bytes + ((Elf64_Ehdr *)sample.bytes)->e_shoff);
    while (section->sh_type != type)
        section++;
    return section;
}

static uint8_t *text_in(struct sample sample, const char *text)
{
    uint8_t *at = memmem(sample.bytes, sample.n, text, strlen(text));
    ck_assert_ptr_nonnull(at);
    return at;
}

/* Makes one change to a sound code object. */
#define ASSERT_DAMAGE(change, words)                                                               \
    do {                                                                                           \
        load("device_variable.co");                                                                \
        (change);                                                                                  \
        assert_refused(sample, hipErrorInvalidImage, words);                                       \
    } while (0)

START_TEST(damage_is_refused_by_name)
{
    struct sample sample = load("device_variable.co");
    Elf64_Ehdr *header = (Elf64_Ehdr *)sample.bytes;
    Elf64_Phdr *segments = (Elf64_Phdr *)(sample.bytes + header->e_phoff);
    Elf64_Shdr *table = section_of(sample, SHT_DYNSYM);
    Elf64_Sym *symbols = (Elf64_Sym *)(sample.bytes + table->sh_offset);

    ASSERT_DAMAGE(header->e_shoff = UINT64_MAX - 7, "sections");
    ASSERT_DAMAGE(header->e_shstrndx = header->e_shnum, "sections");
    ASSERT_DAMAGE(table->sh_size = UINT64_MAX, "sections");
    ASSERT_DAMAGE(table->sh_link = 999, "sections");
    ASSERT_DAMAGE(segments[1].p_filesz = sample.n + 1, "segments");
    ASSERT_DAMAGE(symbols[1].st_name = UINT32_MAX, "symbols");
    ASSERT_DAMAGE(symbols[1].st_value = UINT32_MAX, "symbols");
    ASSERT_DAMAGE(header->e_type = ET_REL, "not been linked");
    ASSERT_DAMAGE(header->e_ident[EI_ABIVERSION] = 1, "version 3");
    ASSERT_DAMAGE(section_of(sample, SHT_NOTE)->sh_size -= 64, "metadata");
    ASSERT_DAMAGE(*text_in(sample, "amdhsa.kernels") = 'x', "metadata");
    ASSERT_DAMAGE(*text_in(sample, "scalars.kd") = 'x', "metadata");
    /* A negative number. */
    ASSERT_DAMAGE(text_in(sample, ".offset")[strlen(".offset")] = 0xff, "metadata");
    /* A list that claims billions of entries. */
    ASSERT_DAMAGE(memset(text_in(sample, "amdhsa.kernels") + strlen("amdhsa.kernels"), 0xdd, 5),
                  "metadata");
}
END_TEST

START_TEST(an_argument_may_lie_past_the_segment)
{
    struct sample sample = load("gfx942.co");
    text_in(sample, ".offset")[strlen(".offset")] = 44; /* The kernel's size. */
    struct hgd_image *image = open_image(sample, MI300);
    ck_assert_uint_eq(hgd_image_kernel(image, "scalars")->args[0].offset, 44);
    hgd_image_free(image);
}
END_TEST

START_TEST(the_newest_processors_are_known)
{
    struct sample sample = load("gfx942.co");
    ((Elf64_Ehdr *)sample.bytes)->e_flags = 0x49;
    hgd_image_free(open_image(sample, "gfx1250"));
    ((Elf64_Ehdr *)sample.bytes)->e_flags = 0x62;
    hgd_image_free(open_image(sample, "gfx1171"));
    ck_assert_uint_eq(hgd_target_score("gfx11-generic", "gfx1171"), 0);
    ck_assert_uint_eq(hgd_target_score("gfx12-generic", "gfx1250"), 0);
}
END_TEST

/* Many bytes are instructions, which nothing can check; what is read must still hang together. */
START_TEST(no_changed_byte_gives_an_unsound_layout)
{
    struct sample sample = load("gfx942.co");
    size_t n_refused = 0;
    for (size_t i = 0; i < sample.n; i++) {
        uint8_t flip = (uint8_t)(1 + i * 37 % 255);
        sample.bytes[i] ^= flip;
        struct hgd_image *image = NULL;
        n_refused += hgd_image_open(sample.bytes, sample.n, MI300, &image, &why) != hipSuccess;
        for (size_t k = 0; image && k < image->n_kernels; k++) {
            const struct hgd_kernel_info *kernel = &image->kernels[k];
            for (uint32_t a = 0; a < kernel->n_args; a++)
                if ((uint64_t)kernel->args[a].offset + kernel->args[a].n_bytes >
                    kernel->n_arg_bytes)
                    ck_abort_msg("changing byte %zu puts an argument out of bounds", i);
        }
        hgd_image_free(image);
        sample.bytes[i] ^= flip;
    }
    ck_assert_uint_gt(n_refused, sample.n / 10);
}
END_TEST

START_TEST(other_containers_are_refused_by_name)
{
    char known[][2][24] = { { "HIPK", ".kpack" },
                            { "BC\xc0\xde", "LLVM bitcode" },
                            { "\x03\x02\x23\x07", "SPIR-V" },
                            { "\x50\xed\x55\xba", "CUDA fat binary" },
                            { "hello", "unknown format" } };
    for (size_t i = 0; i < HGD_COUNT(known); i++)
        assert_refused((struct sample){ (uint8_t *)known[i][0], sizeof known[i][0] },
                       hipErrorInvalidImage, known[i][1]);
}
END_TEST

/* Any ELF file will do for NVIDIA's, and the padding tells them apart. */
START_TEST(the_newest_machine_code_that_the_gpu_and_driver_run_is_chosen)
{
    if (access(rig_path("tests/bin/code/tables.cubin"), F_OK) < 0)
        rig_skip("it needs NVIDIA's ptxas");
    struct sample elf = load("tables.cubin");
    ck_assert_uint_eq(hgd_variable_bytes(elf.bytes, elf.n), 4000);
    const struct hgd_cubin cubins[] = { { 80, 12, { elf.bytes, elf.n } },
                                        { 86, 13, { elf.bytes, elf.n + 1 } },
                                        { 90, 12, { elf.bytes, elf.n / 2 } } };
    char *bytes;
    size_t n_bytes, n;
    FILE *file = open_memstream(&bytes, &n_bytes);
    hgd_cubins_write(".version 8.0\n", cubins, HGD_COUNT(cubins), file);
    ck_assert_int_eq(fclose(file), 0);
    ck_assert(!hgd_ptx_measure((struct hgd_bytes){ (uint8_t *)bytes, n_bytes + 1 }, &n, &why));
    ck_assert_uint_eq(n, n_bytes);
    ck_assert(hgd_ptx_measure((struct hgd_bytes){ (uint8_t *)bytes, n_bytes - 1 }, &n, &why));

    const struct hgd_image ptx = { .bytes = (uint8_t *)bytes, .n_bytes = n_bytes };
    /* The GPU, the driver, and the size of the code or 0. */
    const size_t cases[][3] = {
        { 80, 13, elf.n }, { 89, 13, elf.n + 1 }, { 89, 12, elf.n }, { 75, 13, 0 }, { 90, 13, 0 }
    };
    for (size_t i = 0; i < HGD_COUNT(cases); i++) {
        void *code = NULL;
        bool has = hgd_cubin_choose(&ptx, (unsigned)cases[i][0], (unsigned)cases[i][1], &code, &n);
        ck_assert_uint_eq(has ? n : 0, cases[i][2]);
        free(code);
    }
    free(bytes);
}
END_TEST

RIG_UNIT_MAIN(the_newest_machine_code_that_the_gpu_and_driver_run_is_chosen,
              layouts_are_those_that_readelf_shows, older_and_generic_code_objects_are_read,
              manifest_of_version_1_may_say_that_it_only_prints, any_variable_makes_code_private,
              features_choose_between_code_objects, the_closest_target_scores_highest,
              every_compressed_header_and_method_is_read, every_truncation_is_refused,
              damage_is_refused_by_name, no_changed_byte_gives_an_unsound_layout,
              other_containers_are_refused_by_name, an_argument_may_lie_past_the_segment,
              the_newest_processors_are_known)
