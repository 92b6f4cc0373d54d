#include "launcher/report/staged.h"

#include "common/text.h"

static void add_note(struct buf *notes, const char *heading, const char *text)
{
    if (*text)
        buf_format(notes, "%s%s%s", notes->length ? "; " : "", heading, text);
}

static void note_sides(struct buf *notes, const json_t *before, const json_t *after)
{
    const char *type = json_text_at(after, "type");
    const char *mode = json_text_at(after, "mode");
    bool has_both = !json_is_null(before) && !json_is_null(after);
    if (has_both && !streq(json_text_at(before, "type"), type))
        buf_format(notes, "%s to %s", json_text_at(before, "type"), type);
    else if (has_both && !streq(json_text_at(before, "mode"), mode))
        buf_format(notes, "mode %s to %s", json_text_at(before, "mode"), mode);
    else if (streq(type, "link"))
        buf_add(notes, "a link");
}

static bool is_set(const json_t *object, const char *key)
{
    return json_is_true(json_object_get(object, key));
}

/* What the reader must know, even of one of git's own files. */
static void note_problems(struct buf *notes, bool is_staged, const json_t *change)
{
    const json_t *after = json_object_get(change, "after");
    bool is_held = *json_text_at(change, "held");
    if (is_staged && streq(json_text_at(after, "type"), "file") &&
        json_text_at(after, "mode")[0] >= '2')
        add_note(notes, "", "lands without its setuid and setgid bits");
    add_note(notes, is_staged || is_held ? "CONFLICT: " : "", json_text_at(change, "conflict"));
    add_note(notes, "held back: ", json_text_at(change, "why"));
    add_note(notes, "CANNOT BE UNDONE: ", json_text_at(change, "lost"));
}

static void note_progress(struct buf *notes, bool is_staged, const json_t *change)
{
    if (is_set(change, "landed") && (is_staged || *json_text_at(change, "held")))
        add_note(notes, "", "already on the host");
    if (is_set(change, "undone"))
        add_note(notes, "", "undone");
    if (is_set(change, "masked"))
        add_note(notes, "", "a secret, so not in the patch");
}

/* Of git's own files, those that say where each branch is, and what git ignores, are listed. */
static bool is_bookkeeping(const json_t *change)
{
    static const char *const listed[] = {"!*/logs/refs/*", "*/refs/*", "*/packed-refs", "*/info/*",
                                         NULL};
    return is_set(change, "in_repository") && !text_matches(json_text_at(change, "path"), listed);
}

/* No line can pass for part of a patch: each starts with a space, and has no newline inside. */
void render_change(struct changes_renderer *renderer, const json_t *change)
{
    struct buf *out = renderer->out;
    const json_t *before = json_object_get(change, "before");
    const json_t *after = json_object_get(change, "after");
    SCOPED(buf_free) struct buf notes = {0};
    note_sides(&notes, before, after);
    note_problems(&notes, renderer->is_staged, change);
    add_note(&notes, "", json_text_at(change, "note"));
    if (notes.length == 0 && is_bookkeeping(change)) {
        renderer->unlisted++;
        renderer->unlisted_deletions += json_is_null(after);
        return;
    }
    note_progress(&notes, renderer->is_staged, change);

    bool is_dir = streq(json_text_at(json_is_null(after) ? before : after, "type"), "folder");
    buf_format(out, "  %c ", json_text_at(change, "change")[0] - 'a' + 'A');
    text_escape(out, json_text_at(change, "path"));
    buf_add(out, is_dir ? "/" : "");
    if (notes.length > 0) {
        buf_add(out, "  (");
        text_escape(out, notes.data);
        buf_add(out, ")");
    }
    buf_add(out, "\n");
}

void render_changes_head(struct changes_renderer *renderer, const json_t *head)
{
    struct buf *out = renderer->out;
    const json_t *run = json_object_get(head, "run");
    const json_t *counts = json_object_get(head, "counts");
    json_int_t added = json_integer_value(json_object_get(counts, "added"));
    json_int_t modified = json_integer_value(json_object_get(counts, "modified"));
    json_int_t deleted = json_integer_value(json_object_get(counts, "deleted"));
    renderer->is_staged = is_set(head, "staged");
    renderer->is_complete = is_set(head, "complete");
    buf_format(out, "Run %s in ", json_text_at(run, "id"));
    text_escape(out, json_text_at(run, "workspace"));
    if (added + modified + deleted == 0)
        buf_add(out, ": no changes\n");
    else
        buf_format(out, ": %lld added, %lld modified, %lld deleted\n", added, modified, deleted);
}

void render_changes_end(const struct changes_renderer *renderer)
{
    struct buf *out = renderer->out;
    if (!renderer->is_complete)
        buf_add(out, "  and more that CANNOT BE UNDONE, as the run's log stops early\n");
    if (renderer->unlisted == 0)
        return;
    buf_format(out, "  and %zu in git's own files, such as commits and the index",
               renderer->unlisted);
    if (renderer->unlisted_deletions > 0)
        buf_format(out, "; %zu of them deleted", renderer->unlisted_deletions);
    buf_add(out, "\n");
}

void render_stages(struct buf *out, const json_t *report)
{
    const json_t *run = NULL;
    json_each(run, report) {
        const char *name = json_text_at(run, "name");
        buf_format(out, "%s  %s  ", json_text_at(run, "id"), json_text_at(run, "started"));
        buf_add(out, is_set(run, "staged") ? "staged  " : "direct  ");
        text_escape(out, *name ? name : "-");
        buf_add(out, "  ");
        text_escape(out, json_text_at(run, "workspace"));
        buf_add(out, "\n");
    }
}
