#include "common/path.h"
#include "programs/git/staged.h"
#include "programs/stage/review.h"

static bool has_change(const void *changes, const char *path)
{
    return changes_find(changes, path);
}

const char *git_hazard(const struct stage *stage, const change_list *changes,
                       const struct change *change)
{
    SCOPED(pool_free) struct pool pool = {0};
    struct git_stage known = {
        stage->gitdirs,         stage->granted, stage->absent, stage->worktree_paths,
        stage->untracked_masks, has_change,     changes};
    const char *in_stage =
        path_join(&pool, STAGE_LAYERS, layer_path(&pool, stage, change->tree, change->path));
    return git_review_change(stage->pool, &known,
                             &(struct git_change){change->path, stage->trees.items[change->tree],
                                                  change->before.mode, change->after,
                                                  path_join(&pool, stage->dir, in_stage), stage->fd,
                                                  in_stage});
}
