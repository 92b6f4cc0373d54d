/* Shows a tree to a run in progress, with the masks and the monitor that a launch would have given
 * it. It is planned in a copy of the context, in which it is the only bind mount. */
#include "common/inotify.h"
#include "common/path.h"
#include "launcher/modules/secrets/state.h"

/* The lists are copied as they grow, since they share their items with the run's. */
static struct context context_for(const struct context *context, const struct resolved *place)
{
    struct context part = *context;
    struct view *view = &part.view;
    part.scratch = (struct pool){0};
    part.warnings = (strings){0};
    part.spec.mounts = (mount_list){0};
    part.spec.exits = (exits){0};
    part.spec.pins = (strings){0};
    *view = (struct view){view->workspace,        view->state,
                          view->start_dir,        view->home,
                          .hidden = view->hidden, .hidden_patterns = view->hidden_patterns};
    list_each(mask, context->view.masks)
        list_add(part.pool, view->masks, *mask);
    view_add_bind(&part, place, BIND_GRANT, false);
    return part;
}

/* A repository's configuration may hold a token, and nothing here would edit that out. */
static void mask_repositories(struct context *part, const struct secrets_search *search)
{
    strings gitdirs = {0};
    list_each(checkout, search->checkouts)
        list_add(&part->scratch, gitdirs, path_join(&part->scratch, *checkout, ".git"));
    list_each(gitdir, search->gitdirs)
        list_add(&part->scratch, gitdirs, *gitdir);
    list_each(path, gitdirs) {
        struct resolved place;
        if (resolve_existing(part->pool, *path, &place))
            (void)view_add_mask(part, &place, MASK_HIDDEN, "");
    }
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
    if (search_run(secrets, err) < 0)
        return -1;
    mask_repositories(part, &secrets->search);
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

int secrets_show_late(struct context *context, const struct resolved *place, struct error *err)
{
    struct secrets *whole = context_module(context, &secrets_module);
    struct secrets *secrets = pool_alloc(context->pool, sizeof *secrets);
    struct context part = context_for(context, place);
    mount_list mounts = {0};
    *secrets = *(const struct secrets *)secrets_module.initial;
    secrets->context = &part;
    secrets->search.masks_secrets = whole->search.masks_secrets;
    secrets->search.is_monitored = whole->search.is_monitored;
    secrets->is_late_grant = true;
    bool is_shown = plan_mounts(secrets, place->path, &mounts, err) == 0 &&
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
