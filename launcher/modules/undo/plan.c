#include "launcher/modules/undo/plan.h"

#include <fcntl.h>

#include "common/fd.h"
#include "common/path.h"
#include "launcher/modules/undo/files.h"
#include "launcher/modules/undo/review.h"

static int select_path(struct journal *journal, const char *path, struct error *err)
{
    struct path_change *own = journal_find(journal, path);
    change_range beneath = journal_beneath(journal, path);
    if (!own && beneath.count == 0)
        return fail_input(
            err, "run %s changed nothing at %s; 'astbox diff --summary %s' lists what it did",
            journal->label.id, path, journal->label.id);
    if (own)
        own->is_due = true;
    list_each(change, beneath)
        change->is_due = true;
    return 0;
}

static struct path_change *parent_of(const struct journal *journal,
                                     const struct path_change *change)
{
    SCOPED(pool_free) struct pool pool = {0};
    return journal_find(journal, path_parent(&pool, change->log.path));
}

/* To undo the new name of a file that was moved is to move it back. */
static void select_old_names(struct journal *journal)
{
    list_each(change, journal->changes) {
        const struct path_change *holder = change->before ? change->before->holder : NULL;
        if (holder && holder->is_due && holder->before != change->before && !change->log.after.mode)
            change->is_due = true;
    }
}

/* A file cannot come back without its directory. Backwards, as parents sort first. */
static void select_missing_parents(struct journal *journal)
{
    for (size_t i = journal->changes.count; i-- > 0;) {
        const struct path_change *change = &journal->changes.items[i];
        struct path_change *parent =
            change->is_due && change->log.before.mode ? parent_of(journal, change) : NULL;
        if (parent && S_ISDIR(parent->log.before.mode) && !S_ISDIR(parent->log.after.mode))
            parent->is_due = true;
    }
}

static void block(struct path_change *change, const char *obstacle, size_t *count)
{
    change->is_due = false;
    change->obstacle = obstacle;
    (*count)++;
}

/* Git renews an object's time whenever it would write the same one. */
static bool is_new_git_object(const struct journal *journal, const struct path_change *change)
{
    return !change->log.before.mode && git_object_dir_length(journal, change->log.path) > 0;
}

static bool has_parent(const struct journal *journal, const struct path_change *change)
{
    const struct path_change *parent = parent_of(journal, change);
    if (parent && parent->is_due)
        return S_ISDIR(parent->log.before.mode);
    SCOPED_PLACE place = PLACE_UNSET;
    return place_open(AT_FDCWD, change->log.path, &place) == 0 && place.dir >= 0;
}

static void find_obstacle(const struct journal *journal, struct path_change *change,
                          struct undo_plan *plan)
{
    if (change->status == PATH_CONFLICT && !is_new_git_object(journal, change))
        block(change,
              change->log.is_shared ? "the host may have written to it too, during the run"
                                    : "it has changed since",
              &plan->conflicts);
    else if (change->status != PATH_CHANGED)
        change->is_due = false;
    else if (change_why_lost(change))
        block(change, change_why_lost(change),
              change->log.why_lost ? &plan->lost : &plan->conflicts);
    else if (change->log.before.mode && !has_parent(journal, change))
        block(change, "its folder has gone since", &plan->conflicts);
}

/* Whether the undo removes all that is in the directory at PATH, at any depth. */
static bool will_be_empty(const struct journal *journal, const char *path)
{
    SCOPED(pool_free) struct pool pool = {0};
    strings dirs = {0};
    list_add(&pool, dirs, path);
    for (size_t i = 0; i < dirs.count; i++) {
        SCOPED(pool_free) struct pool scratch = {0};
        SCOPED_DIR dir =
            dir_from_fd(fd_open_beneath(AT_FDCWD, dirs.items[i], O_RDONLY | O_DIRECTORY));
        if (!dir)
            return errno == ENOENT;
        for (const struct dirent *entry = NULL; (entry = dir_next(dir));) {
            const struct path_change *change =
                journal_find(journal, path_join(&scratch, dirs.items[i], entry->d_name));
            if (!change || !change->is_due || change->log.before.mode)
                return false;
            if (entry->d_type == DT_DIR)
                list_add(&pool, dirs, change->log.path);
        }
    }
    return true;
}

/* A repository that the run made goes whole, unless the user has worked in it. */
static void plan_new_repository(struct journal *journal, const char *gitdir, struct undo_plan *plan)
{
    SCOPED(pool_free) struct pool pool = {0};
    struct path_change *head = journal_find(journal, path_join(&pool, gitdir, "HEAD"));
    if (!head || !head->is_due || head->log.before.mode ||
        (will_be_empty(journal, path_join(&pool, gitdir, "refs")) &&
         will_be_empty(journal, path_join(&pool, gitdir, "worktrees"))))
        return;
    change_range all = journal_beneath(journal, gitdir);
    list_each(change, all)
        change->is_due = false;
    block(head, "its repository has been used since", &plan->conflicts);
}

