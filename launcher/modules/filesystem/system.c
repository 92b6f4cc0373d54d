/* The system's own directories and the toolchains that PATH finds outside them, or else an image.
 */
#include <sched.h>
#include <stdlib.h>

#include "common/path.h"
#include "common/policies.h"
#include "common/text.h"
#include "launcher/modules/filesystem/parts.h"

static void bind_unasked(struct context *context, const char *path, enum bind_role role)
{
    struct view *view = &context->view;
    struct resolved place;
    if (!resolve_existing(context->pool, path, &place) ||
        path_within_any(place.path, &context->view.hidden) || view_untrusted_link(view, &place))
        return;
    const struct bind *holder = view_bind_at(view, place.path);
    /* A private home covers the system directory that it lies in, as with /opt/app. */
    bool behind_home = holder && holder->role == BIND_SYSTEM &&
                       path_within(place.path, view->home) && path_within(view->home, holder->path);
    if (!holder || behind_home) {
        view_add_bind(context, &place, role, false);
        return;
    }
    list_each(link, place.links)
        list_add(context->pool, view->links, *link);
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
        bind_unasked(context, *path, BIND_SYSTEM);

    /* It is often a link into /run. */
    if (!(context->spec.namespaces & CLONE_NEWNET))
        bind_unasked(context, "/etc/resolv.conf", BIND_SYSTEM);
}

/* A stray entry in PATH must not show the home, or a directory that everyone shares. */
static bool may_be_toolchain(struct context *context, const char *path)
{
    struct resolved place;
    return resolve_existing(&context->scratch, path, &place) &&
           view_may_show_unasked(&context->view, &place);
}

static void bind_toolchain(struct context *context, const char *path)
{
    if (may_be_toolchain(context, path))
        bind_unasked(context, path, BIND_TOOLCHAIN);
}

/* The home that holds DIR (such as "/.pyenv") in ENTRY, or NULL. It need not be $HOME, which a
 * test or a CI job may have moved while PATH stayed as it was. */
static const char *home_in(struct context *context, const char *entry, const char *dir)
{
    const char *found = strstr(entry, dir);
    if (!found || !strchr("/", found[strlen(dir)]))
        return NULL;
    const char *home = pool_copy_n(&context->scratch, entry, (size_t)(found - entry));
    bool is_distinctive = dir[1] == '.';
    return is_distinctive || streq(home, context->view.home) ? home : NULL;
}

static void list_known(struct context *context, const char *const *table, const char *entry,
                       strings *paths)
{
    struct pool *scratch = &context->scratch;
    policy_each(line, table) {
        size_t length = strcspn(*line, " ");
        const char *home = home_in(context, entry, pool_copy_n(scratch, *line + 1, length - 1));
        strings parts = text_split(scratch, home ? *line + length : "", " ");
        list_each(part, parts)
            strings_add_once(scratch, paths, path_join(scratch, home, *part + strlen("~/")));
    }
}

static void list_prefix(struct context *context, const char *entry, strings *paths)
{
    const char *prefix = path_parent(&context->scratch, entry);
    if (!ends_with(entry, "/bin") || view_bind_at(&context->view, prefix) ||
        !may_be_toolchain(context, prefix))
        return;
    policy_each(part, policy_prefix_parts)
        strings_add_once(&context->scratch, paths, path_join(&context->scratch, prefix, *part));
}

/* ENTRY is absolute. What a table knows goes in KNOWN, and the rest in OTHERS. */
static void list_entry(struct context *context, const char *entry, strings *known, strings *others)
{
    struct resolved real = {0};
    if (!resolve_existing(&context->scratch, entry, &real))
        real.path = entry;
    else if (view_untrusted_link(&context->view, &real))
        return;
    strings_add_once(&context->scratch, others, entry);

    /* Installers write ~/.local/share/../bin, which works only if ~/.local/share is there. */
    const char *detour = strstr(entry, "/../");
    struct resolved passed;
    if (detour &&
        resolve_existing(context->pool,
                         pool_copy_n(&context->scratch, entry, (size_t)(detour - entry)), &passed))
        list_add(context->pool, context->view.generated_files,
                 (struct generated){passed.path, NULL, "on the way to a toolchain"});

    const char *names[] = {detour ? real.path : entry, real.path};
    array_each(name, names)
        list_known(context, policy_toolchains, *name, known);
    if (!path_within_any(names[0], known) && !path_within_any(names[1], known))
        list_prefix(context, names[0], others);
}

void expose_toolchains(struct context *context)
{
    const char *search_path = context->view.image.path ? NULL : getenv("PATH");
    strings entries = text_split(&context->scratch, search_path ? search_path : "", ":");
    strings known = {0};
    strings others = {0};
    list_each(spelling, entries) {
        size_t length = strlen(*spelling) - ends_with(*spelling, "/");
        const char *entry = pool_copy_n(&context->scratch, *spelling, length);
        const struct bind *holder = view_bind_at(&context->view, entry);
        bool in_system =
            holder && holder->role == BIND_SYSTEM && !path_within(entry, context->view.home);
        if (entry[0] == '/' && !in_system)
            list_entry(context, entry, &known, &others);
    }
    list_each(path, known)
        bind_toolchain(context, *path);
    list_each(path, others)
        bind_toolchain(context, *path);
}
