/* What the kernel and the loader look for on behalf of an ELF program. */
#pragma once

#include "common/pool.h"

/* Adds its loader and its run paths to NEEDS. HEAD is the first LENGTH bytes of FD. */
void elf_list_needs(struct pool *pool, int fd, const char *head, size_t length, strings *needs);
