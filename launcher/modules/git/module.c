#include <fcntl.h>

#include "common/fd.h"
#include "common/path.h"
#include "launcher/modules/git/state.h"

static int git_expose(void *self, struct context *context, struct error *err)
{
    struct git *git = self;
    if (!spec_confines_files(&context->spec))
        return 0;
    git->context = context;
    context->view.prerun.since = clock_ns(CLOCK_REALTIME_COARSE); /* the clock that stamps files */
    context->view.prerun.until = INT64_MAX;
    return git_prerun_start(git, err);
}

static int git_scan(void *self, struct context *context, struct error *err)
{
    (void)context;
    struct git *git = self;
    return git->context ? git_prerun_scan_nested(git, err) : 0;
}

static int git_plan(void *self, struct context *context, struct error *err)
{
    struct git *git = self;
    if (!git->context)
        return 0;
    if (git_prerun_plan_masks(git, err) < 0)
        return -1;
    secrets_on_late_mask(context, git_index_handle_late_mask, git);
    return 0;
}

static int git_settle(void *self, struct context *context, struct error *err)
{
    (void)context;
    (void)err;
    struct git *git = self;
    (void)helper_kill(&git->scanner);
    return 0;
}

/* A new file may get the old one's inode number, but not its birth time. */
static bool was_replaced(const struct mount *mount)
{
    struct statx now;
    if (statx(AT_FDCWD, mount->path, AT_SYMLINK_NOFOLLOW, STATX_INO | STATX_BTIME, &now) < 0)
        return false;
    struct timespec born = {now.stx_btime.tv_sec, now.stx_btime.tv_nsec};
    return now.stx_ino != mount->status.st_ino ||
           ((now.stx_mask & STATX_BTIME) && timespec_ns(born) > timespec_ns(mount->status.st_ctim));
}

/* If the host replaces a file that has a mount on it, the kernel takes the mount away. */
static void warn_of_lost_mounts(struct context *context)
{
    list_each(mount, context->spec.mounts) {
        if (mount->protects && !secrets_was_masked_late(context, mount->path) &&
            was_replaced(mount))
            context_warn(context,
                         "%s was replaced on the host during the run, and was %s from then on",
                         mount->path, mount->kind == MOUNT_GUARD ? "writable" : "visible");
    }
}

static void git_finish(void *self, struct context *context)
{
    struct git *git = self;
    /* Nothing has reached the host, and `apply` does the checking. */
    if (context->spec.is_staged)
        return;
    warn_of_lost_mounts(context);
    if (git->context)
        git_index_check_final(git);
}

static void git_release(void *self, struct context *context)
{
    (void)context;
    struct git *git = self;
    (void)helper_kill(&git->scanner);
}

int git_mask_configs(struct context *context, struct error *err)
{
    struct git git = {.context = context};
    int result = git_prerun_start(&git, err) < 0 ? -1 : git_prerun_scan_nested(&git, err);
    if (helper_is_started(&git.scanner))
        (void)helper_kill(&git.scanner);
    return result;
}

const untracked_masks *git_untracked_masks(const struct context *context)
{
    return &((const struct git *)context_module(context, &git_module))->untracked;
}

const struct module git_module = {
    .name = "git",
    .size = sizeof(struct git),
    .expose = git_expose,
    .scan = git_scan,
    .plan = git_plan,
    .settle = git_settle,
    .finish = git_finish,
    .release = git_release,
};
