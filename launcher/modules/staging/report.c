#include "launcher/modules/staging/report.h"

#include <unistd.h>

#include "common/path.h"

struct change_counts changes_count(const change_list *changes)
{
    struct change_counts counts = {0};
    list_each(change, *changes) {
        counts.added += !change->before.mode;
        counts.modified += change->before.mode && change->after;
        counts.deleted += !change->after;
    }
    return counts;
}

static json_t *json_counts(struct change_counts counts)
{
    return json_pack("{sI sI sI}", "added", (json_int_t)counts.added, "modified",
                     (json_int_t)counts.modified, "deleted", (json_int_t)counts.deleted);
}

json_t *report_of_stage(const struct stage *stage, const struct change_counts *counts)
{
    return json_pack("{so so so sb so}", "id", json_text(stage->id), "folder",
                     json_text(stage->dir), "trees", json_texts(&stage->trees), "in_memory",
                     stage->in_memory, "counts", counts ? json_counts(*counts) : json_null());
}

static struct change_row row_of(const void *data, size_t index)
{
    static const char *const holds[] = {
        [HOLD_PROTECTED] = "protected", [HOLD_BARRED] = "barred", [HOLD_DROPPED] = "dropped"};
    const struct staged_changes *staged = data;
    const struct change *change = &staged->changes.items[index];
    return (struct change_row){
        .path = change->path,
        .before = (mode_t)change->before.mode,
        .after = change->after,
        .in_repository = path_within_any(change->path, &staged->stage->gitdirs),
        .has_landed = change->progress == PROGRESS_LANDED,
        .conflict = change->conflict,
        .note = change->note,
        .held = holds[change->hold],
        .why_held = change->why_held,
    };
}

struct change_report report_of_changes(const struct staged_changes *staged)
{
    const struct stage *stage = staged->stage;
    struct run_label label = {stage->id, stage->name, stage->started_ns,
                              .workspace = stage->workspace};
    return (struct change_report){label, staged->changes.count, row_of, .data = staged};
}

bool stage_has_changes(const char *dir)
{
    SCOPED(pool_free) struct pool pool = {0};
    return access(path_join(&pool, dir, STAGE_LAYERS), F_OK) == 0;
}
