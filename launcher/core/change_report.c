#include "launcher/core/change_report.h"

#include <sys/stat.h>

#include "common/path.h"
#include "launcher/core/score_card.h"

const char *change_show(const char *workspace, const char *path)
{
    if (!path_within(path, workspace))
        return path;
    return streq(path, workspace) ? "." : path_beneath(path, workspace);
}

json_t *json_run_label(const struct run_label *label)
{
    return json_pack("{so so so so}", "id", json_text(label->id), "name", json_text(label->name),
                     "started", json_time(label->started_ns, 0), "workspace",
                     json_text(label->workspace));
}

json_t *change_report_head(const struct change_report *report)
{
    json_int_t added = 0;
    json_int_t modified = 0;
    json_int_t deleted = 0;
    for (size_t i = 0; i < report->count; i++) {
        struct change_row row = report->row(report->data, i);
        added += !row.before;
        modified += row.before && row.after;
        deleted += !row.after;
    }
    return json_pack("{si so sb sb s{sI sI sI}}", "schema", REPORT_SCHEMA, "run",
                     json_run_label(&report->label), "staged", !report->is_direct, "complete",
                     !report->is_incomplete, "counts", "added", added, "modified", modified,
                     "deleted", deleted);
}

static json_t *json_side(mode_t mode)
{
    if (!mode)
        return json_null();
    const char *type = S_ISDIR(mode)   ? "folder"
                       : S_ISREG(mode) ? "file"
                       : S_ISLNK(mode) ? "link"
                                       : "special";
    return json_pack("{ss so}", "type", type, "mode", json_sprintf("%04o", mode & ALLPERMS));
}

json_t *change_report_item(const struct change_report *report, size_t index)
{
    struct change_row row = report->row(report->data, index);
    const char *kind = !row.before ? "added" : row.after ? "modified" : "deleted";
    return json_pack("{so ss so so sb sb so so so sb sb so so}", "path",
                     json_text(change_show(report->label.workspace, row.path)), "change", kind,
                     "before", json_side(row.before), "after", json_side(row.after),
                     "in_repository", row.in_repository, "landed", row.has_landed, "conflict",
                     json_text(row.conflict), "held", json_text(row.held), "why",
                     json_text(row.why_held), "undone", row.is_undone, "masked", row.is_masked,
                     "lost", json_text(row.why_lost), "note", json_text(row.note));
}
