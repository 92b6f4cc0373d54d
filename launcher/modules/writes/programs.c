/* A program in a directory on the caller's PATH runs unasked if a later directory has its name. */
#include <stdlib.h>

#include "common/checked.h"
#include "common/fd.h"
#include "common/path.h"
#include "launcher/modules/writes/state.h"

/* An empty entry means the working directory, as "." does. */
static strings split_search_path(struct pool *pool)
{
    strings entries = {0};
    char *rest = getenv("PATH") ? pool_copy(pool, getenv("PATH")) : NULL;
    while (rest) {
        const char *entry = strsep(&rest, ":");
        list_add(pool, entries, *entry ? entry : ".");
    }
    return entries;
}

static void add_names(struct pool *pool, const char *dir, strings *names)
{
    SCOPED_DIR listing = checked_opendir(dir);
    for (const struct dirent *entry = NULL; listing && (entry = dir_next(listing));) {
        if (entry->d_type != DT_DIR)
            list_add(pool, *names, path_fold(pool, entry->d_name));
    }
}

/* Such as .venv/bin/python3, which leads to a file that has no such name. */
static void guard_links(struct context *context, const struct program_dir *dir)
{
    SCOPED_DIR listing = checked_opendir(dir->path);
    for (const struct dirent *entry = NULL; listing && (entry = dir_next(listing));) {
        if (entry->d_type == DT_LNK &&
            strings_sorted_contain(&dir->shadowed, path_fold(&context->scratch, entry->d_name)))
            view_add_guard(context, path_join(&context->scratch, dir->path, entry->d_name),
                           "it shadows a program on your PATH");
    }
}

static void add_dir(struct context *context, const char *path, const strings *later)
{
    struct pool *pool = context->pool;
    struct write_rules *rules = &context->spec.writes;
    struct resolved place;
    if (resolve_path(pool, path, &place) < 0)
        return;
    list_each(link, place.links)
        view_guard_link(context, link->path, "it leads to a directory on your PATH");
    list_each(known, rules->program_dirs) {
        if (streq(known->path, place.path))
            return;
    }
    if (!view_is_brokered(context, place.path))
        return;
    struct program_dir dir = {.path = place.path};
    strings listed = {0};
    list_each(entry, *later) {
        struct resolved other;
        if (**entry != '/' || !resolve_existing(&context->scratch, *entry, &other) ||
            streq(other.path, place.path) || strings_contain(&listed, other.path))
            continue;
        list_add(&context->scratch, listed, other.path);
        add_names(pool, other.path, &dir.shadowed);
    }
    strings_sort(&dir.shadowed);
    list_add(pool, rules->program_dirs, dir);
    guard_links(context, &dir);
}

/* A relative entry is taken from where the user stands, and from the workspace's top. */
void writes_add_program_dirs(struct context *context)
{
    struct pool *scratch = &context->scratch;
    const struct view *view = &context->view;
    strings entries = split_search_path(scratch);
    for (size_t i = 0; i < entries.count; i++) {
        const char *entry = entries.items[i];
        const strings later = {entries.items + i + 1, entries.count - i - 1};
        const struct bind *bind = view_bind_at(view, entry);
        if (bind && bind->role == BIND_SYSTEM)
            continue;
        add_dir(context, path_join(scratch, view->workspace, entry), &later);
        if (entry[0] != '/')
            add_dir(context, path_join(scratch, view->start_dir, entry), &later);
    }
}
