/* The table of segments of an ELF file of this machine's class. */
#pragma once

#include <link.h>
#include <stddef.h>

typedef ElfW(Phdr) elf_segment;

/* Copies out the first segment of TYPE, and returns where its entry lies in BYTES; or 0. */
size_t elf_find_segment(const char *bytes, size_t length, unsigned type, elf_segment *found);
