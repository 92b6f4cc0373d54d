#include "launcher/modules/undo/recorder.h"

#include <fcntl.h>
#include <limits.h>
#include <search.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/fd.h"
#include "common/random.h"
#include "launcher/modules/undo/helpers.h"
#include "launcher/modules/undo/recent.h"
#include "launcher/modules/undo/retention.h"

struct numbered_file {
    uint64_t device;
    uint64_t inode;
    uint64_t object;
};

static int by_inode(const void *left, const void *right)
{
    return memcmp(left, right, offsetof(struct numbered_file, object));
}

/* Returns 0 if it has none. */
static uint64_t object_of(const struct recorder *recorder, const struct file_state *state)
{
    struct numbered_file key = {state->device, state->inode, 0};
    struct numbered_file **found = tfind(&key, &recorder->objects, by_inode);
    return found && S_ISREG(state->mode) ? (*found)->object : 0;
}

static void give_number(struct recorder *recorder, const struct file_state *state, uint64_t object)
{
    struct numbered_file *file = pool_alloc(recorder->journal.pool, sizeof *file);
    *file = (struct numbered_file){state->device, state->inode, object};
    if (!tsearch(file, &recorder->objects, by_inode))
        out_of_memory();
}

bool label_is_of_undo(const struct run_label *label)
{
    return label->supervisor == 0 && strings_contain(&label->command, VERB_UNDO);
}

/* In the directory of a journal, a link to the id of the undo or the apply that is under way. */
static const char *link_name(bool is_undo)
{
    return is_undo ? "undoing" : "applying";
}

