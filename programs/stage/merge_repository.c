/* Commits land as objects and refs. A checkout follows the run to its branch and commit, unless the
 * host has taken it elsewhere meanwhile. The run's commits then stay on their branch, and only what
 * it left uncommitted lands in the working tree. */
#include <fcntl.h>
#include <limits.h>

#include "common/fd.h"
#include "common/path.h"
#include "common/text.h"
#include "programs/stage/history.h"
#include "programs/stage/saver.h"

/* Beneath a git directory: what is there while a rebase, a merge or the like is stopped. */
static const char *const operations[] = {
    "rebase-merge*",    "rebase-apply*", "sequencer*", "MERGE_HEAD",
    "CHERRY_PICK_HEAD", "REVERT_HEAD",   NULL};
/* Notes on the last command, and caches. The host's are as good as the run's. */
static const char *const disposable[] = {"ORIG_HEAD",  "FETCH_HEAD",    "REBASE_HEAD", "*_EDITMSG",
                                         "AUTO_MERGE", "MERGE_RR",      "gc.*",        "rr-cache*",
                                         "info/refs",  "sharedindex.*", NULL};
/* These describe the packs, which differ once both sides have changed the repository. */
static const char *const summaries[] = {"!objects/info/*alternates", "objects/info/*",
                                        "objects/pack/multi-pack-index*", NULL};
/* Where it shows that a checkout has moved. */
static const char *const traces[] = {"HEAD", "logs/HEAD", "reftable/tables.list"};

static const char *branch_of(const char *head)
{
    return starts_with(head, REF_IS_SYMBOLIC) ? head + strlen(REF_IS_SYMBOLIC) : NULL;
}

static struct position position_in(const struct refs *refs, const char *head)
{
    return (struct position){head, branch_of(head) ? refs_get(refs, branch_of(head)) : head};
}

static bool is_same(struct position left, struct position right)
{
    return streq(left.head, right.head) && streq(left.commit, right.commit);
}

static const char *resulting_commit(const struct history *history, const char *head)
{
    return branch_of(head) ? refs_result(history, branch_of(head)) : head;
}

static bool host_changed(const struct history *history, const char *gitdir, const char *name)
{
    SCOPED(pool_free) struct pool pool = {0};
    struct stat status;
    return lstat(path_join(&pool, gitdir, name), &status) == 0 &&
           changed_since(&status, history->review->stage->started_ns);
}

/* The run sees the host's files until it writes them. So if the host switched branches during the
 * run, the run may have committed on the new one. Its reflog then ends there. */
static bool has_followed_host(const struct history *history, const struct checkout_merge *merge)
{
    const struct review *review = history->review;
    const char *branch = branch_of(merge->host.head);
    const struct moved_ref *ref = branch ? refs_find_moved(history, branch) : NULL;
    const struct change *change = review_find(review, merge->checkout->gitdir, "logs/HEAD");
    SCOPED(buf_free) struct buf log = {0};
    if (!ref || !*ref->run || !change ||
        change_read_staged(review->stage, change, REFS_MAX_BYTES, &log) < 0 || log.length == 0)
        return false;
    const char *last = memrchr(log.data, '\n', log.length - 1);
    const char *commit = strchr(last ? last : log.data, ' ');
    return commit && starts_with(commit + 1, ref->run);
}

static bool read_positions(const struct history *history, struct checkout_merge *merge)
{
    struct review *review = history->review;
    const char *path = path_join(review->pool, merge->checkout->gitdir, "HEAD");
    const struct change *change = changes_find(&review->changes, path);
    SCOPED(base_free) struct base base = {0};
    SCOPED(buf_free) struct buf host = {0};
    SCOPED(buf_free) struct buf staged = {0};
    if (!history->knows_refs || base_read(review->stage, BASE_FILE, path, &base) < 0 ||
        host_read(path, PATH_MAX, &host) < 0 ||
        (change &&
         (change->hold || change_read_staged(review->stage, change, PATH_MAX, &staged) < 0)))
        return false;
    const char *heads[] = {ref_parse_value(review->pool, &base.content),
                           ref_parse_value(review->pool, &host),
                           ref_parse_value(review->pool, change ? &staged : &base.content)};
    if (!heads[0] || !heads[1] || !heads[2])
        return false;
    merge->base = position_in(&history->base, heads[0]);
    merge->host = position_in(&history->host, heads[1]);
    merge->run = position_in(&history->run, heads[2]);
    if (!change && has_followed_host(history, merge))
        merge->run = position_in(&history->run, heads[1]);
    return true;
}

