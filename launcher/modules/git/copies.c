/* Git rewrites its configuration for everyday work, such as renaming a branch or updating a
 * submodule, and the host's file must stay out of reach. So a link is mounted over that file, which
 * git follows to a private copy. Afterwards, the few harmless changes are made to the real one.
 *
 * Only the workspace's own repository and its submodules get a copy. Any other configuration stays
 * read-only, as does the one that a linked worktree shares. */
#include <fcntl.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/path.h"
#include "launcher/modules/git/state.h"

/* A file that the user granted, for writing or for reading, needs no copy. A copy of one that is
 * masked would show it. */
static bool is_only_guarded(const struct view *view, const char *path)
{
    list_each(mask, view->masks) {
        if (mask->role != MASK_GIT_CONFIG && path_within(path, mask->path))
            return false;
    }
    return view_is_writable(view, path) && !streq(view_bind_at(view, path)->path, path);
}

/* If a file has several masks, the first is the one that is mounted. */
static struct mask *first_mask_at(const struct view *view, const char *path)
{
    list_each(mask, view->masks) {
        if (streq(mask->path, path))
            return mask;
    }
    return NULL;
}

static void add_copy(struct git *git, const struct resolved *file, const char *text)
{
    struct pool *pool = git->context->pool;
    struct view *view = &git->context->view;
    struct mask *mask = first_mask_at(view, file->path);
    if (mask && S_ISLNK(mask->status.st_mode))
        return; /* the scan has reported this file twice */
    if (!mask)
        mask = view_add_mask(git->context, file, MASK_GIT_COPY, "");
    mask->content = pool_format(pool, GIT_COPIES_DIR "/%zu", git->copies.count);
    mask->status.st_mode = S_IFLNK;
    if (git->copies.count == 0)
        list_add(pool, view->mounts,
                 (struct mount){GIT_COPIES_DIR, MOUNT_SCRATCH, "for git", .writable = true});
    text = pool_copy(pool, text);
    list_add(pool, git->copies, (struct git_copy){file->path, text});
    list_add(pool, view->mounts,
             (struct mount){mask->content, MOUNT_FILE, "a copy of git's configuration", text,
                            .is_read_only_file = true});
}

void git_copies_plan(struct git *git)
{
    struct context *context = git->context;
    const struct view *view = &context->view;
    const struct spec *spec = &context->spec;
    bool protects_paths = view->prerun.protected_roots.count + view->prerun.protected_passed.count;
    if (!spec->has_fresh_root || !spec->has_guards || spec->is_staged || protects_paths)
        return;
    const char *own = path_join(&context->scratch, view->workspace, ".git");
    list_each(config, git->copyable) {
        const char *path = config->path;
        struct resolved file;
        if (path_within(path, own) && ends_with(path, "/config") && is_only_guarded(view, path) &&
            strings_contain(&view->prerun.gitdirs, path_parent(&context->scratch, path)) &&
            git_resolve_exactly(context->pool, path, S_IFREG, &file))
            add_copy(git, &file, config->text);
    }
}

struct write_back {
    struct context *context;
    struct pool pool;
    struct git_copy_request request;
    int dir;
    int lock;
};

static bool take_change(void *data, struct helper *helper, const struct git_record *record)
{
    (void)helper;
    struct write_back *job = data;
    struct pool *pool = &job->pool;
    if (record->kind == RECORD_WARNING)
        context_warn(job->context, GIT_COPY_UNREADABLE, job->request.path);
    else if ((record->kind == RECORD_ADDED || record->kind == RECORD_REMOVED) && record->name)
        list_add(pool, job->request.changes,
                 (struct git_record){record->kind, .name = pool_copy(pool, record->name),
                                     .text = record->text ? pool_copy(pool, record->text) : NULL});
    else
        return false;
    return true;
}

/* In place, since replacing the file would take another run's mount off it. Meanwhile git's own
 * lock file holds the new text, so that a crash loses nothing. */
static int overwrite(const struct write_back *job, const char *text)
{
    size_t length = strlen(text);
    SCOPED_FD fd = job->lock < 0 ? -1 : fd_open_beneath(job->dir, "config", O_WRONLY | O_NONBLOCK);
    if (fd < 0 || fd_write_all(job->lock, text, length) < 0 || fd_write_all(fd, text, length) < 0)
        return -1;
    return ftruncate(fd, (off_t)length);
}

static bool take_result(void *data, struct helper *helper, const struct git_record *record)
{
    struct write_back *job = data;
    if (record->kind == RECORD_NEW_CONFIG && record->content)
        return git_helper_reply(
            helper, (struct git_reply){overwrite(job, record->content) < 0 ? EIO : 0, NULL}, -1);
    if (record->kind != RECORD_WARNING || !record->text)
        return false;
    context_warn(job->context, "%.8192s", record->text);
    return true;
}

static int open_regular(int dir, const char *name)
{
    SCOPED_FD fd = fd_open_beneath(dir, name, O_RDONLY | O_NONBLOCK | O_NOCTTY);
    struct stat status;
    return fd >= 0 && fstat(fd, &status) == 0 && S_ISREG(status.st_mode) ? fd_take(&fd) : -1;
}

static int merge(struct write_back *job, struct error *err)
{
    const char *gitdir = path_parent(&job->pool, job->request.path);
    SCOPED_FD dir = job->dir = fd_open_beneath(AT_FDCWD, gitdir, O_PATH | O_DIRECTORY);
    SCOPED_FD lock = job->lock =
        openat(dir, "config.lock", O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    SCOPED_FD file = job->request.host_file = lock < 0 ? -1 : open_regular(dir, "config");
    struct helper_request helper = {"astbox-config",        CONFINE_DESCRIPTORS,
                                    .main = git_merge_main, .data = &job->request,
                                    .keep = &file,          .keep_count = 1};
    int result = git_helper_run(helper, (struct record_handler){take_result, .data = job}, err);
    if (lock >= 0)
        (void)unlinkat(dir, "config.lock", 0);
    return result;
}

static void write_back(struct context *context, const struct git_copy *copy, int fd)
{
    SCOPED(buf_free) struct buf text = {0};
    if (fd < 0 || fd_read_all(fd, GIT_CONFIG_MAX_BYTES, &text) < 0) {
        context_warn(context, GIT_COPY_UNREADABLE, copy->path);
        return;
    }
    if (streq(buf_text(&text), copy->text))
        return;
    struct write_back job = {context, .request = {copy->path, copy->text, buf_text(&text),
                                                  .edited_length = text.length}};
    struct helper_request helper = {"astbox-config", CONFINE_DESCRIPTORS, .main = git_compare_main,
                                    .data = &job.request};
    struct error err;
    if (git_helper_run(helper, (struct record_handler){take_change, .data = &job}, &err) < 0 ||
        (job.request.changes.count > 0 && merge(&job, &err) < 0)) {
        context_warn(context, "the run's changes to %s were not kept: %s", copy->path, err.text);
        context_fail_after_run(context);
    }
    pool_free(&job.pool);
}

void git_copies_write_back(struct git *git)
{
    for (size_t i = 0; git->copies_dir >= 0 && i < git->copies.count; i++) {
        SCOPED_FD fd = open_regular(git->copies_dir, pool_format(git->context->pool, "%zu", i));
        write_back(git->context, &git->copies.items[i], fd);
    }
}
