/* Left to itself, pnpm picks a store from which it can make hard links into the project. In a
 * sandbox there is none, so it would start one in the workspace. */
#include <unistd.h>

#include "common/checked.h"
#include "common/path.h"
#include "launcher/core/places.h"
#include "launcher/modules/caches/parts.h"

/* For a project on another filesystem than the home, it is in the topmost directory of that
 * filesystem that can be written. */
const char *pnpm_locate_store(struct context *context, const char *store)
{
    const struct view *view = &context->view;
    const char *chosen = place_on_host(context->pool, view->home, "$pnpm_config_store_dir");
    if (chosen || (chosen = place_on_host(context->pool, view->home, "$npm_config_store_dir")))
        return chosen;
    struct stat home;
    struct stat project;
    if (checked_stat(view->home, &home) < 0 || checked_stat(view->workspace, &project) < 0 ||
        home.st_dev == project.st_dev)
        return store;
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

/* In files, since npm warns of a variable that is meant for pnpm. The second is for pnpm 11. */
void pnpm_name_store(struct context *context, const char *store)
{
    static const char *const why = "so that pnpm uses the store that it does outside";
    struct pool *pool = context->pool;
    struct view *view = &context->view;
    if (strpbrk(store, "\"\\$\n\r"))
        return;
    list_add(pool, view->generated_files,
             {path_join(pool, view->home, ".config/pnpm/rc"),
              pool_format(pool, "store-dir=\"%s\"\n", store), why});
    list_add(pool, view->generated_files,
             {path_join(pool, view->home, ".config/pnpm/config.yaml"),
              pool_format(pool, "storeDir: \"%s\"\n", store), why});
}