/* Nothing may move under a checkout that stays on HEAD, or its index would be stale. */
static void keep_branch(struct history *history, const char *head)
{
    struct moved_ref *ref = branch_of(head) ? refs_find_moved(history, branch_of(head)) : NULL;
    if (ref && !streq(ref->result, ref->host)) {
        ref->result = ref->host;
        ref->has_diverged = *ref->run != '\0';
    }
}

/* For the branch in the host's file NAME, which reads as a HEAD after PREFIX. If the run changed
 * that file, the branch is the run's to move. */
static void keep_branch_in(struct history *history, const char *gitdir, const char *name,
                           const char *prefix)
{
    SCOPED(pool_free) struct pool pool = {0};
    SCOPED(buf_free) struct buf text = {0};
    const struct change *change = review_find(history->review, gitdir, name);
    buf_add(&text, prefix);
    if ((change && change->progress != PROGRESS_CONFLICT) ||
        host_read(path_join(&pool, gitdir, name), PATH_MAX, &text) < 0)
        return;
    const char *head = ref_parse_value(&pool, &text);
    if (head)
        keep_branch(history, head);
}

/* A rebase ends by setting its branch, whether it is finished or aborted. */
static void keep_rebased_branch(struct history *history, const char *gitdir)
{
    keep_branch_in(history, gitdir, "rebase-merge/head-name", REF_IS_SYMBOLIC);
    keep_branch_in(history, gitdir, "rebase-apply/head-name", REF_IS_SYMBOLIC);
}

/* Those that the host is rebasing, or has in a worktree that it added after the run started. */
static void keep_branches_in_use(struct history *history)
{
    SCOPED(pool_free) struct pool pool = {0};
    const char *top = path_join(&pool, history->repository->common, "worktrees");
    keep_rebased_branch(history, history->repository->common);
    SCOPED_DIR dir = dir_from_fd(fd_open_beneath(AT_FDCWD, top, O_RDONLY | O_DIRECTORY));
    for (const struct dirent *entry = NULL; dir && (entry = dir_next(dir));) {
        const char *gitdir = path_join(&pool, top, entry->d_name);
        keep_rebased_branch(history, gitdir);
        if (!strings_contain(&history->review->stage->gitdirs, gitdir))
            keep_branch_in(history, gitdir, "HEAD", "");
    }
}

/* An apply that was cut short has moved the host some of the way to the run. That does not count.
 */
static void compare_positions(struct history *history, struct checkout_merge *merge)
{
    struct position host = merge->host;
    bool is_on_the_way =
        (streq(host.head, merge->base.head) || streq(host.head, merge->run.head)) &&
        is_same(host, position_in(&history->run, host.head));
    merge->run_moved = !is_same(merge->run, merge->base);
    merge->host_moved = !is_same(host, merge->base) && !is_on_the_way;
    merge->follows_run = streq(resulting_commit(history, merge->run.head), merge->run.commit) &&
                         (!merge->host_moved || streq(host.head, merge->run.head));
    if (!merge->follows_run)
        keep_branch(history, host.head);
}

/* Without the refs, only times tell who has moved, and both cannot have. */
static void compare_traces(const struct history *history, struct checkout_merge *merge)
{
    merge->base = merge->host = (struct position){"", ""};
    merge->run = (struct position){"", "?"};
    array_each(name, traces) {
        const struct change *change = review_find(history->review, merge->checkout->gitdir, *name);
        merge->run_moved |= change != NULL;
        merge->host_moved |= host_changed(history, merge->checkout->gitdir, *name) &&
                             !(change && change->progress == PROGRESS_LANDED);
    }
    merge->follows_run = !merge->host_moved;
}

/* Whether the staged side of CHANGE is only what the run committed or checked out. */
static bool is_committed(struct review *review, const struct checkout_merge *merge,
                         const struct change *change)
{
    const char *name = path_beneath(change->path, merge->checkout->worktree);
    SCOPED(blob_free) struct blob before = {0};
    SCOPED(blob_free) struct blob after = {0};
    SCOPED(buf_free) struct buf staged = {0};
    enum lookup found = scratch_read_blob(&review->scratch, merge->run.commit, name, &after);
    if (found == LOOKUP_FAILED ||
        scratch_read_blob(&review->scratch, merge->base.commit, name, &before) == LOOKUP_FAILED ||
        streq(before.id, after.id))
        return false;
    if (!change_has_content(change))
        return !change->after && found == LOOKUP_MISSING;
    return found == LOOKUP_FOUND &&
           change_read_staged(review->stage, change, after.content.length + 1, &staged) == 0 &&
           contents_match(&staged, &after.content);
}

