/* From the view and the mounts to the broker's rules. */
#include "common/path.h"
#include "common/protected.h"
#include "launcher/core/protected_links.h"
#include "launcher/modules/secrets/secrets.h"
#include "launcher/modules/writes/state.h"

#define WHY_PROTECTED "a protected path"

static bool is_ruled(const struct context *context)
{
    return context->spec.writes.is_ruled;
}

/* The workspace, and each checkout that is granted by itself. */
static strings list_projects(struct context *context)
{
    strings projects = {0};
    list_add(context->pool, projects, context->view.workspace);
    list_each(bind, context->view.binds) {
        if (bind->role == BIND_GRANT && !path_within(bind->path, context->view.workspace) &&
            strings_sorted_contain(&secrets_search(context)->checkouts, bind->path))
            list_add(context->pool, projects, bind->path);
    }
    return projects;
}

static bool is_protected(const struct context *context, const char *path, bool is_link)
{
    list_each(project, context->spec.writes.projects) {
        const char *relative = path_within(path, *project) ? path_beneath(path, *project) : "";
        if (is_ruled(context) ? (is_link ? protected_link_reason : protected_reason)(relative)
                              : protected_host_reason(relative, is_link))
            return true;
    }
    return false;
}

/* What a protected link leads to has the same power, and so have the links in that. */
static void guard_targets(struct context *context, strings *pending)
{
    struct view *view = &context->view;
    for (size_t i = 0; i < pending->count && i < MAX_FOLLOWED_LINKS; i++) {
        const char *link = pending->items[i];
        struct resolved target;
        bool exists = resolve_existing(&context->scratch, link, &target);
        if (exists && target.links.count == 1 && is_protected(context, target.path, false))
            continue;
        size_t first = view->guards.count;
        view_add_guard(context, link, WHY_PROTECTED);
        for (size_t added = first; added < view->guards.count; added++)
            view->guards.items[added].is_fixed |= is_ruled(context) && exists;
        if (exists && S_ISDIR(target.status.st_mode) && view_is_brokered(context, target.path) &&
            !streq(view_bind_at(view, target.path)->path, target.path))
            protected_links_add(&context->scratch, target.path, pending);
    }
}

void writes_plan_guards(struct context *context)
{
    context->spec.writes.projects = list_projects(context);
    strings pending = {0};
    list_each(path, secrets_search(context)->protected_paths) {
        struct resolved place = {.path = *path};
        if (!view_is_brokered(context, *path) || lstat(*path, &place.status) < 0 ||
            !is_protected(context, *path, S_ISLNK(place.status.st_mode)))
            continue;
        if (S_ISLNK(place.status.st_mode))
            list_add(&context->scratch, pending, *path);
        else
            view_note_guarded(context, &place, WHY_PROTECTED);
    }
    guard_targets(context, &pending);
    list_each(bind, context->view.binds) {
        if (bind->writable && is_protected(context, bind->path, false))
            context_warn(context, "%s (" WHY_PROTECTED ") is writable, as you asked", bind->path);
    }
    writes_add_program_dirs(context);
}

/* The command may delete a masked secret, which the journal saves. It may not delete one that shows
 * its committed text, as git would then drop the user's edit in any checkout. */
static bool is_removable(const struct view *view, const struct mount *mount)
{
    list_each(mask, view->masks) {
        if (streq(mask->path, mount->path) && (mask->role < MASK_SECRET || mask->is_committed_text))
            return false;
    }
    return true;
}

static void add_mount(struct context *context, const struct mount *mount)
{
    struct pool *pool = context->pool;
    struct write_rules *rules = &context->spec.writes;
    bool is_in_a_tree = path_within_any(mount->path, &rules->trees);
    if (is_in_a_tree)
        list_add(pool, rules->pins, mount->path);
    if (mount->is_brokered || mount->is_staged)
        list_add(pool, rules->trees, mount->path);
    else if (is_in_a_tree && !mount->writable &&
             (mount->kind != MOUNT_MASK || !is_removable(&context->view, mount)))
        list_add(pool, rules->guards, {mount->path, mount->why, true});
}

/* The broker knows a .git file by its name, and would otherwise guard a directory in its place. */
static void add_guard(struct context *context, const struct guard *guard)
{
    struct write_rules *rules = &context->spec.writes;
    if (!view_is_brokered(context, guard->path) ||
        (!guard->is_fixed && ends_with(guard->path, "/.git")))
        return;
    list_add(context->pool, rules->guards, {guard->path, guard->why, guard->is_fixed});
    if (guard->is_fixed)
        list_add(context->pool, rules->pins, guard->path);
}

static void find_beside(struct context *context)
{
    const struct view *view = &context->view;
    struct write_rules *rules = &context->spec.writes;
    const char *parent = path_parent(context->pool, view->workspace);
    const struct mount *mount = spec_mount_at(&context->spec, parent);
    if (rules->is_staged || !mount || mount->kind != MOUNT_SCRATCH || !mount->writable ||
        mount->image)
        return;
    rules->beside = parent;
    rules->beside_kind = streq(parent, view->home)    ? BESIDE_HOME
                         : streq(parent, mount->path) ? BESIDE_TEMPORARY
                                                      : BESIDE_PLAIN;
}

static void add_repositories(struct context *context, const strings *dirs)
{
    list_each(dir, *dirs)
        list_add(context->pool, context->spec.writes.repositories, *dir);
}

void writes_fill_rules(struct context *context, uint64_t budget)
{
    struct spec *spec = &context->spec;
    struct write_rules *rules = &spec->writes;
    rules->is_staged = spec->is_staged;
    rules->can_mount = spec_can_mount(spec);
    rules->forbids_setid = spec->filters & FILTER_NO_SETUID;
    rules->budget = budget;
    rules->checkout_guards = context->view.prerun.worktree_paths;
    list_each(mount, spec->mounts) {
        add_mount(context, mount);
        list_add(context->pool, rules->mounts,
                 {mount->path, mount->writable || mount->kind == MOUNT_FILE});
    }
    list_each(guard, context->view.guards)
        add_guard(context, guard);
    add_repositories(context, &secrets_search(context)->checkouts);
    add_repositories(context, &secrets_search(context)->gitdirs);
    add_repositories(context, &rules->trees);
    rules->forwards_execs = spec->traps & TRAP_EXEC;
    rules->linked = context->view.linked;
    list_each(mask, context->view.masks) {
        if (mask->role == MASK_GIT_CONFIG && view_is_brokered(context, mask->path) &&
            secrets_search(context)->is_monitored)
            list_add(context->pool, rules->masked_configs, mask->path);
    }
    list_each(path, spec->pins)
        list_add(context->pool, rules->pins, *path);
    if (context->profile->report_dir)
        list_add(context->pool, rules->pins, context->profile->report_dir);
    list_each(bind, context->view.binds) {
        if (bind->writable && bind->role == BIND_GRANT)
            list_add(context->pool, rules->grants, bind->path);
    }
    list_each(limit, spec->limits.rlimits) {
        if (limit->resource == RLIMIT_FSIZE)
            rules->max_file_size = limit->max;
    }
    find_beside(context);
}
