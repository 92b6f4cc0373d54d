#include <unistd.h>

#include "common/path.h"
#include "launcher/core/pattern.h"
#include "launcher/modules/devices/devices.h"
#include "probe/devices.h"

struct passed_device {
    const char *path;
    enum device_class class;
};

struct devices {
    setting_list asked;
    LIST(struct passed_device) passed;
};

static int parse_device(void *data, const struct key_input *input)
{
    struct devices *self = data;
    const struct node *node = input->node;
    if (node->text[0] != '/')
        return fail_input(input->err,
                          "%s: name a device by its whole path, as in /dev/dri/renderD128",
                          node->origin);
    list_add(input->pool, self->asked, (struct setting){node->text, node->origin});
    return 0;
}

static const struct key keys[] = {
    {"devices", "--device", NULL, "PATH", "pass in a device, such as a GPU; others lower the score",
     KEY_LIST, .parse = parse_device},
    {0},
};

static bool is_device(const struct stat *status)
{
    return S_ISCHR(status->st_mode) || S_ISBLK(status->st_mode);
}

static int check_access(struct context *context, const struct resolved *place, struct error *err)
{
    if (context->spec.unprivileged_id && !(place->status.st_mode & S_IROTH))
        return fail(err,
                    "root's sandbox has an unprivileged id, which may not open %s; run astbox as "
                    "a user who may",
                    place->path);
    if (access(place->path, R_OK) < 0 && access(place->path, W_OK) < 0)
        return fail_errno(err, "you may not open %s", place->path);
    return 0;
}

static int add_mount(struct context *context, const struct resolved *place, struct error *err)
{
    struct spec *spec = &context->spec;
    const struct mount *under = spec_mount_at(spec, place->path);
    if (!spec_confines_files(spec) || (under && under->kind == MOUNT_DEVICE))
        return 0;
    bool over_host = under && (under->kind != MOUNT_SCRATCH || under->image);
    if (over_host && (under->kind != MOUNT_BIND || under->writable))
        return fail_input(err, "%s lies in %s (%s), where no device can be passed in", place->path,
                          under->path, under->why);
    list_add(context->pool, spec->mounts,
             (struct mount){place->path, MOUNT_DEVICE, "passed in", .status = place->status,
                            .writable = true, .over_host = over_host});
    return 0;
}

static int add_device(struct devices *self, struct context *context, const struct resolved *place,
                      struct error *err)
{
    list_each(earlier, self->passed) {
        if (streq(earlier->path, place->path))
            return 0;
    }
    const struct link *link = view_untrusted_link(&context->view, place);
    if (link)
        return fail_input(
            err, "%s is a link that a sandbox could have made; if you do mean %s, name that",
            link->path, place->path);
    enum device_class class = device_classify(&place->status);
    if (class == DEVICE_TERMINAL)
        return fail_input(err,
                          "%s is a terminal, where a sandbox could read what you type; the "
                          "command gets one of its own",
                          place->path);
    if (check_access(context, place, err) < 0 || add_mount(context, place, err) < 0)
        return -1;
    list_add(context->pool, self->passed, (struct passed_device){place->path, class});
    if (class != DEVICE_PLAIN)
        view_add_probe_path(context, device_path_kind(class), place);
    if (class == DEVICE_NETWORK || class == DEVICE_HOST)
        list_add(context->pool, context->spec.exits,
                 (struct exit){.kind = "device", .to = place->path});
    return 0;
}

/* A directory stands for the devices directly in it. */
static int add_named(struct devices *self, struct context *context, const char *path,
                     struct error *err)
{
    struct resolved place;
    if (resolve_path(context->pool, path, &place) < 0)
        return fail_input_errno(err, "cannot reach %s", path);
    if (!place.exists)
        return fail_input(err, "%s does not exist", path);
    if (is_device(&place.status))
        return add_device(self, context, &place, err);
    bool found = false;
    strings entries = pattern_resolve(context->pool, path, "*");
    list_each(entry, entries) {
        if (!resolve_existing(context->pool, *entry, &place) || !is_device(&place.status))
            continue;
        if (add_device(self, context, &place, err) < 0)
            return -1;
        found = true;
    }
    return found ? 0
                 : fail_input(err,
                              "%s is not a device, nor a folder of them; --read shows other things",
                              path);
}

static int adjust(void *data, struct context *context, struct error *err)
{
    struct devices *self = data;
    list_each(setting, self->asked) {
        if (add_named(self, context, setting->value, err) < 0)
            return fail_within(err, "%s", setting->origin);
    }
    return 0;
}

static bool select_module(void *data, struct context *context)
{
    (void)context;
    return ((const struct devices *)data)->asked.count > 0;
}

static void report(const void *data, const struct context *context, const struct report *report)
{
    (void)context;
    const struct devices *self = data;
    json_t *devices = json_array();
    list_each(device, self->passed)
        json_add(devices, json_pack("{so ss}", "path", json_text(device->path), "opens",
                                    device_opens(device->class)));
    json_put(report->top, "devices", devices);
}

const struct module devices_module = {
    .name = "devices",
    .size = sizeof(struct devices),
    .keys = keys,
    .select = select_module,
    .adjust = adjust,
    .report = report,
};
