#include "launcher/modules/undo/report.h"

#include <fcntl.h>

#include "common/path.h"
#include "common/text.h"
#include "launcher/core/patch.h"
#include "launcher/modules/undo/helpers.h"
#include "launcher/modules/undo/review.h"

static const char *kept_path(struct pool *pool, const struct journal *journal, const char *name)
{
    return pool_format(pool, "%s/" JOURNAL_KEPT "/%s", journal->data_path, name);
}

int journal_report_make(const struct journal *journal, struct journal_report *report,
                        struct error *err)
{
    struct pool *pool = journal->pool;
    *report = (struct journal_report){.journal = journal};
    list_each(change, journal->changes) {
        if (change->status != PATH_UNCHANGED)
            list_add(pool, report->changes, change);
    }
    list_each(hold, journal->head.holds) {
        struct landing landing = {.hold = hold, .host = hold->host};
        if (!journal->is_live && held_review(journal, &landing, false, err) < 0)
            return -1;
        list_add(pool, report->held, landing);
    }
    const char *beside = path_parent(pool, journal->label.workspace);
    list_each(name, journal->head.kept) {
        list_add(pool, report->kept_paths, path_join(pool, beside, *name));
        list_add(pool, report->kept_notes,
                 pool_format(pool, "it is outside the workspace, and is kept as %s",
                             kept_path(pool, journal, *name)));
    }
    return 0;
}

static struct change_row row_of_change(const struct journal *journal,
                                       const struct path_change *change)
{
    const struct journal_entry *log = &change->log;
    struct change_row row = {log->path,
                             (mode_t)log->before.mode,
                             (mode_t)log->after.mode,
                             path_is_gits(log->path),
                             .has_landed = true,
                             .is_undone = change->status == PATH_UNDONE,
                             .is_masked = log->is_masked};
    /* While the run lives, its log is always a little behind. */
    bool is_in_doubt = journal->is_live || journal->head.is_incomplete;
    if (change->status == PATH_CHANGED || log->why_lost)
        row.why_lost = change_why_lost(change);
    if (change->status == PATH_CONFLICT && !git_object_dir_length(journal, log->path))
        row.conflict = log->is_shared ? "the host may have written to it too"
                       : is_in_doubt  ? "it has changed since"
                                      : "the host has changed it since";
    return row;
}

static struct change_row row_at(const void *data, size_t index)
{
    const struct journal_report *report = data;
    const struct journal *journal = report->journal;
    if (index < report->changes.count)
        return row_of_change(journal, report->changes.items[index]);
    if ((index -= report->changes.count) < report->held.count) {
        const struct landing *landing = &report->held.items[index];
        const struct journal_hold *hold = landing->hold;
        return (struct change_row){hold->path,
                                   (mode_t)hold->host.mode,
                                   hold->mode & (S_IFMT | ACCESSPERMS),
                                   path_is_gits(hold->path),
                                   landing->has_landed,
                                   landing->conflict,
                                   "protected",
                                   .why_held = hold->why};
    }
    index -= report->held.count;
    SCOPED(pool_free) struct pool pool = {0};
    struct stat status = {.st_mode = S_IFREG};
    (void)lstat(kept_path(&pool, journal, journal->head.kept.items[index]), &status);
    return (struct change_row){report->kept_paths.items[index], .after = status.st_mode,
                               .held = "kept", .why_held = report->kept_notes.items[index]};
}

struct change_report journal_report_rows(const struct journal_report *report)
{
    return (struct change_report){report->journal->label,
                                  report->changes.count + report->held.count +
                                      report->kept_paths.count,
                                  row_at,
                                  report,
                                  .is_direct = true,
                                  .is_incomplete = report->journal->head.is_incomplete};
}

static bool has_content(const struct file_state *state)
{
    return S_ISREG(state->mode) || S_ISLNK(state->mode);
}

/* Once the host has changed a file, what the command left there is gone. */
static const char *name_of_change(const void *data, size_t index)
{
    const struct journal_report *report = data;
    const struct path_change *change = report->changes.items[index];
    const struct journal_entry *log = &change->log;
    if (log->is_masked || change->status != PATH_CHANGED ||
        !(has_content(&log->before) || has_content(&log->after)))
        return NULL;
    return patch_name(report->journal->label.workspace, log->path, (mode_t)log->after.mode);
}

