#include <fcntl.h>

#include "common/fd.h"
#include "launcher/modules/git/state.h"
#include "launcher/modules/git/sweep.h"

/* A new file may get the old one's number, but not its birth time. */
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
static void check_mounts(struct context *context)
{
    list_each(mount, context->spec.mounts) {
        bool swept = mount->kind == MOUNT_GUARD &&
                     strings_contain(&context->view.prerun.configs, mount->path);
        if (mount->protects && !swept && !secrets_was_masked_late(context, mount->path) &&
            was_replaced(mount))
            context_warn(context,
                         "%s was replaced on the host during the run, and was %s from then on",
                         mount->path, mount->kind == MOUNT_GUARD ? "writable" : "visible");
    }
}

static int git_expose(void *self, struct context *context, struct error *err)
{
    (void)err;
    *(struct git *)self = (struct git){context,       context->pool,     &context->view,
                                       context->host, &context->scratch, .copies_dir = -1};
    if (spec_confines_files(&context->spec))
        find_workspace_repository(self);
    return 0;
}

static int git_scan(void *self, struct context *context, struct error *err)
{
    (void)err;
    if (spec_confines_files(&context->spec))
        guard_repositories(self);
    return 0;
}

static int git_plan(void *self, struct context *context, struct error *err)
{
    (void)err;
    if (spec_confines_files(&context->spec)) {
        plan_git_files(self);
        secrets_on_late_mask(context, index_masks_expect, self);
    }
    return 0;
}

static int git_prove(void *self, struct context *context, struct error *err)
{
    (void)err;
    struct git *git = self;
    if (git->copies.count > 0 && context->command)
        git->copies_dir = sandbox_call(context->sandbox, open_path, GIT_COPIES_DIR, O_PATH);
    return 0;
}

static enum decision git_decide(void *self, struct context *context, struct event *event)
{
    (void)context;
    if (event->kind == EVENT_WRITE && event->write->kind == WRITE_RENAME &&
        streq(event->subject, "index"))
        index_masks_intercept(self, event->write);
    return DECISION_ALLOW;
}

static void git_finish(void *self, struct context *context)
{
    struct git *git = self;
    /* Nothing has reached the host, and `apply` does the checking. */
    if (context->spec.is_staged)
        return;
    git_sweep(&context->view.prerun, NULL, &context->quarantine);
    check_mounts(context);
    index_masks_remove(git); /* after the sweep, as it runs git on what the command left */
    list_each(line, git->news)
        context_warn(context, "%s", *line);
    strings news = git_copies_conclude(context->pool, &git->copies, git->copies_dir);
    list_each(line, news)
        context_warn(context, "%s", *line);
}

static void git_release(void *self, struct context *context)
{
    (void)context;
    fd_close(&((struct git *)self)->copies_dir);
}

static void git_recover(const struct recovery *recovery)
{
    if (recovery->prerun)
        git_sweep(recovery->prerun, NULL, recovery->quarantine);
}

const untracked_masks *git_untracked_masks(const struct context *context)
{
    return &((const struct git *)context_module(context, &git_module))->untracked;
}

const struct module git_module = {
    .name = "git",
    .size = sizeof(struct git),
    .initial = &(const struct git){.copies_dir = -1},
    .expose = git_expose,
    .scan = git_scan,
    .plan = git_plan,
    .prove = git_prove,
    .decide = git_decide,
    .finish = git_finish,
    .release = git_release,
    .recover = git_recover,
};
