#include "common/checked.h"
#include "common/path.h"
#include "launcher/core/context.h"

bool bind_is_asked_for(const struct bind *bind)
{
    return bind->role >= BIND_WORKSPACE;
}

void view_add_bind(struct context *context, const struct resolved *place, enum bind_role role,
                   bool writable)
{
    struct view *view = &context->view;
    list_add(context->pool, view->binds,
             (struct bind){place->path, role, writable, place->status, NULL});
    list_each(link, place->links)
        list_add(context->pool, view->links, *link);
}

void view_add_unasked(struct context *context, const struct resolved *place, enum bind_role role)
{
    struct view *view = &context->view;
    const struct bind *holder = view_bind_at(view, place->path);
    /* A private home covers the system directory that it lies in, as with /opt/app. */
    bool behind_home = holder && holder->role == BIND_SYSTEM &&
                       path_within(place->path, view->home) &&
                       path_within(view->home, holder->path);
    if (!holder || behind_home) {
        view_add_bind(context, place, role, false);
        return;
    }
    list_each(link, place->links)
        list_add(context->pool, view->links, *link);
}

struct mask *view_add_mask(struct context *context, const struct resolved *place,
                           enum mask_role role, const char *content)
{
    if (!spec_can_mount(&context->spec) && role != MASK_HIDDEN &&
        view_is_writable(&context->view, place->path))
        return NULL;
    list_add(context->pool, context->view.masks,
             (struct mask){place->path, role, place->status, .content = content});
    return &context->view.masks.items[context->view.masks.count - 1];
}

void view_add_probe_path(struct context *context, enum probe_path_kind kind,
                         const struct resolved *place)
{
    list_add(context->pool, context->view.probe_paths,
             probe_path_make(kind, place->path, &place->status));
}

const struct bind *view_bind_at(const struct view *view, const char *path)
{
    const struct bind *innermost = NULL;
    list_each(bind, view->binds) {
        if (path_within(path, bind->path) &&
            (!innermost || strlen(bind->path) >= strlen(innermost->path)))
            innermost = bind;
    }
    return innermost;
}

bool view_is_writable(const struct view *view, const char *path)
{
    const struct bind *bind = view_bind_at(view, path);
    return bind && bind->writable;
}

/* A sandbox that can write the home is at L3:0, and needs no broker to get there. */
bool view_is_brokered(const struct context *context, const char *path)
{
    const struct view *view = &context->view;
    bool is_in_a_directory = false;
    list_each(bind, view->binds) {
        if (!bind->writable || !path_within(path, bind->path))
            continue;
        if (path_within(view->home, bind->path))
            return false;
        is_in_a_directory |= S_ISDIR(bind->status.st_mode);
    }
    return is_in_a_directory && view_is_writable(view, path) && context->spec.brokers_writes &&
           !context->spec.is_staged;
}

bool view_has_grant_within(const struct view *view, const char *path)
{
    list_each(bind, view->binds) {
        if (bind_is_asked_for(bind) && path_within(bind->path, path))
            return true;
    }
    return false;
}

/* A workspace that is read-only today may have been written by yesterday's run, and so may the rest
 * of its project. */
const struct link *view_untrusted_link(const struct view *view, const struct resolved *place)
{
    const char *written = view->project_top ? view->project_top : view->workspace;
    list_each(link, place->links) {
        const struct bind *bind = view_bind_at(view, link->path);
        if (bind && (bind->role == BIND_UNCONFINED || streq(bind->path, "/")))
            continue;
        if (path_within(link->path, written) || (bind && bind->writable))
            return link;
    }
    return NULL;
}

const char *view_follow_links(struct context *context, const char *path)
{
    enum {
        MAX_LINKS = 40
    };
    struct pool *pool = context->pool;
    for (int i = 0; i < MAX_LINKS && spec_can_mount(&context->spec); i++) {
        const struct link *found = NULL;
        struct resolved end;
        list_each(link, context->view.links)
            found = !found && path_within(path, link->path) ? link : found;
        if (!found || resolve_path(pool, found->path, &end) < 0)
            break;
        path = path_tidy(pool, path_join(pool, end.path, path_beneath(path, found->path)));
    }
    return path;
}

bool view_may_show_unasked(const struct view *view, const struct resolved *place)
{
    static const char *const shared[] = {"/dev/shm", "/run", "/tmp", "/var/tmp"};
    array_each(dir, shared) {
        if (path_within(*dir, place->path))
            return false;
    }
    return !path_within(view->home, place->path) && !path_within(place->path, "/proc") &&
           !path_within(place->path, "/dev") && !path_within_any(place->path, &view->hidden) &&
           !view_untrusted_link(view, place);
}

