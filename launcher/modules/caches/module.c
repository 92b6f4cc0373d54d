#include <fnmatch.h>
#include <sched.h>
#include <unistd.h>

#include "common/checked.h"
#include "common/fd.h"
#include "common/path.h"
#include "common/text.h"
#include "launcher/core/pattern.h"
#include "launcher/core/places.h"
#include "launcher/modules/caches/caches.h"
#include "launcher/modules/caches/parts.h"

enum {
    MAX_PARTS = 256 /* of one cache; each is a mount */
};

struct caches {
    bool is_off;
    cache_list shown;
    const char *pnpm_store; /* for the sandbox to use, or NULL */
    const char *kept_home;  /* its directory, if what the run adds is to last */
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

/* A variable may name a place in another project, where an earlier run could have left a link. */
static bool has_link_in_checkout(struct context *context, const struct resolved *place)
{
    struct pool *pool = &context->scratch;
    list_each(link, place->links) {
        for (const char *dir = path_parent(pool, link->path); !path_within(context->view.home, dir);
             dir = path_parent(pool, dir)) {
            if (has_file(context, dir, ".git"))
                return true;
        }
    }
    return false;
}

static const char *usual_place(const struct cache *cache)
{
    return cache->places.items[cache->places.count - 1];
}

/* A tool told to use ~/.cache or /data makes that look like its cache, and a cache is not searched
 * for secrets. PATH is where the tool was told that it is. */
static bool is_shared_folder(struct context *context, const struct cache *cache, const char *path)
{
    if (cache->names.count == 0 ||
        streq(path, place_on_host(&context->scratch, context->view.home, usual_place(cache))))
        return false;
    SCOPED_DIR dir = checked_opendir(cache->place.path);
    for (const struct dirent *entry = NULL; dir && (entry = dir_next(dir));) {
        if (text_matches(entry->d_name, cache->names.items) || streq(entry->d_name, "lost+found"))
            continue;
        context_warn(context,
                     "%s is not shown, as it holds more than the %s cache; give that a folder of "
                     "its own",
                     cache->place.path, cache->name);
        return true;
    }
    return !dir;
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

/* It has a BIND_CACHE too, so that what it covers is not searched for secrets. */
static void add_empty(struct context *context, const struct resolved *place)
{
    view_add_bind(context, place, BIND_CACHE, false);
    list_add(
        context->pool, context->view.mounts,
        (struct mount){place->path, MOUNT_SCRATCH, "an empty package cache", .writable = true});
}

/* It keeps its own path, which its files may name. The variable that moved it may not pass. */
static void show(struct caches *self, struct context *context, struct cache *cache)
{
    struct pool *pool = context->pool;
    struct view *view = &context->view;
    view_add_bind(context, &cache->place, BIND_CACHE, false);
    list_add(pool, view->mounts,
             (struct mount){cache->place.path, MOUNT_CACHE, "a package cache",
                            .status = cache->place.status, .writable = true,
                            .as_owner = context->spec.unprivileged_id,
                            .cache = {cache->name, cache->parts,
                                      .falls_back_to_reading = cache->works_read_only}});
    const char *usual =
        view_follow_links(context, place_inside(pool, view->home, usual_place(cache)));
    if (!streq(usual, cache->place.path))
        list_add(pool, view->links, {usual, cache->place.path});
    list_add(pool, self->shown, *cache);
}

/* Returns 1 if CACHE is shown. */
static int show_if_clean(struct caches *self, struct context *context, struct cache *cache,
                         struct error *err)
{
    const char *suspect = NULL;
    cache->parts = list_parts(context->pool, cache);
    if (cache->only.count > 0 && cache->parts.count == 0)
        return 0;
    if (cache_find_login(context, cache, &suspect, err) < 0)
        return -1;
    if (suspect)
        context_warn(context,
                     "the package cache %s is not shown, as it has recorded a login in %s; "
                     "clear that cache",
                     cache->place.path, path_beneath(suspect, cache->place.path));
    else
        show(self, context, cache);
    return !suspect;
}

static int consider(struct caches *self, struct context *context, struct cache *cache,
                    struct error *err)
{
    struct view *view = &context->view;
    const char *path = cache_locate(context, cache);
    bool exists = has_file(context, path, "") &&
                  pattern_resolve(&context->scratch, path, cache->marker).count > 0;
    bool names_store = cache_is_pnpm_store(cache) && !self->is_off &&
                       !streq(path, path_join(context->pool, view->workspace, ".pnpm-store")) &&
                       (exists || has_file(context, view->workspace, "package.json"));
    if ((!exists && !names_store) || resolve_path(context->pool, path, &cache->place) < 0)
        return 0;
    if (names_store)
        self->pnpm_store = path;
    if (!is_ours_to_cover(view, &cache->place) || has_link_in_checkout(context, &cache->place))
        return 0;
    bool is_wanted = exists && !self->is_off;
    if (is_wanted && is_shared_folder(context, cache, path))
        return 0;
    int shown = is_wanted ? show_if_clean(self, context, cache, err) : 0;
    if (shown == 0 && (view_bind_at(view, cache->place.path) ||
                       (names_store && !path_within(cache->place.path, view->home))))
        add_empty(context, &cache->place);
    return shown < 0 ? -1 : 0;
}

static int expose(void *data, struct context *context, struct error *err)
{
    struct caches *self = data;
    self->is_off |= context->profile->has_empty_caches;
    if (!context->spec.has_fresh_root || context->view.image.path)
        return 0;
    cache_list table = caches_read_table(context->pool);
    list_each(cache, table) {
        if (consider(self, context, cache, err) < 0)
            return -1;
    }
    return 0;
}

static int plan(void *data, struct context *context, struct error *err)
{
    (void)err;
    const struct caches *self = data;
    if (self->pnpm_store)
        pnpm_name_store(context, self->pnpm_store);
    return 0;
}

static void set_variables(const struct caches *self, struct context *context)
{
    strings *environment = &context->spec.environment;
    list_each(cache, self->shown) {
        list_each(variable, cache->variables) {
            const char *name = pool_copy_n(context->pool, *variable, strcspn(*variable, "="));
            if (!environment_get(environment->items, name))
                list_add(context->pool, *environment, *variable);
        }
    }
}

/* At L3:4 nothing reaches the disk before `apply`, so the layers stay in the scratch space. */
static int adjust(void *data, struct context *context, struct error *err)
{
    (void)err;
    struct caches *self = data;
    struct spec *spec = &context->spec;
    const struct mount *home = spec_mount_at(spec, context->view.home);
    set_variables(self, context);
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
    .plan = plan,
    .adjust = adjust,
    .prepare = prepare,
    .release = release,
};
