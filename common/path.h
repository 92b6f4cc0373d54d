/* Paths as text. Nothing here touches the filesystem. */
#pragma once

#include "common/pool.h"

/* PATH if it is absolute, else BASE/PATH. */
char *path_join(struct pool *pool, const char *base, const char *path);

/* Without "." segments, and without doubled or trailing slashes. */
char *path_tidy(struct pool *pool, const char *path);

/* As a filesystem that ignores letter case would compare it with a name in ASCII. */
char *path_fold(struct pool *pool, const char *path);

/* For the rest, paths are absolute and have no ".", ".." or doubled slash. */

/* Whether PATH is such a one. */
bool path_is_plain(const char *path);
/* Whether PATH is ROOT or lies beneath it. */
bool path_within(const char *path, const char *root);
bool path_within_any(const char *path, const strings *roots);
/* The part of PATH beneath ROOT, with no leading slash. PATH must be within ROOT. */
const char *path_beneath(const char *path, const char *root);
char *path_parent(struct pool *pool, const char *path);
const char *path_name(const char *path);
