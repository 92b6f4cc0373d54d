/* Looking for what may not be there. A caller takes failure for "nothing here", which is right if
 * the error is an answer about the path, such as ENOENT. An error such as EIO or EMFILE is none,
 * and whatever is there would go uncovered. So the first of those is kept, as ferror keeps a
 * stream's, until checked_result turns it into a refusal. The readers in fd.h take part too. */
#pragma once

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "common/error.h"

/* Whether the errno CODE is an answer about a path, and not a failure to get one. */
bool checked_is_answer(int code);

/* Returns RESULT, that of a call on PATH from DIR, and leaves errno alone. */
int checked_note_at(int result, int dir, const char *path);
#define checked_note(result, path) checked_note_at(result, AT_FDCWD, path)

int checked_stat(const char *path, struct stat *status);
int checked_lstat(const char *path, struct stat *status);
int checked_lstat_at(int dir, const char *path, struct stat *status);
int checked_access(const char *path, int mode);
DIR *checked_opendir(const char *path);

/* Fails if a look of this thread's has had no answer since the last check. */
int checked_result(struct error *err);
