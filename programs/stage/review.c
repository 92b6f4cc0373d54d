/* Decides what may be applied. It looks at the host as it is now, and changes nothing. */
#include "programs/stage/review.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/path.h"
#include "common/stored.h"

struct reviewer {
    const struct stage *stage;
    change_list *changes;
    bool lands_protected;
    bool is_resumed; /* an earlier apply was cut short */
};

static void hold(struct change *change, enum hold kind, const char *why)
{
    change->hold = kind;
    change->why_held = why;
}

static void judge(const struct reviewer *reviewer, struct change *change)
{
    const char *why = NULL;
    enum hold kind = change_hold_by_name(reviewer->stage, change, reviewer->lands_protected, &why);
    hold(change, kind, why);
    if (kind < HOLD_BARRED && (why = git_hazard(reviewer->stage, reviewer->changes, change)))
        hold(change, HOLD_BARRED, why);
}

static bool makes_dir(const struct change *change)
{
    return change && S_ISDIR(change->after) && !S_ISDIR(change->before.mode);
}

static bool removes_dir(const struct change *change)
{
    return change && S_ISDIR(change->before.mode) && !S_ISDIR(change->after);
}

/* A directory cannot be removed while a change in it is held back, and nothing can be made in a
 * new directory that is held back. */
static void spread_holds(change_list *changes)
{
    for (size_t i = changes->count; i-- > 0;) {
        const struct change *change = &changes->items[i];
        struct change *parent = change->hold ? changes_parent(changes, change) : NULL;
        if (removes_dir(parent) && parent->hold < change->hold)
            hold(parent, change->hold, "something in it is held back");
    }
    list_each(change, *changes) {
        const struct change *parent = changes_parent(changes, change);
        if (makes_dir(parent) && parent->hold > change->hold)
            hold(change, parent->hold, parent->why_held);
    }
}

/* A staged file that is held back, and may be one of the host's under a new name. */
struct held_file {
    struct stamp stamp;
    const struct change *change;
};

typedef LIST(struct held_file) held_file_list;

/* mv keeps a file's time and size, even when it has to copy. */
static int by_time_and_size(const void *left, const void *right)
{
    const struct stamp *one = &((const struct held_file *)left)->stamp;
    const struct stamp *other = &((const struct held_file *)right)->stamp;
    if (one->modified != other->modified)
        return one->modified < other->modified ? -1 : 1;
    return (one->size > other->size) - (one->size < other->size);
}

static held_file_list list_held_files(struct pool *pool, const struct stage *stage,
                                      const change_list *changes)
{
    held_file_list held = {0};
    list_each(change, *changes) {
        SCOPED_PLACE staged = PLACE_UNSET;
        struct stat status;
        if (change->hold && S_ISREG(change->after) &&
            change_open_staged(stage, change, &staged) == 0 && place_stat(staged, &status) == 0 &&
            status.st_size > 0)
            list_add(pool, held, {stamp_of(&status), change});
    }
    return held;
}

/* If a move's deletion were applied and its new file held back, `discard` would drop the only
 * copy. */
static void hold_moves_whole(const struct stage *stage, change_list *changes)
{
    SCOPED(pool_free) struct pool pool = {0};
    held_file_list held = list_held_files(&pool, stage, changes);
    if (held.count == 0)
        return;
    qsort(held.items, held.count, sizeof *held.items, by_time_and_size);
    list_each(change, *changes) {
        if (!S_ISREG(change->before.mode) || !change_needs_removal(change) ||
            change->progress == PROGRESS_LANDED)
            continue;
        const struct held_file *moved =
            bsearch(&(struct held_file){.stamp = change->before}, held.items, held.count,
                    sizeof *held.items, by_time_and_size);
        if (moved && moved->change->hold > change->hold)
            hold(change, moved->change->hold,
                 pool_format(stage->pool, "it seems to have moved to %.200s",
                             stage_show(stage, moved->change->path)));
    }
    spread_holds(changes);
}

