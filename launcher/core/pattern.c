#include "launcher/core/pattern.h"

#include <glob.h>
#include <unistd.h>

#include "common/checked.h"
#include "common/fd.h"
#include "common/path.h"
#include "common/text.h"
#include "common/walk.h"

/* With these, a failure to read a directory is noted. glob alone would treat it as empty. */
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

struct deep_match {
    struct pool *pool;
    const char *top;
    const char *rest; /* of the pattern, from its first ** */
    strings *paths;
};

static int match_entries(void *data, struct walk_dir *dir)
{
    const struct deep_match *match = data;
    if (walk_list(dir) < 0)
        return 0;
    listing_each(entry, dir->listing.data, dir->listing.length) {
        SCOPED(buf_free) struct buf path = {0};
        buf_format(&path, "%s/%s", dir->depth > 0 ? dir->path : "", entry->name);
        if (pattern_matches(match->rest, path.data) &&
            (entry->type != DT_REG || !ends_with(match->rest, "/")))
            list_add(match->pool, *match->paths,
                     pool_format(match->pool, "%s%s", match->top, path.data));
        else if (entry->type == DT_DIR && !streq(entry->name, ".git"))
            walk_descend(dir, entry->name);
    }
    return 0;
}

/* A directory that matches stands for all that is in it. */
static void add_beneath(struct pool *pool, const char *top, const char *rest, strings *paths)
{
    if (pattern_matches(rest, "")) {
        list_add(pool, *paths, top);
        return;
    }
    SCOPED_FD root = checked_note(open(top, O_PATH | O_DIRECTORY | O_CLOEXEC), top);
    if (root < 0)
        return;
    struct walk walk = {root, match_entries, &(struct deep_match){pool, top, rest, paths},
                        .is_breadth_first = true};
    walk_add(&walk, "/");
    (void)walk_tree(&walk);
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
