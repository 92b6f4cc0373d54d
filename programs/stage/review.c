/* Decides what may be applied, and how. It looks at the host as it is now, and changes nothing
 * there. */
#include "programs/stage/review.h"

#include <fcntl.h>

#include "common/fd.h"
#include "common/path.h"
#include "programs/stage/protocol/list.h"

static void hold(struct change *change, enum hold kind, const char *why)
{
    change->hold = kind;
    change->why_held = why;
}

static void judge(struct review *review, struct change *change)
{
    const struct stage *stage = review->stage;
    const char *why = NULL;
    enum hold kind = change_hold_by_name(stage, change, &review->options.selection, &why);
    hold(change, kind, kind ? why : NULL);
    if (kind >= HOLD_BARRED || stage_is_home(stage, change->tree) || merge_config(review, change))
        return;
    if (S_ISREG(change->after) && ends_with(change->path, ".lock") &&
        path_within_any(change->path, &stage->gitdirs))
        hold(change, HOLD_DROPPED, "it is a lock that git left behind");
    else if ((why = git_hazard(review, change)))
        hold(change, HOLD_BARRED, why);
}

/* A directory cannot be removed while a change in it is held back, and nothing can be made in a
 * new directory that is held back. */
static void spread_holds(change_list *changes)
{
    for (size_t i = changes->count; i-- > 0;) {
        const struct change *change = &changes->items[i];
        struct change *parent = change->hold ? changes_parent(changes, change) : NULL;
        if (parent && change_removes_dir(parent) && change_is_open(parent) &&
            parent->hold < change->hold)
            hold(parent, change->hold, "something in it is held back");
    }
    list_each(change, *changes) {
        const struct change *parent = changes_parent(changes, change);
        if (parent && change_makes_dir(parent) && change_is_open(change) &&
            parent->hold > change->hold)
            hold(change, parent->hold, parent->why_held);
    }
}

/* Nor can one be removed if something of the host's is to stay in it. */
static void keep_used_dirs(change_list *changes)
{
    for (size_t i = changes->count; i-- > 0;) {
        const struct change *change = &changes->items[i];
        bool stays =
            change->aside || (change->progress == PROGRESS_SKIPPED && change->reviewed.mode);
        struct change *parent = stays ? changes_parent(changes, change) : NULL;
        if (!parent || !change_removes_dir(parent) || !change_is_open(parent))
            continue;
        if (parent->after)
            review_refuse(parent, "the host changed something in it");
        else
            review_skip(parent, NULL);
    }
}

static bool host_has_it(const struct stage *stage, const struct change *change, struct place host,
                        const struct stat *now)
{
    if (change_makes_dir(change))
        return S_ISDIR(now->st_mode);
    if ((now->st_mode ^ change->after) & (S_IFMT | STAGE_MODE_BITS))
        return false;
    SCOPED_PLACE staged = PLACE_UNSET;
    return !change_has_content(change) ||
           (change_open_staged(stage, change, &staged) == 0 && places_match(staged, host));
}

static bool holds_something_new(const change_list *changes, const struct change *change,
                                struct place host)
{
    SCOPED_DIR dir = dir_from_fd(fd_open_beneath(host.dir, host.name, O_RDONLY | O_DIRECTORY));
    for (const struct dirent *entry = NULL; dir && (entry = dir_next(dir));) {
        SCOPED(pool_free) struct pool pool = {0};
        if (!starts_with(entry->d_name, APPLY_DRAFT) &&
            !changes_find(changes, path_join(&pool, change->path, entry->d_name)))
            return true;
    }
    return false;
}

/* A directory's times say nothing, as what is in it is compared. */
static const char *find_conflict(const struct review *review, struct change *change,
                                 struct place host, const struct stat *now)
{
    if (host.dir < 0 && !change_makes_dir(changes_parent(&review->changes, change)))
        return "its folder is gone from the host";
    if (change_removes_dir(change) && S_ISDIR(now->st_mode)) {
        change->can_be_resolved = !change->after;
        return holds_something_new(&review->changes, change, host) ? "the host added to it" : NULL;
    }
    bool changes_type =
        change->before.mode && S_ISDIR(change->before.mode) != S_ISDIR(change->after);
    if (changes_type && !now->st_mode && changes_are_half_applied(review->stage))
        return NULL;
    if ((!change->clashed || S_ISDIR(now->st_mode)) && stamp_describes(&change->before, now))
        return NULL;

    change->can_be_resolved = S_ISDIR(now->st_mode)
                                  ? !change_has_content(change)
                                  : !S_ISDIR(change->before.mode) && !S_ISDIR(change->after);
    if (!now->st_mode)
        return "the host deleted it";
    return change->before.mode ? "the host changed it" : "the host made one too";
}

static int find_progress(const struct review *review, struct change *change)
{
    SCOPED_PLACE host = PLACE_UNSET;
    struct stat now;
    if (place_open(AT_FDCWD, change->path, &host) < 0 || place_stat(host, &now) < 0)
        return -1;
    change->reviewed = stamp_of(&now);
    bool is_untouched = now.st_mode && !change->clashed && stamp_describes(&change->before, &now);
    if (!is_untouched && host_has_it(review->stage, change, host, &now))
        change->progress = PROGRESS_LANDED;
    else if ((change->conflict = find_conflict(review, change, host, &now)))
        change->progress = PROGRESS_CONFLICT;
    return 0;
}

static void merge_all(struct review *review)
{
    for (size_t next = 0; next < review->checkouts.count;) {
        checkout_list checkouts = checkouts_of_repository(&review->checkouts, next);
        merge_repository(review, &checkouts);
        next += checkouts.count;
    }
    list_each(change, review->changes) {
        if (change->progress == PROGRESS_CONFLICT && !change->is_final &&
            change->hold < HOLD_BARRED && selection_has(&review->options.selection, change))
            merge_file(review, change);
    }
    list_each(change, review->derived) {
        const char *why = NULL;
        if (change_is_open(change) &&
            change_hold_by_name(review->stage, change, &review->options.selection, &why))
            review_refuse(change, why);
    }
    review_join_derived(review);
}

static int review_changes(struct review *review, struct error *err)
{
    list_each(change, review->changes) {
        if (find_progress(review, change) < 0)
            return fail_errno(err, "cannot inspect %s", change->path);
    }
    review->checkouts = checkouts_find(review->stage);
    list_each(change, review->changes) {
        if (change->progress != PROGRESS_LANDED)
            judge(review, change);
    }
    merge_all(review);
    keep_used_dirs(&review->changes);
    spread_holds(&review->changes);
    hold_moves_whole(review);
    spread_holds(&review->changes);

    errno = review->scratch.code;
    if (errno)
        return fail_errno(err, "cannot merge in %s", review->stage->dir);
    if (review->options.is_to_continue && review->why_not_continue)
        return fail(err, "%s; apply or discard it", review->why_not_continue);
    return 0;
}

int stage_review_main(void *data, int channel)
{
    const struct stage_request *request = data;
    const struct stage *stage = request->stage;
    struct review review = {stage, stage->pool, request->options,
                            .scratch = {stage, request->can_merge, .git = request->git}};
    struct error err;
    int result = 0;
    if (request->listed)
        review.changes = *request->listed;
    else
        result = changes_load(stage, STAGE_CHANGES_FILE, &review.changes, &err);
    if (result == 0)
        result = review_changes(&review, &err);
    if (review.scratch.is_needed && !request->can_merge)
        return stage_send(channel, (struct stage_reply){.kind = STAGE_NEEDS_TO_MERGE}) < 0;
    return stage_send_changes(channel, result, review.changes, &err);
}
