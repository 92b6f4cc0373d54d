#include "launcher/modules/staging/report.h"

#include <unistd.h>

#include "common/path.h"
#include "launcher/core/score_card.h"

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
    return json_pack("{so so sb so}", "folder", json_text(stage->dir), "trees",
                     json_texts(&stage->trees), "in_memory", stage->in_memory, "counts",
                     counts ? json_counts(*counts) : json_null());
}

static json_t *json_side(struct pool *pool, mode_t mode)
{
    if (!mode)
        return json_null();
    const char *type = S_ISDIR(mode)   ? "folder"
                       : S_ISREG(mode) ? "file"
                       : S_ISLNK(mode) ? "link"
                                       : "special";
    return json_pack("{ss ss}", "type", type, "mode", pool_format(pool, "%04o", mode & ALLPERMS));
}

static json_t *json_change(const struct stage *stage, const struct change *change)
{
    static const char *const holds[] = {
        [HOLD_PROTECTED] = "protected", [HOLD_BARRED] = "barred", [HOLD_DROPPED] = "dropped"};
    SCOPED(pool_free) struct pool pool = {0};
    const char *kind = !change->before.mode ? "added" : change->after ? "modified" : "deleted";
    return json_pack("{so ss so so sb sb so so so}", "path",
                     json_text(stage_show(stage, change->path)), "change", kind, "before",
                     json_side(&pool, (mode_t)change->before.mode), "after",
                     json_side(&pool, change->after), "in_repository",
                     path_within_any(change->path, &stage->gitdirs), "landed",
                     change->progress == PROGRESS_LANDED, "conflict", json_text(change->conflict),
                     "held", json_text(holds[change->hold]), "why", json_text(change->why_held));
}

static json_t *json_label(const struct run_label *label)
{
    return json_pack("{so so so so}", "id", json_text(label->id), "name", json_text(label->name),
                     "started", json_time(label->started_ns, 0), "workspace",
                     json_text(label->workspace));
}

json_t *report_of_changes(const struct stage *stage, const change_list *changes)
{
    struct run_label label = {stage->id, stage->name, stage->started_ns,
                              .workspace = stage->workspace};
    json_t *list = json_array();
    list_each(change, *changes)
        json_add(list, json_change(stage, change));
    return json_pack("{si so so so}", "schema", REPORT_SCHEMA, "run", json_label(&label), "counts",
                     json_counts(changes_count(changes)), "changes", list);
}

json_t *report_of_stages(struct pool *pool, const char *state)
{
    json_t *list = json_array();
    found_runs all = lookup_all(pool, state, COLLECTION_STAGED);
    list_each(run, all) {
        if (access(path_join(pool, run->dir, STAGE_LAYERS), F_OK) == 0)
            json_add(list, json_label(&run->label));
    }
    return list;
}