static bool has_only_skipped(const change_list *changes)
{
    list_each(change, *changes) {
        if (change->progress != PROGRESS_SKIPPED)
            return false;
    }
    return changes->count > 0;
}

static void skip_committed(struct review *review, const struct checkout_merge *merge)
{
    const struct git_repository *checkout = merge->checkout;
    if (!checkout->worktree || !scratch_borrow(&review->scratch, checkout))
        return;
    change_list files = changes_beneath(&review->changes, checkout->worktree);
    for (size_t i = files.count; i-- > 0;) {
        struct change *change = &files.items[i];
        if (!change_is_open(change) || path_within(change->path, checkout->common))
            continue;
        change_list inner = changes_beneath(&files, change->path);
        if (change_makes_dir(change) ? has_only_skipped(&inner)
                                     : is_committed(review, merge, change))
            review_skip(change, "it lands in the run's commits, and not in the working tree");
    }
}

static void leave_checkout(struct history *history, const struct checkout_merge *merge)
{
    struct review *review = history->review;
    const char *gitdir = merge->checkout->gitdir;
    const char *branch = branch_of(merge->run.head);
    const struct moved_ref *ref = branch ? refs_find_moved(history, branch) : NULL;
    review_skip(review_find(review, gitdir, "index"), NULL);
    review_skip(review_find(review, gitdir, "logs/HEAD"), NULL);
    if (!ref || !ref->has_diverged || review->options.resolution != RESOLVE_NOTHING)
        skip_committed(review, merge);
    if (streq(merge->host.head, merge->run.head))
        return;
    if (!branch)
        branch = refs_add_beside(history, "refs/heads/detached", "staged", merge->run.commit);
    struct change *head = review_change_at(review, path_join(review->pool, gitdir, "HEAD"));
    head->progress = PROGRESS_PENDING;
    review_skip(
        head,
        pool_format(review->pool,
                    "the host has moved on, and stays where it is; the run ended on %.200s",
                    branch + (starts_with(branch, "refs/heads/") ? strlen("refs/heads/") : 0)));
}

/* What is stopped can go on only if all of it lands, on the commit where it stopped. */
static void check_operations(struct review *review, const struct checkout_merge *merge)
{
    const char *gitdir = merge->checkout->gitdir;
    const char *advice = pool_format(
        review->pool, "finish or abort it with 'astbox run --continue %s'", review->stage->id);
    struct change *index = review_find(review, gitdir, "index");
    bool bars_index = index && index->hold == HOLD_BARRED;
    change_list changes = changes_beneath(&review->changes, gitdir);
    list_each(change, changes) {
        if (!change->after || !change_is_open(change) ||
            !text_matches(path_beneath(change->path, gitdir), operations) ||
            (change->hold != HOLD_BARRED && !merge->host_moved))
            continue;
        review_refuse(change,
                      merge->host_moved
                          ? "the run left it unfinished, and the host has moved to another commit"
                          : pool_format(review->pool, "%s, so it cannot go on outside; %s",
                                        change->why_held, advice));
        return;
    }
    if (bars_index && merge->follows_run && !streq(merge->run.commit, merge->host.commit) &&
        merge->run_moved) {
        review_refuse(index, pool_format(review->pool,
                                         "%s, and the commits cannot land without it; "
                                         "mend it with 'astbox run --continue %s'",
                                         index->why_held, review->stage->id));
    }
}

static void land_checkout(struct history *history, const struct checkout_merge *merge)
{
    struct review *review = history->review;
    const char *gitdir = merge->checkout->gitdir;
    struct change *head = review_find(review, gitdir, "HEAD");
    struct change *index = review_find(review, gitdir, "index");
    struct change *log = review_find(review, gitdir, "logs/HEAD");
    bool is_known = *merge->host.head;
    check_operations(review, merge);
    if (is_known && merge->run_moved && !merge->follows_run) {
        leave_checkout(history, merge);
    } else if (is_known && head && merge->follows_run && head->progress == PROGRESS_CONFLICT) {
        review_land(review, head);
    } else if (is_known && !merge->follows_run) {
        review_skip(head, NULL);
    }
    if (!is_known && merge->host_moved && merge->run_moved)
        review_refuse(review_change_at(review, path_join(review->pool, gitdir, "HEAD")),
                      "both sides have moved it, and this repository's refs cannot be merged");
    if (index)
        index_merge(history, merge, index);
    if (log)
        reflog_merge(history, log, "HEAD");
    /* The run's index would be behind the host's HEAD, which it would see. */
    if (merge->host_moved && (merge->run_moved || (index && index->progress != PROGRESS_LANDED)))
        review->why_not_continue = pool_format(
            review->pool, "both it and the host have changed what is checked out in %s", gitdir);
}

