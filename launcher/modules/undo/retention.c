#include "launcher/modules/undo/retention.h"

#include <fcntl.h>
#include <sys/param.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/fd.h"
#include "common/stored.h"
#include "launcher/core/change_report.h"
#include "launcher/modules/undo/files.h"
#include "launcher/modules/undo/helpers.h"

enum {
    MAX_HELD_LINES = 20,
    SECONDS_PER_DAY = 24 * 3600,
};

static uint64_t bytes_in(int data)
{
    uint64_t bytes = 0;
    SCOPED_DIR dir = dir_from_fd(fd_open_beneath(data, ".", O_RDONLY | O_DIRECTORY));
    for (const struct dirent *entry = NULL; dir && (entry = dir_next(dir));) {
        struct stat status;
        if (fstatat(data, entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0)
            bytes += (uint64_t)status.st_blocks * DEV_BSIZE;
    }
    return bytes;
}

int journal_conclude(struct journal *journal, enum recent_kind kind, int64_t ended_ns,
                     struct error *err)
{
    struct journal_summary summary = {.held = journal->head.holds.count + journal->head.kept.count,
                                      .bytes = bytes_in(journal->data)};
    list_each(change, journal->changes) {
        const struct journal_entry *log = &change->log;
        /* What was saved may differ in its content alone. */
        summary.changed +=
            change_shows_in_log(change) ||
            (log->object &&
             faccessat(journal->data, journal_name("", log->object).text, F_OK, 0) == 0);
        summary.lost += log->why_lost != NULL;
    }
    (void)recent_take(journal->pool, journal->state, journal->label.id);
    if (summary.changed + summary.held == 0) {
        journal_dir_remove(&journal->dir);
        return 0;
    }
    if (recent_add(journal->state,
                   &(struct recent){journal->label.id, kind, ended_ns, summary.bytes}) < 0 ||
        journal_summary_write(journal->dir.fd, &summary) < 0)
        return fail_errno(err, "cannot write in %s", journal->state);
    return 1;
}

/* The journal of an undo that was cut short is left for that undo to finish. */
bool journal_needs_recovery(const struct journal *journal)
{
    return !journal->is_live && journal->label.supervisor != 0 &&
           (!journal->head.is_ended ||
            journal_summary_read(journal->dir.fd, &(struct journal_summary){0}) < 0);
}

static void remove_placeholders(const struct journal *journal)
{
    for (size_t i = journal->head.placeholders.count; i-- > 0;) {
        const struct journal_placeholder *placeholder = &journal->head.placeholders.items[i];
        SCOPED_PLACE host = PLACE_UNSET;
        if (placeholder->state.mode && placeholder->state.size == 0 &&
            host_open_unchanged(placeholder->path, &placeholder->state, &host) == 0)
            draft_remove(host);
    }
}

static void name_held(const struct journal *journal,
                      void (*print)(const char *format, ...) PRINTF(1, 2))
{
    const struct journal_head *head = &journal->head;
    const char *id = journal->label.id;
    for (size_t i = 0; i < head->holds.count && i < MAX_HELD_LINES; i++)
        print("held %s: %s", change_show(journal->label.workspace, head->holds.items[i].path),
              head->holds.items[i].why);
    if (head->holds.count + head->kept.count > 0)
        print("run %s was killed, and some of its files never reached the host; 'astbox diff %s' "
              "shows them",
              id, id);
}

int journal_recover(struct journal *journal, void (*print)(const char *format, ...) PRINTF(1, 2),
                    struct error *err)
{
    remove_placeholders(journal);
    if (journal_summary_read(journal->dir.fd, &(struct journal_summary){0}) == 0)
        return 1;
    name_held(journal, print);
    return journal_conclude(journal, RECENT_RUN, recent_log_time(journal->dir.path), err);
}

void journal_discard(struct journal *journal)
{
    struct recent recent = recent_take(journal->pool, journal->state, journal->label.id);
    recent.bytes = 0;
    if (recent.id)
        (void)recent_add(journal->state, &recent);
    journal_dir_remove(&journal->dir);
}

/* Leaves the held and kept files, with a log that names nothing else. */
static int drop_changes(struct journal *journal, struct journal_summary summary)
{
    SCOPED(buf_free) struct buf log = {0};
    list_each(hold, journal->head.holds) {
        if (hold->is_masked)
            journal_encode(&log, &(struct journal_record){JOURNAL_HOLD_MASKED, .path = hold->path});
        journal_encode(&log, &(struct journal_record){JOURNAL_HOLD, hold->object, hold->host,
                                                      hold->path, hold->why});
    }
    journal_encode(&log, &(struct journal_record){JOURNAL_END, .path = "/", JOURNAL_PRUNED});
    if (state_replace(journal->data, JOURNAL_LOG, log.data, log.length) < 0)
        return -1;
    SCOPED_DIR dir = dir_from_fd(fd_open_beneath(journal->data, ".", O_RDONLY | O_DIRECTORY));
    for (const struct dirent *entry = NULL; dir && (entry = dir_next(dir));) {
        if (!entry->d_name[strspn(entry->d_name, "0123456789")])
            (void)unlinkat(journal->data, entry->d_name, 0);
    }
    return journal_summary_write(journal->dir.fd, &(struct journal_summary){.held = summary.held});
}

/* Returns false if it is in use, or cannot be told to hold nothing. */
static bool prune(const char *state, const struct found_run *run)
{
    SCOPED(pool_free) struct pool pool = {0};
    SCOPED_JOURNAL journal = JOURNAL_UNSET;
    struct journal_summary summary = {0};
    struct error ignored;
    if (journal_open(&pool, state, run, &journal, &ignored) < 0 ||
        journal_lock(&journal, &ignored) < 0)
        return false;
    if (journal_summary_read(journal.dir.fd, &summary) < 0 || summary.held > 0) {
        if (journal_read(&journal, &ignored) < 0)
            return false;
        if (!journal.head.is_ended)
            remove_placeholders(&journal);
        summary.held = journal.head.holds.count + journal.head.kept.count;
    }
    if (summary.held > 0)
        return drop_changes(&journal, summary) == 0;
    journal_dir_remove(&journal.dir);
    return true;
}

static strings prune_listed(struct pool *pool, const char *state, int64_t before_ns)
{
    int64_t oldest_ns =
        clock_ns(CLOCK_REALTIME) - (int64_t)JOURNALS_MAX_DAYS * SECONDS_PER_DAY * NS_PER_SECOND;
    recent_list all = recent_all(pool, state);
    uint64_t bytes = 0;
    list_each(recent, all)
        bytes += recent->bytes;
    strings pruned = {0};
    for (size_t i = 0; i < all.count; i++) {
        const struct recent *recent = &all.items[i];
        size_t left = all.count - i;
        bool is_over =
            left > JOURNALS_MAX_COUNT || bytes > JOURNALS_MAX_BYTES || recent->ended_ns < oldest_ns;
        if (recent->ended_ns >= before_ns && (!is_over || left == 1))
            break;
        struct found_run run;
        bytes -= recent->bytes;
        if (lookup_by_id(pool, state, COLLECTION_JOURNALS, recent->id, &run)) {
            if (!prune(state, &run))
                continue;
            list_add(pool, pruned, recent->id);
        }
        recent_remove(state, recent);
    }
    return pruned;
}

void journals_prune(const char *state)
{
    SCOPED(pool_free) struct pool pool = {0};
    (void)prune_listed(&pool, state, 0);
}

/* An undo or an apply that was cut short leaves a journal that is not listed. */
strings journals_prune_older(struct pool *pool, const char *state, int64_t before_ns)
{
    strings pruned = prune_listed(pool, state, before_ns);
    found_runs all = lookup_all(pool, state, COLLECTION_JOURNALS);
    list_each(run, all) {
        SCOPED_FD dir = open(run->dir, O_PATH | O_DIRECTORY | O_CLOEXEC);
        if (run->label.supervisor == 0 && run->label.started_ns < before_ns &&
            journal_summary_read(dir, &(struct journal_summary){0}) < 0 && prune(state, run))
            list_add(pool, pruned, run->label.id);
    }
    return pruned;
}
