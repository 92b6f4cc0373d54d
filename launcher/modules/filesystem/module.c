#include "common/path.h"
#include "launcher/core/advice.h"
#include "launcher/core/library.h"
#include "launcher/modules/filesystem/filesystem.h"
#include "launcher/modules/filesystem/parts.h"

static int parse_user(void *data, const struct key_input *input)
{
    struct filesystem *self = data;
    const struct node *node = input->node;
    self->as_root = streq(node->text, "root") || streq(node->text, "0");
    if (!self->as_root && !streq(node->text, "caller"))
        return fail_input(input->err, "%s: 'user' is root or caller, not '%.64s'", node->origin,
                          node->text);
    return 0;
}

static int parse_rootfs(void *data, const struct key_input *input)
{
    struct filesystem *self = data;
    self->rootfs =
        (struct setting){key_project_path(input, input->node->text), input->node->origin};
    return 0;
}

static const struct key keys[] = {
    {"filesystem.read", .form = KEY_TREE, .parse = grants_parse, offsetof(struct filesystem, read)},
    {"filesystem.write", .form = KEY_TREE, .parse = grants_parse,
     offsetof(struct filesystem, write)},
    {NULL, "--read", NULL, "PATH", "show PATH, read-only", KEY_LIST, grants_parse,
     offsetof(struct filesystem, read)},
    {NULL, "--write", NULL, "PATH", "show PATH, writable", KEY_LIST, grants_parse,
     offsetof(struct filesystem, write)},
    {"filesystem.hide", "--hide", NULL, "PATH", "mask PATH, which may be a pattern", KEY_LIST,
     grants_parse, offsetof(struct filesystem, hide)},
    {"filesystem.rootfs", "--rootfs", NULL, "DIR",
     "run on this unpacked image, which is never changed", KEY_TEXT, .parse = parse_rootfs},
    {"user", .form = KEY_TEXT, .parse = parse_user},
    {0},
};

static int require_for_paths(const struct filesystem *self, struct context *context,
                             struct error *err)
{
    const struct profile *profile = context->profile;
    const path_rules *paths = self->read.count    ? &self->read
                              : self->write.count ? &self->write
                                                  : &self->hide;
    if (paths->count == 0)
        return 0;
    if (profile->target.strength[LAYER_FILESYSTEM] == 0 &&
        !plan_rests_on(&context->plan, LAYER_FILESYSTEM))
        return fail_input(err, "%s: paths cannot be granted or hidden at L3:0, which %s names; %s",
                          paths->items[0].origin, profile->target_origin[LAYER_FILESYSTEM],
                          advice_level(context->pool, profile, LAYER_FILESYSTEM, 3));
    return plan_raise_towards(context, LAYER_FILESYSTEM, 1, 3, "paths are granted or hidden", err);
}

static int require(void *data, struct context *context, struct error *err)
{
    const struct filesystem *self = data;
    if (require_for_paths(self, context, err) < 0)
        return -1;
    if (!self->rootfs.value && !self->as_root)
        return 0;
    if (context->host->why_no_namespaces)
        return fail(err, "another root or user cannot be built here: %s",
                    context->host->why_no_namespaces);
    return self->rootfs.value
               ? plan_raise(context, LAYER_FILESYSTEM, 3, "an image is the root", err)
               : plan_raise(context, LAYER_COMPUTE, 2, "it is to be root inside", err);
}

/* Only a login reads it, and what it sets may be secret without looking so. */
static void mask_login_environment(struct context *context)
{
    struct resolved place;
    if (context->plan.builds[MECHANISM_SECRET_MASKS] && !context->view.image.path &&
        resolve_existing(context->pool, "/etc/environment", &place) && place.status.st_size > 0 &&
        !view_has_grant_within(&context->view, place.path))
        view_add_mask(context, &place, MASK_SECRET, "");
}

static int expose(void *data, struct context *context, struct error *err)
{
    const struct filesystem *self = data;
    context->spec.is_root_inside = self->as_root;
    if (expose_workspace(context, err) < 0 || expose_grants(self, context, err) < 0 ||
        expose_image(&self->rootfs, context, err) < 0)
        return -1;
    expose_system(context);
    mask_login_environment(context);
    if (spec_confines_files(&context->spec))
        add_account(context);
    return 0;
}

/* A sandbox that could change astbox's own files could weaken the next one. */
static int protect_own_files(struct context *context, struct error *err)
{
    struct view *view = &context->view;
    struct resolved state;
    if (resolve_path(context->pool, context->host->state, &state) < 0)
        return fail_errno(err, "cannot reach the state folder %s", context->host->state);
    list_each(bind, view->binds) {
        if (bind_is_asked_for(bind) && path_within(bind->path, state.path))
            return fail_input(err, "%s is astbox's own state, which no sandbox may see",
                              bind->path);
    }
    view->state_is_in_a_bind = view_bind_at(view, state.path);
    if (state.exists) {
        view_add_mask(context, &state, MASK_STATE, "");
        view_add_essential_guard(context, context->host->state, "astbox's state");
    }

    list_each(file, context->profile->files) {
        if (view_guard_trusted(context, *file, "the profile", err) < 0)
            return -1;
    }
    list_each(file, context->profile->worktree_ties)
        view_add_essential_guard(context, *file, "ties the worktree to the project's trust");
    if (context->profile->report_dir)
        list_add(context->pool, view->pins, context->profile->report_dir);
    strings dirs = library_dirs(context->pool, context->host);
    list_each(dir, dirs)
        view_add_essential_guard(context, *dir, "astbox's profiles");
    return 0;
}

static int plan(void *self, struct context *context, struct error *err)
{
    (void)self;
    if (context->spec.has_fresh_root && !context->spec.landlock_abi)
        context_warn(context,
                     "this kernel has no Landlock of ABI 2 or later, so L3 rests on mounts alone");
    if (!spec_can_mount(&context->spec) && context->host->uid == 0)
        mask_root_only_files(context);
    return protect_own_files(context, err);
}

static int check(void *self, struct context *context, struct error *err)
{
    (void)self;
    return spec_can_mount(&context->spec) ? 0 : check_unmounted(context, err);
}

const struct module filesystem_module = {
    .name = "filesystem",
    .size = sizeof(struct filesystem),
    .keys = keys,
    .require = require,
    .expose = expose,
    .plan = plan,
    .check = check,
    .report = filesystem_report,
};
