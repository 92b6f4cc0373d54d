/* The workspace, and the paths that the user asked to show or hide. */
#include "common/checked.h"
#include "common/path.h"
#include "launcher/core/advice.h"
#include "launcher/core/pattern.h"
#include "launcher/modules/filesystem/parts.h"

#define SPARE_HOME "/home/astbox"

/* PATH, or {path: PATH, optional: true}. */
static int parse_grant(const struct node *item, struct path_rule *grant, struct error *err)
{
    static const char *const keys[] = {"path", "optional", NULL};
    const struct node *path = item->kind == NODE_MAP ? node_find(item, "path") : item;
    const struct node *optional = node_find(item, "optional");
    if (item->kind == NODE_MAP && node_expect_map(item, keys, err) < 0)
        return -1;
    if (!path)
        return fail_input(err, "%s: a grant needs 'path'", item->origin);
    if (node_expect_text(path, err) < 0)
        return -1;
    grant->value = path->text;
    grant->origin = item->origin;
    return optional ? node_get_bool(optional, &grant->is_optional, err) : 0;
}

int grants_parse(void *self, const struct key_input *input)
{
    path_rules *grants = (path_rules *)((char *)self + input->key->offset);
    node_list items = node_items(input->node);
    list_each(item, items) {
        struct path_rule grant = {.base = input->profile->grant_base};
        if (parse_grant(item, &grant, input->err) < 0)
            return -1;
        list_add(input->pool, *grants, grant);
    }
    return 0;
}

static void find_home(struct context *context)
{
    struct view *view = &context->view;
    struct resolved home;
    view->home = SPARE_HOME;
    if (!context->host->home || resolve_path(context->pool, context->host->home, &home) < 0 ||
        streq(home.path, "/"))
        return;
    view->home = home.path;
    list_each(link, home.links)
        list_add(context->pool, view->links, *link);
    if (home.exists)
        view_add_probe_path(context, PROBE_PATH_HOME, &home);
}

static bool is_kernel_dir(const char *path)
{
    return path_within(path, "/proc") ||
           (path_within(path, "/dev") && !path_within(path, "/dev/shm"));
}

/* With no L3, all of the host is there. But root's sandbox runs under an unprivileged id, so
 * the outermost directory on the way that only its owner may enter needs an idmapped mount. */
static void bind_unconfined(struct context *context, const char *path)
{
    struct resolved place;
    if (!resolve_existing(context->pool, path, &place))
        return;
    for (struct resolved above = place; !streq(above.path, "/");) {
        if (!resolve_existing(context->pool, path_parent(context->pool, above.path), &above))
            break;
        if (!(above.status.st_mode & S_IXOTH))
            place = above;
    }
    view_add_bind(context, &place, BIND_UNCONFINED, true);
}

/* An earlier run may have written to the current directory, unless that holds the home. */
static int check_workspace_links(struct context *context, const struct resolved *workspace,
                                 struct error *err)
{
    const char *here = context->host->current_dir;
    if (!here || path_within(context->view.home, here) || path_within(workspace->path, here))
        return 0;
    list_each(link, workspace->links) {
        if (path_within(link->path, here))
            return fail_input(err,
                              "%s is a link that a sandbox could have made; if you do mean %s, "
                              "name that as the workspace",
                              link->path, workspace->path);
    }
    return 0;
}

static int fail_wide(const struct context *context, const char *workspace, struct error *err)
{
    struct fingerprint measured = fingerprint_blank();
    measured.strength[LAYER_FILESYSTEM] = 0;
    measured.strength[LAYER_CREDENTIALS] = 1;
    return fail_input(err,
                      "the workspace %s would expose %s; start in a project folder or, to insist, "
                      "add --wide-workspace and %s",
                      workspace, streq(workspace, "/") ? "the whole host" : "your whole home",
                      advice_target(context->pool, context->profile, &measured));
}

