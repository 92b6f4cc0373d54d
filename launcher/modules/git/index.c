/* Keeps masks out of git's index. `git add --force` gets past an ignore rule. A commit would then
 * hold the mask, and the host's next `git commit -a` the real file. */
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/statfs.h>

#include "common/fd.h"
#include "common/path.h"
#include "launcher/modules/git/state.h"

enum {
    GIT_TIMEOUT_MS = 70000 /* git sets itself an alarm that comes sooner */
};

/* The innermost checkout that could track PATH, or NULL. */
static const struct git_checkout *checkout_holding(const struct git *git, const char *path)
{
    const struct git_checkout *innermost = NULL;
    list_each(checkout, git->checkouts) {
        if (path_within(path, checkout->worktree) && !streq(path, checkout->worktree) &&
            (!innermost || strlen(checkout->worktree) > strlen(innermost->worktree)))
            innermost = checkout;
    }
    return innermost && !path_within(path, innermost->gitdir) ? innermost : NULL;
}

void git_index_add_untracked(struct git *git, const char *path, size_t length)
{
    const struct git_checkout *checkout = checkout_holding(git, path);
    if (checkout)
        list_add(git->context->pool, git->untracked,
                 (struct untracked_mask){path, path_beneath(path, checkout->worktree),
                                         checkout->gitdir, checkout->hash_size, length});
}

/* Only in the private home, and never to a file of the host's that is shown there. */
static void append_attribute(struct context *context, const char *relative)
{
    SCOPED(pool_free) struct pool pool = {0};
    const char *line = git_mask_attribute(&pool, relative);
    SCOPED_FD fd =
        sandbox_call(context->sandbox, open_path, git_home_path(context, GIT_MASK_ATTRIBUTES_FILE),
                     O_WRONLY | O_APPEND | O_NONBLOCK | O_NOCTTY);
    struct stat status;
    struct statfs filesystem;
    if (fd >= 0 && fstat(fd, &status) == 0 && S_ISREG(status.st_mode) &&
        fstatfs(fd, &filesystem) == 0 && filesystem.f_type == TMPFS_MAGIC)
        (void)fd_write_all(fd, line, strlen(line));
}

void git_index_handle_late_mask(void *data, const struct secret_mask *mask)
{
    struct git *git = data;
    const struct git_checkout *checkout = checkout_holding(git, mask->path);
    list_each(known, git->untracked) {
        if (streq(known->path, mask->path)) {
            known->length = mask->length;
            return;
        }
    }
    if (checkout)
        append_attribute(git->context, path_beneath(mask->path, checkout->worktree));
    if (!mask->is_tracked)
        git_index_add_untracked(git, mask->path, mask->length);
}

struct index_check {
    struct git *git;
    const struct git_checkout *checkout;
    struct pool pool;
    untracked_masks to_unstage;
};

static void warn_later(struct git *git, const char *warning)
{
    strings_add_once(git->context->pool, &git->index_warnings, warning);
}

static void warn_of_tracked(struct git *git, const struct untracked_mask *mask)
{
    warn_later(git, pool_format(git->context->pool,
                                "git now tracks the masked file %s; unless you added it, run 'git "
                                "rm -f --cached' on it, or your next commit will hold its content",
                                mask->path));
}

static bool take_listed_mask(void *data, struct helper *helper, const struct git_record *record)
{
    (void)helper;
    struct index_check *check = data;
    const untracked_masks *masks = &check->git->untracked;
    if (record->number >= masks->count || check->to_unstage.count == masks->count ||
        !streq(masks->items[record->number].gitdir, check->checkout->gitdir))
        return false;
    if (record->kind == RECORD_UNSTAGE)
        list_add(&check->pool, check->to_unstage, masks->items[record->number]);
    else
        warn_of_tracked(check->git, &masks->items[record->number]);
    return record->kind == RECORD_UNSTAGE || record->kind == RECORD_TRACKED;
}

