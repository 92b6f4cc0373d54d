/* Shows a tree to a run in progress, with the masks and the monitor that a launch would have given
 * it. It is planned in a copy of the context, which has a search of its own. */
#include "common/inotify.h"
#include "common/path.h"
#include "launcher/core/pattern.h"
#include "launcher/modules/secrets/state.h"

/* A list that may grow must not share its items with the run's. */
static struct context context_for(const struct context *context, struct secrets *secrets)
{
    struct context part = *context;
    struct pool *pool = part.pool;
    struct view *view = &part.view;
    part.scratch = (struct pool){0};
    part.modules = (module_list){0};
    part.notices = part.warnings = part.spec.pins = (strings){0};
    part.spec.mounts = (mount_list){0};
    part.spec.exits = (exits){0};
    *view = (struct view){
        .workspace = view->workspace,
        .project_top = view->project_top,
        .state = view->state,
        .start_dir = view->start_dir,
        .home = view->home,
        .searched_hidden = view->searched_hidden,
        .hidden_patterns = view->hidden_patterns,
    };
    list_add(pool, part.modules, {&secrets_module, secrets, true});
    list_each(warning, context->warnings)
        list_add(pool, part.warnings, *warning);
    list_each(mask, context->view.masks)
        list_add(pool, view->masks, *mask);
    return part;
}

/* The patterns may match more now than they did at the launch. */
static int hide_matches(struct context *part, const char *top, struct error *err)
{
    list_each(pattern, part->view.hidden_patterns) {
        strings paths = pattern_resolve(&part->scratch, "/", *pattern);
        list_each(path, paths) {
            struct resolved place;
            if (!resolve_existing(part->pool, *path, &place))
                continue;
            if (path_within(top, place.path))
                return fail(err, "%s is hidden by the run's profile", top);
            list_add(part->pool, part->view.hidden, place.path);
            (void)view_add_mask(part, &place, MASK_HIDDEN, "");
        }
    }
    return 0;
}

/* Only the new tree is searched. What follows needs the rest of the view too. */
static int search(const struct context *context, struct secrets *secrets,
                  const struct resolved *place, struct error *err)
{
    const struct secrets_search *earlier = secrets_search(context);
    struct context *part = secrets->context;
    view_add_bind(part, place, BIND_GRANT, false);
    if (hide_matches(part, place->path, err) < 0 || search_run(secrets, err) < 0)
        return -1;
    list_each(bind, context->view.binds)
        list_add(part->pool, part->view.binds, *bind);
    list_each(checkout, earlier->checkouts)
        list_add(part->pool, secrets->search.checkouts, *checkout);
    return 0;
}

/* These are the files that the probe would have tried. */
static int check_all_masked(const struct context *part, const char *top, struct error *err)
{
    list_each(tried, part->view.probe_paths) {
        const struct mount *mount = spec_mount_at(&part->spec, tried->path);
        if (path_within(tried->path, top) && (!mount || mount->kind != MOUNT_MASK))
            return fail(err,
                        "%s is a secret or a way out, and the run was measured without it; start "
                        "one with --read and -t L5:1",
                        tried->path);
    }
    return 0;
}

static int plan_mounts(struct secrets *secrets, const char *top, mount_list *mounts,
                       struct error *err)
{
    struct context *part = secrets->context;
    masks_plan(secrets);
    if (secrets->problem)
        return fail(err, "the search for secrets could not finish: %s", secrets->problem);
    view_lay_out(part);
    list_each(mount, part->spec.mounts) {
        if (path_within(mount->path, top))
            list_add(part->pool, *mounts, *mount);
    }
    if (mounts->count == 0 || mounts->items[0].kind != MOUNT_BIND || strstr(top, "/.git/") ||
        ends_with(top, "/.git"))
        return fail(err, "%s may hold a secret; start a run with --read", top);
    return check_all_masked(part, top, err);
}

/* The monitor comes first, so that nothing is shown that could not be watched. */
static int show(struct context *context, struct secrets *secrets, const mount_list *mounts,
                struct error *err)
{
    if (secrets->search.is_monitored) {
        if (!(secrets->late.claims = claim_ring_new()))
            return fail_errno(err, "cannot share memory with the monitor of secrets");
        if (late_start_monitor(secrets, err) < 0 || late_await_monitor(secrets, err) < 0)
            return -1;
    }
    return sandbox_call(context->sandbox, add_tree, mounts, err);
}

void late_grant_release(struct secrets *secrets)
{
    buf_free(&secrets->result.journal);
    loop_watch(secrets->context->loop, &secrets->late.watch, -1, 0);
    late_release(secrets);
    inotify_close(&secrets->request.inotify);
}

int secrets_show_late(struct context *context, const struct resolved *place,
                      int (*add_masks)(struct context *copy, struct error *err), struct error *err)
{
    struct secrets *whole = context_module(context, &secrets_module);
    struct secrets *secrets = pool_alloc(context->pool, sizeof *secrets);
    struct context part = context_for(context, secrets);
    mount_list mounts = {0};
    *secrets = *(const struct secrets *)secrets_module.initial;
    secrets->context = &part;
    secrets->search.masks_secrets = whole->search.masks_secrets;
    secrets->search.is_monitored = whole->search.is_monitored;
    secrets->is_late_grant = true;
    bool is_shown = search(context, secrets, place, err) == 0 && add_masks(&part, err) == 0 &&
                    plan_mounts(secrets, place->path, &mounts, err) == 0 &&
                    show(context, secrets, &mounts, err) == 0;
    secrets->context = context;
    pool_free(&part.scratch);
    if (!is_shown) {
        late_grant_release(secrets);
        return -1;
    }
    list_each(mount, mounts)
        list_add(context->pool, context->spec.mounts, *mount);
    list_add(context->pool, whole->late_grants, secrets);
    secrets->late.watch = (struct watch){.handle = late_serve, .data = secrets};
    loop_watch(context->loop, &secrets->late.watch, secrets->late.monitor.channel, EPOLLIN);
    return 0;
}
