/* Reads words and strings from another process's memory, one window at a time. */
#pragma once

#include "common/base.h"

enum {
    WINDOW_BYTES = 4096 /* divides every page size, so a window is readable whole or not at all */
};

/* Set `fetch` and `data`, and leave the rest zero. A call's arguments lie close together, so the
 * window that was read last is kept. */
struct memory {
    int (*fetch)(void *data, uint64_t start, char window[WINDOW_BYTES]); /* -1 with errno */
    void *data;

    bool is_filled;
    uint64_t start;
    char window[WINDOW_BYTES];
};

/* These return -1 with errno. */

int memory_read_word(struct memory *memory, uint64_t address, uint64_t *word);

/* Copies a string, cut at LIMIT bytes, and ends it with a NUL. TEXT has room for LIMIT + 1. */
int memory_read_text(struct memory *memory, uint64_t address, char *text, size_t limit);
