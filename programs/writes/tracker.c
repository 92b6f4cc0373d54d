#include "programs/writes/tracker.h"

#include <errno.h>
#include <fcntl.h>
#include <search.h>

#include "common/clock.h"
#include "common/fd.h"
#include "common/path.h"
#include "programs/git/index.h"
#include "programs/writes/files.h"

enum {
    COARSEST_CLOCK_MS = 2000 /* of a filesystem */
};

static int by_path(const void *left, const void *right)
{
    return strcmp(((const struct path_entry *)left)->path,
                  ((const struct path_entry *)right)->path);
}

static int by_inode(const void *left, const void *right)
{
    const struct file_state *one = &((const struct file *)left)->state;
    const struct file_state *other = &((const struct file *)right)->state;
    if (one->inode != other->inode)
        return one->inode < other->inode ? -1 : 1;
    return (one->device > other->device) - (one->device < other->device);
}

struct path_entry *tracker_find(const struct tracker *tracker, const char *path)
{
    struct path_entry *const *node =
        tfind(&(struct path_entry){.path = path}, &tracker->entries_by_path, by_path);
    return node ? *node : NULL;
}

struct path_entry *tracker_entry(struct tracker *tracker, const char *path)
{
    struct path_entry *entry = tracker_find(tracker, path);
    if (entry)
        return entry;
    entry = pool_alloc(&tracker->pool, sizeof *entry);
    *entry = (struct path_entry){pool_copy(&tracker->pool, path), .next = tracker->entries};
    if (!tsearch(entry, &tracker->entries_by_path, by_path))
        out_of_memory();
    return tracker->entries = entry;
}

struct file *tracker_find_file(const struct tracker *tracker, const struct file_state *state)
{
    struct file *const *node =
        tfind(&(struct file){.state = *state}, &tracker->files_by_inode, by_inode);
    return node ? *node : NULL;
}

static void lose(struct tracker *tracker, struct object *object, const char *path, const char *why)
{
    object->saving = SAVED_NEVER;
    object->why_lost = pool_copy(&tracker->pool, why);
    store_log(tracker->store,
              (struct journal_record){JOURNAL_LOST, object->number, object->state, path, why});
}

/* The inode may be one that was seen before, and has since been changed by the host or reused. */
static struct file *add_file(struct tracker *tracker, const struct file_state *state)
{
    if (tracker->store->is_full)
        return NULL;
    struct file *file = tracker_find_file(tracker, state);
    if (file && file->object && file->object->saving == SAVED_NOT && file->entry)
        lose(tracker, file->object, file->entry->path, "the host changed it after it had moved");
    if (file && file->object)
        store_log(tracker->store, (struct journal_record){JOURNAL_REUSED, 0, *state, .path = "/"});
    bool is_known = file != NULL;
    if (!is_known)
        file = pool_alloc(&tracker->pool, sizeof *file);
    *file = (struct file){*state, file->generation + 1, .fd = -1};
    if (!is_known && !tsearch(file, &tracker->files_by_inode, by_inode))
        out_of_memory();
    return file;
}

struct file *tracker_add_own_file(struct tracker *tracker, const struct file_state *state)
{
    struct file *file = add_file(tracker, state);
    if (file)
        file->is_enclosed = true;
    return file;
}

/* What it holds now is then saved afresh. */
static void note_if_shared(struct file *file)
{
    if (file->fd < 0 || !writers_include_host(file))
        return;
    file->is_shared = true;
    file->generation++;
    file->object = NULL;
}

/* A file with other names keeps its object, as that is what those names held too. */
static struct file *file_at(struct tracker *tracker, const struct path_entry *entry,
                            const struct file_state *state)
{
    struct file *file = tracker_find_file(tracker, state);
    if (file && file->fd >= 0) {
        writers_check(tracker, file, false);
        note_if_shared(file);
    }
    bool is_as_left =
        file && (file->fd >= 0 || (file_states_match(&file->state, state) && !file->is_shared));
    if (is_as_left && entry->file == file && entry->generation == file->generation)
        return file;
    if (!is_as_left)
        file = add_file(tracker, state);
    if (!file->object || (file->object->saving != SAVED_NOT && file->object->state.links == 1)) {
        file->object = pool_alloc(&tracker->pool, sizeof *file->object);
        *file->object = (struct object){++tracker->store->numbers, *state, .saving = SAVED_NOT};
    }
    return file;
}

struct path_entry *tracker_before(struct tracker *tracker, const struct path_state *found)
{
    if (tracker->store->is_full)
        return NULL;
    struct path_entry *entry = tracker_entry(tracker, found->path);
    struct file *file = S_ISREG(found->state.mode) ? file_at(tracker, entry, &found->state) : NULL;
    bool is_as_left = file ? entry->file == file && entry->generation == file->generation
                           : file_states_match(&entry->after, &found->state);
    if (!entry->is_logged || !is_as_left) {
        entry->object = file ? file->object : NULL;
        entry->before = entry->object ? entry->object->state : found->state;
        entry->link = found->link ? pool_copy(&tracker->pool, found->link) : NULL;
        entry->was_masked = found->is_masked;
        entry->had_index |= entry->index != 0;
        entry->index = 0; /* its object stays, to tell what the host changed */
        store_log(tracker->store,
                  (struct journal_record){JOURNAL_BEFORE, entry->object ? entry->object->number : 0,
                                          entry->before, entry->path,
                                          file && found->is_masked ? JOURNAL_MASKED : entry->link});
    } else if (!entry->is_busy) {
        store_log(tracker->store, (struct journal_record){JOURNAL_BUSY, .path = entry->path});
    }
    entry->is_logged = entry->is_busy = true;
    entry->after = found->state;
    entry->file = file;
    entry->generation = file ? file->generation : 0;
    return entry;
}

