#include "launcher/modules/undo/review.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "launcher/modules/undo/files.h"
#include "launcher/modules/undo/helpers.h"
#include "launcher/modules/undo/recorder.h"

#define HEX "0123456789abcdef"

struct review {
    struct journal *journal;
    /* The journals of later undos, which are read only if a question needs them. */
    bool has_undos;
    LIST(struct journal) undos;
};

static void review_free(struct review *review)
{
    list_each(undo, review->undos)
        journal_close(undo);
}

static void read_undos(struct review *review)
{
    const struct journal *journal = review->journal;
    if (review->has_undos)
        return;
    review->has_undos = true;
    found_runs all = lookup_all(journal->pool, journal->state, COLLECTION_JOURNALS);
    list_each(run, all) {
        if (run->label.started_ns <= journal->label.started_ns || !label_is_of_undo(&run->label))
            continue;
        struct error ignored;
        struct journal undo = JOURNAL_UNSET;
        if (journal_open(journal->pool, journal->state, run, &undo, &ignored) == 0 &&
            journal_read(&undo, &ignored) == 0)
            list_add(journal->pool, review->undos, undo);
        else
            journal_close(&undo);
    }
}

/* Undoing a later run brings back what this one left, but perhaps as a copy. */
static bool was_put_by_undo(struct review *review, const char *path, const struct file_state *now)
{
    read_undos(review);
    list_each(undo, review->undos) {
        const struct path_change *change = journal_find(undo, path);
        if (change && file_states_match(&change->log.after, now))
            return true;
    }
    return false;
}

/* An undo moves an object back to the host, and a redo moves it on into its own journal. */
static void fetch_from_redo(struct review *review, struct original *original)
{
    const struct journal_entry *wanted = original->log;
    read_undos(review);
    list_each(undo, review->undos) {
        const struct path_change *change = journal_find(undo, wanted->path);
        if (change && file_states_match(&change->log.before, &wanted->before) &&
            object_link((struct place){undo->data, journal_name("", change->log.object).text},
                        review->journal->data, wanted->object) == 0)
            return;
    }
}

static enum saved how_saved(const struct journal *journal, const struct journal_entry *log)
{
    struct stat status;
    if (log->why_lost ||
        place_stat((struct place){journal->data, journal_name("", log->object).text}, &status) <
            0 ||
        !S_ISREG(status.st_mode))
        return SAVED_NOT;
    /* A device may have another number after a reboot. */
    bool is_same_file = status.st_ino == log->before.inode &&
                        (status.st_dev == log->before.device ||
                         file_state_of(&status).modified == log->last_modified);
    return is_same_file ? SAVED_AS_LINK : SAVED_AS_COPY;
}

static int by_object(const void *left, const void *right)
{
    uint64_t first = ((const struct original *)left)->log->object;
    uint64_t second = ((const struct original *)right)->log->object;
    return (first > second) - (first < second);
}

static struct original *find_original(const struct journal *journal, uint64_t object)
{
    struct original key = {.log = &(struct journal_entry){.object = object}};
    return bsearch(&key, journal->originals.items, journal->originals.count, sizeof key, by_object);
}

static void list_originals(struct journal *journal)
{
    struct original *all = pool_alloc(journal->pool, journal->changes.count * sizeof *all);
    size_t count = 0;
    list_each(change, journal->changes) {
        if (change->log.object)
            all[count++].log = &change->log;
    }
    qsort(all, count, sizeof *all, by_object);
    size_t distinct = 0;
    for (size_t i = 0; i < count; i++) {
        if (distinct == 0 || by_object(&all[distinct - 1], &all[i]) != 0)
            all[distinct++] =
                (struct original){all[i].log, .saved = how_saved(journal, all[i].log)};
    }
    journal->originals = (typeof(journal->originals)){all, distinct};
    list_each(change, journal->changes) {
        change->before = find_original(journal, change->log.object);
        change->after = find_original(journal, change->log.after_object);
    }
}