static bool host_has_it(const struct stage *stage, const struct change *change, struct place host,
                        const struct stat *now)
{
    if (makes_dir(change))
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
        if (!changes_find(changes, path_join(&pool, change->path, entry->d_name)))
            return true;
    }
    return false;
}

static const char *find_conflict(const struct reviewer *reviewer, struct change *change,
                                 struct place host, const struct stat *now)
{
    if (host.dir < 0 && !makes_dir(changes_parent(reviewer->changes, change)))
        return "its folder is gone from the host";
    bool is_half_done = reviewer->is_resumed && !now->st_mode && change_needs_removal(change);
    if (is_half_done)
        return NULL;
    if (!change->clashed && stamp_describes(&change->before, now))
        return removes_dir(change) && holds_something_new(reviewer->changes, change, host)
                   ? "the host added to it"
                   : NULL;

    change->can_be_overwritten = S_ISDIR(now->st_mode)
                                     ? S_ISDIR(change->after)
                                     : !S_ISDIR(change->before.mode) && !S_ISDIR(change->after);
    if (!now->st_mode)
        return "the host deleted it";
    return change->before.mode ? "the host changed it" : "the host made one too";
}

static int find_progress(const struct reviewer *reviewer, struct change *change)
{
    SCOPED_PLACE host = PLACE_UNSET;
    struct stat now;
    if (place_open(AT_FDCWD, change->path, &host) < 0 || place_stat(host, &now) < 0)
        return -1;
    change->reviewed = stamp_of(&now);
    bool is_untouched = now.st_mode && !change->clashed && stamp_describes(&change->before, &now);
    if (!is_untouched && host_has_it(reviewer->stage, change, host, &now))
        change->progress = PROGRESS_LANDED;
    else if ((change->conflict = find_conflict(reviewer, change, host, &now)))
        change->progress = PROGRESS_CONFLICT;
    return 0;
}

static int review_changes(const struct stage *stage, change_list *changes, bool lands_protected,
                          struct error *err)
{
    struct reviewer reviewer = {stage, changes, lands_protected, changes_are_half_applied(stage)};
    list_each(change, *changes) {
        if (find_progress(&reviewer, change) < 0)
            return fail_errno(err, "cannot inspect %s", change->path);
        if (change->progress != PROGRESS_LANDED)
            judge(&reviewer, change);
    }
    spread_holds(changes);
    hold_moves_whole(stage, changes);
    return 0;
}

static uint64_t take_number(const char **text)
{
    char *end = NULL;
    uint64_t number = strtoull(*text, &end, 16);
    *text = end + (*end == ' ');
    return number;
}

static bool parse_change(const struct stage *stage, const char *field, struct change *change)
{
    *change = (struct change){.tree = take_number(&field)};
    change->after = (mode_t)take_number(&field);
    change->clashed = take_number(&field);
    change->before.mode = take_number(&field);
    change->before.inode = take_number(&field);
    change->before.size = take_number(&field);
    change->before.modified = take_number(&field);
    change->before.changed = take_number(&field);
    change->path = field;
    return change->tree < stage->trees.count && path_is_plain(field) &&
           path_within(field, stage->trees.items[change->tree]);
}

static int load_changes(const struct stage *stage, change_list *changes, struct error *err)
{
    strings fields = {0};
    bool is_valid = fields_read(stage->pool, stage->fd, STAGE_CHANGES_FILE, CHANGES_FORMAT,
                                &(strings *){&fields}, 1) == 0;
    list_each(field, fields) {
        struct change change;
        is_valid &= parse_change(stage, *field, &change);
        list_add(stage->pool, *changes, change);
    }
    return is_valid ? 0
                    : fail(err, "%s is damaged, or is not in the format '" CHANGES_FORMAT "'",
                           stage->dir);
}

int stage_review_main(void *data, int channel)
{
    const struct stage_request *request = data;
    change_list changes = {0};
    struct error err;
    int result = load_changes(request->stage, &changes, &err);
    if (result == 0)
        result = review_changes(request->stage, &changes, request->lands_protected, &err);
    return stage_send_changes(channel, result, changes, &err);
}
