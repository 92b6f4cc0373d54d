/* With no mount namespace, the planned mounts are only Landlock rules. Landlock can leave a file
 * out of a read-only tree, by allowing all that is beside it, but not out of a writable one. */
#include "common/path.h"
#include "launcher/modules/filesystem/parts.h"

static bool is_in_writable_bind(struct pool *pool, const struct spec *spec, const char *path)
{
    const struct mount *under = spec_mount_at(spec, path_parent(pool, path));
    return !streq(path, "/") && under && under->kind == MOUNT_BIND && under->writable;
}

static int fail_unprotected(const struct host *host, const char *path, const char *what,
                            struct error *err)
{
    return fail(err,
                "L3: %s cannot be %s, as it lies in a writable folder; move it out. Mounts could "
                "do it, but %s",
                path, what, host->why_no_namespaces);
}

int check_unmounted(struct context *context, struct error *err)
{
    struct pool *pool = context->pool;
    const struct host *host = context->host;
    const struct view *view = &context->view;
    const struct spec *spec = &context->spec;
    list_each(mask, view->masks) {
        if (mask->role == MASK_HIDDEN && is_in_writable_bind(pool, spec, mask->path))
            return fail_unprotected(host, mask->path, "hidden", err);
    }
    list_each(bind, view->binds) {
        if (!bind->writable && is_in_writable_bind(pool, spec, bind->path))
            return fail_unprotected(host, bind->path, "read-only", err);
    }
    list_each(guard, view->guards) {
        if (guard->is_essential && guard->status.st_mode)
            return fail_unprotected(host, guard->path,
                                    pool_format(pool, "protected as %s", guard->why), err);
    }
    return 0;
}
