#include "launcher/modules/staging/apply.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <unistd.h>

#include "common/fd.h"

struct applier {
    const struct stage *stage;
    struct copier copier;
    struct stat *owners; /* of each tree */
};

int changes_lock_trees(const struct stage *stage, struct error *err)
{
    list_each(tree, stage->trees) {
        SCOPED_FD fd = fd_open_beneath(AT_FDCWD, *tree, O_RDONLY | O_DIRECTORY);
        if (fd < 0)
            return fail_errno(err, "cannot open %s", *tree);
        /* Not every filesystem can lock a directory. */
        if (flock(fd, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK)
            return fail(err, "other changes are being applied to %s; try again", *tree);
        (void)fd_take(&fd);
    }
    return 0;
}

static void remove_draft(int dir)
{
    int code = errno;
    if (unlinkat(dir, APPLY_DRAFT, 0) < 0 && errno == EISDIR)
        (void)unlinkat(dir, APPLY_DRAFT, AT_REMOVEDIR);
    errno = code;
}

static void remove_drafts(const change_list *changes)
{
    list_each(change, *changes) {
        SCOPED_PLACE host = PLACE_UNSET;
        if (change->after && place_open(AT_FDCWD, change->path, &host) == 0 && host.dir >= 0)
            remove_draft(host.dir);
    }
}

void changes_remove_drafts(const change_list *changes)
{
    (void)files_override_modes();
    remove_drafts(changes);
}

static bool is_due(const struct change *change)
{
    return !change->hold && change->progress != PROGRESS_LANDED;
}

/* A large apply takes a while, and the user may save a file in it. Fails with ESTALE if so. */
static int check_unchanged(const struct change *change, struct place host)
{
    struct stat now;
    if (place_stat(host, &now) < 0)
        return -1;
    errno = ESTALE;
    return !now.st_mode || stamp_describes(&change->reviewed, &now) ? 0 : -1;
}

static int fail_to_apply(const char *verb, const struct change *change, struct error *err)
{
    return errno == ESTALE ? fail(err, "the host changed %s just now", change->path)
                           : fail_errno(err, "cannot %s %s", verb, change->path);
}

static int remove_old(const struct change *change)
{
    SCOPED_PLACE host = PLACE_UNSET;
    if (place_open(AT_FDCWD, change->path, &host) < 0 || check_unchanged(change, host) < 0)
        return -1;
    int flags = S_ISDIR(change->before.mode) ? AT_REMOVEDIR : 0;
    return host.dir < 0 || unlinkat(host.dir, host.name, flags) == 0 || errno == ENOENT ? 0 : -1;
}

/* A directory keeps the setgid bit that the host gave it. */
static int set_mode(struct place place, mode_t mode)
{
    SCOPED_FD fd = fd_open_beneath(place.dir, place.name, O_RDONLY | O_NONBLOCK);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return -1;
    mode_t inherited = S_ISDIR(status.st_mode) ? status.st_mode & S_ISGID : 0;
    return fchmod(fd, (mode & STAGE_MODE_BITS) | inherited);
}

/* As in root's sandbox, new files belong to the tree's owner. */
static int make_draft(const struct applier *applier, const struct change *change,
                      struct place staged, struct place draft)
{
    const struct stat *owner = &applier->owners[change->tree];
    if ((S_ISDIR(change->after) ? mkdirat(draft.dir, draft.name, 0700)
                                : copier_copy(&applier->copier, staged, draft)) < 0)
        return -1;
    if (geteuid() == 0 &&
        fchownat(draft.dir, draft.name, owner->st_uid, owner->st_gid, AT_SYMLINK_NOFOLLOW) < 0)
        return -1;
    return S_ISLNK(change->after) ? 0 : set_mode(draft, change->after);
}

/* A file is replaced and never written to, so its other names on the host keep their content. */
static int make_new(struct applier *applier, const struct change *change)
{
    SCOPED_PLACE host = PLACE_UNSET;
    SCOPED_PLACE staged = PLACE_UNSET;
    if (place_open(AT_FDCWD, change->path, &host) < 0 || host.dir < 0 ||
        change_open_staged(applier->stage, change, &staged) < 0)
        return -1;
    if (is_due(change) && S_ISDIR(change->before.mode) && S_ISDIR(change->after))
        return set_mode(host, change->after);
    if (is_due(change) &&
        (make_draft(applier, change, staged, (struct place){host.dir, APPLY_DRAFT}) < 0 ||
         check_unchanged(change, host) < 0 ||
         renameat(host.dir, APPLY_DRAFT, host.dir, host.name) < 0)) {
        remove_draft(host.dir);
        return -1;
    }
    copier_note(&applier->copier, staged, change->path);
    return 0;
}

static int apply_all(struct applier *applier, const change_list *changes, struct error *err)
{
    for (size_t i = changes->count; i-- > 0;) {
        const struct change *change = &changes->items[i];
        if (is_due(change) && change_needs_removal(change) && remove_old(change) < 0)
            return fail_to_apply("remove", change, err);
    }
    list_each(change, *changes) {
        if (!change->hold && change->after && make_new(applier, change) < 0)
            return fail_to_apply("write", change, err);
    }
    /* The stage holds the only other copy, and is about to be removed. */
    list_each(tree, applier->stage->trees) {
        SCOPED_FD fd = fd_open_beneath(AT_FDCWD, *tree, O_RDONLY | O_DIRECTORY);
        if (fd < 0 || syncfs(fd) < 0)
            return fail_errno(err, "cannot write %s to disk", *tree);
    }
    return 0;
}

static int keep_held(struct stage *stage, const change_list *changes, struct error *err)
{
    change_list held = {0};
    list_each(change, *changes) {
        if (change->hold == HOLD_PROTECTED || change->hold == HOLD_BARRED)
            list_add(stage->pool, held, *change);
    }
    if (stage_store_changes(stage, &held, err) < 0)
        return -1;
    if (held.count == 0)
        return stage_remove(stage, err);
    (void)unlinkat(stage->fd, STAGE_APPLYING_FILE, 0);
    return 0;
}

int changes_apply(struct stage *stage, const change_list *changes, struct error *err)
{
    if (files_override_modes() < 0)
        return fail_errno(err, "cannot map your id into a user namespace");
    struct stat *owners = pool_alloc(stage->pool, stage->trees.count * sizeof *owners);
    for (size_t i = 0; i < stage->trees.count; i++) {
        if (lstat(stage->trees.items[i], &owners[i]) < 0)
            return fail_errno(err, "cannot inspect %s", stage->trees.items[i]);
    }
    if (changes_are_half_applied(stage))
        remove_drafts(changes);
    else if (file_create(stage->fd, STAGE_APPLYING_FILE, 0600, "", 0) < 0)
        return fail_errno(err, "cannot write in %s", stage->dir);

    struct applier applier = {stage, {stage->pool, AT_FDCWD, NULL}, owners};
    int result = changes->count > 0 ? apply_all(&applier, changes, err) : 0;
    copier_free(&applier.copier);
    if (result < 0)
        return fail_advise(err, "fix that, and run 'astbox apply %s' again to finish", stage->id);
    return keep_held(stage, changes, err);
}
