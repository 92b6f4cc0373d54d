/* Small files that astbox keeps in its state directory. */
#pragma once

#include "common/pool.h"

/* Replaces PATH in one step. Returns -1 with errno. */
int state_replace(int dir, const char *path, const void *bytes, size_t length);

/* A file of fields is a format name and version, then fields, each of them ended by a NUL. Paths
 * are bytes, which JSON could not hold. */

/* Replaces PATH in one step. Each of LISTS is written with an empty field after it. */
int fields_write(int dir, const char *path, const char *format, const strings *const *lists,
                 size_t count);
/* Fails with EBADMSG if the format differs or the file is cut short. */
int fields_read(struct pool *pool, int dir, const char *path, const char *format,
                strings *const *lists, size_t count);
