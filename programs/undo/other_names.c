#include "programs/undo/other_names.h"

#include <fcntl.h>

#include "common/path.h"
#include "common/walk.h"

/* Times can be set back, so a file that was saved for writing may look the same and not be. That
 * is left unsought, as every removed file would have to be. */
static bool is_sought(const struct logged_file *file)
{
    return file && file->object && !file->has_name && file->first.links > 1 &&
           !file_states_match(&file->first, &file->last);
}

static void add_if_sought(struct log *log, const struct walk_dir *dir, const char *name)
{
    struct stat status;
    if (fstatat(dir->fd, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return;
    struct file_state state = file_state_of(&status);
    const struct logged_file *file = log_find_file(log, &state);
    if (!is_sought(file) || !file_states_match(&state, &file->last))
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

void log_add_other_names(struct log *log, const strings *trees)
{
    list_each(path, log->paths) {
        if ((*path)->is_changed && (*path)->after)
            (*path)->after->has_name = true;
    }
    bool is_needed = false;
    list_each(path, log->paths)
        is_needed |= is_sought((*path)->before);
    if (!is_needed)
        return;
    struct walk walk = {AT_FDCWD, visit, .data = log};
    list_each(tree, *trees)
        walk_add(&walk, *tree);
    (void)walk_tree(&walk);
}
