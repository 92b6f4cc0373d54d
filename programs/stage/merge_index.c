/* An index merges by entry. The result must never be behind the commit that the checkout ends on,
 * or the next commit would revert something. Git reads and writes each index. */
#include "common/path.h"
#include "programs/stage/history.h"
#include "programs/stage/saver.h"

/* What `ls-files --stage -z` says of one path: a record, or several for a conflict. */
struct entry {
    const char *path;
    const char *records;
    size_t length;
};

struct listing {
    struct buf text;
    struct entry next; /* its path is NULL at the end */
};

struct merger {
    struct review *review;
    const struct checkout_merge *merge;
    struct listing base, staged, host;
    bool run_changed;
    bool host_changed;
    struct buf removals, additions; /* for `update-index --index-info` */
    const char *conflict;
    const char *reverted; /* a path whose change by the host the run's commit lacks */
};

static void merger_free(struct merger *merger)
{
    struct buf *all[] = {&merger->base.text, &merger->staged.text, &merger->host.text,
                         &merger->removals, &merger->additions};
    array_each(each, all)
        buf_free(*each);
}

static const char *path_in(const char *record)
{
    return strchrnul(record, '\t') + (strchr(record, '\t') != NULL);
}

static void advance(struct listing *listing)
{
    const char *start = listing->next.records + listing->next.length;
    const char *end = buf_text(&listing->text) + listing->text.length;
    const char *path = start < end ? path_in(start) : NULL;
    const char *next = start;
    while (path && next < end && streq(path_in(next), path))
        next += strlen(next) + 1;
    listing->next = (struct entry){path, start, (size_t)(next - start)};
}

static bool list_entries(struct merger *merger, const struct buf *index, struct listing *listing)
{
    static const char *const words[] = {"ls-files", "--stage", "-z", NULL};
    struct review *review = merger->review;
    if (!scratch_put_index(&review->scratch, merger->merge->checkout, &review->changes, index) ||
        scratch_git(&review->scratch, words, NULL, &listing->text) != 0)
        return false;
    listing->next.records = buf_text(&listing->text);
    advance(listing);
    return true;
}

static struct entry take(struct listing *listing, const char *path)
{
    struct entry entry = listing->next;
    if (!entry.path || !streq(entry.path, path))
        return (struct entry){path, "", 0};
    advance(listing);
    return entry;
}

static bool is_same(struct entry left, struct entry right)
{
    return left.length == right.length && memcmp(left.records, right.records, left.length) == 0;
}

static bool host_committed(struct merger *merger, const char *path)
{
    const struct checkout_merge *merge = merger->merge;
    struct scratch *scratch = &merger->review->scratch;
    SCOPED(blob_free) struct blob before = {0};
    SCOPED(blob_free) struct blob after = {0};
    return scratch_read_blob(scratch, merge->base.commit, path, &before) == LOOKUP_FAILED ||
           scratch_read_blob(scratch, merge->host.commit, path, &after) == LOOKUP_FAILED ||
           !streq(before.id, after.id);
}

/* Whether what the host has added to its index is also in its commit, or in its file. */
static bool has_other_copy(struct merger *merger, const char *path)
{
    const struct checkout_merge *merge = merger->merge;
    struct scratch *scratch = &merger->review->scratch;
    SCOPED(pool_free) struct pool pool = {0};
    SCOPED(blob_free) struct blob added = {0};
    SCOPED(blob_free) struct blob committed = {0};
    SCOPED(buf_free) struct buf file = {0};
    if (scratch_read_blob(scratch, ":0", path, &added) != LOOKUP_FOUND)
        return false;
    (void)scratch_read_blob(scratch, merge->host.commit, path, &committed);
    return streq(added.id, committed.id) ||
           (merge->checkout->worktree &&
            host_read(path_join(&pool, merge->checkout->worktree, path), added.content.length + 1,
                      &file) == 0 &&
            contents_match(&file, &added.content));
}

static bool ends_on_runs_commit(const struct checkout_merge *merge)
{
    return merge->follows_run && merge->run_moved && !streq(merge->run.commit, merge->host.commit);
}

/* As when the run committed what was added before it started, and the host has since reset that. */
static bool host_is_behind(struct merger *merger, const char *path)
{
    const struct checkout_merge *merge = merger->merge;
    struct scratch *scratch = &merger->review->scratch;
    SCOPED(blob_free) struct blob added = {0};
    SCOPED(blob_free) struct blob old = {0};
    SCOPED(blob_free) struct blob new = {0};
    return scratch_read_blob(scratch, ":0", path, &added) != LOOKUP_FAILED &&
           scratch_read_blob(scratch, merge->base.commit, path, &old) != LOOKUP_FAILED &&
           scratch_read_blob(scratch, merge->run.commit, path, &new) != LOOKUP_FAILED &&
           streq(added.id, old.id) && !streq(old.id, new.id);
}

/* Where both changed an entry, it is that of the side whose commit the checkout ends on. The other
 * side's edit is in the file, and only no longer added. */