static int read_side(int root, const char *path, uint64_t mode, struct patch_side *side)
{
    SCOPED_PLACE place = PLACE_UNSET;
    side->mode = (mode_t)mode;
    if (place_open(root, path, &place) < 0)
        return -1;
    errno = ENOENT;
    return place.dir < 0 ? -1 : place_read(place, PATCH_MAX_FILE_BYTES, &side->content);
}

static int read_stored(const struct journal *journal, const char *prefix, uint64_t object,
                       uint64_t mode, struct patch_side *side)
{
    SCOPED(pool_free) struct pool pool = {0};
    const char *path = path_join(&pool, JOURNAL_DATA_DIR, journal_name(prefix, object).text);
    return read_side(journal->dir.fd, path, mode, side);
}

static int read_before(const struct journal *journal, const struct path_change *change,
                       struct patch_side *side)
{
    const struct original *original = change->before;
    uint64_t mode = change->log.before.mode;
    if (S_ISLNK(mode)) {
        side->mode = (mode_t)mode;
        buf_add(&side->content, change->log.target);
    }
    if (!original)
        return 0;
    if (original->saved)
        return read_stored(journal, "", change->log.object, mode, side);
    return read_side(AT_FDCWD, original->at ? original->at : original->holder->log.path, mode,
                     side);
}

static const char *read_change(const void *data, size_t index, struct patch_file *file)
{
    const struct journal_report *report = data;
    const struct path_change *change = report->changes.items[index];
    const struct journal_entry *log = &change->log;
    if (change_why_lost(change))
        return change_why_lost(change);
    if (read_before(report->journal, change, &file->before) == 0 &&
        (!has_content(&log->after) ||
         read_side(AT_FDCWD, log->path, log->after.mode, &file->after) == 0))
        return NULL;
    if (errno != ENOENT || !report->journal->is_live)
        return strerror(errno);
    file->before.mode = file->after.mode = 0; /* the command has just moved it */
    return NULL;
}

/* Git takes no absolute path and no `.git`, so such a part gets an underscore before it. So does
 * one that looks as if it had, or a command could hide one held file behind another. */
static const char *name_of_held(const void *data, size_t index)
{
    const struct journal_report *report = data;
    struct pool *pool = report->journal->pool;
    const char *path =
        change_show(report->journal->label.workspace, report->held.items[index].hold->path);
    SCOPED(buf_free) struct buf name = {0};
    buf_add(&name, *path == '/' ? "_" : "");
    strings parts = text_split(pool, path, "/");
    list_each(part, parts) {
        const char *bare = *part + strspn(*part, "_");
        bool is_special =
            !*bare || strcasecmp(bare, ".git") == 0 || strcasecmp(bare, ".gitmodules") == 0;
        buf_format(&name, "%s%s%s", name.length ? "/" : "", is_special ? "_" : "", *part);
    }
    return pool_copy(pool, buf_text(&name));
}

/* A file of the host's that may hold a secret is not shown, and the held one then looks new. */
static const char *read_held(const void *data, size_t index, struct patch_file *file)
{
    const struct journal_report *report = data;
    const struct journal *journal = report->journal;
    const struct landing *landing = &report->held.items[index];
    const struct journal_hold *hold = landing->hold;
    bool shows_host = !hold->is_masked && has_content(&landing->host) &&
                      file_states_match(&landing->host, &hold->host);
    file->needs_review = true;
    if (hold->has_base
            ? read_stored(journal, JOURNAL_BASE, hold->object, hold->mode, &file->before) < 0
            : shows_host && read_side(AT_FDCWD, hold->path, landing->host.mode, &file->before) < 0)
        return strerror(errno);
    return read_stored(journal, JOURNAL_HELD, hold->object, hold->mode, &file->after) < 0
               ? strerror(errno)
               : NULL;
}

/* As two patches, so that no path of the one can stand in for a path of the other. */
int journal_write_patch(const struct journal_report *report, int out,
                        void (*print)(const char *format, ...) PRINTF(1, 2), struct error *err)
{
    const struct journal_dir *dir = &report->journal->dir;
    struct patch_job job = {{report->changes.count, name_of_change, read_change, report},
                            dir->path,
                            dir->fd,
                            dir->trees,
                            journal_override_modes};
    int result = patch_write(&job, out, print, err);
    job.source = (struct patch_source){report->held.count, name_of_held, read_held, report};
    return patch_write(&job, out, print, err) < 0 ? -1 : result;
}
