#include <fnmatch.h>

#include "common/path.h"
#include "launcher/report/card.h"
#include "launcher/report/changes.h"

enum access {
    ACCESS_NONE,
    ACCESS_READ,
    ACCESS_WRITE,
};

static bool lies_within(const char *path, const char *root)
{
    return streq(root, "/") ||
           (*root && path_within(path, root) && !strstr(path + strlen(root), ".."));
}

/* What the innermost of PATHS that holds PATH gives to it. */
static enum access access_to(json_t *paths, const char *path)
{
    enum access access = ACCESS_NONE;
    const char *innermost = NULL;
    const char *root = NULL;
    const json_t *value = NULL;
    json_object_foreach(paths, root, value)
    {
        if (lies_within(path, root) && (!innermost || lies_within(root, innermost))) {
            innermost = root;
            access = streq(json_text_of(value), "write") ? ACCESS_WRITE : ACCESS_READ;
        }
    }
    return access;
}

static void review_path(const struct review *review, json_t *before, json_t *now, const char *path)
{
    static const char *const names[] = {"not granted", "read-only", "writable"};
    const char *name = streq(path, ".") ? "the workspace" : path;
    enum access was = access_to(before, path);
    enum access is = access_to(now, path);
    if (was != is) {
        changes_add(review, "paths", is > was, "%s was %s, and is now %s", name, names[was],
                    names[is]);
    } else if (!json_object_get(now, path)) {
        changes_add(review, "paths", false, "%s is no longer granted by name", name);
    } else if (!json_object_get(before, path)) {
        /* Inside what is writable anyway, a grant lifts the guard on a hook or a protected path. */
        bool is_nested = is == ACCESS_WRITE && strchr(path + 1, '/') &&
                         access_to(now, path_parent(review->pool, path)) == ACCESS_WRITE;
        changes_add(review, "paths", is_nested, "%s is now granted by name, as %s", name,
                    names[is]);
    }
}

static void review_paths(const struct review *review)
{
    json_t *before = configured(review->before, "paths");
    json_t *now = configured(review->now, "paths");
    const char *path = NULL;
    const json_t *access = NULL;
    json_object_foreach(now, path, access)
    {
        if (!json_equal(access, json_object_get(before, path)))
            review_path(review, before, now, path);
    }
    json_object_foreach(before, path, access)
    {
        if (!json_object_get(now, path))
            review_path(review, before, now, path);
    }
}

static bool any_holds(const json_t *roots, const json_t *path)
{
    const json_t *root = NULL;
    json_each(root, roots) {
        if (lies_within(json_text_of(path), json_text_of(root)))
            return true;
    }
    return false;
}

static void review_hidden(const struct review *review)
{
    const json_t *before = configured(review->before, "hide");
    const json_t *now = configured(review->now, "hide");
    const json_t *path = NULL;
    json_each(path, before) {
        if (!any_holds(now, path))
            changes_add(review, "hide", true, "%s is no longer hidden", json_text_of(path));
    }
    json_each(path, now) {
        if (!list_contains(before, path))
            changes_add(review, "hide", false, "%s is now hidden", json_text_of(path));
    }
}

static bool passes(json_t *variables, const char *name)
{
    const char *pattern = NULL;
    const json_t *how = NULL;
    json_object_foreach(variables, pattern, how)
    {
        if (streq(json_text_of(how), "passed") && fnmatch(pattern, name, FNM_NOESCAPE) == 0)
            return true;
    }
    return false;
}

/* An exact name lets a secret through and a pattern does not. So an earlier pattern covers a new
 * name only if the score shows that no secret was passed. */
static bool passed_before(const struct review *review, const char *name)
{
    return (strchr(name, '*') || card_fingerprint(review->now).strength[LAYER_CREDENTIALS] >= 3) &&
           passes(configured(review->before, "env"), name);
}

static void review_variables(const struct review *review)
{
    json_t *before = configured(review->before, "env");
    json_t *now = configured(review->now, "env");
    const char *name = NULL;
    const json_t *how = NULL;
    json_object_foreach(now, name, how)
    {
        const char *was = json_text_at(before, name);
        if (!streq(was, json_text_of(how)))
            changes_add(review, "env", !streq(was, "passed") && !passed_before(review, name),
                        "the variable %s is now %s", name, json_text_of(how));
    }
    json_object_foreach(before, name, how)
    {
        /* A value that was set replaced the caller's, which a pattern may now let through. */
        if (!json_object_get(now, name))
            changes_add(review, "env", streq(json_text_of(how), "set") && passes(now, name),
                        "the variable %s is no longer %s", name, json_text_of(how));
    }
}

static void review_tools(const struct review *review)
{
    const json_t *before = configured(review->before, "tools");
    const json_t *now = configured(review->now, "tools");
    if (json_array_size(before) > 0 && json_array_size(now) == 0) {
        changes_add(review, "tools", true, "the list of tools has gone, so any program can start");
        return;
    }
    const json_t *tool = NULL;
    json_each(tool, now) {
        if (!list_contains(before, tool))
            changes_add(review, "tools", json_array_size(before) > 0, "the tool %s is now listed",
                        json_text_of(tool));
    }
    json_each(tool, before) {
        if (!list_contains(now, tool))
            changes_add(review, "tools", false, "the tool %s is no longer listed",
                        json_text_of(tool));
    }
}

void changes_in_access(const struct review *review)
{
    review_paths(review);
    review_hidden(review);
    review_variables(review);
    review_tools(review);
}
