#include "common/segments.h"

#include <string.h>

size_t elf_find_segment(const char *bytes, size_t length, unsigned type, elf_segment *found)
{
    ElfW(Ehdr) header;
    if (length < sizeof header || memcmp(bytes, ELFMAG, SELFMAG) != 0)
        return 0;
    memcpy(&header, bytes, sizeof header);
    if (header.e_phentsize != sizeof *found || header.e_phoff > length ||
        header.e_phnum > (length - header.e_phoff) / sizeof *found)
        return 0;
    for (size_t i = 0; i < header.e_phnum; i++) {
        size_t at = header.e_phoff + i * sizeof *found;
        memcpy(found, bytes + at, sizeof *found);
        if (found->p_type == type)
            return at;
    }
    return 0;
}
