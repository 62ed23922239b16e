#include "common/code/elf_object.h"

#include "common/util.h"

#include <pthread.h>

/* Finding a relocation's segment is a linear search. */
#define MAX_SEGMENTS 64
#define MAX_LOADED_BYTES (UINT64_C(1) << 40)

static hipError_t damaged(struct hgd_reason *why, const char *part)
{
    return hgd_fail(why, hipErrorInvalidImage, "the code object is truncated or damaged in its %s",
                    part);
}

static bool extend(struct hgd_bytes bytes, uint64_t offset, uint64_t n, size_t *end)
{
    if (!hgd_bytes_hold(bytes, offset, n))
        return false;
    *end = HGD_MAX(*end, offset + n);
    return true;
}

static bool measure_sections(struct hgd_bytes bytes, const Elf64_Ehdr *header, size_t *end)
{
    uint64_t offset = header->e_shoff;
    if (header->e_shentsize != sizeof(Elf64_Shdr) || offset % _Alignof(Elf64_Shdr) != 0 ||
        header->e_shstrndx >= header->e_shnum || header->e_shnum >= SHN_LORESERVE)
        return false;
    for (unsigned i = 0; i < header->e_shnum; i++) {
        Elf64_Shdr section;
        if (!hgd_bytes_take(bytes, &offset, &section, sizeof section) ||
            !extend(bytes, section.sh_offset, section.sh_type == SHT_NOBITS ? 0 : section.sh_size,
                    end))
            return false;
    }
    return extend(bytes, offset, 0, end);
}

static bool measure_segments(struct hgd_bytes bytes, const Elf64_Ehdr *header, size_t *end)
{
    uint64_t offset = header->e_phoff;
    if (header->e_phentsize != sizeof(Elf64_Phdr) || offset % _Alignof(Elf64_Phdr) != 0 ||
        header->e_phnum > MAX_SEGMENTS)
        return false;
    for (unsigned i = 0; i < header->e_phnum; i++) {
        Elf64_Phdr segment;
        if (!hgd_bytes_take(bytes, &offset, &segment, sizeof segment) ||
            !extend(bytes, segment.p_offset, segment.p_filesz, end) ||
            segment.p_vaddr > MAX_LOADED_BYTES || segment.p_memsz > MAX_LOADED_BYTES ||
            segment.p_align > HGD_GIB || (segment.p_align & (segment.p_align - 1)) != 0 ||
            (segment.p_type == PT_LOAD && segment.p_filesz > segment.p_memsz))
            return false;
    }
    return extend(bytes, offset, 0, end);
}

static hipError_t measure(struct hgd_bytes bytes, bool is_cubin, size_t *n_bytes,
                          struct hgd_reason *why)
{
    Elf64_Ehdr header;
    uint64_t offset = 0;
    if (!hgd_bytes_take(bytes, &offset, &header, sizeof header))
        return damaged(why, "header");
    if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_ident[EI_DATA] != ELFDATA2LSB)
        return hgd_fail(why, hipErrorInvalidImage, "the code is not 64-bit little-endian ELF");
    if (header.e_machine == EM_CUDA && !is_cubin)
        return hgd_fail(why, hipErrorInvalidImage, "a CUDA cubin is not supported");
    if (header.e_type != (is_cubin ? ET_EXEC : ET_DYN))
        return hgd_fail(why, hipErrorInvalidImage, "the code object has not been linked");
    *n_bytes = sizeof header;
    if (!measure_sections(bytes, &header, n_bytes))
        return damaged(why, "sections");
    return measure_segments(bytes, &header, n_bytes) ? hipSuccess : damaged(why, "segments");
}

hipError_t hgd_elf_measure(struct hgd_bytes bytes, size_t *n_bytes, struct hgd_reason *why)
{
    return measure(bytes, false, n_bytes, why);
}

bool hgd_elf_is_whole_cubin(struct hgd_bytes bytes)
{
    struct hgd_reason why;
    return measure(bytes, true, &(size_t){ 0 }, &why) == hipSuccess;
}

struct hgd_bytes hgd_elf_contents(const struct hgd_elf *object, const Elf64_Shdr *section)
{
    return (struct hgd_bytes){ object->bytes.data + section->sh_offset,
                               section->sh_type == SHT_NOBITS ? 0 : section->sh_size };
}

const char *hgd_elf_section_name(const struct hgd_elf *object, const Elf64_Shdr *section)
{
    const Elf64_Shdr *names = &object->sections[object->header->e_shstrndx];
    return (const char *)hgd_elf_contents(object, names).data + section->sh_name;
}

