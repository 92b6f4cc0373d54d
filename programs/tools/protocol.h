/* astbox-tools reads what the kernel would read at the start of a listed tool, which may lie in the
 * workspace. Each request is one byte with the open file, and is answered by a program_head. */
#pragma once

#include <limits.h>

/* A file of neither kind has an empty one. */
struct program_head {
    int read_error;             /* an errno, or 0 */
    char loader[PATH_MAX];      /* of a dynamically linked program */
    char interpreter[PATH_MAX]; /* after a script's #! */
};

/* The helper's main. It needs only CONFINE_DESCRIPTORS. */
int tools_reader_main(void *unused, int channel);