static size_t length_before_object_name(const char *path)
{
    const char *objects = NULL;
    for (const char *next = path; (next = strstr(next, "/objects/")); next++)
        objects = next;
    if (!objects)
        return 0;
    const char *rest = objects + strlen("/objects/");
    bool is_fanned = strspn(rest, HEX) == 2 && rest[2] == '/';
    size_t digits = is_fanned ? strspn(rest + 3, HEX) : 0;
    bool is_loose = (digits == 38 || digits == 62) && !rest[3 + digits];
    if (is_loose || starts_with(rest, "pack/pack-") || starts_with(rest, "pack/loose-"))
        return (size_t)(objects - path);
    bool is_large_file = is_fanned && objects - path >= 4 && starts_with(objects - 4, "/lfs/");
    return is_large_file ? (size_t)(objects - path) - strlen("/lfs") : 0;
}

/* The run may have removed the repository's HEAD. */
size_t git_object_dir_length(const struct journal *journal, const char *path)
{
    SCOPED(pool_free) struct pool pool = {0};
    size_t length = length_before_object_name(path);
    if (length == 0)
        return 0;
    const char *head = pool_format(&pool, "%.*s/HEAD", (int)length, path);
    struct file_state state;
    return journal_find(journal, head) || host_state(head, &state) < 0 || state.mode ? length : 0;
}

static bool has_saved_content(const struct journal *journal, const struct path_change *change)
{
    SCOPED_PLACE host = PLACE_UNSET;
    return place_open(AT_FDCWD, change->log.path, &host) == 0 &&
           places_match(host,
                        (struct place){journal->data, journal_name("", change->log.object).text});
}

/* A program can write to a file, and give it back its size and its time. */
static bool content_differs(const struct journal *journal, const struct path_change *change)
{
    return change->before && change->before->saved == SAVED_AS_COPY &&
           !has_saved_content(journal, change);
}

static bool is_as_left(const struct review *review, const struct path_change *change,
                       const struct file_state *now)
{
    const struct journal_entry *log = &change->log;
    if (!S_ISREG(now->mode))
        return file_states_look_alike(now, &log->after);
    if (now->inode != log->after.inode)
        return false;
    if (file_states_match(now, &log->after) || (review->journal->is_live && log->is_busy))
        return true;
    /* It was undone under another of its names. */
    return change->after && change->after != change->before &&
           file_states_look_alike(now, &change->after->log->before);
}

/* A directory that is there again needs nothing, and an object's name says what it holds. */
static bool is_as_before(const struct journal *journal, const struct path_change *change,
                         const struct file_state *now)
{
    const struct journal_entry *log = &change->log;
    if (change->before && file_states_look_alike(now, &log->before) &&
        file_states_look_alike(now, &log->after))
        return change->before->saved ? has_saved_content(journal, change)
                                     : now->inode == log->before.inode;
    return file_states_look_alike(now, &log->before) ||
           (S_ISDIR(now->mode) && S_ISDIR(log->before.mode) && !S_ISDIR(log->after.mode)) ||
           (S_ISREG(now->mode) && S_ISREG(log->before.mode) &&
            git_object_dir_length(journal, log->path));
}

static bool is_packed_since(const struct journal *journal, const char *path, uint64_t modified)
{
    const struct path_change *change = journal_find(journal, path);
    struct file_state now;
    return host_state(path, &now) == 0 && S_ISREG(now.mode) && now.modified >= modified &&
           !(change && (file_states_look_alike(&now, &change->log.after) ||
                        file_states_look_alike(&now, &change->log.before)));
}