static int open_log(struct recorder *recorder, struct error *err)
{
    struct journal *journal = &recorder->journal;
    recorder->draft = pool_format(journal->pool, ".astbox-%s", journal->label.id);
    recorder->log = openat(journal->data, JOURNAL_LOG,
                           O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (recorder->log < 0)
        return fail_errno(err, "cannot write in %s", journal->data_path);
    return 0;
}

int recorder_resume(struct recorder *recorder, const struct journal *source, const char *verb,
                    struct error *err)
{
    char id[NAME_MAX + 1] = "";
    struct found_run run;
    struct journal *journal = &recorder->journal;
    if (readlinkat(source->dir.fd, link_name(streq(verb, VERB_UNDO)), id, sizeof id - 1) < 0 ||
        !lookup_by_id(source->pool, source->state, COLLECTION_JOURNALS, id, &run))
        return 0;
    if (journal_open(source->pool, source->state, &run, journal, err) < 0 ||
        journal_lock(journal, err) < 0 || journal_read(journal, err) < 0 ||
        open_log(recorder, err) < 0)
        return -1;
    recorder->last_object = journal->head.last_object;
    list_each(change, journal->changes) {
        struct file_state now;
        if (change->log.after_object && !change->log.is_shared &&
            host_state(change->log.path, &now) == 0 && file_states_match(&now, &change->log.after))
            give_number(recorder, &now, change->log.after_object);
    }
    return 1;
}

static int append(struct recorder *recorder, const struct journal_record *record)
{
    SCOPED(buf_free) struct buf bytes = {0};
    journal_encode(&bytes, record);
    return fd_write_all(recorder->log, bytes.data, bytes.length);
}

/* Drops a record that was cut short. What is busy is settled now, as writing to the log will make
 * the user's changes since the crash look older than its last heartbeat. */
static int repair_log(struct recorder *recorder)
{
    const struct journal *journal = &recorder->journal;
    if (ftruncate(recorder->log, (off_t)journal->head.length) < 0)
        return -1;
    list_each(change, journal->changes) {
        const struct journal_entry *entry = &change->log;
        if (entry->is_busy &&
            ((entry->is_shared &&
              append(recorder, &(struct journal_record){JOURNAL_SHARED, .path = entry->path}) <
                  0) ||
             append(recorder, &(struct journal_record){JOURNAL_AFTER, 0, entry->after, entry->path,
                                                       NULL}) < 0))
            return -1;
    }
    return 0;
}

static int create(struct recorder *recorder, const struct journal *source, const char *verb,
                  struct error *err)
{
    struct pool *pool = source->pool;
    struct journal *journal = &recorder->journal;
    char *id = pool_copy(pool, source->label.id);
    if (random_hex(id, strlen(id), err) < 0)
        return -1;
    struct run_label label = {id, pool_format(pool, "%s-%s", verb, source->label.id),
                              clock_ns(CLOCK_REALTIME), .workspace = source->label.workspace};
    list_add(pool, label.command, verb);
    list_add(pool, label.command, source->label.id);
    struct journal_dir dir = JOURNAL_DIR_UNSET;
    int result = journal_dir_create(pool, source->state, &label, source->dir.trees, &dir, err);
    if (result < 0)
        journal_dir_remove(&dir);
    journal_dir_close(&dir);
    if (result < 0 ||
        journal_open(pool, source->state, &(struct found_run){label, .dir = dir.path}, journal,
                     err) < 0 ||
        journal_lock(journal, err) < 0)
        return -1;
    return open_log(recorder, err);
}

int recorder_begin(struct recorder *recorder, const struct journal *source, const char *verb,
                   struct error *err)
{
    if (recorder->log >= 0)
        return repair_log(recorder) < 0
                   ? fail_errno(err, "cannot write in %s", recorder->journal.data_path)
                   : 0;
    if (create(recorder, source, verb, err) < 0)
        return -1;
    const char *link = link_name(streq(verb, VERB_UNDO));
    (void)unlinkat(source->dir.fd, link, 0);
    if (symlinkat(recorder->journal.label.id, source->dir.fd, link) < 0)
        return fail_errno(err, "cannot write in %s", source->dir.path);
    return 0;
}

int recorder_finish(struct recorder *recorder, const struct journal *source, struct error *err)
{
    struct journal *journal = &recorder->journal;
    if (append(recorder, &(struct journal_record){JOURNAL_END, .path = "/"}) < 0)
        return fail_errno(err, "cannot write in %s", journal->data_path);
    if (journal_read(journal, err) < 0)
        return -1;
    int is_kept = journal_conclude(journal, RECENT_COMMAND, clock_ns(CLOCK_REALTIME), err);
    if (is_kept >= 0)
        (void)unlinkat(source->dir.fd, link_name(label_is_of_undo(&journal->label)), 0);
    if (is_kept > 0)
        journals_prune(journal->state);
    return is_kept;
}

static void leave_to_pool(void *file)
{
    (void)file;
}

void recorder_close(struct recorder *recorder)
{
    tdestroy(recorder->objects, leave_to_pool);
    fd_close(&recorder->log);
    journal_close(&recorder->journal);
}

/* With a JOURNAL_AFTER too, so that the path is not busy until its turn comes. */
int recorder_before(struct recorder *recorder, const char *path, const struct file_state *state,
                    bool is_masked)
{
    SCOPED_PLACE host = PLACE_UNSET;
    SCOPED(buf_free) struct buf target = {0};
    if (S_ISLNK(state->mode) &&
        (host_open_unchanged(path, state, &host) < 0 || place_read(host, PATH_MAX, &target) < 0))
        return -1;
    if (S_ISREG(state->mode) && !object_of(recorder, state))
        give_number(recorder, state, ++recorder->last_object);
    const char *text = is_masked && S_ISREG(state->mode) ? JOURNAL_MASKED : target.data;
    if (append(recorder, &(struct journal_record){JOURNAL_BEFORE, object_of(recorder, state),
                                                  *state, path, text}) < 0)
        return -1;
    return append(recorder, &(struct journal_record){JOURNAL_AFTER, 0, *state, path, NULL});
}

static int save(struct recorder *recorder, struct place from, const struct file_state *state,
                bool will_be_written)
{
    int data = recorder->journal.data;
    uint64_t object = object_of(recorder, state);
    struct stat saved;
    if (!object)
        return 0;
    if (place_stat((struct place){data, journal_name("", object).text}, &saved) < 0)
        return -1;
    bool is_link = saved.st_ino == state->inode && saved.st_dev == state->device;
    if (saved.st_mode && !(is_link && will_be_written))
        return 0;
    if (!will_be_written && object_link(from, data, object) == 0)
        return 0;
    /* What an undo replaces is the command's work. What an apply replaces is the user's. */
    return object_copy(from, data, object, !label_is_of_undo(&recorder->journal.label));
}

int recorder_save(struct recorder *recorder, const char *path, const struct file_state *state,
                  bool will_be_written)
{
    SCOPED_PLACE host = PLACE_UNSET;
    if (!S_ISREG(state->mode))
        return 0;
    return host_open_unchanged(path, state, &host) < 0
               ? -1
               : save(recorder, host, state, will_be_written);
}

int recorder_save_moved(struct recorder *recorder, struct place from,
                        const struct file_state *state)
{
    return save(recorder, from, state, false);
}

int recorder_busy(struct recorder *recorder, const struct journal_entry *entry)
{
    return append(recorder, &(struct journal_record){JOURNAL_BUSY, .path = entry->path});
}

int recorder_after(struct recorder *recorder, const struct journal_entry *entry)
{
    SCOPED_PLACE host = PLACE_UNSET;
    struct stat status;
    if (place_open(AT_FDCWD, entry->path, &host) < 0 || place_stat(host, &status) < 0)
        return -1;
    struct journal_record record = {JOURNAL_AFTER, 0, file_state_of(&status), entry->path,
                                    entry->is_masked ? JOURNAL_MASKED : NULL};
    int data = recorder->journal.data;
    uint64_t next = recorder->last_object + 1;
    if (entry->is_index && S_ISREG(status.st_mode) &&
        (object_link(host, data, next) == 0 || object_copy(host, data, next, false) == 0))
        record.object = ++recorder->last_object;
    return append(recorder, &record);
}

int recorder_adopt(struct recorder *recorder, const char *path, struct place draft)
{
    struct stat made;
    struct stat owner;
    if (place_stat(draft, &made) < 0)
        return -1;
    struct file_state state = file_state_of(&made);
    if (object_of(recorder, &state)) {
        (void)tdelete(&(struct numbered_file){state.device, state.inode, 0}, &recorder->objects,
                      by_inode);
        if (append(recorder, &(struct journal_record){JOURNAL_REUSED, 0, state, .path = "/"}) < 0)
            return -1;
    }
    if (geteuid() != 0)
        return 0;
    if (lstat(journal_tree_of(&recorder->journal, path), &owner) < 0)
        return -1;
    return fchownat(draft.dir, draft.name, owner.st_uid, owner.st_gid, AT_SYMLINK_NOFOLLOW);
}
