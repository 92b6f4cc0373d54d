#include "programs/scan/exclusions.h"

#include <ctype.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "common/path.h"
#include "common/policies.h"

static bool component_matches(const char *pattern, size_t pattern_length, const char *name,
                              size_t length)
{
    if (*pattern == '*' && pattern_length == 1)
        return true;
    if (*pattern != '*' && *pattern != *name)
        return false;
    char pattern_copy[NAME_MAX + 1];
    char name_copy[NAME_MAX + 1];
    (void)snprintf(pattern_copy, sizeof pattern_copy, "%.*s", (int)pattern_length, pattern);
    (void)snprintf(name_copy, sizeof name_copy, "%.*s", (int)length, name);
    return fnmatch(pattern_copy, name_copy, 0) == 0;
}

/* Whether the last components of the path, which ends at END, match those of the pattern. */
static bool ends_like(const char *path, const char *end, const char *pattern, size_t length)
{
    while (end > path) {
        const char *slash = memrchr(pattern, '/', length);
        const char *last = slash ? slash + 1 : pattern;
        const char *name = (const char *)memrchr(path, '/', (size_t)(end - path)) + 1;
        if (!component_matches(last, (size_t)(pattern + length - last), name, (size_t)(end - name)))
            return false;
        if (!slash)
            return true;
        length = (size_t)(slash - pattern);
        end = name - 1;
    }
    return false;
}

/* npm unpacks a package in place, and its package.json need not come first. */
static bool is_listed(const char *path, const char *const *policy, bool is_late)
{
    const char *end = path + strlen(path);
    policy_each(line, policy) {
        const char *space = strchr(*line, ' ');
        if (!ends_like(path, end, *line, (size_t)(space - *line)))
            continue;
        char marker[PATH_MAX + NAME_MAX];
        (void)snprintf(marker, sizeof marker, "%s/%s", path, space + 1);
        if ((is_late && streq(space + 1, "package.json") && path_name(path)[0] != '.') ||
            access(marker, F_OK) == 0)
            return true;
    }
    return false;
}

bool dir_is_dependency(const struct scan_root *root, const char *path, bool is_late)
{
    return is_listed(path, policy_dependencies, is_late) ||
           (!root->is_requested && is_listed(path, policy_installed_software, false));
}

bool file_is_in_dependency(const struct scan_root *root, const char *path)
{
    SCOPED(pool_free) struct pool pool = {0};
    for (path = path_parent(&pool, path); strlen(path) > strlen(root->path);
         path = path_parent(&pool, path)) {
        if (dir_is_dependency(root, path, false))
            return true;
    }
    return false;
}

/* Git names its own files in capitals, as in COMMIT_EDITMSG, and must be able to write them. */
bool entry_is_git_data(const char *path, const char *name)
{
    static const char *const data[] = {"annex",       "index",    "lfs",          "objects",
                                       "packed-refs", "refs",     "rebase-apply", "rebase-merge",
                                       "reftable",    "rr-cache", "sequencer"};
    const char *gitdir = strstr(path, "/.git");
    while (gitdir && !strchr("/", gitdir[strlen("/.git")]))
        gitdir = strstr(gitdir + 1, "/.git");
    if (!gitdir || strstr(gitdir, "/logs") || strstr(gitdir, "/hooks"))
        return false;
    array_each(each, data) {
        if (streq(name, *each))
            return true;
    }
    return (isupper((unsigned char)name[0]) && isupper((unsigned char)name[1]) &&
            !ends_with(path, "/modules")) ||
           ends_with(name, ".lock");
}
