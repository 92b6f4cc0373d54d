/* Left to itself, pnpm picks a store from which it can make hard links into the project. In a
 * sandbox there is none, so it would start one in the workspace. */
#include <unistd.h>

#include "common/checked.h"
#include "common/path.h"
#include "launcher/modules/caches/parts.h"

bool cache_is_pnpm_store(const struct cache *cache)
{
    return streq(cache->name, "pnpm-store");
}

/* For a project on another filesystem than the home, it is in the topmost directory of that
 * filesystem that can be written. */
const char *pnpm_default_store(struct context *context, const char *usual)
{
    const struct view *view = &context->view;
    struct stat home;
    struct stat project;
    if (checked_stat(view->home, &home) < 0 || checked_stat(view->workspace, &project) < 0 ||
        home.st_dev == project.st_dev)
        return usual;
    const char *top = view->workspace;
    for (const char *dir = top; !streq(dir, "/");) {
        struct stat status;
        dir = path_parent(context->pool, dir);
        if (checked_stat(dir, &status) < 0 || status.st_dev != project.st_dev)
            break;
        if (checked_access(dir, W_OK) == 0)
            top = dir;
    }
    return path_join(context->pool, top, ".pnpm-store");
}

/* The user's own settings may be carried in the same file. The last of one path wins. */
static void add_setting(struct context *context, const char *name, const char *line)
{
    struct view *view = &context->view;
    const char *path = view_follow_links(context, path_join(context->pool, view->home, name));
    const char *before = "";
    list_each(file, view->generated_files) {
        if (streq(file->path, path) && file->content)
            before = file->content;
    }
    list_add(context->pool, view->generated_files,
             {path, pool_format(context->pool, "%s%s", line, before),
              "so that pnpm uses the store that it does outside"});
}

/* In files, since npm warns of a variable that is meant for pnpm. The second is for pnpm 11. */
void pnpm_name_store(struct context *context, const char *store)
{
    struct pool *pool = context->pool;
    if (strpbrk(store, "\"\\$\n\r"))
        return;
    add_setting(context, ".config/pnpm/rc", pool_format(pool, "store-dir=\"%s\"\n", store));
    add_setting(context, ".config/pnpm/config.yaml",
                pool_format(pool, "storeDir: \"%s\"\n", store));
}