int expose_workspace(struct context *context, struct error *err)
{
    const struct host *host = context->host;
    const struct profile *profile = context->profile;
    struct view *view = &context->view;
    const char *path = profile->workspace ? profile->workspace : ".";
    struct resolved place;
    if (host_expand(context->pool, host, host->current_dir, path, &path, err) < 0)
        return fail_within(err, "the workspace");
    if (resolve_path(context->pool, path, &place) < 0)
        return fail_input_errno(err, "cannot reach the workspace %s", path);
    if (!place.exists)
        return fail_input(err, "the workspace %s does not exist", path);
    if (!S_ISDIR(place.status.st_mode) || is_kernel_dir(place.path))
        return fail_input(err, "the workspace %s is not an ordinary folder", path);

    find_home(context);
    if (check_workspace_links(context, &place, err) < 0)
        return -1;
    bool holds_home = host->home && path_within(view->home, place.path);
    if ((holds_home || streq(place.path, "/")) && !profile->wide_workspace)
        return fail_wide(context, place.path, err);

    view->workspace = place.path;
    view->project_top = profile->project_top;
    bool already_there = host->current_dir && path_within(host->current_dir, place.path);
    view->start_dir = already_there ? host->current_dir : place.path;
    if (spec_confines_files(&context->spec)) {
        view_add_bind(context, &place, BIND_WORKSPACE, true);
        return 0;
    }
    bind_unconfined(context, "/");
    if (host->is_root) {
        bind_unconfined(context, view->home);
        bind_unconfined(context, view->workspace);
    }
    return 0;
}

/* Relative paths start at the workspace, which can surprise someone who is standing elsewhere. */
static int check_base(struct context *context, const struct path_rule *grant, struct error *err)
{
    const char *here = context->host->current_dir;
    struct resolved place;
    if (here && starts_with(grant->origin, "--") && !strchr("/~", grant->value[0]) &&
        resolve_existing(context->pool, path_join(context->pool, here, grant->value), &place))
        return fail_input(err,
                          "%s: %s is not in the workspace, where relative paths start; write %s",
                          grant->origin, grant->value, place.path);
    return 0;
}

static const char *base_of(const struct context *context, const struct path_rule *grant)
{
    return grant->base ? grant->base : context->view.workspace;
}

static int fail_missing(struct context *context, const struct path_rule *grant, const char *path,
                        struct error *err)
{
    if (check_base(context, grant, err) < 0)
        return -1;
    error_set(err, ERROR_INPUT, 0, "%s: %s does not exist", grant->origin, path);
    if (starts_with(grant->origin, "--"))
        return fail_advise(err, "make it, or leave that flag out");
    return fail_advise(err, "make it, or write {path: \"%s\", optional: true}", grant->value);
}

static int add_grant(struct context *context, const struct path_rule *grant, bool writable,
                     struct resolved *place, struct error *err)
{
    struct view *view = &context->view;
    const char *path = NULL;
    if (host_expand(context->pool, context->host, base_of(context, grant), grant->value, &path,
                    err) < 0)
        return fail_within(err, "%s", grant->origin);
    if (resolve_path(context->pool, path, place) < 0)
        return fail_input_errno(err, "%s: cannot reach %s", grant->origin, path);
    if (!place->exists) {
        place->links.count = 0; /* nothing is shown through them */
        return grant->is_optional ? 0 : fail_missing(context, grant, path, err);
    }
    if (is_kernel_dir(place->path))
        return fail_input(err,
                          "%s: %s cannot be granted, as the sandbox has its own /proc and /dev",
                          grant->origin, place->path);

    list_each(earlier, view->binds) {
        /* What a project makes read-only stays so for a run in one of its subdirectories. */
        if (grant->base && !writable && earlier->role == BIND_WORKSPACE && !earlier->origin &&
            path_within(earlier->path, place->path) && path_within(place->path, grant->base))
            earlier->writable = false;
        if (!streq(earlier->path, place->path))
            continue;
        if (earlier->origin && earlier->writable != writable)
            return fail_input(err,
                              "%s: %s is read-only here, but writable at %s; drop one of the two",
                              grant->origin, place->path, earlier->origin);
        earlier->writable = writable;
        earlier->origin = grant->origin;
        return 0;
    }
    view_add_bind(context, place, BIND_GRANT, writable);
    view->binds.items[view->binds.count - 1].origin = grant->origin;
    return 0;
}

