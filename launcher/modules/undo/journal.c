#include "launcher/modules/undo/journal.h"

#include <fcntl.h>
#include <sys/file.h>
#include <time.h>

#include "common/clock.h"
#include "common/fd.h"
#include "common/path.h"

enum {
    BROKER_WAIT_MS = 3000,
    BROKER_STEP_MS = 5,
};

int journal_open(struct pool *pool, const char *state, const struct found_run *run,
                 struct journal *journal, struct error *err)
{
    *journal = (struct journal){pool,         state,
                                run->label,   JOURNAL_DIR_UNSET,
                                run->is_live, path_join(pool, run->dir, JOURNAL_DATA_DIR),
                                .data = -1};
    if (journal_dir_open(pool, run->dir, &journal->dir, err) < 0)
        return -1;
    journal->data = fd_open_beneath(journal->dir.fd, JOURNAL_DATA_DIR, O_RDONLY | O_DIRECTORY);
    return journal->data < 0 ? fail_errno(err, "cannot open %s", journal->data_path) : 0;
}

static bool is_taken(int fd)
{
    return flock(fd, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK;
}

int journal_lock(struct journal *journal, struct error *err)
{
    const char *id = journal->label.id;
    if (journal->is_live)
        return fail(err, "run %s is still running; try again when it has ended", id);
    for (int waited_ms = 0; is_taken(journal->data); waited_ms += BROKER_STEP_MS) {
        if (waited_ms >= BROKER_WAIT_MS)
            return fail(err, "the journal of run %s is still being written; try again", id);
        (void)nanosleep(&(struct timespec){.tv_nsec = BROKER_STEP_MS * NS_PER_MS}, NULL);
    }
    (void)flock(journal->data, LOCK_UN);
    if (is_taken(journal->dir.fd))
        return fail(err, "run %s is in use by another astbox; try again when that has ended", id);
    return 0;
}

void journal_unlock(const struct journal *journal)
{
    (void)flock(journal->dir.fd, LOCK_UN);
}

void journal_close(struct journal *journal)
{
    fd_close(&journal->data);
    journal_dir_close(&journal->dir);
}

struct path_change *journal_seek(const struct journal *journal, const char *path)
{
    struct path_change *first = journal->changes.items;
    for (size_t count = journal->changes.count; count > 0;) {
        size_t half = count / 2;
        bool is_later = strcmp(first[half].log.path, path) < 0;
        first += is_later ? half + 1 : 0;
        count = is_later ? count - half - 1 : half;
    }
    return first;
}

struct path_change *journal_find(const struct journal *journal, const char *path)
{
    struct path_change *change = journal_seek(journal, path);
    return change < journal->changes.items + journal->changes.count && streq(change->log.path, path)
               ? change
               : NULL;
}

change_range journal_beneath(const struct journal *journal, const char *dir)
{
    SCOPED(buf_free) struct buf bound = {0};
    buf_format(&bound, "%s/", streq(dir, "/") ? "" : dir);
    struct path_change *first = journal_seek(journal, bound.data);
    bound.data[bound.length - 1]++;
    return (change_range){first, (size_t)(journal_seek(journal, bound.data) - first)};
}

const char *journal_tree_of(const struct journal *journal, const char *path)
{
    const char *found = NULL;
    list_each(tree, journal->dir.trees) {
        if (path_within(path, *tree) && (!found || path_within(*tree, found)))
            found = *tree;
    }
    return found;
}

bool change_shows_in_log(const struct path_change *change)
{
    const struct journal_entry *log = &change->log;
    if (S_ISDIR(log->before.mode))
        return log->before.mode != log->after.mode;
    return !file_states_match(&log->before, &log->after) || log->object != log->after_object;
}

bool path_is_gits(const char *path)
{
    return strstr(path, "/.git/") || ends_with(path, "/.git");
}
