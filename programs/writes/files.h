/* The broker's ways with descriptors. These return -1 and set errno. */
#pragma once

#include <sys/stat.h>

#include "common/buf.h"
#include "common/pool.h"

struct handle {
    char text[16];
};

/* A path that leads to the file open as FD, whatever has become of its name. It is relative to the
 * broker's working directory, /proc/self/fd. */
struct handle handle_of(int fd);

/* The broker makes a workload's calls with the workload's rights. For its own work it can ignore
 * the modes of the caller's files, where it has a user namespace. Leaves errno alone. */
void files_override_modes_if(bool overrides);

/* Opens a regular file for reading, whatever its mode, and follows no link. */
int files_open_content(int dir, const char *name);
/* Reads a small regular file in the same way. */
int files_read_text(int dir, const char *name, struct buf *text);
/* Returns NULL with errno. */
const char *files_read_link(struct pool *pool, int dir, const char *name);

/* Makes NAME, with MODE exactly, and the content and times of FROM. With a FROM of -1 it is empty.
 * Holes are kept. */
int files_copy(int from, int dir, const char *name, mode_t mode);
bool files_are_equal(int left, int right);

enum writers {
    WRITERS_NONE,
    WRITERS_SOME,
    WRITERS_UNKNOWN,
};

/* Whether anybody has the file open for writing. FD is open for reading. With WRITERS_NONE, STATUS
 * is from a moment when nobody had. */
enum writers files_find_writers(int fd, struct stat *status);
