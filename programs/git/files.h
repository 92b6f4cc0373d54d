/* Opens git's files for the parsers. These return -1 and set errno. */
#pragma once

#include "common/buf.h"

/* For a helper that can ask for a file that its confinement does not let it open. Wherever a
 * function takes one, it may be NULL. */
struct git_opener {
    int (*open)(void *data, const char *path);
    void *data;
};

int git_open(const struct git_opener *opener, const char *path);
/* Reads a regular file of at most LIMIT bytes. */
int git_read(const struct git_opener *opener, const char *path, size_t limit, struct buf *out);
/* The same, for a descriptor from which nothing has been read. PATH is for a message. */
int git_read_fd(int fd, const char *path, size_t limit, struct buf *out);
