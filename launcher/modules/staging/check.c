#include "launcher/modules/staging/check.h"

#include "common/mounts.h"
#include "common/path.h"

static int check_lower(const char *path, const mount_table *mounts, const struct view *view,
                       struct error *err)
{
    if (path_within(view->state, path))
        return fail(err, "%s holds astbox's state; use a narrower folder, or set XDG_STATE_HOME",
                    path);
    list_each(mount, *mounts) {
        if (path_within(mount->point, path) && !streq(mount->point, path))
            return fail(err, "%s has a filesystem mounted in it, at %s; unmount that", path,
                        mount->point);
    }
    return 0;
}

static int check_bind(struct context *context, const struct mount *mount, const mount_table *mounts,
                      struct error *err)
{
    const struct host *host = context->host;
    if (S_ISREG(mount->status.st_mode))
        return fail_input(err,
                          "L3:4 stages folders, and %s is a writable file; grant its folder, or "
                          "grant it read-only",
                          mount->path);
    if (!mount->is_staged)
        return 0;
    if (check_lower(mount->source ? mount->source : mount->path, mounts, &context->view, err) < 0)
        return fail_within(err, "L3:4 cannot be built");
    if (!host->is_root && (mount->status.st_uid != host->uid || mount->status.st_gid != host->gid))
        context_warn(context,
                     "%s has another owner or group than yours; at L3:4, a change to a "
                     "file that does fails with EOVERFLOW",
                     mount->path);
    return 0;
}

static bool lacks_attributes_in_tmpfs(const struct host *host)
{
    return host->kernel && strverscmp(host->kernel, "6.6") < 0;
}

int staging_check_layers(struct context *context, struct error *err)
{
    const struct view *view = &context->view;
    bool is_staged = context->spec.is_staged;
    if (!is_staged && !view->image.path)
        return 0;
    SCOPED(pool_free) struct pool scratch = {0};
    mount_table mounts;
    if (mounts_read(&scratch, &mounts) < 0)
        return fail_errno(err, "L3: cannot list the host's mounts");
    if (view->image.path && check_lower(view->image.path, &mounts, view, err) < 0)
        return fail_within(err, "%s", view->image.origin);
    list_each(mount, context->spec.mounts) {
        if (is_staged && mount->kind == MOUNT_BIND && mount->writable &&
            check_bind(context, mount, &mounts, err) < 0)
            return -1;
    }
    if (is_staged && context->spec.limits.scratch_bytes > 0 &&
        lacks_attributes_in_tmpfs(context->host))
        context_warn(
            context,
            "under a disk cap before Linux 6.6, a folder that is not empty on the host cannot "
            "be removed, nor one made where something of the host's was deleted: both fail "
            "with EIO");
    return 0;
}
