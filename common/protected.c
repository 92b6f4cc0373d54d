#include "common/protected.h"

#include <fnmatch.h>
#include <limits.h>
#include <sys/param.h>

#include "common/policies.h"

static const struct kind {
    const char *const *patterns;
    const char *reason;
    bool runs_on_host;
} kinds[] = {
    {policy_protected_ci, "it tells a CI service what to run", false},
    {policy_protected_instructions, "it configures or instructs an agent", false},
    {policy_protected_editor, "it tells an editor what to run", true},
    {policy_protected_agent, "it configures or instructs an agent", true},
    {policy_protected_shell, "it runs when a shell starts", true},
    {policy_protected_hooks, "it tells git or its hooks what to run", true},
};

/* Returns how long the first name of PATH is. */
static size_t copy_first_name(char name[NAME_MAX + 1], const char *path)
{
    size_t length = strcspn(path, "/");
    *(char *)mempcpy(name, path, MIN(length, NAME_MAX)) = '\0';
    return length;
}

static bool whole_name_matches(const char *pattern, const char *name)
{
    char first[NAME_MAX + 1];
    (void)copy_first_name(first, pattern);
    return fnmatch(first, name, FNM_CASEFOLD) == 0;
}

static bool differ_beyond_case(char one, char other)
{
    return ((one ^ other) & ~('a' ^ 'A')) != 0;
}

/* Compares NAME with PATTERN up to its slash. A walk asks this of every file and every pattern,
 * so most answers come from the first two letters. */
static inline bool name_matches(const char *pattern, const char *name)
{
    if (pattern[0] == '*')
        return strlen(name) >= strlen(pattern + 1) && fnmatch(pattern, name, FNM_CASEFOLD) == 0;
    return !differ_beyond_case(pattern[0], name[0]) && !differ_beyond_case(pattern[1], name[1]) &&
           whole_name_matches(pattern, name);
}

static bool entry_matches(const char *pattern, const char *dir, const char *name, bool is_link)
{
    if (name_matches(pattern, name) && (is_link || !strchr(pattern, '/')))
        return true;
    const char *slash = name_matches(pattern, dir) ? strchr(pattern, '/') : NULL;
    return slash && name_matches(slash + 1, name);
}

static const char *entry_reason(const char *dir, const char *name, bool is_link, bool is_for_host)
{
    array_each(kind, kinds) {
        if (is_for_host && !kind->runs_on_host)
            continue;
        policy_each(pattern, kind->patterns) {
            if (entry_matches(*pattern, dir, name, is_link))
                return kind->reason;
        }
    }
    return NULL;
}

const char *protected_entry_reason(const char *dir, const char *name, bool is_link)
{
    return entry_reason(dir, name, is_link, false);
}

bool protected_skips_dir(const char *name)
{
    policy_each(skipped, policy_unprotected_dirs) {
        if (streq(*skipped, name))
            return true;
    }
    return false;
}

/* Returns what follows a directory of checkouts at the start of PATH, or PATH. */
static const char *skip_checkout_dir(const char *path)
{
    policy_each(dir, policy_checkout_dirs) {
        if (starts_with(path, *dir) && path[strlen(*dir)] == '/')
            return path + strlen(*dir) + 1;
    }
    return path;
}

static const char *path_reason(const char *path, bool is_link, bool is_for_host)
{
    char names[2][NAME_MAX + 1] = {"", ""};
    for (int turn = 0; *path; turn = !turn) {
        path = skip_checkout_dir(path);
        char *name = names[turn];
        size_t length = copy_first_name(name, path);
        path += length + (path[length] == '/');
        const char *reason = entry_reason(names[!turn], name, is_link && !*path, is_for_host);
        if (reason || protected_skips_dir(name))
            return reason;
    }
    return NULL;
}

const char *protected_reason(const char *relative_path)
{
    return path_reason(relative_path, false, false);
}

const char *protected_link_reason(const char *relative_path)
{
    return path_reason(relative_path, true, false);
}

const char *protected_host_reason(const char *relative_path, bool is_link)
{
    return path_reason(relative_path, is_link, true);
}
