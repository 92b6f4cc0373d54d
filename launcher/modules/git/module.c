#include <fcntl.h>

#include "common/fd.h"
#include "common/path.h"
#include "launcher/modules/git/state.h"

static void choose_trees_to_scan(struct context *context)
{
    struct view *view = &context->view;
    view->prerun.since = clock_ns(CLOCK_REALTIME_COARSE); /* the clock that stamps files */
    view->prerun.until = INT64_MAX;
    /* The user goes on working in their home, and a scan would quarantine that work too. */
    if (path_within(view->home, view->workspace))
        context_warn(context, "a workspace this wide is not checked for new git hooks afterwards");
    else if (view_is_writable(view, view->workspace))
        list_add(context->pool, view->prerun.roots, view->workspace);
}

static int git_expose(void *self, struct context *context, struct error *err)
{
    struct git *git = self;
    if (!spec_confines_files(&context->spec))
        return 0;
    git->context = context;
    choose_trees_to_scan(context);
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
    git_copies_plan(git);
    secrets_on_late_mask(context, git_index_handle_late_mask, git);
    return 0;
}

static int git_settle(void *self, struct context *context, struct error *err)
{
    (void)err;
    struct git *git = self;
    (void)helper_kill(&git->scanner);
    /* A session would keep the idle helper for as long as it lasts. */
    if (context->command && !context->spec.is_staged && !context->spec.is_session)
        git_postrun_start(&git->postrun, context->pool, &context->view.prerun);
    return 0;
}

static int git_prove(void *self, struct context *context, struct error *err)
{
    struct git *git = self;
    if (git->copies.count == 0 || !context->command)
        return 0;
    git->copies_dir = sandbox_call(context->sandbox, open_path, GIT_COPIES_DIR, O_PATH);
    /* If the directory is missing, there is nothing to write back. */
    if (git->copies_dir < 0 && errno != ENOENT)
        return fail_errno(err, "L3: cannot open the sandbox's " GIT_COPIES_DIR);
    return 0;
}

static enum decision git_decide(void *self, struct context *context, struct event *event)
{
    (void)context;
    if (event->kind == EVENT_WRITE && event->write->kind == WRITE_RENAME &&
        streq(event->subject, "index"))
        git_index_check_pending(self, event->write);
    return DECISION_ALLOW;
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
        bool is_scanned = mount->kind == MOUNT_GUARD &&
                          strings_contain(&context->view.prerun.configs, mount->path);
        if (mount->protects && !is_scanned && !secrets_was_masked_late(context, mount->path) &&
            was_replaced(mount))
            context_warn(context,
                         "%s was replaced on the host during the run, and was %s from then on",
                         mount->path, mount->kind == MOUNT_GUARD ? "writable" : "visible");
    }
}

static void git_finish(void *self, struct context *context)
{
    struct git *git = self;
    struct error err;
    /* Nothing has reached the host, and `apply` does the checking. */
    if (context->spec.is_staged)
        return;
    if (git_postrun_scan(&git->postrun, &context->view.prerun, &context->quarantine, &err) < 0) {
        context_warn(context, "the workspace was not checked for new git hooks: %s", err.text);
        context_fail_after_run(context);
    }
    warn_of_lost_mounts(context);
    if (!git->context)
        return;
    git_index_check_final(git); /* after the scan, as it runs git on what the command left */
    git_copies_write_back(git);
}

static void git_release(void *self, struct context *context)
{
    (void)context;
    struct git *git = self;
    (void)helper_kill(&git->scanner);
    (void)helper_kill(&git->postrun.helper);
    fd_close(&git->copies_dir);
}

static void git_recover(const struct recovery *recovery)
{
    struct postrun postrun = {0};
    if (recovery->prerun)
        (void)git_postrun_scan(&postrun, recovery->prerun, recovery->quarantine,
                               &(struct error){0});
    (void)helper_kill(&postrun.helper);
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
    .settle = git_settle,
    .prove = git_prove,
    .decide = git_decide,
    .finish = git_finish,
    .release = git_release,
    .recover = git_recover,
};
