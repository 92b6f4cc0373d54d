#include "programs/toolchain/elf.h"

#include <limits.h>
#include <unistd.h>

#include "common/segments.h"
#include "common/text.h"

enum {
    MAX_DYNAMIC_ENTRIES = 256,
    MAX_TEXT_BYTES = 4 * PATH_MAX,
};

static const char *read_text(struct pool *pool, int fd, uint64_t offset)
{
    char text[MAX_TEXT_BYTES];
    ssize_t length = offset > INT64_MAX ? -1 : pread(fd, text, sizeof text, (off_t)offset);
    return length < 0 ? "" : pool_copy_n(pool, text, strnlen(text, (size_t)length));
}

/* elf_find_segment has checked that the table lies within HEAD. */
static uint64_t offset_of_address(const char *head, uint64_t address)
{
    ElfW(Ehdr) header;
    memcpy(&header, head, sizeof header);
    for (size_t i = 0; i < header.e_phnum; i++) {
        elf_segment segment;
        memcpy(&segment, head + header.e_phoff + i * sizeof segment, sizeof segment);
        if (segment.p_type == PT_LOAD && address - segment.p_vaddr < segment.p_filesz)
            return segment.p_offset + (address - segment.p_vaddr);
    }
    return UINT64_MAX;
}

static const char *read_run_path(struct pool *pool, int fd, const char *head,
                                 const elf_segment *dynamic)
{
    ElfW(Dyn) entries[MAX_DYNAMIC_ENTRIES];
    ssize_t length = pread(fd, entries, sizeof entries, (off_t)dynamic->p_offset);
    size_t count = length < 0 ? 0 : (size_t)length / sizeof *entries;
    const ElfW(Dyn) *table = NULL;
    const ElfW(Dyn) *path = NULL;
    for (const ElfW(Dyn) *entry = entries; entry < entries + count && entry->d_tag; entry++) {
        if (entry->d_tag == DT_STRTAB)
            table = entry;
        if (entry->d_tag == DT_RUNPATH || (entry->d_tag == DT_RPATH && !path))
            path = entry;
    }
    if (!table || !path)
        return "";
    return read_text(pool, fd, offset_of_address(head, table->d_un.d_ptr + path->d_un.d_val));
}

void elf_list_needs(struct pool *pool, int fd, const char *head, size_t length, strings *needs)
{
    elf_segment segment;
    if (elf_find_segment(head, length, PT_INTERP, &segment))
        list_add(pool, *needs, read_text(pool, fd, segment.p_offset));
    if (!elf_find_segment(head, length, PT_DYNAMIC, &segment))
        return;
    strings dirs = text_split(pool, read_run_path(pool, fd, head, &segment), ":");
    list_each(dir, dirs)
        list_add(pool, *needs, *dir);
}