static bool is_removed_whole(const struct journal *journal, const char *gitdir)
{
    SCOPED(pool_free) struct pool pool = {0};
    const struct path_change *head = journal_find(journal, path_join(&pool, gitdir, "HEAD"));
    if (!head || !head->is_due || head->log.before.mode)
        return false;
    change_range all = journal_beneath(journal, gitdir);
    list_each(change, all) {
        if (change->obstacle)
            return false;
    }
    return true;
}

/* A later commit, another worktree's index or a repository that borrows from this one may use any
 * object, and git keeps no list of those. So new objects stay, for `git gc` to judge. */
static void spare_git_objects(struct journal *journal, struct undo_plan *plan)
{
    SCOPED(buf_free) struct buf gitdir = {0};
    bool is_going = false;
    list_each(change, journal->changes) {
        if (!change->is_due || !is_new_git_object(journal, change))
            continue;
        size_t length = git_object_dir_length(journal, change->log.path);
        if (length != gitdir.length || strncmp(change->log.path, buf_text(&gitdir), length) != 0) {
            buf_resize(&gitdir, 0);
            buf_add_n(&gitdir, change->log.path, length);
            plan_new_repository(journal, gitdir.data, plan);
            is_going = is_removed_whole(journal, gitdir.data);
        }
        change->is_due = is_going;
    }
}

/* After `gzip data`, with `data` lost, `data.gz` is the only copy. A file that was only moved is
 * safe to take back. */
static void spare_new_files(struct journal *journal, struct undo_plan *plan)
{
    list_each(change, journal->changes) {
        const struct original *moved = change->after;
        if (!change->is_due || change->log.before.mode || !S_ISREG(change->log.after.mode) ||
            (moved && !moved->saved && !moved->log->why_lost))
            continue;
        change->is_due = false;
        plan->spared++;
    }
}

/* A file that the run moved must stay where it is, unless it gets an old name back. That may keep
 * another file from getting its own, and so on. */
static void block_only_copies(struct journal *journal, struct undo_plan *plan)
{
    list_each(original, journal->originals)
        original->returning_names = 0;
    list_each(change, journal->changes) {
        if (change->is_due && change->before)
            change->before->returning_names++;
    }
    list_each(first, journal->changes) {
        for (struct path_change *change = first; change && change->is_due;) {
            const struct original *moved = change->after;
            bool is_moved =
                change->log.after_object && change->log.after_object != change->log.object;
            if (!is_moved || (moved && (moved->at || moved->returning_names > 0)))
                break;
            block(change, "the run moved it here, and it cannot go back to its old name",
                  &plan->conflicts);
            struct original *displaced = change->before;
            change = displaced && --displaced->returning_names == 0 ? displaced->holder : NULL;
        }
    }
}

static void block_full_dirs(struct journal *journal, struct undo_plan *plan)
{
    list_each(change, journal->changes) {
        const struct journal_entry *log = &change->log;
        if (change->is_due && S_ISDIR(log->after.mode) && log->before.mode &&
            !S_ISDIR(log->before.mode) && !will_be_empty(journal, log->path))
            block(change, "the folder in its place holds files that must stay", &plan->conflicts);
    }
}

static void block_orphans(struct journal *journal, struct undo_plan *plan)
{
    list_each(change, journal->changes) {
        const struct path_change *parent =
            change->is_due && change->log.before.mode ? parent_of(journal, change) : NULL;
        if (parent && parent->obstacle && !has_parent(journal, change))
            block(change, "its folder cannot come back", &plan->conflicts);
    }
}

/* An inode is turned back in place, so that names outside the log get their content too. Not if a
 * name that is to stay would change with it, unless the file has had that name all along. */
static void reclaim_inodes(struct journal *journal)
{
    list_each(change, journal->changes) {
        if (change->is_due && change->before && change->before->holder)
            change->before->is_reclaimed = true;
    }
    list_each(change, journal->changes) {
        if (!change->is_due && change->status == PATH_CHANGED && change->after)
            change->after->is_reclaimed = false;
    }
    list_each(change, journal->changes) {
        if (change->is_due && change->before && change->before == change->after) {
            change->before->is_reclaimed = true;
            change->before->holder = change;
        }
    }
}

int undo_plan(struct journal *journal, strings paths, struct undo_plan *plan, struct error *err)
{
    *plan = (struct undo_plan){0};
    list_each(change, journal->changes)
        change->is_due = paths.count == 0;
    list_each(path, paths) {
        if (select_path(journal, *path, err) < 0)
            return -1;
    }
    select_old_names(journal);
    select_missing_parents(journal);
    list_each(change, journal->changes) {
        if (change->is_due)
            find_obstacle(journal, change, plan);
    }
    spare_git_objects(journal, plan);
    if (plan->lost > 0 || (journal->head.is_incomplete && paths.count == 0))
        spare_new_files(journal, plan);
    for (size_t known = SIZE_MAX; known != plan->conflicts;) {
        known = plan->conflicts;
        block_only_copies(journal, plan);
        block_full_dirs(journal, plan);
        block_orphans(journal, plan);
    }
    reclaim_inodes(journal);
    list_each(change, journal->changes)
        plan->due += change->is_due;
    return 0;
}