static void merge_entry(struct merger *merger, const char *path)
{
    const struct checkout_merge *merge = merger->merge;
    struct entry base = take(&merger->base, path);
    struct entry staged = take(&merger->staged, path);
    struct entry host = take(&merger->host, path);
    bool run_wins = ends_on_runs_commit(merge);
    bool run_changed = !is_same(staged, base) ||
                       (run_wins && !is_same(host, base) && host_is_behind(merger, path));
    merger->run_changed |= run_changed;
    merger->host_changed |= !is_same(host, base);
    if (run_wins && merge->host_moved && !merger->reverted && is_same(staged, base) &&
        !is_same(host, base) && host_committed(merger, path))
        merger->reverted = path;
    if (!run_changed || is_same(staged, host))
        return;
    if (!run_wins && (!is_same(host, base) || (merge->host_moved && host_committed(merger, path))))
        return;
    if (!is_same(host, base) && host.length > 0 && !has_other_copy(merger, path))
        merger->conflict = pool_format(
            merger->review->pool,
            "the host added a version of %.200s that only the index has; commit or stash it", path);
    buf_format(&merger->removals, "0 %0*d\t%s", 2 * (int)merger->review->scratch.hash_size, 0,
               path);
    buf_add_char(&merger->removals, '\0');
    buf_add_n(&merger->additions, staged.records, staged.length);
}

static void merge_entries(struct merger *merger)
{
    const struct listing *listings[] = {&merger->base, &merger->staged, &merger->host};
    for (;;) {
        const char *first = NULL;
        array_each(listing, listings) {
            const char *path = (*listing)->next.path;
            if (path && (!first || strcmp(path, first) < 0))
                first = path;
        }
        if (!first)
            return;
        merge_entry(merger, first);
    }
}

struct indexes {
    struct base base;
    struct buf staged, host; /* each is empty if there is none */
};

static void indexes_free(struct indexes *indexes)
{
    base_free(&indexes->base);
    buf_free(&indexes->staged);
    buf_free(&indexes->host);
}

static bool read_indexes(const struct history *history, const struct change *change,
                         struct indexes *indexes)
{
    const struct stage *stage = history->review->stage;
    return (base_read(stage, BASE_FILE, change->path, &indexes->base) == 0 ||
            (errno == ENOENT && history->knows_refs)) &&
           (!change->after ||
            change_read_staged(stage, change, GIT_INDEX_MAX_BYTES, &indexes->staged) == 0) &&
           (host_read(change->path, GIT_INDEX_MAX_BYTES, &indexes->host) == 0 || errno == ENOENT);
}

/* Mostly one side has only refreshed its index, and git is not needed. Otherwise the host's is
 * listed last, and so is the one that git then updates. */
static bool compare(struct merger *merger, const struct indexes *indexes)
{
    const struct buf *base = &indexes->base.content;
    if (git_indexes_agree(base, &indexes->staged) &&
        (!ends_on_runs_commit(merger->merge) || git_indexes_agree(base, &indexes->host)))
        return true;
    if (!merger->merge->host_moved && git_indexes_agree(base, &indexes->host)) {
        merger->run_changed = true;
        return true;
    }
    if (!list_entries(merger, base, &merger->base) ||
        !list_entries(merger, &indexes->staged, &merger->staged) ||
        !list_entries(merger, &indexes->host, &merger->host))
        return false;
    merge_entries(merger);
    return true;
}

static bool write_index(struct merger *merger, struct change *change)
{
    static const char *const words[] = {"update-index", "-z", "--index-info", NULL};
    struct scratch *scratch = &merger->review->scratch;
    SCOPED(buf_free) struct buf index = {0};
    buf_add_n(&merger->removals, buf_text(&merger->additions), merger->additions.length);
    if (scratch_git(scratch, words, &merger->removals, NULL) != 0 ||
        !scratch_get(scratch, "index", &index))
        return false;
    review_land_content(merger->review, change,
                        change->reviewed.mode ? (mode_t)change->reviewed.mode : change->after,
                        &index);
    return true;
}

/* A run that has an index of its own, and only then sees the host's new commit, commits on top of
 * that without its changes. */
static void land_merged(struct merger *merger, struct change *change)
{
    struct review *review = merger->review;
    const char *lack =
        merger->reverted
            ? pool_format(review->pool, "the run's commit lacks the host's change to %.200s",
                          merger->reverted)
            : NULL;
    if (merger->conflict || (lack && review->options.resolution == RESOLVE_NOTHING)) {
        review_refuse(change, merger->conflict ? merger->conflict : lack);
        change->can_be_resolved = !merger->conflict;
        return;
    }
    if (!merger->host_changed && !merger->merge->host_moved)
        review_land(review, change);
    else if (merger->removals.length == 0)
        review_skip(change, NULL);
    else if (!write_index(merger, change))
        review_refuse(change, "the host changed it, and git could not merge the two");
    if (lack)
        change->note = pool_format(review->pool, "%s, which is left added for you to commit", lack);
}

/* With no base or no git, one index must do, and it is that of the side that has moved. */
static void choose_side(struct review *review, const struct checkout_merge *merge,
                        struct change *change)
{
    enum resolution resolution = review->options.resolution;
    if (merge->host_moved && merge->run_moved) {
        review_refuse(change, "the host has committed since, and the two cannot be merged");
    } else if (merge->host_moved || (resolution == RESOLVE_MARK && !merge->run_moved)) {
        review_skip(change, "it stays as the host has it");
    } else if (resolution != RESOLVE_NOTHING) {
        review_land(review, change);
        if (change->reviewed.mode)
            review_put_aside(review, change, ASIDE_HOST);
    }
}

void index_merge(struct history *history, const struct checkout_merge *merge, struct change *change)
{
    SCOPED(merger_free) struct merger merger = {history->review, .merge = merge};
    SCOPED(indexes_free) struct indexes indexes = {0};
    if (!change_is_open(change) || change->hold ||
        (change->progress == PROGRESS_PENDING && !merge->host_moved))
        return;
    if (!read_indexes(history, change, &indexes) || !compare(&merger, &indexes)) {
        choose_side(history->review, merge, change);
    } else if (merger.run_changed) {
        land_merged(&merger, change);
    } else {
        change->progress = PROGRESS_LANDED;
        change->conflict = NULL;
    }
}