/* An object is named by its content. The host's commits may need one that the run deleted or
 * damaged. */
static void merge_object(struct history *history, struct change *change, const char *name)
{
    bool replaces = S_ISREG(change->reviewed.mode) && !starts_with(name, "objects/info/");
    if ((history->host_changed && (!change->after || replaces || text_matches(name, summaries))) ||
        (change->conflict && change->reviewed.mode))
        review_skip(change, NULL);
    else if (change->conflict)
        review_land(history->review, change);
}

static void merge_common_file(struct history *history, struct change *change)
{
    const char *name = path_beneath(change->path, history->repository->common);
    if (starts_with(name, "objects/")) {
        merge_object(history, change, name);
    } else if (starts_with(name, "logs/refs/") && history->knows_refs) {
        if (change_makes_dir(change) && change->conflict)
            review_land(history->review, change);
        else if (!change_makes_dir(change))
            reflog_merge(history, change, name + strlen("logs/"));
    } else if (!history->knows_refs && change->conflict &&
               (starts_with(name, "ref") || streq(name, "packed-refs"))) {
        change->can_be_resolved = false;
    }
}

static void skip_disposable(const struct history *history, const char *gitdir)
{
    change_list changes = changes_beneath(&history->review->changes, gitdir);
    list_each(change, changes) {
        const char *name = path_beneath(change->path, gitdir);
        bool may_be_needed =
            history->host_changed && !change->after && starts_with(name, "sharedindex.");
        if ((change->conflict || may_be_needed) && text_matches(name, disposable))
            review_skip(change, NULL);
    }
}

static bool is_deleted(const struct review *review, const char *gitdir)
{
    const struct change *head = review_find(review, gitdir, "HEAD");
    struct stat status;
    return (head && !head->after) || lstat(gitdir, &status) < 0;
}

/* What the host has added to a git directory is no use without the rest, so that goes whole or not
 * at all. */
static void check_deletion(struct review *review, const char *gitdir)
{
    change_list changes = changes_beneath(&review->changes, gitdir);
    struct change *index = review_find(review, gitdir, "index");
    SCOPED(base_free) struct base base = {0};
    SCOPED(buf_free) struct buf host = {0};
    list_each(change, changes)
        change->can_be_resolved = false;
    if (index && index->conflict && !index->after &&
        base_read(review->stage, BASE_FILE, index->path, &base) == 0 &&
        host_read(index->path, GIT_INDEX_MAX_BYTES, &host) == 0 &&
        git_indexes_agree(&base.content, &host))
        review_land(review, index);
}

void merge_repository(struct review *review, const checkout_list *checkouts)
{
    struct history history = {review, .repository = checkouts->items};
    const char *common = history.repository->common;
    change_list changes = changes_beneath(&review->changes, common);
    if (changes.count == 0 || !selection_has(&review->options.selection, changes.items))
        return;
    list_each(checkout, *checkouts) {
        if (is_deleted(review, checkout->gitdir))
            check_deletion(review, checkout->gitdir);
    }
    if (is_deleted(review, common))
        return;
    refs_load(&history);
    if (history.knows_refs) {
        refs_merge(&history);
        keep_branches_in_use(&history);
    }
    history.host_changed = history.host_changed_refs;

    LIST(struct checkout_merge) merges = {0};
    list_each(checkout, *checkouts) {
        struct checkout_merge merge = {.checkout = checkout};
        if (is_deleted(review, checkout->gitdir))
            continue;
        if (read_positions(&history, &merge))
            compare_positions(&history, &merge);
        else
            compare_traces(&history, &merge);
        history.host_changed |=
            merge.host_moved || host_changed(&history, checkout->gitdir, "index");
        list_add(review->pool, merges, merge);
    }
    if (history.knows_refs)
        refs_land(&history);
    list_each(merge, merges) {
        land_checkout(&history, merge);
        skip_disposable(&history, merge->checkout->gitdir);
    }
    list_each(change, changes) {
        if (change_is_open(change) && !change->hold)
            merge_common_file(&history, change);
    }
    buf_free(&history.host_packed);
}
