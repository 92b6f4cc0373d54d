#include <fcntl.h>

#include "common/path.h"
#include "programs/stage/review.h"

void review_skip(struct change *change, const char *note)
{
    if (!change || !change_is_open(change))
        return;
    change->progress = PROGRESS_SKIPPED;
    change->conflict = NULL;
    change->is_final = false;
    change->hold = HOLD_NONE;
    change->why_held = NULL;
    change->merged = 0;
    change->note = note;
}

void review_refuse(struct change *change, const char *why)
{
    change->progress = PROGRESS_CONFLICT;
    change->conflict = why;
    change->can_be_resolved = false;
    change->is_final = true;
}

struct change *review_find(const struct review *review, const char *dir, const char *name)
{
    SCOPED(pool_free) struct pool pool = {0};
    return changes_find(&review->changes, path_join(&pool, dir, name));
}

static struct change derive(const struct review *review, const char *path)
{
    SCOPED_PLACE host = PLACE_UNSET;
    struct stat now = {0};
    if (place_open(AT_FDCWD, path, &host) == 0)
        (void)place_stat(host, &now);
    return (struct change){pool_copy(review->pool, path), stage_tree_of(review->stage, path),
                           stamp_of(&now), .reviewed = stamp_of(&now), .is_derived = true};
}

struct change *review_change_at(struct review *review, const char *path)
{
    struct change *change = changes_find(&review->changes, path);
    if (change)
        return change;
    struct change derived = derive(review, path);
    derived.after = (mode_t)derived.reviewed.mode;
    list_add(review->pool, review->derived, derived);
    return &review->derived.items[review->derived.count - 1];
}

static void make_pending(struct change *change)
{
    change->progress = PROGRESS_PENDING;
    change->conflict = NULL;
    change->is_final = false;
}

/* Returns the mode that DIR will have, or 0 if something else is there. What it derives goes in
 * MADE. */
static mode_t provide_dir(struct review *review, const char *top, const char *dir,
                          change_list *made)
{
    struct change *listed = changes_find(&review->changes, dir);
    if (change_makes_dir(listed) && listed->progress == PROGRESS_PENDING)
        return listed->after;
    struct change host = derive(review, dir);
    if (host.reviewed.mode || streq(dir, top)) {
        if (change_removes_dir(listed))
            review_skip(listed, NULL);
        return S_ISDIR(host.reviewed.mode) ? (mode_t)host.reviewed.mode : 0;
    }
    host.after = provide_dir(review, top, path_parent(review->pool, dir), made);
    if (host.after && listed) {
        listed->after = host.after;
        listed->before.mode = 0;
        listed->note = NULL;
        make_pending(listed);
    } else if (host.after) {
        list_add(review->pool, *made, host);
    }
    return host.after;
}

void review_land(struct review *review, struct change *change)
{
    const char *top = review->stage->trees.items[change->tree];
    change_list made = {0};
    make_pending(change);
    if (!change->after || streq(change->path, top))
        return;
    if ((S_ISDIR(change->reviewed.mode) && !S_ISDIR(change->after)) ||
        !provide_dir(review, top, path_parent(review->pool, change->path), &made))
        review_refuse(change, "something of the host's is in the way");
    list_each(dir, made) /* last, as CHANGE may be in this list */
        list_add(review->pool, review->derived, *dir);
}

void review_land_content(struct review *review, struct change *change, mode_t mode,
                         const struct buf *content)
{
    SCOPED(buf_free) struct buf host = {0};
    if (change->reviewed.mode == mode && host_read(change->path, content->length, &host) == 0 &&
        contents_match(&host, content)) {
        review_skip(change, "the host has it already");
        return;
    }
    change->after = mode;
    change->merged = scratch_add_result(&review->scratch, content);
    review_land(review, change);
}

static bool is_taken(const struct review *review, const char *path)
{
    struct stat status;
    return lstat(path, &status) == 0 || changes_find(&review->changes, path);
}

void review_put_aside(struct review *review, struct change *change, enum aside side)
{
    const char *dir = path_parent(review->pool, change->path);
    const char *name = NULL;
    change->aside = side;
    while (name = change_aside_name(review->pool, review->stage, change),
           is_taken(review, path_join(review->pool, dir, name)))
        change->aside_number++;
    change->note = pool_format(review->pool, "the %s version is kept beside it, as %s",
                               side == ASIDE_HOST ? "host's" : "run's", name);
}

/* A directory may have been derived several times. */
void review_join_derived(struct review *review)
{
    if (review->derived.count == 0)
        return;
    changes_sort(&review->derived);
    size_t most = review->changes.count + review->derived.count;
    change_list all = {pool_alloc(review->pool, most * sizeof *all.items), review->changes.count};
    memcpy(all.items, review->changes.items, all.count * sizeof *all.items);
    list_each(change, review->derived) {
        if (change == review->derived.items || !streq(change[-1].path, change->path))
            all.items[all.count++] = *change;
    }
    changes_sort(&all);
    review->changes = all;
    review->derived = (change_list){0};
}