/* The broker proves the same for every path of a tree, so the probe need not try thousands. */
void view_note_guarded(struct context *context, const struct resolved *place, const char *why)
{
    enum {
        MAX_BROKERED_PROBE_PATHS = 64
    };
    const struct stat *status = &place->status;
    struct view *view = &context->view;
    bool is_brokered = view_is_brokered(context, place->path);
    bool is_linked = S_ISREG(status->st_mode) && status->st_nlink > 1;
    if (is_linked && is_brokered)
        list_add(context->pool, view->linked, {status->st_dev, status->st_ino});
    else if (is_linked)
        context_warn(context, "%s (%s) has another hard link, which is not protected", place->path,
                     why);
    /* A grant of a guarded path lifts the guard on all in it. */
    const struct bind *bind = view_bind_at(view, place->path);
    bool may_be_lifted = bind->role == BIND_GRANT && path_within(bind->path, view->workspace);
    if (!S_ISLNK(status->st_mode) && !(is_brokered && may_be_lifted) &&
        (!is_brokered || view->brokered_probe_paths++ < MAX_BROKERED_PROBE_PATHS))
        view_add_probe_path(context, PROBE_PATH_GUARDED, place);
}

static void guard_existing(struct context *context, const char *path, const char *why,
                           const struct stat *status)
{
    struct pool *pool = context->pool;
    struct view *view = &context->view;
    const struct bind *bind = view_bind_at(view, path);
    if (!bind || !bind->writable)
        return;
    if (streq(bind->path, path)) {
        context_warn(context, "%s (%s) is writable, as you asked", path, why);
        list_add(pool, view->prerun.trusted, path);
        return;
    }
    list_add(pool, view->guards, (struct guard){path, why, .status = *status});
    view_note_guarded(context, &(struct resolved){path, .status = *status}, why);
}

void view_guard_link(struct context *context, const char *path, const char *why)
{
    struct stat status;
    if (checked_lstat(path, &status) == 0)
        guard_existing(context, pool_copy(context->pool, path), why, &status);
}

void view_add_guard(struct context *context, const char *path, const char *why)
{
    struct view *view = &context->view;
    struct resolved place;
    if (resolve_path(context->pool, path, &place) < 0)
        place.path = NULL;
    list_each(link, place.links)
        view_guard_link(context, link->path, why);
    if (place.path && place.exists)
        guard_existing(context, place.path, why, &place.status);
    if (!place.path || place.exists || !view_is_writable(view, place.path))
        return;
    list_add(context->pool, view->guards, (struct guard){place.path, .why = why});
    list_add(context->pool, view->prerun.absent, place.path);
}

void view_add_essential_guard(struct context *context, const char *path, const char *why)
{
    struct view *view = &context->view;
    size_t first = view->guards.count;
    view_add_guard(context, path, why);
    for (size_t i = first; i < view->guards.count; i++)
        view->guards.items[i].is_fixed = view->guards.items[i].is_essential = true;
}

static bool has_guard(const struct view *view, const char *path)
{
    list_each(guard, view->guards) {
        if (streq(guard->path, path))
            return true;
    }
    return false;
}

void view_keep_in_project(struct context *context, const char *path)
{
    struct view *view = &context->view;
    const char *project = context->profile->project;
    if (!project || !path_within(path, project) || streq(path, project))
        return;
    SCOPED(pool_free) struct pool pool = {0};
    size_t first = view->guards.count;
    for (const char *dir = path_parent(&pool, path); !streq(dir, project);
         dir = path_parent(&pool, dir)) {
        const char *dot_git = path_join(&pool, dir, ".git");
        struct stat status;
        if (has_guard(view, dot_git))
            break; /* and so have those above */
        if (checked_lstat(dot_git, &status) < 0)
            view_add_guard(context, dot_git, "it would lift what the project protects beneath it");
    }
    /* The broker would let a held .git land, if it is as git makes it. */
    for (size_t i = first; i < view->guards.count; i++)
        view->guards.items[i].is_fixed = true;
}

int view_guard_trusted(struct context *context, const char *path, const char *why,
                       struct error *err)
{
    struct resolved place;
    const struct bind *bind = resolve_existing(context->pool, path, &place)
                                  ? view_bind_at(&context->view, place.path)
                                  : NULL;
    if (bind && bind->writable && streq(bind->path, place.path))
        return fail_input(err, "%s: %s is %s, which no sandbox may change", bind->origin,
                          place.path, why);
    view_add_essential_guard(context, path, why);
    return 0;
}
