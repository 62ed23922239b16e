#include "common/code/variable_bytes.h"

#include "common/code/bytes.h"
#include "common/util.h"

#include <elf.h>
#include <string.h>

static Elf64_Shdr section_of(const char *elf, const Elf64_Ehdr *header, size_t index)
{
    Elf64_Shdr section;
    memcpy(&section, elf + header->e_shoff + index * sizeof section, sizeof section);
    return section;
}

static bool starts_with(struct hgd_bytes bytes, uint64_t offset, const char *prefix)
{
    return hgd_bytes_hold(bytes, offset, strlen(prefix)) &&
           memcmp(bytes.data + offset, prefix, strlen(prefix)) == 0;
}

/* Its writable sections include each kernel's shared memory, and from sm_100 on second copies. */
static uint64_t count_in_cubin(const char *elf, size_t n_bytes, const Elf64_Ehdr *header)
{
    struct hgd_bytes bytes = { (const uint8_t *)elf, n_bytes };
    if (!hgd_bytes_hold(bytes, header->e_shoff, header->e_shnum * sizeof(Elf64_Shdr)) ||
        header->e_shstrndx >= header->e_shnum)
        return UINT64_MAX;
    uint64_t names = section_of(elf, header, header->e_shstrndx).sh_offset, sum = 0;
    for (size_t i = 0; i < header->e_shnum; i++) {
        Elf64_Shdr section = section_of(elf, header, i);
        uint64_t name = names + section.sh_name;
        bool is_free =
            starts_with(bytes, name, ".nv.shared.") || starts_with(bytes, name, ".nv.merc.");
        if (!is_free && (section.sh_flags & SHF_WRITE || section.sh_type == SHT_NOBITS) &&
            __builtin_add_overflow(sum, section.sh_size, &sum))
            return UINT64_MAX;
    }
    return sum;
}

uint64_t hgd_variable_bytes(const void *elf, size_t n_bytes)
{
    Elf64_Ehdr header;
    if (n_bytes < sizeof header)
        return UINT64_MAX;
    memcpy(&header, elf, sizeof header);
    if (header.e_machine == EM_CUDA)
        return count_in_cubin(elf, n_bytes, &header);
    if (header.e_phoff > n_bytes || header.e_phnum * sizeof(Elf64_Phdr) > n_bytes - header.e_phoff)
        return UINT64_MAX;

    uint64_t sum = 0;
    for (size_t i = 0; i < header.e_phnum; i++) {
        Elf64_Phdr segment;
        memcpy(&segment, (const char *)elf + header.e_phoff + i * sizeof segment, sizeof segment);
        uint64_t n_shared = segment.p_flags & PF_W ? 0 : HGD_MIN(segment.p_memsz, n_bytes);
        if (segment.p_type == PT_LOAD &&
            __builtin_add_overflow(sum, segment.p_memsz - n_shared, &sum))
            return UINT64_MAX;
    }
    return sum;
}
