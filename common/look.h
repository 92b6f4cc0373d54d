/* Looking for what may not be there. A caller takes failure for "nothing here", which is right if
 * the error is an answer about the path, such as ENOENT. An error such as EIO or EMFILE is none,
 * and whatever is there would go uncovered. So the first of those is kept, as ferror keeps a
 * stream's, until look_check turns it into a refusal. The readers in fd.h take part too. */
#pragma once

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "common/error.h"

/* Whether the errno CODE is an answer about a path, and not a failure to get one. */
bool look_is_answer(int code);

/* Returns RESULT, that of a call on PATH from FOLDER, and leaves errno alone. */
int look_note_at(int result, int folder, const char *path);
#define look_note(result, path) look_note_at(result, AT_FDCWD, path)

int look_stat(const char *path, struct stat *status);
int look_lstat(const char *path, struct stat *status);
int look_lstat_at(int folder, const char *path, struct stat *status);
int look_access(const char *path, int mode);
DIR *look_opendir(const char *path);

/* Fails if a look of this thread's has had no answer since the last check. */
int look_check(struct error *err);
