#include "launcher/host/pattern.h"

#include <fnmatch.h>
#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/look.h"
#include "common/path.h"
#include "common/text.h"

#define SPECIAL "*?[{\\"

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
        if (strchr(SPECIAL, *base))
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

/* By itself, glob takes any failure to read a directory for its end. */
static void *glob_open(const char *path)
{
    return look_opendir(path);
}

static struct dirent *glob_next(void *dir)
{
    return dir_next(dir);
}

static void glob_close(void *dir)
{
    closedir(dir);
}

static void add_globbed(struct pool *pool, const char *pattern, strings *paths)
{
    glob_t found = {.gl_opendir = glob_open,
                    .gl_readdir = glob_next,
                    .gl_closedir = glob_close,
                    .gl_stat = look_stat,
                    .gl_lstat = look_lstat};
    if (glob(pattern, GLOB_ALTDIRFUNC, NULL, &found) == GLOB_NOSPACE)
        out_of_memory();
    for (size_t i = 0; i < found.gl_pathc; i++)
        list_add(pool, *paths, pool_copy(pool, found.gl_pathv[i]));
    globfree(&found);
}

/* REST starts with its first **. A directory that matches stands for all that is in it. */
static void add_beneath(struct pool *pool, const char *top, const char *rest, strings *paths)
{
    if (pattern_matches(rest, "")) {
        list_add(pool, *paths, top);
        return;
    }
    SCOPED(pool_free) struct pool scratch = {0};
    strings queue = {0};
    list_add(&scratch, queue, "");
    for (size_t next = 0; next < queue.count; next++) {
        const char *directory = queue.items[next];
        SCOPED_DIR dir = look_opendir(pool_format(&scratch, "%s%s/", top, directory));
        for (const struct dirent *entry = NULL; dir && (entry = dir_next(dir));) {
            SCOPED(buf_free) struct buf path = {0};
            buf_format(&path, "%s/%s", directory, entry->d_name);
            if (pattern_matches(rest, path.data) &&
                (entry->d_type != DT_REG || !ends_with(rest, "/")))
                list_add(pool, *paths, pool_format(pool, "%s%s", top, path.data));
            else if (entry->d_type == DT_DIR && !streq(entry->d_name, ".git"))
                list_add(&scratch, queue, pool_copy(&scratch, path.data));
        }
    }
}

static void add_matches(struct pool *pool, const char *pattern, strings *paths)
{
    const char *deep = strstr(pattern, "/**");
    if (!deep) {
        add_globbed(pool, pattern, paths);
        return;
    }
    strings tops = {0};
    add_globbed(pool, deep == pattern ? "/" : pool_copy_n(pool, pattern, (size_t)(deep - pattern)),
                &tops);
    list_each(top, tops)
        add_beneath(pool, *top, deep, paths);
}

strings pattern_resolve(struct pool *pool, const char *base, const char *pattern)
{
    strings paths = {0};
    const char *literal = path_join(pool, base, pattern);
    bool is_special = strpbrk(pattern, SPECIAL);
    if (look_access(literal, F_OK) == 0 || errno == EACCES)
        list_add(pool, paths, literal);
    strings patterns = is_special ? pattern_expand(pool, base, pattern) : (strings){0};
    list_each(each, patterns)
        add_matches(pool, *each, &paths);
    return paths;
}
