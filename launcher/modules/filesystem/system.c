/* The system's own directories, or else an image. */
#include <sched.h>

#include "common/path.h"
#include "common/policies.h"
#include "launcher/modules/filesystem/parts.h"

static void bind_system(struct context *context, const char *path)
{
    struct resolved place;
    if (resolve_existing(context->pool, path, &place) &&
        !path_within_any(place.path, &context->view.hidden) &&
        !view_untrusted_link(&context->view, &place))
        view_add_unasked(context, &place, BIND_SYSTEM);
}

int expose_image(const struct setting *rootfs, struct context *context, struct error *err)
{
    struct view *view = &context->view;
    if (!rootfs->value)
        return 0;
    if (context->spec.tools.is_enforced)
        return fail_input(
            err, "%s: a list of tools names the host's programs, so it cannot go with an image",
            rootfs->origin);
    const char *base =
        starts_with(rootfs->origin, "--") ? context->host->current_dir : view->workspace;
    const char *path = NULL;
    struct resolved place;
    if (host_expand(context->pool, context->host, base, rootfs->value, &path, err) < 0)
        return fail_within(err, "%s", rootfs->origin);
    if (!*rootfs->value || !resolve_existing(context->pool, path, &place) ||
        !S_ISDIR(place.status.st_mode))
        return fail_input(err, "%s: '%s' is not a folder; unpack an image into one", rootfs->origin,
                          rootfs->value);
    if (path_within(view->home, place.path) || path_within(view->workspace, place.path))
        return fail_input(err, "%s: %s holds your home or the workspace, so it is no image",
                          rootfs->origin, place.path);
    const struct link *link = view_untrusted_link(view, &place);
    if (link)
        return fail_input(
            err, "%s: %s is a link that a sandbox could have made; if you do mean %s, name that",
            rootfs->origin, link->path, place.path);
    list_each(bind, view->binds) {
        if (bind->writable && path_within(bind->path, place.path))
            return fail_input(err, "%s: %s is part of the image, which is never changed",
                              bind->origin, bind->path);
    }

    view->image = (struct bind){place.path, BIND_SYSTEM, false, place.status, rootfs->origin};
    view_add_essential_guard(context, place.path, "the image");
    return 0;
}

void expose_system(struct context *context)
{
    static const char *const watched[] = {"/etc", "/usr"};
    struct resolved place;
    array_each(path, watched) {
        if (resolve_existing(context->pool, *path, &place))
            view_add_probe_path(context, PROBE_PATH_SYSTEM_DIR, &place);
    }
    if (!spec_confines_files(&context->spec) || context->view.image.path)
        return;
    policy_each(path, policy_system_paths)
        bind_system(context, *path);

    /* It is often a link into /run. */
    if (!(context->spec.namespaces & CLONE_NEWNET))
        bind_system(context, "/etc/resolv.conf");
}
