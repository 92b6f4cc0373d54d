#include "programs/stage/protocol/holds.h"

#include "common/path.h"
#include "common/protected.h"

static bool leads_to(const struct change *change, const char *path)
{
    return S_ISDIR(change->after) && !S_ISDIR(change->before.mode) &&
           path_within(path, change->path);
}

bool selection_has(const struct selection *selection, const struct change *change)
{
    list_each(path, selection->paths) {
        if (path_within(change->path, *path) || leads_to(change, *path))
            return true;
    }
    return selection->paths.count == 0;
}

/* Git runs a git-NAME on PATH in place of the user's alias, and git-remote-NAME for a URL. */
bool stage_shadows_program(const struct stage *stage, const char *file)
{
    SCOPED(pool_free) struct pool pool = {0};
    const char *folded = path_fold(&pool, file);
    const char *name = path_name(folded);
    const char *own_dir = path_parent(&pool, folded);
    bool is_on_path = false;
    list_each(dir, stage->search_path) {
        struct stat status;
        if (streq(path_fold(&pool, *dir), own_dir))
            is_on_path = true;
        else if (is_on_path && (lstat(path_join(&pool, *dir, name), &status) == 0 ||
                                lstat(path_join(&pool, *dir, path_name(file)), &status) == 0))
            return true;
    }
    return is_on_path && starts_with(name, "git-");
}

/* PATH is that of CHANGE, or a directory above it. Only a file or a link can be run. */
static const char *why_run_by_host(const struct stage *stage, const struct change *change,
                                   const char *path)
{
    if (!change_has_content(change) || stage->link_targets.count + stage->search_path.count == 0)
        return NULL;
    SCOPED(pool_free) struct pool pool = {0};
    const char *folded = path_fold(&pool, path);
    bool is_own = streq(path, change->path);
    bool is_link = is_own && S_ISLNK(change->after);
    list_each(target, stage->link_targets) {
        if (path_within(folded, *target) || (is_link && path_within(*target, folded)))
            return "a protected link leads to it";
    }
    list_each(dir, stage->search_path) {
        if (is_link && path_within(path_fold(&pool, *dir), folded))
            return "it leads to a directory on your PATH";
    }
    return is_own && stage_shadows_program(stage, path) ? "it would shadow a program on your PATH"
                                                        : NULL;
}

static const char *why_named(const struct stage *stage, const struct change *change,
                             const char *path)
{
    const char *workspace = stage->workspace;
    const char *top =
        path_within(change->path, workspace) ? workspace : stage->trees.items[change->tree];
    if (!path_within(path, top))
        return NULL;
    const char *relative = path_beneath(path, top);
    const char *why = S_ISLNK(change->after) && streq(path, change->path)
                          ? protected_link_reason(relative)
                          : protected_reason(relative);
    return why && !path_within_any(path, &stage->gitdirs) ? why : NULL; /* a branch has any name */
}

static const char *why_protected(const struct stage *stage, const struct change *change,
                                 const char *path)
{
    const char *why = why_named(stage, change, path);
    return why ? why : why_run_by_host(stage, change, path);
}

/* To name a directory that merely holds a protected path is not to ask for that path. */
static bool is_asked_for(const struct stage *stage, const struct change *change,
                         const struct selection *selection)
{
    list_each(path, selection->paths) {
        if (leads_to(change, *path) ||
            (path_within(change->path, *path) && why_protected(stage, change, *path)))
            return true;
    }
    return selection->lands_protected;
}

enum hold change_hold_by_name(const struct stage *stage, const struct change *change,
                              const struct selection *selection, const char **why)
{
    if (change->after && !S_ISDIR(change->after) && !change_has_content(change)) {
        *why = "it is a special file";
        return HOLD_DROPPED;
    }
    if (change_is_too_deep(change))
        *why = "it lies too deep to be checked";
    else if (starts_with(path_name(change->path), APPLY_DRAFT))
        *why = "that name is astbox's own";
    else if (stage_is_fixed(stage, change->tree, change->path))
        *why = "it was masked or read-only in the sandbox";
    else if (stage_is_home(stage, change->tree) ||
             (!stage->is_ruled && is_asked_for(stage, change, selection)) ||
             !(*why = why_protected(stage, change, change->path)))
        return HOLD_NONE;
    else if (!stage->is_ruled)
        return HOLD_PROTECTED;
    return HOLD_BARRED;
}
