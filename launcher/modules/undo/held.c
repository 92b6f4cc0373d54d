#include "launcher/modules/undo/held.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/path.h"
#include "launcher/modules/undo/helpers.h"

static bool host_has(const char *dir, const char *name)
{
    SCOPED(pool_free) struct pool pool = {0};
    struct file_state state;
    return host_state(path_join(&pool, dir, name), &state) == 0 && state.mode;
}

/* A bare repository, or a separate git directory, has any name. */
bool hold_is_gits(const struct journal_hold *hold)
{
    SCOPED(pool_free) struct pool pool = {0};
    for (const char *dir = hold->path; !streq(dir, "/");) {
        dir = path_parent(&pool, dir);
        if (host_has(dir, "objects") && host_has(dir, "refs") && host_has(dir, "HEAD"))
            return true;
    }
    return hold->has_base || path_is_gits(hold->path);
}

/* Whether the nearest thing that exists above PATH is a directory. */
static bool can_make_parents(const char *path)
{
    SCOPED(pool_free) struct pool pool = {0};
    struct file_state state = {0};
    while (!state.mode && host_state(path = path_parent(&pool, path), &state) == 0)
        continue;
    return S_ISDIR(state.mode);
}

static int review_config(const struct journal *journal, struct landing *landing, bool overwrites,
                         struct error *err)
{
    if (journal_merge_config(journal, landing->hold, overwrites, &landing->merged, err) < 0)
        return -1;
    if (!landing->merged)
        landing->conflict = "its settings do not merge with the host's";
    landing->can_be_overwritten = !overwrites;
    return 0;
}

int held_review(const struct journal *journal, struct landing *landing, bool overwrites,
                struct error *err)
{
    const struct journal_hold *hold = landing->hold;
    SCOPED_PLACE host = PLACE_UNSET;
    if (host_state(hold->path, &landing->host) < 0 || place_open(AT_FDCWD, hold->path, &host) < 0)
        return fail_errno(err, "cannot inspect %s", hold->path);
    struct journal_name held = journal_name(JOURNAL_HELD, hold->object);
    landing->has_landed =
        (landing->host.mode & (S_IFMT | S_IXUSR)) == (hold->mode & (S_IFMT | S_IXUSR)) &&
        places_match(host, (struct place){journal->data, held.text});
    if (landing->has_landed)
        return 0;
    if (S_ISDIR(landing->host.mode) || !can_make_parents(hold->path)) {
        landing->conflict = "the host has a folder there, or a file or link on the way to it";
    } else if (hold->has_base) {
        return review_config(journal, landing, overwrites, err);
    } else if (!overwrites && !file_states_look_alike(&landing->host, &hold->host)) {
        landing->conflict = "the host has changed it since";
        landing->can_be_overwritten = true;
    }
    return 0;
}

static int make_parents(const char *path, struct recorder *recorder)
{
    SCOPED(pool_free) struct pool pool = {0};
    for (const char *end = path; (end = strchr(end + 1, '/'));) {
        struct journal_entry dir = {.path = pool_copy_n(&pool, path, (size_t)(end - path))};
        SCOPED_PLACE host = PLACE_UNSET;
        struct file_state state;
        if (host_state(dir.path, &state) < 0)
            return -1;
        if (state.mode || !journal_tree_of(&recorder->journal, dir.path))
            continue;
        if (host_open_unchanged(dir.path, &state, &host) < 0 ||
            recorder_before(recorder, dir.path, &state, false) < 0 ||
            recorder_busy(recorder, &dir) < 0 || mkdirat(host.dir, host.name, 0777) < 0 ||
            recorder_adopt(recorder, dir.path, host) < 0 || recorder_after(recorder, &dir) < 0)
            return -1;
    }
    return 0;
}

/* A configuration keeps the host's mode, which may be guarding a token. */
static int make_draft(const struct journal *journal, const struct landing *landing,
                      struct place draft)
{
    const struct journal_hold *hold = landing->hold;
    struct journal_name name = journal_name(JOURNAL_HELD, hold->object);
    struct place held = {journal->data, name.text};
    if (S_ISLNK(hold->mode)) {
        SCOPED(buf_free) struct buf target = {0};
        return place_read(held, PATH_MAX, &target) < 0
                   ? -1
                   : symlinkat(buf_text(&target), draft.dir, draft.name);
    }
    const char *text = landing->merged;
    if ((text ? file_create(draft.dir, draft.name, 0600, text, strlen(text))
              : file_copy(held, draft)) < 0)
        return -1;
    mode_t mode = text && landing->host.mode ? (mode_t)landing->host.mode : hold->mode;
    return file_sync(draft) < 0
               ? -1
               : fchmodat(draft.dir, draft.name, mode & ACCESSPERMS, AT_SYMLINK_NOFOLLOW);
}

static int land(const struct journal *journal, const struct landing *landing,
                struct recorder *recorder)
{
    const struct journal_hold *hold = landing->hold;
    struct journal_entry entry = {.path = hold->path,
                                  .is_masked = hold->has_base || hold->is_masked};
    SCOPED_PLACE parent = PLACE_UNSET;
    SCOPED_PLACE host = PLACE_UNSET;
    if (make_parents(hold->path, recorder) < 0 ||
        recorder_before(recorder, hold->path, &landing->host, entry.is_masked) < 0 ||
        recorder_save(recorder, hold->path, &landing->host, false) < 0 ||
        place_open(AT_FDCWD, hold->path, &parent) < 0)
        return -1;
    struct place draft = {parent.dir, recorder->draft};
    draft_remove(draft);
    if (make_draft(journal, landing, draft) < 0 ||
        recorder_adopt(recorder, hold->path, draft) < 0 || recorder_busy(recorder, &entry) < 0 ||
        host_open_unchanged(hold->path, &landing->host, &host) < 0 ||
        renameat(draft.dir, draft.name, host.dir, host.name) < 0) {
        draft_remove(draft);
        return -1;
    }
    return recorder_after(recorder, &entry);
}

int held_land(const struct journal *journal, const landing_list *landings,
              struct recorder *recorder, struct error *err)
{
    list_each(landing, *landings) {
        const struct journal_hold *hold = landing->hold;
        if (!landing->has_landed && land(journal, landing, recorder) < 0)
            return fail_on_host("write", hold->path, err);
        (void)unlinkat(journal->data, journal_name(JOURNAL_HELD, hold->object).text, 0);
        (void)unlinkat(journal->data, journal_name(JOURNAL_BASE, hold->object).text, 0);
    }
    return 0;
}
