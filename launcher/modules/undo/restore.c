#include "launcher/modules/undo/restore.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

struct restorer {
    struct journal *journal;
    struct recorder *recorder;
    const struct path_change *current; /* for an error */
};

static bool is_reclaimed(const struct original *original)
{
    return original && original->is_reclaimed;
}

/* Two files of one size and time that changed places can be told apart only by their inodes, and
 * on another disk than the journal's those do not last. */
static int save_if_alike(const struct journal *journal, const struct path_change *change)
{
    struct original *original = change->before;
    SCOPED_PLACE host = PLACE_UNSET;
    struct stat data;
    if (!original || original->saved || !original->holder || original == change->after ||
        !file_states_look_alike(&change->log.before, &change->log.after) ||
        (fstat(journal->data, &data) == 0 && data.st_dev == change->log.after.device))
        return 0;
    const struct journal_entry *holder = &original->holder->log;
    if (host_open_unchanged(holder->path, &holder->after, &host) < 0 ||
        object_copy(host, journal->data, change->log.object, false) < 0)
        return -1;
    original->saved = SAVED_AS_COPY;
    return 0;
}

static int record(struct restorer *restorer, const struct path_change *change)
{
    const struct journal_entry *log = &change->log;
    if (!change->is_recorded &&
        recorder_before(restorer->recorder, log->path, &log->after, log->is_masked) < 0)
        return -1;
    if (!is_reclaimed(change->after))
        return recorder_save(restorer->recorder, log->path, &log->after, false);
    if (change->after->saved == SAVED_AS_COPY)
        return recorder_save(restorer->recorder, log->path, &log->after, true);
    return 0; /* it only moves */
}

/* Gives the holder's inode the content, mode and time that it had. */
static int revert(struct restorer *restorer, struct path_change *holder)
{
    struct original *original = holder->after;
    struct journal_name object = journal_name("", original->log->object);
    SCOPED_PLACE host = PLACE_UNSET;
    if (host_open_unchanged(holder->log.path, &holder->log.after, &host) < 0 ||
        recorder_busy(restorer->recorder, &holder->log) < 0 ||
        (original->saved == SAVED_AS_COPY &&
         file_overwrite((struct place){restorer->journal->data, object.text}, host,
                        restorer->recorder->log) < 0) ||
        file_set_state(host, &original->log->before) < 0 ||
        host_state(holder->log.path, &holder->log.after) < 0)
        return -1;
    original->at = holder->log.path;
    return recorder_after(restorer->recorder, &holder->log);
}

/* Before its last known name goes, a file that is still wanted elsewhere becomes an object. */
static int keep_original(struct restorer *restorer, const struct path_change *change,
                         struct place host)
{
    struct original *original = change->after;
    bool is_source = original && original->at && streq(original->at, change->log.path);
    if (is_source)
        original->at = NULL;
    if (!original || original->missing_names == 0 || original->at)
        return 0;
    if (!is_source && (original->saved || original->log->why_lost))
        return 0;
    int data = restorer->journal->data;
    if (object_link(host, data, original->log->object) == 0) {
        original->saved = SAVED_AS_LINK;
        return 0;
    }
    if (recorder_save_moved(restorer->recorder, host, &change->log.after) < 0 ||
        (!original->saved && object_copy(host, data, original->log->object, true) < 0))
        return -1;
    original->saved = SAVED_AS_COPY;
    return 0;
}

/* Gets ready to replace or remove what is at the path. */
static int begin(struct restorer *restorer, struct path_change *change, struct place *host)
{
    restorer->current = change;
    if (is_reclaimed(change->after))
        change->log.after = change->after->holder->log.after;
    if (host_open_unchanged(change->log.path, &change->log.after, host) < 0 ||
        keep_original(restorer, change, *host) < 0)
        return -1;
    change->is_due = false;
    return recorder_busy(restorer->recorder, &change->log);
}

/* A directory that has gained files stays. */
static int remove_path(struct restorer *restorer, struct path_change *change)
{
    SCOPED_PLACE host = PLACE_UNSET;
    if (begin(restorer, change, &host) < 0)
        return -1;
    SCOPED_WRITE_ACCESS access = write_access_take((struct place){host.dir, "."});
    int flags = S_ISDIR(change->log.after.mode) ? AT_REMOVEDIR : 0;
    if (unlinkat(host.dir, host.name, flags) < 0 && errno != ENOTEMPTY && errno != EEXIST)
        return -1;
    return recorder_after(restorer->recorder, &change->log);
}

static int remove_additions(struct restorer *restorer, change_range range)
{
    for (size_t i = range.count; range.items && i-- > 0;) {
        struct path_change *change = &range.items[i];
        if (change->is_due && !change->log.before.mode && remove_path(restorer, change) < 0)
            return -1;
    }
    return 0;
}

/* Under root, the owner that a setuid bit was meant for is not known. */
static int finish_draft(const struct restorer *restorer, const struct journal_entry *log,
                        struct place draft)
{
    struct file_state state = log->before;
    if (geteuid() == 0 && S_ISREG(state.mode))
        state.mode &= ~(uint64_t)(S_ISUID | S_ISGID);
    if (recorder_adopt(restorer->recorder, log->path, draft) < 0)
        return -1;
    return file_set_state(draft, &state);
}

/* The object may have other names, through which the user has changed it since. Then it comes back
 * as it is now, as if it had never been removed. */
static int finish_link(const struct journal_entry *log, struct place draft)
{
    struct stat status;
    if (place_stat(draft, &status) < 0)
        return -1;
    return file_state_of(&status).modified == log->last_modified
               ? file_set_state(draft, &log->before)
               : 0;
}

