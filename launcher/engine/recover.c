/* A supervisor that is killed may leave cgroups, and a journal that has no end. The next launch
 * has the modules finish that work. */
#include "common/path.h"
#include "launcher/engine/state.h"

static void announce_quarantine(struct context *context, const struct quarantine *quarantine)
{
    enum {
        MOST_LINES = 20
    };
    size_t moved = 0;
    list_each(item, quarantine->items) {
        if (!item->kept_at)
            context_say(context, "check %s before you use the workspace: %s", item->path,
                        item->reason);
        else if (moved++ < MOST_LINES)
            context_say(context, "quarantined %s as %s: %s", item->path, item->kept_at,
                        item->reason);
    }
    if (moved > MOST_LINES)
        context_say(context, "quarantined %zu more in %s", moved - MOST_LINES, quarantine->dir);
}

static void recover(void *data, const struct run_dir *dir)
{
    struct context *context = data;
    SCOPED(pool_free) struct pool pool = {0};
    const char *id = path_name(dir->path);
    struct quarantine quarantine = {.pool = &pool,
                                    .dir = quarantine_dir(&pool, context->host->state, id)};
    const struct recovery recovery = {id, dir->fd, &quarantine, context->print,
                                      context->host->state};
    for (size_t i = context->modules.count; i-- > 0;) {
        if (context->modules.items[i].module->recover)
            context->modules.items[i].module->recover(&recovery);
    }
    if (quarantine.items.count > 0)
        context_say(context, "run %s was killed before its workspace could be checked", id);
    announce_quarantine(context, &quarantine);
}

void recover_killed_runs(struct context *context)
{
    runs_recover(context->host->state, recover, context);
}
