/* A code object in ELF form, checked so that a loader which trusts its offsets stays inside it.
 * Errors are those of hgd_image_open. */
#pragma once

#include "common/code/bytes.h"

#include <libelf.h>

struct hgd_elf {
    Elf *elf;
    struct hgd_bytes bytes;
    const Elf64_Ehdr *header;
    const Elf64_Phdr *segments;
    const Elf64_Shdr *sections;
};

hipError_t hgd_elf_measure(struct hgd_bytes bytes, size_t *n_bytes, struct hgd_reason *why);
/* Whether all its tables, sections and segments lie within the bytes. */
bool hgd_elf_is_whole_cubin(struct hgd_bytes bytes);

/* Borrows the bytes, which have been measured and are aligned as by malloc. Once it succeeds,
 * tables have whole, aligned entries, and every name and index in them is in range. */
hipError_t hgd_elf_open(struct hgd_elf *object, uint8_t *bytes, size_t n_bytes,
                        struct hgd_reason *why);
void hgd_elf_close(struct hgd_elf *object);

const char *hgd_elf_section_name(const struct hgd_elf *object, const Elf64_Shdr *section);
/* Empty for a section that takes no room in the file. */
struct hgd_bytes hgd_elf_contents(const struct hgd_elf *object, const Elf64_Shdr *section);
/* Whether one segment, which has all of the PF_ `flags`, loads these addresses. */
bool hgd_elf_loads(const struct hgd_elf *object, uint64_t address, uint64_t n_bytes,
                   uint32_t flags);