static int draft_file(const struct restorer *restorer, const struct path_change *change,
                      struct place draft)
{
    const struct original *original = change->before;
    struct journal_name name = journal_name("", change->log.object);
    struct place object = {restorer->journal->data, name.text};
    SCOPED_PLACE host = PLACE_UNSET;
    const char *path = original->at || original->saved ? original->at : original->holder->log.path;
    if (path && place_open(AT_FDCWD, path, &host) < 0)
        return -1;
    if (original->at && linkat(host.dir, host.name, draft.dir, draft.name, 0) == 0)
        return 0;
    bool stays_elsewhere = original->holder && original->holder->obstacle;
    if (original->saved == SAVED_AS_LINK && !stays_elsewhere &&
        linkat(object.dir, object.name, draft.dir, draft.name, 0) == 0)
        return finish_link(&change->log, draft);
    struct place source = path ? host : object;
    if ((original->is_reclaimed &&
         recorder_save_moved(restorer->recorder, source, &original->holder->log.after) < 0) ||
        file_copy(source, draft) < 0)
        return -1;
    return finish_draft(restorer, &change->log, draft);
}

static int make_draft(const struct restorer *restorer, const struct path_change *change,
                      struct place draft)
{
    const struct journal_entry *log = &change->log;
    mode_t type = log->before.mode & S_IFMT;
    if (type == S_IFREG)
        return draft_file(restorer, change, draft);
    int made = type == S_IFDIR ? mkdirat(draft.dir, draft.name, 0700)
               : type == S_IFLNK
                   ? symlinkat(log->target, draft.dir, draft.name)
                   : mknodat(draft.dir, draft.name, (type == S_IFSOCK ? type : S_IFIFO) | 0600, 0);
    return made < 0 ? -1 : finish_draft(restorer, log, draft);
}

static int move_into_place(struct restorer *restorer, struct path_change *change,
                           struct place draft)
{
    const struct journal_entry *log = &change->log;
    SCOPED_PLACE host = PLACE_UNSET;
    if ((S_ISDIR(log->after.mode) &&
         remove_additions(restorer, journal_beneath(restorer->journal, log->path)) < 0) ||
        begin(restorer, change, &host) < 0)
        return -1;
    bool changes_type = log->after.mode && S_ISDIR(log->after.mode) != S_ISDIR(log->before.mode);
    if (changes_type &&
        unlinkat(host.dir, host.name, S_ISDIR(log->after.mode) ? AT_REMOVEDIR : 0) < 0)
        return -1;
    return renameat(draft.dir, draft.name, host.dir, host.name);
}

static int restore_path(struct restorer *restorer, struct path_change *change)
{
    const struct journal_entry *log = &change->log;
    SCOPED_PLACE host = PLACE_UNSET;
    if (S_ISDIR(log->before.mode) && S_ISDIR(log->after.mode)) {
        if (begin(restorer, change, &host) < 0 || file_set_state(host, &log->before) < 0)
            return -1;
        return recorder_after(restorer->recorder, log);
    }
    if (place_open(AT_FDCWD, log->path, &host) < 0)
        return -1;
    SCOPED_WRITE_ACCESS access = write_access_take((struct place){host.dir, "."});
    struct place draft = {host.dir, restorer->recorder->draft};
    draft_remove(draft);
    if (make_draft(restorer, change, draft) < 0 || move_into_place(restorer, change, draft) < 0) {
        draft_remove(draft);
        return -1;
    }
    if (change->before) {
        change->before->at = log->path;
        change->before->missing_names--;
    }
    return recorder_after(restorer->recorder, log);
}

static int revert_inodes(struct restorer *restorer)
{
    list_each(original, restorer->journal->originals) {
        restorer->current = original->holder;
        if (original->is_reclaimed && revert(restorer, original->holder) < 0)
            return -1;
    }
    list_each(change, restorer->journal->changes) {
        if (change->is_due && is_reclaimed(change->before) && change->before == change->after) {
            change->is_due = false;
            change->before->at = change->log.path;
            change->before->missing_names--;
        }
    }
    return 0;
}

static int restore_all(struct restorer *restorer)
{
    struct journal *journal = restorer->journal;
    if (revert_inodes(restorer) < 0)
        return -1;
    list_each(change, journal->changes) {
        restorer->current = change;
        if (change->is_due && change->log.before.mode && restore_path(restorer, change) < 0)
            return -1;
    }
    return remove_additions(restorer,
                            (change_range){journal->changes.items, journal->changes.count});
}

/* A file that is back has no more names than it had. Git never writes to an index in place, and it
 * is wanted for comparing. */
static void drop_returned_objects(const struct journal *journal)
{
    list_each(original, journal->originals) {
        struct journal_name name = journal_name("", original->log->object);
        struct stat object;
        struct file_state now;
        if (original->saved && original->missing_names == 0 && original->at &&
            !original->log->is_index &&
            place_stat((struct place){journal->data, name.text}, &object) == 0 &&
            object.st_nlink > 1 && host_state(original->at, &now) == 0 &&
            now.inode == object.st_ino && now.device == object.st_dev)
            (void)unlinkat(journal->data, name.text, 0);
    }
}

int undo_restore(struct journal *journal, struct recorder *recorder, struct error *err)
{
    struct restorer restorer = {journal, recorder, NULL};
    list_each(change, journal->changes) {
        if (change->is_due && save_if_alike(journal, change) < 0)
            return fail_on_host("keep a copy of", change->log.path, err);
    }
    list_each(change, journal->changes) {
        if (change->is_due && record(&restorer, change) < 0)
            return fail_on_host("keep a copy of", change->log.path, err);
    }
    if (restore_all(&restorer) < 0)
        return fail_on_host("restore", restorer.current->log.path, err);
    drop_returned_objects(journal);
    return 0;
}
