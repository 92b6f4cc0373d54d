#include "launcher/modules/staging/guards.h"

#include <stdlib.h>

#include "common/checked.h"
#include "common/fd.h"
#include "common/path.h"
#include "common/resolve.h"
#include "launcher/core/protected_links.h"
#include "launcher/modules/secrets/secrets.h"

struct search {
    struct stage *stage;
    struct pool *scratch;
    strings links; /* those to follow */
};

/* A link to the top of a tree would have all of it held back. */
static bool add_target(struct search *search, const char *path)
{
    struct stage *stage = search->stage;
    const char *folded = path_fold(search->scratch, path);
    if (!path_within_any(path, &stage->trees) || strings_contain(&stage->trees, path) ||
        strings_contain(&stage->link_targets, folded))
        return false;
    list_add(stage->pool, stage->link_targets, pool_copy(stage->pool, folded));
    return true;
}

/* The path of the result is NULL if it cannot be told. Any link on the way could be replaced. */
static struct resolved follow(struct search *search, const char *path)
{
    struct resolved place;
    if (resolve_path(search->scratch, path, &place) < 0)
        place.path = NULL;
    list_each(link, place.links)
        (void)add_target(search, link->path);
    return place;
}

static void follow_links(struct search *search)
{
    for (size_t i = 0; i < search->links.count && i < MAX_FOLLOWED_LINKS; i++) {
        struct resolved target = follow(search, search->links.items[i]);
        if (target.path && add_target(search, target.path) && target.exists &&
            S_ISDIR(target.status.st_mode))
            protected_links_add(search->scratch, target.path, &search->links);
    }
}

static void add_search_dir(struct search *search, const char *path)
{
    struct stage *stage = search->stage;
    const char *dir = follow(search, path).path;
    if (dir && (stage->search_path.count > 0 || path_within_any(dir, &stage->trees)))
        list_add(stage->pool, stage->search_path, pool_copy(stage->pool, dir));
}

/* A relative entry is taken from the workspace's top, and from where the user stands. An empty one
 * is the same as ".". */
static void read_search_path(struct search *search, const struct view *view)
{
    const char *variable = getenv("PATH");
    for (char *rest = variable ? pool_copy(search->scratch, variable) : NULL; rest;) {
        const char *entry = strsep(&rest, ":");
        add_search_dir(search, path_join(search->scratch, view->workspace, entry));
        if (entry[0] != '/')
            add_search_dir(search, path_join(search->scratch, view->start_dir, entry));
    }
}

/* Such as .venv/bin/python3, which leads to a file that has no such name. */
static void find_shadowing_links(struct search *search, const char *path)
{
    SCOPED_DIR dir = checked_opendir(path);
    for (const struct dirent *entry = NULL; dir && (entry = dir_next(dir));) {
        if (entry->d_type != DT_LNK)
            continue;
        const char *link = path_join(search->scratch, path, entry->d_name);
        if (stage_shadows_program(search->stage, link))
            list_add(search->scratch, search->links, link);
    }
}

void stage_find_guards(struct stage *stage, const struct context *context)
{
    SCOPED(pool_free) struct pool scratch = {0};
    struct search search = {stage, .scratch = &scratch};
    read_search_path(&search, &context->view);
    list_each(dir, stage->search_path) {
        if (path_within_any(*dir, &stage->trees))
            find_shadowing_links(&search, *dir);
    }
    list_each(path, secrets_search(context)->protected_paths) {
        struct stat status;
        if (lstat(*path, &status) == 0 && S_ISLNK(status.st_mode))
            list_add(&scratch, search.links, *path);
    }
    follow_links(&search);
}