bool hgd_elf_loads(const struct hgd_elf *object, uint64_t address, uint64_t n_bytes, uint32_t flags)
{
    for (unsigned i = 0; i < object->header->e_phnum; i++) {
        const Elf64_Phdr *segment = &object->segments[i];
        uint64_t offset = address - segment->p_vaddr;
        if (segment->p_type == PT_LOAD && (segment->p_flags & flags) == flags &&
            offset <= segment->p_memsz && n_bytes <= segment->p_memsz - offset)
            return true;
    }
    return false;
}

static bool names_string(const struct hgd_elf *object, uint32_t table, uint32_t offset)
{
    const Elf64_Shdr *section = &object->sections[table];
    struct hgd_bytes strings = hgd_elf_contents(object, section);
    return section->sh_type == SHT_STRTAB && offset < strings.n && !strings.data[strings.n - 1];
}

static bool is_table(const Elf64_Shdr *section, size_t entry_size)
{
    return section->sh_entsize == entry_size && section->sh_size % entry_size == 0 &&
           section->sh_offset % sizeof(uint64_t) == 0;
}

static bool check_symbols(const struct hgd_elf *object, const Elf64_Shdr *section)
{
    if (!is_table(section, sizeof(Elf64_Sym)))
        return false;
    const Elf64_Sym *symbols = (const void *)hgd_elf_contents(object, section).data;
    for (size_t i = 0; i < section->sh_size / sizeof *symbols; i++) {
        const Elf64_Sym *symbol = &symbols[i];
        unsigned type = ELF64_ST_TYPE(symbol->st_info);
        bool is_placed = symbol->st_shndx != SHN_UNDEF && symbol->st_shndx != SHN_ABS;
        if (!names_string(object, section->sh_link, symbol->st_name) ||
            (is_placed && symbol->st_shndx >= object->header->e_shnum) ||
            (is_placed && (type == STT_OBJECT || type == STT_FUNC) &&
             !hgd_elf_loads(object, symbol->st_value, symbol->st_size, 0)))
            return false;
    }
    return true;
}

static bool check_relocations(const struct hgd_elf *object, const Elf64_Shdr *section)
{
    const Elf64_Shdr *symbols = &object->sections[section->sh_link];
    if (!is_table(section, sizeof(Elf64_Rela)) || section->sh_info >= object->header->e_shnum ||
        (symbols->sh_type != SHT_DYNSYM && symbols->sh_type != SHT_SYMTAB))
        return false;
    const Elf64_Rela *relocations = (const void *)hgd_elf_contents(object, section).data;
    bool is_applied = section->sh_flags & SHF_ALLOC;
    for (size_t i = 0; i < section->sh_size / sizeof *relocations; i++)
        if (ELF64_R_SYM(relocations[i].r_info) >= symbols->sh_size / sizeof(Elf64_Sym) ||
            (is_applied && !hgd_elf_loads(object, relocations[i].r_offset, sizeof(uint64_t), 0)))
            return false;
    return true;
}

/* Returns the part that is damaged, or NULL. */
static const char *check_section(const struct hgd_elf *object, const Elf64_Shdr *section)
{
    bool is_loaded = (section->sh_flags & (SHF_ALLOC | SHF_TLS)) == SHF_ALLOC && section->sh_size;
    if (!names_string(object, object->header->e_shstrndx, section->sh_name) ||
        section->sh_link >= object->header->e_shnum ||
        (is_loaded && !hgd_elf_loads(object, section->sh_addr, section->sh_size, 0)))
        return "sections";
    if (section->sh_type == SHT_SYMTAB || section->sh_type == SHT_DYNSYM)
        return check_symbols(object, section) ? NULL : "symbols";
    if (section->sh_type == SHT_RELA)
        return check_relocations(object, section) ? NULL : "relocations";
    return NULL;
}

static void start_libelf(void)
{
    elf_version(EV_CURRENT);
}

hipError_t hgd_elf_open(struct hgd_elf *object, uint8_t *bytes, size_t n_bytes,
                        struct hgd_reason *why)
{
    const Elf64_Ehdr *header = (const void *)bytes;
    *object = (struct hgd_elf){
        .bytes = { bytes, n_bytes },
        .header = header,
        .segments = (const void *)(bytes + header->e_phoff),
        .sections = (const void *)(bytes + header->e_shoff),
    };
    for (unsigned i = 0; i < header->e_shnum; i++) {
        const char *part = check_section(object, &object->sections[i]);
        if (part)
            return damaged(why, part);
    }

    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_libelf);
    object->elf = elf_memory((char *)bytes, n_bytes);
    return elf_kind(object->elf) == ELF_K_ELF ? hipSuccess : damaged(why, "header");
}

void hgd_elf_close(struct hgd_elf *object)
{
    elf_end(object->elf);
}
