#include "common/pattern.h"

#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>

#include "common/buf.h"
#include "common/path.h"
#include "common/text.h"

enum {
    MAX_BRACE_GROUPS = 4 /* any more are taken literally */
};

/* Writes a ** that runs on into a name, as in **.pem, as a component of its own. */
static const char *tidy(struct pool *pool, const char *pattern)
{
    SCOPED(buf_free) struct buf text = {0};
    strings parts = text_split(pool, pattern, "/");
    list_each(part, parts) {
        if (starts_with(*part, "**") && (*part)[2])
            buf_format(&text, "/**/%s", *part + 1);
        else if (!streq(*part, "."))
            buf_format(&text, "/%s", *part);
    }
    return pool_format(pool, "%s%s", buf_text(&text), ends_with(pattern, "/") ? "/" : "");
}

static void expand_braces(struct pool *pool, const char *pattern, size_t from, int groups,
                          strings *all)
{
    const char *close = strchr(pattern + from, '}');
    const char *open =
        close ? memrchr(pattern + from, '{', (size_t)(close - pattern) - from) : NULL;
    if (close && (!open || !memchr(open, ',', (size_t)(close - open)))) {
        expand_braces(pool, pattern, (size_t)(close + 1 - pattern), groups, all);
        return;
    }
    if (!close || groups == MAX_BRACE_GROUPS) {
        list_add(pool, *all, tidy(pool, pattern));
        return;
    }
    for (const char *choice = open + 1; choice <= close; choice += strcspn(choice, ",}") + 1)
        expand_braces(pool,
                      pool_format(pool, "%.*s%.*s%s", (int)(open - pattern), pattern,
                                  (int)strcspn(choice, ",}"), choice, close + 1),
                      from, groups + 1, all);
}

strings pattern_expand(struct pool *pool, const char *base, const char *pattern)
{
    SCOPED(buf_free) struct buf quoted = {0};
    for (; *base && *pattern != '/'; base++) {
        if (strchr(PATTERN_SPECIAL, *base))
            buf_add_char(&quoted, '\\');
        buf_add_char(&quoted, *base);
    }
    strings all = {0};
    expand_braces(pool, path_join(pool, buf_text(&quoted), pattern), quoted.length, 0, &all);
    return all;
}

bool pattern_matches(const char *pattern, const char *path)
{
    while (*pattern && !streq(pattern, "/")) {
        size_t length = strcspn(++pattern, "/");
        if (length == 2 && starts_with(pattern, "**")) {
            while (*path && !pattern_matches(pattern + length, path))
                path = strchrnul(path + 1, '/');
            return *path || pattern_matches(pattern + length, path);
        }
        if (!*path)
            return false;
        char wanted[PATH_MAX];
        char name[NAME_MAX + 1];
        size_t name_length = strcspn(++path, "/");
        (void)snprintf(wanted, sizeof wanted, "%.*s", (int)length, pattern);
        (void)snprintf(name, sizeof name, "%.*s", (int)name_length, path);
        if (fnmatch(wanted, name, 0) != 0)
            return false;
        pattern += length;
        path += name_length;
    }
    return !*path;
}
