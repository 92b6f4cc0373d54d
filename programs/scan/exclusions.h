/* What the search leaves out because nobody keeps a secret there. */
#pragma once

#include "programs/scan/protocol.h"

/* Whether the directory at PATH is an installed dependency. IS_LATE is for during a run, when a
 * package may be only half unpacked. */
bool dir_is_dependency(const struct scan_root *root, const char *path, bool is_late);

/* Whether the file at PATH lies in one, beneath ROOT. */
bool file_is_in_dependency(const struct scan_root *root, const char *path);

/* Whether the entry NAME of the directory at PATH is one of git's own files. */
bool entry_is_git_data(const char *path, const char *name);
