#include "programs/stage/protocol/holds.h"

#include "common/path.h"
#include "common/protected.h"

static bool is_fixed(const struct stage *stage, const struct change *change)
{
    list_each(path, stage->fixed) {
        if (path_within(change->path, *path) &&
            path_within(*path, stage->trees.items[change->tree]))
            return true;
    }
    return false;
}

static const char *why_protected(const struct stage *stage, const struct change *change)
{
    if (path_within_any(change->path, &stage->gitdirs)) /* a branch may have any name */
        return NULL;
    const char *workspace = stage->workspace;
    const char *top =
        path_within(change->path, workspace) ? workspace : stage->trees.items[change->tree];
    const char *relative = path_beneath(change->path, top);
    return S_ISLNK(change->after) ? protected_link_reason(relative) : protected_reason(relative);
}

enum hold change_hold_by_name(const struct stage *stage, const struct change *change,
                              bool lands_protected, const char **why)
{
    if (change->after && !S_ISDIR(change->after) && !change_has_content(change)) {
        *why = "it is a special file";
        return HOLD_DROPPED;
    }
    if (change_is_too_deep(change))
        *why = "it lies too deep to be checked";
    else if (streq(path_name(change->path), APPLY_DRAFT))
        *why = "that name is astbox's own";
    else if (is_fixed(stage, change))
        *why = "it was masked or read-only in the sandbox";
    else if ((lands_protected && !stage->is_ruled) || !(*why = why_protected(stage, change)))
        return HOLD_NONE;
    else if (!stage->is_ruled)
        return HOLD_PROTECTED;
    return HOLD_BARRED;
}