static int hide_path(struct context *context, const struct path_rule *grant, const char *path,
                     struct error *err)
{
    struct resolved place;
    if (resolve_path(context->pool, path, &place) < 0)
        return fail_input_errno(err, "%s: cannot reach %s", grant->origin, path);
    if (!place.exists)
        return 0;
    if (path_within(context->view.start_dir, place.path) || streq(place.path, "/usr"))
        return fail_input(err, "%s: %s cannot be hidden, as it holds %s", grant->origin, place.path,
                          streq(place.path, "/usr") ? "the system" : "the workspace");
    list_each(bind, context->view.binds) {
        if (bind->origin && path_within(bind->path, place.path))
            return fail_input(err,
                              "%s: %s is hidden here, but %s is granted at %s; drop one of the two",
                              grant->origin, place.path, bind->path, bind->origin);
    }
    list_add(context->pool, context->view.hidden, place.path);
    view_add_mask(context, &place, MASK_HIDDEN, "");
    /* Otherwise the workload could point the link elsewhere, and the next run would hide that
     * instead. */
    struct view *view = &context->view;
    size_t first = view->guards.count;
    list_each(link, place.links)
        view_guard_link(context, link->path, "leads to a hidden path");
    for (size_t i = first; i < view->guards.count; i++)
        view->guards.items[i].is_fixed = true;
    return 0;
}

static int add_hidden(struct context *context, const struct path_rule *grant, struct error *err)
{
    const char *pattern = NULL;
    const char *base = base_of(context, grant);
    if (host_expand(context->pool, context->host, base, grant->value, &pattern, err) < 0)
        return fail_within(err, "%s", grant->origin);
    bool relative = !strchr("/~", grant->value[0]);
    pattern = relative ? grant->value : pattern;
    strings patterns = pattern_expand(context->pool, base, pattern);
    list_each(each, patterns)
        list_add(context->pool, context->view.hidden_patterns, *each);
    strings paths = pattern_resolve(context->pool, base, pattern);
    list_each(path, paths) {
        if (hide_path(context, grant, *path, err) < 0)
            return -1;
    }
    return paths.count == 0 ? check_base(context, grant, err) : 0;
}

/* A profile that is not trusted must not keep a run from starting, so what cannot be hidden is
 * passed over. A folder is still searched, or a secret that a link in it names would be missed. */
static void hide_for_untrusted(struct context *context, const struct untrusted_project *project)
{
    bool can_hide = spec_can_mount(&context->spec) && spec_confines_files(&context->spec);
    size_t count = 0;
    list_each(path, project->hidden) {
        struct error ignored;
        struct stat status;
        if (!can_hide || hide_path(context, &(struct path_rule){*path, .origin = project->file},
                                   *path, &ignored) < 0)
            continue;
        count++;
        if (checked_stat(*path, &status) == 0 && S_ISDIR(status.st_mode))
            list_add(context->pool, context->view.searched_hidden, *path);
    }
    const char *use = count == 0 ? "none of it is used"
                      : count < project->hidden.count
                          ? "all that it does is to hide some of its paths"
                          : "all that it does is to hide paths";
    const char *notice = pool_format(context->pool, "%s is not trusted, so %s; review it with '%s'",
                                     project->file, use, project->command);
    list_add(context->pool, context->notices, notice);
    context_warn(context, "%s", notice);
}

int expose_grants(const struct filesystem *self, struct context *context, struct error *err)
{
    size_t count = self->write.count + self->read.count;
    struct resolved *places = pool_alloc(&context->scratch, count * sizeof *places);
    const struct path_rule **grants = pool_alloc(&context->scratch, count * sizeof *grants);
    for (size_t i = 0; i < count; i++) {
        bool writable = i < self->write.count;
        grants[i] = writable ? &self->write.items[i] : &self->read.items[i - self->write.count];
        if (add_grant(context, grants[i], writable, &places[i], err) < 0)
            return -1;
    }
    /* Only now is it known which directories a workload can have written. */
    for (size_t i = 0; i < count; i++) {
        const struct link *link = view_untrusted_link(&context->view, &places[i]);
        if (link)
            return fail_input(err,
                              "%s: %s is a link that a sandbox could have made; if you do mean %s, "
                              "grant that",
                              grants[i]->origin, link->path, places[i].path);
    }
    list_each(grant, self->hide) {
        if (add_hidden(context, grant, err) < 0)
            return -1;
    }
    for (size_t i = self->write.count; i < count; i++)
        view_keep_in_project(context, places[i].path);
    list_each(path, context->view.hidden)
        view_keep_in_project(context, *path);
    list_each(project, context->profile->untrusted)
        hide_for_untrusted(context, project);
    return 0;
}