/* Git does it, and can write nothing but the git directory. */
static bool unstage(struct index_check *check, const char *index)
{
    struct context *context = check->git->context;
    const struct git_checkout *checkout = check->checkout;
    const struct bind *common_bind = view_bind_at(&context->view, checkout->common);
    struct pool *pool = &check->pool;
    struct git_unstage_request request = {
        secrets_search(context)->git, checkout->gitdir, index, {0}};
    struct helper_request start = {
        "astbox-git",     CONFINE_WRITE, {.program = request.program}, git_unstage_setup,
        git_unstage_main, &request,      .has_no_channel = true};
    struct resolved dir;
    list_each(mask, check->to_unstage)
        list_add(pool, request.paths, mask->relative);
    list_add(pool, start.access.writable, checkout->gitdir);
    if (common_bind && bind_is_asked_for(common_bind) &&
        git_resolve_exactly(pool, checkout->common, S_IFDIR, &dir))
        list_add(pool, start.access.readable, checkout->common);
    list_each(path, check->git->includes)
        list_add(pool, start.access.readable, *path);
    struct helper helper;
    if (!request.program || helper_start(&start, &helper, &(struct error){0}) < 0)
        return false;
    (void)helper_ends_within(&helper, GIT_TIMEOUT_MS);
    return helper_kill(&helper) == 0;
}

static void find_and_unstage(struct git *git, const struct git_checkout *checkout, bool is_pending)
{
    struct pool *pool = git->context->pool;
    struct index_check check = {git, checkout, {0}, {0}};
    struct git_index_request request = {checkout->gitdir, &git->untracked, is_pending};
    struct helper_request helper = {"astbox-index", CONFINE_INSPECT, .main = git_index_main,
                                    .data = &request};
    list_add(&check.pool, helper.access.readable, checkout->gitdir);
    struct error err;
    /* If a pending index cannot be checked, the check after the run still finds the masks. */
    if (git_helper_run(helper, (struct record_handler){take_listed_mask, .data = &check}, &err) <
            0 &&
        !is_pending) {
        warn_later(git, pool_format(pool,
                                    "%s/index was not checked for masked files, so check it "
                                    "before you commit: %s",
                                    checkout->gitdir, err.text));
        context_fail_after_run(git->context);
    }
    bool is_unstaged =
        check.to_unstage.count > 0 && unstage(&check, is_pending ? "index.lock" : "index");
    list_each(mask, check.to_unstage) {
        if (is_unstaged)
            warn_later(git, pool_format(pool, "the masked file %s was kept out of git's index",
                                        mask->path));
        else if (!is_pending)
            warn_of_tracked(git, mask);
    }
    pool_free(&check.pool);
}

/* Opens the git directory of CHECKOUT if the workload can write it, and could add a mask there. */
static int open_if_at_risk(const struct git *git, const struct git_checkout *checkout)
{
    list_each(mask, git->untracked) {
        if (mask->gitdir == checkout->gitdir && view_is_writable(&git->context->view, mask->gitdir))
            return fd_open_beneath(AT_FDCWD, mask->gitdir, O_PATH | O_DIRECTORY);
    }
    return -1;
}

void git_check_pending_index(struct context *context, const char *gitdir)
{
    struct git *git = context_module(context, &git_module);
    list_each(checkout, git->checkouts) {
        SCOPED_FD dir = streq(checkout->gitdir, gitdir) ? open_if_at_risk(git, checkout) : -1;
        if (dir >= 0)
            find_and_unstage(git, checkout, true);
    }
}

void git_index_check_final(struct git *git)
{
    list_each(checkout, git->checkouts) {
        SCOPED_FD dir = open_if_at_risk(git, checkout);
        struct stat status;
        if (dir >= 0 && fstatat(dir, "index", &status, 0) == 0 &&
            prerun_saw_change(&git->context->view.prerun, &status))
            find_and_unstage(git, checkout, false);
    }
    list_each(warning, git->index_warnings)
        context_warn(git->context, "%s", *warning);
}
