/* astbox-journal. Where the log leaves a path's state open, it looks at the host. */
#include <fcntl.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/fd.h"
#include "common/path.h"
#include "programs/git/index.h"
#include "programs/stage/protocol/files.h"
#include "programs/undo/other_names.h"
#include "programs/undo/protocol.h"

struct reader {
    const struct reader_request *request;
    int data;
    struct log log;
};

static struct stat stat_host(const char *path)
{
    SCOPED_PLACE place = PLACE_UNSET;
    struct stat status = {0};
    if (place_open(AT_FDCWD, path, &place) == 0)
        (void)place_stat(place, &status);
    return status;
}

/* What changed after the log's last heartbeat was not the command's doing. A directory's entries
 * answer for themselves. */
static void settle_busy(struct reader *reader, int64_t logged_ns)
{
    int64_t until_ns = logged_ns + JOURNAL_HEARTBEAT_SECONDS * NS_PER_SECOND;
    list_each(item, reader->log.paths) {
        struct logged_path *path = *item;
        if (!path->is_busy || !path->is_changed)
            continue;
        struct stat now = stat_host(path->path);
        path->is_shared |= !reader->request->is_live && !S_ISDIR(now.st_mode) &&
                           timespec_ns(now.st_ctim) > until_ns;
        log_fold(&reader->log,
                 &(struct journal_record){JOURNAL_AFTER, 0, file_state_of(&now), path->path, NULL});
        path->is_busy = true;
    }
}

static int read_log(struct reader *reader)
{
    int fd = fd_open_beneath(reader->data, JOURNAL_LOG, O_RDONLY | O_NONBLOCK);
    struct stat status;
    if (fd < 0)
        return errno == ENOENT ? 0 : -1;
    FILE *from = fdopen(fd, "r");
    if (!from)
        out_of_memory();
    int result = fstat(fd, &status);
    if (result == 0) {
        log_read(&reader->log, from);
        settle_busy(reader, timespec_ns(status.st_mtim));
        log_read_masks(&reader->log, from); /* of files that moved while that looked */
    }
    (void)fclose(from);
    return result;
}

static void add_holds(struct reader *reader, struct journal_head *head)
{
    list_each(path, reader->log.paths) {
        struct journal_hold *hold = (*path)->hold;
        struct stat status;
        if (!hold || !*hold->why ||
            fstatat(reader->data, journal_name(JOURNAL_HELD, hold->object).text, &status,
                    AT_SYMLINK_NOFOLLOW) < 0 ||
            !(S_ISREG(status.st_mode) || S_ISLNK(status.st_mode)))
            continue; /* it has landed */
        hold->is_masked = (*path)->hides_secret;
        hold->mode = status.st_mode;
        hold->has_base =
            faccessat(reader->data, journal_name(JOURNAL_BASE, hold->object).text, F_OK, 0) == 0;
        list_add(reader->log.pool, head->holds, *hold);
    }
}

static void add_kept(const struct reader *reader, struct journal_head *head)
{
    struct pool *pool = reader->log.pool;
    SCOPED_DIR dir =
        dir_from_fd(fd_open_beneath(reader->data, JOURNAL_KEPT, O_RDONLY | O_DIRECTORY));
    for (const struct dirent *entry = NULL; dir && (entry = dir_next(dir));)
        list_add(pool, head->kept, pool_copy(pool, entry->d_name));
    strings_sort(&head->kept);
}

static struct buf read_index(int root, const char *path)
{
    SCOPED_PLACE place = PLACE_UNSET;
    struct buf bytes = {0};
    if (place_open(root, path, &place) < 0 || place_read(place, GIT_INDEX_MAX_BYTES, &bytes) < 0)
        buf_free(&bytes);
    return bytes;
}

static struct buf read_saved_index(const struct reader *reader, uint64_t object)
{
    return read_index(reader->data, journal_name("", object).text);
}

/* An editor's `git status` during the run must not hide what the index was before it. */
static void skip_refreshes(const struct reader *reader, struct logged_path *path)
{
    for (; path->earlier && path->before; path->earlier = path->earlier->earlier) {
        SCOPED(buf_free) struct buf found = read_saved_index(reader, path->before->object);
        SCOPED(buf_free) struct buf left = read_saved_index(reader, path->earlier->left_object);
        if (!git_indexes_agree(&found, &left))
            return;
        path->before = path->earlier->before;
    }
}

/* `git status` rewrites the index with the same entries, inside and on the host. That is no change
 * of the command's, and no conflict. */
static void see_through_refresh(const struct reader *reader, uint64_t left_object,
                                struct journal_entry *entry)
{
    struct stat status = stat_host(entry->path);
    struct file_state now = file_state_of(&status);
    bool is_as_left = file_states_match(&now, &entry->after);
    SCOPED(buf_free) struct buf host = read_index(AT_FDCWD, entry->path);
    SCOPED(buf_free) struct buf left = read_saved_index(reader, left_object);
    SCOPED(buf_free)
    struct buf before = read_saved_index(reader, entry->object);
    if (git_indexes_agree(&before, is_as_left ? &host : &left)) {
        entry->after = entry->before;
        entry->after_object = entry->object;
    } else if (!is_as_left && git_indexes_agree(&host, &left)) {
        entry->after = now;
        entry->after_object = 0;
    } else if (git_indexes_agree(&host, &before)) {
        entry->before = now;
    }
}

static bool has_entry(const struct logged_path *path)
{
    return path->is_changed && (path->before || path->after);
}

static int send_entries(const struct reader *reader, int channel)
{
    SCOPED_CODEC encoder = {0};
    size_t count = 0;
    list_each(item, reader->log.paths) {
        const struct logged_path *path = *item;
        if (!has_entry(path))
            continue;
        struct journal_entry entry = log_entry(&reader->log, path);
        entry.is_index = path->index_object || ends_with(path->path, "/.git/index");
        if (path->index_object)
            see_through_refresh(reader, path->index_object, &entry);
        journal_transfer_entry(&encoder, &entry);
        if (++count % JOURNAL_BATCH_ENTRIES == 0 && codec_send(&encoder, channel, -1) < 0)
            return -1;
    }
    return count % JOURNAL_BATCH_ENTRIES ? codec_send(&encoder, channel, -1) : 0;
}

static struct journal_head read_all(struct reader *reader)
{
    if (reader->data < 0 || read_log(reader) < 0)
        return (struct journal_head){.failure = strerror(errno)};
    log_add_other_names(&reader->log, reader->data, &reader->request->trees);
    log_sort(&reader->log);
    struct journal_head head = reader->log.head;
    list_each(path, reader->log.paths) {
        skip_refreshes(reader, *path);
        head.entry_count += has_entry(*path);
    }
    add_holds(reader, &head);
    add_kept(reader, &head);
    return head;
}

int journal_reader_main(void *data, int channel)
{
    const struct reader_request *request = data;
    struct pool pool = {0}; /* it goes with the process */
    struct reader reader = {request, open(request->data, O_PATH | O_DIRECTORY | O_CLOEXEC),
                            .log.pool = &pool};
    struct journal_head head = read_all(&reader);
    SCOPED_CODEC encoder = {0};
    journal_transfer_head(&encoder, &head);
    return codec_send(&encoder, channel, -1) < 0 || send_entries(&reader, channel) < 0;
}
