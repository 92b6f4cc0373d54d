#include "launcher/core/pattern.h"

#include <glob.h>
#include <unistd.h>

#include "common/checked.h"
#include "common/fd.h"
#include "common/path.h"
#include "common/text.h"

/* By itself, glob takes any failure to read a directory for its end. */
static void *glob_open(const char *path)
{
    return checked_opendir(path);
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
                    .gl_stat = checked_stat,
                    .gl_lstat = checked_lstat};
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
        SCOPED_DIR dir = checked_opendir(pool_format(&scratch, "%s%s/", top, directory));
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
    bool is_special = strpbrk(pattern, PATTERN_SPECIAL);
    if (checked_access(literal, F_OK) == 0 || errno == EACCES)
        list_add(pool, paths, literal);
    strings patterns = is_special ? pattern_expand(pool, base, pattern) : (strings){0};
    list_each(each, patterns)
        add_matches(pool, *each, &paths);
    return paths;
}
