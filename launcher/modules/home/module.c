#include "common/path.h"
#include "launcher/core/advice.h"
#include "launcher/core/report.h"
#include "launcher/modules/home/home.h"
#include "launcher/modules/home/store.h"
#include "launcher/modules/secrets/secrets.h"
#include "launcher/modules/staging/staging.h"

struct home {
    struct setting name; /* its value is NULL if none is to be kept */
    bool is_kept_by_default;
    home_nodes nodes;
    bool is_planned;
    int lock;
};

static int parse_home(void *data, const struct key_input *input)
{
    struct home *self = data;
    node_list items = node_items(input->node);
    if (items.count > 1)
        return fail_input(input->err, "%s: 'home' takes one name", input->node->origin);
    list_each(item, items) {
        if (node_expect_text(item, input->err) < 0)
            return -1;
        if (homes_check_name(item->text, input->err) < 0)
            return fail_within(input->err, "%s", item->origin);
        self->name = (struct setting){item->text, item->origin};
    }
    return 0;
}

static const struct key keys[] = {
    {"home", "--home", NULL, "NAME", "keep the private home between runs, under NAME", KEY_TREE,
     .parse = parse_home},
    {0},
};

void home_keep_by_default(struct context *context)
{
    ((struct home *)context_module(context, &home_module))->is_kept_by_default = true;
}

const char *home_choose(struct context *context, const char *program, const char *project)
{
    struct home *self = context_module(context, &home_module);
    if (!self->name.value)
        self->name = (struct setting){homes_name_for(context->pool, program, project), program};
    return homes_files(context->pool, context->view.state, self->name.value);
}

static int enter(struct home *self, struct context *context, struct error *err)
{
    if (self->lock >= 0)
        return 0;
    return homes_enter(context, self->name.value, &self->nodes, &self->lock, err);
}

int home_lock(struct context *context, struct error *err)
{
    struct home *self = context_module(context, &home_module);
    return enter(self, context, err) < 0 ? -1 : homes_lock(context, self->name.value, err);
}

int home_write(struct context *context, const char *path, const char *text, struct error *err)
{
    const struct home *self = context_module(context, &home_module);
    return homes_make(context, self->name.value, self->lock,
                      &(struct home_node){path, S_IFREG, text}, err);
}

static bool select_module(void *data, struct context *context)
{
    (void)context;
    const struct home *self = data;
    return self->name.value || self->is_kept_by_default;
}

static int expose(void *data, struct context *context, struct error *err)
{
    (void)err;
    const struct home *self = data;
    context->view.kept_home = homes_files(context->pool, context->view.state, self->name.value);
    return 0;
}

static mode_t type_of(const struct mount *mount)
{
    switch (mount->kind) {
    case MOUNT_LINK:
        return S_IFLNK;
    case MOUNT_FILE:
        return mount->text ? S_IFREG : S_IFDIR;
    case MOUNT_BIND:
    case MOUNT_MASK:
        return S_ISDIR(mount->status.st_mode) ? S_IFDIR : S_IFREG;
    case MOUNT_DEVICE:
    case MOUNT_CERTIFICATES:
        return S_IFREG;
    default:
        return S_IFDIR;
    }
}

static bool sits_on(struct context *context, const struct mount *mount, const struct mount *home)
{
    return mount != home && path_within(mount->path, home->path) &&
           spec_mount_at(&context->spec, path_parent(context->pool, mount->path)) == home;
}

/* Init creates mount points and files by path, which is safe only in its own empty directories. A
 * workload has written to this one, so homes_enter creates them instead. */
static void take_over_nodes(struct home *self, struct context *context, const struct mount *home)
{
    struct spec *spec = &context->spec;
    typeof(spec->mounts) kept = {0};
    list_each(mount, spec->mounts) {
        bool is_made = mount->kind == MOUNT_FILE || mount->kind == MOUNT_LINK;
        bool in_home =
            is_made ? path_within(mount->path, home->path) : sits_on(context, mount, home);
        if (in_home)
            list_add(context->pool, self->nodes,
                     (struct home_node){path_beneath(mount->path, home->path), type_of(mount),
                                        is_made ? mount->text : NULL});
        mount->over_host |= in_home;
        if (!in_home || !is_made)
            list_add(context->pool, kept, *mount);
    }
    spec->mounts = kept;
}

static struct mount *find_scratch(const struct spec *spec, const char *path)
{
    list_each(mount, spec->mounts) {
        if (mount->kind == MOUNT_SCRATCH && streq(mount->path, path))
            return mount;
    }
    return NULL;
}

static void move_variable(struct context *context, const char *from, const char *to)
{
    list_each(entry, context->spec.environment) {
        if (streq(*entry, pool_format(context->pool, "HOME=%s", from)))
            *entry = pool_format(context->pool, "HOME=%s", to);
    }
}

static int adjust(void *data, struct context *context, struct error *err)
{
    struct home *self = data;
    const struct setting *name = &self->name;
    struct pool *pool = context->pool;
    struct spec *spec = &context->spec;
    bool unmounted = !spec_can_mount(spec);
    const char *path = unmounted ? path_join(pool, spec->private_dir, "home") : context->view.home;
    if (!find_scratch(spec, path))
        return fail_input(err, "%s: this sandbox sees your own home; grant less than that, and %s",
                          name->origin, advice_level(pool, context->profile, LAYER_FILESYSTEM, 3));

    take_over_nodes(self, context, find_scratch(spec, path));
    struct mount *home = find_scratch(spec, path);
    const char *files = homes_files(pool, context->view.state, name->value);
    *home = (struct mount){
        .path = unmounted ? files : path,
        .kind = MOUNT_BIND,
        .why = pool_format(pool, KEPT_HOME_WHY " '%s'", name->value),
        .source = files,
        .status = {.st_mode = S_IFDIR | S_IRWXU,
                   .st_uid = context->host->uid,
                   .st_gid = context->host->gid},
        .writable = true,
        .is_staged = spec->is_staged, /* at L3:4, no write may reach the host before `apply` */
        .as_owner = context->host->is_root,
        .over_host = home->over_host,
        .on_image = home->on_image,
    };
    if (unmounted)
        move_variable(context, path, files);
    self->is_planned = true;
    const char *staged = staging_continued_layer(context, files);
    if (staged && secrets_note_logins(context, staged, home->path, err) < 0)
        return -1;
    return secrets_note_logins(context, files, home->path, err);
}

static int prepare(void *data, struct context *context, struct error *err)
{
    context->witness.canaries.home_is_kept = true;
    return enter(data, context, err);
}

static void release(void *data, struct context *context)
{
    struct home *self = data;
    /* What was staged is still to be compared with the home as the run saw it. */
    homes_leave(context->spec.is_staged ? &(home_nodes){0} : &self->nodes, &self->lock);
}

static void report(const void *data, const struct context *context, const struct report *report)
{
    (void)context;
    const struct home *self = data;
    json_put_text(report->top, "home", self->is_planned ? self->name.value : NULL);
}

const struct module home_module = {
    .name = "home",
    .size = sizeof(struct home),
    .initial = &(const struct home){.lock = -1},
    .keys = keys,
    .select = select_module,
    .expose = expose,
    .adjust = adjust,
    .prepare = prepare,
    .release = release,
    .report = report,
};