/* `git gc` removes the file of a ref, and keeps its value in packed-refs. */
static bool may_be_packed_ref(struct review *review, const struct journal_entry *log,
                              const struct file_state *now)
{
    SCOPED(pool_free) struct pool pool = {0};
    if (now->mode || log->before.mode || !S_ISREG(log->after.mode))
        return false;
    for (const char *refs = log->path; (refs = strstr(refs, "/refs/")); refs++) {
        const char *path =
            pool_format(&pool, "%.*s/packed-refs", (int)(refs - log->path), log->path);
        if (is_packed_since(review->journal, path, log->after.modified))
            return !was_put_by_undo(review, log->path, now);
    }
    return false;
}

static enum path_status status_of(struct review *review, const struct path_change *change,
                                  const struct file_state *now)
{
    const struct journal_entry *log = &change->log;
    bool is_left = is_as_left(review, change, now);
    if (!change_shows_in_log(change))
        return is_left && !log->is_shared && !log->is_index &&
                       content_differs(review->journal, change)
                   ? PATH_CHANGED
                   : PATH_UNCHANGED;
    if (is_left && !log->is_shared)
        return PATH_CHANGED;
    if (is_as_before(review->journal, change, now))
        return may_be_packed_ref(review, log, now) ? PATH_CONFLICT : PATH_UNDONE;
    if (!log->is_shared && file_states_look_alike(now, &log->after) &&
        was_put_by_undo(review, log->path, now))
        return PATH_CHANGED;
    return PATH_CONFLICT;
}

/* What an undo left half done is no change of the user's. */
static void resume(const struct journal *unfinished, struct path_change *change,
                   const struct file_state *now)
{
    const struct path_change *own = journal_find(unfinished, change->log.path);
    change->is_recorded = own && !own->log.is_shared && file_states_match(&own->log.after, now);
    if (change->is_recorded && S_ISREG(now->mode) && !own->log.after_object &&
        file_states_look_alike(now, &change->log.before))
        change->status =
            PATH_UNDONE; /* it is a copy, even if it got the inode of what it replaced */
    bool looks_untouched = change->status == PATH_UNCHANGED && change->before &&
                           !file_states_look_alike(now, &change->log.before);
    if (!change->is_recorded || (change->status != PATH_CONFLICT && !looks_untouched))
        return;
    change->status = PATH_CHANGED;
    if (now->inode != own->log.before.inode)
        change->after = NULL;
}

static void locate_originals(struct path_change *change, const struct file_state *now)
{
    if (change->status == PATH_CHANGED && change->after)
        change->after->holder = change;
    if (!change->before)
        return;
    bool is_here = change->status != PATH_CHANGED && change->status != PATH_CONFLICT;
    if (is_here && file_states_look_alike(now, &change->log.before))
        change->before->at = change->log.path;
    change->before->missing_names += !is_here;
}

const char *change_why_lost(const struct path_change *change)
{
    const struct original *original = change->before;
    mode_t mode = (mode_t)change->log.before.mode;
    if (S_ISCHR(mode) || S_ISBLK(mode))
        return "it was a device";
    if (!S_ISREG(mode) || (original && (original->saved || original->at)))
        return NULL;
    if (change->log.why_lost)
        return change->log.why_lost;
    if (original && original->holder &&
        original->holder->log.after.size == original->log->before.size)
        return NULL;
    return "the run only moved it, and it has since been changed or removed";
}

int journal_review(struct journal *journal, const struct journal *unfinished, struct error *err)
{
    SCOPED(review_free) struct review review = {.journal = journal};
    list_originals(journal);
    list_each(change, journal->changes) {
        struct file_state now;
        if (host_state(change->log.path, &now) < 0)
            return fail_errno(err, "cannot inspect %s", change->log.path);
        change->status = status_of(&review, change, &now);
        if (unfinished)
            resume(unfinished, change, &now);
        if (change->status == PATH_CHANGED)
            change->log.after = now;
        locate_originals(change, &now);
    }
    list_each(change, journal->changes) {
        if (change->status != PATH_CHANGED || !change->before || change->log.why_lost ||
            !change_why_lost(change))
            continue;
        fetch_from_redo(&review, change->before);
        change->before->saved = how_saved(journal, &change->log);
    }
    return 0;
}