/* A masked secret is saved whatever the budget, as it is often in no repository or backup. */
bool tracker_save(struct tracker *tracker, struct path_entry *entry, int dir,
                  const struct stat *status, bool is_removal)
{
    struct object *object = entry && entry->file ? entry->file->object : NULL;
    if (!object || object->saving >= SAVED_AS_COPY || (object->saving && is_removal))
        return entry && (!object || object->saving != SAVED_NEVER);
    struct store *store = tracker->store;
    const char *problem = object->saving || entry->was_masked ? NULL : store_reserve(store, status);
    int64_t changed_ns = timespec_ns(status->st_ctim);
    bool is_settled = clock_ms(CLOCK_REALTIME) - changed_ns / 1000000 > COARSEST_CLOCK_MS;
    object->changed_ns = is_settled ? changed_ns : 0;
    if (!problem && is_removal && entry->file->fd < 0 &&
        store_link(store, object->number, entry->path) == 0)
        object->saving = SAVED_AS_LINK;
    else if (!problem && store_copy(store, object->number, dir, path_name(entry->path)) == 0)
        object->saving = SAVED_AS_COPY;
    else if (!problem)
        problem = strerror(errno);
    if (problem && !entry->was_masked)
        lose(tracker, object, entry->path, problem);
    return !problem;
}

static void log_after(struct tracker *tracker, struct path_entry *entry, uint64_t object)
{
    entry->is_busy = false;
    store_log(tracker->store,
              (struct journal_record){JOURNAL_AFTER, object, entry->after, .path = entry->path});
}

void tracker_after(struct tracker *tracker, struct path_entry *entry,
                   const struct file_state *state, uint64_t object)
{
    if (!entry)
        return;
    struct file *file = S_ISREG(state->mode) ? tracker_find_file(tracker, state) : NULL;
    if (S_ISREG(state->mode) && !file)
        file = add_file(tracker, state);
    entry->after = *state;
    entry->file = file;
    if (file) {
        struct path_entry *other = file->entry;
        if (other && other != entry && other->is_busy && other->file == file)
            log_after(tracker, other, 0);
        entry->generation = file->generation;
        file->entry = entry;
        file->state = *state;
    }
    if (!file || file->fd < 0)
        log_after(tracker, entry, object);
}

/* A database is opened for writing, and so saved, even to be read. */
static bool was_only_opened(const struct path_entry *entry, int host)
{
    struct stat status;
    return entry->object->changed_ns &&
           fstatat(host, entry->path + 1, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
           timespec_ns(status.st_ctim) == entry->object->changed_ns;
}

static struct buf read_index(const struct tracker *tracker, uint64_t object)
{
    struct buf bytes = {0};
    SCOPED_FD fd = files_open_content(tracker->store->dir, journal_name("", object).text);
    if (fd < 0 || fd_read_all(fd, GIT_INDEX_MAX_BYTES, &bytes) < 0)
        buf_free(&bytes);
    return bytes;
}

/* `git status` rewrites the index with the same entries. A file can be opened and not written, or
 * be written and keep its size and time. */
static bool is_unchanged(const struct tracker *tracker, int host, const struct path_entry *entry)
{
    const struct file_state *after = entry->file ? &entry->file->state : &entry->after;
    const struct object *object = entry->object;
    if (S_ISDIR(after->mode))
        return entry->before.mode == after->mode;
    if (object && entry->index && !entry->had_index && after->mode) {
        SCOPED(buf_free) struct buf before = read_index(tracker, object->number);
        SCOPED(buf_free) struct buf left = read_index(tracker, entry->index);
        return git_indexes_agree(&before, &left);
    }
    if (!file_states_match(&entry->before, after))
        return false;
    if (!object || object->saving == SAVED_NOT || was_only_opened(entry, host))
        return true;
    SCOPED_FD saved =
        files_open_content(tracker->store->dir, journal_name("", object->number).text);
    SCOPED_FD now = fd_open_beneath(host, entry->path, O_RDONLY | O_NONBLOCK);
    return files_are_equal(saved, now);
}

void tracker_sum_up(const struct tracker *tracker, int host, uint64_t *changed, uint64_t *lost)
{
    for (const struct path_entry *entry = tracker->entries; entry; entry = entry->next) {
        if (!entry->is_logged || is_unchanged(tracker, host, entry))
            continue;
        ++*changed;
        if (entry->object && entry->object->saving == SAVED_NEVER) {
            ++*lost;
            supervisor_tell(tracker->store->supervisor, WRITES_LOST, 0, entry->path,
                            entry->object->why_lost);
        }
    }
}
