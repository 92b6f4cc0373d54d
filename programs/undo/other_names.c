#include "programs/undo/other_names.h"

#include <fcntl.h>

#include "common/path.h"
#include "common/walk.h"

static bool must_be_sought(const struct logged_file *file, int data)
{
    struct stat saved;
    if (!file->object || file->has_name || file->first.links <= file->old_names)
        return false;
    return !file_states_match(&file->first, &file->last) ||
           (fstatat(data, journal_name("", file->object).text, &saved, AT_SYMLINK_NOFOLLOW) == 0 &&
            saved.st_ino != file->first.inode);
}

static void add_if_sought(struct log *log, const struct walk_dir *dir, const char *name)
{
    struct stat status;
    if (fstatat(dir->fd, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return;
    struct file_state state = file_state_of(&status);
    const struct logged_file *file = log_find_file(log, &state);
    if (!file || !file->is_sought || !file_states_match(&state, &file->last))
        return;
    const char *path = path_join(log->pool, dir->path, name);
    if (log_find_path(log, path))
        return;
    log_fold(log, &(struct journal_record){JOURNAL_BEFORE, file->object, state, path, NULL});
    log_fold(log, &(struct journal_record){JOURNAL_AFTER, 0, state, path, NULL});
}

static int visit(void *log, struct walk_dir *dir)
{
    if (walk_list(dir) < 0)
        return 0;
    listing_each(entry, dir->listing.data, dir->listing.length) {
        if (entry->type == DT_DIR)
            walk_descend(dir, entry->name);
        else if (entry->type == DT_REG)
            add_if_sought(log, dir, entry->name);
    }
    return 0;
}

void log_add_other_names(struct log *log, int data, const strings *trees)
{
    list_each(path, log->paths) {
        if ((*path)->is_changed && (*path)->after)
            (*path)->after->has_name = true;
        if ((*path)->before)
            (*path)->before->old_names++;
    }
    bool is_needed = false;
    list_each(path, log->paths) {
        struct logged_file *file = (*path)->before;
        if (file && must_be_sought(file, data))
            is_needed = file->is_sought = true;
    }
    if (!is_needed)
        return;
    struct walk walk = {AT_FDCWD, visit, .data = log};
    list_each(tree, *trees)
        walk_add(&walk, *tree);
    (void)walk_tree(&walk);
}
