#include <fnmatch.h>
#include <sched.h>
#include <unistd.h>

#include "common/checked.h"
#include "common/fd.h"
#include "common/path.h"
#include "launcher/core/places.h"
#include "launcher/modules/caches/caches.h"
#include "launcher/modules/caches/parts.h"

enum {
    MAX_PARTS = 256 /* of one cache; each is a mount */
};

struct caches {
    bool is_off;
    cache_list shown;
    const char *kept_home; /* its directory, if what the run adds is to last */
    int lock;
};

static const struct key keys[] = {
    {"no_caches", "--no-caches", .help = "do not show the host's package caches", KEY_SWITCH,
     .offset = offsetof(struct caches, is_off)},
    {0},
};

static bool has_file(struct context *context, const char *dir, const char *name)
{
    return checked_access(path_join(&context->scratch, dir, name), F_OK) == 0;
}

/* What the user has granted, or hidden, is as they asked. */
static bool is_ours_to_cover(const struct view *view, const struct resolved *place)
{
    const struct bind *holder = view_bind_at(view, place->path);
    return !(holder && bind_is_asked_for(holder)) && !view_has_grant_within(view, place->path) &&
           view_may_show_unasked(view, place) && !path_within(view->state, place->path);
}

static strings list_parts(struct pool *pool, const struct cache *cache)
{
    strings parts = {0};
    SCOPED_DIR dir = cache->only.count > 0 ? checked_opendir(cache->place.path) : NULL;
    for (const struct dirent *entry = NULL; dir && (entry = dir_next(dir));) {
        list_each(pattern, cache->only) {
            bool has_room = parts.count < MAX_PARTS || streq(*pattern, entry->d_name);
            if (has_room && fnmatch(*pattern, entry->d_name, 0) == 0)
                list_add(pool, parts, pool_copy(pool, entry->d_name));
        }
    }
    return parts;
}

static void add_empty(struct context *context, const char *path)
{
    list_add(context->pool, context->view.mounts,
             (struct mount){path, MOUNT_SCRATCH, "an empty package cache", .writable = true});
}

/* It keeps its own path, which its files may name. The variable that moved it may not pass. */
static void show(struct caches *self, struct context *context, struct cache *cache)
{
    struct pool *pool = context->pool;
    struct view *view = &context->view;
    view_add_bind(context, &cache->place, BIND_CACHE, false);
    cache->parts = list_parts(pool, cache);
    list_add(pool, view->mounts,
             (struct mount){cache->place.path, MOUNT_CACHE, "a package cache",
                            .status = cache->place.status, .writable = true,
                            .as_owner = context->spec.unprivileged_id,
                            .cache = {cache->name, cache->parts,
                                      .falls_back_to_reading = cache->works_read_only}});
    struct resolved usual;
    if (resolve_path(&context->scratch, cache->usual_path, &usual) < 0 ||
        !streq(usual.path, cache->place.path))
        list_add(pool, view->links, {cache->usual_path, cache->place.path});
    list_add(pool, self->shown, *cache);
}

static void consider(struct caches *self, struct context *context, struct cache *cache)
{
    struct view *view = &context->view;
    const char *path = cache_locate(context, cache);
    bool exists = has_file(context, path, cache->marker);
    bool names_store = streq(cache->name, "pnpm-store") && !self->is_off &&
                       (exists || has_file(context, view->workspace, "package.json"));
    if ((!exists && !names_store) || resolve_path(context->pool, path, &cache->place) < 0)
        return;
    if (names_store)
        pnpm_name_store(context, path);
    if (!is_ours_to_cover(view, &cache->place))
        return;
    cache->usual_path =
        place_inside(context->pool, view->home, cache->places.items[cache->places.count - 1]);
    bool is_in_sight = view_bind_at(view, cache->place.path);
    if (exists && !self->is_off)
        show(self, context, cache);
    else if (is_in_sight || (names_store && !path_within(cache->place.path, view->home)))
        add_empty(context, cache->place.path);
}

static int expose(void *data, struct context *context, struct error *err)
{
    (void)err;
    struct caches *self = data;
    self->is_off |= context->profile->has_empty_caches;
    if (!context->spec.has_fresh_root || context->view.image.path)
        return 0;
    cache_list table = caches_read_table(context->pool);
    list_each(cache, table)
        consider(self, context, cache);
    return 0;
}

/* At L3:4 nothing reaches the disk before `apply`, so the layers stay in the scratch space. */
static int adjust(void *data, struct context *context, struct error *err)
{
    (void)err;
    struct caches *self = data;
    struct spec *spec = &context->spec;
    const struct mount *home = spec_mount_at(spec, context->view.home);
    bool is_kept = home && home->source;
    if (is_kept && !home->is_staged && self->shown.count > 0)
        self->kept_home = path_parent(context->pool, home->source);
    list_each(mount, spec->mounts) {
        if (mount->kind != MOUNT_CACHE)
            continue;
        mount->cache.falls_back_to_reading &=
            (spec->namespaces & CLONE_NEWNET) && !spec->exits.count;
        mount->cache.is_on_kept_home =
            is_kept && spec_mount_at(spec, path_parent(context->pool, mount->path)) == home;
    }
    return 0;
}

static int prepare(void *data, struct context *context, struct error *err)
{
    struct caches *self = data;
    if (!self->kept_home)
        return 0;
    const char *path =
        kept_layers_take(context->pool, self->kept_home, &self->shown, &self->lock, err);
    context->spec.cache_store =
        (struct mount){path, MOUNT_BIND, "what is added to the package caches", .writable = true,
                       .status = {.st_uid = context->host->uid, .st_gid = context->host->gid}};
    return path ? 0 : -1;
}

static void release(void *data, struct context *context)
{
    (void)context;
    fd_close(&((struct caches *)data)->lock);
}

const struct module caches_module = {
    .name = "caches",
    .size = sizeof(struct caches),
    .initial = &(const struct caches){.lock = -1},
    .keys = keys,
    .expose = expose,
    .adjust = adjust,
    .prepare = prepare,
    .release = release,
};
