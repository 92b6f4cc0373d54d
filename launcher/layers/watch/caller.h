/* Reads the arguments of a system call from the memory of the process that waits in it. */
#pragma once

#include <sys/types.h>

#include "common/pool.h"

enum {
    CALLER_WINDOW_BYTES = 4096 /* divides every page size, so it is readable whole or not at all */
};

/* Arguments lie close together, so most are in the piece of memory that was read last. */
struct caller {
    pid_t process;
    bool is_filled;
    uint64_t start;
    char bytes[CALLER_WINDOW_BYTES];
};

int caller_read_word(struct caller *caller, uint64_t address, uint64_t *word);

/* Reads no more than MOST bytes of it. Returns NULL, with errno. */
const char *caller_read_text(struct pool *pool, struct caller *caller, uint64_t address,
                             size_t most);

/* A relative PATH starts at the caller's descriptor BASE, and an empty one means that descriptor.
 */
const char *caller_absolute_path(struct pool *pool, const struct caller *caller, int base,
                                 const char *path);
