/* Which paths in a workspace another program acts on later, by policies/protected.list. Paths are
 * relative to the workspace, with no ".", ".." or doubled slash. Nothing here touches a file. */
#pragma once

#include "common/base.h"

/* Why the path is protected, as in "it tells an editor what to run", or NULL if it is not. All that
 * lies beneath a protected directory is protected. */
const char *protected_reason(const char *relative_path);

/* The same for a symbolic link, which is also protected where it would stand in for the directory
 * that holds a protected path, as .github does. */
const char *protected_link_reason(const char *relative_path);

/* Either of those, for only the kinds that are protected at every level. */
const char *protected_host_reason(const char *relative_path, bool is_link);

/* For a walk that has already judged the directories above: the same two answers for NAME in a
 * directory named DIR, and whether a directory of some name can be passed over. */
const char *protected_entry_reason(const char *dir, const char *name, bool is_link);
bool protected_skips_dir(const char *name);
